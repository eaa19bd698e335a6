import shutil

import h5py
import numpy as np
import pytest
import torch

import scoreimg
from scoreimg.options.training import TrainingOptions
from scoreimg.pipelines import train
from scoreimg.priors.disks import random_disk
from scoreimg.priors.store import load_prior
from scoreimg.runtime import hardware
from scoreimg.training import checkpoint, trainer
from scoreimg.training.datasets import open_dataset
from tests import first_gradient
from tests.hd142527 import assert_is_the_horseshoe
from tests.torchrun import in_two_processes

TINY = first_gradient.OPTIONS | {"steps": 14}


@pytest.fixture(scope="module", autouse=True)
def quick_sample_sheet():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "SHEET_LEVELS", 2)
        yield


def weights(path):
    return torch.cat([each.flatten() for each in load_prior(path).network.parameters()])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "prior.safetensors"
    scoreimg.train_prior("disks", path, **TINY)
    return path


def test_training_leaves_a_prior_and_two_pictures_and_replaces_none(unbroken):
    names = {path.name for path in unbroken.parent.iterdir()}
    assert names == {"prior.safetensors", "prior.loss.png", "prior.samples.png"}
    assert load_prior(unbroken).card["training"]["steps"] == 14
    with pytest.raises(scoreimg.ScoreimgError, match="exists"):
        scoreimg.train_prior("disks", unbroken, **TINY)


def test_a_run_killed_while_saving_resumes_to_the_same_weights(unbroken, tmp_path, monkeypatch):
    path, saved, save = tmp_path / "prior.safetensors", [], torch.save

    def die_in_the_seventh(state, file):
        saved.append(file)
        if len(saved) == 7:
            (tmp_path / ".prior.safetensors.checkpoint.partial").write_bytes(b"half")
            raise KeyboardInterrupt
        save(state, file)

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(torch, "save", die_in_the_seventh)
    with pytest.raises(KeyboardInterrupt):
        scoreimg.train_prior("disks", path, **TINY)
    with pytest.raises(scoreimg.ScoreimgError, match="seed = 0"):
        scoreimg.train_prior("disks", path, seed=1, **TINY)
    scoreimg.train_prior("disks", path, **TINY)
    assert len(saved) == 7 + 8
    assert torch.equal(weights(path), weights(unbroken))
    assert not list(tmp_path.glob(".*"))


def test_a_run_in_pieces_ends_with_the_same_weights(unbroken, tmp_path):
    path = tmp_path / "prior.safetensors"
    for _ in range(2):
        scoreimg.train_prior("disks", path, minutes=1e-9, **TINY)
    assert [each.name for each in tmp_path.iterdir()] == ["prior.safetensors.checkpoint"]
    scoreimg.train_prior("disks", path, minutes=60, **TINY)
    assert torch.equal(weights(path), weights(unbroken))


def test_a_checkpoint_resumes_after_an_option_is_added_unless_that_is_used(tmp_path, monkeypatch):
    class Later(TrainingOptions):
        novelty: int = 0

    checkpoint.save_checkpoint(path := tmp_path / "state", TrainingOptions().model_dump(), {"a": 1})
    monkeypatch.setattr(checkpoint, "TrainingOptions", Later)
    assert checkpoint.load_checkpoint(path, Later().model_dump()) == {"a": 1}
    with pytest.raises(scoreimg.ScoreimgError, match="novelty = 0"):
        checkpoint.load_checkpoint(path, Later(novelty=1).model_dump())


def test_the_pictures_beside_a_prior_are_not_taken_for_training_images(unbroken, tmp_path):
    shutil.copytree(unbroken.parent, tmp_path, dirs_exist_ok=True)
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", np.ones((16, 16)))
    assert open_dataset(tmp_path).description["images"] == 3


def test_two_processes_share_the_batch_of_one(tmp_path):
    in_two_processes(first_gradient.__file__, tmp_path)
    first, second = (torch.load(tmp_path / f"gradient{rank}.pt") for rank in (0, 1))
    alone = first_gradient.first_gradient(tmp_path / "one.safetensors")
    assert torch.equal(first, second)
    assert (first - alone).norm() < 0.01 * alone.norm()
    assert load_prior(tmp_path / "two.safetensors").card["training"]["batch"] == 3


def test_rehearsal_starts_from_a_prior_and_teaches_it_to_use_the_guide(unbroken, tmp_path):
    path, x = tmp_path / "rehearsed.safetensors", torch.rand(1, 64, 64)
    options = TINY | {"start": unbroken, "rehearse": True, "steps": 4, "learning_rate": 1e-4}
    scoreimg.train_prior("disks", path, **options)
    before, after = load_prior(unbroken), load_prior(path)
    assert after.guided and after.card["start"] == before.card
    assert (after.denoise(x, 0.3) - before.denoise(x, 0.3)).abs().mean() < 0.01
    network = after.network
    assert all(
        x.weight.any()
        for x in (network.fine.guide_head, network.fine_filler.head, network.doubt.head)
    )
    with pytest.raises(scoreimg.ScoreimgError, match="another network"):
        scoreimg.train_prior("disks", tmp_path / "wide.safetensors", **options | {"width": 24})


def test_ncsnpp_trains_and_reads_back(tmp_path):
    path = tmp_path / "ncsn.safetensors"
    options = TINY | {"architecture": "ncsnpp", "steps": 4}
    trained, x = scoreimg.train_prior("disks", path, **options), torch.rand(1, 16, 16)
    assert not torch.allclose(trained.denoise(x, 0.3), x, atol=1e-4)
    torch.testing.assert_close(load_prior(path).denoise(x, 0.3), trained.denoise(x, 0.3))


def test_mixed_precision_follows_the_exact_gradient(tmp_path, monkeypatch):
    gradients = []
    for mixed in (False, True):
        monkeypatch.setattr(hardware, "has_fast_bfloat16", lambda device, mixed=mixed: mixed)
        gradients.append(first_gradient.first_gradient(tmp_path / f"{mixed}.safetensors"))
    assert 0 < (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()


@pytest.mark.slow
def test_a_probes_file_trains_a_prior_that_images_hd142527(real_data, tmp_path):
    galaxies = [5 * random_disk(np.random.default_rng(seed), 64) + 1e-3 for seed in range(60)]
    with h5py.File(tmp_path / "probes.h5", "w") as file:
        file["galaxies"] = np.stack([galaxies] * 3, -1)
    path = tmp_path / "probes.safetensors"
    scoreimg.train_prior(tmp_path / "probes.h5", path, clip=5.5, **TINY | {"steps": 200})
    vis = scoreimg.read(real_data / "alma/hd142527/band9.npz")
    result = scoreimg.sample_posterior(vis, prior=path, size=64, samples=2)
    # Against the scatter that a free image leaves: this bare table keeps its calibration errors.
    assert result.fit.chi2 * result.plan.noise.thermal**2 < 1.1
    assert_is_the_horseshoe(result, real_data)


def test_a_rehearsal_on_closures_moves_the_weights_that_read_the_data(tmp_path):
    options = {"start": "compact", "closures": True, "steps": 3, "size": 64, "batch": 2}
    trained = scoreimg.train_prior("compact", tmp_path / "mine.safetensors", **options)
    before, after = (x.network.fine.guide_stem.weight for x in (load_prior("compact"), trained))
    assert 0 < (after - before).norm() < 0.2 * before.norm()
