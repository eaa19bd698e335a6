"""Write rows that name their antennas and times as UVFITS."""

from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.time import Time

from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import Target
from scoreimg.visibilities.uvfits_header import MJD_ZERO, OWN_ORIGIN


def write_uvfits(path: Path, vis: Visibilities, channels: int = 1) -> None:
    """Stokes I, with no channel width or integration time.

    Each run of `channels` rows is one evenly spaced spectrum. The spectra are taken to share their
    frequencies; u and v stay right where they do not.
    """
    heads = vis[::channels]
    assert heads.time_mjd is not None and vis.frequency_hz is not None
    hz = vis.frequency_hz.reshape(-1, channels).mean(0)
    names, numbers = heads.stations
    day = np.floor(heads.time_mjd)
    parameters = [
        ("UU", heads.u / hz[0]),
        ("VV", heads.v / hz[0]),
        ("WW", 0 * heads.u if heads.w is None else heads.w / hz[0]),
        ("DATE", day + MJD_ZERO),
        ("DATE", heads.time_mjd - day),
        ("BASELINE", [2048, 1] @ (numbers + 1) + 65536),
    ]
    if len(names) < 256:
        parameters[-1] = "BASELINE", [256, 1] @ (numbers + 1)
    pointings, dishes_m = heads.aims
    aims, source = np.unique(pointings, return_inverse=True)
    parameters += [("SOURCE", source + 1)] if len(aims) > 1 else []
    data = np.stack([vis.vis.real, vis.vis.imag, vis.weight], -1).reshape(
        -1, 1, 1, 1, channels, 1, 3
    )
    labels, values = zip(*parameters, strict=True)
    main = fits.GroupsHDU(
        fits.GroupData(data, parnames=list(labels), pardata=list(values), bitpix=-64)
    )
    axes = {
        "COMPLEX": (1, 1),
        "STOKES": (1, 1),
        "FREQ": (hz[0], hz[-1] - hz[-2] if channels > 1 else 1e6),
        "IF": (1, 1),
        "RA": (vis.target.ra_deg, 1),
        "DEC": (vis.target.dec_deg, 1),
    }
    for n, (name, (first, step)) in enumerate(axes.items(), 2):
        main.header.update(
            {f"CTYPE{n}": name, f"CRVAL{n}": first, f"CDELT{n}": step, f"CRPIX{n}": 1}
        )
    main.header.update(RADESYS=vis.target.frame, BUNIT="JY", ORIGIN=OWN_ORIGIN)
    if (spectral := vis.spectral.get(0)) and spectral.rest_hz:
        main.header.update(SPECSYS=spectral.frame, RESTFREQ=spectral.rest_hz[0])
    if vis.telescope:
        main.header["TELESCOP"] = vis.telescope
    if vis.pointing:
        main.header.update(OBSRA=vis.pointing.ra_deg, OBSDEC=vis.pointing.dec_deg)
    main.header["DATE-OBS"] = Time(day.min(), format="mjd").isot[:10]
    antennas = [
        fits.Column("ANNAME", f"{max(8, *map(len, names))}A", array=names),
        fits.Column("NOSTA", "J", array=1 + np.arange(len(names))),
    ]
    if vis.dish_m:
        diameters = np.zeros(len(names))
        diameters[numbers] = dishes_m
        antennas.append(fits.Column("DIAMETER", "D", array=diameters))
    tables = [fits.BinTableHDU.from_columns(antennas, name="AIPS AN", ver=1)]
    fits.HDUList([main, *tables, *([_sources(aims, vis.target)] if len(aims) > 1 else [])]).writeto(
        path
    )


def _sources(aims: np.ndarray, centre: Target) -> fits.BinTableHDU:
    """A mosaic's pointings, which share one phase centre."""
    numbers = 1 + np.arange(len(aims))
    places = {
        "RAEPO": centre.ra_deg,
        "DECEPO": centre.dec_deg,
        "RAOBS": aims.real,
        "DECOBS": aims.imag,
    }
    columns = [
        fits.Column("ID. NO.", "J", array=numbers),
        fits.Column("SOURCE", "16A", array=[f"pointing {n}" for n in numbers]),
        *(fits.Column(name, "D", array=np.full(len(aims), x)) for name, x in places.items()),
    ]
    return fits.BinTableHDU.from_columns(columns, name="AIPS SU")
