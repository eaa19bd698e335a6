import threading

import pytest
import torch

from scoreimg.workers import Worker

ALONE = Worker(torch.device("cpu"))


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    assert torch.get_num_threads() == 3
    torch.set_num_threads(before)


def test_threads_work_at_once_and_outcomes_keep_their_order():
    together = threading.Barrier(3, timeout=30)

    def job(item, pulse):
        together.wait()
        return item, torch.get_num_threads()

    assert list(ALONE.map(job, range(12))) == [(item, 1) for item in range(12)]


def test_a_failure_stops_the_jobs_that_are_under_way():
    def job(item, pulse):
        while item:
            pulse()
        raise ValueError("the first failed")

    with pytest.raises(ValueError, match="first"):
        list(ALONE.map(job, range(100)))
