"""Fit the correlated field to closures, and find each image that fits them."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.runtime.files import check_writable, fingerprint_of, resumed
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.align import normalised
from scoreimg.vlbi.checkpoint import Checkpoint
from scoreimg.vlbi.closures import form_closures
from scoreimg.vlbi.features import reaches_edge
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import Mode, Progress, alike, choose, refine, rivals, schedule, search
from scoreimg.vlbi.mgvi import Approximation
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.outliers import down_weighted
from scoreimg.vlbi.scans import columns
from scoreimg.workers import this_worker

_WIDENING = 1.6
_ROWS_SEARCHED = 1200
_ALWAYS_HASHED = (
    *("pixel", "size", "frame", "band_width", "samples", "seed", "average", "floor", "min_snr"),
    *("intra_site", "scattering", "refractive_noise", "zero_mode", "band_deviation"),
    *("space_fluctuations", "space_slope", "space_flexibility"),
    *("time_fluctuations", "time_slope", "time_flexibility"),
    *("sample_spectra", "starts", "iterations", "transform"),
)


class Fitted(NamedTuple):
    problem: Problem
    settings: MovieOptions
    """With every default that the data decide filled in."""
    modes: list[Mode]
    """The best first."""
    agreement: float
    """How like the search's best image its others are."""


def fit(
    vis: Visibilities,
    given: MovieOptions,
    checkpoint: str | Path | None = None,
    overwrite: bool = False,
) -> Fitted:
    """A default field that does not hold the source gives way to a wider one that fits better."""
    problem, settings = pose(vis, given)
    store = None
    if checkpoint is not None:
        store = Checkpoint(Path(checkpoint), _fingerprint(problem, settings))
        check_writable(store.path.parent, [store.path.name], overwrite=True)
    found = [_fitted(problem, settings, store, overwrite)]
    if not (given.by_field or given.pixel or given.size) and reaches_edge(
        found[0].modes[0].image().cpu().numpy()
    ):
        found.append(_fitted(*pose(vis, given, _WIDENING)))
    best = min(found, key=lambda each: each.modes[0].fitted.energy)
    return best if given.by_field else best._replace(problem=_without_outliers(best))


def _without_outliers(fitted: Fitted) -> Problem:
    problem, (field, best) = fitted.problem, fitted.modes[0]
    mean = normalised(field(best.samples).value).mean(0, keepdim=True)
    model = problem.transform_on(field.shape[2])(mean).value
    return replace(problem, closures=down_weighted(problem.closures, model, fitted.settings.floor))


def _fitted(
    problem: Problem,
    settings: MovieOptions,
    store: Checkpoint | None = None,
    overwrite: bool = False,
) -> Fitted:
    """Under the field's own prior, the search's best image is refined on the full grid. For any
    other, which needs only starts, a coarse one will do, and rival images are refined too.
    """
    worker, seed = this_worker(), settings.seed
    points = 0 if settings.sample_spectra else HYPERPARAMETERS

    @cache
    def searched() -> list[Approximation]:
        some = problem if settings.by_field else _thinned(problem, settings.floor)
        found = search(some, settings.starts, seed)
        return list(worker.progress("Searching", found, total=settings.starts))

    start = resumed(store.path, store.load, overwrite) if store else None
    start = start or choose(problem, searched())
    steps = schedule(problem, settings.iterations, settings.samples // 2)
    coarse = steps[: -3 - settings.iterations // 3]
    if not settings.by_field and start.done < len(coarse):
        steps = coarse

    def refined(start: Progress, store: Checkpoint | None) -> Mode:
        mean, remaining = start.mean.to(problem.like), range(start.done, len(steps))
        fits = refine(problem, mean, steps, seed, points, start.done)
        for done in worker.progress("Fitting", remaining, total=len(steps), initial=start.done):
            if store and worker.leads:
                store.save(Progress(mean, done, start.agreement))
            mean = (fitted := next(fits)).mean
        return Mode(problem.model(steps[-1].size).field, fitted)

    modes = [refined(start, store)]
    if not settings.by_field:
        modes += [refined(Progress(x.mean, 0, 0.0), None) for x in rivals(problem, searched())]
    return Fitted(problem, settings, alike(modes), start.agreement)


def _thinned(problem: Problem, floor: float) -> Problem:
    """With so few of its times that a search is quick."""
    vis, layout = problem.closures.vis, problem.layout
    if (stride := len(vis) // _ROWS_SEARCHED) < 2:
        return problem
    kept = np.unique(columns(vis)[0], return_inverse=True)[1] % stride == 0
    layout = replace(layout, frame=layout.frame[kept], band=layout.band[kept])
    return replace(problem, closures=form_closures(vis[kept], floor), layout=layout)


def _fingerprint(problem: Problem, settings: MovieOptions) -> str:
    vis, layout = problem.closures.vis, problem.layout
    hashed = vis.u, vis.v, vis.vis, vis.weight, layout.frame, layout.band
    unhashed = {"flux", "ring_reach", "prior"}
    return fingerprint_of(settings.identity(_ALWAYS_HASHED, unhashed), hashed)
