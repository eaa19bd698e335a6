"""Records that are kept as they are finished, so that a stopped run resumes and memory is flat.

The file is a header of JSON, padded to a fixed length, and then the records' bytes.
"""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from scoreimg.errors import check_format, reading, writing
from scoreimg.runtime.files import check_fingerprint, check_writable, resumed, write_whole
from scoreimg.runtime.memory import check_memory
from scoreimg.workers import this_worker

JOURNAL_FORMAT = 1
_HEADER_BYTES = 256
_BLOCK_BYTES = 2**22


def beside_checkpoint(checkpoint: Path) -> Path:
    """That of a run's other image: a cube's continuum, or the lower of two bands."""
    return checkpoint.with_name(f"{checkpoint.name}.2")


class Journal:
    """The first `wanted` records of the run that `fingerprint` names: in a file, or in memory.

    `overwrite` lets it replace the file of another run. `extra` numbers follow each record.
    """

    def __init__(
        self,
        record: np.dtype,
        wanted: int,
        path: str | Path | None = None,
        fingerprint: str = "",
        overwrite: bool = False,
        extra: int = 0,
    ) -> None:
        self.record, self.wanted, self.fingerprint = record, wanted, fingerprint
        self._path, self._count = Path(path) if path else None, 0
        self._entry = np.dtype([("record", record), ("extra", "<f4", (extra,))])
        self._memory = io.BytesIO()
        if not this_worker().leads:
            return
        if not self._path:
            check_memory(wanted * record.itemsize, "ask for fewer, or pass a checkpoint")
            return
        self._count = resumed(self._path, self._stored_count, overwrite) or 0
        # The result is written before the journal is deleted, and holds the records again.
        needed = (2 * wanted - self._count) * record.itemsize
        check_writable(self._path.parent, [self._path.name], True, needed)

    def __len__(self) -> int:
        return self._count

    def append(self, records: np.ndarray) -> None:
        if self._path and not self._count:
            header = json.dumps({"format": JOURNAL_FORMAT, "fingerprint": self.fingerprint})
            write_whole(self._path, header.ljust(_HEADER_BYTES).encode())
        with writing(self._path or Path()), self._opened("r+b") as file:
            file.seek(self._offset(self._count))
            file.write(records.astype(self.record.base).tobytes())
            if self._path:
                file.flush()
                os.fsync(file.fileno())
        self._count += len(records)

    def whole(self) -> np.ndarray:
        """A file's records are read as they are touched, and changes do not reach it."""
        return self._entries()["record"]

    def extras(self) -> np.ndarray:
        return np.array(self._entries()["extra"])

    def blocks(self) -> Iterator[np.ndarray]:
        """A few records at a time."""
        step = max(1, _BLOCK_BYTES // self.record.itemsize)
        for start in range(0, self._count, step):
            yield self.whole()[start : start + step]

    def reduced(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply to (record, y, x) a function that works along the first axis, strip by strip."""
        base, size, parts = self.record.base, self.record.itemsize, []
        step = base.itemsize * max(256, _BLOCK_BYTES // (self._count * base.itemsize))
        with self._opened("rb") as file:
            for start in range(0, size, step):
                strip = np.empty((self._count, min(step, size - start) // base.itemsize), base)
                for index, row in enumerate(strip):
                    file.seek(self._offset(index) + start)
                    row[:] = np.frombuffer(file.read(row.nbytes), base)
                parts.append(function(strip))
        return np.concatenate(parts).reshape(self.record.shape)

    @cached_property
    def mean(self) -> np.ndarray:
        """Of all the records, once they are complete."""
        return self.reduced(lambda strip: strip.mean(0))

    def _entries(self) -> np.ndarray:
        if not self._path:
            return np.frombuffer(self._memory.getbuffer(), self._entry, offset=_HEADER_BYTES)
        with self._opened("rb") as file:
            return np.asarray(np.memmap(file, self._entry, "c", _HEADER_BYTES, self._count))

    def _offset(self, index: int) -> int:
        return _HEADER_BYTES + index * self._entry.itemsize

    def _stored_count(self) -> int:
        """A record that was cut short does not count."""
        with self._opened("rb") as file:
            whole = (file.seek(0, os.SEEK_END) - _HEADER_BYTES) // self._entry.itemsize
        return min(max(whole, 0), self.wanted)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[IO[bytes]]:
        if not self._path:
            yield self._memory
            return
        with self._path.open(mode) as file:
            # At every use, since another run may have been pointed at the same folder.
            with reading(self._path, "a checkpoint"):
                header = json.loads(file.read(_HEADER_BYTES))
                check_format(header["format"], JOURNAL_FORMAT)
                check_fingerprint(header["fingerprint"], self.fingerprint)
            yield file
