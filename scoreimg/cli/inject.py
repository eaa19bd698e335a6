from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, VisibilityFiles, command
from scoreimg.options.injection import InjectionOptions


@command(InjectionOptions)
def inject(
    vis: VisibilityFiles, out: OutFolder, overwrite: Overwrite = False, **options: Any
) -> None:
    """Add points to the data, and count those that imaging finds. Repeat it to resume."""
    from scoreimg.products.recovery import Recovery
    from scoreimg.runtime.folder import holding

    checkpoint = out / "injections.checkpoint"
    with holding(out, Recovery, overwrite, vis):
        result = scoreimg.inject(vis, checkpoint=checkpoint, overwrite=overwrite, **options)
        result.save(out, overwrite)
        checkpoint.unlink()
        typer.echo(f"{result.verdict}\nOpen {out / 'report.html'}")


app = inject
