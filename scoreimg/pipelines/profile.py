"""From posterior samples to a disk's radial profile."""

from pathlib import Path
from typing import Any

import numpy as np

from scoreimg.analysis.disk import Geometry, asymmetry, fit_geometry, radial_profile, rings_and_gaps
from scoreimg.errors import ScoreimgError
from scoreimg.options.profile import ProfileOptions
from scoreimg.products.fits import read_samples
from scoreimg.products.profile import Profile
from scoreimg.vlbi.features import Region
from scoreimg.workers import Pulse, this_worker

_MOST_LOPSIDED = 1 / 3  # of the power; nine in ten simulated disks have under a quarter


def profile(folder: str | Path, **options: Any) -> Profile:
    """Measure the result that `folder` holds. `options` are those of `ProfileOptions`."""
    settings, stored = ProfileOptions.of(**options), read_samples(Path(folder) / "samples.fits")
    samples, sky = stored.samples, stored.sky
    radius, east, north = settings.aperture, settings.east, settings.north
    if radius and max(abs(east), abs(north)) + radius > sky.field_rad / 2:
        raise ScoreimgError("the aperture reaches beyond the image")
    angles = {
        "inclination_deg": settings.inclination,
        "position_angle_deg": settings.position_angle,
    }
    given = {name: angle for name, angle in angles.items() if angle is not None}
    typical = fit_geometry(mean := samples.mean(0, dtype=float), sky, given)
    lopsided = np.square(asymmetry(mean, sky, typical)).sum() / np.square(mean).sum()
    if lopsided > _MOST_LOPSIDED and given != angles:
        raise ScoreimgError(
            f"{folder}: no disk fits, as {lopsided:.0%} of the image's power varies along any "
            "ellipses; give --inclination and --position-angle, or use scoreimg measure"
        )
    # Out to the edge of the field, at half a pixel.
    edge = sky.field_rad / 2 - max(abs(typical.east_rad), abs(typical.north_rad))
    radii = np.arange(0, max(edge, 4 * sky.pixel_rad), sky.pixel_rad / 2)

    def measured(index: int, pulse: Pulse) -> tuple[Geometry, np.ndarray, np.ndarray]:
        image = samples[index].astype(float)
        geometry = _unwrapped(fit_geometry(image, sky, given, typical), typical)
        return (
            geometry,
            radial_profile(image, sky, geometry, radii),
            asymmetry(image, sky, geometry),
        )

    geometries, profiles, moments = [], [], np.zeros((2, sky.size, sky.size))
    for geometry, radial, left in this_worker().map(measured, range(len(samples))):
        geometries.append(geometry)
        profiles.append(radial)
        moments += np.stack([left, left**2]) / len(samples)
    variance = (moments[1] - moments[0] ** 2) * len(samples) / (len(samples) - 1)
    brightness = np.array(profiles) / sky.pixel_rad**2
    return Profile(
        stored,
        geometries,
        radii,
        brightness,
        rings_and_gaps(brightness, radii),
        moments[0],
        np.sqrt(variance.clip(1e-60)),
        np.array([Region(east, north, radius).flux(x, sky) for x in samples]) if radius else None,
        settings.model_dump(mode="json"),
    )


def _unwrapped(fitted: Geometry, typical: Geometry) -> Geometry:
    """On one side of the jump from 180° to 0°."""
    turns = round((fitted.position_angle_deg - typical.position_angle_deg) / 180)
    return fitted._replace(position_angle_deg=fitted.position_angle_deg - 180 * turns)
