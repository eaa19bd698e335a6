from pathlib import Path
from typing import Annotated, Any

import typer

import scoreimg
from scoreimg.cli.command import Overwrite, ResultFolder, command
from scoreimg.options.measure import MeasureOptions


@command(MeasureOptions)
def measure(
    folder: ResultFolder,
    out: Annotated[Path | None, typer.Option(help="Default: FOLDER/measure.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Measure fluxes, peaks, sizes and upper limits in regions, as a table and a figure."""
    from scoreimg.products.measurement import Measurement
    from scoreimg.runtime.folder import holding

    out = out or folder / "measure"
    with holding(out, Measurement, overwrite, [options.get("region")]) as worker:
        worker.leave_to_leader()
        result = scoreimg.measure(folder, **options)
        result.save(out, overwrite)
        typer.echo("\n".join([*result.notes, f"Open {out / 'report.html'}"]))


app = measure
