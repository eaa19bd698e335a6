"""From visibilities to posterior samples of a line's channels."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from scoreimg.analysis.restoring import Restorer
from scoreimg.errors import ScoreimgError
from scoreimg.instrument.gains import without_gains
from scoreimg.instrument.noise import NoiseModel
from scoreimg.lines.channels import Lines
from scoreimg.lines.choice import Choice, chosen
from scoreimg.lines.field import field_of
from scoreimg.lines.likelihood import Channels
from scoreimg.lines.noise import ChannelNoise
from scoreimg.lines.planes import Planes
from scoreimg.lines.sampler import ChannelSampler
from scoreimg.lines.windows import Spectra, spectra_in
from scoreimg.options.imaging import ImagingOptions, ProductOptions
from scoreimg.pipelines.continuum import sampled
from scoreimg.planning.observation import Data, Observation
from scoreimg.planning.scatter import Scatter
from scoreimg.priors.prior import LearnedPrior
from scoreimg.products.cube import Cube
from scoreimg.products.posterior import Posterior
from scoreimg.runtime.batches import complete
from scoreimg.runtime.files import fingerprint_of
from scoreimg.runtime.journal import Journal, beside_checkpoint
from scoreimg.runtime.memory import check_memory
from scoreimg.visibilities.bands import between_bands
from scoreimg.visibilities.table import Visibilities
from scoreimg.workers import alone, this_worker

log = logging.getLogger(__name__)

_BYTES_A_PIXEL = 3000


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
        choice = chosen(
            lines := lines.given(settings.line_free, choice.tuning, choice.rest_hz), settings
        )
    observation = _in_the_band_of(choice, observation)
    with alone() as leads:  # Every worker needs it.
        own = beside_checkpoint(checkpoint) if checkpoint and leads else None
        continuum = _continuum(observation, lines, settings, prior, own, overwrite)
    channels = _channels(observation, lines, choice, continuum, settings)
    field, notes = field_of(channels, observation.beam, settings)
    check_memory(_BYTES_A_PIXEL * field.sky.size**2, "choose a smaller --size")
    gain = observation.beam.correction(field)
    sampler = ChannelSampler(
        channels, field, gain, continuum.model if continuum else None, prior, settings
    )
    log.info(
        "%d channels, of which %d may hold the line, on %d² pixels",
        *(choice.axis.length, channels.line.sum(), field.sky.size),
    )
    record = np.dtype(("<f4", (settings.samples + 1, field.sky.size, field.sky.size)))
    vis, named = observation.preview, settings.identity((), {"prior", *ProductOptions.model_fields})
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
    restorer = Restorer.of(deepest.beams.sum(0).numpy(), field.sky.pixel_rad, settings)
    sensitivity = deepest.diagonal.rsqrt().numpy() / gain
    notes = [*choice.notes, *notes, *vis.remarks, *observation.beam.notes(field)]
    cube = Cube(
        drawn,
        choice.axis,
        choice.rest_hz,
        channels.line,
        channels.noise,
        field,
        restorer,
        sensitivity,
        continuum,
        observation,
        notes,
        run,
    )
    log.log(logging.WARNING if cube.misfits else logging.INFO, "\n".join(cube.notes))
    return cube


def _in_the_band_of(choice: Choice, observation: Observation) -> Observation:
    if not (hz := between_bands(observation.preview)):
        return observation
    return observation.between(*((0, hz) if choice.axis.first_hz < hz else (hz, np.inf)))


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


def _noise_of_the_faintest(observation: Observation) -> NoiseModel:
    """The scatter about zero, in the half of the channels that hold least."""
    rows = observation.screened
    assert rows.frequency_hz is not None
    chi2 = rows.weight * np.abs(rows.vis) ** 2
    channel = np.unique(rows.frequency_hz, return_inverse=True)[1]
    power = np.bincount(channel, chi2) / np.bincount(channel)
    faint = (power <= np.median(power))[channel]
    scatter = Scatter(rows[faint])
    return scatter.fitted(observation.claimed, chi2[faint], np.full(faint.sum(), 2.0))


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
    model = continuum.model if continuum else None
    learned = continuum.plan.noise if continuum else _noise_of_the_faintest(observation)
    weights = NoiseModel(by_window=learned.by_window, by_antenna=learned.by_antenna)
    usual = np.median([*learned.by_channel.values()] or 1)
    by_channel = NoiseModel(by_channel={hz: x / usual for hz, x in learned.by_channel.items()})

    def modelled(spectra: Spectra) -> tuple[Visibilities, np.ndarray]:
        rows, heads = spectra.rows, spectra.rows[spectra.starts]
        rows = replace(rows, weight=rows.weight / weights.variance(heads)[spectra.number])
        if not model:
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
