"""Trials of movies and VLBI stills, on the averages that a user's own data give."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from scoreimg.analysis.coverage import measure
from scoreimg.errors import ScoreimgError
from scoreimg.instrument.noise import thermal_noise
from scoreimg.options.movie import MovieOptions
from scoreimg.options.simulation import CoverageOptions
from scoreimg.pipelines.closure_fit import fit
from scoreimg.pipelines.movie import movies_of
from scoreimg.pipelines.movie_problem import pose
from scoreimg.pipelines.still import mean_gain, still_options
from scoreimg.pipelines.trials import Outcome, Trials, source_of_skies
from scoreimg.priors.prior import LearnedPrior
from scoreimg.runtime.batches import Advance
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.align import normalised, overlaid
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.synthetic import miscalibrated
from scoreimg.workers import alone

_AMPLITUDE_ERROR = 0.1


@torch.inference_mode()
def closure_trials(
    like: Visibilities, settings: CoverageOptions, prior: LearnedPrior | None
) -> Trials:
    """Skies change as the field's prior says, and have the data's median signal-to-noise ratio."""
    faults = settings.faults.keys() - {"amplitude_error"}
    if faults or settings.peak or settings.spectral_index or settings.method == "paper":
        raise ScoreimgError(
            "VLBI is tested at the depth of --like and with any phases, so it takes no --peak, "
            "--spectral-index or --method, and no fault but --amplitude-error"
        )
    options = MovieOptions.of if settings.movie else still_options
    chosen = settings.model_dump(include={"samples", "prior", "pixel", "size"})
    problem, usual = pose(like, options(**chosen))
    rows, sky = problem.closures.vis, problem.layout.sky
    chosen |= usual.model_dump(include={"pixel", "size"})
    field = problem.whole.field.at(*problem.planes)
    by_field = settings.truths == "prior" and not prior
    draw_sky = source_of_skies(settings.truths, prior, sky.size)

    def draw(rng: Generator) -> Tensor:
        log = field(problem.like.new_tensor(rng.normal(size=(1, field.dimension)))).value[0]
        if not by_field:
            log += problem.like.new_tensor(draw_sky(rng).clip(0)).log() - log.mean(0)
        return normalised(log)

    @torch.inference_mode()
    def one(rng: Generator, advance: Advance) -> Outcome:
        truth, other = draw(rng), draw(rng)
        signal = problem.seen(truth).cpu().numpy()
        scale = np.median(np.abs(rows.vis)) / np.median(np.abs(signal))
        floor = np.exp(usual.floor * thermal_noise(np.ones(len(rows)), rng))
        data = replace(rows, vis=scale * signal * floor + thermal_noise(rows.weight, rng))
        data = miscalibrated(data, rng, settings.amplitude_error or _AMPLITUDE_ERROR)
        flux = float(mean_gain(signal, data))
        with alone():
            fitted = fit(data, options(**chosen, seed=int(rng.integers(2**62))))
            movies = [x / x.sum((1, 2), keepdim=True) for x in movies_of(fitted, prior)]
        advance(1)
        own, reference = fitted.problem, fitted.modes[0].image(sky.size)
        mjd = own.layout.mjd[rng.choice(own.layout.frame)]
        seen = torch.stack([own.seen(each) for each in movies])
        fluxes = mean_gain(seen.cpu().numpy(), own.closures.vis)
        images = fluxes[:, None, None] * [_frame(own, x, mjd, reference) for x in movies]
        true, unrelated = (flux * _frame(problem, x, mjd, reference) for x in (truth, other))
        estimate = fluxes.mean() * reference.cpu().numpy()
        chi2 = own.whole.residuals(seen).value.square().sum(1).mean() / len(own.closures)
        error = np.linalg.norm(images.mean(0) - true) / np.linalg.norm(true)
        return measure(true, images, estimate, unrelated, rng), float(chi2), error

    return Trials(one, sky, None, float(rows.weight.sum() ** -0.5))


def _frame(problem: Problem, movie: Tensor, mjd: float, reference: Tensor) -> np.ndarray:
    """Closures fix no position, so truth and samples alike are moved onto an image of the data."""
    layout = problem.layout
    bands = movie[np.abs(layout.mjd - mjd).argmin() :: len(layout.mjd)]
    return overlaid(bands.mean(0), reference, layout.blur).cpu().numpy()
