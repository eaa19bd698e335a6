"""From visibilities to posterior samples."""

import logging
import time
from dataclasses import replace
from typing import Any

import torch

from scoreimg.analysis.fit import check_fit
from scoreimg.errors import ScoreimgError
from scoreimg.hardware import best_device
from scoreimg.options.imaging import MOST_SAMPLE_PIXELS, ImagingOptions, SamplingOptions
from scoreimg.planning.plan import Plan, make_plan
from scoreimg.posterior.draw import Sampler, draw
from scoreimg.posterior.gridding import grid
from scoreimg.posterior.paper import PADDING, PaperSampler
from scoreimg.posterior.tilted import TiltedSampler
from scoreimg.priors.prior import Prior
from scoreimg.priors.store import load_prior
from scoreimg.products.posterior import Posterior
from scoreimg.visibilities.table import Visibilities

log = logging.getLogger(__name__)

_PLAN = (
    "%(visibilities)d visibilities (%(dropped_rows)d dropped), with %(noise_scale).3g times the "
    "noise that their weights say\n%(size)d² pixels of %(pixel_mas).3g mas: a field of "
    "%(field_arcsec).3g arcsec; flux scale %(flux_scale_jy).3g Jy/pixel"
)


def sample_posterior(vis: Visibilities, **options: Any) -> Posterior:
    """Draw images from the posterior. `options` are those of `ImagingOptions`."""
    settings = ImagingOptions.of(**options)
    start = time.perf_counter()
    prior = load_prior(settings.prior)
    plan = make_plan(vis, settings)
    log.info(_PLAN, plan.summary())
    if settings.samples * plan.sky.size**2 > MOST_SAMPLE_PIXELS:
        most = MOST_SAMPLE_PIXELS // plan.sky.size**2
        raise ScoreimgError(f"samples = {settings.samples}: at most {most} fit at this size")
    device = best_device()
    sampler = make_sampler(plan, prior, settings, device)
    drawn = draw(sampler, settings.samples, plan.sky.size, settings.seed, device)
    samples = drawn.mul_(plan.flux_scale_jy).numpy()
    run = {
        "settings": settings.model_dump(mode="json") | {"steps": sampler.steps},
        "prior": prior.card,
        "device": device.type,
        "seconds": time.perf_counter() - start,
    }
    posterior = Posterior(samples, plan, check_fit(samples, plan), run)
    log.log(
        logging.WARNING if posterior.fit.disagreements else logging.INFO, "\n".join(posterior.notes)
    )
    return posterior


def make_sampler(
    plan: Plan, prior: Prior, settings: SamplingOptions, device: torch.device
) -> Sampler:
    """A sampler of images in units of the plan's flux scale."""
    if settings.method == "paper":
        gridded = grid(plan.vis, replace(plan.sky, size=PADDING * plan.sky.size))
        return PaperSampler(gridded, plan.flux_scale_jy, prior, device, settings.steps)
    likelihood = plan.likelihood.in_units_of(plan.flux_scale_jy)
    return TiltedSampler(likelihood, prior, device, settings.steps)
