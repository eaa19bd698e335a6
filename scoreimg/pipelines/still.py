"""One image from VLBI data, whose station gains may be anything."""

import time
from collections import Counter
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.constants import speed_of_light
from torch import Tensor

from scoreimg.analysis.fit import CHECKED_SAMPLES, check_fit
from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.instrument.gain_terms import BY_INTERVAL
from scoreimg.instrument.model import Instrument
from scoreimg.options.imaging import ImagingOptions, PlanOptions
from scoreimg.options.movie import MovieOptions
from scoreimg.options.reading import ReadingOptions
from scoreimg.pipelines.closure_fit import fit
from scoreimg.pipelines.continuum import finished, journal_for
from scoreimg.pipelines.movie_problem import averaged
from scoreimg.pipelines.redrawing import BATCH, Redrawer
from scoreimg.planning.observation import Observation
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.priors.prior import LearnedPrior
from scoreimg.products.plan import Plan
from scoreimg.products.posterior import Posterior
from scoreimg.runtime.batches import Advance, complete
from scoreimg.selfcal.samples import GainSamples
from scoreimg.selfcal.solver import GainSolver
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import dirty, observed
from scoreimg.vlbi.align import overlaid

_VLBI_M = 5e5
_LEAST_DETECTED = 0.6  # of the scan averages. Fainter sources are phase-referenced.
_WIDEST_BAND = 1.25  # the highest frequency over the lowest
_ITERATIONS = 15  # It learns no spectrum in time.
_COHERENT = 0.7  # the mean cosine of the phase errors
_GAIN_WIDTHS = np.array([0.5, 2.0])  # so wide that closures alone decide
_MOST_SOLVES, _SOLVED = 50, 0.01
_NEEDS_PHASES = ("east", "north", "point", "total_flux", "spectral_index")


def needs_closures(observation: Observation, options: PlanOptions) -> bool:
    """Whether these are VLBI data that are strong enough to calibrate on."""
    vis = observation.preview
    if options.gains == "off" or vis.frequency_hz is None or vis.time_mjd is None:
        return False
    if (
        len(vis.stations[0]) < 4
        or (vis.baseline * speed_of_light / vis.frequency_hz).max() < _VLBI_M
    ):
        return False
    rows, usual = averaged(_whole(observation), MovieOptions.of()), MovieOptions.of()
    return bool(np.mean(np.abs(rows.vis) * np.sqrt(rows.weight) > usual.min_snr) > _LEAST_DETECTED)


def still_options(**options: Any) -> MovieOptions:
    """Those of a movie of one plane."""
    return MovieOptions.of(**options, frame="1e6d", iterations=_ITERATIONS, band_width=_WIDEST_BAND)


class Still:
    """The closures of some data, the field's fit to them, and the grid."""

    @torch.inference_mode()
    def __init__(self, observation: Observation, options: PlanOptions, seed: int = 0) -> None:
        vis = _whole(observation)
        _check(vis, options)
        vis = replace(vis, weight=vis.weight / (options.noise_scale or 1) ** 2)
        given = still_options(seed=seed, **options.model_dump(include={"pixel", "size"}))
        self.problem, settings, self.modes, _ = fit(vis, given)
        rows, sky = self.problem.closures.vis, self.problem.layout.sky
        variance = 1 / rows.weight + (settings.floor * np.abs(rows.vis)) ** 2
        # The averages are taken as instants, at the centre of a flat sky.
        self.rows = replace(rows, weight=1 / variance, w=None, resolutions={})
        self.observation = Observation(self.rows, ReadingOptions.of())
        self.observation.paths = observation.paths
        self.reference = self.modes[0].image(sky.size)
        self.notes = [
            f"VLBI: the image rests on the closures of {len(rows)} averages over scans, each with "
            f"{settings.floor:.0%} added to its error. Baselines within a site are left out."
        ]
        if len(self.modes) > 1:
            self.notes.append(
                f"{len(self.modes)} different images fit alike. The samples hold them all."
            )
        self.field = self._placed(sky)

    def in_jy(self, skies: Tensor) -> np.ndarray:
        """On the reference, and for a mean gain of 1."""
        images = overlaid(skies, self.reference, self.problem.layout.blur).cpu().numpy()
        scales = mean_gain(observed(images, self.field.sky, self.rows), self.rows)
        return images * scales[:, None, None].astype(np.float32)

    def plan(self, image: np.ndarray | None = None) -> tuple[Plan, Quadratic, GainSolver]:
        """With the gains that suit an image in Jy/pixel, or else the field's."""
        image = self.in_jy(self.reference[None])[0] if image is None else image
        observation, field = self.observation, self.field
        instrument = Instrument(observation.frequency_hz)
        solver = GainSolver(observation.preview, observation.schedule)
        solver.widen(BY_INTERVAL, _GAIN_WIDTHS)
        _solve(solver, instrument.ideal(field, image, solver.rows))
        instrument = replace(instrument, gains=solver.gains)
        quadratic = Quadratic.of([instrument.of_image(field, solver.calibrated)], field.sky)
        noise = quadratic.total_weight**-0.5, quadratic.diagonal.rsqrt().numpy()
        counts, peak = Counter(rows=len(self.rows)), float(image.max())
        plan = Plan(observation, field, instrument, counts, *noise, peak, self.notes, True)
        return plan, quadratic, solver

    def _placed(self, sky: Sky) -> Field:
        """Where the phases put the source, if they are calibrated."""
        rows, wide = self.rows, Sky(4 * sky.size, sky.pixel_rad)
        phases = rows.vis / observed(self.reference.cpu().numpy(), sky, rows)
        match = dirty(phases / np.abs(phases) / len(rows), wide, rows)
        if match.max() < _COHERENT:
            self.notes.append(
                "The phases are not calibrated, so the source is centred, with no astrometry."
            )
            return Field(sky, rows.target)
        y, x = np.unravel_index(match.argmax(), match.shape)
        target = rows.target.moved(*(offset := (float(wide.east_rad[x]), float(wide.north_rad[y]))))
        return Field(replace(sky, ra_deg=target.ra_deg, dec_deg=target.dec_deg), target, offset)


def sampled_still(
    observation: Observation,
    settings: ImagingOptions,
    prior: LearnedPrior,
    checkpoint: str | Path | None,
    extend: str | Path | None,
    overwrite: bool,
) -> Posterior:
    start, still = time.perf_counter(), Still(observation, settings, settings.seed)
    drawn = journal_for(still.plan()[0], prior, settings, checkpoint, extend, overwrite)
    redraw = Redrawer(still.problem, still.modes, prior, settings.seed, settings.steps)

    def sample(indices: range, advance: Advance) -> np.ndarray:
        skies = torch.stack([each.sky for each in redraw(indices, lambda: advance(0))])
        advance(1)
        return still.in_jy(skies)

    complete(drawn, sample, BATCH, "Sampling")
    (plan, quadratic, solver), first = still.plan(drawn.mean), drawn.whole()[:CHECKED_SAMPLES]
    models = plan.instrument.ideal(plan.field, first, solver.rows)
    gains = GainSamples.drawn(solver, np.transpose([_solve(copy(solver), x) for x in models]))
    seen = plan.observation, plan.field, plan.instrument, quadratic
    checked = check_fit(*seen, drawn.mean, first, gains, False, None)
    run = {"settings": settings.model_dump(mode="json"), "modes": len(still.modes)}
    return finished(drawn, gains, [], None, plan, quadratic, checked, prior, settings, run, start)


def mean_gain(models: np.ndarray, rows: Visibilities) -> np.ndarray:
    """Of each model (..., row)."""
    return np.exp(np.log(np.abs(rows.vis / models)).mean(-1))


def _solve(solver: GainSolver, model: np.ndarray) -> np.ndarray:
    """Phases that may be anything need many of Newton's steps."""
    for _ in range(_MOST_SOLVES):
        before = solver.log
        solver.solve(model[None], {})
        if np.abs(solver.log - before).max() < _SOLVED:
            break
    return solver.gains.values


def _whole(observation: Observation) -> Visibilities:
    return Visibilities.concatenate(list(observation.chunks()))


def _check(vis: Visibilities, options: PlanOptions) -> None:
    if given := [name for name in _NEEDS_PHASES if getattr(options, name) not in (None, ())]:
        flag = given[0].replace("_", "-")
        raise ScoreimgError(
            f"VLBI data are imaged from their closures, which take no --{flag}; "
            "if they are calibrated, add --gains off"
        )
    assert vis.frequency_hz is not None
    if vis.frequency_hz.max() > _WIDEST_BAND * vis.frequency_hz.min():
        raise ScoreimgError("closures do not align two bands, so image each by itself")
