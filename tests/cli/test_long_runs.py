"""However a run is stopped, shared or extended, it gives the samples of an unbroken one."""

import errno
import json
import os
import shutil
import signal
from unittest import mock

import numpy as np
import pytest
from astropy.io import fits

import scoreimg
from scoreimg.pipelines import continuum
from scoreimg.runtime.hardware import best_device, has_fast_bfloat16
from scoreimg.runtime.journal import Journal
from tests.cli.running import QUICK, assert_refused, run
from tests.torchrun import in_two_processes

ROUNDING = 0.06 if has_fast_bfloat16(best_device()) else 0.02  # of what two samples differ by
TWENTY = [*QUICK, "--samples", 20]
TRIALS = ["coverage", "--trials=10", "--samples=2", "--size=32", "--steps=6", "--hours=0.2"]


@pytest.fixture(scope="module")
def unbroken(observation):
    options = {"pixel": "20mas", "size": 32, "samples": 20, "steps": 8}
    return scoreimg.sample_posterior(observation, **options).samples


@pytest.fixture(scope="module")
def unbroken_trials(tmp_path_factory):
    out = tmp_path_factory.mktemp("trials")
    run(*TRIALS, "--out", out)
    return json.loads((out / "summary.json").read_text())


def assert_holds(out, samples):
    found = fits.getdata(out / "samples.fits")
    assert (found - samples).std() < ROUNDING * (samples[0] - samples[1]).std()
    assert not list(out.glob("*.checkpoint"))


def stopped_by(number):
    """The signal arrives as soon as one batch is kept."""
    append = Journal.append
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

    def append_and_stop(journal, records):
        append(journal, records)
        os.kill(os.getpid(), number)

    return mock.patch.object(Journal, "append", append_and_stop)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_keeps_its_samples_and_resumes(npz, tmp_path, unbroken, number):
    command = ["sample-posterior", npz, "--out", out := tmp_path / "out", *TWENTY]
    with stopped_by(number), mock.patch.object(continuum, "batch_size", return_value=8):
        stopped = run(*command)
    assert (stopped.exit_code, stopped.stderr.count("\n")) == (130, 1)
    assert [path.name for path in out.iterdir()] == ["samples.checkpoint"]
    with (out / "samples.checkpoint").open("ab") as file:
        file.write(b"half of a sample")
    assert_refused(run(*command, "--seed", 1), "other data or settings")
    assert "8 of 20 samples are already drawn" in run(*command).stdout
    assert_holds(out, unbroken)


def test_a_disk_that_fills_up_leaves_no_result_and_loses_no_sample(npz, tmp_path, unbroken):
    command = ["sample-posterior", npz, "--out", out := tmp_path / "out", *TWENTY]
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch.object(fits.StreamingHDU, "write", side_effect=full):
        assert_refused(run(*command), "No space left")
    assert [path.name for path in out.iterdir()] == ["samples.checkpoint"]
    assert "20 of 20" in run(*command).stdout
    assert_holds(out, unbroken)


def test_samples_that_the_disk_cannot_hold_are_refused_with_their_size(npz, tmp_path):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=10**8)
    with mock.patch.object(shutil, "disk_usage", return_value=nearly_full):
        refused = run("sample-posterior", npz, "--out", tmp_path, *QUICK, "--samples", 100_000)
    assert_refused(refused, "0.82 GB")


def test_a_result_is_extended_only_by_its_own_run(npz, tmp_path, unbroken):
    command = ["sample-posterior", npz, "--out", out := tmp_path / "out", *QUICK]
    assert_refused(run(*command, "--extend"), "samples.fits")
    run(*command, "--samples", 5)
    first = fits.getdata(out / "samples.fits", memmap=False)
    assert_refused(run(*command, "--extend", "--samples", 3), "already holds 5")
    assert_refused(run(*command, "--extend", "--samples", 20, "--steps", 9), "other data")
    assert "5 of 20" in run(*command, "--extend", "--samples", 20).stdout
    np.testing.assert_array_equal(fits.getdata(out / "samples.fits")[:5], first)
    assert_holds(out, unbroken)


def test_two_processes_give_the_samples_of_one(npz, tmp_path, unbroken):
    printed = in_two_processes(
        "-m", "scoreimg", "sample-posterior", npz, "--out", tmp_path, *TWENTY
    )
    assert printed.count("Open ") == printed.count("32² pixels") == 1
    assert_holds(tmp_path, unbroken)


def test_trials_that_were_stopped_resume_in_two_processes(tmp_path, unbroken_trials):
    with stopped_by(signal.SIGINT):
        assert run(*TRIALS, "--out", tmp_path).exit_code == 130
    in_two_processes("-m", "scoreimg", *TRIALS, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    for key in ("median_chi2", "worst_chi2", "median_relative_error"):
        assert summary[key] == pytest.approx(unbroken_trials[key], rel=0.01)
    ranks = unbroken_trials["apertures"]["rank_histogram"]
    assert summary["apertures"]["rank_histogram"] == pytest.approx(ranks, abs=0.05)
