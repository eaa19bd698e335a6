"""Options of `train-prior`."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from scoreimg.options.base import Options, Seed


class TrainingOptions(Options):
    steps: int = Field(10_000, ge=1, description="Optimiser steps.")
    size: int = Field(128, ge=64, le=1024, multiple_of=16, description="Largest image size.")
    smallest_size: int = Field(
        64, ge=64, multiple_of=16, description="Steps take turns at sizes from this up to --size."
    )
    batch: int = Field(
        6, ge=1, description="Images a step at --size, over all processes; smaller sizes get more."
    )
    architecture: Literal["unet", "ncsnpp"] = Field("unet", description="unet or ncsnpp.")
    width: int = Field(
        32, ge=16, le=512, multiple_of=8, description="Channels of the finest layers."
    )
    coarse_width: int | None = Field(
        None, ge=16, le=1024, multiple_of=8, description="Those of a unet's coarse octaves."
    )
    blocks: int = Field(3, ge=1, le=32, description="Residual blocks in each of a unet's octaves.")
    summaries: int = Field(
        0, ge=0, le=32, description="Averages over the field that each of a unet's octaves takes."
    )
    start: str | Path | None = Field(
        None, description="A prior whose network and weights to start from."
    )
    rehearse: bool = Field(
        False, description="Train inside the sampler, for calibrated and faster sampling."
    )
    plain_every: int = Field(
        5, ge=2, description="One step in so many of a rehearsal is plain score matching."
    )
    miscalibrated: float = Field(
        0.05, ge=0, le=1, description="Share of a rehearsal's data with errors that no model has."
    )
    closures: bool = Field(False, description="Rehearse on the closures of VLBI arrays.")
    mix: str | Path | None = Field(None, description="More images, for 15% of the draws.")
    learning_rate: float = Field(2e-3, gt=0, description="Peak learning rate.")
    band: Literal["g", "r", "i", "z", "y"] = Field("r", description="Band of PROBES or SKIRT.")
    clip: float | None = Field(
        None, gt=0, description="Clip images to [0, clip] and divide by it, not by their own peak."
    )
    credit: str = Field("", description="Credit for the data, stored in the prior.")
    seed: Seed = 0

    def network(self, start: dict[str, Any] | None) -> dict[str, Any]:
        """The arguments of `build_network`. Those of a `start` stand where no option is given."""
        if self.architecture == "ncsnpp":
            return {"name": "ncsnpp", "nf": self.width, "ch_mult": [1, 2, 2, 2]}
        shape = self.model_dump(include={"width", "coarse_width", "blocks", "summaries"})
        start = start if start and start["name"] == "unet" else {}
        given = {key: shape[key] for key in self.model_fields_set if key in shape}
        guided = self.rehearse or self.closures or start.get("guided", False)
        return {"name": "unet", **shape, **start, **given, "guided": guided, "fills": guided}

    @model_validator(mode="after")
    def _suits_the_architecture(self) -> Self:
        if (self.rehearse or self.closures) and self.architecture != "unet":
            raise ValueError("--rehearse needs the architecture unet")
        # NCSN++ normalises two to four times its width in up to 32 equal groups.
        if self.architecture == "ncsnpp" and self.width > 40 and self.width % 32:
            raise ValueError("an ncsnpp's --width must be up to 40, or a multiple of 32")
        return self
