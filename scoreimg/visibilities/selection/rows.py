"""All the selections of one reading, applied to one file after another."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import SelectionOptions
from scoreimg.visibilities.selection.antennas import Antenna, AntennaChoice
from scoreimg.visibilities.selection.lengths import LengthChoice
from scoreimg.visibilities.selection.times import TimeChoice, moment
from scoreimg.visibilities.selection.windows import WindowChoice
from scoreimg.visibilities.table import Visibilities

_KINDS = {
    "spw": "windows and channels",
    "antenna": "antennas",
    "time_range": "times",
    "uv_range": "baselines",
}


class Contents(NamedTuple):
    """A file's rows, and what is needed to choose among them."""

    chunks: Iterable[Visibilities]
    antennas: Sequence[Antenna] = ()
    start_mjd: float | None = None
    streamed: bool = False
    """If so, the reader has already applied --spw, and drawn its share of the rows."""
    may_repeat: bool = False
    """Bare tables often hold each row twice, the second time as its conjugate."""

    @classmethod
    def of(cls, vis: Visibilities, antennas: Sequence[Antenna] = ()) -> Contents:
        """Of a file that is read whole."""
        times = np.empty(0) if vis.time_mjd is None else vis.time_mjd[np.isfinite(vis.time_mjd)]
        antennas = antennas or [Antenna(name, name) for name in vis.stations[0].tolist()]
        return cls([vis], antennas, float(times[0]) if len(times) else None)


class Selection:
    def __init__(self, options: SelectionOptions) -> None:
        self._options, self._windows_chosen = options, False
        self.windows = self._parsed("spw", WindowChoice)
        self._antennas = self._parsed("antenna", AntennaChoice)
        self._times = self._parsed("time_range", TimeChoice)
        self._lengths = self._parsed("uv_range", LengthChoice)

    @property
    def among(self) -> str:
        """For a message: what was chosen, if anything."""
        kinds = [kind for name, kind in _KINDS.items() if getattr(self._options, name)]
        return f" among the {' and '.join(kinds)} chosen" if kinds else ""

    def meet(self, contents: Contents, last: bool) -> None:
        """Take the next file. An antenna need only be in one of the files."""
        self._windows_chosen = contents.streamed
        if self._antennas:
            if not contents.antennas:
                raise ScoreimgError("names no antennas, so --antenna cannot choose among them")
            self._antennas.meet(contents.antennas)
            if last and self._antennas.unknown:
                names = ", ".join(antenna.label for antenna in contents.antennas)
                raise ScoreimgError(
                    f"has no antenna '{self._antennas.unknown[0]}'; its antennas are {names}"
                )
        if self._times:
            if contents.start_mjd is None:
                raise ScoreimgError("gives no times, so --time-range cannot choose among them")
            with self._explaining("time_range"):
                self._times.meet(contents.start_mjd)

    def rows(self, vis: Visibilities) -> np.ndarray | None:
        """A mask, or None for all."""
        windows = None if self._windows_chosen else self.windows
        if windows and vis.frequency_hz is None:
            raise ScoreimgError("gives no windows or frequencies, so --spw cannot choose")
        masks = [x.rows(vis) for x in (windows, self._antennas, self._times, self._lengths) if x]
        return np.logical_and.reduce(masks) if masks else None

    def _parsed[Choice](self, name: str, kind: Callable[[str], Choice]) -> Choice | None:
        text = getattr(self._options, name)
        with self._explaining(name):
            return kind(text) if text else None

    @contextmanager
    def _explaining(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError, re.error) as error:
            example = SelectionOptions.model_fields[name].examples or [""]
            raise ScoreimgError(
                f"--{name.replace('_', '-')}: {error}; write it as in CASA, such as '{example[0]}'"
            ) from None


class Extent:
    """What a file spans, to tell a user whose choice met nothing."""

    def __init__(self) -> None:
        self._ends: dict[str, tuple[float, float]] = {}

    def add(self, vis: Visibilities) -> None:
        columns = {"length": vis.baseline, "hz": vis.frequency_hz, "mjd": vis.time_mjd}
        for name, column in columns.items():
            if column is not None and len(column := column[np.isfinite(column)]):
                low, high = self._ends.get(name, (np.inf, -np.inf))
                self._ends[name] = min(low, column.min()), max(high, column.max())

    def __str__(self) -> str:
        forms: dict[str, Callable[[float], str]] = {
            "length": lambda x: f"{x / 1e3:.4g}klambda",
            "hz": lambda x: f"{x / 1e9:.7g}GHz",
            "mjd": lambda x: f"{moment(x):%Y/%m/%d/%H:%M:%S}",
        }
        spans = ["~".join(map(forms[name], ends)) for name, ends in self._ends.items()]
        return f"; it spans {', '.join(spans)}" if spans else ""
