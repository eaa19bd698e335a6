"""One run holds a folder at a time, and never replaces its own input."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scoreimg.errors import ScoreimgError
from scoreimg.runtime.files import PARTIAL, Result, check_inputs
from scoreimg.workers import joined

_LOCK = ".lock"


@contextmanager
def holding(
    folder: Path, result: type[Result], overwrite: bool, inputs: Iterable[str | Path | None] = ()
) -> Iterator[None]:
    """Join any other workers, and hold `folder` until the block has saved a `result` there."""
    result.check(folder, overwrite)
    check_inputs(folder, result.FILES, inputs)
    with joined() as worker:
        if not worker.leads:
            yield
            return
        with _locked(folder):
            # Another run may have finished meanwhile, or have been killed as it wrote.
            result.check(folder, overwrite)
            for leftover in folder.glob(f"{PARTIAL}*"):
                shutil.rmtree(leftover)
            yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise ScoreimgError(f"another run is writing to {folder}; choose another --out") from None
    with lock:
        try:
            yield
        finally:
            # A run that was refused leaves no empty folder behind.
            with suppress(OSError):
                (folder / _LOCK).unlink()
                for path in made:
                    path.rmdir()
