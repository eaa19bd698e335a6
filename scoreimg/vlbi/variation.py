"""How the correlated field changes in time and frequency, apart from the sky that it changes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from scoreimg.vlbi.field import HYPERPARAMETERS, Field
from scoreimg.vlbi.linear import Linearised


@dataclass(frozen=True)
class Variation:
    """Maps one vector of excitations to the field, less its mean over the planes that hold data."""

    field: Field
    spectra: Tensor
    """The hyperparameters, which are held."""

    def __call__(self, excitation: Tensor) -> Linearised:
        field = self.field(torch.cat([self.spectra, excitation])[None])
        return Linearised(
            _about_mean(field.value),
            lambda v: _about_mean(field.push(pad(v, (HYPERPARAMETERS, 0)))),
            lambda w: field.pull(_about_mean(w))[:, HYPERPARAMETERS:],
        )

    def at(self, frame: np.ndarray, band: np.ndarray, excitation: Tensor) -> Tensor:
        """On any planes."""
        if not len(excitation):
            return steady(excitation).value[0]
        latent = torch.cat([self.spectra, excitation])[None]
        return self.field.at(frame, band)(latent).value[0] - self.field(latent).value[0].mean(0)


def steady(excitation: Tensor) -> Linearised:
    """The variation of a still image, which has no excitations."""
    nothing = excitation.new_zeros(1, 1, 1, 1)
    return Linearised(nothing, lambda v: nothing, lambda w: w.new_zeros(len(w), 0))


def _about_mean(planes: Tensor) -> Tensor:
    return planes - planes.mean(1, keepdim=True)
