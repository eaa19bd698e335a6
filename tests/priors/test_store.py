import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from score_models import NCSNpp, ScoreModel

import scoreimg
from scoreimg.priors.prior import score
from scoreimg.priors.store import load_prior
from tests.truths import blob_observation

SDES = {"vp": {"beta_min": 0.1, "beta_max": 20}, "ve": {"sigma_min": 1e-3, "sigma_max": 50}}


@pytest.fixture(scope="module", params=SDES)
def published(request, tmp_path_factory):
    """A folder of two checkpoints, written by score_models' own training loop."""
    folder = tmp_path_factory.mktemp("published")
    torch.manual_seed(0)
    model = ScoreModel(NCSNpp(nf=16, ch_mult=(1, 2)), device="cpu", **SDES[request.param])
    images = torch.utils.data.TensorDataset(torch.rand(4, 1, 16, 16))
    settings = {"epochs": 2, "batch_size": 2, "checkpoints": 1, "models_to_keep": 3}
    model.fit(images, checkpoints_directory=str(folder), learning_rate=3e-3, **settings)
    assert len(list(folder.glob("checkpoint*.pt"))) == 2
    return folder


@pytest.mark.parametrize("t", [0.05, 0.4, 0.9])
def test_published_prior_gives_the_score_of_score_models(published, t):
    x = torch.randn(2, 1, 32, 32, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        theirs = ScoreModel(checkpoints_directory=str(published), device="cpu").eval()
        expected = theirs.score(torch.full((2,), t), x)[:, 0]
    ours = score(load_prior(published), x[:, 0], torch.tensor(t, dtype=torch.float64))
    assert (ours - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize("method", ["tilted", "paper"])
def test_both_methods_take_a_published_prior(published, method):
    options = {"pixel": "20mas", "size": 32, "samples": 2, "steps": 10, "noise_scale": 1}
    result = scoreimg.sample_posterior(
        blob_observation(), prior=published, method=method, **options
    )
    assert result.summary()["prior"]["published"].endswith("002.pt")
    assert np.isfinite(result.samples).all()


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_cannot_run_code(tmp_path):
    (tmp_path / "model_hparams.json").write_text(json.dumps(SDES["vp"]))
    torch.save({"weight": Touch(tmp_path / "touched")}, tmp_path / "checkpoint_001.pt")
    with pytest.raises(scoreimg.ScoreimgError, match="Weights only"):
        load_prior(tmp_path)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("metadata", "cause"), [(None, "not written by"), ({"scoreimg": '{"format": 99}'}, "upgrade")]
)
def test_a_foreign_or_newer_file_is_refused(tmp_path, metadata, cause):
    save_file({"weight": torch.ones(1)}, tmp_path / "prior.safetensors", metadata)
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        load_prior(tmp_path / "prior.safetensors")


@pytest.mark.parametrize("name", ["disks", "galaxies"])
def test_shipped_priors_are_small_and_describe_themselves(name):
    path = Path(scoreimg.__file__).parent / f"priors/weights/{name}.safetensors"
    assert path.stat().st_size < 10e6
    card = load_prior(name).card
    assert all(
        card[key] for key in ("format", "architecture", "sde", "normalisation", "data", "credit")
    )
