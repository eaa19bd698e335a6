"""What released versions wrote still opens. The expected values were recorded as it was written."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import scoreimg
from scoreimg.priors.guide import Guide
from scoreimg.priors.store import load_prior
from scoreimg.runtime.journal import Journal
from scoreimg.vlbi.checkpoint import Checkpoint

STORED = Path(__file__).parent / "stored"


def test_a_prior_of_format_1_denoises_as_it_did(float32):
    x = torch.linspace(0, 1, 64 * 64).view(1, 64, 64).mul(40).sin()
    denoised = load_prior(STORED / "1/prior.safetensors").denoise(x, 0.3)
    assert denoised.square().mean().item() == pytest.approx(0.15567, rel=1e-3)


@pytest.mark.parametrize(
    ("version", "power", "along"),
    [
        (2, [0.15307, 0.15363], [1.3874e-3, 2.113e-5, -9.249e-4]),
        (3, [0.12615, 0.13047], [0.004668, -0.0006115, -0.003112]),
    ],
)
def test_a_rehearsed_prior_follows_its_guide_as_it_did(version, power, along, float32):
    x = torch.linspace(0, 1, 64 * 64).view(1, 64, 64).mul(40).sin()
    guide = Guide(torch.stack([x / 2, x.mT / 9, -x / 3], 1), torch.full((9, 2), 0.8))
    prior = load_prior(STORED / f"{version}/prior.safetensors")
    plain, guided = (prior.denoise(x, 0.3, each) for each in (None, guide))
    powers = [each.square().mean().item() for each in (plain, guided)]
    assert powers == pytest.approx(power, rel=5e-3)
    along_each_map = ((guided - plain) * guide.maps[0]).mean((1, 2)).tolist()
    assert along_each_map == pytest.approx(along, rel=0.01)


def test_a_prior_of_format_4_fills_and_doubts_as_it_did(float32):
    x = torch.linspace(0, 1, 64 * 64).view(1, 64, 64).mul(40).sin()
    guide = Guide(torch.stack([x / 2, x.mT / 9, -x / 3, x.mT, x / 5], 1), torch.full((9, 2), 0.8))
    prior = load_prior(STORED / "4/prior.safetensors")
    assert (prior.denoise(x, 0.3, guide) * x.mT).mean().item() == pytest.approx(0.0007622, rel=0.01)
    doubted = prior.doubt(x[:, :5, :4], torch.ones(1, 5, 1))
    assert doubted.item() == pytest.approx(0.98908, rel=1e-3)


def test_a_rehearsed_prior_of_format_2_keeps_the_constants_that_it_learned():
    routine = load_prior(STORED / "2/prior.safetensors").routine
    assert (routine.kappa, routine.variance, routine.lag, routine.empty) == (0.05, 0.02, 1.2, 1)


def test_a_journal_of_format_1_gives_back_its_records():
    journal = Journal(np.dtype(("<f4", (2, 2))), 5, STORED / "1/samples.checkpoint", "run")
    assert journal.whole().ravel().tolist() == list(range(12))


def test_a_movie_checkpoint_of_format_1_gives_back_its_progress():
    mean, done, agreement = Checkpoint(STORED / "1/movie.safetensors", "run").load()
    assert (mean.tolist(), done, agreement) == ([0, 1, 2, 3], 7, 0.9)


def test_a_checkpoint_of_format_1_resumes(tmp_path, capsys):
    shutil.copy(STORED / "1/prior.safetensors.checkpoint", tmp_path)
    options = {"size": 64, "batch": 2, "width": 16, "steps": 6}
    prior = scoreimg.train_prior("disks", tmp_path / "prior.safetensors", **options)
    assert re.findall(r"(\d)/6", capsys.readouterr().err)[0] == "4"
    assert prior.card["validation_loss"] == pytest.approx(0.963, rel=0.1)


def test_a_result_of_format_1_can_be_measured():
    fluxes = scoreimg.profile(STORED / "1", aperture="300mas").aperture_jy
    assert fluxes == pytest.approx([0.04999, 0.05017, 0.05001], rel=3e-3)


def test_a_whole_result_of_format_1_loads_and_its_regions_are_measured(tmp_path):
    saved, found = scoreimg.load(STORED / "1/result"), scoreimg.measure(STORED / "1/result")
    field, flux = found.summary()["regions"][0], saved.summary()["total_flux_jy"]
    assert field["flux_jy"] == pytest.approx(flux, rel=1e-4) and field["data_flux_jy"] is None
    found.save(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_rehearsal_resumes_with_any_layers_that_it_lacked(version, tmp_path, capsys):
    shutil.copy(STORED / f"{version}/rehearsed.safetensors.checkpoint", tmp_path)
    options = {"size": 64, "batch": 1, "width": 16, "steps": 4, "rehearse": True}
    prior = scoreimg.train_prior("disks", tmp_path / "rehearsed.safetensors", **options)
    assert re.findall(r"(\d)/4", capsys.readouterr().err)[0] == "2"
    assert prior.doubt


def test_a_sample_checkpoint_of_format_1_resumes(tmp_path):
    options = {"prior": STORED / "2/prior.safetensors", "size": 32, "pixel": "20mas", "steps": 8}
    checkpoint = shutil.copy(STORED / "1/run.checkpoint", tmp_path)
    more = scoreimg.sample_posterior(
        STORED / "1/run.npz", samples=3, checkpoint=checkpoint, **options
    )
    assert more.flux_jy[:2] == pytest.approx([0.05376039, 0.05189682], rel=1e-6)


def test_a_run_under_the_former_default_prior_goes_on_under_it(tmp_path):
    data, options = STORED / "1/run.npz", {"size": 32, "pixel": "20mas", "steps": 8, "samples": 3}
    checkpoint = shutil.copy(STORED / "2/default.checkpoint", tmp_path)
    with pytest.raises(scoreimg.ScoreimgError, match="other data or settings"):
        scoreimg.sample_posterior(data, checkpoint=checkpoint, prior="general", **options)
    more = scoreimg.sample_posterior(data, checkpoint=checkpoint, **options)
    assert more.flux_jy[:2] == pytest.approx([0.04841587, 0.05067945], rel=1e-6)
    assert more.run["prior"]["format"] == 2
