import re
import shutil
from pathlib import Path

import pytest

import scoreimg

ROOT = Path(__file__).parents[1]


def run_examples(page):
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)), {})


@pytest.mark.parametrize(
    ("page", "made"), [("README.md", "out"), ("docs/alma.md", "disk"), ("docs/python.md", "mine")]
)
def test_python_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scoreimg.simulate(seed=4, hours=0.5).save("demo")
    run_examples(page)
    assert (tmp_path / made / "median.fits").exists()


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
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
