"""Options that choose data from files, or supply what the files do not say."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from scoreimg.options.base import Options, in_unit

Length = Annotated[float, Field(gt=0), in_unit("m", "12m"), PlainSerializer(lambda m: f"{m:g} m")]
Frequency = Annotated[
    float, Field(gt=0), in_unit("Hz", "230GHz"), PlainSerializer(lambda hz: f"{hz / 1e9:.12g} GHz")
]
Text = Annotated[str, BeforeValidator(str)]

_RANGE = r"\d+(~\d+)?"
_WINDOW = rf"(\*|{_RANGE})(:{_RANGE}(;{_RANGE})*)?"


def _spw_syntax(value: object) -> str:
    text = str(value).replace(" ", "")
    if not re.fullmatch(rf"{_WINDOW}(,{_WINDOW})*", text):
        raise ValueError("needs windows and channels as CASA writes them, such as 0,2:0~40;60~127")
    return text


class ReadingOptions(Options):
    field: Text | None = Field(None, description="Name or number of a Measurement Set's field.")
    spw: Annotated[str, BeforeValidator(_spw_syntax)] | None = Field(
        None, description="Its windows and channels, such as '0,2:0~40;60~127'. Default: all."
    )
    column: Annotated[Literal["corrected", "data"], BeforeValidator(str.lower)] | None = Field(
        None, description="Its column: corrected or data. Default: corrected, if it is there."
    )
    uv_unit: Literal["lambda", "klambda", "Mlambda", "m"] | None = Field(
        None, description="lambda, klambda, Mlambda or m, for a table that does not say."
    )
    frequency: Frequency | None = Field(
        None, description="Such as 230GHz, for a table that does not say."
    )
    dish: Length | None = Field(None, description="Diameter, for the primary beam, such as 12m.")
    phase_centre: str | None = Field(
        None, description="ICRS, such as '16h49m15.3s -14d22m09s', for a table that does not say."
    )
