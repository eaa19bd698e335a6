"""Options of `inject`."""

from pathlib import Path

from pydantic import Field

from scoreimg.options.base import Seed
from scoreimg.options.imaging import DEFAULT_PRIOR, PlanOptions


class InjectionOptions(PlanOptions):
    trials: int = Field(32, ge=1, le=10_000, description="Searches, each for up to 7 points.")
    prior: str | Path = Field(DEFAULT_PRIOR, description="As for sample-posterior.")
    seed: Seed = 0
