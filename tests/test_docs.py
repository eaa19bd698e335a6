import re
import shutil
from pathlib import Path

import pytest
from astropy.io import fits

import scoreimg
from tests.torchrun import in_two_processes

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def run_examples(page):
    exec("".join(examples(page)), {})


@pytest.mark.parametrize(
    ("page", "made"), [("README.md", "out"), ("docs/alma.md", "disk"), ("docs/python.md", "mine")]
)
def test_python_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scoreimg.simulate(seed=4, hours=0.2, size=32).save("demo")
    run_examples(page)
    assert (tmp_path / made / "median.fits").exists()


AFTERWARDS = """
from scoreimg.pipelines import train
from scoreimg.priors.store import load_prior
train.SHEET_LEVELS = 2
with scoreimg.workers.joined() as worker:
    scoreimg.train_prior("disks", "mine", size=64, batch=2, width=16, steps=2)
    print(f"among {worker.count}, {load_prior('mine').card['training']['steps']} steps")
"""


@pytest.mark.slow
def test_the_torchrun_example_runs_and_training_can_follow_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(examples("docs/python.md")[-1] + AFTERWARDS)
    printed = in_two_processes("job.py")
    assert (printed.count("'mean'"), printed.count("among 2, 2 steps")) == (1, 2)
    assert fits.getdata("shared/samples.fits").shape == (4, 64, 64)


@pytest.mark.slow
def test_the_vlbi_example_runs(real_data, tmp_path, monkeypatch):
    for band in ("lo", "hi"):
        shutil.copy(
            next(real_data.glob(f"vlbi/m87_2017/*_101_{band}_*.uvfits")),
            tmp_path / f"{band}.uvfits",
        )
    monkeypatch.chdir(tmp_path)
    run_examples("docs/vlbi.md")
    assert (tmp_path / "m87/movie.gif").exists()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"
