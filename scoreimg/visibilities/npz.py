"""npz files: those of the DSHARP survey, and those of visread and MPoL."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import ReadingOptions
from scoreimg.visibilities.bare import bare_table
from scoreimg.visibilities.table import Visibilities


def read_npz(path: Path, options: ReadingOptions) -> Visibilities:
    with path.open("rb") as opened, np.load(opened, allow_pickle=False) as file:
        # frank's V is the data, beside the baseline v.
        frank = {"V": "vis", "weights": "wgt"} if {"v", "V"} <= set(file.files) else {}
        arrays = {frank.get(key, key.lower()): file[key].squeeze() for key in file.files}
        if len(arrays) < len(file.files):
            raise ScoreimgError(f"has arrays whose names differ only in case: {file.files}")
    if "uu" in arrays:
        return _visread(arrays, options)
    u, v, vis, weight = _required(arrays, "u", "v", "Vis", "Wgt")
    return bare_table([u, v, _complex(vis), weight], options.uv_unit or "lambda", options.frequency)


def write_npz(path: Path, vis: Visibilities) -> None:
    """In DSHARP's form."""
    with path.open("wb") as file:
        np.savez(file, u=vis.u, v=vis.v, Vis=vis.vis, Wgt=vis.weight)


def _visread(arrays: dict[str, np.ndarray], options: ReadingOptions) -> Visibilities:
    """Arrays are (row) or (channel, row). Versions differ in units, and none records them."""
    if "data_re" in arrays and "data_im" in arrays:
        arrays["data"] = arrays["data_re"] + 1j * arrays["data_im"]
    u, v, vis, weight = _required(arrays, "uu", "vv", "data", "weight")
    if "flag" in arrays:
        weight = np.where(arrays["flag"], 0, weight)
    if "mask" in arrays:
        weight = np.where(arrays["mask"], weight, 0)
    frequency_hz: np.ndarray | float | None = options.frequency
    if "frequencies" in arrays:
        # One for each channel of a cube, or for each row of a flat table.
        frequency_hz = arrays["frequencies"].reshape(-1, *[1] * (vis.ndim - 1)).astype(float)
        if np.min(frequency_hz) < 1e6 or np.size(frequency_hz) not in (1, len(vis)):
            raise ScoreimgError(
                "'frequencies' must be in Hz, one for each channel or row of 'data'"
            )
    # MPoL's Fourier transform has the opposite sign.
    return bare_table([u, v, _complex(vis).conj(), weight], options.uv_unit, frequency_hz)


def _required(arrays: Mapping[str, np.ndarray], *keys: str) -> list[np.ndarray]:
    if missing := [key for key in keys if key.lower() not in arrays]:
        raise ScoreimgError(f"lacks the arrays {missing}; it holds {list(arrays)}")
    return [arrays[key.lower()] for key in keys]


def _complex(vis: np.ndarray) -> np.ndarray:
    if not np.iscomplexobj(vis):
        raise ScoreimgError(f"the visibilities must be complex, not {vis.dtype}")
    return vis
