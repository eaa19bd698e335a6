"""How the correlated field changes in time and frequency, apart from the sky that it changes."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from scoreimg.vlbi.field import HYPERPARAMETERS, Field
from scoreimg.vlbi.linear import Linearised


@dataclass(frozen=True)
class Variation:
    """Maps one vector of excitations to the log of each plane over the mean of those with data.

    About their geometric mean, faint sky could grow without bound, and a fit would run away.
    """

    field: Field
    spectra: Tensor
    """The hyperparameters, which are held."""

    def __call__(self, excitation: Tensor) -> Linearised:
        field = self.field(torch.cat([self.spectra, excitation])[None])
        log = _level(field.value)
        shares = log.softmax(1)

        def push(v: Tensor) -> Tensor:
            change = _level(field.push(pad(v, (HYPERPARAMETERS, 0))))
            return change - (shares * change).sum(1, keepdim=True)

        def pull(w: Tensor) -> Tensor:
            return field.pull(_level(w - shares * w.sum(1, keepdim=True)))[:, HYPERPARAMETERS:]

        return Linearised(log - _log_mean(log), push, pull)

    def at(self, frame: np.ndarray, band: np.ndarray, excitation: Tensor) -> Tensor:
        """On any planes."""
        if not len(excitation):
            return steady(excitation).value[0]
        latent = torch.cat([self.spectra, excitation])[None]
        log, with_data = (_level(x(latent).value) for x in (self.field.at(frame, band), self.field))
        return (log - _log_mean(with_data))[0]


def steady(excitation: Tensor) -> Linearised:
    """The variation of a still image, which has no excitations."""
    nothing = excitation.new_zeros(1, 1, 1, 1)
    return Linearised(nothing, lambda v: nothing, lambda w: w.new_zeros(len(w), 0))


def _level(log: Tensor) -> Tensor:
    """The data leave each plane's flux free."""
    return log - log.mean((2, 3), keepdim=True)


def _log_mean(log: Tensor) -> Tensor:
    return log.logsumexp(1, keepdim=True) - math.log(log.shape[1])
