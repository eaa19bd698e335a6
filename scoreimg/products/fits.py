"""Images as FITS, with a celestial WCS."""

from importlib.metadata import version

import numpy as np
from astropy.io import fits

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
    if target.name:
        header["OBJECT"] = target.name.encode("unicode_escape").decode()
    header["ORIGIN"] = f"scoreimg {version('scoreimg')}"
    header["SCIMGFMT"] = (RESULT_FORMAT, "scoreimg result format")
    return fits.PrimaryHDU(np.asarray(data, dtype=np.float32), header)
