from pathlib import Path
from typing import Annotated, Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.files import check_writable
from scoreimg.options.imaging import ImagingOptions


@command(ImagingOptions)
def sample_posterior(
    vis: Annotated[list[Path], typer.Argument(help="Visibility files of one source.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Draw posterior images of the sky from visibilities."""
    visibilities = scoreimg.read(*vis)
    from scoreimg.products.posterior import FILES

    check_writable(out, FILES, overwrite)
    scoreimg.sample_posterior(visibilities, **options).save(out, overwrite)
    typer.echo(f"Open {out / 'report.html'}")


app = sample_posterior
