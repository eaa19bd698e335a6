"""Averages that no station gains bring near a fitted image, as after a loss of coherence."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from scoreimg.vlbi.closures import Closures, form_closures
from scoreimg.vlbi.likelihood import ClosureResiduals

_OUTLIER_CHI2 = 16.0  # noise reaches it in one average of 3,000 at most
_ROUNDS = 4  # An outlier shows in its neighbours too, until it is down-weighted.


def down_weighted(closures: Closures, model: Tensor, floor: float) -> Closures:
    """`model` holds the image's visibilities, (1, row)."""
    for _ in range(_ROUNDS):
        residuals, vis = ClosureResiduals(closures, model.real)(model), closures.vis
        # The gradient in a row's logarithm is what the best gains leave of it, over its variance.
        pull = (residuals.pull(residuals.value) * model.conj())[0].cpu().numpy()
        excess = np.abs(pull) ** 2 * closures.variance / _OUTLIER_CHI2
        if excess.max() < 1:
            break
        variance = closures.variance * excess.clip(min=1) - floor**2
        closures = form_closures(replace(vis, weight=1 / (variance * np.abs(vis.vis) ** 2)), floor)
    return closures
