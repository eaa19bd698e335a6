"""The primary beam: how much of each place on the sky the dishes see."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.instrument.terms import kinds_of, merged_kinds
from scoreimg.sky import ARCSEC
from scoreimg.visibilities.beams import Beams, Term
from scoreimg.visibilities.table import Visibilities

LEAST_GAIN = 0.1
"""A Gaussian describes no dish below this."""

_ALMA_WIDTH = 1.13
_VLA = (42 * 60 * ARCSEC * 1e9 / speed_of_light * 25, 25.0)  # 42′ at 1 GHz
_NOEMA = (50 * ARCSEC * 1e11 / speed_of_light * 15, 15.0)  # 50″ at 100 GHz
_DISHES = {
    "ALMA": (_ALMA_WIDTH, 12.0),
    "ACA": (_ALMA_WIDTH, 7.0),
    **dict.fromkeys(("VLA", "EVLA", "JVLA"), _VLA),
    **dict.fromkeys(("NOEMA", "PDBI", "IRAM PDB", "IRAM_PDB"), _NOEMA),
}
"""The full width at half power in λ/D, and D where the file gives none."""
_MOST_DISHES = 1500  # along the longest baseline of any connected array


_MOSAIC_MARGIN = 0.9  # in widths, beyond the outer pointings: a beam's gain is 0.1 there


@dataclass(frozen=True, eq=False)
class PrimaryBeam:
    """A Gaussian, or several. Places are radians East and North of the phase centre."""

    fwhm_rad: float = np.inf
    """Of the widest. Infinite where the data do not tell it."""
    pointing: tuple[float, float] = (0.0, 0.0)
    """The middle of them all."""
    telescope: str = ""
    beams: Beams | None = None
    """Where there are several."""
    keys: np.ndarray | None = None
    """(term, 4): each one's pointing East and North, dish and frequency."""

    @classmethod
    def of(cls, vis: Visibilities, frequency_hz: float | None) -> Self:
        width, usual_m = _DISHES.get(vis.telescope, (_ALMA_WIDTH, None))
        if not (frequency_hz and (dish_m := vis.dish_m or usual_m)):
            if vis.pointings_deg is not None:
                raise ScoreimgError("a mosaic needs its frequencies and dishes; pass --dish")
            return cls(telescope=vis.telescope)
        kinds, kind_of_row = kinds_of(replace(vis, dish_m=dish_m))
        kinds[kinds[:, 3] == 0, 3] = frequency_hz
        keys, shares = merged_kinds(kinds, np.bincount(kind_of_row, vis.weight), vis.target)
        if len(keys) == 1:
            pointing = vis.target.offset_rad(vis.pointing or vis.target)
            return cls(width * speed_of_light / frequency_hz / dish_m, pointing, vis.telescope)
        places, widths = keys[:, :2], width * speed_of_light / keys[:, 2:].prod(1)
        terms = np.column_stack([places, widths, shares]).tolist()
        east, north = ((places.min(0) + places.max(0)) / 2).tolist()
        beams = Beams(vis.target, tuple(Term(*each) for each in terms))
        return cls(float(widths.max()), (east, north), vis.telescope, beams, keys)

    def labelled(self, rows: Visibilities) -> Visibilities:
        """Rows about the data's phase centre, with the term that is nearest to each."""
        if self.keys is None or not len(rows):
            return rows
        kinds, kind_of_row = kinds_of(rows)
        # What a file does not say is alike for all the terms.
        ratios = np.log(np.where(kinds[:, None, 2:], kinds[:, None, 2:], np.nan) / self.keys[:, 2:])
        apart = np.abs(kinds[:, None, :2] - self.keys[:, :2]).sum(2) / self.fwhm_rad
        term = (apart + np.nansum(np.abs(ratios), 2)).argmin(1)[kind_of_row].astype(np.int16)
        return replace(rows, term=term, beams=self.beams, pointings_deg=None, dishes_m=None)

    @property
    def mosaic_half_width(self) -> float:
        """Of the square about `pointing` that holds a mosaic; zero for one pointing."""
        if not (self.beams and self.beams.is_mosaic):
            return 0.0
        reach = np.abs(self.beams.pointings - self.pointing).max(1)
        return float(np.max(reach + _MOSAIC_MARGIN * np.array(self.beams.terms)[:, 2]))

    def summary(self) -> list[dict[str, float]]:
        """Each of several beams."""
        names = "east_arcsec", "north_arcsec", "dish_m", "frequency_hz"
        keys = [] if self.keys is None else (self.keys / (ARCSEC, ARCSEC, 1, 1)).tolist()
        return [dict(zip(names, key, strict=True)) for key in keys]

    @property
    def is_standard(self) -> bool:
        """Whether it has ALMA's width in λ/D, and lies on the phase centre."""
        centred = self.gain(0, 0) > 0.999 and (
            self.keys is None or not np.ptp(self.keys[:, :3], 0).any()
        )
        return bool(centred) and _DISHES.get(self.telescope, [_ALMA_WIDTH])[0] == _ALMA_WIDTH

    def gain(self, east: np.ndarray | float, north: np.ndarray | float) -> np.ndarray:
        if self.beams:
            return self.beams.joint(east, north)
        distance = np.hypot(east - self.pointing[0], north - self.pointing[1])
        return 16.0 ** -((distance / self.fwhm_rad) ** 2)

    def reach(self, vis: Visibilities) -> float:
        """How far from the phase centre a source may still show: through the first sidelobe."""
        shortest, longest = vis.baseline_quantile([0, 0.998])
        fwhm = self.fwhm_rad
        if fwhm == np.inf:  # No dish is wider than the shortest baseline.
            fwhm = max(60 * ARCSEC, _ALMA_WIDTH / shortest)
        return (
            2 * min(fwhm, _MOST_DISHES / longest)
            + max(map(abs, self.pointing))
            + self.mosaic_half_width
        )

    def correction(self, field: Field) -> np.ndarray:
        """The gain by which each pixel is divided."""
        (east, north), sky = field.offset, field.sky
        gain = self.gain(sky.east_rad + east, sky.north_rad[:, None] + north)
        return np.maximum(gain, LEAST_GAIN).astype(np.float32)

    def notes(self, field: Field) -> list[str]:
        notes, least_gain = [], self.correction(field).min()
        if self.telescope not in _DISHES and least_gain < 0.99:
            notes.append(
                f"The primary beam of {self.telescope or 'this unnamed telescope'} is assumed to "
                f"be a Gaussian of {_ALMA_WIDTH} λ/D."
            )
        if least_gain <= np.float32(LEAST_GAIN):
            notes.append(f"The primary beam is corrected only down to a gain of {LEAST_GAIN}.")
        if self.keys is not None and not self.is_standard:
            dishes = " and ".join(f"{x:.3g}" for x in np.unique(self.keys[:, 2]))
            count = len(np.unique(self.keys[:, :2], axis=0))
            if count > 1 or " and " in dishes:
                kind = f"A mosaic of {count} pointings" if count > 1 else "One pointing"
                notes.append(f"{kind}, with dishes of {dishes} m. Each has its own beam.")
        return notes
