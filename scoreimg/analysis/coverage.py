"""Calibration tests. If a sampler is right, the truth is one more of its samples.

So any quantity that is chosen without looking at the truth ranks the truth uniformly among them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats
from tarp import get_tarp_coverage

DISTANCES = ("distance to the data's estimate", "distance to a random sky")
FLUXES = ("pixels", "apertures", "radial bins", "total flux")

_PLACES = 16
_BOOTSTRAPS = 200
_TIED = 0.01  # of the noise
_ALARM = 3.0  # σ; twelve tests then raise a false alarm about once in thirty runs

Trial = dict[str, np.ndarray]
"""Each quantity, (1 + samples, places), with the truth in the first row."""


def trial_fields(samples: int) -> list[tuple[str, str, tuple[int, int]]]:
    """A trial, as the fields of a NumPy record."""
    local = FLUXES[:-1]
    return [(x, "<f8", (1 + samples, _PLACES if x in local else 1)) for x in DISTANCES + FLUXES]


def measure(
    truth: np.ndarray, samples: np.ndarray, estimate: np.ndarray, other: np.ndarray, rng: Generator
) -> Trial:
    """Reduce one trial to its quantities.

    `estimate` is an image made from the data alone. It places the apertures on the source and,
    as TARP's reference, exposes a sampler that ignores the data. `other` is an unrelated sky.
    """
    images = np.concatenate([truth[None], samples]).reshape(1 + len(samples), -1).astype(float)
    size = len(truth)
    light = estimate.ravel().clip(0) ** 2 + 1e-300
    light /= light.sum()
    place = np.arange(size**2) // size + 1j * (np.arange(size**2) % size)
    pixels = rng.choice(size**2, _PLACES, p=light)
    radii = 2 * 7.0 ** rng.random((_PLACES, 1))
    apertures = np.abs(place - place[pixels, None]) < radii
    rings = np.abs(place - light @ place) // 2
    bins = rings == rings[rng.choice(size**2, _PLACES, p=light), None]
    fluxes = (images[:, pixels], images @ apertures.T, images @ bins.T, images.sum(1)[:, None])
    distances = (np.linalg.norm(images - x.ravel(), axis=1)[:, None] for x in (estimate, other))
    return dict(zip(DISTANCES + FLUXES, (*distances, *fluxes), strict=True))


@dataclass(frozen=True)
class Ranks:
    """The truth's ranks among the samples, for one quantity."""

    values: np.ndarray
    """(trial, 1 + samples, places)."""

    @property
    def samples(self) -> int:
        return self.values.shape[1] - 1

    @property
    def ranks(self) -> np.ndarray:
        return (self.values[:, 1:] < self.values[:, :1]).sum(1)

    @property
    def histogram(self) -> np.ndarray:
        return np.bincount(self.ranks.ravel(), minlength=self.samples + 1) / self.ranks.size

    @property
    def shift(self) -> float:
        """In σ: positive where the truth tends to lie above the samples."""
        return self._significance(np.linspace(-1, 1, self.samples + 1))

    @property
    def excess_in_tails(self) -> float:
        """In σ: positive where the samples are too narrow, negative where too wide."""
        return self._significance(np.linspace(-1, 1, self.samples + 1) ** 2)

    @property
    def within_one_sigma(self) -> float:
        """The share of truths in the 68% interval, by Student's t for so few samples."""
        truth, samples = self.values[:, 0], self.values[:, 1:]
        width = stats.t.ppf(stats.norm.cdf(1), self.samples - 1) * np.sqrt(1 + 1 / self.samples)
        return float(np.mean(np.abs(truth - samples.mean(1)) < width * samples.std(1, ddof=1)))

    @property
    def faults(self) -> list[str]:
        tests = {
            "too low": self.shift,
            "too high": -self.shift,
            "too narrow": self.excess_in_tails,
            "too wide": -self.excess_in_tails,
        }
        return [f"{name} ({sigma:.1f}σ)" for name, sigma in tests.items() if sigma > _ALARM]

    def _significance(self, score_of_rank: np.ndarray) -> float:
        """Neyman's smooth test. Places in one trial are correlated, so trials are the units."""
        scores = ((score_of_rank - score_of_rank.mean()) / score_of_rank.std())[self.ranks].mean(1)
        variance = max(scores.var(ddof=1), 1 / self.values.shape[2])
        return float(scores.mean() / np.sqrt(variance / len(scores)))


@dataclass(frozen=True)
class Tarp:
    """The curve of Lemos et al. (2023): coverage against credibility."""

    credibility: np.ndarray
    coverage: np.ndarray
    bootstrap_band: np.ndarray
    """(2, credibility): the central 95% over resampled trials."""
    allowed: float
    """The half-width of the simultaneous 95% band around the diagonal (Kolmogorov)."""

    @property
    def deviation(self) -> float:
        return float(np.abs(self.coverage - self.credibility).max())


def tarp_curve(distances: Ranks) -> Tarp:
    values, bins = distances.values, distances.samples + 1
    credibility = np.linspace(0, 1, bins + 1)

    def curve(trials: np.ndarray) -> np.ndarray:
        # A distance from the reference is a point on a line, with the reference at 0.
        samples, truths = values[trials, 1:].swapaxes(0, 1), values[trials, 0]
        coverage, edges = get_tarp_coverage(
            samples, truths, np.zeros_like(truths), num_alpha_bins=bins, norm=False
        )
        return np.interp(credibility, edges, coverage)

    # tarp's own bootstrap does not resample the references with their trials.
    resampled = np.random.default_rng(0).integers(len(values), size=(_BOOTSTRAPS, len(values)))
    band = np.quantile([curve(trials) for trials in resampled], [0.025, 0.975], axis=0)
    return Tarp(
        credibility, curve(np.arange(len(values))), band, stats.kstwo.ppf(0.95, len(values))
    )


@dataclass(frozen=True)
class Calibration:
    ranks: dict[str, Ranks]
    tarp: dict[str, Tarp]
    noise: float
    """Of a point source's flux."""

    @property
    def beyond_ties(self) -> dict[str, Ranks]:
        """With fluxes that no measurement could tell apart in random order.

        Empty sky is exactly zero in the truth, but a trace above it in a sample. Every row gets
        the same kind of jitter, so an exact sampler still passes.
        """
        rng, tied = np.random.default_rng(0), _TIED * self.noise
        values = {name: self.ranks[name].values for name in FLUXES}
        return {name: Ranks(rng.uniform(each, each + tied)) for name, each in values.items()}

    @property
    def faults(self) -> list[str]:
        judged = self.ranks | self.beyond_ties
        return [f"{name}: {fault}" for name, each in judged.items() for fault in each.faults]

    @property
    def verdict(self) -> str:
        trials = len(self.ranks[FLUXES[0]].values)
        if not self.faults:
            return f"Calibrated, as far as {trials} trials can tell."
        return f"Not calibrated in {trials} trials. The samples' " + "; ".join(self.faults) + "."

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"calibrated": not self.faults}
        for name, each in self.ranks.items():
            summary[name] = {
                "within_one_sigma": each.within_one_sigma,
                "shift_sigma": each.shift,
                "excess_in_tails_sigma": each.excess_in_tails,
                "rank_histogram": each.histogram.tolist(),
            }
        for name, each in self.beyond_ties.items():
            summary[name] |= {
                "shift_beyond_ties_sigma": each.shift,
                "excess_in_tails_beyond_ties_sigma": each.excess_in_tails,
            }
        for name, tarp in self.tarp.items():
            summary[name] |= {"tarp_deviation": tarp.deviation, "tarp_allowed": tarp.allowed}
        return summary


def calibration(trials: Sequence[Trial], noise: float) -> Calibration:
    ranks = {
        name: Ranks(np.stack([trial[name] for trial in trials])) for name in DISTANCES + FLUXES
    }
    return Calibration(ranks, {name: tarp_curve(ranks[name]) for name in DISTANCES}, noise)
