"""The options of `scoreimg movie`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from scoreimg.options.base import Angle, Flux, Seed, in_unit
from scoreimg.options.imaging import VLBI_PRIOR
from scoreimg.options.reading import SelectionOptions


def _pair(value: Any) -> Any:
    pair = re.split(r"\s*[,±]\s*", value.strip("()[] ")) if isinstance(value, str) else value
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError("needs a mean and a standard deviation, such as 1.5,0.5")
    return pair


Duration = Annotated[
    float, Field(gt=0), in_unit("s", "5min"), PlainSerializer(lambda s: f"{s:.12g} s")
]
_Spread = Annotated[float, Field(ge=0, le=10)]
Scale = Annotated[tuple[Annotated[float, Field(gt=0, le=10)], _Spread], BeforeValidator(_pair)]
Slope = Annotated[tuple[Annotated[float, Field(ge=-10, le=0)], _Spread], BeforeValidator(_pair)]


class MovieOptions(SelectionOptions):
    pixel: Angle | None = Field(None, description="Pixel size, such as 1uas. From the data.")
    size: int | None = Field(
        None, ge=16, le=2048, multiple_of=2, description="Pixels a side. From the data."
    )
    frame: Duration | None = Field(
        None, description="Time between frames, such as 6h. By default about thirty span the data."
    )
    band_width: float = Field(
        0.05, ge=0, description="Frequencies within this fraction of each other share an image."
    )
    flux: Flux | None = Field(
        None, description="Total flux of each frame, such as 0.6Jy. From the amplitudes."
    )
    samples: int = Field(
        32, ge=4, multiple_of=2, description="Posterior samples, drawn in antithetic pairs."
    )
    seed: Seed = 0
    prior: str | Path = Field(
        VLBI_PRIOR, description="Of the mean sky: a score prior, or 'field' for Arras et al.'s."
    )

    average: Duration = Field(
        "10min",
        validate_default=True,
        description="Longest averaging time; never more than a scan or a frame.",
    )
    floor: float = Field(
        0.02, ge=0, le=1, description="Systematic error, as a fraction of each amplitude."
    )
    min_snr: float = Field(3.0, ge=0, description="Drop averaged visibilities below this S/N.")
    intra_site: bool = Field(
        False, description="Keep baselines within a site. Only if all the flux lies in the field."
    )
    scattering: bool = Field(False, description="Remove the scattering towards Sgr A*.")
    refractive_noise: Flux = Field(
        "10mJy",
        validate_default=True,
        description="Error that --scattering adds to each averaged visibility.",
    )

    # Tighter than the paper's 1.5 ± 1, since MGVI pulls this number down, which fills dark regions.
    space_fluctuations: Scale = Field(
        (1.5, 0.12), description="Mean,std of the log brightness's spread across the sky."
    )
    space_slope: Slope = Field(
        (-1.5, 0.5), description="Mean,std of the slope of its amplitude spectrum."
    )
    space_flexibility: Scale = Field(
        (2.0, 0.5), description="Mean,std of that spectrum's freedom to leave a power law."
    )
    time_fluctuations: Scale = Field((0.2, 1.0), description="As --space-fluctuations, in time.")
    time_slope: Slope = Field((-4.0, 0.5), description="As --space-slope, in time.")
    time_flexibility: Scale = Field((0.01, 0.001), description="As --space-flexibility, in time.")
    zero_mode: Scale = Field(
        (0.2, 0.1), description="Mean,std of α. Variability goes as time fluctuations over α."
    )
    band_deviation: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Fraction by which bands differ. By default their span in log frequency.",
    )
    sample_spectra: bool = Field(
        False, description="Sample the spectra with the sky, instead of fitting their best values."
    )

    starts: int = Field(8, ge=1, description="Starting points among which the best mode is chosen.")
    iterations: int = Field(48, ge=0, description="MGVI iterations that learn the spectra.")
    transform: Literal["auto", "direct", "nufft"] = Field(
        "auto", description="Fourier transform: direct, nufft, or auto to choose by size."
    )
    ring_reach: Angle | None = Field(
        None, description="Radius out to which a ring is measured. Twice the resolution."
    )

    @property
    def by_field(self) -> bool:
        return self.prior == "field"
