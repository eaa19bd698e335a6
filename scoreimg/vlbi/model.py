"""The movie model: latent vector → log brightness → brightness → visibilities → residuals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from scoreimg.vlbi.closures import Closures
from scoreimg.vlbi.field import Field, FieldPrior
from scoreimg.vlbi.layout import Layout
from scoreimg.vlbi.likelihood import ClosureResiduals
from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.transforms import Transform


def brightness(log: Tensor) -> Linearised:
    """Equation 12, up to a factor for each plane. Closures ignore it, and so does the Jacobian."""
    planes = (log - log.amax((-2, -1), keepdim=True)).exp_()
    return Linearised(planes, lambda change: change.mul_(planes), lambda w: w.mul_(planes))


@dataclass(frozen=True)
class MovieModel:
    field: Field
    transform: Transform
    residuals: ClosureResiduals

    def __call__(self, latent: Tensor) -> Linearised:
        return self.field(latent).then(brightness).then(self.transform).then(self.residuals)


@dataclass(frozen=True)
class Problem:
    """Everything that fixes the posterior."""

    closures: Closures
    layout: Layout
    prior: FieldPrior
    transform: type[Transform]
    like: Tensor
    """Gives the device and the precision."""

    @property
    def planes(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame and the band of every plane of the movie, band by band."""
        band, frame = np.indices((self.prior.bands, self.prior.frames)).reshape(2, -1)
        return frame, band

    @cached_property
    def whole(self) -> MovieModel:
        """On the full grid."""
        return self.model(self.prior.size)

    def seen(self, movie: Tensor) -> Tensor:
        """The visibilities of all the `planes`."""
        field = self.whole.field
        with_data = movie.flatten(0, -3)[field.band * self.prior.frames + field.frame]
        return self.whole.transform(with_data[None]).value[0]

    def model(self, size: int, moving: bool = True, learns: bool = True) -> MovieModel:
        """The model on a grid of `size`, with only those planes that hold data."""
        prior, (frame, band) = self.prior, self._with_data(moving)[0]
        shape = (prior.time_modes, prior.bands, size) if moving else (1, 1, size)
        return MovieModel(
            Field(prior, frame, band, shape, self.like, learns),
            self.transform_on(size, moving),
            ClosureResiduals(self.closures, self.like),
        )

    def transform_on(self, size: int, moving: bool = True) -> Transform:
        sky, vis = self.layout.sky, self.closures.vis
        sky = replace(sky, size=size, pixel_rad=sky.field_rad / size)
        return self.transform(sky, vis.u, vis.v, self._with_data(moving)[1].ravel(), self.like)

    def _with_data(self, moving: bool) -> tuple[np.ndarray, np.ndarray]:
        """The frames and bands of those planes, and the plane of each visibility."""
        keys = np.array([self.layout.frame, self.layout.band]) * moving
        return np.unique(keys, axis=1, return_inverse=True)
