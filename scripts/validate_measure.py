"""Test the error bars of `measure` and `profile` against simulated disks.

python scripts/validate_measure.py [--first SEED] [--disks N]

Each truth is measured by the same commands, as if it were the samples.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits
from gain_trials import Trial, disks_from_arguments
from validate_gains import SAMPLES, held

import scoreimg

SIZE = 64
REGIONS = "image\ncircle(33,33,30)\nbox(43,33,12,20,0)"


def measured(folder: Path) -> tuple[list[dict], dict]:
    regions = scoreimg.measure(folder, region=folder / "regions.reg").summary()["regions"]
    try:
        return regions, scoreimg.profile(folder).summary()
    except scoreimg.ScoreimgError:
        return regions, {}


def pairs(found: tuple, true: tuple, pixel_mas: float) -> Iterator[tuple[str, dict, dict]]:
    (regions, disk), (true_regions, true_disk) = found, true
    yield "flux of the whole", regions[0]["flux_jy"], true_regions[0]["flux_jy"]
    yield "flux in a box", regions[1]["flux_jy"], true_regions[1]["flux_jy"]
    yield "R90", regions[0]["r90_arcsec"], true_regions[0]["r90_arcsec"]
    if not (disk and true_disk):
        return
    yield "inclination", disk["inclination_deg"], true_disk["inclination_deg"]
    for number, radius in disk["ring_radii_mas"].items():
        apart = {n: abs(x["mean"] - radius["mean"]) for n, x in true_disk["ring_radii_mas"].items()}
        if apart and apart[nearest := min(apart, key=apart.get)] < 3 * pixel_mas:
            for name in ("ring_radii_mas", "ring_widths_mas"):
                yield name, disk[name][number], true_disk[name][nearest]


if __name__ == "__main__":
    misses = defaultdict(list)
    for seed in disks_from_arguments(__doc__).seeds:
        trial = Trial.of(seed, SIZE, flux="50mJy", hours=1)
        result = trial.imaged(samples=SAMPLES, gains="off", east="0mas")
        with TemporaryDirectory() as scratch:
            result.save(folder := Path(scratch))
            (folder / "regions.reg").write_text(REGIONS)
            found = measured(folder)
            with fits.open(folder / "samples.fits", "update") as file:
                file[0].data[:] = trial.truth
            for name, ours, true in pairs(found, measured(folder), result.summary()["pixel_mas"]):
                misses[name].append((ours["mean"] - true["mean"]) / ours["std"])
    for name, z in misses.items():
        print(f"{name}, {len(z)}: {held(np.array(z))}, mean {np.mean(z):+.2f}σ")
