"""Write results so that nothing is replaced unasked and nothing is left half-written."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from scoreimg.errors import ScoreimgError


def check_writable(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse, before any long work, what writing `names` into `folder` would fail on."""
    taken = [folder / name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise ScoreimgError(f"{taken[0]} exists; choose another --out, or pass --overwrite")
    if folders := [path for path in taken if path.is_dir()]:
        raise ScoreimgError(f"{folders[0]} is a folder; choose another --out")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        TemporaryDirectory(dir=nearest).cleanup()
    except OSError as error:
        raise ScoreimgError(f"cannot write to {folder}: {error.strerror}") from error


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch)
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)


class Result(ABC):
    """Something that is saved as a set of files, whole or not at all."""

    FILES: ClassVar[tuple[str, ...]]

    @abstractmethod
    def write(self, scratch: Path) -> None:
        """Write FILES into an empty folder."""

    @classmethod
    def check(cls, folder: str | Path, overwrite: bool) -> None:
        check_writable(Path(folder), cls.FILES, overwrite)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        self.check(folder, overwrite)
        with staged(Path(folder)) as scratch:
            self.write(scratch)
            # An optional file of an earlier run must not pass for this one's.
            for name in set(self.FILES) - {path.name for path in scratch.iterdir()}:
                Path(folder, name).unlink(missing_ok=True)
