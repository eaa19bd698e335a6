"""Options of `sample-posterior`, `inspect` and `demo`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from scoreimg.options.base import Angle, Flux, Offset, Options, Seed, in_unit
from scoreimg.options.reading import Frequency, ReadingOptions, Text

DEFAULT_PRIOR, VLBI_PRIOR = "general", "compact"
WIDEST_PIXEL_RAD = 3e-4

Size = Annotated[int, Field(ge=32, le=1024, multiple_of=2)]


def _narrow(pixel_rad: float) -> float:
    if pixel_rad > WIDEST_PIXEL_RAD:
        raise ValueError("must be under an arcminute, as the sky is taken to be flat")
    return pixel_rad


def _parts(example: str, count: int = 2) -> BeforeValidator:
    def split(value: Any) -> Any:
        pair = value.split(",") if isinstance(value, str) else value
        if not hasattr(pair, "__len__") or getattr(pair, "isscalar", False) or len(pair) != count:
            raise ValueError(f"needs {example}")
        return tuple(pair)

    return BeforeValidator(split)


def _round_if_alone(width: Any) -> Any:
    alone = "," not in width if isinstance(width, str) else getattr(width, "isscalar", False)
    return (width, width, 0) if alone else width


def _distinct(places: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(places))


Measured = Annotated[tuple[Flux, Flux], _parts("a flux and its error, such as 300mJy,20mJy")]
Place = Annotated[tuple[Offset, Offset], _parts("East and North, such as 0.3arcsec,-50mas")]
Places = Annotated[
    tuple[Place, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    AfterValidator(_distinct),
]
Speed = Annotated[
    float,
    Field(gt=-2e5, lt=2e5),
    in_unit("km/s", "-5km/s"),
    PlainSerializer(lambda kms: f"{kms:.12g} km/s"),
]
Velocities = Annotated[
    tuple[Speed, Speed, Annotated[int, Field(ge=1, le=10_000)]],
    _parts("a start, a width and a count, such as -5km/s,0.5km/s,40", 3),
]
BeamShape = Annotated[
    tuple[Angle, Angle, Annotated[float, BeforeValidator(lambda x: str(x).removesuffix("deg"))]],
    _parts("one width, or two and an angle, such as 0.3arcsec,0.2arcsec,45", 3),
    BeforeValidator(_round_if_alone),
]
Pixel = Annotated[Angle, AfterValidator(_narrow)]
GainMode = Annotated[
    Literal["auto", "off"],
    Field(description="auto marginalises calibration errors; off takes the data as calibrated."),
]


class SamplingOptions(Options):
    samples: int = Field(
        32, ge=2, le=100_000, description="Number of posterior samples; 8 for a cube."
    )
    prior: str | Path = Field(
        DEFAULT_PRIOR,
        description="general, disks, galaxies, compact (VLBI), a file or a score_models folder.",
    )
    method: Literal["tilted", "paper"] = Field(
        "tilted", description="tilted, or paper: Dia et al.'s sampler, slow and biased."
    )
    steps: int | None = Field(
        None, ge=4, le=10**6, description="Noise levels. Default: 40 to 50, or 4,000 for paper."
    )
    seed: Seed = 0

    def for_vlbi(self) -> Self:
        given = "prior" in self.model_fields_set
        return self if given else self.model_copy(update={"prior": VLBI_PRIOR})


class PlanOptions(ReadingOptions):
    pixel: Pixel | None = Field(None, description="Pixel, such as 9mas. Default: from the data.")
    size: Size | None = Field(None, description="Pixels on a side. Default: from the data.")
    noise_scale: float | None = Field(
        None, gt=0, description="True noise over what the weights say. Default: from the data."
    )
    flux_scale: Flux | None = Field(
        None, description="Rough flux of the brightest pixel, such as 2mJy. Default: from the data."
    )
    spectral_index: float | None = Field(
        None, ge=-10, le=10, description="α, for brightness ∝ ν^α. Default: fitted."
    )
    gains: GainMode = "auto"
    east: Offset | None = Field(
        None, description="The image's centre, from the phase centre. Default: from the data."
    )
    north: Offset | None = Field(None, description="Likewise, such as -2.5arcsec.")
    total_flux: Measured | None = Field(
        None, description="A single dish's flux of the field, and its error: 300mJy,20mJy."
    )
    point: Places = Field(
        (),
        max_length=50,
        description="A point source to measure, at EAST,NORTH of the phase centre. Repeatable.",
    )

    @property
    def centre(self) -> tuple[float, float] | None:
        if self.east is None and self.north is None:
            return None
        return self.east or 0.0, self.north or 0.0


class CubeOptions(Options):
    cube: bool = Field(False, description="Image a line, channel by channel, and its continuum.")
    rest_frequency: Frequency | None = Field(
        None, description="Of the line, such as 230.538GHz. Default: the file's, of its strongest."
    )
    velocities: Velocities | None = Field(
        None, description="START,WIDTH,COUNT, such as -5km/s,0.5km/s,40. Default: the data's own."
    )
    line_free: Text | None = Field(
        None, description="Such as -20~-5km/s,9~20km/s or, as --spw, 0:4~6;50~59. Default: found."
    )


class ProductOptions(Options):
    """These change what is written, and not the samples."""

    robust: float = Field(0.5, ge=-2, le=2, description="Briggs's weighting of restored.fits.")
    beam: BeamShape | None = Field(
        None, description="Of restored.fits: 0.3arcsec, or 0.3arcsec,0.2arcsec,45 with its angle."
    )
    save_visibilities: bool = Field(
        False, description="Also write model and residual visibilities."
    )
    save_calibrated: bool = Field(
        False, description="Also write data_and_model.ms, with the self-calibrated data."
    )


class ImagingOptions(PlanOptions, SamplingOptions, CubeOptions, ProductOptions):
    @model_validator(mode="after")
    def _paper_has_neither(self) -> Self:
        if self.method == "paper" and (self.point or self.total_flux):
            raise ValueError("--method paper takes neither --point nor --total-flux")
        return self

    @model_validator(mode="after")
    def _suits_a_cube(self) -> Self:
        if not self.cube and (self.rest_frequency or self.velocities or self.line_free):
            raise ValueError("--rest-frequency, --velocities and --line-free need --cube")
        if self.cube and (self.method == "paper" or self.save_visibilities or self.save_calibrated):
            raise ValueError(
                "--cube takes no --method paper, --save-visibilities or --save-calibrated"
            )
        return self


class DemoOptions(Options):
    samples: int = Field(8, ge=2, le=1000, description="Number of posterior samples.")
    seed: Seed = 0
