"""Images as FITS, with a celestial WCS."""

import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from astropy.io import fits

from scoreimg.errors import ScoreimgError, check_format, reading
from scoreimg.products.report import RESULT_FORMAT
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Target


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
        header["OBJECT"] = target.name.encode("unicode_escape").decode()
    header["ORIGIN"] = f"scoreimg {version('scoreimg')}"
    header["SCIMGFMT"] = (RESULT_FORMAT, "scoreimg result format")
    return fits.PrimaryHDU(np.asarray(data, dtype=np.float32), header)


@dataclass(frozen=True, eq=False)
class StoredSamples:
    samples: np.ndarray
    sky: Sky
    target: Target
    frequency_hz: float | None


def read_samples(path: Path) -> StoredSamples:
    with reading(path, "posterior samples"):
        samples, header = fits.getdata(path, header=True, memmap=False)
        if "SCIMGFMT" not in header or samples.ndim != 3:
            raise ScoreimgError("was not written by sample-posterior")
        check_format(header["SCIMGFMT"], RESULT_FORMAT)
    place = header["CRVAL1"], header["CRVAL2"]
    return StoredSamples(
        samples.astype(np.float32),
        Sky(samples.shape[-1], math.radians(header["CDELT2"]), *place),
        Target(header.get("OBJECT", ""), *place, header["RADESYS"]),
        header.get("RESTFRQ"),
    )
