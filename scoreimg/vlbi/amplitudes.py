"""What the amplitudes say beyond their closures, as far as their calibration can be trusted.

Closures hardly tell a sharp source from a blurred one, as station gains mimic the difference. So
the gains' amplitudes get a prior: each station has an error by scan and one by night, of the sizes
that a first image shows. The flux of each frame stays free.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from torch import Tensor

from scoreimg.visibilities.table import DAY_S
from scoreimg.vlbi.closures import Closures
from scoreimg.vlbi.likelihood import ClosureResiduals
from scoreimg.vlbi.linear import Linearised, beside
from scoreimg.vlbi.scans import NIGHT_GAP_DAYS, SCAN_GAP_S, columns, runs, split_by

_LEAST_WIDTHS = (0.05, 0.1)  # by scan and by night
_FREE = 3.0
_MOST_GAINS, _STEPS = 1000, 8


class AmplitudeResiduals:
    """Maps visibilities (batch, row) to white residuals, independent of the closures'."""

    def __init__(self, closures: Closures, frame: np.ndarray, model: Tensor) -> None:
        """`model` holds the first image's visibilities."""
        vis, weight = closures.vis, closures.variance**-0.5
        time_mjd, _, stations = columns(vis)
        scan, night = runs(time_mjd, SCAN_GAP_S / DAY_S), runs(time_mjd, NIGHT_GAP_DAYS)
        count = stations.max() + 1
        one_hot = np.eye(count)[stations[0]] + np.eye(count)[stations[1]]
        scans, sums = split_by(scan), []
        for rows in scans[:: 1 + len(scans) * count // _MOST_GAINS]:
            span = linalg.orth(weight[rows, None] * one_hot[rows])
            sums.append(np.zeros((span.shape[1], len(vis))))
            sums[-1][:, rows] = span.T * weight[rows]
        white = np.vstack(sums)

        def terms(*keys: np.ndarray) -> np.ndarray:
            unit = sparse.eye_array(max(map(np.max, keys)) + 1, format="csr")
            return np.sum([white @ unit[each] for each in keys], 0)

        by_kind = [terms(*(each * count + stations)) for each in (scan, night)]
        fluxes, design = _FREE * terms(frame), np.hstack(by_kind)
        kind = np.repeat([0, 1], [each.shape[1] for each in by_kind])
        group = kind * count + np.hstack([np.arange(x.shape[1]) % count for x in by_kind])
        seen = white @ np.log(np.abs(model.cpu().numpy() / vis.vis))
        variance = np.full(len(group), 0.3**2)
        for _ in range(_STEPS):  # MacKay's fixed point of the evidence
            covariance = np.eye(len(white)) + fluxes @ fluxes.T + design * variance @ design.T
            root = linalg.cholesky(covariance, lower=True)
            own, data = (linalg.solve_triangular(root, x, lower=True) for x in (design, seen))
            found, expected = (np.bincount(group, x) for x in ((data @ own) ** 2, (own**2).sum(0)))
            variance *= (found / (expected + 1e-30))[group]
            variance = variance.clip(np.square(_LEAST_WIDTHS)[kind], _FREE**2)
        self._whiten = model.real.new_tensor(linalg.solve_triangular(root, white, lower=True))
        self._log_data = model.real.new_tensor(np.log(np.abs(vis.vis)))

    def __call__(self, vis: Tensor) -> Linearised:
        inverse, log = 1 / vis, vis.abs().log() - self._log_data
        return Linearised(
            (log - log.mean(1, keepdim=True)) @ self._whiten.T,
            lambda change: (change * inverse).real @ self._whiten.T,
            lambda residual: residual @ self._whiten * inverse.conj(),
        )


def with_amplitudes(
    closures: Closures, frame: np.ndarray, model: Tensor
) -> Callable[[Tensor], Linearised]:
    """The residuals of the closures, and then those of the amplitudes."""
    closed, amplitudes = (
        ClosureResiduals(closures, model.real),
        AmplitudeResiduals(closures, frame, model),
    )
    return lambda vis: beside(closed(vis), amplitudes(vis))
