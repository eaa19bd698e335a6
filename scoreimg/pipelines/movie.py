"""`scoreimg.movie`: from visibilities to posterior samples of a changing source."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.closure_fit import Fitted, fit
from scoreimg.pipelines.redrawing import BATCH, Redrawer, Redrawn
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.store import load_prior
from scoreimg.products.movie import Movie
from scoreimg.visibilities.read import read
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.align import normalised
from scoreimg.vlbi.fit import generator
from scoreimg.vlbi.result import collect
from scoreimg.workers import Pulse, this_worker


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
    prior = None if given.by_field else load_prior(given.prior)
    if isinstance(vis, Visibilities):
        given.check_unused()
    else:
        vis = read(*([vis] if isinstance(vis, str | os.PathLike) else vis), **given.reading)
    problem, settings, modes, agreement = fitted = fit(vis, given, checkpoint, overwrite)
    movies = movies_of(fitted, prior)
    this_worker().leave_to_leader()
    posterior = collect(problem, modes[0], movies, settings, generator(settings.seed, 2))
    return Movie(posterior, problem.layout, problem.closures, settings, agreement, len(modes))


def movies_of(fitted: Fitted, prior: LearnedPrior | None) -> Iterator[Tensor]:
    """Each sample's planes (band × frame, y, x). With no `prior`, they are the field's own."""
    problem, settings, modes, _ = fitted
    worker, planes = this_worker(), problem.planes
    if not prior:
        field, best = modes[0]
        return (normalised(field.at(*planes)(x).value[0]) for x in best.samples.split(1))
    redraw, everyone = Redrawer(problem, modes, prior, settings.seed), range(settings.samples)

    def job(indices: range, pulse: Pulse) -> list[Redrawn]:
        return redraw(indices, pulse)

    batches = [everyone[start : start + BATCH] for start in everyone[::BATCH]]
    drawn = list(worker.progress("Sampling", worker.map(job, batches), total=len(batches)))
    return (each.planes(*planes) for batch in drawn for each in batch)
