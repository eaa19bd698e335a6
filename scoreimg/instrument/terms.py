"""Group rows by their primary beams."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scoreimg.visibilities.pointings import beam_rad, differ
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import Target

_FREQUENCY_STEP = 0.04  # Frequencies or dishes so close share a beam.


def kinds_of(rows: Visibilities) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pointings, dishes and rounded frequencies (kind, 4), and each row's kind."""
    pointings, dishes_m = rows.aims
    hz = np.ones(len(rows)) if rows.frequency_hz is None else rows.frequency_hz
    step = np.rint(np.log(hz.astype(np.float32)) * (8 / _FREQUENCY_STEP)).astype(int)
    new = np.r_[True, (pointings[1:] != pointings[:-1]) | (dishes_m[1:] != dishes_m[:-1])]
    runs = np.column_stack([pointings[new].real, pointings[new].imag, dishes_m[new]])
    aims, aim_of_run = np.unique(runs, axis=0, return_inverse=True)
    steps = np.ptp(step) + 1
    number = aim_of_run[np.cumsum(new) - 1] * steps + step - step.min()
    used = np.bincount(number) > 0
    aim, step = np.divmod(np.flatnonzero(used), steps) + np.array([[0], [step.min()]])
    places = [Target("", ra, dec) for ra, dec in aims[:, :2]]
    own = rows.pointing or rows.target
    offsets = np.array([rows.target.offset_rad(x if x.located else own) for x in places])
    dishes_m = np.where(aims[:, 2], aims[:, 2], rows.dish_m or 0)
    hz = np.exp(step * _FREQUENCY_STEP / 8) * (rows.frequency_hz is not None)
    return np.column_stack([offsets[aim], dishes_m[aim], hz]), (np.cumsum(used) - 1)[number]


def merged_kinds(
    kinds: np.ndarray, weights: np.ndarray, centre: Target
) -> tuple[np.ndarray, np.ndarray]:
    """The kinds whose beams differ, and their shares of the weight."""
    places: list[Target] = []
    firsts: list[tuple[int, float, float]] = []
    groups = np.empty(len(kinds), int)
    for kind in np.argsort(kinds[:, 3], kind="stable"):
        east, north, dish_m, hz = kinds[kind]
        beam = beam_rad(hz, dish_m)
        place = _place_in(places, centre.moved(east, north), partial(differ, beam=beam))
        groups[kind] = _place_in(firsts, (place, dish_m, hz), _other_beam)
    shares = np.bincount(groups, weights)
    keys = [(*centre.offset_rad(places[place]), dish_m) for place, dish_m, _ in firsts]
    hz = np.bincount(groups, weights * kinds[:, 3]) / shares
    return np.column_stack([keys, hz]), shares / shares.sum()


def _other_beam(first: tuple[int, float, float], second: tuple[int, float, float]) -> bool:
    ratios = (a / b for a, b in zip(first[1:], second[1:], strict=True))
    return first[0] != second[0] or any(abs(x - 1) > _FREQUENCY_STEP for x in ratios)


def _place_in(known: list[Any], new: Any, differs: Callable[[Any, Any], bool]) -> int:
    """It is added if it differs from them all."""
    place = next((n for n, each in enumerate(known) if not differs(each, new)), len(known))
    if place == len(known):
        known.append(new)
    return place
