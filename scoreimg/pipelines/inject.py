"""Add points to the user's data, and ask the search for points to find them."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from scoreimg.instrument.field import Field
from scoreimg.instrument.points import MARGIN_PIXELS
from scoreimg.instrument.source import Source
from scoreimg.options.injection import InjectionOptions
from scoreimg.pipelines.image import continua
from scoreimg.pipelines.plan import pose
from scoreimg.planning.observation import Data, Observation
from scoreimg.planning.points import finest_detail, with_points
from scoreimg.priors.store import load_prior
from scoreimg.products.recovery import POINT, SIGMAS, Recovery
from scoreimg.runtime.batches import Advance, complete
from scoreimg.runtime.files import fingerprint_of
from scoreimg.runtime.journal import Journal
from scoreimg.selfcal.condenser import Condenser
from scoreimg.workers import this_worker

_APART, _FOUND_WITHIN = 8, 2  # finest details
_TRIES = 20
_TRIAL = np.dtype([("points", POINT, len(SIGMAS))])


def inject(
    data: Data, *, checkpoint: str | Path | None = None, overwrite: bool = False, **options: Any
) -> Recovery:
    """The share of points that imaging would list. `options` are those of `InjectionOptions`.

    Finished trials are kept in the file `checkpoint`, and a stopped run resumes from it.
    """
    settings = InjectionOptions.of(**options)
    prior, observation = load_prior(settings.prior), Observation(data, settings)
    problem = pose(continua(observation, settings)[0], settings, prior)
    plan, field = problem.plan, problem.plan.field
    condenser = Condenser(field, plan.observation.schedule)
    for chunk in problem.rows():
        condenser.add(chunk)
    rows, unit_jy = condenser.table(), float(plan.sensitivity.min())
    finest_rad = finest_detail(field, rows) * field.sky.pixel_rad
    reach_rad = field.sky.field_rad / 2 - (2 + MARGIN_PIXELS) * field.sky.pixel_rad

    def trial(indices: range, advance: Advance) -> np.ndarray:
        rng = np.random.default_rng([settings.seed, indices.start])
        places = _places(field, reach_rad, _APART * finest_rad, rng)
        fluxes = unit_jy * rng.permutation(SIGMAS)
        points = [
            Source(place, flux_jy * float(plan.beam.gain(*place)), point=True)
            for place, flux_jy in zip(places, fluxes, strict=False)
        ]
        vis = rows.vis + replace(field, sources=tuple(points)).outside(rows)
        found = (with_points(field, replace(rows, vis=vis), prior) or field).sources
        record = np.full(1, np.nan, _TRIAL)
        for n, place in enumerate(places):
            near = (x for x in found if math.dist(x.place, place) < _FOUND_WITHIN * finest_rad)
            record["points"][0, n] = fluxes[n], math.dist(place, field.offset), any(near)
        advance(1)
        return record

    named = f"{settings.identity((), {'trials', 'prior'})} {field.sky} {len(field.sources)}"
    preview = observation.preview
    fingerprint = fingerprint_of(named, [preview.u, preview.vis, preview.weight, *prior.weights])
    with this_worker().opening_a_run():
        journal = Journal(_TRIAL, settings.trials, checkpoint, fingerprint, overwrite)
    complete(journal, trial, 1, "Trials")
    points = journal.whole()["points"].ravel()
    return Recovery(points[np.isfinite(points["found"])], reach_rad, plan, settings)


def _places(
    field: Field, reach_rad: float, apart_rad: float, rng: Generator
) -> list[tuple[float, float]]:
    """Even in radius, and apart from each other and from the sources that are known."""
    taken, places = [source.place for source in field.sources], list[tuple[float, float]]()
    for radius in rng.uniform(0, reach_rad, len(SIGMAS)):
        for turn in radius * np.exp(2j * np.pi * rng.random(_TRIES)):
            place = field.offset[0] + turn.real, field.offset[1] + turn.imag
            if all(math.dist(place, other) > apart_rad for other in (*taken, *places)):
                places.append(place)
                break
    return places
