"""Skies and observations for the benchmarks. None shares code with the training simulator."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

import scoreimg
from scoreimg.instrument.arrays import with_depth
from scoreimg.instrument.simulation import simulated
from scoreimg.products.plan import Plan
from scoreimg.products.posterior import Posterior
from scoreimg.sky import ARCSEC, MAS, Sky
from scoreimg.visibilities.table import Visibilities

DSHARP_NOISE_JY = 13e-6

# Distance (pc), flux (Jy), inclination and position angle (degrees), and outer radius (au):
# Andrews et al. 2018 and Huang et al. 2018.
DISKS = {
    "AS_209": (121, 0.288, 34.9, 85.8, 139),
    "HD_143006": (165, 0.059, 18.5, 168.6, 82),
    "Elias_24": (136, 0.352, 29.0, 45.7, 136),
    "DoAr_25": (138, 0.246, 66.7, 110.3, 165),
    "GW_Lup": (155, 0.089, 38.7, 37.7, 105),
    "HD_163296": (101, 0.715, 46.7, 133.3, 169),
}
REPORTED = list(DISKS)[3:]  # The first three are for development.


def data_folder() -> Path:
    if "SCOREIMG_DATA" not in os.environ:
        raise SystemExit("Set SCOREIMG_DATA to the folder of real data (docs/development.md).")
    return Path(os.environ["SCOREIMG_DATA"])


def saved_disk(scratch: Path, size: int, **faults: float) -> tuple[Path, dict[str, object]]:
    """A disk at DSHARP's depth, and the options that give its grid."""
    observed = scoreimg.simulate(
        size=size, longest_baseline="13km", noise="13uJy", flux="0.3Jy", **faults
    )
    observed.save(scratch / str(size), overwrite=True)
    grid = {"size": size, "pixel": f"{observed.sky.pixel_rad}rad"}
    return scratch / f"{size}/visibilities.npz", grid


def dsharp_coverage() -> Visibilities:
    """IM Lup's and DoAr 33's baselines, with 80% and 20% of the weight."""
    table = np.load(data_folder() / "alma/dsharp/imlup_baselines.npz")
    u, v, weight = (table[key].astype(float) for key in ("u_m", "v_m", "weight"))
    long = Visibilities(u / 1.25e-3, v / 1.25e-3, 0j * u, 0.8 * weight / weight.sum())
    short = scoreimg.read(data_folder() / "alma/doar33/short_baselines.npz")
    short = replace(short, weight=0.2 * short.weight / short.weight.sum())
    return with_depth(Visibilities.concatenate([long, short]), DSHARP_NOISE_JY)


def observed(truth: np.ndarray, sky: Sky, seed: int) -> Visibilities:
    return simulated(truth, sky, dsharp_coverage(), np.random.default_rng(seed))


def imaged(vis: Visibilities, sky: Sky, **options: object) -> Posterior:
    """On a given grid, trusting the weights."""
    grid = {"pixel": f"{sky.pixel_rad} rad", "size": sky.size, "noise_scale": 1}
    result = scoreimg.sample_posterior(vis, **grid, **options)
    assert (result.sky.ra_deg, result.sky.dec_deg) == (0, 0), "the image was moved off the truth"
    return result


def twin(name: str, size: int = 256) -> tuple[np.ndarray, Sky]:
    """A DSHARP disk's published profile, inclined, spanning 80% of the field."""
    distance, flux, inclination, angle, edge_au = DISKS[name]
    table = np.loadtxt(data_folder() / f"alma/dsharp/profiles/{name}_profile.txt")
    sky = Sky(size, 2 * edge_au / distance * ARCSEC / (0.8 * size))
    radius_au = np.abs(disk_plane(sky, inclination, angle)) / ARCSEC * distance
    image = np.interp(radius_au, table[:, 0], table[:, 1].clip(0))
    return image * (flux / image.sum()), sky


def lopsided(seed: int, hard: bool = True, size: int = 128) -> tuple[np.ndarray, Sky]:
    """Bands that do not share a centre, each brighter on one side, and knots.

    Across a band the brightness is a top hat or, if not `hard`, a Gaussian of the same width.
    """
    rng = np.random.default_rng(seed)
    sky = Sky(size, 10 * MAS)
    finer = Sky(4 * size, sky.pixel_rad / 4)
    plane = disk_plane(finer, rng.uniform(0, 60), rng.uniform(0, 180)) / (0.4 * sky.field_rad)
    image = np.zeros(plane.shape)
    for middle in np.sort(rng.uniform(0.15, 0.9, rng.integers(2, 4))):
        place = plane - complex(*rng.normal(0, 0.03, 2))
        side = np.cos(np.angle(place) - rng.uniform(0, 2 * np.pi))
        across = (np.abs(place) - middle) / (rng.uniform(0.03, 0.1) * (1 + 0.3 * side))
        band = np.abs(across) < 1 if hard else 2.0 ** -(across**2)
        image += band * rng.uniform(0.3, 1) * (1 + rng.uniform(0.4, 0.95) * side)
    for _ in range(rng.integers(1, 4)):
        knot = rng.uniform(0, 0.9) * np.exp(2j * np.pi * rng.random())
        image += rng.uniform(0.5, 1.5) / (1 + np.abs((plane - knot) / rng.uniform(0.03, 0.07)) ** 4)
    image = image.reshape(size, 4, size, 4).mean((1, 3))
    return image * (rng.uniform(0.05, 0.2) / image.sum()), sky


def spiral_with_companion() -> tuple[np.ndarray, Sky]:
    """Stands in for HT Lup, which has no published profile among the data."""
    sky = Sky(128, 5 * MAS)
    plane = disk_plane(sky, 48, 166) / (110 * MAS)
    arms = np.cos(2 * np.angle(plane) - 9 * np.log(np.abs(plane) + 0.05))
    disk = np.exp(-(np.abs(plane) ** 3)) / (np.abs(plane) + 0.25) * (1 + 0.15 * arms)
    companion = np.exp(-0.5 * np.abs(disk_plane(sky, 0, 247) / MAS - 160) ** 2 / 8**2)
    return 0.077 * disk / disk.sum() + 5e-4 * companion / companion.sum(), sky


def prepared(plan: Plan) -> Visibilities:
    """A plan's preview as a bare table for the peers: calibrated, centred, with true weights."""
    instrument = plan.instrument
    rows = instrument.calibrated(plan.noise.applied_to(plan.observation.preview))
    rows = instrument.of_image(plan.field, rows)
    return Visibilities(rows.u, rows.v, rows.vis, rows.weight)


def in_units_of(vis: Visibilities, flux_jy: float) -> Visibilities:
    return replace(vis, vis=vis.vis / flux_jy, weight=vis.weight * flux_jy**2)


def relative_error(image: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(image - truth) / np.linalg.norm(truth))


def disk_plane(sky: Sky, inclination_deg: float, angle_deg: float) -> np.ndarray:
    """Each pixel's place in the disk, as a complex number with the major axis real."""
    turned = (sky.north_rad[:, None] + 1j * sky.east_rad) * np.exp(-1j * np.radians(angle_deg))
    return turned.real + 1j * turned.imag / np.cos(np.radians(inclination_deg))
