"""Measure a prior on skies that training never saw. Needs SCOREIMG_DATA.

python scripts/benchmark_priors.py [twins] [lopsided] [flux-scale] [foreign] [real] [points]
    [unasked] [--samples 8] [--prior general] [--unseen FOLDER]

The part `real` needs the unseen folder that training/prepare_images.py makes.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import skies
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from peers.total_variation import best_total_variation
from scipy import ndimage
from validate_gains import held

import scoreimg
from scoreimg.analysis.coverage import Ranks
from scoreimg.analysis.disk import asymmetry, fit_geometry
from scoreimg.instrument.simulation import simulated
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.posterior import Posterior
from scoreimg.sky import MAS, Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.features import Region


def imaged(truth: np.ndarray, sky: Sky, samples: int, **options: object) -> Posterior:
    return skies.imaged(
        skies.observed(truth, sky, seed=1), sky, samples=samples, prior=GIVEN.prior, **options
    )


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
        ringlike = mean - truth - asymmetry(mean - truth, sky, fit_geometry(mean, sky, {}))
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


def real(samples: int) -> None:
    """Galaxies, radio galaxies and simulated black holes."""
    holes = np.load(skies.data_folder() / "images/grmhd_86GHz.npz")["intensity"]
    holes = np.pad(holes, [(0, 0), (0, 0), (25, 25)])
    radio = [np.load(f"{GIVEN.unseen}/first{n}.npy") for n in (0, 150, 300, 450)]
    images = [each for each in _foreign_skies() if "PROBES" in each[0]]
    images += [(f"radio galaxy {n}", x) for n, x in enumerate(radio)]
    images += [
        (f"black hole {n}", ndimage.zoom(holes[n], 128 / len(holes[n]), order=1)) for n in (0, 8)
    ]
    for name, image in images:
        accuracy(name, image * (0.1 / image.sum()), Sky(128, 12 * MAS), samples)


def points(samples: int) -> None:
    """Under --point, for 30 draws of the noise."""
    for sigmas in (0, 4, 8):
        found = []
        for seed in range(5000 + 100 * sigmas, 5030 + 100 * sigmas):
            vis, sky, (east, north) = _point_in_a_gap(sigmas, seed)
            options = {"point": f"{east}rad,{north}rad", "prior": GIVEN.prior, "gains": "off"}
            result = skies.imaged(vis, sky, samples=samples, **options)
            found.append(list(next(x for x in result.sources if x.source.fixed).flux_jy.values()))
        mean, std = np.transpose(found) * vis.weight.sum() ** 0.5
        print(
            f"{sigmas}σ: found {mean.mean():.2f} ± {mean.std(ddof=1) / 30**0.5:.2f}σ, with errors "
            f"of {std.mean():.2f}σ; {held((mean - sigmas) / std)}",
            flush=True,
        )


def unasked(samples: int) -> None:
    """What `inspect` finds in 30 draws of the noise, under the default prior."""
    cases = {"8σ in a gap": (8, 10), "the disk alone": (0, 10), "an empty field": (0, 0)}
    for number, (name, (sigmas, peak)) in enumerate(cases.items()):
        right = wrong = 0
        for seed in range(6000 + 100 * number, 6030 + 100 * number):
            vis, sky, place = _point_in_a_gap(sigmas, seed, peak)
            grid = {"pixel": f"{sky.pixel_rad} rad", "size": sky.size}
            sources = scoreimg.inspect(vis, gains="off", **grid).field.sources
            there = [sigmas > 0 and math.dist(x.place, place) < 2 * sky.pixel_rad for x in sources]
            right, wrong = right + any(there), wrong + (not all(there))
        print(f"{name}: found in {right} of 30, with a false source in {wrong}", flush=True)


def _point_in_a_gap(
    sigmas: float, seed: int, peak: float = 10
) -> tuple[Visibilities, Sky, tuple[float, float]]:
    """The disk's `peak` is in σ a pixel."""
    made = scoreimg.simulate(size=64, hours=1)
    sky, noise_jy = made.sky, made.vis.weight.sum() ** -0.5
    radius = np.abs(skies.disk_plane(sky, 35, 70)) / sky.pixel_rad
    disk = np.exp(-((radius / 7) ** 2)) + 0.4 * np.exp(-(((radius - 23) / 3) ** 2))
    vis = simulated(peak * noise_jy * disk, sky, made.vis, np.random.default_rng(seed))
    east, north = 13.4 * sky.pixel_rad, 5.3 * sky.pixel_rad
    point = sigmas * noise_jy * np.exp(2j * np.pi * (vis.u * east + vis.v * north))
    return replace(vis, vis=vis.vis + point), sky, (east, north)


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
    every = twins, lopsided, flux_scale, foreign, real, points, unasked
    parts = {part.__name__.replace("_", "-"): part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--prior", default="general")
    parser.add_argument("--unseen", default="images-unseen")
    GIVEN = parser.parse_args()
    for part in GIVEN.parts:
        parts[part](GIVEN.samples)
