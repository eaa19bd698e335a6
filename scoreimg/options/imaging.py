"""Options of `sample-posterior`, `demo` and `simulate`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from scoreimg.options.base import Angle, Flux, Options, Seed, in_unit

MOST_SAMPLE_PIXELS = 2**30

Size = Annotated[int, Field(ge=32, le=1024, multiple_of=2)]
Length = Annotated[float, Field(gt=0), in_unit("m", "5km")]


def _narrow(pixel_rad: float) -> float:
    if pixel_rad > 3e-4:
        raise ValueError("must be under an arcminute, as the sky is taken to be flat")
    return pixel_rad


Pixel = Annotated[Angle, AfterValidator(_narrow)]


class SamplingOptions(Options):
    samples: int = Field(32, ge=2, le=100_000, description="Number of posterior samples.")
    prior: str | Path = Field(
        "disks", description="disks, galaxies, a train-prior file or a score_models folder."
    )
    method: Literal["tilted", "paper"] = Field(
        "tilted", description="tilted, or paper: Dia et al.'s sampler, slow and biased."
    )
    steps: int | None = Field(
        None, ge=4, le=10**6, description="Noise levels. Default: about 40, or 4,000 for paper."
    )
    seed: Seed = 0


class ImagingOptions(SamplingOptions):
    pixel: Pixel | None = Field(None, description="Pixel, such as 9mas. Default: from the data.")
    size: Size | None = Field(None, description="Pixels on a side. Default: from the data.")
    noise_scale: float | None = Field(
        None, gt=0, description="True noise over what the weights say. Default: from the data."
    )
    flux_scale: Flux | None = Field(
        None, description="Rough flux of the brightest pixel, such as 2mJy. Default: from the data."
    )


class SimulationOptions(Options):
    image: Path | None = Field(None, description="FITS image to observe. Default: a random disk.")
    size: Size = Field(128, description="Pixels on a side of the random disk.")
    pixel: Pixel | None = Field(
        None, description="Pixel, such as 9mas. Default: the image's, or to suit the array."
    )
    flux: Flux | None = Field(None, description="Total flux. Default: the image's, or 100mJy.")
    array: Path | None = Field(None, description="CASA array configuration. Default: ALMA-like.")
    like: Path | None = Field(None, description="Visibility file whose coverage to copy.")
    longest_baseline: Length = Field(5000.0, description="Of the default array, such as 5km.")
    wavelength: Length = Field(1.25e-3, description="Such as 1.25mm.")
    declination: float = Field(-30, ge=-90, le=45, description="In degrees.")
    hours: float = Field(2, gt=0, le=12, description="Length of the track.")
    noise: Flux | None = Field(
        None, description="Point-source noise. Default: that of --like, or else 20uJy."
    )
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_coverage(self) -> Self:
        if self.array and self.like:
            raise ValueError("give --array or --like, not both")
        return self


class DemoOptions(Options):
    samples: int = Field(8, ge=2, le=1000, description="Number of posterior samples.")
    seed: Seed = 0
