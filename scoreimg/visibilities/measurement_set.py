"""Measurement Sets, streamed through python-casacore."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.options.reading import SelectionOptions
from scoreimg.visibilities.frames import turned
from scoreimg.visibilities.hands import stokes_i
from scoreimg.visibilities.ms_science import Science, Setup, choose_science
from scoreimg.visibilities.ms_tables import Subtables, open_table
from scoreimg.visibilities.pointings import beam_rad, with_dishes
from scoreimg.visibilities.selection.fields import check_one_source
from scoreimg.visibilities.selection.rows import Contents
from scoreimg.visibilities.selection.windows import WindowChoice
from scoreimg.visibilities.table import DAY_S, WINDOWS_AN_OBSERVATION, Resolution, Visibilities
from scoreimg.visibilities.units import jansky

VALUES_A_CHUNK = 100_000  # few enough to stay in the cache
_ROWS_A_QUERY = 2_000_000
_ROWS_A_MEDIAN = 1000

RowChooser = Callable[[int], np.ndarray]
"""Gives a mask over so many rows: those to read."""


def read_measurement_set(
    path: Path, options: SelectionOptions, spw: WindowChoice | None, choose: RowChooser
) -> Contents:
    """One row for each cross-correlation and channel, in chunks of bounded size."""
    main = open_table(path)
    tables, column = Subtables(main), _data_column(main, options.column)
    rows = Counter[Setup]()
    for part in _parts(main):
        setups, setup_of_row = _setups_of_rows(part)
        counts = np.bincount(setup_of_row, part.getcol("ANTENNA1") != part.getcol("ANTENNA2"))
        rows += Counter(dict(zip(setups, map(int, counts), strict=True)))
    if not rows:
        raise ScoreimgError("holds no cross-correlations")
    science = choose_science(rows, tables, options.field, spw)
    if not science.channels:
        windows = (tables.window(each) for each in sorted({x.description for x in rows}))
        listed = ", ".join(f"{x.number}: {x.frequency_hz.mean() / 1e9:.6g} GHz" for x in windows)
        raise ScoreimgError(f"has none of the windows and channels chosen; it has {listed}")
    hz = tables.window(min(science.channels).description).frequency_hz.mean()
    places = {field: tables.places(field) for field in sorted({x.field for x in science.channels})}
    check_one_source(places, beam_rad(hz, float(np.median(tables.dishes_m))))
    chunks = _chunks(main, column, tables, science, choose)
    return Contents(chunks, tables.antennas, main.getcell("TIME", 0) / DAY_S, streamed=True)


def _chunks(
    main: Any, column: str, tables: Subtables, science: Science, choose: RowChooser
) -> Iterator[Visibilities]:
    keywords = main.getcolkeywords(column)
    unit_jy = jansky(str(np.ravel(keywords.get("QuantumUnits", keywords.get("UNIT", "")))[0]))
    resolutions: dict[int, Resolution] = {}
    dropped_by = science.dropped_by
    with main:
        for part in _parts(main):
            setups, setup_of_row = _setups_of_rows(part)
            first, second = part.getcol("ANTENNA1"), part.getcol("ANTENNA2")
            drawn = choose(part.nrows())
            # States only decide what is read, so that the rows keep their order across scans.
            groups = {x[:3]: science.channels[x] for x in setups if x in science.channels}
            for group, channels in groups.items():
                field, observation, description = group
                own = np.array([x[:3] == group and x in science.channels for x in setups])
                rows = np.flatnonzero(own[setup_of_row] & (first != second))
                if not len(rows):
                    continue
                window, hands = tables.window(description), tables.hands(description)
                if not hands.any():
                    raise ScoreimgError(
                        f"window {window.number} has neither Stokes I nor a parallel hand"
                    )
                label = WINDOWS_AN_OBSERVATION * observation + window.number
                if label not in resolutions:
                    resolutions[label] = Resolution(window.width_hz, _interval_s(part, rows))
                (target, pointing), turn = tables.places(field), tables.turn_rad(field)
                about: dict[str, Any] = {
                    "target": target,
                    "pointing": pointing,
                    "dish_m": float(np.median(tables.dishes_m[first[rows]])) or None,
                    "telescope": tables.telescope(observation),
                    "resolutions": {label: resolutions[label]},
                    "remarks": science.remarks,
                    "spectral": {label: tables.spectral(window, field)},
                }
                with part.selectrows(rows[drawn[rows]]) as chosen:
                    hz = window.frequency_hz
                    for vis in _read(chosen, column, hz, channels, hands, tables):
                        labels = np.full(len(vis), label)
                        vis = replace(vis, window=labels, dropped_by=dropped_by, **about)
                        yield turned(vis.scaled(unit_jy), turn)
                        dropped_by = Counter()


def _parts(main: Any) -> Iterator[Any]:
    for start in range(0, main.nrows(), _ROWS_A_QUERY):
        with main.selectrows(np.arange(start, min(start + _ROWS_A_QUERY, main.nrows()))) as part:
            yield part


def _setups_of_rows(part: Any) -> tuple[list[Setup], np.ndarray]:
    """The distinct setups, and which of them each row has."""
    ids = [part.getcol(name).clip(0) for name in ("FIELD_ID", "OBSERVATION_ID", "DATA_DESC_ID")]
    ids.append(
        part.getcol("STATE_ID").clip(-1) + 1 if "STATE_ID" in part.colnames() else 0 * ids[0]
    )
    shape = [each.max() + 1 for each in ids]
    distinct, inverse = np.unique(np.ravel_multi_index(ids, shape), return_inverse=True)
    setups = np.stack(np.unravel_index(distinct, shape), 1) - [0, 0, 0, 1]
    return [Setup(*each) for each in setups.tolist()], inverse


def _interval_s(part: Any, rows: np.ndarray) -> float:
    """INTERVAL spans all that was averaged, where EXPOSURE leaves out its gaps."""
    if "INTERVAL" not in part.colnames():
        return 0.0
    with part.selectrows(rows[:: 1 + len(rows) // _ROWS_A_MEDIAN]) as some:
        return max(0.0, float(np.median(some.getcol("INTERVAL"))))


def _data_column(main: Any, choice: str | None) -> str:
    corrected = "CORRECTED_DATA" in main.colnames()
    if choice == "corrected" and not corrected:
        raise ScoreimgError("has no CORRECTED_DATA; leave out --column")
    column = "CORRECTED_DATA" if corrected and choice != "data" else "DATA"
    if column not in main.colnames():
        single_dish = "FLOAT_DATA" in main.colnames()
        raise ScoreimgError("holds a single dish's spectra" if single_dish else "has no DATA")
    return column


def _read(
    rows: Any,
    column: str,
    frequency_hz: np.ndarray,
    channels: np.ndarray,
    hands: np.ndarray,
    tables: Subtables,
) -> Iterator[Visibilities]:
    def chosen(cube: np.ndarray) -> np.ndarray:
        cube = cube if channels.all() else cube[:, channels]
        return cube if hands.all() else cube[..., hands]

    # Beside CORRECTED_DATA, the weights are that column's, and SIGMA is DATA's.
    columns = rows.colnames()
    uncorrected = column == "DATA" and "CORRECTED_DATA" in columns
    name = "SIGMA" if uncorrected else "WEIGHT"
    spectrum = f"{name}_SPECTRUM"
    count, per_metre = 1 + VALUES_A_CHUNK // len(channels), frequency_hz[channels] / speed_of_light
    for start in range(0, rows.nrows(), count):
        get = partial(rows.getcol, startrow=start, nrow=count)
        ends = start, min(start + count, rows.nrows()) - 1
        if not all(rows.iscelldefined(column, row) for row in ends):
            other = "; pass --column data" if column != "DATA" else ""
            raise ScoreimgError(f"has rows whose {column} was never filled{other}")
        # A spectrum may have been added empty or as zeros, and never filled.
        defined = spectrum in columns and all(rows.iscelldefined(spectrum, row) for row in ends)
        filled = defined and (weight := get(spectrum)).any()
        weight = chosen(weight) if filled else get(name)[:, None, hands]
        if uncorrected:
            weight = np.divide(1, weight**2, out=np.zeros_like(weight), where=weight > 0)
        flagged = chosen(get("FLAG")) | get("FLAG_ROW")[:, None, None]
        vis, weight = stokes_i(chosen(get(column)), np.where(flagged, 0, weight))
        u_m, v_m, w_m = get("UVW").T
        first, second = get("ANTENNA1"), get("ANTENNA2")
        table = Visibilities(
            u=np.outer(u_m, per_metre).ravel(),
            v=np.outer(v_m, per_metre).ravel(),
            w=np.outer(w_m, per_metre).ravel(),
            vis=vis.ravel(),
            weight=weight.ravel(),
            frequency_hz=np.tile(frequency_hz[channels], len(u_m)),
            time_mjd=(get("TIME") / DAY_S).repeat(len(per_metre)),
            station1=tables.labels[first].repeat(len(per_metre)),
            station2=tables.labels[second].repeat(len(per_metre)),
        )
        yield with_dishes(table, tables.dishes_m[first], tables.dishes_m[second])
