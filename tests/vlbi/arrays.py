"""A made-up VLBI array that looks at the pole, so that its baselines turn in circles."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from scoreimg import Visibilities
from scoreimg.visibilities.target import Target

STATIONS = {
    "A": 0j,
    "B": 1.0e9 + 0.5e9j,
    "C": -2.2e9 + 1.0e9j,
    "D": 3.4e9 - 1.8e9j,
    "E": -1.0e9 - 3.2e9j,
    "F": -4.3e9 - 0.4e9j,
    "G": 2.0e9 + 3.3e9j,
}
FIRST_MJD = 58000.0


def coverage(hours=(0, 2, 4, 6), stations=STATIONS, frequency_hz=230e9, sigma=0.003):
    """A point source of 1 Jy, without noise."""
    rows = [(hour, a, b) for hour in hours for a, b in combinations(stations, 2)]
    hour, first, second = map(np.array, zip(*rows, strict=True))
    uv = np.array([stations[a] - stations[b] for _, a, b in rows]) * np.exp(2j * np.pi * hour / 24)
    uv *= frequency_hz / 230e9
    ones = np.ones(len(rows))
    return Visibilities(
        uv.real,
        uv.imag,
        ones + 0j,
        ones / sigma**2,
        frequency_hz=ones * frequency_hz,
        time_mjd=FIRST_MJD + hour / 24,
        station1=first,
        station2=second,
        target=Target("<b>Source</b>", 10.0, 80.0),
    )


def with_gains(vis, rng):
    """Random complex gains for each station and time, which scale the noise with the signal."""
    names, station = np.unique([vis.station1, vis.station2], return_inverse=True)
    times, tick = np.unique(vis.time_mjd, return_inverse=True)
    shape = (len(names), len(times))
    gains = np.exp(rng.normal(0, 0.5, shape) + 2j * np.pi * rng.random(shape))
    first, second = gains[station.reshape(2, -1), tick]
    gain = first * second.conj()
    return replace(vis, vis=vis.vis * gain, weight=vis.weight / np.abs(gain) ** 2)


def write_csv(path, vis):
    lines = [
        f"#SRC:{vis.target.name},DATE(MJD):{FIRST_MJD:.0f},FREQ:230GHz",
        "#time(UTC),T1,T2,U(lambda),V(lambda),Iamp(Jy),Iphase(d),Isigma(Jy)",
    ]
    polar = np.abs(vis.vis), np.angle(vis.vis, deg=True), vis.weight**-0.5
    table = 24 * (vis.time_mjd - FIRST_MJD), vis.station1, vis.station2, vis.u, vis.v, *polar
    path.write_text(
        "\n".join(lines + [",".join(map(str, row)) for row in zip(*table, strict=True)])
    )
    return path
