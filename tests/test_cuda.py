"""On a GPU, each command gives what it gives on the processor, within the samples' spread."""

import numpy as np
import pytest
import torch

import scoreimg
from scoreimg import workers
from scoreimg.vlbi.synthetic import crescent, observe
from tests.torchrun import in_two_processes
from tests.vlbi.arrays import coverage, with_gains

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

DISK = {"size": 48, "hours": 0.3, "seed": 1}
SAMPLES = 16


@pytest.fixture
def both(monkeypatch):
    def run(job):
        on_gpu = job()
        assert torch.cuda.max_memory_allocated()
        monkeypatch.setattr(workers, "best_device", lambda: torch.device("cpu"))
        return on_gpu, job()

    torch.cuda.reset_peak_memory_stats()
    return run


def assert_alike(first, second):
    """The two devices draw other noise, so the means differ by √(2/n) of the spread."""
    spreads = [np.linalg.norm(each.std(0, ddof=1)) for each in (first, second)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.3)
    apart = np.linalg.norm(first.mean(0) - second.mean(0))
    assert apart < 1.7 * np.hypot(*spreads) / np.sqrt(len(first))


def on_its_grid(made, **options):
    grid = {"size": made.sky.size, "pixel": f"{made.sky.pixel_rad}rad", "samples": SAMPLES}
    grid |= {"east": "0mas", "north": "0mas"}
    return lambda: scoreimg.sample_posterior(made.vis, **grid | options)


@pytest.mark.parametrize(
    ("simulated", "options"),
    [
        ({}, {}),
        ({"noise": "0.2uJy"}, {"gains": "off"}),
        ({"phase_error": 20, "amplitude_error": 0.05}, {}),
        ({"pointings": 3, "longest_baseline": "150m"}, {"gains": "off"}),
        ({"cube": True, "channels": 8}, {"cube": True, "gains": "off"}),
        ({"size": 32}, {"method": "paper", "steps": 150}),
    ],
    ids=["disk", "deep", "gains", "mosaic", "cube", "paper"],
)
def test_images_agree(both, tmp_path, simulated, options):
    on_gpu, on_cpu = both(on_its_grid(scoreimg.simulate(**DISK | simulated), **options))
    assert_alike(on_gpu.samples, on_cpu.samples)
    on_gpu.save(tmp_path)


def closures(hours):
    rng = np.random.default_rng(0)
    return with_gains(observe(crescent, coverage(hours), rng), rng)


@pytest.mark.parametrize("options", [{}, {"prior": "field"}], ids=str)
def test_movies_agree(both, tmp_path, options):
    vis, brief = closures([0, 3, 6, 9, 73, 76, 79]), {"starts": 2, "iterations": 9, "frame": "3d"}
    movies = both(lambda: scoreimg.movie(vis, size=32, samples=8, **brief, **options))
    first, second = (each.mean for each in movies)
    assert movies[0].chi2 == pytest.approx(movies[1].chi2, rel=0.3)
    assert np.linalg.norm(first - second) < 0.3 * np.linalg.norm(second)
    movies[0].save(tmp_path)


def test_vlbi_stills_agree(both):
    stills = both(lambda: scoreimg.sample_posterior(closures(range(0, 12, 2)), samples=8, size=32))
    first, second = (each.mean for each in stills)
    assert np.linalg.norm(first - second) < 0.3 * np.linalg.norm(second)


def test_coverage_finds_the_same_errors(both):
    runs = both(lambda: scoreimg.coverage(trials=10, samples=4, size=32, steps=20))
    first, second = (each.run["median_relative_error"] for each in runs)
    assert first == pytest.approx(second, rel=0.2)


def test_the_same_injected_points_are_recovered(both):
    vis = scoreimg.simulate(**DISK | {"size": 32}).vis
    first, second = both(lambda: scoreimg.inject(vis, trials=2, size=32, gains="off"))
    assert np.mean(first.points["found"] == second.points["found"]) > 0.8


def test_training_lowers_the_same_loss(both, tmp_path):
    outs = iter(["gpu.safetensors", "cpu.safetensors"])
    brief = {"start": "general", "steps": 10, "size": 64, "batch": 4, "learning_rate": 1e-4}
    priors = both(lambda: scoreimg.train_prior("disks", out=tmp_path / next(outs), **brief))
    first, second = (each.card["validation_loss"] for each in priors)
    assert first == pytest.approx(second, rel=0.02)


def test_two_processes_share_one_gpu(tmp_path):
    made = scoreimg.simulate(**DISK)
    made.save(tmp_path)
    flags = f"--size 48 --pixel {made.sky.pixel_rad}rad --samples {SAMPLES} --gains off".split()
    flags += ["--east=0mas", "--north=0mas"]
    command = ["scoreimg", "sample-posterior", tmp_path / "visibilities.uvfits", *flags]
    in_two_processes("-m", "--", *command, "--out", tmp_path / "out")
    assert_alike(scoreimg.load(tmp_path / "out").samples, on_its_grid(made, gains="off")().samples)
