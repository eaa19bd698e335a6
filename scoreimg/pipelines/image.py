"""From visibilities to posterior samples."""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from scoreimg.analysis.fit import check_fit
from scoreimg.errors import ScoreimgError
from scoreimg.hardware import best_device
from scoreimg.options.imaging import (
    MOST_SAMPLE_PIXELS,
    ImagingOptions,
    PlanOptions,
    SamplingOptions,
)
from scoreimg.planning.observation import Data
from scoreimg.planning.plan import Plan, make_plan
from scoreimg.posterior.draw import Sampler, draw
from scoreimg.posterior.gridding import grid
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.paper import PADDING, PaperSampler
from scoreimg.posterior.sampler import TiltedSampler
from scoreimg.priors.prior import Prior
from scoreimg.priors.store import load_prior
from scoreimg.products.posterior import Posterior
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities

log = logging.getLogger(__name__)

_PLAN = (
    "%(visibilities)d visibilities (%(dropped_rows)d dropped), with %(noise_scale).3g times the "
    "noise that their weights say\n%(size)d² pixels of %(pixel_mas).3g mas: a field of "
    "%(field_arcsec).3g arcsec; flux scale %(flux_scale_jy).3g Jy/pixel"
)


def inspect(data: Data, **options: Any) -> Plan:
    """What imaging would take from the data. `options` are those of `PlanOptions`."""
    return make_plan(data, PlanOptions.of(**options))


def sample_posterior(data: Data, **options: Any) -> Posterior:
    """Draw images from the posterior, given Visibilities or the paths of files to stream.

    `options` are those of `ImagingOptions`.
    """
    settings, device = ImagingOptions.of(**options), best_device()
    start = time.perf_counter()
    prior = load_prior(settings.prior)
    plan = make_plan(data, settings)
    sky, flux_jy = plan.sky, plan.flux_scale_jy
    log.info(_PLAN, plan.summary())
    if settings.samples > (most := MOST_SAMPLE_PIXELS // sky.size**2):
        raise ScoreimgError(f"samples = {settings.samples}: at most {most} fit at this size")
    chunks = plan.prepared_chunks()
    sampler = make_sampler(chunks, sky, plan.likelihood, flux_jy, prior, settings, device)
    samples = draw(sampler, settings.samples, sky.size, settings.seed, device).mul_(flux_jy).numpy()
    fit = check_fit(samples, plan)
    samples /= plan.primary_beam
    run = {
        "settings": settings.model_dump(mode="json") | {"steps": sampler.steps},
        "prior": prior.card,
        "device": device.type,
        "seconds": time.perf_counter() - start,
    }
    posterior = Posterior(samples, plan, fit, run)
    log.log(logging.WARNING if fit.disagreements else logging.INFO, "\n".join(posterior.notes))
    return posterior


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
