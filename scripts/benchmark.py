"""Time every feature beside its peers, as rows of a Markdown table. Use an idle machine.

python scripts/benchmark.py [PART...]

It needs SCOREIMG_DATA and the peers of docs/development.md.
"""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skies
from gain_trials import Trial
from large_ms import write_large
from peers import clean, paper_network
from timing import both_ways, measured, peer, report, through_command, through_python

import scoreimg
from scoreimg.instrument.arrays import random_antennas, track
from scoreimg.sky import MAS, Sky

HD142527 = skies.data_folder().resolve() / "alma/hd142527/band9.npz"


def start(scratch: Path) -> None:
    runs = sorted(measured([sys.executable, "-m", "scoreimg", "--help"])[:2] for _ in range(9))
    report("`--help`, the median of 9", "command", *runs[4])
    through_command("`demo`", "demo")


def paper(scratch: Path) -> None:
    vis, grid = skies.saved_disk(scratch, 256)
    ours = both_ways("32 samples at 256²", "sample_posterior", vis, **grid) / 32
    theirs = report("one sample at 256²", "Dia et al.", paper_network.seconds_a_sample())
    print(f"A sample takes {theirs / ours:.0f} times less time.")


def tclean(scratch: Path) -> None:
    vis = scoreimg.read(HD142527)
    clean.write_measurement_set(scratch / "data.ms", vis)
    noise_jy = 1.15 * 2.0 * vis.weight.sum() ** -0.5  # Briggs 0.5, and the true noise
    through_python("HD 142527, no options", "sample_posterior", HD142527)
    for turn in range(3):
        through_command("HD 142527, no options", "sample_posterior", HD142527)
        for name, command in clean.COMMANDS.items():
            image = scratch / f"{name}{turn}"
            words = command(scratch / "data.ms", Sky(256, 25 * MAS), noise_jy, 0.5, image)
            peer("one multiscale image of it", name, words)


def reading(scratch: Path) -> None:
    """To a likelihood. Long baselines leave fewer channels that can be averaged."""
    arrays = {"0.6 km": scoreimg.read(HD142527), "DSHARP's": skies.dsharp_coverage()}
    for name, pixel, count in (("0.6 km", 25, 1e8), ("DSHARP's", 12, 1e7), ("DSHARP's", 12, 1e8)):
        ms, job = scratch / f"{pixel}-{count}.ms", f"{count:.0e} visibilities, {name} baselines"
        write_large(ms, arrays[name], count)
        timed = both_ways if count < 1e8 else through_command
        timed(job, "inspect", ms, size=256, pixel=f"{pixel}mas", gains="off")
        flags = f"-size 256 256 -scale {pixel}masec -weight natural -make-psf"
        peer(job, "WSClean", ["wsclean", *flags.split(), ms])
        shutil.rmtree(ms)


def gains(scratch: Path) -> None:
    """With errors of 20° and 5%, so that there are gains to marginalise."""
    vis, grid = skies.saved_disk(scratch, 256, phase_error=20, amplitude_error=0.05)
    off, auto = (
        both_ways(
            f"32 samples at 256², gains {x}",
            "sample_posterior",
            vis.with_suffix(".uvfits"),
            gains=x,
            **grid,
        )
        for x in ("off", "auto")
    )
    print(f"Gains take {auto / off:.2f} times as long.")
    for x in ("off", "auto"):
        through_command(
            f"HD 142527, gains {x}", "sample_posterior", HD142527.with_suffix(".uvfits"), gains=x
        )


def large(scratch: Path) -> None:
    """A disk in 10⁸ visibilities: 43 antennas, integrations of 6 s, and errors of 20° and 5%."""
    disk = Trial.of(0, 256, longest_baseline="13km", flux="0.3Jy")
    rows = track(random_antennas(np.random.default_rng(0), 13e3), 1.25e-3, hours=1.85, step_s=6)
    point = Trial(np.pad([[1.0]], (1, 0)), Sky(2, MAS), replace(rows, vis=rows.vis + 1))
    write_large(scratch / "large.ms", point.with_antenna_errors(0, 20, 0.05).vis, 1e8, disk)
    grid = {"size": 256, "pixel": f"{disk.sky.pixel_rad}rad"}
    for x in ("off", "auto"):
        job = f"32 samples at 256² of 10⁸ visibilities, gains {x}"
        through_command(job, "sample_posterior", scratch / "large.ms", gains=x, **grid)


def sizes(scratch: Path) -> None:
    for size in (128, 256, 512, 1024):
        vis, grid = skies.saved_disk(scratch, size)
        through_python(f"2 samples at {size}²", "sample_posterior", vis, samples=2, **grid)


def samples(scratch: Path) -> None:
    vis, grid = skies.saved_disk(scratch, 128)
    for count in (100, 2000):
        job = f"{count} samples of 4 levels at 128²"
        through_command(job, "sample_posterior", vis, samples=count, steps=4, **grid)


def profile(scratch: Path) -> None:
    for size in (64, 256):
        vis, grid = skies.saved_disk(scratch, size)
        scoreimg.sample_posterior(vis, steps=12, **grid).save(scratch / f"result{size}")
        both_ways(f"`profile` of 32 samples at {size}²", "profile", scratch / f"result{size}")


def coverage(scratch: Path) -> None:
    for size in (64, 128):
        both_ways(
            f"`coverage`, 10 trials of 4 at {size}²", "coverage", trials=10, samples=4, size=size
        )


def training(scratch: Path) -> None:
    for size in (64, 128):
        both_ways(
            f"`train-prior`, 50 steps at {size}²", "train_prior", "disks", steps=50, size=size
        )


def movie(scratch: Path) -> None:
    from peers.nifty_race import against_nifty

    files = sorted((skies.data_folder().resolve() / "vlbi/m87_2017").glob("*.uvfits"))
    both_ways("`movie` of M87*, no options", "movie", *files)
    through_command("the same under `--prior field`", "movie", *files, prior="field")
    through_command("one night's still image", "sample_posterior", *files[-2:])
    through_command("`movie` at the paper's size", "movie", *files, config="m87_paper")
    against_nifty(files)


if __name__ == "__main__":
    every = (
        start,
        paper,
        tclean,
        reading,
        gains,
        large,
        sizes,
        samples,
        profile,
        coverage,
        training,
        movie,
    )
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))
