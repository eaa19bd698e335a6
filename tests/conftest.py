import os
from pathlib import Path

import pytest
from hypothesis import settings

from scoreimg.runtime import hardware

settings.register_profile("seeded", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_setupnodes(specs):
    """The processes that share the tests also share the cores."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // len(specs))))


@pytest.fixture
def float32(monkeypatch):
    """For exact identities, which bfloat16 would blur on the machines that have it."""
    monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda device: False)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real observations. Tests that ask for it skip where there is none."""
    if "SCOREIMG_DATA" not in os.environ:
        pytest.skip("SCOREIMG_DATA is not set")
    return Path(os.environ["SCOREIMG_DATA"])
