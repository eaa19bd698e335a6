"""The metric I + JᵀJ at one point, inverted through the small matrix I + JJᵀ (Woodbury)."""

import torch
from torch import Tensor

from scoreimg.cg import conjugate_gradients
from scoreimg.errors import ScoreimgError
from scoreimg.vlbi.linear import Linearised

_BLOCK, _LARGEST_RANK = 32, 768
_CACHE_NUMBERS = 2**20
_NEGLIGIBLE = 0.1  # an eigenvalue
_MISFIT = 0.05
"""The error allowed in a sample, in standard deviations of the posterior."""
_SHRINK_LIMIT = 1e-5 - 1
"""Shrinking a direction further could, in single precision, turn its sign."""


class Metric:
    """Holds the leading eigenpairs of JJᵀ: data constrain few directions, however many pixels."""

    def __init__(self, model: Linearised, dimension: int, generator: torch.Generator) -> None:
        self._model, self._dimension, self._generator = model, dimension, generator
        self._data = model.value.shape[1]
        self.batch = max(_CACHE_NUMBERS // (dimension + 16 * self._data), 1)
        """How many vectors to take at once: on a processor, so few that they stay in its cache."""
        if model.value.is_cuda:
            self.batch *= 32
        self._values, self._vectors = self._nystrom()

    @property
    def constrained(self) -> Tensor:
        """(direction, datum): orthonormal sums of the data, which hold all that they can tell."""
        return self._vectors[self._values > _NEGLIGIBLE]

    def draw(self, count: int, share: slice = slice(None)) -> Tensor:
        """Samples of N(0, (I + JᵀJ)⁻¹): prior draws, conditioned on draws of the noise.

        Those outside `share` are left at zero, for other workers to fill in.
        """
        model = self._model

        def precondition(w: Tensor) -> Tensor:
            shrink = (1 + self._values[0]) / (1 + self._values)
            return w + (w @ self._vectors.T * (shrink - 1).clamp(min=_SHRINK_LIMIT)) @ self._vectors

        prior, noise = (self._normal(count, n)[share] for n in (self._dimension, self._data))
        samples = prior.new_zeros(count, self._dimension)
        if not len(prior):
            return samples
        stiffest = float(1 + self._values[-1])
        # Where rounding would show along the stiffest direction, a second solve removes it.
        solves = 1 if stiffest * torch.finfo(noise.dtype).eps < _MISFIT else 2
        for v, w in zip(prior.split(self.batch), noise.split(self.batch), strict=True):
            for _ in range(solves):
                solved = conjugate_gradients(
                    lambda w: w + model.push(model.pull(w)),
                    w - model.push(v),
                    precondition,
                    steps=200,
                    # Measured in the preconditioner's norm, which hides errors in stiff directions.
                    atol=_MISFIT / stiffest**0.5,
                )
                v += model.pull(solved)
                w -= solved
        samples[share] = prior
        return samples

    def precondition(self, v: Tensor) -> Tensor:
        """(I + JᵀJ/c)⁻¹v, for the metric averaged over samples.

        Samples are stiff in directions that the mean is not, so only the eigenvalues above c, the
        middle of their logarithmic range, are worth flattening.
        """
        level = torch.maximum(self._values[-1].sqrt(), 100 * self._values[0]).clamp(min=1)
        along = self._model.push(v) @ self._vectors.T / (self._values + level)
        return v - self._model.pull(along @ self._vectors)

    def _nystrom(self) -> tuple[Tensor, Tensor]:
        """Probe JJᵀ with more random vectors until they reach eigenvalues below 1."""
        model = self._model
        probes = images = model.value.new_zeros(0, self._data, dtype=torch.float64)
        while True:
            new = self._normal(
                min(max(_BLOCK, len(probes) // 2), self._data - len(probes)), self._data
            )
            parts = [model.push(model.pull(part)) for part in new.split(self.batch)]
            probes, images = torch.cat([probes, new]), torch.cat([images, *parts])
            if not images.isfinite().all():
                raise ScoreimgError("the fit diverged; try another --seed, or a larger --floor")
            weight, turn = torch.linalg.eigh(probes @ images.T)
            rounding = torch.finfo(new.dtype).eps * weight[-1] + 1e-30
            root = (turn / weight.clamp(min=rounding).sqrt()).T @ images
            values, turn = torch.linalg.eigh(root @ root.T)
            values = values.clamp(min=1e-12 * values[-1] + 1e-30)
            if values[0] < _NEGLIGIBLE or len(probes) >= min(self._data, _LARGEST_RANK):
                return values.to(new), ((turn / values.sqrt()).T @ root).to(new)

    def _normal(self, *shape: int) -> Tensor:
        like = self._model.value
        return torch.randn(shape, generator=self._generator, dtype=like.dtype).to(like.device)
