from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, VisibilityFiles, command
from scoreimg.options.imaging import ImagingOptions


@command(ImagingOptions)
def sample_posterior(
    vis: VisibilityFiles,
    out: OutFolder,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Draw posterior images of the sky from visibilities."""
    from scoreimg.products.posterior import Posterior

    Posterior.check(out, overwrite)
    scoreimg.sample_posterior(vis, **options).save(out, overwrite)
    typer.echo(f"Open {out / 'report.html'}")


app = sample_posterior
