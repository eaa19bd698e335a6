from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.options.simulation import CoverageOptions


@command(CoverageOptions)
def coverage(out: OutFolder, overwrite: Overwrite = False, **options: Any) -> None:
    """Test whether the error bars hold. Repeat the command to resume a stopped run."""
    from scoreimg.products.coverage import Coverage
    from scoreimg.runtime.folder import holding

    checkpoint = out / "trials.checkpoint"
    with holding(out, Coverage, overwrite):
        result = scoreimg.coverage(checkpoint=checkpoint, overwrite=overwrite, **options)
        result.save(out, overwrite)
        checkpoint.unlink()
        typer.echo(f"Open {out / 'report.html'}")


app = coverage
