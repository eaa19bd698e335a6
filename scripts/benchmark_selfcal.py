"""Beside CASA's self-calibration, on the disks of validate_gains.py. Needs CASA_PYTHON.

python scripts/benchmark_selfcal.py [--first SEED] [--disks N]

CASA gets the best of 16 images, over weightings and restoring beams, each moved and scaled to fit
the truth. With no errors it is not self-calibrated.
"""

import time

import numpy as np
import skies
from gain_trials import ERRORS, Trial, disks_from_arguments, moved
from peers import clean
from scipy import optimize
from validate_gains import SAMPLES


def aligned_error(image: np.ndarray, trial: Trial) -> float:
    def error(pixels: np.ndarray) -> float:
        shifted = moved(image, *(pixels * trial.sky.pixel_rad), trial.sky)
        scale = np.vdot(shifted, trial.truth) / np.vdot(shifted, shifted)
        return skies.relative_error(scale * shifted, trial.truth)

    return optimize.minimize(error, [0.1, 0.1], tol=1e-3).fun


if __name__ == "__main__":
    seeds = disks_from_arguments(__doc__).seeds
    for degrees, amplitude in ((0, 0), *ERRORS):
        errors, ours = [], []
        for seed in seeds:
            trial = Trial.of(seed, 64).with_antenna_errors(seed, degrees, amplitude)
            start = time.perf_counter()
            vis = clean.self_calibrated(trial.vis, trial.sky) if degrees else trial.vis
            images = list(clean.clean_images("tclean", vis, trial.sky, (-0.5, 0.5)))
            seconds = time.perf_counter() - start
            errors.append(min(aligned_error(image, trial) for image in images if image.any()))
            ours.append(trial.score(trial.imaged(samples=SAMPLES))["error"])
            print(f"{degrees}°, disk {seed}: error {errors[-1]:.3f}, {seconds:.0f} s", flush=True)
        print(
            f"{degrees}° and {amplitude:.0%}: CASA {np.mean(errors):.3f}, ours {np.mean(ours):.3f}"
        )
