from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.options.simulation import CoverageOptions


@command(CoverageOptions)
def coverage(out: OutFolder, overwrite: Overwrite = False, **options: Any) -> None:
    """Test whether the error bars hold. Repeat the command to resume a stopped run."""
    from scoreimg.products.coverage import Coverage
    from scoreimg.workers import joined

    Coverage.check(out, overwrite)
    checkpoint = out / "trials.checkpoint"
    with joined():
        result = scoreimg.coverage(checkpoint=checkpoint, overwrite=overwrite, **options)
        result.save(out, overwrite)
        checkpoint.unlink()
        typer.echo(f"Open {out / 'report.html'}")


app = coverage
