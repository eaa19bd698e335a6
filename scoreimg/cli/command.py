"""Make a command from a function and the declaration of its options."""

import atexit
import gc
import inspect
import logging
import re
import signal
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from scoreimg.errors import ScoreimgError, first_line, reading
from scoreimg.options.base import Options

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
OutFolder = Annotated[Path, typer.Option(help="Folder for the results.")]
ResultFolder = Annotated[Path, typer.Argument(help="The output of sample-posterior.")]
VisibilityFiles = Annotated[list[Path], typer.Argument(help="Visibility files of one source.")]

_NAMED_CONFIGS = {x.stem: x for x in sorted(Path(__file__).parents[1].glob("configs/*.toml"))}
_CONFIG_HELP = f"TOML file of options, or one of {', '.join(_NAMED_CONFIGS)}. Flags override it."
_Config = Annotated[Path | None, typer.Option(help=_CONFIG_HELP)]
# PyTorch, CUDA, finufft and the system's loader each have their own way to say it.
_NO_MEMORY = re.compile("out of memory|alloc|failed to map segment", re.IGNORECASE)


def command(declared: type[Options]) -> Callable[[Callable[..., None]], typer.Typer]:
    """Give `run(..., **options)` a flag for each declared option, --config and one-line errors."""

    def decorate(run: Callable[..., None]) -> typer.Typer:
        def main(config: Path | None, **arguments: Any) -> None:
            given = {name: value for name, value in arguments.items() if value is not None}
            log = logging.getLogger("scoreimg")
            log.setLevel(logging.INFO)
            log.handlers = [logging.StreamHandler(sys.stdout)]
            # A log that cannot be written, on a full disk or a closed pipe, stops nothing.
            logging.raiseExceptions = False
            # A scheduler stops a job by SIGTERM, which should tidy up as Ctrl-C does.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            # Collecting the libraries' million objects costs a second on import, and on exit.
            gc.set_threshold(100_000)
            atexit.register(_skip_collection)
            try:
                options = read_config(config) if config else {}
                options |= {name: given.pop(name) for name in declared.model_fields & given.keys()}
                declared.of(**options)
                run(**given, **options)
            except Exception as error:
                typer.echo(f"error: {_one_line(error)}", err=True)
                raise typer.Exit(1) from None
            except KeyboardInterrupt:
                typer.echo("interrupted; repeat the command to go on", err=True)
                raise typer.Exit(130) from None

        *own, _options = inspect.signature(run).parameters.values()
        flags = [_keyword(name, _flag(field)) for name, field in declared.model_fields.items()]
        signature = inspect.Signature([*own, *flags, _keyword("config", _Config)])
        main.__signature__ = signature  # type: ignore[attr-defined]
        app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
        app.command(run.__name__.replace("_", "-"), help=run.__doc__)(main)
        return app

    return decorate


def _skip_collection() -> None:
    # Triton, which training loads, reports at length whatever is left uncollected.
    if "triton" not in sys.modules:
        gc.freeze()


def _one_line(error: Exception) -> str:
    if isinstance(error, ScoreimgError | OSError):
        return " ".join(str(error).splitlines())
    kind, cause = type(error).__name__, first_line(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(cause):
        whose = "the GPU's memory" if "CUDA" in cause else "memory"
        return f"{whose} ran out; allow the job more and repeat it, or make it smaller"
    return f"unexpected {kind}: {cause}; the same call from Python shows where"


def read_config(path: Path) -> dict[str, Any]:
    path = path if path.is_file() else _NAMED_CONFIGS.get(str(path), path)
    with reading(path, "TOML"):
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return {key.replace("-", "_"): value for key, value in table.items()}


def _flag(field: FieldInfo) -> Any:
    """Flags arrive as text, or as None when absent: the declaration alone parses them."""
    default = False if field.default is None else str(field.default)
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(help=field.description, show_default=default)]
    if field.default == ():
        return Annotated[list[str] | None, typer.Option(help=field.description, metavar="VALUE")]
    option = typer.Option(help=field.description, show_default=default, metavar="VALUE")
    return Annotated[str | None, option]


def _keyword(name: str, annotation: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=annotation)
