"""The state of an unfinished training run."""

import io
from pathlib import Path
from typing import Any

import torch

from scoreimg.errors import OtherRun, check_format, reading
from scoreimg.options.training import TrainingOptions
from scoreimg.runtime.files import write_whole

CHECKPOINT_FORMAT = 2


def save_checkpoint(path: Path, run: dict[str, Any], state: dict[str, Any]) -> None:
    """`run` says which data and options the state belongs to."""
    content = io.BytesIO()  # PyTorch's own writer does not say when the disk is full.
    torch.save({"format": CHECKPOINT_FORMAT, "run": run, "state": state}, content)
    write_whole(path, content.getvalue())


def load_checkpoint(path: Path, run: dict[str, Any]) -> dict[str, Any]:
    with reading(path, "a checkpoint"):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        check_format(stored["format"], CHECKPOINT_FORMAT)
        # An option that is newer than the checkpoint was at its default.
        theirs = TrainingOptions.of().model_dump(mode="json") | stored["run"]
        if changed := [f"{key} = {was}" for key, was in theirs.items() if run.get(key) != was]:
            raise OtherRun(f"belongs to a run with {', '.join(changed)}")
        return stored["state"]
