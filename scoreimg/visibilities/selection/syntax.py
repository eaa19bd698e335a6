"""What CASA's selections share: lists, ranges and patterns of names."""

import math
import re
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from astropy import units

from scoreimg.visibilities.units import unit_of

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_VALUE = rf"({NUMBER}) *([a-zA-Zλ/]*)"
_SPAN = re.compile(rf"([<>]?) *{_VALUE}(?: *(~|<>) *{_VALUE})?")
_ENCLOSED = r"""'[^']*'|"[^"]*"|(?<![\w.])/[^/]*/|\([^)]*\)|\[[^\]]*\]|\{[^}]*\}"""


class Span(NamedTuple):
    """Both ends are included."""

    low: float
    high: float
    unit: units.UnitBase

    def holds(self, values: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.logical_and(self.low <= values, values <= self.high))

    def to(self, unit: str) -> Span:
        scale = float(self.unit.to(unit))
        return Span(self.low * scale, self.high * scale, units.Unit(unit))


def span_of(text: str, default_unit: str = "") -> Span | None:
    """From 5, 5~9, 5~9km, 5m~9km, <5, >5 or 5<>9. None if the text is none of these."""
    match = _SPAN.fullmatch(text.strip())
    if not match or (match[1] and match[4]):
        return None
    sign, first, first_unit, between, second, second_unit = match.groups()
    unit = unit_of(second_unit or first_unit or default_unit)
    first_in = unit_of(first_unit) if first_unit else unit
    if isinstance(unit, units.UnrecognizedUnit) or not first_in.is_equivalent(unit):
        return None
    low = float(first) * float(first_in.to(unit))
    high = float(second) if between else low
    if low > high:
        raise ValueError(f"'{text}' runs backwards")
    low, high = {"<": (-math.inf, low), ">": (low, math.inf)}.get(sign, (low, high))
    if sign or between == "<>":
        low, high = math.nextafter(low, math.inf), math.nextafter(high, -math.inf)
    return Span(low, high, unit)


def split(text: str, mark: str) -> list[str]:
    """At each `mark` outside quotes, brackets and /regular expressions/."""
    found = re.finditer(rf"{_ENCLOSED}|({re.escape(mark)})", text)
    cuts = [-1, *(match.start() for match in found if match[1]), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]


def matches(pattern: str, name: str) -> bool:
    """A name, a pattern with * ? [] {}, or a /regular expression/; ^ before it means not."""
    pattern = pattern.strip("'\"")
    if pattern.startswith("^"):
        return not matches(pattern[1:], name)
    if regular := re.fullmatch("/(.*)/", pattern):
        return re.fullmatch(regular[1], name) is not None
    if choice := re.fullmatch(r"(.*?)\{(.*?)\}(.*)", pattern):
        return any(matches(choice[1] + each + choice[3], name) for each in choice[2].split(","))
    return fnmatchcase(name.casefold(), pattern.casefold())
