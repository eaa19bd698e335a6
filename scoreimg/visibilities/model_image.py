"""Read a FITS image of a model sky, to be observed."""

import math
from pathlib import Path

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.wcs import WCS

from scoreimg.errors import ScoreimgError, reading


def read_model_image(path: Path, pixel_rad: float | None) -> tuple[np.ndarray, float]:
    """A square image of even size in Jy/pixel, East left and North up, and its pixel in radians.

    The middle of the file's image becomes the phase centre. Blank pixels count as zero.
    """
    with reading(path, "a FITS image"):
        data, header = fits.getdata(path, header=True)
        image = np.nan_to_num(np.squeeze(data).astype(float), posinf=0, neginf=0)
        if image.ndim != 2:
            raise ScoreimgError(f"has the shape {data.shape}; give one plane")
        wcs = WCS(header, fix=False)
        if wcs.has_celestial:
            (east, skew_x), (skew_y, north) = np.radians(wcs.celestial.pixel_scale_matrix)
            if not math.isclose(abs(east), abs(north), rel_tol=1e-4) or skew_x or skew_y:
                raise ScoreimgError("needs square pixels, aligned with North")
            own_pixel = abs(north)
        elif pixel_rad:
            east, north, own_pixel = -1, 1, pixel_rad
        else:
            raise ScoreimgError("has no celestial WCS; give its pixel with --pixel")
        image = image * _jy_per_pixel(header, own_pixel)
    # An odd size keeps its middle pixel in the middle when it is flipped.
    size = max(image.shape) // 2 * 2 + 1
    image = np.pad(
        image, [(size // 2 - n // 2, size - size // 2 - (n - n // 2)) for n in image.shape]
    )
    image = image[:: 1 if north > 0 else -1, :: 1 if east < 0 else -1]
    blank_edge = not (image[-1].any() or image[:, -1].any())
    return image[:-1, :-1] if blank_edge else np.pad(image, (1, 0)), pixel_rad or own_pixel


def _jy_per_pixel(header: fits.Header, pixel_rad: float) -> float:
    """The value of one unit of the image."""
    name = header.get("BUNIT", "").strip() or "Jy/pixel"
    unit = units.Unit(name.replace("JY", "Jy").replace("BEAM", "beam").replace("PIXEL", "pixel"))
    if unit.is_equivalent("Jy/beam"):
        if "BMAJ" not in header or "BMIN" not in header:
            raise ScoreimgError("is in Jy/beam, but has no BMAJ and BMIN")
        beam = math.pi / math.log(16) * math.radians(header["BMAJ"]) * math.radians(header["BMIN"])
        return unit.to("Jy/beam") * pixel_rad**2 / beam
    for known, factor in (("Jy/pixel", 1), ("Jy", 1), ("Jy/sr", pixel_rad**2)):
        if unit.is_equivalent(known):
            return unit.to(known) * factor
    raise ScoreimgError(f"is in {name}; convert it to Jy/pixel")
