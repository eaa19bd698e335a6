"""Draw skies, observe them, sample, and ask whether the error bars held."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from scoreimg.analysis.coverage import calibration, measure, trial_fields
from scoreimg.instrument.field import Field
from scoreimg.instrument.simulation import beam_of, simulated
from scoreimg.options.imaging import ImagingOptions, PlanOptions
from scoreimg.options.simulation import CoverageOptions, FaultOptions
from scoreimg.pipelines.closure_trials import closure_trials
from scoreimg.pipelines.continuum import make_sampler
from scoreimg.pipelines.cube import sampled_cube
from scoreimg.pipelines.plan import pose
from scoreimg.pipelines.simulate import coverage_of, observed_line, pixel_for
from scoreimg.pipelines.still import needs_closures
from scoreimg.pipelines.stored_runs import under_its_prior
from scoreimg.pipelines.trials import Outcome, Trials, source_of_skies
from scoreimg.planning.observation import Observation
from scoreimg.posterior.draw import draw
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.rotating import rotating_source
from scoreimg.priors.store import load_prior
from scoreimg.products.coverage import Coverage
from scoreimg.runtime.batches import Advance, complete
from scoreimg.runtime.files import fingerprint_of
from scoreimg.runtime.journal import Journal
from scoreimg.runtime.memory import check_memory
from scoreimg.sky import MAS, Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.workers import alone, this_worker

log = logging.getLogger(__name__)

_DEFAULT_SIZE, _DEFAULT_PEAK_SIGMA = 64, 10
_BYTES_A_SAMPLE_PIXEL = 32
_ALWAYS_HASHED = (
    *("samples", "method", "steps", "seed", "truths", "size", "pixel", "peak", "like", "array"),
    *("longest_baseline", "wavelength", "declination", "hours", "noise"),
)


def coverage(
    *, checkpoint: str | Path | None = None, overwrite: bool = False, **options: Any
) -> Coverage:
    """Test a prior and a method on a coverage. `options` are those of `CoverageOptions`.

    Finished trials are kept in the file `checkpoint`, and a stopped run resumes from it;
    `overwrite` lets it replace that of another run.
    """
    settings = CoverageOptions.of(**options)
    stated = coverage_of(settings)

    def tested(settings: CoverageOptions, prior: LearnedPrior | None, trials: Trials) -> Coverage:
        return _tested(settings, stated, prior, trials, checkpoint, overwrite)

    if settings.movie or (
        settings.like and settings.method == "tilted" and _is_vlbi(stated, settings)
    ):
        own = settings.for_vlbi()
        prior = None if own.prior == "field" else load_prior(own.prior)
        return tested(own, prior, closure_trials(stated, own, prior))
    return under_its_prior(
        lambda prior, _: tested(settings, prior, _trials(stated, settings, prior)), settings
    )


def _is_vlbi(vis: Visibilities, settings: CoverageOptions) -> bool:
    options = PlanOptions.of(gains=settings.gains)
    return needs_closures(Observation(vis, options), options)


def _trials(stated: Visibilities, settings: CoverageOptions, prior: LearnedPrior) -> Trials:
    device = this_worker().device
    vis, sky, peak = _observation(stated, settings, prior)
    needed = _BYTES_A_SAMPLE_PIXEL * settings.samples * sky.size**2
    check_memory(needed, "choose a smaller --size or fewer --samples")
    draw_sky = source_of_skies(settings.truths, prior, sky.size)

    planning = PlanOptions.of(gains=settings.gains if settings.method == "tilted" else "off")
    planned = settings.faults or vis.pointings_deg is not None or settings.spectral_index
    gain = beam_of(vis).gain(sky.east_rad, sky.north_rad[:, None])

    def trial(rng: Generator, advance: Advance) -> Outcome:
        truth, other = peak * draw_sky(rng), peak * draw_sky(rng)
        data = simulated(truth, sky, vis, rng, settings, settings.spectral_index)
        if planned:
            problem = pose(Observation(data, planning), planning, prior, Field(sky, vis.target))
            quadratic, rows = problem.quadratic, problem.rows()
        else:
            quadratic, rows = Quadratic.of([data], sky), iter([data])
        estimate, scale = ridge_estimate(quadratic)
        sampler = make_sampler(rows, sky, quadratic, scale, prior, settings, device)
        seed = int(rng.integers(2**62))
        samples = scale * draw(sampler, range(settings.samples), sky.size, seed, device, advance)
        chi2, images = float(quadratic.chi2(samples).mean()), samples.numpy()
        if planned:
            images = problem.finished(images, seed, range(settings.samples)).images
        truth, other = gain * truth, gain * other
        quantities = measure(truth, images, estimate, other, rng)
        error = np.linalg.norm(images.mean(0) - truth) / np.linalg.norm(truth)
        return quantities, chi2, error

    def cube_trial(rng: Generator, advance: Advance) -> Outcome:
        """Local fluxes are those of one channel near the middle. The total is the line's."""
        truth, other = (peak * rotating_source(rng, sky.size, settings.channels) for _ in range(2))
        given = settings.model_dump(include={"samples", "steps", "gains"})
        grid = {"size": sky.size, "pixel": f"{sky.pixel_rad}rad", "east": "0mas", "north": "0mas"}
        imaging = ImagingOptions.of(cube=True, seed=int(rng.integers(2**62)), **given, **grid)
        data = observed_line(truth, sky, vis, rng, settings)
        with alone():
            cube = sampled_cube(data, imaging, prior, None, False)
        channel = round(rng.uniform(0.35, 0.65) * (settings.channels - 1))
        own = beam_of(vis).labelled(data[settings.channels - 1 - channel :: settings.channels])
        estimate = ridge_estimate(Quadratic.of([own], sky)).image
        images = gain * cube.samples[:, channel]
        found = measure(gain * truth[channel], images, estimate, gain * other[channel], rng)
        found["total flux"] = np.r_[truth.sum(), cube.line_flux_jy_kms / cube.width_kms][:, None]
        error = np.linalg.norm(cube.mean - truth) / np.linalg.norm(truth)
        advance(1)
        return found, cube.summary()["fit"]["chi2"], error

    return Trials(cube_trial if settings.cube else trial, sky, peak, _noise_jy(vis, settings))


def _tested(
    settings: CoverageOptions,
    stated: Visibilities,
    prior: LearnedPrior | None,
    planned: Trials,
    checkpoint: str | Path | None,
    overwrite: bool,
) -> Coverage:
    one, sky, peak, noise_jy = planned
    record = np.dtype([*trial_fields(settings.samples), ("chi2", "<f8"), ("error", "<f8")])

    def trial(indices: range, advance: Advance) -> np.ndarray:
        quantities, chi2, error = one(
            np.random.default_rng([settings.seed, indices.start]), advance
        )
        return np.array([(*quantities.values(), chi2, error)], record)

    chosen = settings.identity(
        _ALWAYS_HASHED, {"trials", "prior", "gains", *FaultOptions.model_fields}
    )
    chosen += f"{settings.faults} {settings.gains}" if settings.faults else ""
    weights = prior.weights if prior else []
    fingerprint = fingerprint_of(chosen, [stated.u, stated.v, stated.weight, *weights])
    with this_worker().opening_a_run():
        journal = Journal(record, settings.trials, checkpoint, fingerprint, overwrite)
    complete(journal, trial, 1, "Trials")
    trials = journal.whole()
    run = {
        "median_chi2": float(np.median(trials["chi2"])),
        "worst_chi2": float(trials["chi2"].max()),
        "median_relative_error": float(np.median(trials["error"])),
        "size": sky.size,
        "pixel_mas": sky.pixel_rad / MAS,
        "peak_jy": peak,
        "point_source_noise_jy": noise_jy,
        "settings": settings.model_dump(mode="json"),
    }
    result = Coverage(calibration(list(trials), noise_jy), run)
    log.info(result.calibration.verdict)
    return result


def _noise_jy(vis: Visibilities, settings: CoverageOptions) -> float:
    beams, images = beam_of(vis).beams, settings.channels if settings.cube else 1
    return (vis.weight.sum() / images * (beams.depth if beams else 1)) ** -0.5


def _observation(
    vis: Visibilities, settings: CoverageOptions, prior: LearnedPrior
) -> tuple[Visibilities, Sky, float]:
    """The coverage with honest weights, the grid, and the skies' peak in Jy/pixel."""
    if not settings.like:
        size, centre = settings.size or _DEFAULT_SIZE, vis.target
        sky = Sky(size, settings.pixel or pixel_for(vis, size), centre.ra_deg, centre.dec_deg)
        return vis, sky, settings.peak or _DEFAULT_PEAK_SIGMA * _noise_jy(vis, settings)
    given = settings.model_dump(include={"pixel", "size"})
    options = PlanOptions.of(**given, noise_scale=1 if settings.noise else None)
    plan = pose(Observation(vis, options), options, prior).plan
    return plan.noise.applied_to(vis), plan.sky, settings.peak or plan.flux_scale_jy
