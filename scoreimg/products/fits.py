"""Images as FITS, with a celestial WCS."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.time import Time

from scoreimg.analysis.resolution import Beam
from scoreimg.errors import ScoreimgError, check_format, reading_whole
from scoreimg.instrument.field import Field
from scoreimg.products.report import RESULT_FORMAT
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import Target


def image_hdu(
    data: np.ndarray, sky: Sky, target: Target, unit: str = "Jy/pixel"
) -> fits.PrimaryHDU:
    """An HDU for `data` of shape (..., y, x)."""
    header = sky.wcs().to_header()
    del header["WCSAXES"]
    header["BUNIT"] = unit
    if target.frame == "FK5":
        header.update(RADESYS="FK5", EQUINOX=2000.0)
    if target.name:
        header["OBJECT"] = _ascii(target.name)
    header["ORIGIN"] = f"scoreimg {version('scoreimg')}"
    header["SCIMGFMT"] = (RESULT_FORMAT, "scoreimg result format")
    return fits.PrimaryHDU(np.asarray(data, dtype=np.float32), header)


def _ascii(text: str) -> str:
    """FITS holds nothing else. `target_of` undoes this."""
    return text.encode("unicode_escape").decode()


def observed_hdu(
    image: np.ndarray,
    field: Field,
    rows: Visibilities,
    frequency_hz: float | None,
    beam: Beam | None,
) -> fits.PrimaryHDU:
    """In Jy/pixel or, with a `beam`, in Jy/beam."""
    hdu = image_hdu(image, field.sky, field.centre, "Jy/beam" if beam else "Jy/pixel")
    if beam:
        degrees = math.degrees(field.sky.pixel_rad)
        hdu.header.update(BMAJ=beam.major * degrees, BMIN=beam.minor * degrees, BPA=beam.angle_deg)
    if frequency_hz:
        hdu.header["RESTFRQ"] = (frequency_hz, "[Hz]")
        # An axis of the WCS that the array lacks, which CASA and CARTA take as one channel.
        hdu.header.insert("CRPIX1", ("WCSAXES", 3))
        assert rows.frequency_hz is not None
        width_hz = float(np.ptp(rows.frequency_hz)) or 1.0
        hdu.header.update(
            CTYPE3="FREQ", CUNIT3="Hz", CRPIX3=1.0, CRVAL3=frequency_hz, CDELT3=width_hz
        )
        hdu.header["SPECSYS"] = next(
            (x.frame for x in rows.spectral.values() if x.frame), "TOPOCENT"
        )
    if rows.telescope:
        hdu.header["TELESCOP"] = _ascii(rows.telescope)
    if (times := rows.time_mjd) is not None and (times > 0).any():
        start = Time(times[times > 0].min(), format="mjd")
        hdu.header.update({"DATE-OBS": start.isot, "MJD-OBS": start.mjd})
    return hdu


def beam_hdu(dirty_beam: np.ndarray, field: Field) -> fits.PrimaryHDU:
    return image_hdu(dirty_beam, replace(field.sky, size=len(dirty_beam)), field.centre, "")


def write_stack(
    path: Path, header: fits.Header, counts: Sequence[int], blocks: Iterable[np.ndarray]
) -> None:
    """Write images a block at a time. `header` is that of one, and `counts` are further axes."""
    header = header.copy()
    header["NAXIS"] = 2 + len(counts)
    if header.get("CTYPE3") == "FREQ":  # The samples take its place.
        header["WCSAXES"] = 4
        for key in ("CTYPE", "CUNIT", "CRPIX", "CRVAL", "CDELT"):
            header.rename_keyword(f"{key}3", f"{key}4")
    for axis, count in enumerate(counts, 3):
        header.set(f"NAXIS{axis}", count, after=f"NAXIS{axis - 1}")
    with fits.StreamingHDU(str(path), header) as stack:
        for block in blocks:
            stack.write(np.asarray(block, np.float32))


@dataclass(frozen=True, eq=False)
class StoredSamples:
    samples: np.ndarray
    """Big-endian, and read as they are touched."""
    sky: Sky
    target: Target
    frequency_hz: float | None
    fingerprint: str
    """Of the run that drew them."""
    points: np.ndarray
    """(sample, point): the fluxes of the points that are drawn into them."""


def read_samples(path: Path) -> StoredSamples:
    with reading_whole(path, "posterior samples"):
        samples, header = fits.getdata(path, header=True)
        if "SCIMGFMT" in header and samples.ndim == 4:
            raise ScoreimgError("is a cube; its continuum has a folder of its own")
        if "SCIMGFMT" not in header or samples.ndim != 3:
            raise ScoreimgError("was not written by sample-posterior")
        check_format(header["SCIMGFMT"], RESULT_FORMAT)
        if not np.isfinite(samples.sum(dtype=float)):
            raise ScoreimgError("holds values that are not finite")
        points = fits.getdata(path, 1) if header.get("SCIMGPTS") else np.empty((len(samples), 0))
        known = header.get("RESTFRQ"), header.get("SCIMGRUN", "")
        return StoredSamples(samples, sky_of(header), target_of(header), *known, points)


def sky_of(header: fits.Header) -> Sky:
    return Sky(header["NAXIS1"], math.radians(header["CDELT2"]), header["CRVAL1"], header["CRVAL2"])


def target_of(header: fits.Header) -> Target:
    name = header.get("OBJECT", "").encode().decode("unicode_escape", "replace")
    return Target(name, header["CRVAL1"], header["CRVAL2"], header["RADESYS"])
