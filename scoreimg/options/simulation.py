"""Options of `simulate` and `coverage`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from scoreimg.options.base import Flux, Options, Seed
from scoreimg.options.imaging import Pixel, SamplingOptions, Size
from scoreimg.options.reading import Length


class ArrayOptions(Options):
    like: Path | None = Field(None, description="Visibility file whose coverage to copy.")
    array: Path | None = Field(None, description="CASA array configuration. Default: ALMA-like.")
    longest_baseline: Length = Field(5000.0, description="Of the default array, such as 5km.")
    wavelength: Length = Field(1.25e-3, description="Such as 1.25mm.")
    declination: float = Field(-30, ge=-90, le=45, description="In degrees.")
    hours: float = Field(2, gt=0, le=12, description="Length of the track.")
    noise: Flux | None = Field(
        None, description="Point-source noise. Default: that of --like, or else 20uJy."
    )

    @model_validator(mode="after")
    def _one_coverage(self) -> Self:
        if self.array and self.like:
            raise ValueError("give --array or --like, not both")
        return self


class SimulationOptions(ArrayOptions):
    image: Path | None = Field(None, description="FITS image to observe. Default: a random disk.")
    size: Size = Field(128, description="Pixels on a side of the random disk.")
    pixel: Pixel | None = Field(
        None, description="Pixel, such as 9mas. Default: the image's, or to suit the array."
    )
    flux: Flux | None = Field(None, description="Total flux. Default: the image's, or 100mJy.")
    seed: Seed = 0


class CoverageOptions(ArrayOptions, SamplingOptions):
    truths: str | Path = Field(
        "disks", description="'disks' for the simulator, 'prior', or a file or folder of images."
    )
    trials: int = Field(100, ge=10, le=100_000, description="Number of skies to observe.")
    samples: int = Field(8, ge=2, le=1000, description="Posterior samples of each sky.")
    size: Size | None = Field(None, description="Pixels on a side. Default: as for --like, or 64.")
    pixel: Pixel | None = Field(None, description="Pixel, such as 9mas. Default: to suit the data.")
    peak: Flux | None = Field(
        None,
        description="Each sky's brightest pixel. Default: as in --like, or 10 times the noise.",
    )
