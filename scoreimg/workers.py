"""Share a job among the processes that torchrun started, or among threads."""

import atexit
import ctypes
import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from threading import Event
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from tqdm import tqdm

from scoreimg.errors import OtherRun
from scoreimg.runtime.hardware import best_device, processes_a_gpu

Pulse = Callable[[], None]
"""A job calls this often. It raises once nobody waits for the outcome."""

_MOST_THREADS = 4  # More only queue for the interpreter's lock.


class _Dismissed(Exception):
    pass


@dataclass(frozen=True)
class Worker:
    """One of the processes that share a job. All of them make the same calls, in the same order."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the one that prints and writes."""
        return self.rank == 0

    @property
    def threads(self) -> int:
        """How many jobs `map` runs at once in this process."""
        alone = self.count == 1 and self.device.type == "cpu"
        return min(_MOST_THREADS, torch.get_num_threads()) if alone else 1

    def progress(self, name: str, steps: Iterable | None = None, **settings: Any) -> tqdm:
        """The leader's bar. Unless `settings` say otherwise, it shows only on a terminal."""
        settings = {"disable": None} | settings if self.leads else {"disable": True}
        return tqdm(steps, name, **settings)

    def map[Item, Outcome](
        self, job: Callable[[Item, Pulse], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        """Every worker gets every outcome, in the order of `items`."""
        if (threads := min(self.threads, len(items))) > 1:
            yield from _in_threads(job, items, threads)
            return
        for start in range(0, len(items), self.count):
            mine = items[start : start + self.count][self.rank : self.rank + 1]
            for outcomes in self._gathered([job(item, lambda: None) for item in mine]):
                yield from outcomes

    def leaders(self, tensor: Tensor) -> Tensor:
        """The leader's, in place."""
        if self.count > 1:
            dist.broadcast(tensor, 0)
        return tensor

    def summed(self, tensor: Tensor) -> Tensor:
        """Over the workers, in place."""
        if self.count > 1:
            dist.all_reduce(tensor)
        return tensor

    def meet(self) -> None:
        """Wait until all the workers are here."""
        if self.count > 1:
            dist.barrier()

    @contextmanager
    def opening_a_run(self) -> Iterator[None]:
        """Only the leader reads what is stored, but all must learn that it is another run's."""
        fault = None
        try:
            yield
        except OtherRun as error:
            fault = error
        if fault := self._gathered(fault)[0]:
            raise fault

    def leave_to_leader(self) -> None:
        """All the others leave their `joined` block here, and the leader does the rest alone."""
        if not self.leads:
            raise _Dismissed
        if self.count > 1:
            _JOINED.set(Worker(self.device))

    def _gathered[Outcome](self, value: Outcome) -> list[Outcome]:
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values


_JOINED: ContextVar[Worker] = ContextVar("worker")


def this_worker() -> Worker:
    """Outside `joined`, a process works alone, even under torchrun."""
    return _JOINED.get(None) or Worker(best_device())


@contextmanager
def joined() -> Iterator[Worker]:
    """Share the block's work with the processes that torchrun started, if it did."""
    if _JOINED.get(None) or not dist.is_torchelastic_launched():
        yield this_worker()
        return
    if not dist.is_initialized():
        _connect()
    worker = Worker(best_device(), dist.get_rank(), dist.get_world_size())
    token = _JOINED.set(worker)
    if not worker.leads:
        logging.getLogger("scoreimg").setLevel(logging.ERROR)
    try:
        with suppress(_Dismissed):
            yield worker
    finally:
        _JOINED.reset(token)


@contextmanager
def alone() -> Iterator[bool]:
    """Each process does all of the block's work, and gets its results. Yields whether it led."""
    worker = this_worker()
    token = _JOINED.set(Worker(worker.device))
    try:
        yield worker.leads
    finally:
        _JOINED.reset(token)


def _connect() -> None:
    """Once in a process's life: a second group would find the first one's addresses."""
    backend = "gloo"
    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
        backend = "nccl" if processes_a_gpu() == 1 else backend
    # One batch of the paper's method can outlast the default patience.
    dist.init_process_group(backend, timeout=timedelta(days=7))
    atexit.register(dist.destroy_process_group)


def _in_threads[Item, Outcome](
    job: Callable[[Item, Pulse], Outcome], items: Sequence[Item], threads: int
) -> Iterator[Outcome]:
    """The operations are too small for PyTorch's own threads to share well."""
    abandoned, before = Event(), torch.get_num_threads()

    def pulse() -> None:
        if abandoned.is_set():
            raise CancelledError

    # Threads have heaps of their own, so glibc cannot give them what this one has freed.
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    pool = ThreadPoolExecutor(threads, "", torch.set_num_threads, (before // threads,))
    running: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            running.append(pool.submit(job, item, pulse))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
