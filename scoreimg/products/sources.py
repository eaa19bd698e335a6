"""The list of the sources that were modelled beside the image, and their spectral index."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from scoreimg.instrument.beam import LEAST_GAIN
from scoreimg.instrument.source import Source
from scoreimg.planning.points import finest_detail, halo_of
from scoreimg.products.plan import Plan
from scoreimg.sky import ARCSEC, shown_place

_MODELS = ("image", "Gaussian")
_SHAPE_ERROR = 0.1  # of the flux that is resolved, as a source's outskirts are a guess


class SpectralIndex(NamedTuple):
    mean: float
    std: float
    calibration_error: float
    """From the amplitudes of the windows. It comes on top."""

    @property
    def note(self) -> str:
        more = (
            f", and ± {self.calibration_error:.2g} from calibration"
            if self.calibration_error > 0.1 * self.std
            else ""
        )
        return f"The spectral index is {self.mean:.3f} ± {self.std:.2g}{more}."

    def summary(self) -> dict[str, Any]:
        return {
            "spectral_index": {"mean": self.mean, "std": self.std},
            "spectral_index_calibration_error": self.calibration_error,
        }


class Listed(NamedTuple):
    source: Source
    error_jy: float
    """Of the flux that the dishes see."""
    gain: float
    """The primary beam's."""

    @classmethod
    def of(
        cls, source: Source, means: np.ndarray, variances: np.ndarray, plan: Plan, image: np.ndarray
    ) -> Listed:
        """`means` (sample, unknown) are its changes given each sample, whose mean is `image`."""
        variance = variances[0] + means[:, 0].var(ddof=1)
        rows = replace(plan.observation.screened, beams=None)
        unit = replace(source, place=(0, 0), flux_jy=1)
        resolved = 1 - np.average(np.abs(unit.visibilities(rows)), weights=rows.weight)
        variance += (_SHAPE_ERROR * resolved) ** 2
        if source.found:
            halo_jy = halo_of(source, plan.field, image, finest_detail(plan.field, rows))
            variance += (halo_jy / source.flux_jy) ** 2
        error_jy = float(abs(source.unit_jy)) * math.sqrt(variance)
        source = source.changed(means.mean(0))
        return cls(source, error_jy, float(plan.beam.gain(*source.centroid)))

    @property
    def corrected(self) -> bool:
        return self.gain >= LEAST_GAIN

    @property
    def flux_jy(self) -> dict[str, float]:
        gain = self.gain if self.corrected else 1.0
        return {"mean": float(self.source.flux_jy) / gain, "std": self.error_jy / gain}

    @property
    def note(self) -> str:
        mean, std = (1e3 * x for x in self.flux_jy.values())
        dimmed = "" if self.corrected else ", as dimmed by the primary beam,"
        place = shown_place(*self.source.centroid)
        if self.source.fixed:
            limit = f", so under {max(mean, 0) + 3 * std:.3g} mJy at 3σ" if mean < 3 * std else ""
            return f"A point {place} has {mean:.4g} ± {std:.2g} mJy{dimmed.rstrip(',')}{limit}."
        if self.source.point:
            return f"Found a point of {mean:.4g} ± {std:.2g} mJy{dimmed} {place}."
        return f"Modelled {mean:.4g} ± {std:.2g} mJy{dimmed} outside the field, {place}."

    def summary(self) -> dict[str, Any]:
        east, north = self.source.centroid
        return {
            "east_arcsec": east / ARCSEC,
            "north_arcsec": north / ARCSEC,
            "flux_jy": self.flux_jy,
            "corrected_for_the_beam": self.corrected,
            "model": "point" if self.source.point else _MODELS[self.source.shape is None],
        }
