from pathlib import Path
from typing import Annotated, Any

import typer

import scoreimg
from scoreimg.cli.command import Overwrite, command
from scoreimg.options.training import TrainingOptions


@command(TrainingOptions)
def train_prior(
    data: Annotated[
        str, typer.Argument(help="A simulator (disks, general, compact), or your images.")
    ],
    out: Annotated[Path, typer.Option(help="The prior's file, NAME.safetensors.")],
    overwrite: Overwrite = False,
    minutes: Annotated[
        float | None, typer.Option(help="Stop after so long, at a checkpoint to resume from.")
    ] = None,
    **options: Any,
) -> None:
    """Train a prior. Repeat the command to resume a run that was stopped."""
    scoreimg.train_prior(data, out, overwrite, minutes, **options)


app = train_prior
