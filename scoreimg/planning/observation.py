"""Data that can be gone through again and again, without holding them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import ReadingOptions
from scoreimg.visibilities.read import stream
from scoreimg.visibilities.table import Visibilities

Data = Visibilities | str | Path | Sequence[str | Path]

PREVIEW_ROWS = 400_000


class Observation:
    def __init__(self, data: Data, options: ReadingOptions) -> None:
        self.chunks: Callable[[], Iterable[Visibilities]]
        if isinstance(data, Visibilities):
            if given := sorted(options.model_fields_set & ReadingOptions.model_fields.keys()):
                raise ScoreimgError(f"pass {', '.join(given)} to scoreimg.read, or give the paths")
            self.chunks = lambda: [data.usable()]
        else:
            paths = [data] if isinstance(data, str | Path) else data
            self.chunks = lambda: stream(paths, options)
        self.preview, self.rows = _preview(self.chunks())
        """All the rows or, of very many, a random part that is enough to plan with."""
        if self.rows == len(self.preview):
            self.chunks = lambda: [self.preview]
        if not self.preview.vis.any():
            raise ScoreimgError("every visibility is zero, so there is nothing to image")


def _preview(chunks: Iterable[Visibilities]) -> tuple[Visibilities, int]:
    """Each row draws a ticket, and the lowest tickets stay."""
    rng, highest, rows = np.random.default_rng(0), 1.0, 0
    parts: list[Visibilities] = []
    tickets = np.empty(0)
    for chunk in chunks:
        drawn = rng.random(len(chunk))
        parts.append(chunk[drawn <= highest])
        tickets, rows = np.append(tickets, drawn[drawn <= highest]), rows + len(chunk)
        if len(tickets) > PREVIEW_ROWS:
            highest = 0.9 * float(np.partition(tickets, PREVIEW_ROWS)[PREVIEW_ROWS])
            parts = [Visibilities.concatenate(parts)[tickets <= highest]]
            tickets = tickets[tickets <= highest]
    return Visibilities.concatenate(parts), rows
