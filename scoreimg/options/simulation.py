"""Options of `simulate` and `coverage`."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from scoreimg.options.base import Angle, Flux, Options, Seed
from scoreimg.options.imaging import GainMode, Pixel, SamplingOptions, Size
from scoreimg.options.reading import Frequency, Length, ReadingOptions


def _several(given: Any) -> Any:
    return (given,) if isinstance(given, str | os.PathLike) else given or ()


def _as_given(paths: tuple[Path, ...]) -> list[str] | str | None:
    return list(map(str, paths)) if paths[1:] else next(map(str, paths), None)


Files = Annotated[tuple[Path, ...], BeforeValidator(_several), PlainSerializer(_as_given)]


class FaultOptions(Options):
    phase_error: float = Field(0, ge=0, le=90, description="Of each antenna: the rms, in degrees.")
    amplitude_error: float = Field(0, ge=0, le=0.5, description="Of each antenna, such as 0.05.")
    baseline_error: float = Field(
        0, ge=0, le=0.5, description="Constant on each baseline, in amplitude and in radians."
    )
    executions: int = Field(
        1, ge=1, le=100, description="Times that the track is run, a day apart."
    )
    scale_error: float = Field(
        0, ge=0, le=0.5, description="Of each execution's flux, such as 0.1."
    )
    offset_error: Angle | None = Field(
        None, description="Of each execution's position along each axis, such as 25mas."
    )
    channels: int = Field(1, ge=1, le=256, description="Channels of 15.6 MHz in each spectrum.")
    hanning: bool = Field(
        False, description="Correlate the channels' noise as Hanning smoothing does."
    )
    weight_error: float = Field(
        0, ge=0, le=3, description="The rms of the log weights' errors, by antenna and by channel."
    )
    outliers: float = Field(
        0, ge=0, le=0.1, description="Share of rows that are 100σ to 1,000σ off."
    )
    wild_weights: int = Field(0, ge=0, description="Number of weights a million times too large.")
    copies: float = Field(
        0, ge=0, le=0.4, description="Share of baselines that hold the next's data."
    )

    @property
    def has_gains(self) -> bool:
        by_antenna = self.phase_error or self.amplitude_error
        return bool(by_antenna or self.baseline_error or self.scale_error or self.offset_error)

    @property
    def faults(self) -> dict[str, Any]:
        """Those of these options that are not at their defaults."""
        return self.model_dump(include=set(FaultOptions.model_fields), exclude_defaults=True)


class ArrayOptions(ReadingOptions, FaultOptions):
    like: Files = Field((), description="Visibility file whose coverage to copy. Repeat for more.")
    array: Path | None = Field(None, description="CASA array configuration. Default: ALMA-like.")
    longest_baseline: Length = Field(
        5000.0, description="Of the default array, such as 5km. A mosaic's is 160m."
    )
    wavelength: Length = Field(1.25e-3, description="Such as 1.25mm.")
    declination: float = Field(-30, ge=-90, le=45, description="In degrees.")
    hours: float = Field(2, gt=0, le=12, description="Length of the track.")
    noise: Flux | None = Field(
        None, description="Point-source noise. Default: that of --like, or else 20uJy."
    )
    pointings: int = Field(1, ge=1, le=150, description="Of a mosaic, with ALMA's primary beams.")
    aca: bool = Field(False, description="Add ALMA's 7 m array.")
    bandwidth: Frequency | None = Field(None, description="That the channels span, such as 16GHz.")
    spectral_index: float = Field(0, ge=-10, le=10, description="α, for brightness ∝ ν^α.")
    cube: bool = Field(
        False, description="Add a rotating source's line. Fluxes and noise are then a channel's."
    )
    continuum: Flux | None = Field(None, description="Of the disk under a cube's line.")

    @property
    def has_beams(self) -> bool:
        return self.pointings > 1 or self.aca

    @model_validator(mode="after")
    def _one_coverage(self) -> Self:
        if self.array and self.like:
            raise ValueError("give --array or --like, not both")
        if self.reading and not self.like:
            option = next(iter(self.reading)).replace("_", "-")
            raise ValueError(f"--{option} says how to read the file of --like, which is not given")
        if self.like and (self.executions > 1 or self.channels > 1):
            raise ValueError("--like has its own executions and channels")
        if self.like and (self.has_beams or self.bandwidth):
            raise ValueError("--like has its own pointing and frequencies")
        if self.bandwidth and not (self.channels > 1 and self.bandwidth * self.wavelength < 3e8):
            raise ValueError(
                "--bandwidth needs several --channels, and must be under the frequency"
            )
        if self.cube and (self.like or self.channels < 4):
            raise ValueError("--cube needs 4 or more --channels, and takes no --like")
        if self.continuum and not self.cube:
            raise ValueError("--continuum needs --cube")
        if self.hanning and self.channels == 1:
            raise ValueError("--hanning needs several --channels")
        if (self.scale_error or self.offset_error) and self.executions == 1 and not self.like:
            raise ValueError("--scale-error and --offset-error need several --executions")
        return self


class SimulationOptions(ArrayOptions):
    image: Path | None = Field(None, description="FITS image to observe. Default: a random disk.")
    size: Size = Field(128, description="Pixels on a side of the random disk.")
    pixel: Pixel | None = Field(
        None, description="Pixel, such as 9mas. Default: the image's, or to suit the array."
    )
    flux: Flux | None = Field(None, description="Total flux. Default: the image's, or 100mJy.")
    seed: Seed = 0

    @property
    def inputs(self) -> tuple[str | Path | None, ...]:
        return *self.like, self.image, self.array


class CoverageOptions(ArrayOptions, SamplingOptions):
    truths: str | Path = Field(
        "disks",
        description="A simulator (disks, general, or compact for VLBI), 'prior', or your images.",
    )
    movie: bool = Field(False, description="Test `scoreimg movie` on the VLBI data of --like.")
    trials: int = Field(100, ge=10, le=100_000, description="Number of skies to observe.")
    samples: int = Field(8, ge=2, le=1000, description="Posterior samples of each sky.")
    size: Size | None = Field(None, description="Pixels on a side. Default: as for --like, or 64.")
    pixel: Pixel | None = Field(None, description="Pixel, such as 9mas. Default: to suit the data.")
    peak: Flux | None = Field(
        None,
        description="Each sky's brightest pixel. Default: as in --like, or 10 times the noise.",
    )
    gains: GainMode = "auto"

    def for_vlbi(self) -> Self:
        own, given = super().for_vlbi(), "truths" in self.model_fields_set
        return own if given else own.model_copy(update={"truths": "compact"})

    @model_validator(mode="after")
    def _a_cube_has_its_own_skies(self) -> Self:
        if self.cube and ("truths" in self.model_fields_set or self.method == "paper"):
            raise ValueError("--cube draws rotating sources, and takes no --truths or --method")
        return self

    @model_validator(mode="after")
    def _a_movie_has_a_coverage(self) -> Self:
        if self.movie and not self.like:
            raise ValueError("--movie needs VLBI data as --like")
        return self
