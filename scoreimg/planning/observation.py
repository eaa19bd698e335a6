"""Data that can be gone through again and again, without holding them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.noise import NoiseModel
from scoreimg.instrument.schedule import Schedule
from scoreimg.options.reading import ReadingOptions
from scoreimg.planning.scatter import Scatter
from scoreimg.planning.screening import glaring, weight_ceilings
from scoreimg.visibilities.copies import without_copies
from scoreimg.visibilities.read import stream
from scoreimg.visibilities.table import Visibilities

Data = Visibilities | str | Path | Sequence[str | Path]
Keep = Callable[[Visibilities], Visibilities]

PREVIEW_ROWS = 400_000
# No instrument spans such ranges; a placeholder such as 1e30 does.
_SPANS = {"baseline": 1e3, "weight": 1e12, "amplitude over its noise": 1e6}
_SKIMMED_BYTES = 10**8  # of Measurement Sets: several times what fills a preview


class Observation:
    def __init__(self, data: Data, options: ReadingOptions, keep: Keep = lambda rows: rows) -> None:
        self._data, self._options, self._held, self._keep = data, options, None, keep
        self.remarks = list[str]()
        if isinstance(data, Visibilities):
            options.check_unused()
            self._held, self.paths = without_copies(data.usable()), []
        else:
            self.paths = [data] if isinstance(data, str | Path) else list(data)
        self.dropped: Counter[str] = Counter()
        """Rows left out by cause, as counted by the last pass."""
        self.share = 1.0
        """Of the rows, that the preview holds."""
        parts = self._skimmed() or self._previewed()
        self.preview = parts[0]
        """All the rows or, of very many, a random part that is enough to plan with."""
        self.spectra = parts[1]
        """Likewise, but of whole spectra."""
        if not len(self.preview):
            raise ScoreimgError(
                "every visibility or baseline is zero, so there is nothing to image"
            )
        self._limits = _limits(self.preview)
        _check_values(self.preview, self._limits)
        self.claimed = NoiseModel(ceilings=weight_ceilings(self.preview))
        """The noise that the weights claim, but for those that are not credible."""
        self.screened = self.claimed.mended(self.preview)
        self.frequency_hz = self.screened.mean_frequency_hz
        self.beam = PrimaryBeam.of(self.screened, self.frequency_hz)
        self.preview, self.spectra, self.screened = map(
            self.beam.labelled, (self.preview, self.spectra, self.screened)
        )
        self.credit = np.where(glaring(self.screened), 1e-12, 1)
        """For the weight of each screened row, until there is a model to judge it by."""

    @property
    def is_streamed(self) -> bool:
        """Whether a share of its rows is quicker to read, and has whole spectra."""
        return not self._held and all(Path(path).is_dir() for path in self.paths)

    @property
    def has_wild_rows(self) -> bool:
        return bool((self.credit < 1).any() or self.claimed.wild(self.preview).any())

    @property
    def has_gains(self) -> bool:
        """Whether the rows name what calibration errors would go by."""
        named = self.preview.station1 is not None and self.preview.time_mjd is not None
        return named or self.schedule.executions > 1

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule.of(self.screened)

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter(self.screened)

    def only(self, test: Callable[[Visibilities], np.ndarray], cause: str) -> Self:
        """Of the rows that pass. The others are counted under `cause`."""

        def keep(rows: Visibilities) -> Visibilities:
            rows = self._keep(rows)
            return rows.only(test(rows), cause)

        return type(self)(self._data, self._options, keep)

    def between(self, low_hz: float, high_hz: float) -> Self:
        def within(rows: Visibilities) -> np.ndarray:
            assert rows.frequency_hz is not None
            return (low_hz < rows.frequency_hz) & (rows.frequency_hz < high_hz)

        return self.only(within, "of another band")

    def remarking(self, remark: str) -> Self:
        other = copy(self)
        other.remarks = [*self.remarks, remark]
        return other

    def chunks(self, share: float = 1.0) -> Iterator[Visibilities]:
        """Every usable row, about the preview's phase centre; of large files, a `share` of them."""
        target = self.preview.target
        for chunk in self._counted(share):
            _check_values(chunk, self._limits)
            # A bare table is taken to share the phase centre of the files that give one.
            if not chunk.target.located:
                chunk = replace(chunk, target=target, dish_m=chunk.dish_m or self.preview.dish_m)
            yield self.beam.labelled(chunk.centred_on(target))

    def _counted(self, share: float = 1.0) -> Iterator[Visibilities]:
        dropped: Counter[str] = Counter()
        for chunk in [self._held] if self._held else stream(self.paths, self._options, share):
            yield (chunk := self._of_the_sky(chunk))
            dropped += chunk.dropped_by
        self.dropped = dropped

    def _of_the_sky(self, chunk: Visibilities) -> Visibilities:
        chunk = self._keep(chunk.of_the_sky())
        return _labelled(chunk) if len(self.paths) > 1 else chunk

    def _skimmed(self) -> list[Visibilities] | None:
        """Previews that spare a pass over large Measurement Sets, if enough of them is chosen."""
        files = (file for path in self.paths for file in Path(path).glob("table.f*"))
        size = sum(file.stat().st_size for file in files)
        if size < 2 * _SKIMMED_BYTES:
            return None
        chunks = stream(self.paths, self._options, _SKIMMED_BYTES / size)
        lotteries = _lotteries(map(self._of_the_sky, chunks))
        self.share = lotteries[0].share * _SKIMMED_BYTES / size
        return None if lotteries[0].complete else [each.rows for each in lotteries]

    def _previewed(self) -> list[Visibilities]:
        lotteries = _lotteries(self._counted())
        self.share = lotteries[0].share
        if lotteries[0].complete:
            self._held = lotteries[0].rows
            return [self._held] * 2
        return [each.rows for each in lotteries]


def _labelled(vis: Visibilities) -> Visibilities:
    """A bare table gets blank names and times, so that it does not cost other files theirs."""
    if vis.station1 is not None:
        return vis
    blank = np.full(len(vis), "")
    return replace(vis, time_mjd=np.zeros(len(vis)), station1=blank, station2=blank)


def _limits(vis: Visibilities) -> np.ndarray:
    usual = np.quantile(_sizes(vis), 0.99, 1, method="lower")
    return np.where(usual > 0, usual * list(_SPANS.values()), np.inf)


def _sizes(vis: Visibilities) -> list[np.ndarray]:
    """Those that `_SPANS` names."""
    return [np.hypot(vis.u, vis.v), vis.weight, np.abs(vis.vis) * np.sqrt(vis.weight)]


def _check_values(vis: Visibilities, limits: np.ndarray) -> None:
    # A row of each column's largest values is quick to judge, and nearly always passes.
    columns = (vis.u, vis.v, vis.vis.real, vis.vis.imag, vis.weight)
    u, v, real, imag, weight = (np.abs(x).max(initial=0, keepdims=True) for x in columns)
    if (np.ravel(_sizes(Visibilities(u, v, real + 1j * imag, weight))) <= limits).all():
        return
    for (name, span), values, limit in zip(_SPANS.items(), _sizes(vis), limits, strict=True):
        if wild := np.count_nonzero(values > limit):
            raise ScoreimgError(
                f"in {wild} of {len(vis)} rows the {name} is over {span:.0e} times that of the "
                f"others (up to {values.max():.3g}); flag or remove those rows"
            )


class _Lottery:
    """Keeps the rows that draw the lowest tickets."""

    def __init__(self, tickets_of: Callable[[Visibilities], np.ndarray]) -> None:
        self._tickets_of, self.share = tickets_of, 1.0
        self._parts: list[Visibilities] = []
        self._tickets = np.empty(0)

    @property
    def complete(self) -> bool:
        return self.share == 1

    @property
    def rows(self) -> Visibilities:
        return Visibilities.concatenate(self._parts)

    def enter(self, chunk: Visibilities) -> None:
        drawn = self._tickets_of(chunk)
        kept = np.flatnonzero(drawn <= self.share)
        self._parts.append(chunk[kept])
        self._tickets = tickets = np.append(self._tickets, drawn[kept])
        if len(tickets) > PREVIEW_ROWS:
            self.share = 0.8 * float(np.partition(tickets, PREVIEW_ROWS)[PREVIEW_ROWS])
            self._parts = [self.rows[np.flatnonzero(tickets <= self.share)]]
            self._tickets = tickets[tickets <= self.share]


def _lotteries(chunks: Iterable[Visibilities]) -> list[_Lottery]:
    """One of single rows, and one by a baseline's direction, which all its channels share."""
    rng = np.random.default_rng(0)
    lotteries = [
        _Lottery(lambda chunk: rng.random(len(chunk))),
        _Lottery(lambda chunk: 100 * np.arctan2(chunk.v, chunk.u) % 1),
    ]
    for chunk in chunks:
        for lottery in lotteries:
            lottery.enter(chunk)
    return lotteries
