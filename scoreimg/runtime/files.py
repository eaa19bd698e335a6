"""Write results so that nothing is replaced unasked and nothing is left half-written."""

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, TypeVar

import numpy as np

from scoreimg.errors import ScoreimgError

State = TypeVar("State")

PARTIAL = ".partial-"


def check_writable(folder: Path, names: Iterable[str], overwrite: bool, size: int = 0) -> None:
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
    if size > (free := shutil.disk_usage(nearest).free):
        raise ScoreimgError(
            f"the job needs about {size / 1e9:.2g} GB in {folder}, but {free / 1e9:.2g} GB are free"
        )


def check_inputs(folder: Path, names: Iterable[str], inputs: Iterable[str | Path | None]) -> None:
    """Refuse to write any of `names` over a file that the run reads."""
    written = [folder / name for name in names if (folder / name).exists()]
    for path in (Path(each) for each in inputs if each and Path(each).exists()):
        if any(path.samefile(each) for each in written):
            raise ScoreimgError(f"{path} is an input, and would be replaced; choose another --out")


def fingerprint_of(settings: str, arrays: Iterable[np.ndarray]) -> str:
    """Names a run, so that a checkpoint resumes only the run that wrote it."""
    digest = hashlib.sha256(settings.encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def check_fingerprint(found: str, expected: str) -> None:
    if found != expected:
        raise ScoreimgError("is from a run with other data or settings")


def resumed(checkpoint: Path, load: Callable[[], State], overwrite: bool) -> State | None:
    """None if the run starts afresh: it has no checkpoint, or may replace another run's."""
    if not checkpoint.exists():
        return None
    try:
        return load()
    except ScoreimgError as error:
        if overwrite:
            return None
        raise ScoreimgError(f"{error}; choose another --out, or pass --overwrite") from error


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all of them are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=PARTIAL) as scratch:
        yield Path(scratch)
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)


class Result(ABC):
    """Something that is saved as a set of files, whole or not at all."""

    FILES: ClassVar[tuple[str, ...]]
    DERIVED: ClassVar[tuple[str, ...]] = ()
    """Folders that other commands make from these files, beside them."""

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
            # What this run does not replace must neither pass for its own, nor be lost.
            unwritten = {*self.FILES, *self.DERIVED} - {path.name for path in scratch.iterdir()}
            if stale := [name for name in unwritten if Path(folder, name).exists()]:
                aside = next(
                    x for n in count(1) if not (x := Path(folder, f"earlier-{n}")).exists()
                )
                aside.mkdir()
                for name in stale:
                    Path(folder, name).rename(aside / name)
