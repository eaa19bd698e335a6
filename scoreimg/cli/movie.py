"""`scoreimg movie`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.options.movie import MovieOptions


@command(MovieOptions)
def movie(
    vis: Annotated[list[Path], typer.Argument(help="UVFITS or EHT CSV files of one source.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Make a movie from VLBI closure quantities. Repeat the command to resume a stopped run."""
    from scoreimg.pipelines import movie as pipeline
    from scoreimg.products.movie import Movie
    from scoreimg.runtime.folder import holding

    checkpoint = out / "checkpoint.safetensors"
    with holding(out, Movie, overwrite, vis):
        result = pipeline.movie(vis, checkpoint=checkpoint, overwrite=overwrite, **options)
        result.save(out, overwrite)
        checkpoint.unlink()
        for warning in result.warnings:
            typer.echo(f"warning: {warning}", err=True)
        typer.echo(
            f"{len(result.mjd)} frames, chi-squared {result.chi2:.2f}: see {out / 'report.html'}"
        )


app = movie
