"""The forward model, run with gains, noise and bad rows drawn at random."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import thermal_noise
from scoreimg.instrument.schedule import Schedule
from scoreimg.options.simulation import FaultOptions
from scoreimg.sky import Sky
from scoreimg.visibilities.table import DAY_S, Visibilities

_HANNING = np.array([0.25, 0.5, 0.25])
_DRIFT_S, _DRIFT_STEP_S = 900.0, 5.0  # the correlation time of gains, and how finely it is drawn
_OUTLIER_SIGMAS, _WILD_WEIGHT = 100, 1e6
_NO_FAULTS = FaultOptions.of()


def simulated(
    image: np.ndarray,
    sky: Sky,
    coverage: Visibilities,
    rng: Generator,
    faults: FaultOptions = _NO_FAULTS,
    spectral_index: float = 0.0,
) -> Visibilities:
    """The weights of `coverage` are the true ones of any sum over its rows."""
    return corrupted(ideal(image, sky, coverage, spectral_index), coverage, rng, faults)


def ideal(image: np.ndarray, sky: Sky, coverage: Visibilities, index: float = 0.0) -> np.ndarray:
    beam, instrument = beam_of(coverage), Instrument(coverage.mean_frequency_hz, index)
    seen = image * beam.gain(sky.east_rad, sky.north_rad[:, None])
    return instrument.predict(Field(sky, coverage.target), seen, beam.labelled(coverage))


def beam_of(coverage: Visibilities) -> PrimaryBeam:
    """Only a mosaic, or an array of mixed dishes, is given primary beams."""
    if coverage.pointings_deg is None:
        return PrimaryBeam()
    return PrimaryBeam.of(coverage, coverage.mean_frequency_hz)


def corrupted(
    vis: np.ndarray, coverage: Visibilities, rng: Generator, faults: FaultOptions
) -> Visibilities:
    """The sky's visibilities, as the antennas would store them."""
    vis *= np.exp(_log_gains(coverage, faults, rng))
    claimed, count = coverage.weight.copy(), faults.channels
    if faults.hanning:
        # Drawn wider than the band, so that the edge channels are like the others.
        white = thermal_noise(np.ones(len(vis) // count * (count + 2)), rng)
        smooth = ndimage.convolve1d(white.reshape(-1, count + 2), _HANNING)[:, 1:-1].ravel()
        summed = np.convolve(np.ones(count), _HANNING)
        claimed *= summed @ summed / (count * _HANNING @ _HANNING)
        vis += smooth / np.sqrt(claimed * (_HANNING @ _HANNING))
    else:
        vis += thermal_noise(claimed, rng)
    if faults.weight_error:
        channels = np.unique(np.asarray(coverage.frequency_hz), return_inverse=True)[1]
        for groups in (_stations(coverage, "--weight-error"), channels[None]):
            claimed *= rng.lognormal(0, faults.weight_error, groups.max() + 1)[groups].prod(0)
    rows = rng.choice(len(vis), round(faults.outliers * len(vis)), replace=False)
    sizes = _OUTLIER_SIGMAS * 10 ** rng.random(len(rows)) / np.sqrt(claimed[rows])
    vis[rows] += sizes * np.exp(2j * np.pi * rng.random(len(rows)))
    claimed[rng.choice(len(vis), min(faults.wild_weights, len(vis)), replace=False)] *= _WILD_WEIGHT
    spectra = vis.reshape(-1, count)
    rows = 2 * rng.choice(len(spectra) // 2, round(faults.copies * len(spectra)), replace=False)
    spectra[rows] = spectra[rows + 1]
    return replace(coverage, vis=vis, weight=claimed)


def _log_gains(rows: Visibilities, faults: FaultOptions, rng: Generator) -> np.ndarray:
    """With no mean scale and no mean shift, which no imager could tell from the sky's own."""
    if not faults.has_gains:
        return np.zeros(len(rows))
    schedule = Schedule.of(rows)
    execution, shift = schedule.execution[schedule.intervals(rows)], np.stack([rows.u, rows.v], 1)
    offsets = rng.normal(0, faults.offset_error or 0, (schedule.executions, 2))
    log = _scattered(rng, [faults.scale_error, 0], schedule.executions)[execution]
    log += 2j * np.pi * (shift * offsets[execution]).sum(1)
    if faults.baseline_error:
        first, second = stations = _stations(rows, "--baseline-error")
        widths, count = [faults.baseline_error] * 2, stations.max() + 1
        table = _scattered(rng, widths, schedule.executions, count, count)
        log += (table[execution, first, second] + table[execution, second, first].conj()) / 2**0.5
    if faults.amplitude_error or faults.phase_error:
        widths = [faults.amplitude_error, np.radians(faults.phase_error)]
        for each in range(schedule.executions):
            log[execution == each] += _antenna_errors(rows[execution == each], widths, rng)
    root = np.sqrt(rows.weight)
    gradient = np.linalg.lstsq(root[:, None] * shift, root * log.imag)[0]
    return log - np.average(log.real, weights=rows.weight) - 1j * shift @ gradient


def _antenna_errors(rows: Visibilities, widths: list[float], rng: Generator) -> np.ndarray:
    """For one execution. Half the variance is constant, and half drifts."""
    stations, days = _stations(rows, "--phase-error or --amplitude-error"), np.array(rows.time_mjd)
    tick = np.rint((days - days.min()) * DAY_S / _DRIFT_STEP_S).astype(int)
    constant, start, *kicks = _scattered(rng, widths, tick.max() + 3, stations.max() + 1)
    kept = np.exp(-_DRIFT_STEP_S / _DRIFT_S)
    drift = signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], kicks, 0, [kept * start])[0]
    first, second = (constant + drift)[tick, stations] / 2**0.5
    return first + second.conj()


def _scattered(rng: Generator, widths: list[float], *shape: int) -> np.ndarray:
    """Log gains, with these widths in amplitude and in phase."""
    return rng.standard_normal((*shape, 2)) @ np.multiply(widths, [1, 1j])


def _stations(rows: Visibilities, option: str) -> np.ndarray:
    if not len(rows.stations[0]) or rows.time_mjd is None:
        raise ScoreimgError(f"{option} needs a coverage that names antennas and times")
    return rows.stations[1]
