"""The state of an unfinished training run."""

from pathlib import Path
from typing import Any

import torch

from scoreimg.errors import ScoreimgError, check_format, reading
from scoreimg.runtime.files import staged

CHECKPOINT_FORMAT = 1


def save_checkpoint(path: Path, run: dict[str, Any], state: dict[str, Any]) -> None:
    """`run` says which data and options the state belongs to."""
    with staged(path.parent) as scratch:
        torch.save({"format": CHECKPOINT_FORMAT, "run": run, "state": state}, scratch / path.name)


def load_checkpoint(path: Path, run: dict[str, Any]) -> dict[str, Any]:
    with reading(path, "a checkpoint"):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        check_format(stored["format"], CHECKPOINT_FORMAT)
        if changed := [f"{key} = {was}" for key, was in stored["run"].items() if run[key] != was]:
            raise ScoreimgError(f"belongs to a run with {', '.join(changed)}")
        return stored["state"]
