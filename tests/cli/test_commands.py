import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

import scoreimg
from scoreimg.runtime import memory
from scoreimg.visibilities.target import Target
from tests.cli.running import QUICK, assert_refused, run


def test_demo_recovers_its_disk(tmp_path):
    assert run("demo", "--out", tmp_path, "--samples", 3).exit_code == 0
    truth, median = (fits.getdata(tmp_path / f"{name}.fits") for name in ("truth", "median"))
    assert np.linalg.norm(median - truth) < 0.2 * np.linalg.norm(truth)
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_demo_is_a_function_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = scoreimg.demo(samples=2)
    assert result.posterior.flux_jy == pytest.approx([result.simulation.truth.sum()] * 2, rel=0.05)
    np.testing.assert_array_equal(fits.getdata("demo/samples.fits"), result.posterior.samples)
    with pytest.raises(scoreimg.ScoreimgError, match="no option 'size'"):
        scoreimg.demo("other", size=64)


def test_flags_override_the_config_and_settings_are_printed(npz, tmp_path):
    (tmp_path / "c.toml").write_text('seed = 7\nsamples = 9\nnoise-scale = 1.5\nmethod = "paper"')
    out = tmp_path / "out"
    result = run("sample-posterior", npz, "--out", out, "--config", tmp_path / "c.toml", *QUICK)
    assert "32² pixels of 20 mas" in result.stdout
    settings = json.loads((out / "summary.json").read_text())["settings"]
    assert [settings[key] for key in ("seed", "samples", "method")] == [7, 2, "paper"]


def test_results_are_replaced_only_when_asked(npz, tmp_path):
    (tmp_path / "median.fits").write_text("mine")
    assert_refused(run("sample-posterior", npz, "--out", tmp_path, *QUICK), "--overwrite")
    assert (tmp_path / "median.fits").read_text() == "mine"
    assert run("sample-posterior", npz, "--out", tmp_path, "--overwrite", *QUICK).exit_code == 0
    assert fits.getdata(tmp_path / "median.fits").shape == (32, 32)


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--pixel", "9", "a number and a unit"),
        ("--pixel", "9Jy", "a number and a unit"),
        ("--pixel", "-9mas", "greater than 0"),
        ("--pixel", "9deg", "arcminute"),
        ("--size", "65", "multiple of 2"),
        ("--size", "100000", "1024"),
        ("--samples", "0", "samples = 0"),
        ("--method", "clean", "'tilted' or 'paper'"),
        ("--prior", "nebulae", "nor one of compact, disks"),
        ("--config", "absent.toml", "absent.toml"),
    ],
)
def test_an_impossible_option_gets_one_line(npz, tmp_path, flag, value, cause):
    assert_refused(run("sample-posterior", npz, "--out", tmp_path / "out", flag, value), cause)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_config_key_is_named(npz, tmp_path):
    (tmp_path / "c.toml").write_text("sampels = 3")
    result = run("sample-posterior", npz, "--out", tmp_path, "--config", tmp_path / "c.toml")
    assert_refused(result, "no option 'sampels'")


def test_a_file_in_place_of_the_folder_is_refused(npz):
    assert_refused(run("sample-posterior", npz, "--out", npz), "cannot write")


ONES = np.ones(5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "cannot be read"),
        (lambda path: np.savez(path, u=ONES, v=ONES), "lacks"),
        (
            lambda path: np.savez(path, u=ONES, v=ONES, Vis=1j * ONES, Wgt=0 * ONES),
            "positive weight",
        ),
        (lambda path: np.savez(path, u=ONES, v=ONES, Vis=1j * ONES, Wgt=[{}] * 5), "pickle"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(npz, tmp_path, spoil, cause):
    spoil(npz)
    result = run("sample-posterior", npz, "--out", tmp_path / "out")
    assert_refused(result, cause)
    assert "vis.npz" in result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sample-posterior {npz} --size 1024", "about 2.7 GB"),
        ("train-prior disks --size 512 --batch 64", "--batch"),
        ("coverage --size 512 --samples 1000", "--samples"),
    ],
)
def test_a_job_too_large_for_memory_is_refused_with_the_estimate(words, cause, npz, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 10**9)
    refused = run(*words.format(npz=npz).split(), "--out", npz.with_name("out"))
    assert_refused(refused, cause)
    assert "but 1.0 GB are free" in refused.stderr


def test_reading_does_not_load_pytorch():
    code = "import sys, scoreimg; scoreimg.read; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_help_loads_no_heavy_library():
    code = "import sys, scoreimg.cli; print({'torch', 'astropy', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_name_is_shown_as_typed_in_every_report(observation, tmp_path):
    named = replace(observation, target=Target("β Pic <b>\\n $^$", 86.8, -51.1))
    scoreimg.sample_posterior(named, pixel="20mas", size=32, samples=2, steps=8).save(tmp_path)
    assert run("profile", tmp_path).exit_code == 0
    for report in ("report.html", "profile/report.html"):
        assert "of β Pic &lt;b&gt;\\n $^$</h1>" in (tmp_path / report).read_text("utf-8")
    files = ("median.fits", "profile/asymmetry.fits")
    assert len({fits.getval(tmp_path / name, "OBJECT") for name in files}) == 1


def test_a_terminal_without_greek_letters_loses_no_line(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed = subprocess.check_output([sys.executable, "-m", "scoreimg", "inspect", "--help"])
    assert b"\\u03b1" in printed
