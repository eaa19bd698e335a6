from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import VisibilityFiles, command
from scoreimg.options.imaging import PlanOptions


@command(PlanOptions)
def inspect(vis: VisibilityFiles, **options: Any) -> None:
    """Show what files hold, and the settings that imaging them would use."""
    from scoreimg.products.report import summary_rows

    plan = scoreimg.inspect(vis, **options)
    for line in (*map(": ".join, summary_rows(plan.summary())), *plan.notes):
        typer.echo(line)


app = inspect
