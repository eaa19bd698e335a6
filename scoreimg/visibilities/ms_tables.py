"""What a Measurement Set's subtables say of its rows."""

from typing import Any

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.frames import OLD_FRAMES, in_j2000, turn_rad
from scoreimg.visibilities.selection.antennas import Antenna
from scoreimg.visibilities.selection.windows import Window
from scoreimg.visibilities.table import Spectral, station_labels
from scoreimg.visibilities.target import Target

_STOKES_I, _PARALLEL_HANDS = 1, (5, 8, 9, 12)  # RR, LL, XX, YY
_FRAMES = {"J2000": "FK5", "ICRS": "ICRS"} | {name: name for name in OLD_FRAMES}
SPECTRAL_FRAMES = ("SOURCE", "LSRK", "LSRD", "BARYCENT", "GEOCENTR", "TOPOCENT", "GALACTOC")
_NAMES = ("ANTENNA", "DATA_DESCRIPTION", "FIELD", "OBSERVATION", "POLARIZATION", "SPECTRAL_WINDOW")


def open_table(path: object) -> Any:
    try:
        from casacore.tables import table
    except ImportError as error:
        raise ScoreimgError("needs python-casacore; install it, or export UVFITS") from error
    return table(str(path), ack=False, lockoptions="autonoread")


class Subtables:
    def __init__(self, main: Any) -> None:
        # A selection or a multi-MS keeps them elsewhere, and only its keywords say where.
        linked = [name for name in (*_NAMES, "STATE", "SOURCE") if name in main.keywordnames()]
        if missing := {*_NAMES} - {*linked, "OBSERVATION"}:
            raise ScoreimgError(f"is a CASA table without {min(missing)}, so no Measurement Set")
        self._tables = {name: open_table(main.getkeyword(name)) for name in linked}
        numbers = range(self._tables["ANTENNA"].nrows())
        names, pads = (
            [self._cell("ANTENNA", x, n, "") for n in numbers] for x in ("NAME", "STATION")
        )
        self.antennas = list(
            map(Antenna, station_labels(names, numbers), names, numbers, pads, strict=True)
        )
        self.labels = np.array([antenna.label for antenna in self.antennas])
        self.dishes_m = np.array([self._cell("ANTENNA", "DISH_DIAMETER", n, 0) for n in numbers])

    def _cell(self, name: str, column: str, row: int, default: Any = None) -> Any:
        """Many programs leave unfilled what they do not need. With no default, that is a fault."""
        table = self._tables.get(name)
        listed = table is not None and column in table.colnames() and 0 <= row < table.nrows()
        if table is not None and listed and table.iscelldefined(column, row):
            return table.getcell(column, row)
        if default is None:
            raise ScoreimgError(f"has no {column} in row {row} of its {name} table")
        return default

    def window(self, description: int) -> Window:
        number = self._cell("DATA_DESCRIPTION", "SPECTRAL_WINDOW_ID", description)
        return Window(
            number,
            self._cell("SPECTRAL_WINDOW", "CHAN_FREQ", number),
            float(np.median(np.abs(self._cell("SPECTRAL_WINDOW", "CHAN_WIDTH", number, 0)))),
            self._cell("SPECTRAL_WINDOW", "NAME", number, ""),
        )

    def spectral(self, window: Window, field: int) -> Spectral:
        frame = dict(enumerate(SPECTRAL_FRAMES)).get(
            self._cell("SPECTRAL_WINDOW", "MEAS_FREQ_REF", window.number, -1), ""
        )
        sources, own = self._tables.get("SOURCE"), self._cell("FIELD", "SOURCE_ID", field, -1)
        rest_hz = [
            self._cell("SOURCE", "REST_FREQUENCY", row, [])
            for row in range(sources.nrows() if sources is not None else 0)
            if self._cell("SOURCE", "SOURCE_ID", row, -1) == own
            and self._cell("SOURCE", "SPECTRAL_WINDOW_ID", row, -1) in (window.number, -1)
        ]
        return Spectral(
            frame,
            tuple(float(hz) for each in rest_hz for hz in each if hz > 0),
            tuple(map(float, self._cell("ANTENNA", "POSITION", 0, ()))),
            channels_hz=tuple(window.frequency_hz.tolist()),
        )

    def hands(self, description: int) -> np.ndarray:
        """A mask of the correlations that make Stokes I."""
        row = self._cell("DATA_DESCRIPTION", "POLARIZATION_ID", description)
        codes = self._cell("POLARIZATION", "CORR_TYPE", row)
        return codes == _STOKES_I if _STOKES_I in codes else np.isin(codes, _PARALLEL_HANDS)

    def telescope(self, observation: int) -> str:
        return str(self._cell("OBSERVATION", "TELESCOPE_NAME", observation, "")).strip().upper()

    def intents(self, state: int) -> str:
        return str(self._cell("STATE", "OBS_MODE", state, ""))

    def field_name(self, field: int) -> str:
        return str(self._cell("FIELD", "NAME", field))

    def places(self, field: int) -> tuple[Target, Target | None]:
        """The phase centre and, if it is another, the pointing, in J2000 or ICRS.

        Shifting the phase centre leaves the delay centre where the dishes pointed.
        """
        moves = self._cell("FIELD", "PHASE_DIR", field)[1:].any()
        if moves or self._cell("FIELD", "EPHEMERIS_ID", field, -1) >= 0:
            raise ScoreimgError(
                f"follows an ephemeris for {self.field_name(field)}, so it has no one place on "
                "the sky; set a fixed phase centre with CASA's phaseshift or fixplanets"
            )
        target, pointing = (self._place(column, field) for column in ("PHASE_DIR", "DELAY_DIR"))
        if target.frame not in _FRAMES.values():
            raise ScoreimgError(f"has its phase centre in {target.frame}; convert it to ICRS")
        known = pointing.located and pointing.frame in _FRAMES.values() and pointing != target
        return in_j2000(target), in_j2000(pointing) if known else None

    def turn_rad(self, field: int) -> float:
        return turn_rad(self._place("PHASE_DIR", field))

    def _place(self, column: str, field: int) -> Target:
        ra, dec = np.degrees(self._cell("FIELD", column, field, [[0, 0]])[0])
        fields = self._tables["FIELD"]
        stated = column in fields.colnames() and "MEASINFO" in fields.colkeywordnames(column)
        measure = fields.getcolkeyword(column, "MEASINFO") if stated else {}
        frame = measure.get("Ref", "J2000")
        if "VarRefCol" in measure:
            frame = fields.getcell(measure["VarRefCol"], field)
            if not isinstance(frame, str):
                frame = measure["TabRefTypes"][list(measure["TabRefCodes"]).index(frame)]
        return Target(self.field_name(field), ra % 360, dec, _FRAMES.get(frame, frame))
