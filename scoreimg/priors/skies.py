"""A simulator of the radio sky: disks, jets, galaxies, lenses, shells, clouds and lines.

Each kind of source draws itself about (0, 0), with a radius of about 1.
"""

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from scoreimg.priors.disks import cloud, disk_scene, inclined_disk, spiral
from scoreimg.priors.drawing import Scene, log_uniform, rendered, rotated, turbulence

_DISK_SHARE = 0.36


def random_sky(rng: Generator, size: int) -> np.ndarray:
    """A non-negative (size, size) image with a peak of 1 or, rarely, an empty field."""
    return rendered(disk_scene if rng.random() < _DISK_SHARE else _scene, rng, size)


def random_compact(rng: Generator, size: int) -> np.ndarray:
    """Likewise, of what VLBI sees: a source that lies within the field, on empty sky."""
    return rendered(_compact_scene, rng, size)


def _compact_scene(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    centre = rng.normal(0, 0.04 if rng.random() < 0.7 else 0.15, 2)
    radius = rng.uniform(0.25, 0.75) if rng.random() < 0.8 else log_uniform(rng, 0.12, 1)
    image = _source(rng, x, y, pixel, centre, radius, _COMPACT_KINDS)
    if rng.random() < 0.25:
        x0, y0 = rng.normal(centre, 0.1).tolist()
        envelope = cloud(rng, x - x0, y - y0, radius * rng.uniform(0.7, 1.6), roughness=0.5)
        image += envelope * (log_uniform(rng, 0.02, 0.6) * image.sum() / envelope.sum())
    for _ in range(rng.geometric(0.7) - 1):
        other = _source(rng, x, y, pixel, rng.uniform(-0.8, 0.8, 2), 0.4, {_compact: 1})
        image += other * (log_uniform(rng, 0.005, 0.3) * image.sum() / other.sum())
    if rng.random() < 0.4:  # as scattering does, and motion within the observation
        return ndimage.gaussian_filter(image, radius * rng.uniform(0.03, 0.16) / pixel)
    return image


def _scene(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    centre = rng.normal(0, 0.03, 2) if rng.random() < 0.6 else rng.uniform(-0.5, 0.5, 2)
    radius = rng.uniform(0.4, 1.0) if rng.random() < 0.75 else log_uniform(rng, 0.08, 1.5)
    image = _source(rng, x, y, pixel, centre, radius)
    if rng.random() < 0.2:
        x0, y0 = centre.tolist()
        envelope = cloud(rng, x - x0, y - y0, radius * rng.uniform(0.8, 3), roughness=0.5)
        image += envelope * (log_uniform(rng, 0.03, 3) * image.sum() / envelope.sum())
    for _ in range(rng.geometric(0.8) - 1):
        place, reach = rng.uniform(-0.85, 0.85, 2), log_uniform(rng, 2 * pixel, 0.4)
        image += log_uniform(rng, 0.02, 1.5) * _source(rng, x, y, pixel, place, reach)
    if rng.random() < 0.12:
        image += log_uniform(rng, 0.01, 1) * _crowd(rng, x, y, pixel)
    return image


def _source(
    rng: Generator,
    x: np.ndarray,
    y: np.ndarray,
    pixel: float,
    centre: np.ndarray,
    radius: float,
    among: dict[Scene, float] | None = None,
) -> np.ndarray:
    """With a peak of 1."""
    kinds, chances = list(among or _KINDS), np.array(list((among or _KINDS).values()))
    kind, (x0, y0) = kinds[rng.choice(len(kinds), p=chances / chances.sum())], centre.tolist()
    x, y = rotated((x - x0) / radius, (y - y0) / radius, rng.uniform(0, 2 * np.pi))
    image = kind(rng, x, y, pixel / radius).astype(np.float32) + 1e-12
    return image / image.max()


def _jet(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """A core with one or two knotty jets, which may bend and end in lobes."""
    image, bend = np.zeros_like(x), rng.normal(0, 0.25)
    one_sided, lobes = rng.random() < 0.4, rng.random() < 0.55
    if one_sided:
        x = (x + 0.7) / 1.6
    for side in (1,) if one_sided else (1, -1):
        along = side * x / rng.uniform(0.6, 0.95)
        wiggle = rng.normal(0, 0.04) * np.sin(rng.uniform(3, 12) * along + rng.uniform(0, 6.3))
        across = y - (bend + rng.normal(0, 0.08)) * along**2 - wiggle * along
        width = 0.45 * pixel + log_uniform(rng, 0.01, 0.3) * along.clip(0) ** rng.uniform(0.5, 1.3)
        offset = rng.uniform(0.8, 2) * (rng.random() < 0.2)  # an edge-brightened jet
        jet = np.exp(-0.5 * ((np.abs(across) / width - offset) * (1 + offset)) ** 2)
        jet *= special.expit(along / pixel) * special.expit((1 - along) / rng.uniform(0.02, 0.2))
        jet *= np.hypot(along, log_uniform(rng, 0.03, 0.4)) ** -rng.uniform(0, 2.2)
        knots = ndimage.gaussian_filter1d(rng.normal(size=256), log_uniform(rng, 1.5, 12))
        knots = np.interp(along, np.linspace(0, 1.3, 256), knots / knots.std())
        narrow = np.exp(-width / 0.04)  # Where it is wide, its knots break up.
        jet *= np.exp(rng.random() * (narrow * knots + (1 - narrow) * _texture(rng, len(x)) / 2))
        jet /= jet.max() + 1e-12
        if lobes:
            length = rng.uniform(0.15, 0.5)
            lobe = cloud(rng, along - 1 + 0.6 * length, across * rng.uniform(1, 2), length, 0.7)
            spot = _blob(along - 1, across, max(0.5 * pixel, log_uniform(rng, 0.01, 0.07)))
            jet = log_uniform(rng, 0.01, 1) * jet + lobe / lobe.max()
            jet += log_uniform(rng, 0.1, 8) * spot
        image += jet * (1 if side > 0 else log_uniform(rng, 0.1, 1.2))
    return image + log_uniform(rng, 0.05, 40) * _blob(x, y, pixel * rng.uniform(0.4, 1.2))


def _galaxy(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """A Sérsic disk, with some of a bulge, a bar, a ring, arms and clumps."""
    y = y / rng.uniform(0.15, 1)
    r, azimuth = np.hypot(np.hypot(x, y), 0.4 * pixel), np.arctan2(y, x)
    index = log_uniform(rng, 0.5, 2)
    image = np.exp(-(2 * index - 1 / 3) * (r / rng.uniform(0.2, 0.5)) ** (1 / index))
    if rng.random() < 0.3:
        ring = np.exp(
            -0.5 * ((r - rng.uniform(0.1, 0.7)) / max(pixel, rng.uniform(0.02, 0.1))) ** 2
        )
        image *= 1 + log_uniform(rng, 0.5, 10) * ring
    if rng.random() < 0.55:
        image *= spiral(rng, r, azimuth + 0.2 * turbulence(rng, len(x))) ** rng.uniform(1, 2.5)
    if rng.random() < 0.25:
        along, across = rotated(x, y, rng.uniform(0, np.pi))
        image *= 1 + rng.uniform(1, 5) * _blob(along, 4 * across, rng.uniform(0.1, 0.3))
    if rng.random() < 0.75:
        image *= np.exp(log_uniform(rng, 0.1, 1.3) * _texture(rng, len(x)))
    image /= image.max() + 1e-12
    if rng.random() < 0.5:
        image += log_uniform(rng, 0.1, 3) * _clumps(rng, np.sqrt(image), log_uniform(rng, 3, 150))
    if rng.random() < 0.45:
        bulge = np.exp(-((r / max(pixel, log_uniform(rng, 0.01, 0.1))) ** rng.uniform(0.6, 2)))
        image += log_uniform(rng, 0.2, 8) * bulge
    return image


def _lens(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Arcs and rings, from an elliptical isothermal potential with shear."""
    radius, squash, shear = rng.uniform(0.4, 0.75), rng.uniform(0.7, 1), rng.normal(0, 0.05, 2)
    distance = np.hypot(np.hypot(x, y / squash), 0.01)
    plus, cross = shear.tolist()
    behind_x = x - radius * x / distance - plus * x - cross * y
    behind_y = y - radius * y / squash**2 / distance + plus * y - cross * x
    image, centre = np.zeros_like(x), rng.normal(0, 0.2 * radius, 2)
    for _ in range(rng.integers(1, 5)):
        x0, y0 = (centre + rng.normal(0, 0.04, 2)).tolist()
        along, across = rotated(behind_x - x0, behind_y - y0, rng.uniform(0, np.pi))
        r = np.hypot(along, across / rng.uniform(0.4, 1)) / max(pixel, log_uniform(rng, 0.01, 0.12))
        image += log_uniform(rng, 0.1, 1) * np.exp(-(r ** rng.uniform(0.8, 2)))
    return image


def _shell(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Thin or thick, and seen through: a remnant, a nebula or a detached wind."""
    r = np.hypot(x, y / rng.uniform(0.6, 1))
    r = r * np.exp(log_uniform(rng, 0.003, 0.1) * turbulence(rng, len(x)))
    image, outer = np.zeros_like(x), 0.9
    for _ in range(rng.geometric(0.7)):
        inner = max(0, outer - max(pixel, log_uniform(rng, 0.02, 0.8)))
        chord = np.sqrt((outer**2 - r**2).clip(0)) - np.sqrt((inner**2 - r**2).clip(0))
        image += chord / (chord.max() + 1e-12) * log_uniform(rng, 0.3, 3)
        outer *= rng.uniform(0.4, 0.85)
    waves = int(rng.integers(1, 3)) * np.arctan2(y, x) + rng.uniform(0, 2 * np.pi)
    image *= np.exp(log_uniform(rng, 0.05, 1.5) * r.clip(max=1) * np.cos(waves))
    image *= np.exp(log_uniform(rng, 0.03, 0.9) * _texture(rng, len(x)))
    centre = log_uniform(rng, 0.3, 10) * image.max() * (rng.random() < 0.3)
    return image + centre * _blob(x, y, max(0.5 * pixel, log_uniform(rng, 0.005, 0.1)))


def _filaments(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Gas that fills the field, dimmed outwards as a primary beam dims it, and its cores."""
    size = len(x)
    image = np.exp(rng.uniform(0.4, 1.6) * _texture(rng, size))
    for _ in range(rng.integers(0, 3)):
        level = turbulence(rng, size) - rng.normal(0, 0.7)
        distance = level / (np.hypot(*np.gradient(level)).mean() + 1e-9)
        width = log_uniform(rng, 0.7, 1 + size / 40)
        ridge = (1 + (distance / width) ** 2) ** -rng.uniform(0.5, 2)
        image *= 1 + log_uniform(rng, 1, 30) * ridge * np.exp(0.7 * turbulence(rng, size))
    image *= _blob(x, y * rng.uniform(1, 2), rng.uniform(0.4, 1.5))
    if rng.random() < 0.5:  # One channel of a line has no floor.
        image = (image - np.quantile(image, rng.uniform(0.2, 0.9))).clip(0)
    image /= image.max() + 1e-12
    cores = log_uniform(rng, 0.2, 5) * (rng.random() < 0.5)
    return image + cores * _clumps(rng, image**2, log_uniform(rng, 1, 40))


def _channel(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """One velocity of a rotating disk: Keplerian, perhaps with two surfaces, or a galaxy's."""
    tilt, keplerian = rng.uniform(0.3, 1.3), rng.random() < 0.6
    height = rng.uniform(0.05, 0.3) * (keplerian and rng.random() < 0.6)
    velocity, width = rng.normal(0, 1.1 if keplerian else 0.5), log_uniform(rng, 0.04, 0.35)
    depth, slope = log_uniform(rng, 0.3, 100), rng.uniform(0, 1)
    texture = np.exp(log_uniform(rng, 0.02, 0.2 if keplerian else 1) * _texture(rng, len(x)))
    image, turnover = np.zeros_like(x), rng.uniform(0.05, 0.5)
    for side in (-1, 1) if height else (0,):
        r = np.hypot(x, y / np.cos(tilt))
        for _ in range(3):
            r = np.hypot(x, (y - side * height * r * np.sin(tilt)) / np.cos(tilt)) + 0.3 * pixel
        speed = r**-0.5 if keplerian else np.tanh(r / turnover)
        line = np.exp(-0.5 * ((speed * np.sin(tilt) * x / r - velocity) / width) ** 2)
        hidden = np.exp(-depth * texture * line * np.exp(-((r / 0.7) ** 4)))
        image = image * hidden + (1 - hidden) * np.hypot(r, 0.05) ** -slope * (0.75 + 0.25 * side)
    return image * texture


def _crescent(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """A lopsided ring about a shadow, with a glow or a thin ring of its own."""
    radius, azimuth = rng.uniform(0.3, 0.6), np.arctan2(y, x)
    r = np.hypot(x, y / rng.uniform(0.8, 1))
    wall = special.expit((r - radius) / max(0.3 * pixel, log_uniform(rng, 0.005, 0.08)))
    image = wall * np.exp(
        -((np.abs(r - radius) / log_uniform(rng, 0.04, 0.3)) ** rng.uniform(0.8, 2))
    )
    thin = np.exp(-0.5 * ((r - radius) / max(0.5 * pixel, 0.01)) ** 2)
    image += log_uniform(rng, 0.02, 2) * thin + log_uniform(rng, 0.003, 0.3) * (1 - wall)
    if rng.random() < 0.5:
        image *= spiral(rng, r, azimuth)
    image *= np.exp(log_uniform(rng, 0.03, 0.6) * turbulence(rng, len(x)))
    return image * np.exp(log_uniform(rng, 0.1, 2) * x / (r + 0.05))


def _ring(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Of a Gaussian profile, thin or thick, and perhaps filled."""
    r, azimuth = np.hypot(x, y / min(1, rng.uniform(0.7, 1.4))), np.arctan2(y, x)
    offset = (r - 0.55) / max(0.5 * pixel, log_uniform(rng, 0.03, 0.3))
    floor = log_uniform(rng, 0.02, 1) * (rng.random() < 0.3)
    image = np.exp(-0.5 * offset**2) * (1 - floor) + floor * special.erfc(offset) / 2
    for order in range(1, 5):
        wave = np.cos(order * azimuth + rng.uniform(0, 2 * np.pi)) * (r / 0.55).clip(max=1)
        image *= np.exp(rng.uniform(0, 1.2) * rng.random() ** (order - 1) / order * wave)
    return image


def _knots(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """A few Gaussians, scattered or in a line."""
    image, spread = np.zeros_like(x), log_uniform(rng, 0.05, 0.5)
    for _ in range(1 + rng.geometric(0.45)):
        along, across = rotated(
            x - rng.uniform(-1, 1), y - rng.normal(0, spread), rng.uniform(0, 3)
        )
        width = max(0.6 * pixel, log_uniform(rng, 0.04, 0.35))
        image += log_uniform(rng, 0.1, 1) * _blob(along, across * max(1, rng.uniform(0, 2)), width)
    return image


def _edges(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Plateaus with steps for edges: planets, stars, cavities and fronts."""
    image = np.zeros_like(x)
    for count in range(rng.geometric(0.45)):
        x0, y0 = rng.normal(0, 0.25 * bool(count), 2).tolist()
        along, across = rotated(x - x0, y - y0, rng.uniform(0, np.pi))
        r = np.hypot(along, across / min(1, rng.uniform(0.3, 1.5)))
        r = r * np.exp(rng.uniform(0, 0.25) * (rng.random() < 0.4) * turbulence(rng, len(x)))
        radius = rng.uniform(0.5, 0.9) if not count else log_uniform(rng, 0.06, 0.7)
        inside = special.expit((radius - r) / (pixel * log_uniform(rng, 0.1, 0.6)))
        level = (1 + rng.normal(0, 0.3) * along).clip(0.05) * rng.uniform(0.2, 1.5)
        if rng.random() < 0.3:
            level = level * (1 - (r / radius) ** 2).clip(0.01) ** rng.uniform(0.03, 0.3)
        image += inside * (level * (not count or rng.random() < 0.6) - image)
    return image


def _bands(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Lopsided rings, each between two ellipses, with walls that are all alike in sharpness."""
    y, image = y / rng.uniform(0.35, 1), np.zeros_like(x)
    softness = pixel * log_uniform(rng, 0.05, 0.3 if rng.random() < 0.6 else 3)
    for _ in range(rng.integers(1, 5)):
        outer, width = rng.uniform(0.2, 1), max(1.5 * pixel, log_uniform(rng, 0.04, 0.35))
        centre, band = rng.normal(0, 0.04, 2), np.full_like(x, log_uniform(rng, 0.2, 1))
        for side, radius in ((1, outer), (-1, outer - width)):
            x0, y0 = (centre + rng.normal(0, 0.12 * width, 2)).tolist()
            band *= special.expit(side * (radius - np.hypot(x - x0, y - y0)) / softness)
        along = rotated(x, y, rng.uniform(0, 2 * np.pi))[0] / (np.hypot(x, y) + 0.02)
        image += band * np.exp(rng.uniform(0, 1.3) * along)
    return image + log_uniform(rng, 0.03, 2) * image.max() * _clumps(rng, _blob(x, y, 0.4), 1)


def _crowd(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """Points and small blobs, of which most are faint."""
    where = _blob(x, y, log_uniform(rng, 0.3, 5))
    return _clumps(rng, where, log_uniform(rng, 2, 300))


def _compact(rng: Generator, x: np.ndarray, y: np.ndarray, pixel: float) -> np.ndarray:
    """A plain Gaussian, or a cusp."""
    r = np.hypot(x, y / rng.uniform(0.3, 1)) / max(0.6 * pixel, log_uniform(rng, 0.02, 0.5))
    return np.exp(-(r ** (2 if rng.random() < 0.6 else rng.uniform(0.6, 2))))


def _clumps(rng: Generator, density: np.ndarray, count: float) -> np.ndarray:
    """With a peak of 1, placed by a density, and with a power law of fluxes."""
    chances = np.cumsum(density, dtype=float) + 1e-300
    image, widest = (
        np.zeros(density.shape, np.float32),
        log_uniform(rng, 0.6, 1 + len(density) / 40),
    )
    for width in (log_uniform(rng, 0.5, widest) for _ in range(3)):
        places = np.searchsorted(chances, chances[-1] * rng.random(1 + int(count / 3)))
        spikes = np.bincount(places, 1 + rng.pareto(1.2, len(places)).clip(max=300), density.size)
        image += width * ndimage.gaussian_filter(spikes.reshape(density.shape).astype("f4"), width)
    return image / image.max()


def _texture(rng: Generator, size: int) -> np.ndarray:
    """Turbulence of unit variance, whose small scales may be raised."""
    field = turbulence(rng, size)
    field -= rng.random() ** 0.5 * ndimage.gaussian_filter(
        field, size * log_uniform(rng, 0.01, 0.05)
    )
    return field / field.std()


def _blob(x: np.ndarray, y: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * np.minimum((x**2 + y**2) / width**2, 60))


_KINDS: dict[Scene, float] = {
    _jet: 18,
    _galaxy: 18,
    _filaments: 14,
    _channel: 12,
    _lens: 9,
    _shell: 8,
    _edges: 7,
    _bands: 6,
    _crescent: 5,
    _compact: 8,
    _crowd: 3,
    lambda rng, x, y, pixel: inclined_disk(rng, x, y, 1, pixel): 2,
}
_COMPACT_KINDS: dict[Scene, float] = {
    _crescent: 22,
    _jet: 22,
    _knots: 16,
    _ring: 14,
    _edges: 10,
    _compact: 5,
    _shell: 4,
    _galaxy: 4,
    _lens: 3,
}
