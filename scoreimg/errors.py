"""The one exception that scoreimg raises for a user's mistake or a failed run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ScoreimgError(Exception):
    """Its message is one line: the file or option, the cause, and what to do about it."""


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is parsed as `kind`."""
    try:
        yield
    except ScoreimgError as error:
        raise ScoreimgError(f"{path}: {error}") from error
    except Exception as error:  # Parsers raise all manner of types for damaged files.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ScoreimgError(f"{path}: cannot be read as {kind} ({cause})") from error


@contextmanager
def reading_whole(path: Path, kind: str) -> Iterator[None]:
    """`reading`, less the warnings that would only precede an error, or a count of junk rows."""
    with reading(path, kind), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        warnings.filterwarnings("ignore", "File may have been truncated")
        yield


def check_format(found: int, newest: int) -> None:
    """Refuse a stored file that a later version of scoreimg wrote."""
    if found > newest:
        raise ScoreimgError(f"has format {found}; upgrade scoreimg to open it")
