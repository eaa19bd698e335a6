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


@dataclass(frozen=True)
class RingPosterior:
    of_mean_image: Ring
    of_samples: list[Ring]

    def estimates(self) -> dict[str, Estimate]:
        def values(name: str) -> np.ndarray:
            return np.array(
                [getattr(ring, name) for ring in [self.of_mean_image, *self.of_samples]]
            )

        def estimate(each: np.ndarray) -> Estimate:
            return Estimate(float(each[0]), float(each[1:].mean()), float(each[1:].std(ddof=1)))

        angles = values("angle_deg")
        middle = mean_angle_deg(angles[1:])
        spread = float(turn_deg(middle, angles[1:]).std(ddof=1))
        return {
            "diameter_uas": estimate(values("diameter_rad") / UAS),
            "width_uas": estimate(values("width_rad") / UAS),
            "angle_deg": Estimate(float(angles[0]), middle, spread),
            "asymmetry": estimate(values("asymmetry")),
            "contrast": estimate(values("contrast")),
        }


def ring_posterior(samples: np.ndarray, sky: Sky, reach_rad: float) -> RingPosterior | None:
    """Measure aligned samples (sample, y, x), if their mean shows a ring."""
    ring = measure_ring(samples.mean(0), sky, reach_rad)
    if not ring.is_ring:
        return None
    return RingPosterior(
        ring, [measure_ring(each, sky, reach_rad, ring.centre_yx) for each in samples]
    )
