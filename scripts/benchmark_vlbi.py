"""Time `scoreimg movie`, on an idle machine.

    python scripts/benchmark_vlbi.py nifty FILES...
    python scripts/benchmark_vlbi.py command FILES... [--config configs/m87_paper.toml]

`nifty` races NIFTy to one χ². Both start from the same still image, and take the same tempering
steps with the same prior, data, precision, sample count and number of Newton steps. NIFTy's
compilation is timed apart. `command` gives the time and memory of a whole run.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import scoreimg
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import Step, choose, refine, schedule, search
from scoreimg.vlbi.mgvi import Effort


def race(name: str, steps: list[Step], fit: Iterator[float], size: int, goal: float) -> float:
    """Seconds until a step on the full grid, with the full likelihood, reaches the goal."""
    wall, cpu = time.perf_counter(), time.process_time()
    for number, (step, chi2) in enumerate(zip(steps, fit, strict=True), start=1):
        seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{name}: step {number}, χ² {chi2:.2f}, {seconds:.1f} s, {cpu_seconds:.1f} CPU-s")
        if step.size == size and step.power == 1 and chi2 <= goal:
            return seconds
    raise SystemExit(f"{name} did not reach χ² {goal}")


def against_nifty(files: list[str], size: int, pairs: int, goal: float, seed: int) -> None:
    from peers import nifty_movie

    problem, _ = pose(scoreimg.read(*files), MovieOptions.of(size=size))
    products = nifty_movie.product_seconds(problem.prior)
    print("NIFTy, one product of the field:", {k: f"{1e3 * s:.0f} ms" for k, s in products.items()})
    if products["classic"] < products["JAX"]:
        print("The classic back end is faster here, so the ratio below is too large.")

    thaw = [step for step in schedule(problem, 0, pairs) if not step.learns]
    steps = [step._replace(effort=Effort(pairs)) for step in thaw] + [
        Step(size, Effort(pairs))
    ] * 20
    start = choose(problem, search(problem, 4, seed)).mean
    coarse, full = (problem.model(n, moving=False).field for n in (steps[0].size, size))
    log_image = full(full.refine(start, coarse)[None]).value[0, 0].cpu().numpy()

    models = {step: problem.model(step.size, learns=step.learns) for step in set(steps)}

    def ours() -> Iterator[float]:
        for step, fitted in zip(
            steps, refine(problem, start, steps, seed, HYPERPARAMETERS), strict=True
        ):
            squares = models[step](fitted.samples).value.square().sum(1).mean()
            yield float(squares) / len(problem.closures)

    our_seconds = race("scoreimg", steps, ours(), size, goal)
    steps = [step._replace(size=size) for step in steps]
    began, theirs = time.perf_counter(), nifty_movie.fit(problem, log_image, steps, seed)
    next(theirs)
    print(f"NIFTy: {time.perf_counter() - began:.0f} s to compile, not counted")
    their_seconds = race("NIFTy", steps, theirs, size, goal)
    print(f"To χ² {goal}, scoreimg takes {their_seconds / our_seconds:.0f} times less time.")


def whole_command(arguments: list[str]) -> None:
    with TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "scoreimg", "movie", *arguments, "--out", out], check=True
        )
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = used.ru_utime + used.ru_stime
    print(f"{seconds:.0f} s, {cpu_seconds:.0f} CPU-s, {used.ru_maxrss * 1024 / 1e9:.1f} GB at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("benchmark", choices=["nifty", "command"])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--config", help="for command")
    parser.add_argument("--size", type=int, default=64, help="for nifty, as are those below")
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--chi2", type=float, default=1.1)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.benchmark == "nifty":
        against_nifty(given.files, given.size, given.pairs, given.chi2, given.seed)
    else:
        whole_command(given.files + (["--config", given.config] if given.config else []))
