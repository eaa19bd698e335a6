"""Closures to rehearse on: those of random VLBI arrays."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from scoreimg.instrument.arrays import track
from scoreimg.instrument.noise import thermal_noise
from scoreimg.posterior.prolates import prolates
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict
from scoreimg.vlbi.amplitudes import with_amplitudes
from scoreimg.vlbi.any_sky import AnySky
from scoreimg.vlbi.closures import Closures, form_closures
from scoreimg.vlbi.synthetic import miscalibrated
from scoreimg.vlbi.transforms import DirectTransform

_LEAST_SNR, _LEAST_DETECTED = 3.0, 0.8


def closed(skies: Tensor, rng: Generator) -> tuple[Sky, list[Closures]]:
    """The grid, and each sky's closures on one array."""
    rows, size = _random_coverage(rng), skies.shape[-1]
    pixels_a_fringe = rng.uniform(6, 11) if len(rows.stations[0]) < 8 else rng.uniform(3.5, 8)
    sky = Sky(size, 1 / (pixels_a_fringe * rows.baseline.max()))
    snr, floor, found = rng.lognormal(np.log(35), 0.8), rng.uniform(0.007, 0.03), []
    gain_error = rng.lognormal(np.log(0.1), 0.6)
    for model in predict(skies.numpy(), sky, rows.u, rows.v):
        depth = np.abs(model) * np.sqrt(rows.weight)
        least = 2 * _LEAST_SNR / np.quantile(depth, 1 - _LEAST_DETECTED)
        weight = rows.weight * max(snr / np.median(depth), least) ** 2
        vis = model * np.exp(floor * thermal_noise(1 + 0 * weight, rng)) + thermal_noise(
            weight, rng
        )
        seen = replace(rows, vis=vis, weight=weight)[np.abs(vis) * np.sqrt(weight) > _LEAST_SNR]
        found.append(form_closures(miscalibrated(seen, rng, gain_error), floor))
    return sky, found


def likelihood(closures: Closures, sky: Sky, cycles: int, truth: Tensor, seed: int) -> AnySky:
    vis = closures.vis
    transform = DirectTransform(sky, vis.u, vis.v, np.zeros(len(vis), int), truth)
    residuals = with_amplitudes(
        closures, np.zeros(len(vis), int), transform(truth[None, None]).value[0]
    )
    generator = torch.Generator().manual_seed(seed)
    basis = prolates(sky.size, cycles).to(truth)
    return AnySky(transform, residuals, basis, truth, generator)


def _random_coverage(rng: Generator) -> Visibilities:
    """Like the EHT, with twin stations at some sites, or like the VLBA. Stations rise and set."""
    sparse = rng.random() < 0.75
    sites = rng.normal(size=(rng.integers(5, 7) if sparse else rng.integers(8, 11), 3))
    sites *= 1e6 / np.linalg.norm(sites, axis=1, keepdims=True)
    sites[1] = sites[0] + rng.uniform(0.1, 0.3) * (sites[1] - sites[0])
    sites = np.vstack([sites, sites[2 : 2 + rng.integers(3) * sparse] + 1])
    hours = rng.uniform(4, 11)
    rows = track(sites, 1.0, rng.uniform(-70, 70), hours, 3600 * hours / rng.integers(10, 20))
    assert rows.time_mjd is not None
    phase, stations = (rows.time_mjd - rows.time_mjd.min()) * 24 / hours, rows.stations[1]
    middle = rng.uniform(0.2, 0.8, len(sites)) * (np.arange(len(sites)) > 1) + 0.5 * (
        np.arange(len(sites)) < 2
    )
    up = (np.abs(phase - middle[stations]) < 0.52).all(0)
    weight = rng.lognormal(0, 1.2 if sparse else 0.4, len(sites))[stations].prod(0)
    return replace(rows, weight=weight)[up & (rows.baseline > 1e3)]
