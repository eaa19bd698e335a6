"""Write results so that nothing is replaced unasked and nothing is left half-written."""

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import ClassVar

import numpy as np

from scoreimg.errors import OtherRun, ScoreimgError, writing
from scoreimg.runtime.lock import staged

Inputs = Iterable[str | Path | None]

# These commands' results share the names of some files. Each has one that tells it from the rest.
_COMMAND_OF = {
    "spectrum.csv": "sample-posterior --cube",
    "median.fits": "sample-posterior",
    "movie.gif": "movie",
    "coverage.png": "coverage",
    "profile.csv": "profile",
    "recovery.csv": "inject",
    "table.tex": "measure",
}
_SHARED = "summary.json"


def check_writable(folder: Path, names: Iterable[str], overwrite: bool, size: int = 0) -> None:
    """Refuse, before any long work, what writing `names` into `folder` would fail on."""
    taken = [folder / name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise ScoreimgError(f"{taken[0]} exists; choose another --out, or pass --overwrite")
    if folders := [path for path in taken if path.is_dir()]:
        raise ScoreimgError(f"{folders[0]} is a folder; choose another --out")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with writing(folder):
        TemporaryFile(dir=nearest).close()
    if size > (free := shutil.disk_usage(nearest).free):
        raise ScoreimgError(
            f"the job needs about {size / 1e9:.2g} GB in {folder}, but {free / 1e9:.2g} GB are free"
        )


def check_inputs(folder: Path, names: Iterable[str], inputs: Inputs) -> None:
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
        raise OtherRun("is from a run with other data or settings")


def resumed[State](checkpoint: Path, load: Callable[[], State], overwrite: bool) -> State | None:
    """None if the run starts afresh: it has no checkpoint, or may replace another run's."""
    if not checkpoint.exists():
        return None
    try:
        return load()
    except OtherRun as error:
        if overwrite:
            return None
        raise OtherRun(f"{error}; choose another --out, or pass --overwrite") from error
    except ScoreimgError as error:  # It may be no checkpoint at all, so it is never replaced.
        raise ScoreimgError(f"{error}; to start afresh, move it away") from error


def write_whole(path: Path, content: bytes) -> None:
    """Replace one file, or leave it as it was. The next write takes over what a killed one left."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class Result(ABC):
    """Something that is saved as a set of files, whole or not at all."""

    FILES: ClassVar[tuple[str, ...]]
    DERIVED: ClassVar[tuple[str, ...]] = ()
    """Folders beside these files that go with them, and in which other commands may write."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.in_brief}>"

    @property
    def in_brief(self) -> str:
        return ", ".join(self.FILES)

    @property
    def inputs(self) -> Inputs:
        """The files that it was made from, which saving it must not replace."""
        return ()

    @abstractmethod
    def write(self, scratch: Path) -> None:
        """Write FILES into an empty folder."""

    @classmethod
    def check(cls, folder: str | Path, overwrite: bool, inputs: Inputs = ()) -> None:
        folder = Path(folder)
        if _SHARED in cls.FILES and (folder / _SHARED).exists():
            for name, command in _COMMAND_OF.items():
                if name not in cls.FILES and (folder / name).exists():
                    raise ScoreimgError(
                        f"{folder} holds a result of {command}; choose another --out"
                    )
        check_inputs(folder, (*cls.FILES, *cls.DERIVED), inputs)
        check_writable(folder, cls.FILES, overwrite)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        with staged(folder := Path(folder)) as scratch:
            self.check(folder, overwrite, self.inputs)
            self.write(scratch)
            unwritten = {*self.FILES} - {path.name for path in scratch.iterdir()}
            _set_aside(folder, {*unwritten, *self.DERIVED})


def _set_aside(folder: Path, names: Iterable[str]) -> None:
    """What a run does not replace must neither pass for its own, nor be lost."""
    if stale := [name for name in names if (folder / name).exists()]:
        aside = next(x for n in count(1) if not (x := folder / f"earlier-{n}").exists())
        aside.mkdir()
        for name in stale:
            (folder / name).rename(aside / name)
