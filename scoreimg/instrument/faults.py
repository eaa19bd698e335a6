"""What goes wrong in a real observation, for simulations."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.noise import thermal_noise
from scoreimg.instrument.schedule import DAY_S, Schedule
from scoreimg.options.simulation import FaultOptions
from scoreimg.visibilities.table import Visibilities

HANNING = np.array([0.25, 0.5, 0.25])
_DRIFT_S, _DRIFT_STEP_S = 900.0, 5.0  # the correlation time of gains, and how finely it is drawn
_OUTLIER_SIGMAS, _WILD_WEIGHT = 100, 1e6


def corrupted(clean: Visibilities, faults: FaultOptions, rng: Generator) -> Visibilities:
    """Noise-free rows with their gains, noise and bad rows. Their weights are true of sums."""
    claimed = clean.weight * smoothing_variance(faults)
    noise = thermal_noise(claimed, rng)
    if faults.hanning:
        # Drawn wider than the band, so that the edge channels are like the others.
        white = thermal_noise(np.ones(len(clean) // faults.channels * (faults.channels + 2)), rng)
        smooth = ndimage.convolve1d(white.reshape(-1, faults.channels + 2), HANNING)[:, 1:-1]
        noise = smooth.ravel() / np.sqrt(claimed * (HANNING @ HANNING))
    vis = clean.vis * np.exp(log_gains(clean, faults, rng)) + noise
    if faults.weight_error:
        stations = _stations(clean, "--weight-error")
        by_antenna = rng.lognormal(0, faults.weight_error, stations.max() + 1)[stations].prod(0)
        channels = np.unique(np.asarray(clean.frequency_hz), return_inverse=True)[1]
        claimed = (
            claimed
            * by_antenna
            * rng.lognormal(0, faults.weight_error, channels.max() + 1)[channels]
        )
    rows = rng.choice(len(vis), round(faults.outliers * len(vis)), replace=False)
    sizes = _OUTLIER_SIGMAS * 10 ** rng.random(len(rows)) / np.sqrt(claimed[rows])
    vis[rows] += sizes * np.exp(2j * np.pi * rng.random(len(rows)))
    claimed[rng.choice(len(vis), min(faults.wild_weights, len(vis)), replace=False)] *= _WILD_WEIGHT
    spectra = vis.reshape(-1, faults.channels)
    rows = 2 * rng.choice(len(spectra) // 2, round(faults.copies * len(spectra)), replace=False)
    spectra[rows] = spectra[rows + 1]
    return replace(clean, vis=vis, weight=claimed)


def smoothing_variance(faults: FaultOptions) -> float:
    """The variance of a mean over the channels, over that of as many independent ones."""
    spread = np.convolve(np.ones(faults.channels), HANNING)
    return float(spread @ spread / (faults.channels * HANNING @ HANNING)) if faults.hanning else 1.0


def log_gains(rows: Visibilities, faults: FaultOptions, rng: Generator) -> np.ndarray:
    """With no mean scale and no mean shift, which no imager could tell from the sky's own."""
    if not faults.has_gains:
        return np.zeros(len(rows))
    schedule = Schedule.of(rows)
    execution, shift = schedule.execution[schedule.intervals(rows)], np.stack([rows.u, rows.v], 1)

    def scattered(amplitude: float, phase: float, *shape: int) -> np.ndarray:
        return rng.standard_normal((*shape, 2)) @ [amplitude, 1j * phase]

    offsets = rng.normal(0, faults.offset_error or 0, (schedule.executions, 2))
    log = scattered(faults.scale_error, 0, schedule.executions)[execution]
    log += 2j * np.pi * (shift * offsets[execution]).sum(1)
    if faults.baseline_error:
        first, second = stations = _stations(rows, "--baseline-error")
        table = scattered(
            faults.baseline_error,
            faults.baseline_error,
            schedule.executions,
            *[stations.max() + 1] * 2,
        )
        log += (table[execution, first, second] + table[execution, second, first].conj()) / 2**0.5
    if faults.amplitude_error or faults.phase_error:
        stations = _stations(rows, "--phase-error or --amplitude-error")
        widths, kept = (
            (faults.amplitude_error, np.radians(faults.phase_error)),
            np.exp(-_DRIFT_STEP_S / _DRIFT_S),
        )
        for each in range(schedule.executions):
            own = np.flatnonzero(execution == each)
            days = np.asarray(rows.time_mjd)[own]
            tick = np.rint((days - days.min()) * DAY_S / _DRIFT_STEP_S).astype(int)
            # Half the variance is constant, and half drifts.
            constant, start, *kicks = scattered(*widths, tick.max() + 3, stations.max() + 1)
            drift = signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], kicks, 0, [kept * start])[0]
            first, second = (constant + drift)[tick, stations[:, own]] / 2**0.5
            log[own] += first + second.conj()
    root = np.sqrt(rows.weight)
    gradient = np.linalg.lstsq(root[:, None] * shift, root * log.imag)[0]
    return log - np.average(log.real, weights=rows.weight) - 1j * shift @ gradient


def _stations(rows: Visibilities, option: str) -> np.ndarray:
    if not len(rows.stations[0]) or rows.time_mjd is None:
        raise ScoreimgError(f"{option} needs a coverage that names antennas and times")
    return rows.stations[1]
