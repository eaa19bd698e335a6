import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import score_models
import torch
from safetensors.torch import save_file
from score_models import NCSNpp, ScoreModel

import scoreimg
from scoreimg.posterior.paper.sampler import PaperSampler
from scoreimg.priors.diffusion import Noise, sample_prior
from scoreimg.priors.prior import score
from scoreimg.priors.store import load_prior
from scoreimg.runtime.files import fingerprint_of
from tests.truths import blob_observation

CPU = torch.device("cpu")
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
    if method == "tilted":  # Ten steps of the paper's method are too few to converge.
        assert result.fit.chi2 == pytest.approx(1, abs=0.2)


class Wiener(torch.nn.Module):
    """Stands in for NCSN++: exact, for white pixels of this mean and width, under `SDES["vp"]`."""

    def __init__(self, mean, std):
        super().__init__()
        self.hyperparameters = {"nf": 1, "ch_mult": [1]}
        self.moments = torch.nn.Parameter(torch.tensor([mean, std]))

    def forward(self, t, x):
        mean, std = self.moments
        log_mu = -(0.1 * t + 19.9 * t**2 / 2).view(-1, 1, 1, 1) / 2
        noise_variance = -torch.expm1(2 * log_mu)
        variance = (log_mu.exp() * std) ** 2 + noise_variance
        return noise_variance.sqrt() * (log_mu.exp() * mean - x) / variance


def folder_of(path, network):
    path.mkdir()
    (path / "model_hparams.json").write_text(json.dumps(SDES["vp"]))
    torch.save(network.state_dict(), path / "checkpoint_001.pt")
    return path


@pytest.mark.parametrize(
    ("name", "empty", "peak", "stated"),
    [
        ("score_vpskirt_256", 0, 100, False),
        ("ncsnpp_vp_probes_z_256_230824141341", 0, 10, False),
        ("ncsnpp_probes_g_64_230604024652", -1, 1, False),
        ("score_vpskirt_256", 0, 200, True),
        ("mine", -1, 7, True),
        ("my_skirt", 0, 1, False),
    ],
)
def test_a_published_prior_is_used_in_its_own_units(
    name, empty, peak, stated, tmp_path, monkeypatch, caplog
):
    """Its pixels lie 0.2 ± 0.1 of the way from its empty sky to its peak."""
    network = Wiener(empty + 0.2 * (peak - empty), 0.1 * (peak - empty))
    monkeypatch.setattr(score_models, "NCSNpp", lambda **_: network)
    folder = folder_of(tmp_path / name, network)
    if stated:
        (folder / "units.json").write_text(json.dumps({"empty": empty, "peak": peak}))
    prior, x = load_prior(folder), torch.linspace(-1, 2, 64).view(1, 8, 8)
    for sigma in (0.01, 0.1, 0.3):
        expected = 0.2 + (x - 0.2) * 0.01 / (0.01 + sigma**2)
        torch.testing.assert_close(prior.denoise(x, sigma), expected, atol=1e-4, rtol=0)
    nothing = SimpleNamespace(vis=np.zeros((64, 64), complex), variance=np.full((64, 64, 2), 1e30))
    sampler = PaperSampler(nothing, 1.0, prior, CPU, steps=400)
    for samples in (sampler(noise := Noise(0, range(2), 32, CPU)), sample_prior(prior, noise)):
        assert (samples.mean(), samples.std()) == pytest.approx((0.2, 0.1), abs=0.01)
    assert ("is assumed" in caplog.text) == (name == "my_skirt")


def test_units_that_are_unknown_or_garbled_are_refused_and_others_make_another_prior(
    published, tmp_path
):
    folder = shutil.copytree(published, tmp_path / "ncsnpp_vp_skirt_y_64_230813225149")
    with pytest.raises(scoreimg.ScoreimgError, match=r"scale is not known.*units\.json"):
        load_prior(folder)
    for garbled in ('{"peak": 5}', '{"empty": 1, "peak": 1}', '{"empty": 0, "peak": "5"}', "[]"):
        (folder / "units.json").write_text(garbled)
        with pytest.raises(scoreimg.ScoreimgError, match=r"units\.json must hold"):
            load_prior(folder)
    names = []
    for peak in (1, 5):
        (folder / "units.json").write_text(json.dumps({"empty": 0, "peak": peak}))
        names.append(fingerprint_of("", load_prior(folder).weights))
    assert fingerprint_of("", load_prior(published).weights) == names[0] != names[1]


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


@pytest.mark.parametrize("name", ["general", "disks", "galaxies"])
def test_shipped_priors_are_small_and_describe_themselves(name):
    path = Path(scoreimg.__file__).parent / f"priors/weights/{name}.safetensors"
    assert path.stat().st_size < 10e6
    card = load_prior(name).card
    assert all(
        card[key] for key in ("format", "architecture", "sde", "normalisation", "data", "credit")
    )
