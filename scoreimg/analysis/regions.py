"""CASA's and DS9's region files, as apertures on an image."""

import re
import warnings
from pathlib import Path

import numpy as np
from astropy.wcs import WCS
from regions import PixCoord, PixelRegion, PointPixelRegion, Regions, SkyRegion

from scoreimg.analysis.photometry import Aperture
from scoreimg.analysis.resolution import Beam
from scoreimg.errors import ScoreimgError, reading

_SUBPIXELS = 600  # across a region, and at most 15 to a pixel


def read_apertures(path: Path, wcs: WCS, size: int, beam: Beam) -> list[Aperture]:
    """What the file excludes is taken out of all its other regions."""
    # The parser only warns of a line that it skips.
    with reading(path, "CASA or DS9 regions"), warnings.catch_warnings(action="error"):
        found = _parsed(path.read_text(encoding="utf-8-sig"), wcs)
        found = [x.to_pixel(wcs) if isinstance(x, SkyRegion) else x for x in found]
        found = [x for x in found if x.meta.get("type") != "ann" and _has_a_flux(x)]
        kept = np.ones((size, size))
        for region in (x for x in found if not x.meta.get("include", True)):
            kept *= 1 - _cover(region, size)
        included = enumerate((x for x in found if x.meta.get("include", True)), 1)
        if not (apertures := [_aperture(x, number, kept, beam) for number, x in included]):
            raise ScoreimgError("holds no region to measure")
        return apertures


def _parsed(text: str, wcs: WCS) -> Regions:
    """With the defaults of CASA and DS9, which the parser lacks: the image's frame, and pixels."""
    if "[[" not in text.replace(" ", ""):
        return Regions.parse("image\n" + re.sub(r"(?im)^physical\b", "image", text), format="ds9")
    frame = "ICRS" if wcs.wcs.radesys == "ICRS" else "J2000"
    if not re.search("global.*coord", text):
        lines = text.splitlines()
        text = "\n".join(f"global coord={'image' if 'pix,' in x else frame}\n{x}" for x in lines)
    return Regions.parse(text, format="crtf")


def _has_a_flux(region: PixelRegion) -> bool:
    """Lines and labels have none."""
    return type(region) is PointPixelRegion or region.area > 0


def _aperture(region: PixelRegion, number: int, kept: np.ndarray, beam: Beam) -> Aperture:
    name = region.meta.get("label") or region.meta.get("text") or f"region {number}"
    size, box = len(kept), region.bounding_box
    if min(box.ixmin, box.iymin) < -1 or max(box.ixmax, box.iymax) > size + 1:
        raise ScoreimgError(
            f"{name} reaches beyond the image; check its place, or image a wider field"
        )
    if isinstance(region, PointPixelRegion):
        rows, columns = (np.sinc(np.arange(size) - x) for x in (region.center.y, region.center.x))
        point = np.outer(rows, columns)
        return Aperture(name, beam.blur(point), point, is_point=True)
    if not (cover := kept * _cover(region, size)).any():
        raise ScoreimgError(f"{name} covers no part of a pixel")
    return Aperture(name, cover, cover / cover.sum())


def _cover(region: PixelRegion, size: int) -> np.ndarray:
    """The share of each pixel that lies inside."""
    region, box = region.copy(meta={}), region.bounding_box
    fine = min(15, 1 + _SUBPIXELS // max(box.shape))
    rows, columns = np.clip([[box.iymin, box.iymax], [box.ixmin, box.ixmax]], 0, size)
    y, x = ((np.arange(*(fine * ends)) + 0.5) / fine - 0.5 for ends in (rows, columns))
    inside = region.contains(PixCoord(*np.meshgrid(x, y)))
    cover = np.zeros((size, size))
    shares = inside.reshape(len(y) // fine, fine, len(x) // fine, fine).mean((1, 3))
    cover[slice(*rows), slice(*columns)] = shares
    return cover
