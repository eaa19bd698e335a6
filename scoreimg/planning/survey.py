"""Find how far the emission reaches, by CLEANing a wide field and zooming in."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project

_SIZE = 192
_TAPER_PIXELS = 1.5  # the standard deviation of the blur that keeps the beam wider than a pixel
# In units of the residual's robust rms. CLEAN has to go deep, or sidelobes pass for sources.
_CLEANED_TO, _DETECTED_AT, _CONNECTED_AT = 3.3, 8.0, 2.0
_GAIN, _ROUNDS, _COMPONENTS_A_ROUND = 0.15, 100, 50


def emission_reach(vis: Visibilities, finest_pixel_rad: float) -> float:
    """The half-width, in radians, of the square about the phase centre that holds all that is
    detected; 0 where nothing is.
    """
    # A dish is nearly as wide as the shortest baselines, so this spans the primary beam.
    pixel = 3 / np.quantile(vis.baseline[vis.baseline > 0], 0.01) / _SIZE
    reach = 0.0
    while True:
        pixel = max(pixel, finest_pixel_rad)
        found = _reach_on(vis, Sky(_SIZE, pixel))
        if not found and reach:  # Resolved out; the wider view saw it.
            return reach
        reach = found
        closer = 3 * reach / _SIZE if reach else pixel / 3
        if pixel == finest_pixel_rad or closer > pixel / 2:
            return reach
        pixel = closer


def _reach_on(vis: Visibilities, sky: Sky) -> float:
    blur = 2 * np.pi * _TAPER_PIXELS * sky.pixel_rad
    vis = vis[blur * vis.baseline < 5]
    if not len(vis):
        return 0.0
    weight = vis.weight * np.exp(-0.5 * (blur * vis.baseline) ** 2)
    weight /= weight.sum()
    beam = back_project(weight, replace(sky, size=2 * sky.size), vis.u, vis.v)
    model, residual, noise = _clean(back_project(weight * vis.vis, sky, vis.u, vis.v), beam)
    width = np.sqrt((beam > 0.5).sum() / (2 * np.pi * np.log(2)))
    blurred = ndimage.gaussian_filter(model, width, mode="constant") * 2 * np.pi * width**2
    restored = blurred + residual
    # Calibration errors make false peaks about as high as the false holes are deep.
    seeds = restored > max(_DETECTED_AT * noise, -2 * restored.min())
    detected = ndimage.binary_propagation(seeds, mask=restored > _CONNECTED_AT * noise)
    # The components mark the source's edge without the beam's width.
    rows, columns = np.nonzero(detected & (model > 0))
    offsets = np.abs(np.concatenate([sky.north_rad[rows], sky.east_rad[columns]]))
    return float(offsets.max() + width * sky.pixel_rad / 2) if len(offsets) else 0.0


def _clean(dirty: np.ndarray, beam: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Högbom's components, what is left, and its rms. It needs no trust in the weights."""
    n = len(dirty)
    residual, beam, model = dirty.astype(np.float32), beam.astype(np.float32), np.zeros_like(dirty)
    floor = 1e-4 * np.abs(dirty).max()
    for _ in range(_ROUNDS):
        noise = max(1.4826 * float(np.median(np.abs(residual))), floor)
        if np.abs(residual).max() <= _CLEANED_TO * noise:
            break
        for _ in range(_COMPONENTS_A_ROUND):
            row, column = divmod(int(np.abs(residual).argmax()), n)
            if abs(residual[row, column]) <= _CLEANED_TO * noise:
                break
            flux = _GAIN * residual[row, column]
            model[row, column] += flux
            residual -= flux * beam[n - row : 2 * n - row, n - column : 2 * n - column]
    return model, residual, noise
