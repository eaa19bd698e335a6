import json

import numpy as np
import pytest

import scoreimg
from scoreimg.analysis.coverage import DISTANCES, calibration, measure

# White skies of unit variance, seen directly through unit noise: the posterior is N(y/2, 1/2).
SAMPLERS = {
    "exact": lambda y, z: y / 2 + z / 2**0.5,
    "narrow": lambda y, z: y / 2 + 0.7 * z / 2**0.5,
    "wide": lambda y, z: y / 2 + 1.4 * z / 2**0.5,
    "shifted": lambda y, z: y / 2 + z / 2**0.5 + 0.03,
    "blind": lambda y, z: z,
}


def tested(name):
    rng, trials = np.random.default_rng(0), []
    for _ in range(200):
        truth, noise, other, *draws = rng.normal(size=(3 + 8, 16, 16))
        samples = SAMPLERS[name](truth + noise, np.array(draws))
        trials.append(measure(truth, samples, (truth + noise) / 2, other, rng))
    return calibration(trials, noise=1.0)


tested.__test__ = False


def test_an_exact_sampler_passes():
    result = tested("exact")
    assert result.verdict.startswith("Calibrated")
    assert all(tarp.deviation < tarp.allowed for tarp in result.tarp.values())
    assert result.ranks["pixels"].within_one_sigma == pytest.approx(0.683, abs=0.025)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("narrow", "apertures: too narrow"),
        ("wide", "apertures: too wide"),
        ("shifted", "total flux: too high"),
    ],
)
def test_a_wrong_sampler_is_named(name, fault):
    assert fault in tested(name).verdict


@pytest.mark.parametrize(("trace", "verdict"), [(1e-6, "Calibrated"), (0.011, "pixels: too high")])
def test_a_trace_on_empty_sky_ties_only_below_a_hundredth_of_the_noise(trace, verdict):
    rng, trials, source = np.random.default_rng(0), [], np.arange(16) < 8
    for _ in range(200):
        truth, other, *draws = source * rng.normal(size=(2 + 8, 16, 16))
        samples = np.array(draws) + trace * ~source
        trials.append(measure(truth, samples, np.ones((16, 16)), other, rng))
    assert verdict in calibration(trials, noise=1.0).verdict


def test_only_references_from_the_data_let_tarp_expose_a_blind_sampler():
    result = tested("blind")
    from_data, at_random = (result.tarp[name] for name in DISTANCES)
    assert from_data.deviation > 0.5
    assert at_random.deviation < at_random.allowed
    assert result.verdict.startswith("Not calibrated")


@pytest.mark.parametrize("truths", ["disks", "prior"])
def test_the_pipeline_fits_its_trials_and_saves_them(truths, tmp_path):
    options = {"trials": 10, "samples": 2, "size": 32, "hours": 0.1, "steps": 14}
    scoreimg.coverage(truths=truths, **options).save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["median_chi2"] == pytest.approx(1, abs=0.05)
    assert summary["median_relative_error"] < 0.6  # An empty image has 1.
    # An exact sampler has the truth between its two samples a third of the time.
    assert summary["apertures"]["rank_histogram"][1] == pytest.approx(1 / 3, abs=0.17)
    assert summary["apertures"]["within_one_sigma"] == pytest.approx(0.68, abs=0.2)


@pytest.mark.slow
def test_injected_errors_spoil_the_trials_unless_gains_are_modelled():
    options = {"trials": 10, "samples": 2, "size": 32, "hours": 0.1, "steps": 14, "phase_error": 30}
    options["peak"] = "2mJy"
    auto, off = (scoreimg.coverage(gains=each, **options).summary() for each in ("auto", "off"))
    assert auto["median_relative_error"] < 0.7 * off["median_relative_error"]
