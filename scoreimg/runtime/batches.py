"""Have the workers fill a journal, batch by batch."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch

from scoreimg.runtime.journal import Journal
from scoreimg.workers import Pulse, this_worker

Advance = Callable[[float], None]
"""Tells the progress bar that a further share of a job is done."""


def complete(
    journal: Journal, job: Callable[[range, Advance], np.ndarray], batch: int, name: str
) -> None:
    """Make the missing records. Only the leader goes on from here."""
    worker = this_worker()
    done, batch = worker.leaders(torch.tensor([len(journal), batch], device=worker.device)).tolist()
    # Batches end where those of an unbroken run do.
    edges = sorted(
        {done, *range(done - done % batch + batch, journal.wanted, batch), journal.wanted}
    )
    shown = "{desc}: {n:.0f} of {total} |{bar}| {elapsed}, {remaining} to go"
    with worker.progress(name, total=journal.wanted, initial=done, bar_format=shown) as bar:

        def run(indices: range, pulse: Pulse) -> np.ndarray:
            def advance(share: float) -> None:
                pulse()
                bar.update(min(share * len(indices) * worker.count, journal.wanted - bar.n))

            return job(indices, advance)

        for records in worker.map(run, [range(*pair) for pair in pairwise(edges)]):
            if worker.leads:
                journal.append(records)
    worker.leave_to_leader()
