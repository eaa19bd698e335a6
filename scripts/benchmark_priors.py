"""Measure the disks prior on skies that training never saw. Needs SCOREIMG_DATA.

python scripts/benchmark_priors.py [twins] [lopsided] [flux-scale] [foreign] [--samples 8]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import skies
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from peers.total_variation import best_total_variation

from scoreimg.analysis.coverage import Ranks
from scoreimg.analysis.disk import asymmetry, fit_geometry
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.posterior import Posterior
from scoreimg.sky import MAS, Sky
from scoreimg.vlbi.features import Region


def imaged(truth: np.ndarray, sky: Sky, samples: int, **options: object) -> Posterior:
    return skies.imaged(skies.observed(truth, sky, seed=1), sky, samples=samples, **options)


def accuracy(name: str, truth: np.ndarray, sky: Sky, samples: int) -> None:
    result = imaged(truth, sky, samples)
    ours = skies.relative_error(result.samples.mean(0), truth)
    rival = skies.relative_error(
        best_total_variation(skies.prepared(result.plan), result.sky, truth), truth
    )
    rng, images = np.random.default_rng(0), np.concatenate([truth[None], result.samples])
    rows, columns = rng.choice(np.argwhere(truth > 0.05 * truth.max()), 200).T
    circles = zip(
        rng.uniform(20, 150, 200) * MAS, sky.east_rad[columns], sky.north_rad[rows], strict=True
    )
    fluxes = np.stack([Region(e, n, radius).flux(images, sky) for radius, e, n in circles], 1)
    covered = Ranks(fluxes[None]).within_one_sigma
    worst = np.abs((fluxes[1:].mean(0) - fluxes[0]) / fluxes[1:].std(0, ddof=1)).max()
    total = (result.flux_jy.mean() - truth.sum()) / result.flux_jy.std(ddof=1)
    print(
        f"{name}: error {ours:.3f}, total variation {rival:.3f}, ratio {ours / rival:.2f}, "
        f"χ² {result.fit.chi2:.3f}, apertures within 1σ {covered:.0%}, the worst {worst:.1f}σ, "
        f"total flux {total:+.1f}σ",
        flush=True,
    )


def twins(samples: int) -> None:
    for name in skies.REPORTED:
        accuracy(name, *skies.twin(name), samples)


def lopsided(samples: int) -> None:
    for hard in (True, False):
        for seed in (100, 101, 102):
            name = f"{'hard' if hard else 'Gaussian'} edges, seed {seed}"
            accuracy(name, *skies.lopsided(seed, hard), samples)


def flux_scale(samples: int) -> None:
    truth, sky = skies.lopsided(100, hard=False)
    right = imaged(truth, sky, samples)
    on_source = truth > 0.05 * truth.max()
    for factor in (1 / 3, 3):
        wrong = imaged(truth, sky, samples, flux_scale=f"{factor * right.plan.flux_scale_jy} Jy")
        moved = (wrong.median - right.median) / right.spread
        on, everywhere = (np.sqrt(np.mean(each**2)) for each in (moved[on_source], moved))
        print(
            f"flux scale × {factor:.2f}: the median moves by {on:.2f} spreads on the source, "
            f"{everywhere:.2f} over the field (rms)"
        )


def foreign(samples: int) -> None:
    """A false ring would show in the error's average along the image's own best ellipses."""
    sky, panels = Sky(128, 12 * MAS), []
    for name, image in _foreign_skies():
        truth = image * (0.1 / image.sum())
        result = imaged(truth, sky, samples)
        mean, peak = result.samples.mean(0), truth.max()
        ringlike = mean - truth - asymmetry(mean - truth, sky, fit_geometry(mean, sky))
        print(
            f"{name}: χ² {result.fit.chi2:.3f}, residual {result.fit.residual_peak_sigma:.1f}σ, "
            f"error {skies.relative_error(mean, truth):.3f}, of whose power "
            f"{(ringlike**2).sum() / ((mean - truth) ** 2).sum():.0%} lies in rings"
        )
        panels += [
            Panel(name, truth / peak, "", 1),
            Panel("Posterior mean", mean / peak, "", 1),
            Panel("Error", (mean - truth) / peak, "", signed=True),
        ]
    draw_panels(panels, sky, columns=3).savefig("foreign.png")


def _foreign_skies() -> Iterator[tuple[str, np.ndarray]]:
    with np.load(skies.data_folder() / "galaxies/probes_4.npz") as file:
        galaxies = np.concatenate([file[key].reshape(-1, 256, 256) for key in file])
    for index in (0, 1):
        yield f"PROBES galaxy {index}", galaxies[index].clip(0).reshape(128, 2, 128, 2).mean((1, 3))
    points = np.indices((512, 512))[::-1].reshape(2, -1).T / 4
    ink = np.zeros(len(points), bool)
    for outline in TextPath((12, 50), "SKY 42", size=30).to_polygons():
        ink ^= Path(outline).contains_points(points)
    yield "lettering", ink.reshape(128, 4, 128, 4).mean((1, 3))


if __name__ == "__main__":
    parts = {"twins": twins, "lopsided": lopsided, "flux-scale": flux_scale, "foreign": foreign}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--samples", type=int, default=8)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.samples)
