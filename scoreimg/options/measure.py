"""Options of `measure`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from scoreimg.options.base import Options


class MeasureOptions(Options):
    region: Path | None = Field(
        None, description="File of CASA or DS9 regions. Default: the whole image."
    )
    inclination: float = Field(0, ge=0, lt=90, description="Degrees, to deproject R68 and R90.")
    position_angle: float | None = Field(
        None, description="Of the major axis, in degrees East of North."
    )
    unit: Literal["jansky", "kelvin"] = Field(
        "jansky", description="Of the figure: jansky, per square arcsecond, or kelvin."
    )

    @model_validator(mode="after")
    def _both_angles(self) -> Self:
        if self.inclination and self.position_angle is None:
            raise ValueError("--inclination needs --position-angle")
        return self
