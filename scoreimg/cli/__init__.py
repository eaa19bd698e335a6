"""The `scoreimg` command. Each subcommand is one thin file: parse, call the library, print."""

import io
import sys
from importlib import import_module

import typer

_COMMANDS = (
    "demo",
    "movie",
    "sample_posterior",
    "simulate",
    "train_prior",
    "coverage",
    "inspect",
    "profile",
    "measure",
    "inject",
)

if isinstance(sys.stdout, io.TextIOWrapper):  # Not every encoding has σ and ².
    sys.stdout.reconfigure(errors="backslashreplace")

app = typer.Typer(
    help="Radio interferometric imaging with posterior samples.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for _name in _COMMANDS:
    app.add_typer(import_module(f"scoreimg.cli.{_name}").app)
