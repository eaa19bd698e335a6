"""The text tables of frank, galario and uvplot: u, v, real part, imaginary part and weight."""

import re
import statistics
from pathlib import Path

import numpy as np
from astropy import units

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import ReadingOptions
from scoreimg.visibilities.bare import bare_table
from scoreimg.visibilities.table import Visibilities

_USUAL_ORDER = ["u", "v", "re", "im", "weight"]
_NAME = re.compile(
    r"(?<![a-z])(u|v|re|im|weight|wgt|wt|w|sigma|err|var|freq|spw)(?:al|aginary|ag|or|iance|uency|uencies|s|u|v)?(?![a-z])"
    r"(?:[ _]?\(?v(?:is)?\)|_?vis)?(?:\s*[\[(]([^\])]*)[\])]|_([a-zλ]+))?",
    re.I,
)
_NOISES = {"weight", "sigma", "var"}
_SYNONYMS = {"wgt": "weight", "wt": "weight", "err": "sigma"}
_ERROR = r"(?:sigma|σ|err(?:or)?)(?:_?v(?:is)?)?"
_POWERS = {
    "weight": rf"1 ?/ ?\(?{_ERROR} ?(?:\^|\*\*)?[2²]\)?|{_ERROR} ?(?:(?:\^|\*\*)[({{]?-2[)}}]?|⁻²)"
    r"|(?:1 ?/ ?|inv(?:erse)?[ _]?|\bi)var(?:iance)?",
    "variance": rf"{_ERROR} ?(?:(?:\^|\*\*)?2|²)(?!\w)",
}
_OTHER_POWER = re.compile(rf"/ ?\(?{_ERROR}|{_ERROR} ?(?:\^|\*\*)", re.I)
_UNITS_ALONE = re.compile(r"[\s#]*(?:[\[(][^\])]*[\])]\s*)+")
_UV_UNIT = re.compile(r"(?P<m>m|met(er|re)s?)|(?P<prefix>[km]?)(ilo|ega)? ?(lambda|λ|wavelengths?)")
_VALUE = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I | re.ASCII)
_NUMBER = r"(\d+\.?\d*(?:e[-+]?\d+)?)"


def read_text(path: Path, options: ReadingOptions) -> Visibilities:
    text = path.read_text(encoding="utf-8-sig").replace("−", "-")
    lines = text.translate(str.maketrans(',;|"\t', "     ")).splitlines()
    first = next((n for n, line in enumerate(lines) if _is_row(line)), None)
    if first is None:
        raise ScoreimgError(
            "is not a Measurement Set, UVFITS, npz, or a table with rows of numbers"
        )
    header, values = lines[:first], _numbers(lines, first)
    names, stated = _column_names(header, values.shape[1])
    column = dict(zip(names, values.T, strict=True))

    def in_jy(name: str, power: int = 1) -> np.ndarray:
        flux = re.search(r"(?<![a-z])([muµ]?)jy", stated.get(name, ""), re.I)
        other = units.Unit(stated.get(name, ""), parse_strict="silent")
        if not flux and name in ("re", "im") and other.is_equivalent(("K", "W m-2 Hz-1")):
            raise ScoreimgError(f"gives its visibilities in '{stated[name]}'; convert them to Jy")
        prefix = flux[1].lower().replace("µ", "u") if flux else ""
        return column[name] * units.Unit(f"{prefix}Jy").to("Jy") ** power

    with np.errstate(divide="ignore"):
        if "weight" in column:
            weight = in_jy("weight", -2)
        else:
            weight = 1 / (in_jy("var", 2) if "var" in column else in_jy("sigma").clip(0) ** 2)
    unit = _uv_unit(stated.get("u", ""))
    if unit and options.uv_unit not in (None, unit):
        raise ScoreimgError(f"gives u and v in {unit}, but --uv-unit says {options.uv_unit}")
    columns = [column["u"], column["v"], in_jy("re") + 1j * in_jy("im"), weight]
    frequency_hz = options.frequency or _frequency_hz(" ".join(header))
    if "freq" in column:
        return bare_table(columns, unit or options.uv_unit, _in_hz(column["freq"], stated["freq"]))
    return bare_table(columns, unit or options.uv_unit, frequency_hz)


def _count_numbers(line: str) -> tuple[int, int]:
    """Of the words before any comment: how many are numbers, and how many there are."""
    words = line.partition("#")[0].split()
    return sum(_VALUE.fullmatch(word) is not None for word in words), len(words)


def _is_row(line: str) -> bool:
    """Mostly numbers, so that a damaged first row does not pass for a title."""
    numbers, words = _count_numbers(line)
    return numbers >= 3 and 2 * numbers > words


def _numbers(lines: list[str], first: int) -> np.ndarray:
    try:
        return np.loadtxt(lines[first:], ndmin=2)
    except ValueError:
        rows = [(n, _count_numbers(line)) for n, line in enumerate(lines[first:], first + 1)]
        width = statistics.mode(numbers for _, (numbers, words) in rows if words)
        number = next(n for n, counts in rows if counts not in ((0, 0), (width, width)))
        shown = " ".join(lines[number - 1].split())[:80]
        raise ScoreimgError(f"line {number} is not {width} plain numbers: {shown!r}") from None


def _column_names(header: list[str], width: int) -> tuple[list[str], dict[str, str]]:
    """Each column's name, and the units that the header gives."""
    below: list[str] = []
    for line in reversed(header):
        if _UNITS_ALONE.fullmatch(line):
            below = re.findall(r"[\[(]([^\])]*)", line)
            continue
        for name, pattern in _POWERS.items():
            line = re.sub(pattern, f" {name}", line, flags=re.I)
        found = [(_SYNONYMS.get(n.lower(), n.lower()), a or b) for n, a, b in _NAME.findall(line)]
        if len(found) > width:  # These may be a title's words.
            found = [each for each in found if each[0] not in ("freq", "spw", "var")]
        names = [name for name, _ in found]
        if "u" not in names or "v" not in names:
            continue
        if power := _OTHER_POWER.search(line):
            raise ScoreimgError(f"has '{power[0]}' in its header; give a weight, or a sigma")
        # A title may share the line, so the columns start at the last u or v.
        start = min(len(names) - 1 - names[::-1].index(name) for name in "uv")
        start = min(start, max(0, len(names) - width))
        found, names = found[start:], names[start:]
        if "w" in names and not _NOISES & set(names):
            names[len(names) - 1 - names[::-1].index("w")] = "weight"
        complete = {"u", "v", "re", "im"} <= set(names) and _NOISES & set(names)
        if len(set(names)) == len(names) == width and complete:
            if below and len(below) != width:
                raise ScoreimgError(f"has a line of {len(below)} units, for {width} columns")
            return names, dict(zip(names, below or [unit for _, unit in found], strict=True))
        raise ScoreimgError(
            f"has {width} numbers a row, but its header names {', '.join(names)}; it needs "
            "u, v, Re, Im and weight (or sigma), written with decimal points"
        )
    if width != len(_USUAL_ORDER):
        raise ScoreimgError(f"has {width} numbers a row; it needs u, v, Re, Im and weight")
    return _USUAL_ORDER, dict(zip(_USUAL_ORDER, below, strict=False))


def _in_hz(frequencies: np.ndarray, unit: str) -> np.ndarray:
    """uvplot writes Hz, and no unit."""
    hz = frequencies * units.Unit(unit or "Hz").to("Hz")
    if np.nanmin(hz) < 1e6:
        raise ScoreimgError("has frequencies under 1 MHz; name their unit, as in freq[GHz]")
    return hz


def _uv_unit(text: str) -> str | None:
    match = _UV_UNIT.fullmatch(text.strip().lower())
    if not match:
        return None
    return "m" if match["m"] else match["prefix"].replace("m", "M") + "lambda"


def _frequency_hz(header: str) -> float | None:
    """From uvplot's "wavelength[m] = …", or from the one wavelength or frequency in a title."""
    stated = {
        (value, "m") for value in re.findall(rf"wavelength ?\[m\] *= *{_NUMBER}", header, re.I)
    }
    stated = stated or set(re.findall(rf"{_NUMBER} ?(mm|ghz)\b", header.lower()))
    if len(stated) != 1:
        return None
    value, unit = stated.pop()
    return float(
        (float(value) * units.Unit(unit.replace("ghz", "GHz"))).to_value("Hz", units.spectral())
    )
