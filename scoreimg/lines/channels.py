"""Which channels hold lines, and which are continuum."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.units import Quantity

from scoreimg.errors import ScoreimgError
from scoreimg.lines.search import Found, LineSearch, runs_of
from scoreimg.lines.windows import Tuning, Window, spectra_in, tunings_of, velocity, windows_of
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.planning.observation import PREVIEW_ROWS, Observation
from scoreimg.visibilities.selection import windows as spw
from scoreimg.visibilities.table import WINDOWS_AN_OBSERVATION, Visibilities

IN_LINES = "in the channels of a line"
_FEWEST_CHANNELS = 5
_SEARCHED_ROWS = 1e7  # for lines that are only to be left out
_NAMED = 6


@dataclass(frozen=True, eq=False)
class Lines:
    found: dict[Tuning, Found]

    @classmethod
    def of(cls, observation: Observation, thorough: bool = False) -> Self:
        """Unless it is `thorough`, only a part of very many rows is searched."""
        rows, beam = observation.screened, observation.beam
        tunings = tunings_of(windows_of(rows))
        if not (tunings := [x for x in tunings if thorough or x.axis.length >= _FEWEST_CHANNELS]):
            return cls({})
        widest = 2 * beam.mosaic_half_width or 0.7 * beam.reach(rows)
        searches = [LineSearch(x.axis, widest, coarsest_pixel(rows)) for x in tunings]
        share = 1.0 if thorough else min(1.0, _SEARCHED_ROWS / PREVIEW_ROWS * observation.share)
        share = share if observation.is_streamed else 1.0
        for chunk in map(observation.claimed.mended, observation.chunks(share)):
            for tuning, search in zip(tunings, searches, strict=True):
                for spectra in spectra_in(chunk, tuning):
                    search.add(spectra)
        return cls({x: search.found() for x, search in zip(tunings, searches, strict=True)})

    def given(self, line_free: str, own: Tuning, rest_hz: float) -> Self:
        """With the user's channels or velocities in place of what was found, in the line's `own`
        tuning and in any other whose windows they name.
        """
        try:
            tunings = self.found if ":" in line_free else [own]
            free = {x: _named_free(line_free, x, rest_hz) for x in tunings}
        except ValueError, TypeError:
            raise ScoreimgError(
                f"--line-free: '{line_free}' is neither velocities, such as '-20~-5km/s,9~20km/s', "
                "nor channels as --spw takes them, such as '0:4~6;50~59'"
            ) from None
        if not (named := {x: self.found[x]._replace(line=~y) for x, y in free.items() if y.any()}):
            raise ScoreimgError(f"--line-free: no channel of the data lies in '{line_free}'")
        return type(self)(self.found | named)

    @property
    def any(self) -> bool:
        return any(found.line.any() for found in self.found.values())

    def left_out_of(self, observation: Observation) -> Observation:
        """Its continuum. If the lines fill every channel, it stays as it is."""
        if not self.any:
            return observation
        if not self.is_free(observation.preview).any():
            return observation.remarking(
                "A line fills every channel, so this image is its mean; --cube images the channels."
            )
        return observation.only(self.is_free, IN_LINES).remarking(
            f"Channels that hold a line are left out of the continuum: {self.named}."
        )

    def is_free(self, rows: Visibilities) -> np.ndarray:
        free = np.ones(len(rows), bool)
        for tuning, found in self.found.items():
            for window in tuning.windows if found.line.any() else ():
                if (own := rows.windows == window.label).any():
                    assert rows.frequency_hz is not None
                    free[own] = ~found.line[
                        tuning.axis.nearest(rows.frequency_hz[own] * window.factor)
                    ]
        return free

    @property
    def named(self) -> str:
        """As --spw would choose them from each tuning's first window, and by frequency."""
        names = []
        for (axis, (window, *_)), found in self.found.items():
            channels = _as_stored(window)
            place = axis.place(channels.frequency_hz * window.factor)
            for run in runs_of(found.line):
                numbers = np.flatnonzero((place > run.start - 0.5) & (place < run.stop - 0.5))
                low, high = axis.hz[[run.stop - 1, run.start]] / 1e9
                chosen = f"{channels.number}:{numbers[0]}~{numbers[-1]} " if len(numbers) else ""
                names.append(f"{chosen}({low:.7g} to {high:.7g} GHz)")
        more = f", and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        return ", ".join(names[:_NAMED]) + more


def _as_stored(window: Window) -> spw.Window:
    hz = np.array(window.spectral.channels_hz or window.stored_hz)
    return spw.Window(window.label % WINDOWS_AN_OBSERVATION, hz, window.step_hz)


def _velocities(text: str) -> list[float]:
    """From 5~9km/s or 5km/s~9km/s."""
    low, high = map(Quantity, text.split("~"))
    return sorted(x.to_value("km/s") for x in (low if low.unit != "" else low * high.unit, high))


def _named_free(text: str, tuning: Tuning, rest_hz: float) -> np.ndarray:
    axis = tuning.axis
    if "m/s" in text.lower():
        kms = velocity(axis.hz, rest_hz)
        spans = map(_velocities, re.split("[,;]", text.lower()))
        return np.any([(low <= kms) & (kms <= high) for low, high in spans], 0)
    choice = spw.WindowChoice(text if ":" in text else "*:" + text.replace(",", ";"))
    free, line = np.zeros((2, axis.length), bool)
    for window in tuning.windows:
        stored = _as_stored(window)
        place = axis.place(stored.frequency_hz * window.factor)
        held = np.abs(place - (axis.length - 1) / 2) < axis.length / 2
        chosen, channel = choice.channels(stored)[held], np.rint(place[held]).astype(int)
        free[channel[chosen]], line[channel[~chosen]] = True, True
    return free & ~line
