"""Point sources within the image. They are unknowns of their own, and are drawn into its pixels."""

from collections.abc import Sequence

import numpy as np

from scoreimg.instrument.field import Field
from scoreimg.instrument.source import Source

MARGIN_PIXELS = 2


def inner(field: Field) -> list[int]:
    """Which of the field's sources they are."""
    margin = MARGIN_PIXELS * field.sky.pixel_rad
    return [n for n, x in enumerate(field.sources) if x.point and field.holds(x.place, margin)]


def painted(field: Field, fluxes: np.ndarray) -> np.ndarray:
    """Images of the points for fluxes (..., point), each shared among four pixels."""
    rows, columns = (1 - np.abs(_distances(field, field.sources))).clip(0).astype(np.float32)
    return rows.T * fluxes[..., None, :] @ columns


def differences(field: Field, changes: np.ndarray) -> np.ndarray:
    """Images that the baselines see as they would the points' changes (image, source, unknown)."""

    def seen(sources: Sequence[Source]) -> np.ndarray:
        rows, columns = np.sinc(_distances(field, sources))
        return rows.T * [sources[n].flux_jy for n in inner(field)] @ columns

    changed = [list(map(Source.changed, field.sources, each, strict=True)) for each in changes]
    return np.array([seen(each) for each in changed]) - seen(field.sources)


def _distances(field: Field, sources: Sequence[Source]) -> np.ndarray:
    """(axis, point, pixel), in pixels. `sources` stand for the field's own."""
    places = np.reshape([sources[n].place for n in inner(field)], (-1, 2)) - field.offset
    return field.sky.pixel_at(*places.T)[..., None] - np.arange(field.sky.size)
