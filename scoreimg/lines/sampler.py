"""Draw the samples of one channel."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import ndimage

from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument, Model
from scoreimg.lines.likelihood import Channels
from scoreimg.lines.linked import LinkedNoise
from scoreimg.options.imaging import SamplingOptions
from scoreimg.posterior.draw import draw
from scoreimg.posterior.quadratic import Quadratic, cycles_of
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sampler import DiffusionSampler
from scoreimg.priors.prior import LearnedPrior
from scoreimg.runtime.batches import Advance
from scoreimg.visibilities.transform import observed
from scoreimg.workers import this_worker

_EMPTY_SPACING = 1.8  # of the levels


class ChannelSampler:
    def __init__(
        self,
        channels: Channels,
        field: Field,
        gain: np.ndarray,
        continuum: Model | None,
        prior: LearnedPrior,
        settings: SamplingOptions,
    ) -> None:
        self.channels, self.field, self.prior, self.settings = channels, field, prior, settings
        self.gain, self.sharing = gain, channels.sharing(field)
        # A mode of the field spans about a cycle to each side.
        self.unseen_cycles = channels.planes.heads.baseline.min() * field.sky.field_rad - 0.5
        self.background = torch.from_numpy(continuum.on(field) if continuum else 0.0 * self.gain)

    def quadratic(self, channel: int) -> Quadratic:
        """Of the channel's own data."""
        return Quadratic.of(
            [Instrument().of_image(self.field, self.channels.alone(channel))], self.field.sky
        )

    def entry(self, numbers: range, advance: Advance) -> np.ndarray:
        """One channel's samples, its residual image, its noise and its χ²."""
        channel, size = numbers.start, self.field.sky.size
        if not self.channels.planes.weight[channel]:
            return np.full((1, (self.settings.samples + 1) * size**2 + 2), np.nan)
        images = (self._bright if self.channels.line[channel] else self._empty)(channel, advance)
        own = self.quadratic(channel)
        parts = [images.numpy() / self.gain, own.dirty_image(images.mean(0)).numpy()]
        extras = own.total_weight**-0.5, float(own.chi2(images).mean())
        return np.concatenate([*(x.ravel() for x in parts), extras])[None]

    def _bright(self, channel: int, advance: Advance) -> torch.Tensor:
        """Where it absorbs, the prior sees the line together with enough of the continuum."""
        field, background = self.field, self.channels.absorbed(channel) * self.background
        rows = Instrument().of_image(field, self.channels.shared(channel, field, self.sharing))
        if background.any():
            rows = replace(rows, vis=rows.vis + observed(background.numpy(), field.sky, rows))
        streams = self.channels.streams(channel, self.sharing)
        return self._drawn(Quadratic.of([rows], field.sky), streams, 1.0, advance) - background

    def _empty(self, channel: int, advance: Advance) -> torch.Tensor:
        """What hides in the noise is smooth, so pixels twice as wide will do, and fewer levels."""
        sky, rows = self.field.sky, Instrument().of_image(self.field, self.channels.alone(channel))
        streams = {channel + 1: 1.0}
        if sky.size % 4 or sky.size < 64:
            return self._drawn(Quadratic.of([rows], sky), streams, _EMPTY_SPACING, advance)
        coarse = replace(sky, size=sky.size // 2, pixel_rad=2 * sky.pixel_rad)
        quadratic = Quadratic.of([rows[cycles_of(rows, sky) < coarse.size / 2]], coarse)
        images = np.zeros((self.settings.samples, sky.size, sky.size), np.float32)
        images[:, ::2, ::2] = self._drawn(quadratic, streams, _EMPTY_SPACING, advance)
        spread = np.outer([1, 2, 1], [1, 2, 1])[None] / 16
        return torch.from_numpy(ndimage.convolve(images, spread, mode="constant"))

    def _drawn(
        self, quadratic: Quadratic, streams: dict[int, float], spacing: float, advance: Advance
    ) -> torch.Tensor:
        settings, device, peak_jy = (
            self.settings,
            this_worker().device,
            ridge_estimate(quadratic).peak,
        )
        sampler = DiffusionSampler(quadratic, peak_jy, self.prior, device, settings.steps, spacing)
        return peak_jy * draw(
            sampler,
            range(settings.samples),
            quadratic.size,
            settings.seed,
            device,
            advance,
            partial(LinkedNoise, streams, self.unseen_cycles),
        )
