"""A movie in the HDF5 form of eht-imaging, which `ehtim.movie.load_hdf5` opens."""

import math
from pathlib import Path

import h5py
import numpy as np

from scoreimg.sky import Sky


def write_movie(
    path: Path, frames: np.ndarray, mjd: np.ndarray, sky: Sky, frequency_hz: float, name: str
) -> None:
    """`frames` are (frame, y, x) in Jy/pixel."""
    if len(frames) == 1:  # It interpolates between frames, so a still is held for a second.
        frames, mjd = frames[[0, 0]], mjd + np.array([0, 1 / 86400])
    day = math.floor(mjd[0])
    header = {
        "mjd": day,
        "psize": sky.pixel_rad,
        "source": name.encode("unicode_escape").decode(),
        "ra": sky.ra_deg % 360 / 15,
        "dec": sky.dec_deg,
        "rf": frequency_hz,
        "polrep": "stokes",
        "pol_prim": "I",
    }
    with h5py.File(path, "w") as file:
        texts = {key: np.bytes_(str(value)) for key, value in header.items()}
        file.create_group("header").attrs.update(texts)
        file["times"], file["I"] = 24 * (mjd - day), frames[:, ::-1]  # Its first row is North.
