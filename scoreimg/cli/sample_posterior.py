from typing import Annotated, Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, VisibilityFiles, command
from scoreimg.options.imaging import ImagingOptions


@command(ImagingOptions)
def sample_posterior(
    vis: VisibilityFiles,
    out: OutFolder,
    overwrite: Overwrite = False,
    extend: Annotated[
        bool, typer.Option("--extend", help="Add to the result in --out, up to --samples.")
    ] = False,
    **options: Any,
) -> None:
    """Draw posterior images of the sky. Repeat the command to resume a stopped run."""
    from scoreimg.products.cube import Cube
    from scoreimg.products.posterior import Posterior
    from scoreimg.runtime.folder import holding
    from scoreimg.runtime.journal import beside_checkpoint

    checkpoint, earlier = out / "samples.checkpoint", out if extend else None
    with holding(out, Cube if options.get("cube") else Posterior, overwrite or extend, vis):
        result = scoreimg.sample_posterior(
            vis, checkpoint=checkpoint, extend=earlier, overwrite=overwrite, **options
        )
        result.save(out, overwrite or extend)
        del result  # Windows cannot delete a file that is mapped.
        checkpoint.unlink()
        beside_checkpoint(checkpoint).unlink(missing_ok=True)
        typer.echo(f"Open {out / 'report.html'}")


app = sample_posterior
