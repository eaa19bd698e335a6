"""What planning hands to sampling, and what becomes of the sampler's images."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreimg.instrument.gain_terms import AMPLITUDE, WINDOW
from scoreimg.instrument.points import differences, inner
from scoreimg.planning.search import Peak
from scoreimg.planning.spectrum import Lever, calibration_error
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.sources import (
    changes_before_sources,
    drawn_changes,
    source_changes,
    with_own_points,
)
from scoreimg.products.plan import Plan
from scoreimg.products.sources import Listed, SpectralIndex
from scoreimg.selfcal.gauge import Gauge, moved, ungauged
from scoreimg.selfcal.rounds import SelfCalibration
from scoreimg.selfcal.samples import GainSamples
from scoreimg.visibilities.table import Visibilities

_POINT_STREAM = 2  # beside each sample's own, and its gauge's


class Parts(NamedTuple):
    """Of samples of the sky as the dishes see it."""

    images: np.ndarray
    points: np.ndarray
    """(sample, point): the fluxes of those within the field, which `images` lack."""


@dataclass(frozen=True)
class Problem:
    """What sampling needs."""

    plan: Plan
    quadratic: Quadratic
    """Of the sky as the dishes see it, in Jy/pixel."""
    selfcal: SelfCalibration | None
    """Where any gain is free."""
    rows: Callable[[], Iterator[Visibilities]]
    """Passes over what `quadratic` was made of."""
    gauge: Gauge | None
    beyond: Peak | None
    """The residual's extreme in the rest of the primary beam, where that was searched."""
    lever: Lever | None
    """Where the spectral index is free."""

    def index(self, images: np.ndarray, gains: GainSamples | None) -> SpectralIndex | None:
        """Given the first few `finished` images, and the gains that go with them."""
        if not self.lever:
            return None
        plan, rows = self.plan, self.plan.noise.applied_to(self.plan.observation.preview)
        means, variance = changes_before_sources(self.quadratic, plan.field, self._drawn(images))
        response = self.lever.response(
            rows, plan.instrument.ideal(plan.field, images.mean(0), rows)
        )
        mean, variance = plan.instrument.spectral_index + means.mean(), variance + means.var(ddof=1)
        window_error = 0.0
        if gains and plan.instrument.gains:  # They may have taken up a part of the slope.
            slopes = (
                response
                @ gains.terms.slots_of(rows)[AMPLITUDE]
                @ gains.terms.sums
                @ gains.values.real
            )
            mean, variance = mean + slopes.mean(), variance + slopes.var(ddof=1)
            window_error = plan.instrument.gains.widths[AMPLITUDE, WINDOW]
        overall = calibration_error(rows, response, window_error)
        return SpectralIndex(float(mean), float(variance**0.5), overall)

    def finished(self, images: np.ndarray, seed: int, indices: range) -> Parts:
        """From the sampler's images of these numbers."""
        field, nuisance = self.plan.field, self.quadratic.nuisance
        points, whole = np.zeros((len(images), len(inner(field)))), images
        if points.size and nuisance:
            rngs = (np.random.default_rng([seed, index, _POINT_STREAM]) for index in indices)
            changes = drawn_changes(nuisance, len(field.sources), images, rngs)
            fluxes, units = np.transpose([(x.flux_jy, x.unit_jy) for x in field.sources])
            points += (fluxes + units * changes[..., 0])[:, inner(field)]
            whole = images + differences(field, changes)
        if gauge := self.gauge:
            amounts = [gauge.amounts(x, seed, n) for x, n in zip(whole, indices, strict=True)]
            images = np.array(list(map(moved, images, amounts, strict=True)), np.float32)
            points *= np.exp(np.array(amounts)[:, :1])
        return Parts(images, points)

    def listed(self, images: np.ndarray, seed: int) -> tuple[list[Listed], np.ndarray]:
        """The sources beside the first few `finished` images; and those images with what each asks
        of the points beyond their listed values.
        """
        field, nuisance, gauge = self.plan.field, self.quadratic.nuisance, self.gauge
        if not (field.sources and nuisance):
            return [], images
        drawn = self._drawn(images)
        means, variances = source_changes(nuisance, len(field.sources), drawn)
        if gauge:
            whole = enumerate(drawn + differences(field, means))
            amounts = np.array([gauge.amounts(x, seed, n) for n, x in whole])[:, None]
            fluxes = np.array([x.flux_jy / x.unit_jy for x in field.sources])
            means[..., 0] = (fluxes + means[..., 0]) * np.exp(amounts[..., 0]) - fluxes
            free = np.array([[not x.fixed] for x in field.sources])
            means[..., 1:3] += field.sky.pixel_rad * amounts[..., 1:] * free
        each, mean = (
            zip(field.sources, means.swapaxes(0, 1), variances, strict=True),
            images.mean(0),
        )
        return [Listed.of(*x, self.plan, mean) for x in each], with_own_points(field, images, means)

    def _drawn(self, images: np.ndarray) -> np.ndarray:
        """`finished` images, as the sampler gave them."""
        return np.array([ungauged(x, self.quadratic) for x in images]) if self.gauge else images
