"""What all sets of options share: validation, and quantities with units."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from scoreimg.errors import ScoreimgError


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Validate a user's values, or raise one line that names each bad one."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise ScoreimgError("; ".join(map(cls._explain, error.errors()))) from None

    def identity(self, always: Iterable[str], exclude: Iterable[str] = ()) -> str:
        """For a run's fingerprint. Options beyond `always` count only away from their defaults, so
        that adding one to the product orphans no stored run.
        """
        named = {*always, *self.model_dump(exclude_defaults=True)}
        return self.model_dump_json(include=named - set(exclude))

    @classmethod
    def _explain(cls, fault: Any) -> str:
        message = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            return message
        name = fault["loc"][0]
        if fault["type"] == "extra_forbidden":
            return f"there is no option '{name}'; choose from {', '.join(cls.model_fields)}"
        return f"{name} = {fault['input']}: {message}"


def in_unit(unit: str, example: str) -> BeforeValidator:
    """Convert a string or an astropy Quantity to a float in `unit`."""

    def convert(value: Any) -> float:
        from astropy.units import Quantity

        try:
            return float(Quantity(value).to_value(unit))
        except TypeError, ValueError:
            raise ValueError(f"needs a number and a unit, such as {example}") from None

    return BeforeValidator(convert)


shown_in_mas = PlainSerializer(lambda rad: f"{math.degrees(rad) * 3.6e6:.12g} mas")

Angle = Annotated[float, Field(gt=0), in_unit("rad", "9mas"), shown_in_mas]
"""Given with a unit, and held in radians."""

Offset = Annotated[float, in_unit("rad", "-0.2arcsec"), shown_in_mas]

Flux = Annotated[
    float, Field(gt=0), in_unit("Jy", "20mJy"), PlainSerializer(lambda jy: f"{jy:.12g} Jy")
]
"""Given with a unit, and held in Jy."""

Seed = Annotated[int, Field(ge=0, lt=2**63, description="Seed of all randomness.")]
