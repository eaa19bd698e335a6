"""Time a Measurement Set's way to a likelihood, beside WSClean's dirty image and beam.

python scripts/benchmark_reading.py TEMPLATE.ms [--visibilities 1e7]

TEMPLATE.ms is any small Measurement Set of one field and two hands; its rows are repeated, with
many channels. Use an idle machine, with wsclean on the PATH.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from casacore.tables import makearrcoldesc, maketabdesc, table

CHANNELS, ROWS_A_WRITE = 100, 20_000


def enlarge(template: str, path: Path, visibilities: float) -> None:
    """A point source and noise, in the template's first window."""
    rng = np.random.default_rng(0)
    first = table(template, ack=False).query("DATA_DESC_ID==0 and ANTENNA1!=ANTENNA2")
    rows = np.sort(np.arange(int(visibilities) // CHANNELS) % first.nrows())
    with first.selectrows(rows).copy(str(path), deep=True, valuecopy=True):
        pass
    for name in ("SPECTRAL_WINDOW", "DATA_DESCRIPTION"):
        with table(str(path / name), readonly=False, ack=False) as subtable:
            subtable.removerows(list(range(1, subtable.nrows())))
    with table(str(path / "SPECTRAL_WINDOW"), readonly=False, ack=False) as windows:
        start = windows.getcell("CHAN_FREQ", 0)[0]
        windows.putcell("CHAN_FREQ", 0, start + 2e7 * np.arange(CHANNELS))
        windows.putcell("NUM_CHAN", 0, CHANNELS)
        for column in ("CHAN_WIDTH", "EFFECTIVE_BW", "RESOLUTION"):
            windows.putcell(column, 0, np.full(CHANNELS, 2e7))
    with table(str(path), readonly=False, ack=False) as main:
        cubes = {"DATA", "FLAG", "WEIGHT_SPECTRUM", "CORRECTED_DATA", "MODEL_DATA"}
        main.removecols(sorted(cubes & set(main.colnames())))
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
        main.putcol("WEIGHT", np.ones((len(rows), 2)))
        for row in range(0, len(rows), ROWS_A_WRITE):
            count = min(ROWS_A_WRITE, len(rows) - row)
            data = 0.1 + rng.standard_normal((count, CHANNELS, 4), np.float32).view(np.complex64)
            main.putcol("DATA", data, row, count)
            main.putcol("FLAG", np.zeros(data.shape, bool), row, count)


def measure(name: str, command: list[str]) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.1f} s, {cpu:.1f} CPU-s, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template")
    parser.add_argument("--visibilities", type=float, default=1e7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ms = Path(scratch, "large.ms")
        enlarge(arguments.template, ms, arguments.visibilities)
        ours = ["-m", "scoreimg", "inspect", str(ms), "--size=256", "--pixel=25mas"]
        measure("scoreimg", [sys.executable, *ours])
        theirs = "wsclean -size 256 256 -scale 25masec -weight natural -make-psf -name"
        measure("WSClean", [*theirs.split(), f"{scratch}/wsclean", str(ms)])
