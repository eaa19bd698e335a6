"""Test the search of the primary beam against known skies. Needs SCOREIMG_DATA.

python scripts/validate_field.py [PART...] [--first SEED] [--disks N]
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from gain_trials import disks_from_arguments
from validate_gains import held

import scoreimg
from scoreimg.instrument.arrays import read_antennas, track, with_depth
from scoreimg.instrument.noise import thermal_noise
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.priors.disks import visible_disk
from scoreimg.sky import ARCSEC, Sky
from scoreimg.visibilities.table import Resolution, Visibilities
from scoreimg.visibilities.target import Target
from scoreimg.visibilities.transform import predict

WAVELENGTH_M, DISH_M, NOISE_JY = 1.25e-3, 12.0, 20e-6
FWHM = 1.13 * WAVELENGTH_M / DISH_M
AVERAGED = Resolution(62.5e6, 6.0)
CONFIGURATIONS = ("5.3", "5.9")


def coverage(configuration: str) -> Visibilities:
    path = Path(os.environ["SCOREIMG_DATA"], f"alma/arrays/alma.cycle{configuration}.cfg")
    rows = with_depth(track(read_antennas(path), WAVELENGTH_M), NOISE_JY)
    place = Target("", 250.0, -30.0)
    return replace(rows, target=place, telescope="ALMA", resolutions={0: AVERAGED})


def seen(rows: Visibilities, centred: np.ndarray, place: np.ndarray) -> np.ndarray:
    """A sky moved to `place` on the sphere, dimmed, and averaged over channel and integration."""
    direction = np.array([*place, np.sqrt(1 - place @ place) - 1])
    dec, total = np.radians(rows.target.dec_deg), 0
    pole, uvw = np.array([0, np.cos(dec), np.sin(dec)]), np.stack([rows.u, rows.v, rows.w], 1)
    steps = (np.arange(8) - 3.5) / 8
    for turn in steps * AVERAGED.integration_s * 2 * np.pi / 86164:
        cycles = (uvw + turn * np.cross(pole, uvw)) @ direction
        stretches = 1 + steps[:, None] * AVERAGED.channel_hz / rows.frequency_hz
        total += np.exp(2j * np.pi * cycles * stretches).mean(0) / len(steps)
    return centred * total * 16 ** -(place @ place / FWHM**2)


def gaussian(rows: Visibilities, flux: float, pixels: float) -> np.ndarray:
    return flux * np.exp(-2 * (np.pi * pixels * coarsest_pixel(rows) * rows.baseline) ** 2)


def disk(rows: Visibilities, flux: float, rng: np.random.Generator, place=(0, 0)) -> np.ndarray:
    """With the slope of the primary beam across it."""
    image, sky = visible_disk(rng, 64), Sky(64, coarsest_pixel(rows) / 3)
    distance = np.hypot(sky.east_rad + place[0], sky.north_rad[:, None] + place[1])
    slope = 16 ** -((distance**2 - np.dot(place, place)) / FWHM**2)
    return predict(flux * slope * image / image.sum(), sky, rows.u, rows.v)


def anywhere(rng: np.random.Generator, least: float = 0.0) -> np.ndarray:
    """Evenly over the half-power beam, beyond a share of its radius."""
    place = FWHM / 2 * np.sqrt(rng.uniform(least**2, 1)) * np.exp(2j * np.pi * rng.random())
    return np.array([place.real, place.imag])


def imaged(rows: Visibilities, signal: np.ndarray, rng: np.random.Generator):
    noisy = replace(rows, vis=signal + thermal_noise(rows.weight, rng))
    return scoreimg.sample_posterior(noisy, samples=8)


def places(seeds: range) -> None:
    """One source of 2 to 20 mJy: a point, a Gaussian or a disk, in turn."""
    for configuration in CONFIGURATIONS:
        rows, found = coverage(configuration), []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            place, flux = anywhere(rng), 2e-3 * 10 ** rng.random()
            kinds = gaussian(rows, flux, 0), gaussian(rows, flux, 2), disk(rows, flux, rng, place)
            result = imaged(rows, seen(rows, kinds[seed % 3], place), rng)
            error = result.flux_jy.mean() - flux
            inside = result.plan.field.holds(place)
            found.append((inside, error / flux, error / result.flux_jy.std(ddof=1), result.fit))
            print(f"  seed {seed}: held {inside}; {found[-1][1]:+.1%}, {found[-1][2]:+.1f}σ")
        inside, share, z, fits = map(np.array, zip(*found, strict=True))
        print(
            f"{configuration}: {inside.sum()} of {len(z)} in the field; flux off by an rms of "
            f"{np.sqrt(np.mean(share**2)):.1%}, at most {np.abs(share).max():.1%}; {held(z)}; "
            f"{sum(bool(fit.disagreements) for fit in fits)} flagged",
            flush=True,
        )


def neighbours(seeds: range) -> None:
    """A 30 mJy disk at the centre; far from it a point that shows at 8σ, a Gaussian and a disk."""
    for configuration in CONFIGURATIONS:
        rows, false = coverage(configuration), 0
        z: dict[str, list[float]] = {"point": [], "Gaussian": [], "disk": [], "target": []}
        for seed in seeds:
            rng = np.random.default_rng(seed)
            signal, where = disk(rows, 30e-3, rng), [anywhere(rng, 0.7) for _ in range(3)]
            unit = seen(rows, gaussian(rows, 1, 0), where[0])
            fluxes = 8 / replace(rows, vis=unit).power ** 0.5, 2e-3, 5e-3
            skies = gaussian(rows, fluxes[0], 0), gaussian(rows, fluxes[1], 2)
            skies += (disk(rows, fluxes[2], rng, where[2]),)
            signal += sum(seen(rows, *pair) for pair in zip(skies, where, strict=True))
            result = imaged(rows, signal, rng)
            listed, total = result.summary()["sources"], 30e-3
            apart = np.reshape([[_apart(x, place) for place in where] for x in listed], (-1, 3))
            owners = np.where(apart.min(1) < 12 * coarsest_pixel(rows), apart.argmin(1), -1)
            for n, (name, place, flux) in enumerate(zip(z, where, fluxes, strict=False)):
                total += flux * result.plan.field.holds(place)
                if near := [x for x, owner in zip(listed, owners, strict=True) if owner == n]:
                    mean, std = zip(*(x["flux_jy"].values() for x in near), strict=True)
                    z[name].append((sum(mean) - flux) / np.linalg.norm(std))
                elif result.plan.field.holds(place):
                    z[name].append(np.nan)
            z["target"].append((result.flux_jy.mean() - total) / result.flux_jy.std(ddof=1))
            false += np.sum(owners < 0)
        print(f"{configuration}: {false} false sources in {len(seeds)} fields")
        for name, values in z.items():
            own = np.array(values)[~np.isnan(values)]
            print(f"  {name}: {len(values)} modelled, {len(own)} apart; {held(own)}", flush=True)


def _apart(source: dict, place: np.ndarray) -> float:
    return float(
        np.hypot(*ARCSEC * np.array([source["east_arcsec"], source["north_arcsec"]]) - place)
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (places, neighbours)}
    given = disks_from_arguments(__doc__, list(parts))
    for name in given.parts:
        parts[name](given.seeds)
