import pytest

from scoreimg.visibilities.npz import write_npz
from tests.truths import blob_observation


@pytest.fixture(scope="module")
def observation():
    return blob_observation()


@pytest.fixture
def npz(observation, tmp_path):
    write_npz(tmp_path / "vis.npz", observation)
    return tmp_path / "vis.npz"
