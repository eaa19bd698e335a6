from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.options.simulation import CoverageOptions


@command(CoverageOptions)
def coverage(out: OutFolder, overwrite: Overwrite = False, **options: Any) -> None:
    """Test whether the error bars hold, for a prior, a method and a coverage."""
    from scoreimg.products.coverage import Coverage

    Coverage.check(out, overwrite)
    scoreimg.coverage(**options).save(out, overwrite)
    typer.echo(f"Open {out / 'report.html'}")


app = coverage
