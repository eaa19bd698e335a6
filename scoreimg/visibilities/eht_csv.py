"""The CSV files of the Event Horizon Telescope's data releases."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Target, Visibilities

_STATIONS = ("T1", "T2")
_NUMBERS = ("time(UTC)", "U(lambda)", "V(lambda)", "Iamp(Jy)", "Iphase(d)", "Isigma(Jy)")
_MISSING = ("", "na", "n/a", "#n/a", "null")
_FIRST_LINE = "#SRC:M87,DATE(MJD):57848,FREQ:227.0707GHz"


def is_eht_csv(start: bytes) -> bool:
    return re.search(rb"time ?\(UTC\)|DATE\(MJD\)", start.replace(b"\0", b""), re.I) is not None


def read_eht_csv(path: Path) -> Visibilities:
    """Read a line of source, date and frequency, a line of column names, then the rows."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    at = next((n for n, line in enumerate(lines) if _key(_NUMBERS[0]) in _key(line)), None)
    if at is None:
        raise ScoreimgError(f"has no line that names the columns {_NUMBERS + _STATIONS}")
    name, day_mjd, frequency_hz = _preamble("\n".join(lines[:at]))
    delimiter = max(",;\t| ", key=lambda mark: (lines[at].count(mark) >= 7, mark != " "))
    lines[at] = lines[at].lstrip("# ")
    header, *rows = csv.reader(lines[at:], delimiter=delimiter, skipinitialspace=True)
    keys = [_key(cell) for cell in header]
    if unclear := [each for each in _NUMBERS + _STATIONS if keys.count(_key(each)) != 1]:
        raise ScoreimgError(f"line {at + 1} must name each of the columns {unclear} once")
    numbers, stations = [], []
    for number, row in enumerate(rows, start=at + 2):
        if not "".join(row).strip() or row[0].startswith("#"):
            continue
        if any(row[len(keys) :]) or any(keys[len(row) :]):
            raise ScoreimgError(f"line {number} has {len(row)} cells, but the header {len(keys)}")
        cells = {key: cell.strip() for key, cell in zip(keys, row, strict=False)}
        numbers.append([_number(cells[_key(each)], each, number) for each in _NUMBERS])
        stations.append([cells[_key(each)].upper() for each in _STATIONS])
        if not all(stations[-1]):
            raise ScoreimgError(f"line {number} lacks the name of a station")
    if not numbers:
        raise ScoreimgError("has no rows below its header")
    hours, u, v, amplitude, phase_deg, sigma = np.array(numbers).T
    station1, station2 = np.array(stations).T
    usable = (sigma > 0) & np.isfinite(hours)
    return Visibilities(
        u=u,
        v=v,
        vis=amplitude * np.exp(1j * np.radians(phase_deg)),
        weight=np.divide(1, sigma**2, out=np.zeros_like(sigma), where=usable),
        frequency_hz=np.full_like(u, frequency_hz),
        time_mjd=day_mjd + hours / 24,
        station1=station1,
        station2=station2,
        target=Target(name),
    )


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _preamble(text: str) -> tuple[str, float, float]:
    patterns = (r"SRC:\s*([^,;\t|\"\n]*)", r"DATE\(MJD\):\s*([\d.]+)", r"FREQ:\s*([\d.]+)\s*GHz")
    name, day, frequency = (re.search(pattern, text, re.I) for pattern in patterns)
    if not (name and day and frequency):
        raise ScoreimgError(f"needs a line such as {_FIRST_LINE} above its header")
    return name[1].strip(), float(day[1]), float(frequency[1]) * 1e9


def _number(cell: str, column: str, line: int) -> float:
    try:
        return math.nan if cell.lower() in _MISSING else float(cell.replace("−", "-"))
    except ValueError:
        raise ScoreimgError(
            f"line {line}: {column} is {cell!r}; write plain numbers, with a decimal point"
        ) from None
