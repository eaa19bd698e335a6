"""Data that can be gone through again and again, without holding them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import ReadingOptions
from scoreimg.visibilities.read import stream
from scoreimg.visibilities.table import Visibilities

Data = Visibilities | str | Path | Sequence[str | Path]

PREVIEW_ROWS = 400_000
_SKIMMED_BYTES = 10**8  # of Measurement Sets: several times what fills a preview


class Observation:
    def __init__(self, data: Data, options: ReadingOptions) -> None:
        self._options, self._held = options, None
        if isinstance(data, Visibilities):
            if given := sorted(options.model_fields_set & ReadingOptions.model_fields.keys()):
                raise ScoreimgError(f"pass {', '.join(given)} to scoreimg.read, or give the paths")
            self._held, self._paths = data.usable(), []
        else:
            self._paths = [data] if isinstance(data, str | Path) else list(data)
        self.dropped = 0
        """Rows left out, as counted by the last pass."""
        self.preview = self._skimmed() or self._previewed()
        """All the rows or, of very many, a random part that is enough to plan with."""
        _check_values(self.preview)

    def chunks(self) -> Iterator[Visibilities]:
        """Every usable row, about the preview's phase centre."""
        target = self.preview.target
        for chunk in self._counted():
            # A bare table is taken to share the phase centre of the files that give one.
            yield (
                chunk.centred_on(target) if chunk.target.located else replace(chunk, target=target)
            )

    def _counted(self) -> Iterator[Visibilities]:
        dropped = 0
        for chunk in [self._held] if self._held else stream(self._paths, self._options):
            dropped += chunk.dropped
            yield chunk
        self.dropped = dropped

    def _skimmed(self) -> Visibilities | None:
        """A preview that spares a pass over large Measurement Sets, if enough of them is chosen."""
        files = (file for path in self._paths for file in Path(path).glob("table.f*"))
        size = sum(file.stat().st_size for file in files)
        if size < 2 * _SKIMMED_BYTES:
            return None
        parts, complete = _preview(stream(self._paths, self._options, _SKIMMED_BYTES / size))
        return None if complete else Visibilities.concatenate(parts)

    def _previewed(self) -> Visibilities:
        parts, complete = _preview(self._counted())
        preview = Visibilities.concatenate(parts)
        if complete:
            self._held = preview
        return preview


def _check_values(vis: Visibilities) -> None:
    if not vis.vis.any():
        raise ScoreimgError("every visibility is zero, so there is nothing to image")
    # No instrument spans such ranges; a placeholder such as 1e30 does.
    for name, values, span in (
        ("baseline", np.hypot(vis.u, vis.v), 1e3),
        ("weight", vis.weight, 1e12),
        ("amplitude over its noise", np.abs(vis.vis) * np.sqrt(vis.weight), 1e6),
    ):
        usual = np.quantile(values, 0.99, method="lower")
        if usual and (wild := np.count_nonzero(values > span * usual)):
            raise ScoreimgError(
                f"in {wild} of {len(vis)} rows the {name} is over {span:.0e} times that of the "
                f"others (up to {values.max():.3g}); flag or remove those rows"
            )


def _preview(chunks: Iterable[Visibilities]) -> tuple[list[Visibilities], bool]:
    """The rows that draw the lowest tickets, and whether those are all the rows."""
    rng, highest = np.random.default_rng(0), 1.0
    parts: list[Visibilities] = []
    tickets = np.empty(0)
    for chunk in chunks:
        drawn = rng.random(len(chunk))
        kept = np.flatnonzero(drawn <= highest)
        parts.append(chunk[kept])
        tickets = np.append(tickets, drawn[kept])
        if len(tickets) > PREVIEW_ROWS:
            highest = 0.8 * float(np.partition(tickets, PREVIEW_ROWS)[PREVIEW_ROWS])
            parts = [Visibilities.concatenate(parts)[np.flatnonzero(tickets <= highest)]]
            tickets = tickets[tickets <= highest]
    return parts, highest == 1
