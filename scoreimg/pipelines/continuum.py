"""From visibilities to posterior samples of one image."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scoreimg.analysis.fit import CHECKED_SAMPLES, Fit, check_fit
from scoreimg.analysis.restoring import Restorer
from scoreimg.errors import ScoreimgError, reading
from scoreimg.instrument.points import inner, painted
from scoreimg.options.imaging import ImagingOptions, ProductOptions, SamplingOptions
from scoreimg.pipelines.plan import pose
from scoreimg.planning.observation import Observation
from scoreimg.posterior.draw import Sampler, batch_size, draw
from scoreimg.posterior.paper.gridding import grid
from scoreimg.posterior.paper.sampler import PADDING, PaperSampler
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.sampler import DiffusionSampler
from scoreimg.priors.prior import LearnedPrior, Prior
from scoreimg.products.fits import read_samples
from scoreimg.products.plan import Plan
from scoreimg.products.posterior import Posterior
from scoreimg.products.sources import Listed, SpectralIndex
from scoreimg.runtime.batches import Advance, complete
from scoreimg.runtime.files import check_fingerprint, fingerprint_of
from scoreimg.runtime.journal import Journal
from scoreimg.runtime.memory import check_memory
from scoreimg.selfcal.gauge import ungauged
from scoreimg.selfcal.samples import DRAWS, GainSamples
from scoreimg.sky import Sky
from scoreimg.visibilities.ms_writer import check_writable_as_ms
from scoreimg.visibilities.table import Visibilities
from scoreimg.workers import this_worker

log = logging.getLogger(__name__)

_COPIED_AT_ONCE, _KEPT_AT_ONCE = 32, 8
_LEAST_THERMAL = 0.9  # of the scatter
_BYTES_A_HELD_ROW, _BYTES_A_THREAD_AND_PIXEL = 300, 1000
_ALWAYS_HASHED = (
    *("method", "steps", "seed", "pixel", "size", "noise_scale", "flux_scale", "spectral_index"),
    *("field", "spw", "column", "uv_unit", "frequency", "dish", "phase_centre"),
)
_PLAN = (
    "%(visibilities)d visibilities (%(dropped_rows)d dropped), with %(noise_scale).3g times the "
    "noise that their weights say\n%(size)d² pixels of %(pixel_mas).3g mas: a field of "
    "%(field_arcsec).3g arcsec; flux scale %(flux_scale_jy).3g Jy/pixel"
)


def sampled(
    observation: Observation,
    settings: ImagingOptions,
    prior: LearnedPrior,
    released: bool,
    checkpoint: str | Path | None,
    extend: str | Path | None,
    overwrite: bool,
) -> Posterior:
    worker = this_worker()
    start, device = time.perf_counter(), worker.device
    if settings.save_calibrated:
        check_writable_as_ms(observation.preview)
    problem = pose(observation, settings, prior, released=released)
    plan, quadratic = problem.plan, problem.quadratic
    sky, flux_jy = plan.sky, plan.flux_scale_jy
    log.info(_PLAN, plan.summary())
    needed = _BYTES_A_THREAD_AND_PIXEL * min(worker.threads, settings.samples) * sky.size**2
    check_memory(needed, "choose a smaller --size, or set OMP_NUM_THREADS=1")
    if settings.save_visibilities or settings.method == "paper":
        remedy = "--save-visibilities and --method paper hold all the data, so average them first"
        check_memory(_BYTES_A_HELD_ROW * plan.counts["rows"], remedy)
    drawn = journal_for(plan, prior, settings, checkpoint, extend, overwrite)
    # Errors that no model has lie on empty sky too, and short steps there would not fit them.
    unmodelled = plan.noise.thermal < _LEAST_THERMAL
    own = prior.with_routine(empty=1) if unmodelled else prior
    sampler = make_sampler(problem.rows(), sky, quadratic, flux_jy, own, settings, device)

    def sample(indices: range, advance: Advance) -> np.ndarray:
        apparent = flux_jy * draw(sampler, indices, sky.size, settings.seed, device, advance)
        images, points = problem.finished(apparent.numpy(), settings.seed, indices)
        return _entries((images + painted(plan.field, points)) / plan.primary_beam, points)

    most = settings.samples if device.type == "cuda" else _KEPT_AT_ONCE
    each = math.ceil(settings.samples / worker.count / worker.threads)
    batch = min(batch_size(sky.size, device), each, most)
    complete(drawn, sample, batch, "Sampling")
    mean, first = (plan.primary_beam * x for x in (drawn.mean, drawn.whole()[:DRAWS]))
    points = drawn.extras()
    mean -= painted(plan.field, points.mean(0))
    first -= painted(plan.field, points[:DRAWS])
    listed, first = problem.listed(first, settings.seed)
    field = replace(plan.field, sources=tuple(each.source for each in listed))
    gains = problem.selfcal.samples(field, first) if problem.selfcal else None
    index, instrument = problem.index(first, gains), plan.instrument
    if index and not gains:
        instrument = replace(instrument, spectral_index=index.mean)
    fit = check_fit(
        plan.observation,
        field,
        instrument,
        quadratic,
        ungauged(mean, quadratic) if gains else mean,
        first[:CHECKED_SAMPLES],
        gains,
        settings.gains == "off",
        problem.beyond,
    )
    run = {"settings": settings.model_dump(mode="json") | {"steps": sampler.steps}}
    return finished(drawn, gains, listed, index, plan, quadratic, fit, prior, settings, run, start)


def journal_for(
    plan: Plan,
    prior: LearnedPrior,
    settings: ImagingOptions,
    checkpoint: str | Path | None,
    extend: str | Path | None,
    overwrite: bool,
) -> Journal:
    """With any samples that are already drawn."""
    sky, worker = plan.sky, this_worker()
    image = np.dtype(("<f4", (sky.size, sky.size)))
    fingerprint = _fingerprint(plan, prior, settings)
    with worker.opening_a_run():
        extra = len(inner(plan.field))
        drawn = Journal(image, settings.samples, checkpoint, fingerprint, overwrite, extra)
        if extend and worker.leads:
            _take_over(Path(extend, "samples.fits"), drawn, sky)
    if len(drawn):
        log.info("%d of %d samples are already drawn", len(drawn), settings.samples)
    return drawn


def finished(
    drawn: Journal,
    gains: GainSamples | None,
    listed: list[Listed],
    index: SpectralIndex | None,
    plan: Plan,
    quadratic: Quadratic,
    fit: Fit,
    prior: LearnedPrior,
    settings: ImagingOptions,
    run: dict[str, Any],
    start: float,
) -> Posterior:
    seconds = time.perf_counter() - start
    run = run | {"prior": prior.card, "device": this_worker().device.type, "seconds": seconds}
    restorer = Restorer.of(quadratic.beams.sum(0).numpy(), plan.sky.pixel_rad, settings)
    dirty = quadratic.dirty_image().numpy()
    posterior = Posterior(drawn, gains, listed, index, plan, restorer, dirty, fit, run)
    log.log(logging.WARNING if fit.disagreements else logging.INFO, "\n".join(posterior.notes))
    return posterior


def _fingerprint(plan: Plan, prior: LearnedPrior, settings: ImagingOptions) -> str:
    """Of the inputs, since what is computed from them rounds differently on each machine."""
    given = settings.model_copy(update={"spectral_index": settings.spectral_index or 0.0})
    chosen = given.identity(
        _ALWAYS_HASHED, {"samples", "prior", "gains", *ProductOptions.model_fields}
    )
    if plan.instrument.gains or plan.observation.has_wild_rows or not plan.plain:
        # The grid then hangs on computed values, and samples on two grids must never mix.
        chosen += f" {bool(plan.instrument.gains)} {plan.sky.pixel_rad:.6g} {plan.field.centre!r}"
    if found := sum(source.found for source in plan.field.sources):
        chosen += f" {found} points"
    if plan.instrument.spectral_index != given.spectral_index:
        chosen += " index"
    if not plan.beam.is_standard:
        chosen += f" {plan.primary_beam.mean():.3f}"
    vis = plan.observation.preview
    return fingerprint_of(
        f"{chosen} {2 * plan.counts['rows']} {plan.sky.size} {vis.target}",
        [vis.u, vis.v, vis.vis, vis.weight, *prior.weights],
    )


def _take_over(path: Path, drawn: Journal, sky: Sky) -> None:
    stored = read_samples(path)
    with reading(path, "posterior samples"):
        check_fingerprint(stored.fingerprint, drawn.fingerprint)
        if not np.allclose(astuple(stored.sky), astuple(sky), rtol=1e-9, atol=0):
            raise ScoreimgError("is on another grid than these data now get; start again")
        if len(stored.samples) > drawn.wanted:
            raise ScoreimgError(f"already holds {len(stored.samples)}; --samples is the new total")
    for index in range(len(drawn), len(stored.samples), _COPIED_AT_ONCE):
        some = slice(index, index + _COPIED_AT_ONCE)
        drawn.append(_entries(stored.samples[some], stored.points[some]))


def _entries(samples: np.ndarray, points: np.ndarray) -> np.ndarray:
    """As the journal holds them."""
    return np.hstack([samples.reshape(len(samples), -1), points], dtype=np.float32)


def make_sampler(
    chunks: Iterable[Visibilities],
    sky: Sky,
    quadratic: Quadratic,
    flux_jy: float,
    prior: Prior,
    settings: SamplingOptions,
    device: torch.device,
) -> Sampler:
    """A sampler of images in units of `flux_jy` a pixel."""
    if settings.method == "paper":
        gridded = grid(
            Visibilities.concatenate(list(chunks)), replace(sky, size=PADDING * sky.size)
        )
        return PaperSampler(gridded, flux_jy, prior, device, settings.steps)
    return DiffusionSampler(quadratic, flux_jy, prior, device, settings.steps)
