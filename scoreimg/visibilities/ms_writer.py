"""Write the Stokes I of one pointing, with a model, as a Measurement Set."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.runtime.memory import check_memory
from scoreimg.visibilities.ms_tables import SPECTRAL_FRAMES
from scoreimg.visibilities.table import DAY_S, Resolution, Spectral, Visibilities

_XX_AND_YY, _THEIR_FEEDS = np.array([9, 12]), np.array([[0, 0], [1, 1]])
_PLACES = ("PHASE_DIR", "DELAY_DIR", "REFERENCE_DIR")
_ON_THE_EQUATOR_M = (6_378_137.0, 0.0, 0.0)
_BYTES_A_VALUE = 100


def check_writable_as_ms(rows: Visibilities) -> None:
    if not find_spec("casacore"):
        raise ScoreimgError("--save-calibrated needs python-casacore")
    if rows.time_mjd is None or rows.frequency_hz is None or (rows.stations[1] < 0).any():
        raise ScoreimgError(
            "--save-calibrated needs data that name antennas, times and frequencies"
        )
    if rows.in_mosaic:
        raise ScoreimgError("--save-calibrated writes one pointing, and these data are a mosaic")


def write_measurement_set(
    path: Path, chunks: Iterable[tuple[Visibilities, np.ndarray]], preview: Visibilities
) -> None:
    """`chunks` hold rows and their model. Both hands get Stokes I, at half its weight."""
    from casacore import tables

    assert preview.frequency_hz is not None
    windows = {
        label: np.sort(
            preview.spectral.get(label, Spectral()).channels_hz
            or np.unique(preview.frequency_hz[preview.windows == label])
        )
        for label in np.unique(preview.windows).tolist()
    }
    kinds = {"DATA": "complex", "MODEL_DATA": "complex", "WEIGHT_SPECTRUM": "float"}
    cubes = [tables.makearrcoldesc(name, 0, 2, valuetype=kind) for name, kind in kinds.items()]
    antennas, times = dict[str, int](), []
    with tables.default_ms(str(path), tables.maketabdesc(cubes)) as main:
        for rows, model in chunks:
            for number, (label, hz) in enumerate(windows.items()):
                if (own := rows.windows == label).any():
                    columns = _columns(rows[own], model[own], hz, antennas)
                    seconds = preview.resolutions.get(label, Resolution()).integration_s or 1.0
                    alike = {"DATA_DESC_ID": number, "INTERVAL": seconds, "EXPOSURE": seconds}
                    _append(main, columns, alike | {"STATE_ID": -1, "SCAN_NUMBER": 1})
                    times += [columns["TIME"].min(), columns["TIME"].max()]
    for name, rows_of in _subtables(preview, windows, antennas, [min(times), max(times)]).items():
        with tables.table(str(path / name), readonly=False, ack=False) as table:
            table.addrows(len(rows_of))
            for number, row in enumerate(rows_of):
                for column, cell in row.items():
                    table.putcell(column, number, cell)
            for column in _PLACES if name == "FIELD" and preview.target.frame == "ICRS" else ():
                table.putcolkeyword(column, "MEASINFO.Ref", "ICRS")


def _append(table: Any, columns: dict[str, np.ndarray], alike: dict[str, float]) -> None:
    start, count = table.nrows(), len(next(iter(columns.values())))
    table.addrows(count)
    for name, values in (columns | {x: np.full(count, each) for x, each in alike.items()}).items():
        table.putcol(name, values, start, count)


def _columns(
    rows: Visibilities, model: np.ndarray, hz: np.ndarray, antennas: dict[str, int]
) -> dict[str, np.ndarray]:
    """Of one window. New stations are added to `antennas`."""
    assert rows.frequency_hz is not None and rows.time_mjd is not None
    names, stations = rows.stations
    numbers = np.array([antennas.setdefault(name, len(antennas)) for name in names.tolist()])
    channel = np.searchsorted(hz[:-1] + np.diff(hz) / 2, rows.frequency_hz)
    w = 0 * rows.u if rows.w is None else rows.w
    metres = np.stack([rows.u, rows.v, w], 1) * (speed_of_light / rows.frequency_hz)[:, None]
    keys = np.stack([rows.time_mjd, *stations, *metres[:, :2].T.round(2)])
    _, first, row = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    check_memory(_BYTES_A_VALUE * len(first) * len(hz), "leave out --save-calibrated")

    def cube(values: np.ndarray) -> np.ndarray:
        spectra = np.zeros((len(first), len(hz), 2), values.dtype)
        spectra[row, channel] = values[:, None]
        return spectra

    weights, seconds = cube(rows.weight / 2), DAY_S * rows.time_mjd[first]
    weight = weights.sum(1) / (weights > 0).sum(1)
    return {
        "UVW": metres[first],
        "TIME": seconds,
        "TIME_CENTROID": seconds,
        "ANTENNA1": numbers[stations[0, first]],
        "ANTENNA2": numbers[stations[1, first]],
        "DATA": cube(rows.vis),
        "MODEL_DATA": cube(model),
        "FLAG": weights == 0,
        "WEIGHT_SPECTRUM": weights,
        "WEIGHT": weight,
        "SIGMA": weight**-0.5,
    }


def _subtables(
    rows: Visibilities,
    windows: dict[int, np.ndarray],
    antennas: dict[str, int],
    span_s: list[float],
) -> dict[str, list[dict[str, Any]]]:
    """The antennas' places are not known, so they stand in a row at the array's."""
    site_m = next((x.site_m for x in rows.spectral.values() if any(x.site_m)), _ON_THE_EQUATOR_M)
    centre, aim = rows.target, rows.pointing or rows.target
    places = dict(zip(_PLACES, (centre, aim, aim), strict=True))
    antenna = {"DISH_DIAMETER": rows.dish_m or 0.0, "MOUNT": "ALT-AZ", "TYPE": "GROUND-BASED"}
    feed = {
        "NUM_RECEPTORS": 2,
        "SPECTRAL_WINDOW_ID": -1,
        "POLARIZATION_TYPE": ["X", "Y"],
        "BEAM_OFFSET": np.zeros((2, 2)),
        "POL_RESPONSE": np.eye(2, dtype=complex),
        "RECEPTOR_ANGLE": np.zeros(2),
    }
    return {
        "ANTENNA": [
            {"NAME": name, "STATION": name, "POSITION": np.add(site_m, [0, 0, 30 * n]), **antenna}
            for name, n in antennas.items()
        ],
        "FEED": [{"ANTENNA_ID": n, **feed} for n in antennas.values()],
        "FIELD": [
            {"NAME": centre.name}
            | {name: np.radians([[x.ra_deg, x.dec_deg]]) for name, x in places.items()}
        ],
        "OBSERVATION": [{"TELESCOPE_NAME": rows.telescope, "TIME_RANGE": span_s}],
        "POLARIZATION": [{"NUM_CORR": 2, "CORR_TYPE": _XX_AND_YY, "CORR_PRODUCT": _THEIR_FEEDS}],
        "DATA_DESCRIPTION": [{"SPECTRAL_WINDOW_ID": n} for n in range(len(windows))],
        "SPECTRAL_WINDOW": [_window(rows, label, hz) for label, hz in windows.items()],
    }


def _window(rows: Visibilities, label: int, hz: np.ndarray) -> dict[str, Any]:
    stated = rows.spectral.get(label, Spectral())
    frame = stated.frame if stated.frame in SPECTRAL_FRAMES and stated.scale == 1 else "TOPOCENT"
    widths = np.full(len(hz), rows.resolutions.get(label, Resolution()).channel_hz or 1.0)
    return {
        "NUM_CHAN": len(hz),
        "CHAN_FREQ": hz,
        "REF_FREQUENCY": hz[0],
        "MEAS_FREQ_REF": SPECTRAL_FRAMES.index(frame),
        "TOTAL_BANDWIDTH": widths.sum(),
        **dict.fromkeys(("CHAN_WIDTH", "EFFECTIVE_BW", "RESOLUTION"), widths),
    }
