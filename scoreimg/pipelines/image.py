"""From visibilities to posterior samples."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scoreimg.analysis.fit import check_fit
from scoreimg.errors import ScoreimgError, reading
from scoreimg.files import check_fingerprint, fingerprint_of
from scoreimg.journal import Advance, Journal
from scoreimg.memory import check_memory
from scoreimg.options.imaging import (
    ImagingOptions,
    PlanOptions,
    SamplingOptions,
)
from scoreimg.planning.observation import Data
from scoreimg.planning.plan import Plan, make_plan
from scoreimg.posterior.draw import Sampler, batch_size, draw
from scoreimg.posterior.gridding import grid
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.paper import PADDING, PaperSampler
from scoreimg.posterior.sampler import TiltedSampler
from scoreimg.priors.prior import LearnedPrior, Prior
from scoreimg.priors.store import load_prior
from scoreimg.products.fits import read_samples
from scoreimg.products.posterior import Posterior
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.workers import this_worker

log = logging.getLogger(__name__)

_COPIED_AT_ONCE = 32
_BYTES_A_HELD_DATUM, _BYTES_A_THREAD_AND_PIXEL = 120, 1000
_PLAN = (
    "%(visibilities)d visibilities (%(dropped_rows)d dropped), with %(noise_scale).3g times the "
    "noise that their weights say\n%(size)d² pixels of %(pixel_mas).3g mas: a field of "
    "%(field_arcsec).3g arcsec; flux scale %(flux_scale_jy).3g Jy/pixel"
)


def inspect(data: Data, **options: Any) -> Plan:
    """What imaging would take from the data. `options` are those of `PlanOptions`."""
    return make_plan(data, PlanOptions.of(**options))


def sample_posterior(
    data: Data,
    *,
    checkpoint: str | Path | None = None,
    extend: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Posterior:
    """Draw images from the posterior, given Visibilities or the paths of files to stream.

    `options` are those of `ImagingOptions`. Given a file `checkpoint`, the samples are kept there
    and not in memory, and a stopped run resumes from it; `overwrite` lets it replace that of
    another run. `extend` names a saved result of this run, whose samples become the first.
    """
    settings, worker = ImagingOptions.of(**options), this_worker()
    start, device = time.perf_counter(), worker.device
    prior = load_prior(settings.prior)
    plan = make_plan(data, settings)
    sky, flux_jy = plan.sky, plan.flux_scale_jy
    log.info(_PLAN, plan.summary())
    needed = _BYTES_A_THREAD_AND_PIXEL * min(worker.threads, settings.samples) * sky.size**2
    check_memory(needed, "choose a smaller --size, or set OMP_NUM_THREADS=1")
    if settings.save_visibilities or settings.method == "paper":
        remedy = "--save-visibilities and --method paper hold all the data, so average them first"
        check_memory(_BYTES_A_HELD_DATUM * plan.likelihood.count, remedy)
    image = np.dtype(("<f4", (sky.size, sky.size)))
    fingerprint = _fingerprint(plan, prior, settings)
    drawn = Journal(image, settings.samples, checkpoint, fingerprint, overwrite)
    if extend and worker.leads:
        _take_over(Path(extend, "samples.fits"), drawn)
    if len(drawn):
        log.info("%d of %d samples are already drawn", len(drawn), settings.samples)
    chunks = plan.prepared_chunks()
    sampler = make_sampler(chunks, sky, plan.likelihood, flux_jy, prior, settings, device)

    def sample(indices: range, advance: Advance) -> np.ndarray:
        apparent = flux_jy * draw(sampler, indices, sky.size, settings.seed, device, advance)
        return apparent.numpy() / plan.primary_beam

    batch = min(batch_size(sky.size, device), math.ceil(settings.samples / worker.count))
    drawn.complete(sample, batch, "Sampling")
    fit = check_fit((block * plan.primary_beam for block in drawn.blocks()), plan)
    run = {
        "settings": settings.model_dump(mode="json") | {"steps": sampler.steps},
        "prior": prior.card,
        "device": device.type,
        "seconds": time.perf_counter() - start,
    }
    posterior = Posterior(drawn, plan, fit, run)
    log.log(logging.WARNING if fit.disagreements else logging.INFO, "\n".join(posterior.notes))
    return posterior


def _fingerprint(plan: Plan, prior: LearnedPrior, settings: ImagingOptions) -> str:
    """Of the inputs, since what is computed from them rounds differently on each machine."""
    chosen = settings.model_dump_json(exclude={"samples", "prior", "save_visibilities"})
    vis = plan.observation.preview
    return fingerprint_of(
        f"{chosen} {plan.likelihood.count} {plan.sky.size} {vis.target}",
        [vis.u, vis.v, vis.vis, vis.weight, *prior.weights],
    )


def _take_over(path: Path, drawn: Journal) -> None:
    stored = read_samples(path)
    with reading(path, "posterior samples"):
        check_fingerprint(stored.fingerprint, drawn.fingerprint)
        if len(stored.samples) > drawn.wanted:
            raise ScoreimgError(f"already holds {len(stored.samples)}; --samples is the new total")
    for index in range(len(drawn), len(stored.samples), _COPIED_AT_ONCE):
        drawn.append(stored.samples[index : index + _COPIED_AT_ONCE])


def make_sampler(
    chunks: Iterable[Visibilities],
    sky: Sky,
    likelihood: Likelihood,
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
    return TiltedSampler(likelihood.in_units_of(flux_jy), prior, device, settings.steps)
