"""Options of `profile`."""

from typing import Annotated

from pydantic import Field

from scoreimg.options.base import Angle, Options, in_unit, shown_in_mas

Offset = Annotated[float, in_unit("rad", "-0.2arcsec"), shown_in_mas]


class ProfileOptions(Options):
    inclination: float | None = Field(None, ge=0, lt=85, description="Degrees. Default: fitted.")
    position_angle: float | None = Field(
        None, description="Of the major axis, in degrees East of North. Default: fitted."
    )
    aperture: Angle | None = Field(
        None, description="Radius of a circle to measure, such as 0.3arcsec."
    )
    east: Offset = Field(0.0, description="Of the circle, from the image's centre.")
    north: Offset = Field(0.0, description="Of the circle, from the image's centre.")
