"""Measure movies and VLBI stills against published values and known truths.

    python scripts/validate_vlbi.py PART [SOURCE...] [--seeds N] [--first-seed N] [--prior field]

It needs SCOREIMG_DATA. Every fit has the default options, but for `--prior`.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
import skies
import torch
from astropy.io import fits
from scipy import ndimage

import scoreimg
from scoreimg.analysis.resolution import Beam
from scoreimg.analysis.ring import measure_ring, turn_deg
from scoreimg.analysis.ring_posterior import ring_posterior, ring_values
from scoreimg.products.movie import Movie
from scoreimg.sky import UAS
from scoreimg.vlbi import synthetic
from scoreimg.vlbi.align import shift_to_match, shifted

VLBI = skies.data_folder() / "vlbi"
M87 = sorted(VLBI.glob("m87_2017/*.uvfits"))
BLACK_HOLES = np.load(skies.data_folder() / "images/grmhd_86GHz.npz")["intensity"]
FLUX_JY = 0.6
# Arras et al., Table 1, from the mean image: values and errors on 5, 6, 10 and 11 April.
PUBLISHED = {
    "diameter_uas": ([40.7, 40.6, 41.1, 41.3], [2.9, 2.8, 2.5, 2.5]),
    "width_uas": ([14.7, 14.6, 14.6, 14.6], [3.9, 3.9, 3.8, 3.8]),
    "angle_deg": ([161.0, 159.5, 174.7, 178.7], [7.5, 7.4, 7.5, 8.0]),
    "asymmetry": ([0.28, 0.28, 0.27, 0.26], [0.04, 0.04, 0.03, 0.03]),
}


def m87(seeds: range, prior: str) -> None:
    tables, vis = [], scoreimg.read(*M87)
    for seed in seeds:
        movie = scoreimg.movie(vis, seed=seed, prior=prior)
        rings = [night.ring.estimates() for night in movie.nights if night.ring]
        if len(rings) != 4:
            print(f"seed {seed}: misses, with a ring on {len(rings)} nights")
            continue
        table = {name: np.array([ring[name].of_mean_image for ring in rings]) for name in rings[0]}
        met = {
            **{name: all(abs(table[name] - v) <= e) for name, (v, e) in PUBLISHED.items()},
            "contrast": all(table["contrast"] < 0.1),
            "rotation": table["angle_deg"][-1] > table["angle_deg"][0],
            "chi2": 0.7 < movie.chi2 < 1.3,
        }
        missed = [name for name, good in met.items() if not good]
        verdict = f"misses {missed}" if missed else "agrees"
        fit = f"χ² {movie.chi2:.2f}, agreement of starts {movie.agreement:.2f}"
        print(f"seed {seed}: {verdict}, {fit}, {south_west(movie)}", flush=True)
        tables.append(table)
    for name in tables[0]:
        nights = np.transpose([table[name] for table in tables])
        print(name, *(f"{night.min():.3g} to {night.max():.3g}" for night in nights), sep=" | ")


def south_west(movie: Movie) -> str:
    """The brightest feature beyond the ring, in that quadrant."""
    ring = movie.nights[0].ring
    assert ring
    north, west = (
        np.array(ring.of_mean_image.centre_yx) - movie.sky.size // 2
    ) * movie.sky.pixel_rad
    for region, found in zip(movie.features, movie.summary["features"].values(), strict=True):
        offset = complex(region.north_rad - north, region.east_rad + west) / UAS
        if offset.real < 0 and offset.imag < 0 and abs(offset) > 40:
            first, *_, last = movie.light_curve(region).T
            return (
                f"south-west feature {found['significance']:.1f}σ, {abs(offset):.0f} µas at "
                f"{np.angle(offset, deg=True) % 360:.0f}°, {1e3 * found['flux_jy']:.0f} mJy, "
                f"fading {(first - last).mean() / (first - last).std(ddof=1):.1f}σ"
            )
    return "no south-west feature"


def black_hole(number: int, position: np.ndarray, day: float) -> np.ndarray:
    """The images are of 86 GHz, so they shrink to span as many fringes at 228 GHz."""
    image = BLACK_HOLES[number]
    pixels = np.array([position.real, -position.imag]) / (2 * 86 / 228)
    return ndimage.map_coordinates(image, (pixels.T + np.array(image.shape) / 2).T, order=1)


SOURCES = {
    "disk": synthetic.disk,
    "crescent": synthetic.crescent,
    "double": synthetic.double,
    "thin ring": synthetic.thin_ring,
    "lopsided thin ring": partial(synthetic.thin_ring, lopsided=0.5),
    **{f"black hole {n}": partial(black_hole, n) for n in (4, 9, 14)},
}
RING_VALUES = {
    "crescent": ("diameter_uas", "width_uas", "contrast", "angle_deg"),
    "thin ring": ("diameter_uas", "width_uas", "contrast"),
    "lopsided thin ring": ("diameter_uas", "width_uas", "contrast", "angle_deg"),
}


def truths(seeds: range, prior: str, *names: str) -> None:
    """Sources on M87*'s coverage, with its thermal noise and with station errors."""
    like = scoreimg.read(*M87)
    for name in names or SOURCES:
        errors, scores, rings = defaultdict(list), defaultdict(list), 0
        for seed in seeds:
            rng = np.random.default_rng(seed)
            vis = synthetic.miscalibrated(synthetic.observe(SOURCES[name], like, rng, FLUX_JY), rng)
            movie = scoreimg.movie(vis, seed=seed, flux=f"{FLUX_JY}Jy", prior=prior)
            rings += any(night.ring for night in movie.nights)
            days = movie.mjd - like.time_mjd.min()
            frames = np.array([synthetic.draw(SOURCES[name], movie.sky, x, FLUX_JY) for x in days])
            for night in movie.nights:
                samples, truth = night.average(movie.samples), night.average(frames)
                truth = overlay(truth, samples.mean(0))
                miss, bright = samples.mean(0) - truth, truth > 0.1 * truth.max()
                errors["image"].append(np.linalg.norm(miss) / np.linalg.norm(truth))
                scores["image"] += list(miss[bright] / samples.std(0, ddof=1)[bright])
                true = ring_values(measure_ring(truth, movie.sky, movie.settings.ring_reach))
                for key in RING_VALUES.get(name, ()):
                    found = night.ring and night.ring.estimates()[key]
                    # Differences of the other parameters are far too small to wrap.
                    errors[key].append(turn_deg(true[key], found.mean) if found else np.nan)
                    scores[key].append(errors[key][-1] / found.std if found else np.inf)
        print(f"{name}: a ring in {rings} of {len(seeds)} runs")
        for key, error in errors.items():
            within = [np.mean(np.abs(scores[key]) < sigmas) for sigmas in (1, 2)]
            print(
                f"  {key}: mean error {np.nanmean(error):.3g}; truth within 1σ {within[0]:.0%}, "
                f"within 2σ {within[1]:.0%}, of {len(scores[key])}",
                flush=True,
            )


def night(seeds: range, prior: str) -> None:
    """M87* on 11 April, as a still image."""
    for seed in seeds:
        result = scoreimg.sample_posterior(M87[-2:], seed=seed, prior=prior)
        ring = ring_posterior(result.samples, result.sky, 50 * UAS)
        values = ring.estimates().items() if ring else []
        print(
            f"seed {seed}: {result.run['seconds']:.0f} s; ring {ring.share if ring else 0:.0%};",
            *(f"{name} {each.mean:.3g} ± {each.std:.2g};" for name, each in values),
            result.fit.verdict,
            flush=True,
        )


def jet(seeds: range, prior: str) -> None:
    """3C 111 at 43 GHz beside Difmap's image, at its beam, and again with scrambled phases."""
    vis, rng = scoreimg.read(VLBI / "3c111/43GHz.uvfits"), np.random.default_rng(seeds[0])
    image, header = fits.getdata(VLBI / "3c111/43GHz_difmap.fits", header=True)
    images = []
    for data in (vis, synthetic.miscalibrated(vis, rng, amplitude=0)):
        result = scoreimg.sample_posterior(data, seed=seeds[0], prior=prior)
        print(f"{result.run['seconds']:.0f} s, {result.flux_jy.mean():.2f} Jy.", result.fit.verdict)
        sky, degrees = result.sky, np.degrees(result.sky.pixel_rad)
        beam = Beam.of(header["BMAJ"] / degrees, header["BMIN"] / degrees, header["BPA"])
        images.append(beam.blur(result.mean[None])[0])
    offsets = (np.arange(sky.size) - sky.size // 2) * degrees / header["CDELT2"]
    pixels = np.meshgrid(
        offsets + header["CRPIX2"] - 1, offsets + header["CRPIX1"] - 1, indexing="ij"
    )
    difmap = ndimage.map_coordinates(image.squeeze().astype(float), pixels)
    for name, other in (("Difmap's image", difmap), ("with scrambled phases", images[1])):
        other = overlay(other, images[0])
        print(
            f"{name}: differs by {skies.relative_error(images[0], other):.1%}, and correlates at "
            f"{np.corrcoef(images[0].ravel(), other.ravel())[0, 1]:.4f}"
        )


def overlay(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Closures do not fix the position, so the truth is moved onto the reconstruction."""
    moving = torch.tensor(image)
    return shifted(moving, shift_to_match(moving, torch.tensor(reference), 0.0)).numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = {part.__name__: part for part in (m87, truths, night, jet)}
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("sources", nargs="*", help=f"of truths: {', '.join(SOURCES)}")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--prior", default="compact")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    parts[given.part](seeds, given.prior, *given.sources)
