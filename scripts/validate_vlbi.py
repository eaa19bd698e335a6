"""Measure `scoreimg movie` against published values and known truths.

    python scripts/validate_vlbi.py m87 FILES... --seeds 10
    python scripts/validate_vlbi.py synthetic FILES... --seeds 4

FILES are the EHT's 2017 UVFITS files of M87*. Every fit uses the default options.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch

import scoreimg
from scoreimg.analysis.ring import measure_ring, turn_deg
from scoreimg.analysis.ring_posterior import ring_values
from scoreimg.products.movie import Movie
from scoreimg.sky import UAS
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi import synthetic
from scoreimg.vlbi.align import shift_to_match, shifted

FLUX_JY = 0.6
# Arras et al., Table 1, from the mean image: values and errors on 5, 6, 10 and 11 April.
PUBLISHED = {
    "diameter_uas": ([40.7, 40.6, 41.1, 41.3], [2.9, 2.8, 2.5, 2.5]),
    "width_uas": ([14.7, 14.6, 14.6, 14.6], [3.9, 3.9, 3.8, 3.8]),
    "angle_deg": ([161.0, 159.5, 174.7, 178.7], [7.5, 7.4, 7.5, 8.0]),
    "asymmetry": ([0.28, 0.28, 0.27, 0.26], [0.04, 0.04, 0.03, 0.03]),
}


def m87(vis: Visibilities, seeds: range) -> None:
    tables = []
    for seed in seeds:
        movie = scoreimg.movie(vis, seed=seed)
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


def validate(like: Visibilities, seeds: range) -> None:
    for source in (synthetic.disk, synthetic.crescent, synthetic.double):
        errors: dict[str, list] = defaultdict(list)
        scores: dict[str, list] = defaultdict(list)
        for seed in seeds:
            vis = synthetic.observe(source, like, np.random.default_rng(seed), FLUX_JY)
            movie = scoreimg.movie(vis, seed=seed, flux=f"{FLUX_JY}Jy")
            rings = sum(night.ring is not None for night in movie.nights)
            print(f"{source.__name__}, seed {seed}: χ² {movie.chi2:.2f}, {rings} rings", flush=True)
            assert like.time_mjd is not None and movie.settings.ring_reach
            days = movie.mjd - like.time_mjd.min()
            frames = np.array([synthetic.draw(source, movie.sky, day, FLUX_JY) for day in days])
            for night in movie.nights:
                samples, truth = night.average(movie.samples), night.average(frames)
                truth = overlay(truth, samples.mean(0))
                miss, bright = samples.mean(0) - truth, truth > 0.1 * truth.max()
                errors["image"].append(np.linalg.norm(miss) / np.linalg.norm(truth))
                scores["image"] += list(miss[bright] / samples.std(0, ddof=1)[bright])
                if source is synthetic.crescent and night.ring:
                    true = ring_values(measure_ring(truth, movie.sky, movie.settings.ring_reach))
                    for name, estimate in night.ring.estimates().items():
                        # Differences of the other parameters are far too small to wrap.
                        errors[name].append(turn_deg(true[name], estimate.of_mean_image))
                        scores[name].append(turn_deg(true[name], estimate.mean) / estimate.std)
        for name, error in errors.items():
            within = [np.mean(np.abs(scores[name]) < sigmas) for sigmas in (1, 2)]
            print(
                f"  {name}: error {min(error):.3g} to {max(error):.3g}; truth within 1σ "
                f"{within[0]:.0%}, within 2σ {within[1]:.0%}, of {len(scores[name])}"
            )


def overlay(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Closures do not fix the position, so the truth is moved onto the reconstruction."""
    moving = torch.tensor(image)
    return shifted(moving, shift_to_match(moving, torch.tensor(reference), 0.0)).numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("check", choices=["m87", "synthetic"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    check = m87 if given.check == "m87" else validate
    check(scoreimg.read(*given.files), range(given.first_seed, given.first_seed + given.seeds))
