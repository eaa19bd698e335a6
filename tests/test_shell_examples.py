"""The manual's commands, on small stand-ins for its files and with few, quick samples."""

import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import scoreimg
from scoreimg.pipelines import train
from scoreimg.products.fits import image_hdu
from scoreimg.visibilities.uvfits_writer import write_uvfits
from scoreimg.vlbi.synthetic import crescent, observe
from tests.cli.running import run
from tests.vlbi.arrays import coverage, write_csv

ROOT = Path(__file__).parents[1]
PAGES = [
    x
    for x in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```sh" in x.read_text("utf-8")
]
QUICK = {
    "inspect": "--size 32 --gains off",
    "sample-posterior": "--size 32 --samples 2 --steps 4 --gains off --overwrite",
    "inject": "--size 32 --gains off --trials 1",
    "profile": "--inclination 40 --position-angle 0",
    "simulate": "--size 32 --hours 0.1 --overwrite",
    "coverage": "--size 32 --hours 0.1 --trials 10 --samples 2 --steps 4 --truths disks",
    "train-prior": "--size 64 --smallest-size 64 --batch 1 --steps 1 --overwrite",
    "movie": "--size 32 --starts 1 --iterations 1 --samples 4",
}


def commands(page):
    """But for those under "Measured", which record long experiments."""
    text = re.sub(r"## Measured.*?(?=\n## |$)", "", page.read_text("utf-8"), flags=re.S)
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.S))
    lines = (shlex.split(line, comments=True) for line in blocks.splitlines())
    return [words[words[0] == "scoreimg" :] for words in lines if words[0] in ("scoreimg", *QUICK)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, small = tmp_path_factory.mktemp("files"), {"size": 32, "hours": 0.1, "flux": "2mJy"}
    made = scoreimg.simulate(longest_baseline="1km", **small)
    for name in ("disk", "12m", "AS209_continuum"):
        write_uvfits(folder / f"{name}.ms", made.vis, 1)
    write_uvfits(folder / "7m.ms", scoreimg.simulate(longest_baseline="0.3km", **small).vis, 1)
    line = scoreimg.simulate(cube=True, channels=4, wavelength="1.3004mm", **small)
    write_uvfits(folder / "line.ms", line.vis, 4)
    image_hdu(made.truth, made.sky, made.vis.target).writeto(folder / "model.fits")
    (folder / "disk.reg").write_text("image\ncircle(17,17,10)")
    antennas = np.random.default_rng(0).normal(0, 300, (12, 3))
    np.savetxt(folder / "alma.cycle5.8.cfg", antennas, header="coordsys=LOC")
    (folder / "DATA").mkdir()
    for number in range(3):
        np.save(folder / f"DATA/{number}.npy", np.roll(made.truth, number))
    with h5py.File(folder / "probes.h5", "w") as file:
        file["galaxies"] = np.tile(1 + made.truth[..., None], (3, 1, 1, 3))
    vlbi = observe(crescent, coverage([0, 2, 4]), np.random.default_rng(0))
    (folder / "m87_2017").mkdir()
    write_csv(folder / "m87_2017/SR1_101_lo.uvfits", vlbi)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_shell_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setattr(train, "SHEET_LEVELS", 2)
    for name, *words in commands(page):
        words = [
            x for word in words for x in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        result = run(name, *words, *QUICK.get(name, "").split())
        assert result.exit_code == 0, (name, words, result.output)
