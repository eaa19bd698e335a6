"""Whitened closure residuals of model visibilities (the data terms of equation 27)."""

import warnings

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from scoreimg.vlbi.closures import Closures
from scoreimg.vlbi.linear import Linearised


class ClosureResiduals:
    """Maps visibilities (batch, rows) to residuals whose squares sum to χ².

    A phase that misses by Δ has the residual exp(iΔ) − 1, which does not wrap. The result lists
    the amplitudes, the phases' imaginary parts, then their real parts.
    """

    def __init__(self, closures: Closures, like: Tensor) -> None:
        amplitude, phase = closures.amplitude, closures.phase
        self.counts = len(amplitude), len(phase)
        self._inverse_data = torch.complex(
            like.new_tensor((1 / closures.vis.vis).real),
            like.new_tensor((1 / closures.vis.vis).imag),
        )
        self._close = _Sparse([amplitude.matrix, phase.matrix, phase.matrix], like)
        self._whiten = _Sparse([amplitude.whitener, phase.whitener, phase.whitener], like)

    def __call__(self, vis: Tensor) -> Linearised:
        def close(log: Tensor) -> Tensor:
            return self._close(torch.cat([log.real, log.imag, log.imag], 1))

        ratio = vis * self._inverse_data
        closed = close(torch.complex(ratio.abs().log(), ratio.angle()))
        amplitude, phase, _ = closed.split([*self.counts, self.counts[1]], 1)
        sin, cos, inverse = phase.sin(), phase.cos(), 1 / vis
        slope = torch.cat([torch.ones_like(amplitude), cos, -sin], 1)

        def pull(residual: Tensor) -> Tensor:
            real, *imag = self._close.transposed(slope * self._whiten.transposed(residual)).chunk(
                3, 1
            )
            return torch.complex(real, imag[0] + imag[1]) * inverse.conj()

        return Linearised(
            self._whiten(torch.cat([amplitude, sin, cos - 1], 1)),
            lambda change: self._whiten(slope * close(change * inverse)),
            pull,
        )

    def per_closure(self, residual: Tensor) -> tuple[Tensor, Tensor]:
        """One signed residual for each amplitude and each phase, in standard deviations."""
        amplitude, imag, real = residual.split([*self.counts, self.counts[1]], -1)
        return amplitude, torch.hypot(imag, real).copysign(imag)


class _Sparse:
    """A block-diagonal matrix that acts on the rows of a batch."""

    def __init__(self, blocks: list[sparse.csr_array], like: Tensor) -> None:
        matrix = sparse.block_diag(blocks)
        self._matrix, self._transpose = (
            _to_torch(each.tocsr(), like) for each in (matrix, matrix.T)
        )

    def __call__(self, batch: Tensor) -> Tensor:
        return (self._matrix @ batch.T.contiguous()).T

    def transposed(self, batch: Tensor) -> Tensor:
        return (self._transpose @ batch.T.contiguous()).T


def _to_torch(matrix: sparse.csr_array, like: Tensor) -> Tensor:
    rows, columns = (
        torch.from_numpy(each.astype(np.int32)) for each in (matrix.indptr, matrix.indices)
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        values = torch.from_numpy(matrix.data)
        return torch.sparse_csr_tensor(rows, columns, values, matrix.shape).to(like)
