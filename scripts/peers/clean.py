"""Multiscale CLEAN by CASA's tclean and by WSClean.

`wsclean` must be on the PATH, and CASA_PYTHON must name a Python that has casatasks.
"""

import json
import math
import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits
from casacore import tables
from scipy import ndimage

from scoreimg.sky import ARCSEC, Sky
from scoreimg.visibilities import ms_writer
from scoreimg.visibilities.table import Resolution, Spectral, Visibilities
from scoreimg.visibilities.target import Target

_ROBUST = (-0.5, 0.5, 2.0)
_BLUR_PIXELS = (0, 0.7, 1, 1.4, 2, 2.8, 4)
_MASK = 0.45  # its radius, in fields
_HZ, _ANTENNAS = 230e9, 50
_AT_ALMA = Spectral("LSRK", site_m=(2225142.0, -5440307.0, -2481029.0))


def write_measurement_set(path: Path, vis: Visibilities) -> None:
    """One channel, with w = 0. A bare table gets made-up antennas and times."""
    names = np.array(np.triu_indices(_ANTENNAS, 1)).astype(str)
    dump, baseline = np.divmod(np.arange(len(vis)), names.shape[1])
    labels = 58000 + 6 * dump / 86400, *names[:, baseline]
    if vis.station1 is not None:
        labels = vis.time_mjd, vis.station1, vis.station2
    rows = Visibilities(vis.u, vis.v, vis.vis, vis.weight, np.full(len(vis), _HZ), *labels)
    rows = replace(rows, target=Target("source", 240, -30, "FK5"), dish_m=12.0, telescope="ALMA")
    rows = replace(rows, resolutions={0: Resolution(1e6, 6)}, spectral={0: _AT_ALMA})
    ms_writer.write_measurement_set(path, [(rows, 0 * rows.vis)], rows)


def tclean_command(
    ms: Path, sky: Sky, noise_jy: float, robust: float, name: Path, job: str = "tclean_job.py"
) -> list[str]:
    middle = sky.size // 2
    arguments = {
        "vis": str(ms),
        "imagename": str(name),
        "imsize": sky.size,
        "cell": f"{sky.pixel_rad / ARCSEC}arcsec",
        "datacolumn": "data",
        "deconvolver": "multiscale",
        "scales": [round(sky.size * share) for share in (0, 0.02, 0.06, 0.12, 0.24)],
        "weighting": "briggs",
        "robust": robust,
        "mask": f"circle[[{middle}pix, {middle}pix], {_MASK * sky.size}pix]",
        "niter": 50_000,
        "gain": 0.2,
        "threshold": f"{2 * noise_jy}Jy",
        "pblimit": -1,
    }
    return [os.environ["CASA_PYTHON"], str(Path(__file__).with_name(job)), json.dumps(arguments)]


def wsclean_command(ms: Path, sky: Sky, noise_jy: float, robust: float, name: Path) -> list[str]:
    mask = np.hypot(sky.east_rad, sky.north_rad[:, None]) < _MASK * sky.field_rad
    fits.writeto(f"{name}-mask.fits", mask.astype(np.float32))
    flags = (
        f"-size {sky.size} {sky.size} -scale {sky.pixel_rad / ARCSEC}asec -weight briggs {robust} "
        f"-multiscale -niter 50000 -mgain 0.7 -threshold {2 * noise_jy} -no-update-model-required"
    )
    return [
        "wsclean",
        *flags.split(),
        "-fits-mask",
        f"{name}-mask.fits",
        "-name",
        str(name),
        str(ms),
    ]


COMMANDS = {"tclean": tclean_command, "WSClean": wsclean_command}


def clean_images(
    peer: str, vis: Visibilities, sky: Sky, weightings: tuple[float, ...] = _ROBUST
) -> Iterator[np.ndarray]:
    """In Jy/pixel, at each weighting: the restored image, and the model under several blurs."""
    with TemporaryDirectory() as scratch:
        ms = Path(scratch, "data.ms")
        write_measurement_set(ms, vis)
        for index, robust in enumerate(weightings):
            # Weights away from the natural ones raise the noise by about this much.
            noise_jy = vis.weight.sum() ** -0.5 * np.interp(robust, _ROBUST, (1.7, 1.15, 1))
            name = Path(scratch, f"clean{index}")
            command = COMMANDS[peer](ms, sky, noise_jy, robust, name)
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            restored, header = fits.getdata(f"{name}-image.fits", header=True)
            beam = math.pi / (4 * math.log(2)) * header["BMAJ"] * header["BMIN"]
            yield restored.squeeze() * (header["CDELT2"] ** 2 / beam)
            model = fits.getdata(f"{name}-model.fits").squeeze().astype(float)
            yield from (ndimage.gaussian_filter(model, blur) for blur in _BLUR_PIXELS)


def self_calibrated(vis: Visibilities, sky: Sky) -> Visibilities:
    """After CASA's self-calibration, by `selfcal_job.py`."""
    with TemporaryDirectory() as scratch:
        write_measurement_set(ms := Path(scratch, "data.ms"), vis)
        noise_jy = 1.15 * vis.weight.sum() ** -0.5
        command = tclean_command(ms, sky, noise_jy, 0.5, Path(scratch, "pass"), "selfcal_job.py")
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        with tables.table(str(ms), ack=False) as main:
            return replace(vis, vis=main.getcol("CORRECTED_DATA").mean((1, 2)).astype(complex))
