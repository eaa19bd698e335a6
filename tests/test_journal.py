import pickle

import numpy as np
import pytest

from scoreimg import ScoreimgError
from scoreimg.runtime import journal
from scoreimg.runtime.batches import complete
from scoreimg.runtime.journal import Journal

IMAGE = np.dtype(("<f4", (30, 30)))
IMAGES = np.random.default_rng(0).random((11, 30, 30), np.float32)


@pytest.mark.parametrize("name", [None, "journal"])
def test_blocks_and_strips_give_what_the_whole_array_does(name, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_BLOCK_BYTES", 12_000)
    kept = Journal(IMAGE, 11, name and tmp_path / name)
    complete(kept, lambda indices, advance: IMAGES[indices], 4, "Copying")
    blocks = list(kept.blocks())
    assert len(blocks) == 4
    np.testing.assert_array_equal(np.concatenate(blocks), IMAGES)
    np.testing.assert_array_equal(kept.reduced(lambda strip: strip.max(0)), IMAGES.max(0))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kept)).whole(), IMAGES)


def test_a_resumed_run_makes_only_what_is_missing_in_the_same_batches(tmp_path):
    Journal(IMAGE, 11, tmp_path / "journal", "run").append(IMAGES[:5])
    kept, asked = Journal(IMAGE, 11, tmp_path / "journal", "run"), set()
    complete(kept, lambda indices, advance: asked.add(indices) or IMAGES[indices], 4, "Copying")
    assert asked == {range(5, 8), range(8, 11)}
    np.testing.assert_array_equal(kept.whole(), IMAGES)


def test_two_runs_cannot_mix_their_records(tmp_path):
    first = Journal(IMAGE, 11, tmp_path / "journal", "first")
    first.append(IMAGES[:2])
    second = Journal(IMAGE, 11, tmp_path / "journal", "second", overwrite=True)
    second.append(IMAGES[5:6])
    with pytest.raises(ScoreimgError, match="other data"):
        first.append(IMAGES[2:4])
    np.testing.assert_array_equal(second.whole(), IMAGES[5:6])


def test_records_that_memory_cannot_hold_are_refused_with_their_size():
    with pytest.raises(ScoreimgError, match=r"about 36000\.0 GB"):
        Journal(IMAGE, 10**10)
