"""Average the rows that a field is too small to tell apart."""

from dataclasses import replace

import numpy as np

from scoreimg.visibilities.table import Visibilities


def run_starts(vis: Visibilities, cell: float) -> np.ndarray:
    """Where each run begins: of channels of one spectrum that lie in one square of the uv plane."""
    new = np.zeros(len(vis), bool)
    new[:1] = True
    cells = np.floor(vis.u * (1 / cell)), np.floor(vis.v * (1 / cell))
    for column in (*cells, vis.window, vis.time_mjd, vis.term):
        if column is not None:
            new[1:] |= column[1:] != column[:-1]
    if vis.station1 is not None and vis.station2 is not None:
        # Comparing names is slow, so it waits for a cell that two baselines may share.
        doubtful = np.flatnonzero(~new & _turns(vis))
        for names in (vis.station1, vis.station2):
            new[doubtful] |= names[doubtful] != names[doubtful - 1]
    return np.flatnonzero(new)


def _turns(vis: Visibilities) -> np.ndarray:
    """Whether a row's frequency might begin a new spectrum."""
    turns = np.ones(len(vis), bool)
    if vis.frequency_hz is not None:
        step = np.diff(vis.frequency_hz)
        turns[1:] = step * np.sign(np.median(step[:1000]) if len(step) else 0) <= 0
    return turns


def merged(vis: Visibilities, starts: np.ndarray) -> Visibilities:
    """The weighted mean of each run of rows, with the labels of its first."""
    if len(starts) == len(vis):
        return vis
    weight = np.add.reduceat(vis.weight, starts)
    means = {
        name: np.add.reduceat(vis.weight * column, starts) / weight
        for name in ("u", "v", "w", "vis", "frequency_hz")
        if (column := getattr(vis, name)) is not None
    }
    return replace(vis[starts], weight=weight, **means)
