"""A ring's parameters with their posterior errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreimg.analysis.ring import Ring, mean_angle_deg, measure_ring, turn_deg
from scoreimg.sky import UAS, Sky


class Estimate(NamedTuple):
    of_mean_image: float
    mean: float
    """Over samples, as is `std`."""
    std: float


def ring_values(ring: Ring) -> dict[str, float]:
    """d, w, η, A and f_C, in the units that they are published in."""
    return {
        "diameter_uas": ring.diameter_rad / UAS,
        "width_uas": ring.width_rad / UAS,
        "angle_deg": ring.angle_deg,
        "asymmetry": ring.asymmetry,
        "contrast": ring.contrast,
    }


@dataclass(frozen=True)
class RingPosterior:
    of_mean_image: Ring
    of_samples: list[Ring]

    @property
    def share(self) -> float:
        """Of the samples that show a ring by themselves."""
        return float(np.mean([ring.is_ring for ring in self.of_samples]))

    def estimates(self) -> dict[str, Estimate]:
        found = {}
        for name, value in ring_values(self.of_mean_image).items():
            each = np.array([ring_values(ring)[name] for ring in self.of_samples])
            mean = float(each.mean())
            if name == "angle_deg":
                mean = mean_angle_deg(each)
                each = turn_deg(mean, each)
            found[name] = Estimate(value, mean, float(each.std(ddof=1)))
        return found


def ring_posterior(samples: np.ndarray, sky: Sky, reach_rad: float) -> RingPosterior | None:
    """Measure aligned samples (sample, y, x), if their mean shows a ring."""
    ring = measure_ring(samples.mean(0), sky, reach_rad)
    if not ring.is_ring:
        return None
    rings = [measure_ring(each, sky, reach_rad, ring.centre_yx) for each in samples]
    return RingPosterior(ring, rings)
