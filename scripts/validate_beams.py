"""Test mosaics, mixed dishes and wide bands against known truths.

python scripts/validate_beams.py [PART...] [--first SEED] [--disks N]
"""

import numpy as np
from gain_trials import Trial, disks_from_arguments
from validate_gains import held, shown

import scoreimg
from scoreimg.instrument.simulation import simulated
from scoreimg.priors.drawing import visible
from scoreimg.priors.skies import random_sky

SAMPLES = 8


def mosaic(seeds: range) -> None:
    """Seven pointings of 12 m dishes and three of 7 m, on skies of the general simulator."""
    made = scoreimg.simulate(pointings=7, aca=True, hours=0.5, longest_baseline="100m", size=96)
    sky, scores = made.sky, []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        truth = np.pad(visible(random_sky, rng, 64), 16) * 10 * 20e-6
        vis = simulated(truth, sky, made.vis, rng)
        result = Trial(truth, sky, vis).imaged(samples=SAMPLES, gains="off")
        scores.append(Trial(truth, sky, vis).score(result))
    shown("mosaic", scores)


def index(seeds: range) -> None:
    """α = 3.5 over 16 GHz about 100 GHz, with and without errors of 20° and 5%."""
    band = {"wavelength": "3mm", "bandwidth": "16GHz", "channels": 4, "spectral_index": 3.5}
    for name, faults in {
        "no errors": {},
        "errors": {"phase_error": 20, "amplitude_error": 0.05},
    }.items():
        scores, z = [], []
        for seed in seeds:
            trial = Trial.of(seed, 64, hours=0.5, flux="30mJy", **band, **faults)
            scores.append(trial.score(result := trial.imaged(samples=SAMPLES)))
            z.append((result.spectral_index.mean - 3.5) / result.spectral_index.std)
        shown(name, scores)
        print(f"  the index: {held(np.array(z))}; the last, {result.spectral_index}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mosaic, index)}
    given = disks_from_arguments(__doc__, list(parts))
    for name in given.parts:
        parts[name](given.seeds)
