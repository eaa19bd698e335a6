import re
from pathlib import Path

import pytest

import scoreimg

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "made"), [("README.md", "out"), ("docs/alma.md", "disk"), ("docs/python.md", "mine")]
)
def test_python_examples_run(page, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scoreimg.simulate(seed=4, hours=0.5).save("demo")
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)), {})
    assert (tmp_path / made / "median.fits").exists()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
