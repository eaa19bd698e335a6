"""What a UVFITS file's header and source table say: axes, dates and places."""

import re
from datetime import date

import numpy as np
from astropy.io import fits
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Spectral
from scoreimg.visibilities.target import Target

_VELREF = {1: "LSRK", 2: "BARYCENT", 3: "TOPOCENT"}  # AIPS's codes, to which 256 adds "radio"
MJD_ZERO = 2_400_000.5
OWN_ORIGIN = "scoreimg"
_ALMA_IN_ICRS_JD = 2_457_296.5  # 1 October 2015, when its Cycle 3 began


def axis_numbers(header: fits.Header) -> dict[str, int]:
    numbers = range(2, header["NAXIS"] + 1)
    return {header.get(f"CTYPE{n}", "").split("-")[0].strip(): n for n in numbers}


def axis_values(header: fits.Header, name: str) -> np.ndarray:
    n = axis_numbers(header)[name]
    steps = np.arange(header[f"NAXIS{n}"]) + 1 - header.get(f"CRPIX{n}", 1)
    return header[f"CRVAL{n}"] + steps * header.get(f"CDELT{n}", 1)


def text_of(cell: object) -> str:
    return str(cell).partition("\0")[0].strip()


def telescope_of(header: fits.Header) -> str:
    return text_of(header.get("TELESCOP", "")).upper()


def first_day_jd(header: fits.Header) -> float | None:
    """The midnight that begins DATE-OBS, which until 1999 was written DD/MM/YY."""
    text = text_of(header.get("DATE-OBS", ""))
    if old := re.fullmatch(r"(\d\d)/(\d\d)/(\d\d)", text):
        text = f"{19 if int(old[3]) > 50 else 20}{old[3]}-{old[2]}-{old[1]}"
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        return None
    return (date.fromisoformat(text[:10]) - date(1858, 11, 17)).days + MJD_ZERO


def icrs_is_assumed(header: fits.Header) -> bool:
    """CASA exports ICRS and J2000 alike, as epoch 2000; the telescope and date tell them apart."""
    by_casa = text_of(header.get("ORIGIN")) == "casacore" and not _system(header)
    recent = by_casa and (first_day_jd(header) or 0) >= _ALMA_IN_ICRS_JD
    return recent and telescope_of(header) == "ALMA"


def sources_of(file: fits.HDUList) -> tuple[np.ndarray, dict[int, dict]]:
    """Each group's field, counted from 0 as in CASA, and each field's row of the SU table."""
    header, groups = file[0].header, file[0].data
    if "SOURCE" in groups.parnames and "AIPS SU" in file:
        table, field = file["AIPS SU"].data, np.rint(groups.par("SOURCE")).astype(int) - 1
        rows = {int(x["ID. NO."]) - 1: dict(zip(table.names, x, strict=True)) for x in table}
        if unlisted := set(np.unique(field).tolist()) - rows.keys():
            raise ScoreimgError(
                f"has data for source {min(unlisted) + 1}, which its SU table lacks"
            )
        return field, {number: rows[number] for number in np.unique(field).tolist()}
    if "SOURCE" in groups.parnames and np.ptp(groups.par("SOURCE")):
        raise ScoreimgError("holds several sources, but no SU table to say which is where")
    numbers = axis_numbers(header)
    row = {"SOURCE": header.get("OBJECT", "")}
    for axis in ("RA", "DEC"):
        row[f"{axis}EPO"] = header.get(f"CRVAL{numbers.get(axis)}", 0.0)
        row[f"{axis}OBS"] = header.get(f"OBS{axis}", 0.0)
    return np.zeros(len(groups), int), {0: row}


def places_of(source: dict, header: fits.Header) -> tuple[Target, Target | None]:
    """The phase centre and, if it is another, the pointing, in the file's own frame."""
    centre, aim = ([source.get(x + kind, 0.0) for x in ("RA", "DEC")] for kind in ("EPO", "OBS"))
    target, pointing = (
        Target(text_of(source["SOURCE"]), float(ra) % 360, float(dec), _frame(source, header))
        for ra, dec in (centre if any(centre) else aim, aim)
    )
    return target, pointing if pointing.located and pointing != target else None


def spectral_of(file: fits.HDUList, source: dict) -> Spectral:
    """AIPS and MIRIAD store the sky's frequencies at the start of a run that tracks the Doppler
    shift, and beside them one channel's true velocity.
    """
    header = file[0].header
    stated = (
        *np.ravel(source.get("RESTFREQ", 0)),
        header.get("RESTFREQ", header.get("RESTFRQ", 0)),
    )
    rest_hz = tuple(dict.fromkeys(float(hz) for hz in stated if hz > 0))
    site_m = ()
    if "AIPS AN" in file and "STABXYZ" in (table := file["AIPS AN"]).columns.names:
        site_m = [table.header.get(f"ARRAY{x}", 0) for x in "XYZ"] + table.data["STABXYZ"][0]
    frame, scale = text_of(header.get("SPECSYS", "")).upper(), 1.0
    code, n = header.get("VELREF", 0), axis_numbers(header)["FREQ"]
    if not frame and rest_hz and code % 256 in _VELREF and "ALTRVAL" in header:
        beta, place = header["ALTRVAL"] / speed_of_light, header.get("ALTRPIX", 1)
        sky_hz = header[f"CRVAL{n}"] + (place - header.get(f"CRPIX{n}", 1)) * header[f"CDELT{n}"]
        frame = _VELREF[code % 256]
        scale = rest_hz[0] * (1 - beta if code > 256 else 1 / (1 + beta)) / sky_hz
    return Spectral(frame, rest_hz, tuple(map(float, site_m)), scale)


def _system(header: fits.Header) -> str:
    keys = ("RADESYS", "RADESYSA", "RADECSYS")
    return next((text_of(header[key]).upper() for key in keys if key in header), "")


def _frame(source: dict, header: fits.Header) -> str:
    system = _system(header)
    stated = source.get("EPOCH") or header.get("EQUINOX") or header.get("EPOCH") or ""
    equinox = float(text_of(stated).lstrip("BJbj") or (1950 if system == "FK4" else 2000))
    if system == "ICRS" or (equinox == 2000 and icrs_is_assumed(header)):
        return "ICRS"
    if equinox == 2000 and system in ("", "FK5", "J2000"):
        return "FK5"
    if equinox == 1950 and system in ("", "FK4", "B1950"):
        return "B1950_VLA" if telescope_of(header) == "VLA" else "B1950"
    raise ScoreimgError(
        f"has its phase centre in {system or 'the frame'} of equinox {equinox:g}; convert it to "
        "ICRS, J2000 or B1950"
    )
