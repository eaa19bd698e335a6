"""UVFITS (AIPS Memo 117), as the EHT, AIPS, MIRIAD, CASA and pyuvdata write it."""

from pathlib import Path

import numpy as np
from astropy.io import fits

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.flag_table import flags_of
from scoreimg.visibilities.frames import in_j2000, turn_rad, turned
from scoreimg.visibilities.hands import stokes_i
from scoreimg.visibilities.pointings import beam_rad, with_dishes
from scoreimg.visibilities.selection.antennas import Antenna
from scoreimg.visibilities.selection.fields import check_one_source, chosen_fields
from scoreimg.visibilities.selection.rows import Contents
from scoreimg.visibilities.table import (
    WINDOWS_AN_OBSERVATION,
    Resolution,
    Spectral,
    Visibilities,
    check_rows_fit,
    station_labels,
)
from scoreimg.visibilities.units import jansky
from scoreimg.visibilities.uvfits_header import (
    MJD_ZERO,
    OWN_ORIGIN,
    axis_numbers,
    axis_values,
    icrs_is_assumed,
    places_of,
    sources_of,
    spectral_of,
    telescope_of,
    text_of,
)

_STOKES_I, _PARALLEL_HANDS = 1, (-1, -2, -5, -6)
_OTHER_FORMS = {
    "UV_DATA": "FITS-IDI; convert it with CASA's importfitsidi, or AIPS's FITLD and FITTP",
    "AIPS UV": "a table from AIPS's FITAB; write it with FITTP",
}
_CALIBRATION = ("AIPS CL", "AIPS SN", "AIPS BP", "AIPS BL")
_LONGEST_BASELINE_S = 10.0


def read_uvfits(path: Path, field: str | None) -> Contents:
    """One row for each cross-correlation, IF and channel, and one chunk for each field."""
    with fits.open(path, memmap=False) as file:
        _check_form(file)
        header, groups = file[0].header, file[0].data
        numbers, subarray = _antenna_numbers(groups)
        vis, weight = _stokes_i(file, numbers, subarray)
        field_of_group, sources = sources_of(file)
        fields = chosen_fields(field, {n: text_of(row["SOURCE"]) for n, row in sources.items()})
        crossed = np.isin(field_of_group, fields) & (numbers[0] != numbers[1])
        if not crossed.any():
            raise ScoreimgError("holds no cross-correlations")
        antennas, stations = _antennas(file, numbers, subarray)
        dishes_m, spectra = _dishes_m(file, numbers), _spectra(file, vis.shape)
        places = {number: places_of(sources[number], header) for number in fields}
        check_one_source(places, beam_rad(spectra[0].flat[0], _usual(dishes_m[:, crossed])))
        # astropy applies PSCAL and PZERO, and adds up the two halves of a date.
        time_mjd = groups.par("DATE").astype(float) - MJD_ZERO
        seconds = groups.par("INTTIM") if "INTTIM" in groups.parnames else 0 * time_mjd
        baselines, per_group, chunks = _light_seconds(groups), vis[0].size, []
        for number in np.unique(field_of_group[crossed]).tolist():
            kept, (target, pointing) = crossed & (field_of_group == number), places[number]
            hz, width_hz, window = (x[kept] for x in spectra)
            hz = (hz + np.ravel(sources[number].get("FREQOFF", 0.0))[: vis.shape[1], None]).ravel()
            window = window + WINDOWS_AN_OBSERVATION * (subarray[kept, None] - 1)
            u, v, *w = (x[kept].repeat(per_group) * hz for x in baselines)
            table = Visibilities(
                u=u,
                v=v,
                w=w[0] if w else None,
                vis=vis[kept].ravel(),
                weight=weight[kept].ravel(),
                frequency_hz=hz,
                time_mjd=time_mjd[kept].repeat(per_group),
                station1=stations[0, kept].repeat(per_group),
                station2=stations[1, kept].repeat(per_group),
                window=window.repeat(vis.shape[2]),
                target=in_j2000(target),
                pointing=pointing and in_j2000(pointing),
                dish_m=_usual(dishes_m[:, kept]),
                telescope=telescope_of(header),
                resolutions=_resolutions(window, width_hz, seconds[kept]),
                remarks=_remarks(file),
                spectral=_by_window(spectral_of(file, sources[number]), window, hz),
            )
            table = with_dishes(table, *dishes_m[:, kept])
            table = table.scaled(jansky(text_of(header.get("BUNIT", ""))))
            chunks.append(turned(table, turn_rad(target)))
    return Contents.of(chunks[0], antennas)._replace(chunks=chunks)


def _check_form(file: fits.HDUList) -> None:
    for name, form in _OTHER_FORMS.items():
        if name in file:
            raise ScoreimgError(f"is not UVFITS but {form}")
    if not isinstance(file[0], fits.GroupsHDU):
        raise ScoreimgError("is a FITS image or table, not UVFITS visibilities")
    header = file[0].header
    sizes = {name: header[f"NAXIS{n}"] for name, n in axis_numbers(header).items()}
    for name, size in sizes.items():
        if size > 1 and name not in ("COMPLEX", "STOKES", "FREQ", "IF"):
            raise ScoreimgError(f"has {size} values along its axis '{name}', which must have one")
    rows = header["GCOUNT"] * sizes.get("FREQ", 1) * sizes.get("IF", 1)
    check_rows_fit(rows, 12 * rows * sizes.get("STOKES", 1))


def _remarks(file: fits.HDUList) -> tuple[str, ...]:
    remarks = []
    if icrs_is_assumed(file[0].header):
        remarks.append("CASA exports no frame, so ICRS is taken, as ALMA has used since Cycle 3")
    if tables := [name.split()[1] for name in _CALIBRATION if name in file]:
        remarks.append(f"its calibration tables ({', '.join(tables)}) are not applied")
    return tuple(remarks)


def _light_seconds(groups: fits.GroupData) -> list[np.ndarray]:
    """u, v and, if it is there, w. They are spelled, for instance, UU, UU-- or UU---SIN."""
    spelled = {each.upper().split("-")[0]: each for each in reversed(groups.parnames)}
    if not {"UU", "VV"} <= spelled.keys():
        raise ScoreimgError(f"has no parameters UU and VV; it holds {groups.parnames}")
    if "NCP" in spelled["UU"].upper():
        raise ScoreimgError("has baselines in the NCP projection; recompute them with AIPS's UVFIX")
    seconds = [groups.par(spelled[x]).astype(float) for x in ("UU", "VV", "WW") if x in spelled]
    if np.nanmedian(np.abs(seconds[0])) > _LONGEST_BASELINE_S:
        raise ScoreimgError(f"has a {spelled['UU']} too large to be in seconds, as UVFITS has it")
    return seconds


def _stokes_i(
    file: fits.HDUList, antennas: np.ndarray, subarray: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Visibilities and weights of shape (group, IF, channel), from whichever hands hold data."""
    hdu = file[0]
    numbers, data = axis_numbers(hdu.header), hdu.data.data
    names = [name for name in ("IF", "FREQ", "STOKES", "COMPLEX") if name in numbers]
    data = np.moveaxis(
        data, [data.ndim + 1 - numbers[name] for name in names], range(-len(names), 0)
    )
    data = data.reshape(len(data), -1, *data.shape[-3:])
    codes = axis_values(hdu.header, "STOKES").round()
    wanted = codes == _STOKES_I if _STOKES_I in codes else np.isin(codes, _PARALLEL_HANDS)
    if not wanted.any():
        raise ScoreimgError("holds neither Stokes I nor a parallel hand (RR, LL, XX or YY)")
    flags = flags_of(file, antennas, subarray, data.shape[:-1])[..., wanted]
    data = data[..., wanted, :].astype(float)
    weight = data[..., 2] if data.shape[-1] > 2 else np.ones(data.shape[:-1])
    return stokes_i(data[..., :2].copy().view(complex)[..., 0], np.where(flags, 0, weight))


def _dishes_m(file: fits.HDUList, antennas: np.ndarray) -> np.ndarray:
    """Of antennas with these numbers. Zero is unknown."""
    dishes_m = np.zeros(antennas.shape)
    if "AIPS AN" in file and "DIAMETER" in file["AIPS AN"].columns.names:
        for row in file["AIPS AN"].data:
            dishes_m[antennas == row["NOSTA"]] = max(row["DIAMETER"], 0)
    return dishes_m


def _usual(dishes_m: np.ndarray) -> float | None:
    return float(np.median(dishes_m[dishes_m > 0])) if dishes_m.any() else None


def _spectra(file: fits.HDUList, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Frequencies (group, IF, channel), and the channel width and window of each (group, IF)."""
    header, groups = file[0].header, file[0].data
    n, hz = axis_numbers(header)["FREQ"], axis_values(header, "FREQ")
    reference_hz, step_hz = header[f"CRVAL{n}"], header.get(f"CDELT{n}", 1)
    if "AIPS FQ" in file:
        setups = file["AIPS FQ"].data
        chosen = groups.par("FREQSEL") if "FREQSEL" in groups.parnames else setups["FRQSEL"][:1]
        row = (chosen[:, None] == setups["FRQSEL"]).argmax(1)
        offset_hz, width_hz = (
            setups[name].reshape(len(setups), -1)[row, : shape[1]].astype(float)
            for name in ("IF FREQ", "CH WIDTH")
        )
        # The header's step is that of the first IF; the others scale with their channel width.
        scale = width_hz / setups["CH WIDTH"].flat[0] if step_hz and width_hz.all() else 1
        hz = reference_hz + offset_hz[..., None] + np.multiply.outer(scale, hz - reference_hz)
    elif shape[1] > 1:
        raise ScoreimgError("has several IFs, but no AIPS FQ table to give their frequencies")
    else:  # A simulation's channels have a spacing, but no width.
        real = header.get("ORIGIN", OWN_ORIGIN) != OWN_ORIGIN
        row, width_hz = np.zeros(1, int), np.array(step_hz if real else 0.0)
    window = row[:, None] * shape[1] + np.arange(shape[1])
    return [
        np.broadcast_to(hz, shape),
        *(np.broadcast_to(x, shape[:2]) for x in (width_hz, window)),
    ]


def _resolutions(
    window: np.ndarray, width_hz: np.ndarray, seconds: np.ndarray
) -> dict[int, Resolution]:
    """`window` and `width_hz` are (group, IF), and `seconds` is (group)."""
    return {
        label: Resolution(
            abs(float(width_hz.flat[first])), float(np.median(seconds[(window == label).any(1)]))
        )
        for label, first in zip(*(x.tolist() for x in np.unique(window, True)), strict=True)
    }


def _by_window(spectral: Spectral, window: np.ndarray, hz: np.ndarray) -> dict[int, Spectral]:
    """`window` is (group, IF), and `hz` has their channels too."""
    labels, firsts = (x.tolist() for x in np.unique(window, True))
    channels = hz.reshape(window.size, -1)[firsts].tolist()
    return {
        x: spectral._replace(channels_hz=tuple(y)) for x, y in zip(labels, channels, strict=True)
    }


def _antenna_numbers(groups: fits.GroupData) -> tuple[np.ndarray, np.ndarray]:
    """The two antennas' numbers (2, group), and the subarray's."""
    if "ANTENNA1" in groups.parnames:  # BASELINE, if it is there too, overflows with many.
        numbers = np.array([groups.par("ANTENNA1"), groups.par("ANTENNA2")]).astype(int)
        has_subarrays = "SUBARRAY" in groups.parnames
        subarray = groups.par("SUBARRAY").astype(int) if has_subarrays else np.ones_like(numbers[0])
        return numbers, subarray.clip(1)
    baseline = groups.par("BASELINE").astype(float)
    code = baseline.astype(int)
    subarray = np.rint(100 * (baseline - code)).astype(int) + 1
    return np.where(code > 65536, np.divmod(code - 65536, 2048), np.divmod(code, 256)), subarray


def _antennas(
    file: fits.HDUList, numbers: np.ndarray, subarray: np.ndarray
) -> tuple[list[Antenna], np.ndarray]:
    """Those that are listed or used, and the labels (2, group) of each group's two."""
    antennas = {}
    for table in (hdu for hdu in file if hdu.name == "AIPS AN"):
        names, listed = list(map(text_of, table.data["ANNAME"])), table.data["NOSTA"].tolist()
        for label, name, number in zip(station_labels(names, listed), names, listed, strict=True):
            # AIPS and CASA may name an antenna for its pad.
            antennas[table.ver, number] = Antenna(label, name, number, name)
    keys, index = np.unique(subarray * 4096 + numbers, return_inverse=True)
    used = [divmod(key, 4096) for key in keys.tolist()]
    labels = [antennas.setdefault(x, Antenna(f"#{x[1]}", "", x[1])).label for x in used]
    return list(dict.fromkeys(antennas.values())), np.array(labels)[index.reshape(2, -1)]
