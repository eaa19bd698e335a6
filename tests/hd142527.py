"""The known answer for HD 142527: a CLEAN image of the same data."""

import numpy as np
from astropy.io import fits
from scipy import ndimage, signal


def assert_is_the_horseshoe(result, real_data):
    """Blurred to CLEAN's beam, the median follows CLEAN's image and is open to the south."""
    clean, header = fits.getdata(real_data / "alma/hd142527/band9_tclean.fits", header=True)
    clean, pixel_deg = clean.squeeze(), np.degrees(result.sky.pixel_rad)
    north, west = (np.indices((41, 41)) - 20) * pixel_deg
    along = (north - 1j * west) * np.exp(-1j * np.radians(header["BPA"]))
    beam = 16.0 ** -((along.real / header["BMAJ"]) ** 2 + (along.imag / header["BMIN"]) ** 2)
    places = (np.indices(clean.shape) - (header["CRPIX1"] - 1)) * header["CDELT2"] / pixel_deg
    blurred = signal.fftconvolve(result.median, beam, "same")
    blurred = ndimage.map_coordinates(blurred, places + result.sky.size // 2)
    correlation = np.corrcoef(blurred.ravel(), clean.ravel())[0, 1]
    assert correlation > 0.98
    south, north = np.split(blurred[:, 120:136], 2)  # a strip along the meridian
    assert south.max() < 0.3 * north.max()
