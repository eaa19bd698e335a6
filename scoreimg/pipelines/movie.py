"""`scoreimg.movie`: from visibilities to posterior samples of a changing source."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from scoreimg.files import check_writable
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.products.movie import Movie
from scoreimg.visibilities.read import read
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.checkpoint import Checkpoint
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import generator, refine, schedule, search
from scoreimg.vlbi.mgvi import Approximation
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.result import collect


@torch.inference_mode()
def movie(
    vis: Visibilities | str | Path | Sequence[str | Path],
    *,
    checkpoint: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Movie:
    """Image a changing source from its closure quantities.

    The options are those of `scoreimg movie`. The fit saves its state to the file `checkpoint`,
    and resumes from it; `overwrite` lets it replace the checkpoint of another fit.
    """
    given = MovieOptions.of(**options)
    if not isinstance(vis, Visibilities):
        vis = read(vis) if isinstance(vis, str | os.PathLike) else read(*vis)
    problem, settings = pose(vis, given)
    store = None
    if checkpoint is not None:
        store = Checkpoint(Path(checkpoint), _fingerprint(problem, settings))
        check_writable(store.path.parent, [store.path.name], overwrite=True)
    fitted = _fit(problem, settings, store, overwrite)
    posterior = collect(problem, fitted, settings.flux, generator(settings.seed, 2))
    return Movie(posterior, problem.layout, problem.closures, settings)


def _fit(
    problem: Problem, settings: MovieOptions, store: Checkpoint | None, overwrite: bool
) -> Approximation:
    steps = schedule(problem, settings.iterations, settings.samples // 2)
    if resumed := store and store.load(overwrite):
        mean, done = resumed[0].to(problem.like), resumed[1]
    else:
        modes = search(problem, settings.starts, settings.seed)
        modes = tqdm(modes, "Searching", settings.starts, disable=None)
        mean, done = min(modes, key=lambda mode: mode.energy).mean, 0
    points = 0 if settings.sample_spectra else HYPERPARAMETERS
    fits = refine(problem, mean, steps, settings.seed, points, done)
    for number in tqdm(range(done, len(steps)), "Fitting", len(steps), initial=done, disable=None):
        if store:
            store.save(mean, number)
        fitted = next(fits)
        mean = fitted.mean
    return fitted


def _fingerprint(problem: Problem, settings: MovieOptions) -> str:
    vis, layout = problem.closures.vis, problem.layout
    digest = hashlib.sha256(settings.model_dump_json(exclude={"flux", "ring_reach"}).encode())
    for column in (vis.u, vis.v, vis.vis, vis.weight, layout.frame, layout.band):
        digest.update(column.tobytes())
    return digest.hexdigest()
