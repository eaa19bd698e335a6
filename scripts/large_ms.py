"""A Measurement Set of any size, for timing."""

from pathlib import Path

import numpy as np
from casacore.tables import makearrcoldesc, maketabdesc, table
from gain_trials import Trial
from peers.clean import write_measurement_set

from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

CHANNELS, ROWS_A_WRITE = 100, 20_000
NOISE_JY = 0.2  # of each hand: 10⁸ visibilities then reach 14 µJy


def write_large(
    path: Path, coverage: Visibilities, visibilities: float, disk: Trial | None = None
) -> None:
    """A point source and noise on the baselines of `coverage`, repeated, in channels of 20 MHz.

    Or a `disk`, seen through the gains that `coverage` holds for its visibilities.
    """
    rng, template = np.random.default_rng(0), path.with_suffix(".template")
    write_measurement_set(template, coverage)
    first = table(str(template), ack=False)
    rows = np.sort(np.arange(int(visibilities) // CHANNELS) % first.nrows())
    with first.selectrows(rows).copy(str(path), deep=True, valuecopy=True):
        pass
    with table(str(path / "SPECTRAL_WINDOW"), readonly=False, ack=False) as windows:
        start = windows.getcell("CHAN_FREQ", 0)[0]
        windows.putcell("CHAN_FREQ", 0, start + 2e7 * np.arange(CHANNELS))
        windows.putcell("NUM_CHAN", 0, CHANNELS)
        for column in ("CHAN_WIDTH", "EFFECTIVE_BW", "RESOLUTION"):
            windows.putcell(column, 0, np.full(CHANNELS, 2e7))
    with table(str(path), readonly=False, ack=False) as main:
        main.removecols(["DATA", "FLAG"])
        for name, zero, kind in (("DATA", 0j, "complex"), ("FLAG", False, "boolean")):
            column = makearrcoldesc(name, zero, shape=[CHANNELS, 2], valuetype=kind)
            main.addcols(
                maketabdesc(column),
                {
                    "TYPE": "TiledColumnStMan",
                    "NAME": f"tiled{name}",
                    "SPEC": {"DEFAULTTILESHAPE": [2, CHANNELS, 512]},
                },
            )
        main.putcol("FLAG_ROW", np.zeros(len(rows), bool))
        main.putcol("WEIGHT", np.full((len(rows), 2), NOISE_JY**-2))
        for row in range(0, len(rows), ROWS_A_WRITE):
            count = min(ROWS_A_WRITE, len(rows) - row)
            signal, part = 0.1, coverage[rows[row : row + count]]
            if disk:
                u, v = (
                    np.outer(x, 1 + 2e7 / start * np.arange(CHANNELS)) for x in (part.u, part.v)
                )
                seen = predict(disk.truth, disk.sky, u.ravel(), v.ravel()).reshape(u.shape)
                signal = (part.vis[:, None] * seen)[..., None]
            data = signal + NOISE_JY * rng.standard_normal((count, CHANNELS, 4), np.float32).view(
                np.complex64
            )
            main.putcol("DATA", data, row, count)
            main.putcol("FLAG", np.zeros(data.shape, bool), row, count)
