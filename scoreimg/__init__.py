"""Radio interferometric imaging with posterior samples."""

from importlib import import_module
from typing import Any

from scoreimg.errors import ScoreimgError

# Imported on first use, so that the command line answers without loading PyTorch.
_HOMES = {
    "Sky": "scoreimg.sky",
    "Visibilities": "scoreimg.visibilities.table",
    "load": "scoreimg.products.saved",
    "measure": "scoreimg.pipelines.measure",
    "movie": "scoreimg.pipelines.movie",
    "coverage": "scoreimg.pipelines.coverage",
    "demo": "scoreimg.pipelines.demo",
    "inject": "scoreimg.pipelines.inject",
    "inspect": "scoreimg.pipelines.image",
    "profile": "scoreimg.pipelines.profile",
    "read": "scoreimg.visibilities.read",
    "sample_posterior": "scoreimg.pipelines.image",
    "simulate": "scoreimg.pipelines.simulate",
    "train_prior": "scoreimg.pipelines.train",
}
_MODULES = ("sky", "workers")

__all__ = ["ScoreimgError"]
__all__ += _HOMES


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"scoreimg.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'scoreimg' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
