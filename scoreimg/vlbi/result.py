"""Posterior samples of a movie, and how well they fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scoreimg.options.movie import MovieOptions
from scoreimg.vlbi.align import align
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.fit import Mode
from scoreimg.vlbi.metric import Metric
from scoreimg.vlbi.model import MovieModel, Problem
from scoreimg.vlbi.scans import DAY_S


@dataclass(frozen=True, eq=False)
class SpectrumSamples:
    wavenumber: np.ndarray
    amplitude: np.ndarray
    """(sample, wavenumber)"""


@dataclass(frozen=True, eq=False)
class MovieSamples:
    samples: np.ndarray
    """(sample, band, frame, y, x), aligned, in Jy/pixel."""
    flux_jy: float
    amplitude_residuals: np.ndarray
    """(sample, closure), whitened."""
    phase_residuals: np.ndarray
    mean_movie_chi2: float
    space_spectrum: SpectrumSamples
    """Of the log brightness, against cycles per radian."""
    time_spectrum: SpectrumSamples
    """Against cycles per second."""

    @property
    def chi2(self) -> float:
        """Per closure, averaged over samples."""
        return float(np.mean(np.hstack([self.amplitude_residuals, self.phase_residuals]) ** 2))


def collect(
    problem: Problem,
    mode: Mode,
    movies: Iterable[Tensor],
    settings: MovieOptions,
    generator: torch.Generator,
) -> MovieSamples:
    """`movies` gives each sample's planes. Unless a flux is set, the data's amplitudes give it."""
    prior, flux_jy, size = problem.prior, settings.flux, problem.prior.size
    model, residuals = problem.whole, []
    samples = problem.like.new_empty(settings.samples, prior.bands, prior.frames, size, size)

    for sample, planes in zip(samples, movies, strict=True):
        residuals.append(
            model.residuals(problem.seen(sample.copy_(planes.view_as(sample)))[None]).value
        )
    mean_vis = problem.seen(align(samples, problem.layout.blur).mean(0))[None]
    if flux_jy is None:
        flux_jy = float(np.median(np.abs(problem.closures.vis.vis / _array(mean_vis))))
    amplitude, phase = map(_array, model.residuals.per_closure(torch.cat(residuals)))
    space, time = _spectra(problem, problem.model(mode.field.shape[2]), mode.fitted.mean, generator)
    return MovieSamples(
        samples=_array(samples.mul_(flux_jy)),
        flux_jy=flux_jy,
        amplitude_residuals=amplitude,
        phase_residuals=phase,
        mean_movie_chi2=float(model.residuals(mean_vis).value.square().sum())
        / len(problem.closures),
        space_spectrum=space,
        time_spectrum=time,
    )


def _spectra(
    problem: Problem, model: MovieModel, mean: Tensor, generator: torch.Generator
) -> tuple[SpectrumSamples, SpectrumSamples]:
    """The spectra's own uncertainty, from the metric with the sky marginalised."""
    offsets = Metric(model(mean[None]), len(mean), generator).draw(16)[:, :HYPERPARAMETERS]
    hyper = mean[:HYPERPARAMETERS] + torch.cat([offsets, -offsets])
    mjd, field = problem.layout.mjd, model.field
    period_s = 2 * len(mjd) * DAY_S * (mjd[1] - mjd[0] if len(mjd) > 1 else 1)
    space, time = (
        SpectrumSamples(spectrum.wavenumbers / period, _array(log[:, 1:].exp()))
        for spectrum, period, (log, _) in zip(
            field.spectra,
            (problem.layout.sky.field_rad, period_s),
            field.log_amplitudes(hyper),
            strict=True,
        )
    )
    return space, time


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
