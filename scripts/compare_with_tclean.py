"""Correlate a saved result with tclean's, at its beam and where it has signal.

python scripts/compare_with_tclean.py DATA RESULT [--line-free 0:4~6;50~59]

It needs CASA_PYTHON. tclean gets the result's grid and `--robust`, and is cleaned to 3σ.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.io import fits
from astropy.stats import mad_std

from scoreimg.analysis.resolution import Beam


def cleaned(data: Path, header: fits.Header, summary: dict, line_free: str) -> fits.PrimaryHDU:
    arguments = {
        "vis": str(data.resolve()),
        "line_free": line_free,
        "imsize": header["NAXIS1"],
        "cell": f"{header['CDELT2']}deg",
        "phasecenter": f"J2000 {header['CRVAL1']}deg {header['CRVAL2']}deg",
        "deconvolver": "multiscale",
        "scales": [0, 5, 15],
        "niter": 20_000,
        "weighting": "briggs",
        "robust": summary["settings"]["robust"],
        "threshold": f"{3 * summary['point_source_noise_jy']}Jy",
        "gridder": "mosaic" if len(summary.get("beams", [])) > 2 else "standard",
        "pblimit": 0.2,
    }
    if header["NAXIS"] == 3:
        arguments |= {
            "specmode": "cube",
            "restfreq": f"{header['RESTFRQ']}Hz",
            "start": f"{header['CRVAL3']}m/s",
            "width": f"{header['CDELT3']}m/s",
            "nchan": header["NAXIS3"],
            "interpolation": "nearest",
            "restoringbeam": "common",
        }
    job = Path(__file__).resolve().parent / "peers/tclean_like_job.py"
    with TemporaryDirectory() as scratch:
        command = [os.environ["CASA_PYTHON"], job, json.dumps(arguments)]
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        return fits.PrimaryHDU(
            *fits.getdata(Path(scratch, "clean.fits"), header=True, memmap=False)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("result", type=Path)
    parser.add_argument("--line-free", default="")
    given = parser.parse_args()
    mean, header = fits.getdata(given.result / "mean.fits", header=True)
    summary = json.loads((given.result / "summary.json").read_text())
    clean, noise = (
        cleaned(given.data, header, summary, given.line_free),
        fits.getdata(given.result / "sensitivity.fits"),
    )
    # As tclean's image is, ours is dimmed by the primary beam.
    beam = Beam.of(
        *(clean.header[x] / header["CDELT2"] for x in ("BMAJ", "BMIN")), clean.header["BPA"]
    )
    ours = beam.blur(np.nan_to_num(mean * noise.min() / noise).astype(float))
    theirs = clean.data.squeeze()
    rms = mad_std(theirs, (-2, -1), ignore_nan=True)
    signal = theirs > 5 * np.reshape(rms, (*np.shape(rms), 1, 1))
    print(
        f"correlation {np.corrcoef(ours[signal], theirs[signal])[0, 1]:.3f} over {signal.sum()} "
        f"pixels above 5σ; peaks {ours.max():.4g} and tclean's {np.nanmax(theirs):.4g} Jy/beam"
    )
    restored, own = fits.getdata(given.result / "restored.fits", header=True)
    restored, empty = (
        restored * noise.min() / noise,
        theirs < 3 * np.reshape(rms, (*np.shape(rms), 1, 1)),
    )
    for name, image, x in (("restored.fits", restored, own), ("tclean", theirs, clean.header)):
        print(
            f"{name}: beam {3600 * x['BMAJ']:.3g}″ × {3600 * x['BMIN']:.3g}″, peak "
            f"{np.nanmax(image):.5g}, and off the source an rms of {image[empty].std():.3g} Jy/beam"
        )
