"""The npz files of the DSHARP survey."""

from pathlib import Path

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Visibilities

_KEYS = ("u", "v", "Vis", "Wgt")


def read_npz(path: Path) -> Visibilities:
    """Read the arrays `u` and `v` (wavelengths), `Vis` (Jy) and `Wgt`, in any letter case."""
    with np.load(path, allow_pickle=False) as file:
        found = {key.lower(): key for key in file.files}
        if missing := [key for key in _KEYS if key.lower() not in found]:
            raise ScoreimgError(f"lacks the arrays {missing}; it holds {file.files}")
        u, v, vis, weight = (file[found[key.lower()]] for key in _KEYS)
    if not np.iscomplexobj(vis):
        raise ScoreimgError(f"Vis must be complex, not {vis.dtype}")
    if len({column.squeeze().shape for column in (u, v, vis, weight)}) > 1:
        raise ScoreimgError("u, v, Vis and Wgt must have one shape")
    return Visibilities(
        u=np.ravel(u).astype(float),
        v=np.ravel(v).astype(float),
        vis=np.ravel(vis).astype(complex),
        weight=np.ravel(weight).astype(float),
    )


def write_npz(path: Path, vis: Visibilities) -> None:
    with path.open("wb") as file:
        np.savez(file, u=vis.u, v=vis.v, Vis=vis.vis, Wgt=vis.weight)
