from pathlib import Path
from typing import Annotated, Any

import typer

import scoreimg
from scoreimg.cli.command import Overwrite, ResultFolder, command
from scoreimg.options.profile import ProfileOptions


@command(ProfileOptions)
def profile(
    folder: ResultFolder,
    out: Annotated[Path | None, typer.Option(help="Default: FOLDER/profile.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Measure a disk's geometry, radial profile, rings and gaps, with errors."""
    from scoreimg.products.profile import Profile
    from scoreimg.products.report import summary_rows
    from scoreimg.runtime.folder import holding

    out = out or folder / "profile"
    with holding(out, Profile, overwrite) as worker:
        result = scoreimg.profile(folder, **options)
        worker.leave_to_leader()
        result.save(out, overwrite)
        for name, value in summary_rows(result.summary() | {"settings": {}}):
            typer.echo(f"{name}: {value}")
        typer.echo(f"Open {out / 'report.html'}")


app = profile
