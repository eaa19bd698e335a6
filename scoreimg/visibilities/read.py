"""Read visibility files, whatever their format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.coordinates import SkyCoord

from scoreimg.errors import ScoreimgError, reading
from scoreimg.options.reading import ReadingOptions
from scoreimg.visibilities.bare import first_of_repeats
from scoreimg.visibilities.copies import COPIES, originals_in
from scoreimg.visibilities.formats import open_file
from scoreimg.visibilities.pointings import Pointings, with_credible_pointing
from scoreimg.visibilities.selection.rows import Extent, Selection
from scoreimg.visibilities.table import (
    JUNK,
    OBSERVATIONS_A_FILE,
    WINDOWS_AN_OBSERVATION,
    Visibilities,
)
from scoreimg.visibilities.target import Target

_TELLING_ROWS = 200


def read(*paths: str | Path, **options: Any) -> Visibilities:
    """Read files of one target into memory. `options` are those of `ReadingOptions`."""
    return Visibilities.concatenate(list(stream(paths, ReadingOptions.of(**options))))


def stream(
    paths: Sequence[str | Path], options: ReadingOptions, share: float = 1.0
) -> Iterator[Visibilities]:
    """The usable rows of the files, or a random share of them, chunk by chunk.

    They are about the first phase centre among the files.
    """
    if not paths:
        raise ScoreimgError("name at least one visibility file")
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise ScoreimgError("a file is named twice, which would count its data twice")
    selection, pointings, total = Selection(options), Pointings(), 0
    beginnings: dict[bytes, Path] = {}
    for number, path in enumerate(map(Path, paths)):
        last, usable, extent = number == len(paths) - 1, 0, Extent()
        for chunk in _chunks(path, options, selection, share, last, extent):
            if not usable:
                _check_new(chunk, path, beginnings)
            chunk, usable = _of_file(chunk, number, path), usable + len(chunk)
            yield (chunk := pointings.admitted(chunk, path))
        total += usable
        if not usable and share == 1:
            fault = f"{path}: holds no finite visibility with a positive weight{selection.among}"
            # A choice of times or antennas may well pass over one file of several.
            if not selection.among or (last and not total):
                raise ScoreimgError(f"{fault}{extent}")
            yield replace(chunk, dropped_by=Counter(), remarks=(f"{fault}.",))
    if share == 1:
        pointings.check()


def _check_new(vis: Visibilities, path: Path, beginnings: dict[bytes, Path]) -> None:
    """Noise is never the same twice, though a model with none may be."""
    first = vis[:_TELLING_ROWS]
    if len(first) == _TELLING_ROWS and np.abs(first.vis).std() > 0.01 * np.abs(first.vis).mean():
        other = beginnings.setdefault(np.array([first.u, first.vis], "c8").tobytes(), path)
        if other != path:
            raise ScoreimgError(f"{other} and {path} hold the same data, which would count twice")


def _chunks(
    path: Path,
    options: ReadingOptions,
    selection: Selection,
    share: float,
    last: bool,
    extent: Extent,
) -> Iterator[Visibilities]:
    rng = np.random.default_rng(0)

    def choose(rows: int) -> np.ndarray:
        return rng.random(rows) < share

    contents = open_file(path, options, selection.windows, choose)
    with reading(path, "visibilities"):
        selection.meet(contents, last)
        for chunk in contents.chunks:
            chunk = with_credible_pointing(_completed(chunk, options))
            chosen = selection.rows(chunk)
            if chosen is not None and not chosen.any():
                extent.add(chunk)
            chunk = _usable(chunk, chosen, contents.may_repeat)
            yield chunk if contents.streamed or share == 1 else chunk[choose(len(chunk))]


def _usable(vis: Visibilities, chosen: np.ndarray | None, may_repeat: bool) -> Visibilities:
    """Bad rows are counted among the chosen, but a copy's original may be one of the others."""
    tests = {JUNK: lambda rows: rows.sound}
    tests |= {"repeats of another row": first_of_repeats} if may_repeat else {}
    for cause, test in (tests | {COPIES: originals_in}).items():
        if not (kept := test(vis)).all():
            count = int((~kept if chosen is None else ~kept & chosen).sum())
            vis, chosen = vis[kept].dropping(count, cause), None if chosen is None else chosen[kept]
    return vis if chosen is None else vis[chosen]


def _of_file(vis: Visibilities, number: int, path: Path) -> Visibilities:
    """With windows and remarks that tell the files apart."""
    first = number * OBSERVATIONS_A_FILE * WINDOWS_AN_OBSERVATION
    return replace(
        vis,
        window=vis.windows + first,
        resolutions={window + first: each for window, each in vis.resolutions.items()},
        spectral={window + first: each for window, each in vis.spectral.items()},
        remarks=tuple(f"{path.name}: {remark}." for remark in vis.remarks),
    )


def _completed(vis: Visibilities, options: ReadingOptions) -> Visibilities:
    target = vis.target
    if options.phase_centre:
        if target.located:
            raise ScoreimgError(f"the data give their phase centre ({target}); omit --phase-centre")
        try:
            place = SkyCoord(options.phase_centre)
        except ValueError, TypeError:
            raise ScoreimgError(
                "--phase-centre needs units, as in '16h49m15s -14d22m09s'"
            ) from None
        target = Target(target.name, place.ra.deg, place.dec.deg)
    if options.dish:
        vis = replace(vis, dish_m=options.dish, dishes_m=None)
    return replace(vis, target=target)
