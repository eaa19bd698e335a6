"""Choose the line to image, its rest frequency and its channels."""

from typing import NamedTuple

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.lines.channels import Lines
from scoreimg.lines.search import runs_of
from scoreimg.lines.windows import Axis, Tuning, frequency, velocity
from scoreimg.options.imaging import CubeOptions

_WHOLE = 128  # channels; of more, only the line and its surroundings are imaged


class Choice(NamedTuple):
    tuning: Tuning
    axis: Axis
    rest_hz: float
    notes: list[str]


def chosen(lines: Lines, options: CubeOptions) -> Choice:
    if not lines.found:
        raise ScoreimgError("--cube needs data that give the frequencies of several channels")
    if options.velocities:
        return _given(lines, options, *options.velocities)
    tuning, run = _strongest(lines, options.rest_frequency)
    axis, margin = tuning.axis, max(8, (run.stop - run.start) // 2)
    rest_hz, notes = _rest(tuning, float(axis.hz[run].mean()), options)
    if axis.length > _WHOLE:
        axis = axis.part(run.start - margin, run.stop + margin)
    return Choice(tuning, axis, rest_hz, notes)


def _strongest(lines: Lines, rest_hz: float | None) -> tuple[Tuning, slice]:
    """Of the lines near `rest_hz`, the nearest in the finest channels. With no line, a middle."""
    runs = [(x, run) for x, found in lines.found.items() for run in runs_of(found.line)]
    if not rest_hz:
        if runs:
            return max(runs, key=lambda x: lines.found[x[0]].sigmas[x[1]].max())
        tuning = min(lines.found, key=lambda x: x.axis.step_hz)
        middle = tuning.axis.length // 2
    else:
        tuning = min(lines.found, key=lambda x: (_apart(x.axis.hz, rest_hz), x.axis.step_hz))
        own = [x for x in runs if x[0] is tuning]
        if own:
            return min(own, key=lambda x: _apart(tuning.axis.hz[x[1]], rest_hz))
        middle = int(tuning.axis.nearest(np.array(rest_hz)))
    return tuning, slice(max(0, middle - _WHOLE // 4), middle + _WHOLE // 4)


def _apart(hz: np.ndarray, other: float) -> float:
    return max(0.0, hz.min() - other, other - hz.max())


def _rest(tuning: Tuning, line_hz: float, options: CubeOptions) -> tuple[float, list[str]]:
    if options.rest_frequency:
        return options.rest_frequency, []
    if stated := [hz for window in tuning.windows for hz in window.spectral.rest_hz]:
        return min(stated, key=lambda hz: abs(hz - line_hz)), []
    if options.velocities:
        raise ScoreimgError(
            "the data give no rest frequency, so --velocities needs --rest-frequency"
        )
    return line_hz, [
        "The data give no rest frequency, so velocities are from the middle of the line; pass "
        "--rest-frequency."
    ]


def _given(lines: Lines, options: CubeOptions, start: float, width: float, count: int) -> Choice:
    tuning, run = _strongest(lines, options.rest_frequency)
    rest_hz = _rest(tuning, float(tuning.axis.hz[run].mean()), options)[0]
    start = min(start, start + width * (count - 1))
    axis = Axis(frequency(start, rest_hz), rest_hz - frequency(abs(width), rest_hz), count)
    middle = float(axis.hz.mean())
    tuning = min(lines.found, key=lambda x: (_apart(x.axis.hz, middle), x.axis.step_hz))
    kms = velocity(tuning.axis.hz, rest_hz)
    if (
        tuning.axis.hz.min() > axis.hz.max() + axis.step_hz / 2
        or tuning.axis.hz.max() < axis.hz.min() - axis.step_hz / 2
    ):
        raise ScoreimgError(f"--velocities: the data span {kms[0]:.5g} to {kms[-1]:.5g} km/s")
    if tuning.axis.step_hz > 1.02 * axis.step_hz:
        raise ScoreimgError(
            f"--velocities: the data's channels are {kms[1] - kms[0]:.4g} km/s; choose no less"
        )
    return Choice(tuning, axis._replace(frame=tuning.axis.frame), rest_hz, [])
