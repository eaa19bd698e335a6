"""From visibilities to posterior samples of a line's channels."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from scoreimg.analysis.resolution import fit_beam
from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.instrument.gains import without_gains
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import NoiseModel
from scoreimg.lines.channels import Lines
from scoreimg.lines.choice import Choice, chosen
from scoreimg.lines.field import field_of
from scoreimg.lines.likelihood import Channels
from scoreimg.lines.noise import ChannelNoise
from scoreimg.lines.planes import Planes
from scoreimg.lines.windows import Spectra, spectra_in
from scoreimg.options.imaging import ImagingOptions
from scoreimg.pipelines.continuum import sampled
from scoreimg.planning.observation import Data, Observation
from scoreimg.posterior.draw import draw
from scoreimg.posterior.quadratic import Quadratic, cycles_of
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sampler import DiffusionSampler
from scoreimg.priors.diffusion import Streams
from scoreimg.priors.prior import LearnedPrior
from scoreimg.products.cube import Cube
from scoreimg.products.posterior import Posterior
from scoreimg.runtime.batches import Advance, complete
from scoreimg.runtime.files import fingerprint_of
from scoreimg.runtime.journal import Journal
from scoreimg.runtime.memory import check_memory
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed
from scoreimg.workers import alone, this_worker

log = logging.getLogger(__name__)

_BYTES_A_PIXEL = 3000
_EMPTY_SPACING = 1.8  # of the levels


def sampled_cube(
    data: Data,
    settings: ImagingOptions,
    prior: LearnedPrior,
    checkpoint: Path | None,
    overwrite: bool,
) -> Cube:
    start, worker, observation = time.perf_counter(), this_worker(), Observation(data, settings)
    lines = Lines.of(observation, thorough=True)
    choice = chosen(lines, settings)
    if settings.line_free:
        choice = chosen(lines := lines.given(settings.line_free, choice.rest_hz), settings)
    own = continuum_checkpoint(checkpoint) if checkpoint and worker.leads else None
    with alone():  # Every worker needs it.
        continuum = _continuum(observation, lines, settings, prior, own, overwrite)
    channels = _channels(observation, lines, choice, continuum, settings)
    field, notes = field_of(channels, observation.beam, settings)
    check_memory(_BYTES_A_PIXEL * field.sky.size**2, "choose a smaller --size")
    sampler = _ChannelSampler(channels, field, observation, continuum, prior, settings)
    log.info(
        "%d channels, of which %d may hold the line, on %d² pixels",
        *(choice.axis.length, channels.line.sum(), field.sky.size),
    )
    record = np.dtype(("<f4", (settings.samples + 1, field.sky.size, field.sky.size)))
    vis, named = observation.preview, settings.identity((), {"prior"})
    fingerprint = fingerprint_of(
        f"{named} {field.sky.size} {field.sky.pixel_rad:.6g} {field.centre!r} {choice.axis.length}",
        [vis.u, vis.v, vis.vis, vis.weight, channels.line, *prior.weights],
    )
    with worker.opening_a_run():
        drawn = Journal(record, choice.axis.length, checkpoint, fingerprint, overwrite, 2)
    complete(drawn, sampler.entry, 1, "Channels")
    run = {
        "settings": settings.model_dump(mode="json"),
        "prior": prior.card,
        "device": worker.device.type,
        "seconds": time.perf_counter() - start,
    }
    deepest = sampler.quadratic(int(np.argmax(channels.planes.weight / channels.noise.variance)))
    beam = fit_beam(deepest.beams.sum(0).numpy())
    sensitivity = deepest.diagonal.rsqrt().numpy() / sampler.gain
    notes = [*choice.notes, *notes, *vis.remarks, *observation.beam.notes(field)]
    cube = Cube(
        drawn, choice.axis, choice.rest_hz, channels.line, channels.noise, field, beam, sensitivity,
        continuum, observation, notes, run,
    )  # fmt: skip
    log.log(logging.WARNING if cube.misfits else logging.INFO, "\n".join(cube.notes))
    return cube


def continuum_checkpoint(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.continuum")


def _continuum(
    observation: Observation,
    lines: Lines,
    settings: ImagingOptions,
    prior: LearnedPrior,
    checkpoint: Path | None,
    overwrite: bool,
) -> Posterior | None:
    if not lines.is_free(observation.preview).any():
        return None
    return sampled(
        lines.left_out_of(observation), settings, prior, False, checkpoint, None, overwrite
    )


def _channels(
    observation: Observation,
    lines: Lines,
    choice: Choice,
    continuum: Posterior | None,
    settings: ImagingOptions,
) -> Channels:
    tuning, axis = choice.tuning, choice.axis
    if len({window.frame for window in tuning.windows}) > 1:
        frames = " and ".join(sorted({x.frame or "unknown" for x in tuning.windows}))
        raise ScoreimgError(f"the files' spectral frames are {frames}; convert them to LSRK")
    weights = by_channel = NoiseModel()
    if continuum:
        learned, model = continuum.plan.noise, continuum.model
        weights = NoiseModel(by_window=learned.by_window, by_antenna=learned.by_antenna)
        usual = np.median([*learned.by_channel.values()] or 1)
        by_channel = NoiseModel(by_channel={hz: x / usual for hz, x in learned.by_channel.items()})

    def modelled(spectra: Spectra) -> tuple[Visibilities, np.ndarray]:
        rows, heads = spectra.rows, spectra.rows[spectra.starts]
        rows = replace(rows, weight=rows.weight / weights.variance(heads)[spectra.number])
        if not continuum:
            return rows, 0 * rows.vis
        if gains := model.instrument.gains:
            rows = without_gains(rows, *(x[spectra.number] for x in gains.log(heads)))
        return rows, model.instrument.ideal(model.field, model.image, rows)

    def trust(rows: Visibilities) -> np.ndarray:
        return lines.is_free(rows) * by_channel.mended(rows).weight / rows.weight

    chunks = map(observation.claimed.mended, observation.chunks())
    planes = Planes(
        (x for chunk in chunks for x in spectra_in(chunk, tuning)), axis, modelled, trust
    )
    found = np.cumsum(np.r_[0, lines.found[tuning].line])
    first, last = (tuning.axis.nearest(axis.hz + x * axis.step_hz) for x in (0.45, -0.45))
    line = (found[last + 1] > found[first]) & (planes.weight > 0)
    return Channels(planes, ChannelNoise.of(planes, line, settings.noise_scale), line)


class _ChannelSampler:
    def __init__(
        self,
        channels: Channels,
        field: Field,
        observation: Observation,
        continuum: Posterior | None,
        prior: LearnedPrior,
        settings: ImagingOptions,
    ) -> None:
        self.channels, self.field, self.prior, self.settings = channels, field, prior, settings
        self.gain, self.sharing = observation.beam.correction(field), channels.sharing(field)
        self.background = torch.from_numpy(
            continuum.model.on(field) if continuum else 0.0 * self.gain
        )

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
        streams = tuple(self.channels.streams(channel, self.sharing))
        return self._drawn(Quadratic.of([rows], field.sky), streams, 1.0, advance) - background

    def _empty(self, channel: int, advance: Advance) -> torch.Tensor:
        """What hides in the noise is smooth, so pixels twice as wide will do, and fewer levels."""
        sky, rows = self.field.sky, Instrument().of_image(self.field, self.channels.alone(channel))
        streams = ((channel + 1, 1.0),)
        if sky.size % 4 or sky.size < 64:
            return self._drawn(Quadratic.of([rows], sky), streams, _EMPTY_SPACING, advance)
        coarse = replace(sky, size=sky.size // 2, pixel_rad=2 * sky.pixel_rad)
        quadratic = Quadratic.of([rows[cycles_of(rows, sky) < coarse.size / 2]], coarse)
        images = np.zeros((self.settings.samples, sky.size, sky.size), np.float32)
        images[:, ::2, ::2] = self._drawn(quadratic, streams, _EMPTY_SPACING, advance)
        spread = np.outer([1, 2, 1], [1, 2, 1])[None] / 16
        return torch.from_numpy(ndimage.convolve(images, spread, mode="constant"))

    def _drawn(
        self, quadratic: Quadratic, streams: Streams, spacing: float, advance: Advance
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
            streams,
        )
