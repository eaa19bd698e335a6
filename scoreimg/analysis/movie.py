"""What is measured on the samples of a movie: nights, rings, features and light curves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreimg.analysis.ring_posterior import RingPosterior, ring_posterior
from scoreimg.options.movie import MovieOptions
from scoreimg.sky import Sky
from scoreimg.vlbi.closures import Closures
from scoreimg.vlbi.features import Region, find_features
from scoreimg.vlbi.layout import Layout
from scoreimg.vlbi.result import MovieSamples
from scoreimg.vlbi.scans import NIGHT_GAP_DAYS, columns, runs, split_by


@dataclass(frozen=True, eq=False)
class Night:
    """A run of observation, with the ring in the average of its frames if there is one."""

    mjd: float
    frames: np.ndarray
    weights: np.ndarray
    """Each frame's share of the night's visibilities."""
    ring: RingPosterior | None = None

    def average(self, movies: np.ndarray) -> np.ndarray:
        """(..., frame, y, x) → (..., y, x)"""
        return np.tensordot(movies[..., self.frames, :, :], self.weights, (-3, 0))


@dataclass(frozen=True, eq=False)
class MovieAnalysis:
    """Aligned posterior samples of a movie, in Jy/pixel."""

    posterior: MovieSamples
    layout: Layout
    closures: Closures
    settings: MovieOptions
    agreement: float
    """The median correlation of the search's other images with the one that was chosen."""
    modes: int
    """How many different images fit alike. The samples take them in turn."""

    @property
    def sky(self) -> Sky:
        return self.layout.sky

    @property
    def mjd(self) -> np.ndarray:
        return self.layout.mjd

    @property
    def chi2(self) -> float:
        return self.posterior.chi2

    @cached_property
    def samples(self) -> np.ndarray:
        """(sample, frame, y, x), averaged over bands. `posterior.samples` keeps them apart."""
        return self.posterior.samples.mean(1)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.samples.mean(0)

    @cached_property
    def std(self) -> np.ndarray:
        return self.samples.std(0, ddof=1)

    @cached_property
    def nights(self) -> list[Night]:
        time_mjd, nights = columns(self.closures.vis)[0], []
        assert self.settings.ring_reach
        for rows in split_by(runs(time_mjd, NIGHT_GAP_DAYS)):
            frames, counts = np.unique(self.layout.frame[rows], return_counts=True)
            weights = counts / len(rows)
            night = Night(float(self.mjd[frames] @ weights), frames, weights)
            ring = ring_posterior(night.average(self.samples), self.sky, self.settings.ring_reach)
            nights.append(replace(night, ring=ring))
        return nights

    @cached_property
    def features(self) -> list[Region]:
        """The brightest spots, averaged over the frames that hold data."""
        return find_features(self.steady.mean(0), self.sky, self.layout.resolution_rad)

    def light_curve(self, region: Region) -> np.ndarray:
        """The flux in a region, as (sample, frame), in Jy."""
        return region.flux(self.samples, self.sky)

    @cached_property
    def steady(self) -> np.ndarray:
        """Each sample, averaged over the frames that hold data."""
        return self.samples[:, np.unique(self.layout.frame)].mean(1)
