"""One pointing is imaged at a time, or one mosaic of pointings that overlap."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.coordinates import position_angle
from scipy.constants import speed_of_light
from scipy.sparse.csgraph import connected_components

from scoreimg.errors import ScoreimgError
from scoreimg.sky import shown_angle
from scoreimg.visibilities.frames import turned
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import SAME_PLACE_RAD, Target

_USUAL_DISH_M = 12.0
# In units of λ/D.
_SAME_POINTING, _WITHIN_REACH, _WIDEST_MOSAIC = 0.05, 3.0, 100.0
_SAME_DISH = 1.04


def beam_rad(frequency_hz: float, dish_m: float | None) -> float:
    """λ/D: the rough width of the primary beam."""
    return speed_of_light / frequency_hz / (dish_m or _USUAL_DISH_M)


def differ(first: Target, second: Target, beam: float) -> bool:
    """Whether two pointings are too far apart to share a beam."""
    return first.distance_rad(second) > max(_SAME_POINTING * beam, SAME_PLACE_RAD)


def overlap(first: Target, second: Target, beam: float) -> bool:
    return first.distance_rad(second) < _WITHIN_REACH * beam


def with_credible_pointing(vis: Visibilities) -> Visibilities:
    """Programs that relabel a phase centre often leave the pointing as it was."""
    if not vis.pointing or overlap(vis.target, vis.pointing, _beam_of(vis)):
        return vis
    distance = shown_angle(vis.target.distance_rad(vis.pointing))
    return replace(vis, pointing=None).remarking(
        f"its pointing lies {distance} from its phase centre, far outside the primary beam, so "
        "the dishes are taken to have pointed at the phase centre"
    )


def cut_off(aims: Sequence[Target], beam: float) -> int | None:
    """One of the pointings that no chain of overlapping ones joins to the first."""
    groups = connected_components(np.array([[overlap(a, b, beam) for a in aims] for b in aims]))[1]
    return int(groups.argmax()) or None


def with_dishes(vis: Visibilities, first_m: np.ndarray, second_m: np.ndarray) -> Visibilities:
    """Two Gaussian voltage patterns multiply to the beam of dishes with their rms diameter."""
    known = (first_m > 0) & (second_m > 0)
    dishes_m = np.sqrt((first_m**2 + second_m**2) / 2) * known
    if not known.any() or dishes_m.max() < _SAME_DISH * dishes_m[known].min():
        return vis
    return replace(vis, dishes_m=dishes_m.repeat(len(vis) // len(dishes_m)))


class _Seen(NamedTuple):
    target: Target
    pointing: Target
    path: Path


class Pointings:
    """Those of the files that were read so far."""

    def __init__(self) -> None:
        self._seen: list[_Seen] = []
        self._beam = 0.0

    def admitted(self, vis: Visibilities, path: Path) -> Visibilities:
        """About the first phase centre. Rows that are plainly of another source are refused."""
        new = _Seen(vis.target, vis.pointing or vis.target, path)
        located = [each for each in self._seen if each.target.located]
        # With no row there is no beam to judge by, and nothing to mix.
        if new not in self._seen and (len(vis) or not located):
            beam = _beam_of(vis)
            self._beam = max(self._beam, beam if beam < math.inf else 0.0)
            for earlier in self._seen:
                near = earlier.target.distance_rad(new.target) < _WIDEST_MOSAIC * beam < math.inf
                if earlier.target.differs_from(new.target) and not (
                    near and earlier in located and new.target.located
                ):
                    raise _two_sources(earlier, new)
            self._seen.append(new)
        return _about(vis, located[0].target) if located and vis.target.located else vis

    def check(self) -> None:
        """Once all are read, as any file may hold the pointing that joins two others."""
        seen = [each for each in self._seen if each.target.located]
        if seen and (other := cut_off([x.pointing for x in seen], self._beam or math.inf)):
            raise _two_sources(seen[0], seen[other])


def _two_sources(first: _Seen, second: _Seen) -> ScoreimgError:
    return ScoreimgError(
        f"{first.path} holds {first.target}, but {second.path} holds {second.target}; "
        "image one source at a time"
    )


def _about(vis: Visibilities, centre: Target) -> Visibilities:
    """A distant phase centre is first projected onto the sky's tangent plane at `centre`."""
    if not vis.target.differs_from(centre):
        return vis.centred_on(centre)
    own, there = np.radians([(x.ra_deg, x.dec_deg) for x in (vis.target, centre)])
    outwards, back = position_angle(*there, *own).rad, position_angle(*own, *there).rad
    turn = own[0] - there[0]
    east = math.cos(own[1]) * math.sin(turn)
    north = math.sin(own[1] - there[1]) + math.cos(own[1]) * math.sin(there[1]) * (
        1 - math.cos(turn)
    )
    aim = np.add((east, north), vis.target.offset_rad(vis.pointing or vis.target))
    vis = replace(vis, target=centre.moved(east, north), pointing=centre.moved(*aim))
    return turned(vis, float(outwards - back + np.pi)).centred_on(centre)


def _beam_of(vis: Visibilities) -> float:
    if vis.frequency_hz is None or not len(vis):
        return math.inf
    return beam_rad(vis.frequency_hz[0], vis.dish_m)
