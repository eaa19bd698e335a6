"""From visibilities as stored to those that the image must fit, and back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.planning.grid import Grid
from scoreimg.planning.noise import NoiseModel
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

_FWHM_DISHES = 1.13  # λ/D, as the ALMA Technical Handbook gives it
LEAST_GAIN = 0.1


@dataclass(frozen=True)
class Spectrum:
    """Brightness goes as frequency to the power `index`; images are at `frequency_hz`."""

    frequency_hz: float | None
    index: float = 0.0

    def gain(self, vis: Visibilities) -> np.ndarray | float:
        if not self.index or vis.frequency_hz is None or self.frequency_hz is None:
            return 1.0
        return (vis.frequency_hz / self.frequency_hz) ** self.index

    def removed_from(self, vis: Visibilities) -> Visibilities:
        gain = self.gain(vis)
        return replace(vis, vis=vis.vis / gain, weight=vis.weight * gain**2) if self.index else vis


@dataclass(frozen=True)
class Preparation:
    spectrum: Spectrum
    grid: Grid
    noise: NoiseModel

    def applied_to(self, vis: Visibilities) -> Visibilities:
        """At one frequency, less outside sources, about the image's centre, with true weights."""
        vis = self.spectrum.removed_from(vis)
        if self.grid.outside:
            vis = replace(vis, vis=vis.vis - self._outside(vis))
        return self.noise.applied_to(vis.centred_on(self.grid.centre))

    def model_of(self, apparent: np.ndarray, vis: Visibilities) -> Visibilities:
        """What the stored rows `vis` would be for an image, as the dishes see it, with no noise."""
        seen = replace(
            vis, vis=predict(apparent, self.grid.sky, vis.u, vis.v), target=self.grid.centre
        )
        model = seen.centred_on(vis.target).vis + self._outside(vis)
        return replace(vis, vis=model * self.spectrum.gain(vis))

    def primary_beam(self, vis: Visibilities) -> np.ndarray | float:
        """The dishes' gain on each pixel, or 1 where the data do not tell it."""
        if not (vis.dish_m and self.spectrum.frequency_hz):
            return 1.0
        fwhm = _FWHM_DISHES * speed_of_light / self.spectrum.frequency_hz / vis.dish_m
        (east, north), sky = vis.target.offset_rad(self.grid.centre), self.grid.sky
        distance = np.hypot(sky.east_rad + east, sky.north_rad[:, None] + north)
        return np.maximum(16.0 ** -((distance / fwhm) ** 2), LEAST_GAIN).astype(np.float32)

    def _outside(self, vis: Visibilities) -> np.ndarray | int:
        return sum(patch.visibilities(vis) for patch in self.grid.outside)
