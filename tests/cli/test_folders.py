"""No run destroys its input, another run's result, or a file that it does not replace."""

import subprocess
import sys

import numpy as np

import scoreimg
from scoreimg.products.posterior import Posterior
from scoreimg.runtime.folder import holding
from tests.cli.running import QUICK, assert_refused, run


def test_an_input_is_never_replaced(npz, tmp_path):
    kept = npz.rename(tmp_path / "residual_vis.npz")
    refused = run("sample-posterior", kept, "--out", tmp_path, "--overwrite", *QUICK)
    assert_refused(refused, "is an input")
    kept = kept.rename(tmp_path / "visibilities.npz")
    assert_refused(run("simulate", "--like", kept, "--out", tmp_path, "--overwrite"), "is an input")
    assert len(scoreimg.read(kept)) == 4000


def test_one_run_holds_a_folder_at_a_time(npz, tmp_path):
    command = ["sample-posterior", npz, "--out", out := tmp_path / "out", "--overwrite", *QUICK]
    with holding(out, Posterior, False):
        assert_refused(run(*command), "another run")
        assert_refused(run(*command), "another run")
    assert run(*command).exit_code == 0
    assert not list(out.glob(".*"))


def test_what_a_killed_run_left_is_swept_away(npz, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / ".lock").touch()
    (out / ".partial-abc").mkdir()
    (out / ".partial-abc/samples.fits").touch()
    assert run("sample-posterior", npz, "--out", out, *QUICK).exit_code == 0
    assert not list(out.glob(".*"))


def test_what_a_run_does_not_replace_is_set_aside(npz, tmp_path):
    command = ["sample-posterior", npz, "--out", out := tmp_path / "out", *QUICK]
    run(*command, "--save-visibilities")
    run("profile", out)
    first = scoreimg.read(out / "model_vis.npz").vis
    run(*command, "--extend", "--samples", 4)
    assert not np.allclose(scoreimg.read(out / "model_vis.npz").vis, first)
    assert (out / "earlier-1/profile/profile.csv").exists() and not (out / "profile").exists()
    run(*command, "--overwrite")
    assert (out / "earlier-2/model_vis.npz").exists() and not (out / "model_vis.npz").exists()


def test_the_manuals_modules_need_no_import_of_their_own():
    code = "import scoreimg\nwith scoreimg.workers.joined(): print(scoreimg.sky.UAS > 0)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"
