"""Open visibility files, whatever their format."""

from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from scoreimg.errors import ScoreimgError, reading
from scoreimg.visibilities.eht_csv import is_eht_csv, read_eht_csv
from scoreimg.visibilities.npz import read_npz
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.uvfits import read_uvfits


class _Format(NamedTuple):
    kind: str
    recognises: Callable[[bytes], bool]
    read: Callable[[Path], Visibilities]


# A format is known by its first bytes, since users name files as they please.
_FORMATS = (
    _Format("an npz file", lambda start: start.startswith(b"PK"), read_npz),
    _Format("UVFITS", lambda start: start.startswith(b"SIMPLE"), read_uvfits),
    _Format("an EHT CSV file in UTF-8", is_eht_csv, read_eht_csv),
)


def read(*paths: str | Path) -> Visibilities:
    """Read one or more files of one target, and keep their usable rows."""
    if not paths:
        raise ScoreimgError("name at least one visibility file")
    parts = [_read_one(Path(path)) for path in paths]
    for (path, part), (other_path, other) in combinations(zip(paths, parts, strict=True), 2):
        if part.target.differs_from(other.target):
            raise ScoreimgError(
                f"{path} holds {part.target}, but {other_path} holds {other.target}; "
                "image one source at a time"
            )
    return Visibilities.concatenate(parts)


def _read_one(path: Path) -> Visibilities:
    with reading(path, "a file"), path.open("rb") as file:
        start = file.read(4096)
    if not start:
        raise ScoreimgError(f"{path}: the file is empty")
    for each in _FORMATS:
        if each.recognises(start):
            with reading(path, each.kind):
                return each.read(path).usable()
    raise ScoreimgError(f"{path}: is not {' or '.join(each.kind for each in _FORMATS)}")
