"""Options of `sample-posterior`, `inspect` and `demo`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from scoreimg.options.base import Angle, Flux, Options, Seed
from scoreimg.options.reading import ReadingOptions

DEFAULT_PRIOR = "disks"

Size = Annotated[int, Field(ge=32, le=1024, multiple_of=2)]


def _narrow(pixel_rad: float) -> float:
    if pixel_rad > 3e-4:
        raise ValueError("must be under an arcminute, as the sky is taken to be flat")
    return pixel_rad


Pixel = Annotated[Angle, AfterValidator(_narrow)]
GainMode = Annotated[
    Literal["auto", "off"],
    Field(description="auto marginalises calibration errors; off takes the data as calibrated."),
]


class SamplingOptions(Options):
    samples: int = Field(32, ge=2, le=100_000, description="Number of posterior samples.")
    prior: str | Path = Field(
        DEFAULT_PRIOR, description="disks, galaxies, a train-prior file or a score_models folder."
    )
    method: Literal["tilted", "paper"] = Field(
        "tilted", description="tilted, or paper: Dia et al.'s sampler, slow and biased."
    )
    steps: int | None = Field(
        None, ge=4, le=10**6, description="Noise levels. Default: about 50, or 4,000 for paper."
    )
    seed: Seed = 0


class PlanOptions(ReadingOptions):
    pixel: Pixel | None = Field(None, description="Pixel, such as 9mas. Default: from the data.")
    size: Size | None = Field(None, description="Pixels on a side. Default: from the data.")
    noise_scale: float | None = Field(
        None, gt=0, description="True noise over what the weights say. Default: from the data."
    )
    flux_scale: Flux | None = Field(
        None, description="Rough flux of the brightest pixel, such as 2mJy. Default: from the data."
    )
    spectral_index: float = Field(0, ge=-10, le=10, description="α, for brightness ∝ ν^α.")
    gains: GainMode = "auto"


class ImagingOptions(PlanOptions, SamplingOptions):
    save_visibilities: bool = Field(
        False, description="Also write model and residual visibilities."
    )


class DemoOptions(Options):
    samples: int = Field(8, ge=2, le=1000, description="Number of posterior samples.")
    seed: Seed = 0
