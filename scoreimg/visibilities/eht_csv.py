"""The text tables of the Event Horizon Telescope's data releases, and those of ehtim."""

import re

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.cells import Cells
from scoreimg.visibilities.hands import stokes_i
from scoreimg.visibilities.table import Visibilities, check_rows_fit
from scoreimg.visibilities.target import Target

_TIME = re.compile(r"time[ _]*\(?(utc|hr)\b", re.I)
_NAME = re.compile(r"\w+(?: *\([^)]*\))?")
_PARTS = ("amp(Jy)", "phase(d)", "sigma(Jy)")
_FIRST_LINE = "#SRC:M87,DATE(MJD):57848,FREQ:227.0707GHz"
_NUMBER = r"(\d+(?:[.,]\d+)?)"


def is_eht_csv(lines: list[str]) -> bool:
    """By a header that has the time, and the stations or the line of the source above it."""
    start = "\n".join(lines[:200])
    named = _TIME.search(start) and re.search(r"\bT[12]\b|SRC:", start, re.I)
    return bool(named) or "DATE(MJD)" in start.upper()


def read_eht_csv(lines: list[str]) -> Visibilities:
    """Read the source, date and frequency, a line of column names, then the rows."""
    at = next((n for n, line in enumerate(lines) if _TIME.search(line)), None)
    if at is None:
        raise ScoreimgError("has no line that names the columns, from time(UTC) on")
    check_rows_fit(len(lines), 0)
    target, day_mjd, frequency_hz = _preamble("\n".join(lines[:at]))
    keys = [_key(_TIME.sub("time(UTC", name)) for name in _NAME.findall(lines[at])]
    hands = ("RR", "LL") if _key("RRamp(Jy)") in keys else ("I",)
    needed = ["time(UTC)", "T1", "T2", "U(lambda)", "V(lambda)"]
    needed += [hand + part for hand in hands for part in _PARTS]
    if unclear := [name for name in needed if keys.count(_key(name)) != 1]:
        raise ScoreimgError(f"line {at + 1} must name each of the columns {unclear} once")
    cells = Cells(lines, at + 1)
    # The names have no gaps, where a spreadsheet may leave empty columns before the rows.
    shift = next((n for n in range(cells.width) if cells.kind(n) != "empty"), 0)
    cells = Cells(lines, at + 1, shift + len(keys))
    if any("SRC:" in line and line not in lines[:at] for line in cells.comments):
        raise ScoreimgError("has a second header among its rows; give each as a file of its own")
    place = {name: shift + keys.index(_key(name)) for name in needed}
    station1, station2 = (np.char.upper(cells.words(place[name])) for name in ("T1", "T2"))
    if len(unnamed := np.flatnonzero((station1 == "") | (station2 == ""))):
        raise ScoreimgError(f"line {cells.line_of(int(unnamed[0]))} lacks the name of a station")
    hours, u, v, *rest = (cells.numbers(place[x], x) for x in needed if x not in ("T1", "T2"))
    amplitude, phase_deg, sigma = (np.stack(rest[n :: len(_PARTS)], 1) for n in range(len(_PARTS)))
    usable = (sigma > 0) & np.isfinite(hours)[:, None]
    vis = amplitude * np.exp(1j * np.radians(phase_deg))
    weight = np.divide(1, sigma**2, out=np.zeros_like(sigma), where=usable)
    vis, weight = stokes_i(vis, weight) if len(hands) > 1 else (vis[:, 0], weight[:, 0])
    hz, time_mjd = np.full_like(u, frequency_hz), day_mjd + hours / 24
    table = Visibilities(u, v, vis, weight, hz, time_mjd, station1, station2, target=target)
    return table[station1 != station2]


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _preamble(text: str) -> tuple[Target, float, float]:
    """The source, the day's MJD and the frequency in Hz."""
    patterns = (
        r"SRC: *(.*?) *(?:[,;\t|\"\n]|DATE|$)",
        r"MJD\)?:\s*(\d+)",
        rf"(?:FREQ|RF):\s*{_NUMBER}\s*GHz",
    )
    name, day, frequency = (re.search(pattern, text, re.I) for pattern in patterns)
    if not (name and day and frequency):
        raise ScoreimgError(f"needs a line such as {_FIRST_LINE} above its header")
    ra = re.search(r"\bRA: *(\d+) h +(\d+) m +([\d.]+) s", text)
    dec = re.search(r"\bDEC: *(-?)(\d+) deg +(\d+) m +([\d.]+) s", text)
    target = Target(name[1])
    if ra and dec:
        hours, degrees = (
            np.array(x.groups()[-3:], float) @ [1, 1 / 60, 1 / 3600] for x in (ra, dec)
        )
        target = Target(name[1], 15 * hours, -degrees if dec[1] else degrees, "FK5")
    return target, float(day[1]), float(frequency[1].replace(",", ".")) * 1e9
