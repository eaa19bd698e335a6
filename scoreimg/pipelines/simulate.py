"""Simulated observations, with their truth."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.arrays import (
    in_channels,
    mosaic,
    random_antennas,
    read_antennas,
    repeated,
    track,
    with_depth,
)
from scoreimg.instrument.simulation import beam_of, corrupted, ideal, simulated
from scoreimg.lines.windows import frequency
from scoreimg.options.simulation import ArrayOptions, SimulationOptions
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.priors.disks import visible_disk
from scoreimg.priors.rotating import rotating_source
from scoreimg.products.fits import image_hdu
from scoreimg.runtime.files import Inputs, Result
from scoreimg.runtime.memory import check_memory
from scoreimg.sky import Sky
from scoreimg.visibilities.averaging import merged, run_starts
from scoreimg.visibilities.model_image import read_model_image
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.read import stream
from scoreimg.visibilities.table import Spectral, Visibilities
from scoreimg.visibilities.uvfits_writer import write_uvfits

log = logging.getLogger(__name__)

_DEFAULT_FLUX_JY, _DEFAULT_NOISE_JY = 0.1, 20e-6
_COMPACT_M, _CORE_M = 160.0, 27.0  # across a mosaic's array, as ALMA's C-1; and across its core
_CHANNEL_KMS = 0.5
_BYTES_A_ROW = 400
MOST_ROWS_COPIED = 2_000_000
"""Of `--like`. Beyond that, each spectrum is averaged to one row as it is read."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    FILES = ("visibilities.npz", "visibilities.uvfits", "truth.fits")

    truth: np.ndarray
    """In Jy/pixel. A cube's is (channel, y, x), by rising velocity, and holds the line alone."""
    sky: Sky
    vis: Visibilities
    settings: SimulationOptions

    @property
    def inputs(self) -> Inputs:
        return self.settings.inputs

    @property
    def in_brief(self) -> str:
        return f"{len(self.vis)} visibilities of a sky of {self.sky}"

    def write(self, scratch: Path) -> None:
        if (
            self.vis.pointings_deg is None and not self.settings.cube
        ):  # which no bare table can tell
            write_npz(scratch / "visibilities.npz", self.vis)
        if self.vis.station1 is not None:
            write_uvfits(scratch / "visibilities.uvfits", self.vis, self.settings.channels)
        image_hdu(self.truth, self.sky, self.vis.target).writeto(scratch / "truth.fits")


def simulate(**options: Any) -> Simulation:
    """Observe a FITS image or a random disk. `options` are those of `SimulationOptions`."""
    settings = SimulationOptions.of(**options)
    rng = np.random.default_rng(settings.seed)
    if settings.cube:
        return _simulated_cube(settings, rng)
    coverage = coverage_of(settings)
    if settings.image:
        truth, pixel = read_model_image(settings.image, settings.pixel)
        flux = settings.flux
    else:
        truth = visible_disk(rng, settings.size)
        pixel, flux = (
            settings.pixel or pixel_for(coverage, settings.size),
            settings.flux or _DEFAULT_FLUX_JY,
        )
    if flux:
        if truth.sum() <= 0:
            raise ScoreimgError(f"{settings.image}: has no flux to scale to --flux")
        truth = truth * (flux / truth.sum())
    # An npz file has no phase centre, so the truth sits at (0°, 0°), as its images will.
    sky = Sky(len(truth), pixel, coverage.target.ra_deg, coverage.target.dec_deg)
    vis = simulated(truth, sky, coverage, rng, settings, settings.spectral_index)
    return Simulation(truth, sky, vis, settings)


def _simulated_cube(settings: SimulationOptions, rng: Generator) -> Simulation:
    if settings.image:
        raise ScoreimgError("--cube draws its own sky, so it takes no --image")
    coverage = coverage_of(settings)
    centre, pixel = coverage.target, settings.pixel or pixel_for(coverage, settings.size)
    sky = Sky(settings.size, pixel, centre.ra_deg, centre.dec_deg)
    line = rotating_source(rng, sky.size, settings.channels)
    line *= (settings.flux or _DEFAULT_FLUX_JY) / line.sum((1, 2)).max()
    return Simulation(line, sky, observed_line(line, sky, coverage, rng, settings), settings)


def observed_line(
    line: np.ndarray, sky: Sky, coverage: Visibilities, rng: Generator, settings: ArrayOptions
) -> Visibilities:
    """Over the continuum of a random disk."""
    disk = visible_disk(rng, sky.size)
    vis = ideal(
        disk * (settings.continuum or 0) / disk.sum(), sky, coverage, settings.spectral_index
    )
    for channel, plane in enumerate(line[::-1]):  # The rows go by rising frequency.
        vis[channel :: len(line)] += ideal(plane, sky, coverage[channel :: len(line)])
    return corrupted(vis, coverage, rng, settings)


def pixel_for(coverage: Visibilities, size: int) -> float:
    """To suit the array or, for a mosaic, to fill it."""
    return 2 * beam_of(coverage).mosaic_half_width / size or coarsest_pixel(coverage)


def coverage_of(settings: ArrayOptions) -> Visibilities:
    """The baselines and weights of the observation."""
    if settings.like:
        vis = _copied(settings)
        if settings.spectral_index and vis.frequency_hz is None:
            raise ScoreimgError("--spectral-index needs a coverage that gives each row's frequency")
        return with_depth(vis, settings.noise) if settings.noise else vis
    if settings.array:
        antennas = read_antennas(settings.array)
    else:
        longest_m, layout = settings.longest_baseline, dict[str, Any]()
        if settings.has_beams:
            longest_m = longest_m if "longest_baseline" in settings.model_fields_set else _COMPACT_M
            layout = {"count": 30, "innermost": min(0.5, _CORE_M / longest_m)}
        antennas = random_antennas(np.random.default_rng(0), longest_m, **layout)
    observing = antennas, settings.wavelength, settings.declination, settings.hours
    vis = (
        mosaic(*observing, settings.pointings, settings.aca)
        if settings.has_beams
        else track(*observing)
    )
    rows = len(vis) * settings.executions * settings.channels
    check_memory(_BYTES_A_ROW * rows, "choose fewer --executions or --channels")
    noise_jy, bandwidth = settings.noise or _DEFAULT_NOISE_JY, settings.bandwidth
    if settings.cube:
        rest_hz = speed_of_light / settings.wavelength
        vis = replace(vis, spectral={0: Spectral("LSRK", (rest_hz,))})
        bandwidth = bandwidth or settings.channels * (rest_hz - frequency(_CHANNEL_KMS, rest_hz))
        noise_jy /= math.sqrt(settings.channels)
    vis = in_channels(repeated(vis, settings.executions), settings.channels, bandwidth)
    beams = beam_of(vis).beams
    return with_depth(vis, noise_jy * (beams.depth**0.5 if beams else 1))


def _copied(settings: ArrayOptions) -> Visibilities:
    """A simulation has no smearing, and a primary beam only if it is a mosaic."""
    parts: list[Visibilities] = []
    rows = held = 0
    for chunk in stream(settings.like, settings):
        # Zeros are data enough for a coverage, but zero spacings are no part of it.
        chunk = chunk.without_zero_spacings()
        if rows <= MOST_ROWS_COPIED < rows + len(chunk):
            parts = list(map(_one_row_a_spectrum, parts))
            held = sum(map(len, parts))
        rows += len(chunk)
        parts.append(chunk if rows <= MOST_ROWS_COPIED else _one_row_a_spectrum(chunk))
        held += len(parts[-1])
        if held > MOST_ROWS_COPIED:
            check_memory(_BYTES_A_ROW * held, "choose less of --like, or average it in time")
    vis = Visibilities.concatenate(parts)
    path = settings.like[0]
    if not rows:
        raise ScoreimgError(f"{path}: every baseline has zero length")
    if held < rows:
        vis = vis.remarking(f"{path.name}: its {rows} rows are averaged over channels, to {held}.")
    for note in vis.notes:
        log.info(note)
    if not (beam := beam_of(vis)).mosaic_half_width:
        return vis.bare
    return replace(vis.centred_on(vis.target.moved(*beam.pointing)), resolutions={})


def _one_row_a_spectrum(vis: Visibilities) -> Visibilities:
    if vis.station1 is None or not len(vis):
        return vis
    # A baseline's channels share its direction, even in a file whose times are all the same.
    turns = np.flatnonzero(np.abs(np.diff(np.arctan2(vis.v, vis.u))) > 1e-9) + 1
    return merged(vis, np.union1d(turns, run_starts(vis, math.inf)))
