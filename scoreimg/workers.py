"""Share a job among the processes that torchrun started, or among threads."""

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
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from tqdm import tqdm

from scoreimg.runtime.hardware import best_device

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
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

    def map(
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

    def leave_to_leader(self) -> None:
        """All the others leave their `joined` block here."""
        if not self.leads:
            raise _Dismissed

    def _gathered(self, value: Outcome) -> list[Outcome]:
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values


_JOINED: ContextVar[Worker] = ContextVar("worker")


def this_worker() -> Worker:
    """Outside `joined`, a process works alone, even under torchrun."""
    return _JOINED.get(Worker(best_device()))


@contextmanager
def joined() -> Iterator[Worker]:
    """Share the block's work with the processes that torchrun started, if it did."""
    device = best_device()
    if already := _JOINED.get(None):
        yield already
        return
    if not dist.is_torchelastic_launched():
        yield Worker(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # One batch of the paper's method can outlast the default patience.
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(days=7))
    worker = Worker(device, dist.get_rank(), dist.get_world_size())
    token = _JOINED.set(worker)
    if not worker.leads:
        logging.getLogger("scoreimg").setLevel(logging.ERROR)
    try:
        with suppress(_Dismissed):
            yield worker
    finally:
        _JOINED.reset(token)
        dist.destroy_process_group()


def _in_threads(
    job: Callable[[Item, Pulse], Outcome], items: Sequence[Item], threads: int
) -> Iterator[Outcome]:
    """The operations are too small for PyTorch's own threads to share well."""
    abandoned, before = Event(), torch.get_num_threads()

    def pulse() -> None:
        if abandoned.is_set():
            raise CancelledError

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
