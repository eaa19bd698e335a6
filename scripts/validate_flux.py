"""Total fluxes where short spacings are missing, on HD 142527's baselines. Needs SCOREIMG_DATA.

python scripts/validate_flux.py [--seed 1]
"""

import argparse

import numpy as np
import skies

import scoreimg
from scoreimg.instrument.simulation import simulated
from scoreimg.sky import ARCSEC, Sky
from scoreimg.vlbi.features import Region

HORSESHOE_JY, HALO_JY = 7.0, 3.0
INNER = Region(0, 0, 1.8 * ARCSEC)


def shown(fluxes: np.ndarray) -> str:
    return f"{fluxes.mean():.2f} ± {fluxes.std(ddof=1):.2f} Jy"


def horseshoe_and_halo(sky: Sky) -> tuple[np.ndarray, np.ndarray]:
    """A ring of 1.1″ that is open to the South, and a Gaussian 3″ wide at half its height."""
    place = skies.disk_plane(sky, 28, 160) / ARCSEC * np.exp(1j * np.radians(160 - 20))
    ring = np.exp(-0.5 * ((np.abs(place) - 1.1) / 0.2) ** 2 + 1.3 * np.cos(np.angle(place)))
    halo = 16.0 ** -((np.abs(place) / 3) ** 2)
    return ring * (HORSESHOE_JY / ring.sum()), halo * (HALO_JY / halo.sum())


def main(seed: int) -> None:
    path = skies.data_folder() / "alma/hd142527/band9.npz"
    real = scoreimg.sample_posterior(path, seed=seed)
    longer = scoreimg.sample_posterior(path, seed=seed, steps=4 * real.run["settings"]["steps"])
    print(f"HD 142527: {shown(real.flux_jy)}; with four times the calls, {shown(longer.flux_jy)}")
    horseshoe, halo = horseshoe_and_halo(real.sky)
    for name, truth in (("a horseshoe", horseshoe), ("with a halo", horseshoe + halo)):
        vis = simulated(
            truth,
            real.sky,
            skies.prepared(real.plan),
            np.random.default_rng(seed),
        )
        result = scoreimg.sample_posterior(vis, seed=seed)
        beyond = result.flux_jy - INNER.flux(result.samples, result.sky)
        true_beyond = truth.sum() - INNER.flux(truth, real.sky)
        print(
            f"{name}, in a field of {result.sky.field_rad / ARCSEC:.1f}″: {shown(result.flux_jy)} "
            f"(truth {truth.sum():.2f}); beyond 1.8″, {shown(beyond)} (truth {true_beyond:.2f})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    main(parser.parse_args().seed)
