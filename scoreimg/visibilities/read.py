"""Open visibility files, whatever their format."""

from pathlib import Path

from scoreimg.errors import ScoreimgError, reading
from scoreimg.visibilities.npz import read_npz
from scoreimg.visibilities.table import Visibilities

# A format is known by its first bytes, since users name files as they please.
_READERS = {b"PK": ("an npz file", read_npz)}


def read(*paths: str | Path) -> Visibilities:
    """Read one or more files of one target, and keep their usable rows."""
    if not paths:
        raise ScoreimgError("name at least one visibility file")
    return Visibilities.concatenate([_read_one(Path(path)) for path in paths])


def _read_one(path: Path) -> Visibilities:
    with reading(path, "a file"), path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise ScoreimgError(f"{path}: the file is empty")
    for magic, (kind, reader) in _READERS.items():
        if start.startswith(magic):
            with reading(path, kind):
                return reader(path).usable()
    kinds = " or ".join(kind for kind, _ in _READERS.values())
    raise ScoreimgError(f"{path}: is not {kinds}")
