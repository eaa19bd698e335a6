"""Race NIFTy to one χ².

Both start from the same still image, and take the same tempering steps with the same prior, data,
precision, sample count and number of Newton steps. NIFTy's compilation is timed apart.
"""

import time
from collections.abc import Iterator

import scoreimg
from peers import nifty_movie
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import Step, choose, refine, schedule, search
from scoreimg.vlbi.mgvi import Effort


def race(name: str, steps: list[Step], fit: Iterator[float], size: int, goal: float) -> float:
    """Seconds until a step on the full grid, with the full likelihood, reaches the goal."""
    start = time.perf_counter()
    for number, (step, chi2) in enumerate(zip(steps, fit, strict=True), start=1):
        seconds = time.perf_counter() - start
        if step.size == size and step.power == 1 and chi2 <= goal:
            print(f"{name}: χ² {chi2:.2f} after {number} steps and {seconds:.1f} s")
            return seconds
    raise SystemExit(f"{name} did not reach χ² {goal}")


def against_nifty(
    files: list[str], size: int = 64, pairs: int = 2, goal: float = 1.1, seed: int = 0
) -> None:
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
