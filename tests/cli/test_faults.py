"""A machine that cannot do the job says so in one line. The GPUs here are mocks."""

import resource
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import psutil
import pytest
import torch

import scoreimg
from scoreimg.pipelines import continuum
from scoreimg.posterior.draw import draw
from scoreimg.priors.ncsn import NCSN
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.sde import VPSDE
from scoreimg.runtime.hardware import has_fast_bfloat16
from scoreimg.runtime.memory import free_bytes
from scoreimg.vlbi.synthetic import double, observe
from tests.cli.running import QUICK, assert_refused, run
from tests.vlbi.arrays import coverage, write_csv

CUDA = torch.device("cuda")


@contextmanager
def limited(kind, limit):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@pytest.mark.parametrize(
    "words",
    [
        "movie {csv} --size 16 --starts 1 --iterations 1 --samples 4",
        "train-prior disks --size 64 --batch 1 --width 16 --steps 1",
        "sample-posterior {npz} " + " ".join(QUICK),
        "coverage --trials 10 --samples 2 --size 32 --steps 4 --hours 0.1",
        "simulate --hours 0.1",
        "profile {root}/tests/stored/1",
    ],
    ids=lambda words: words.split()[0],
)
def test_a_write_that_fails_is_named_and_leaves_no_part_of_a_result(words, npz, tmp_path, request):
    csv = write_csv(tmp_path / "a.csv", observe(double, coverage(), np.random.default_rng(0)))
    words = [word.format(csv=csv, npz=npz, root=request.config.rootpath) for word in words.split()]
    with (
        limited(resource.RLIMIT_FSIZE, 1000),
        mock.patch("sys.dont_write_bytecode", True),
    ):
        result = run(*words, "--out", tmp_path / "full/out")
    *before, last = result.stderr.strip().split("\n")
    assert result.exit_code == 1 and all("Training" in line for line in before)
    assert last.startswith(f"error: cannot write to {tmp_path / 'full/out'}")
    left = [path for path in tmp_path.glob("full/**/*") if path.is_file()]
    assert all(path.suffix == ".checkpoint" for path in left)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces these limits")
@pytest.mark.parametrize(("kind", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_job_beyond_ulimit_is_refused_with_the_estimate(kind, used, npz, tmp_path):
    command = ["sample-posterior", npz, "--out", tmp_path / "out", *QUICK]
    run(*command)  # Loads the libraries and starts the threads.
    with limited(getattr(resource, kind), getattr(psutil.Process().memory_info(), used) + 10**9):
        refused = run(*command, "--size", 1024, "--overwrite")
    assert_refused(refused, "GB are free; choose a smaller --size")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda *_: torch.empty(2**60, dtype=torch.uint8), "error: memory ran out"),
        (lambda *_: np.empty(2**60, np.uint8), "error: memory ran out"),
        (torch.OutOfMemoryError("CUDA out of memory. Tried\nto"), "the GPU's memory ran out"),
        (RuntimeError("CUDA error: ECC\nFor debugging"), "RuntimeError: CUDA error: ECC;"),
    ],
)
def test_a_fault_in_mid_run_gets_one_line(fault, cause, npz, tmp_path):
    with mock.patch.object(continuum, "draw", side_effect=fault):
        assert_refused(run("sample-posterior", npz, "--out", tmp_path / "out", *QUICK), cause)


def test_a_gpu_that_pytorch_has_no_code_for_is_refused_with_a_way_out(npz, tmp_path, monkeypatch):
    fault = RuntimeError("CUDA error: no kernel image is available\nFor debugging")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=fault))
    refused = run("sample-posterior", npz, "--out", tmp_path / "out")
    assert_refused(refused, "no kernel image")
    assert "CUDA_VISIBLE_DEVICES=" in refused.stderr


@pytest.mark.parametrize(("major", "fast"), [(7, False), (8, True)], ids=["V100", "A100"])
def test_bfloat16_is_kept_from_a_gpu_that_only_emulates_it(major, fast):
    with mock.patch.multiple(
        torch.cuda,
        is_available=lambda: True,
        current_device=lambda: 0,
        get_device_properties=lambda device: SimpleNamespace(major=major),
        _check_bf16_tensor_supported=lambda device: True,
    ):
        assert has_fast_bfloat16.__wrapped__(CUDA) == fast


def gpu_with(free, reserved=0, allocated=0):
    return mock.patch.multiple(
        torch.cuda,
        mem_get_info=lambda device: (free, 16e9),
        memory_reserved=lambda device: reserved,
        memory_allocated=lambda device: allocated,
    )


def test_gpu_memory_that_an_earlier_batch_gave_back_counts_as_free():
    with gpu_with(10, reserved=900, allocated=100):
        assert free_bytes(CUDA) == 810


def test_processes_that_share_a_gpu_share_its_memory(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "5")
    with gpu_with(900), mock.patch.object(torch.cuda, "device_count", lambda: 2):
        assert free_bytes(CUDA) == 300


def test_batches_of_ncsnpp_fit_on_the_gpu():
    """This network was measured to take 10,800 bytes a pixel."""
    batches = []

    def sample(noise, tick):
        batches.append(len(noise))
        return torch.zeros(len(noise), 1, 1)

    prior = LearnedPrior(NCSN(VPSDE(), nf=64, ch_mult=(1, 2, 2, 2)), VPSDE())
    sampler = mock.Mock(side_effect=sample, prior=prior, steps=1)
    with gpu_with(8 * 10**9):
        draw(sampler, range(100), 256, 0, CUDA, noise=lambda seed, samples, *rest: samples)
        assert sum(batches) == 100 and 4e9 < max(batches) * 10_800 * 256**2 < 8e9
        with pytest.raises(scoreimg.ScoreimgError, match=r"but 8\.0 GB are free"):
            draw(sampler, range(1), 1024, 0, CUDA)
