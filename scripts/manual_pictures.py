"""Draw the manual's pictures into docs/images. Needs SCOREIMG_DATA.

python scripts/manual_pictures.py [hd142527] [cube] [mosaic] [m87] [--saved FOLDER]

`--saved` is a result of HD 142527's UVFITS file, which spares imaging it again.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import skies
from astropy.io import fits
from scipy import ndimage

import scoreimg
from scoreimg.products.cube_plots import cube_sections
from scoreimg.products.panels import Panel, draw_panels, sky_panels

IMAGES, DATA = Path(__file__).parents[1] / "docs/images", skies.data_folder()


def hd142527() -> None:
    folder = DATA / "alma/hd142527"
    result = (
        scoreimg.load(GIVEN.saved)
        if GIVEN.saved
        else scoreimg.sample_posterior(folder / "band9.uvfits")
    )
    clean, header = fits.getdata(folder / "band9_tclean.fits", header=True)
    sky, beam = result.sky, np.pi / np.log(16) * header["BMAJ"] * header["BMIN"]
    degrees = math.degrees(sky.pixel_rad)
    places = (np.indices((sky.size,) * 2) - sky.size // 2) * degrees / header["CDELT2"]
    clean = ndimage.map_coordinates(clean.squeeze().astype(float), places + header["CRPIX1"] - 1)
    images = {"CLEAN": clean * degrees**2 / beam, "scoreimg: the mean": result.mean}
    images |= {"One sample": result.samples[0], "Standard deviation": result.samples.std(0, ddof=1)}
    draw_panels(sky_panels(images, sky), sky).savefig(IMAGES / "hd142527.png")
    result.plot().savefig(IMAGES / "figure.png", dpi=110)


def cube() -> None:
    made = scoreimg.simulate(cube=True, channels=16, size=48, hours=0.3, flux="20mJy", seed=1)
    grid = {"size": 48, "pixel": f"{made.sky.pixel_rad}rad", "east": "0mas"}
    result = scoreimg.sample_posterior(made.vis, cube=True, samples=4, gains="off", **grid)
    line, kms = np.flatnonzero(result.line), result.velocities_kms
    sections = cube_sections(
        result.samples, line, kms, result.spectra_jy, result.moments, result.sky
    )
    sections[0].picture.savefig(IMAGES / "moments.png", dpi=70)


def mosaic() -> None:
    made = scoreimg.simulate(pointings=7, aca=True, hours=0.5, longest_baseline="100m", size=96)
    grid = {"size": 96, "pixel": f"{made.sky.pixel_rad}rad"}
    result = scoreimg.sample_posterior(made.vis, samples=4, gains="off", **grid)
    panels = sky_panels({"Truth": made.truth, "Mean": result.mean}, made.sky)
    panels.append(Panel("Sensitivity", 1e6 * result.plan.sensitivity, "µJy"))
    draw_panels(panels, made.sky).savefig(IMAGES / "mosaic.png", dpi=70)


def m87() -> None:
    movie = scoreimg.movie(sorted(DATA.glob("vlbi/m87_2017/*.uvfits")))
    movie.plot("kelvin").savefig(IMAGES / "m87.png", dpi=110)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hd142527, cube, mosaic, m87)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--saved", type=Path)
    GIVEN = parser.parse_args()
    for name in GIVEN.parts:
        parts[name]()
