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


def profile(folder: str | Path, **options: Any) -> Profile:
    """Measure the result that `folder` holds. `options` are those of `ProfileOptions`."""
    settings, stored = ProfileOptions.of(**options), read_samples(Path(folder) / "samples.fits")
    samples, sky = stored.samples, stored.sky
    radius, east, north = settings.aperture, settings.east, settings.north
    if radius and max(abs(east), abs(north)) + radius > sky.field_rad / 2:
        raise ScoreimgError("the aperture reaches beyond the image")
    typical = fit_geometry(samples.mean(0), sky)
    # Out to the edge of the field, at half a pixel.
    edge = sky.field_rad / 2 - max(abs(typical.east_rad), abs(typical.north_rad))
    radii = np.arange(0, max(edge, 4 * sky.pixel_rad), sky.pixel_rad / 2)

    def measured(index: int, pulse: Pulse) -> tuple[Geometry, np.ndarray, np.ndarray]:
        image = samples[index].astype(float)
        geometry = _settled(fit_geometry(image, sky, typical), typical, settings)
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


def _settled(fitted: Geometry, typical: Geometry, settings: ProfileOptions) -> Geometry:
    """With the user's angles, and on one side of the jump from 180° to 0°."""
    turns = round((fitted.position_angle_deg - typical.position_angle_deg) / 180)
    fitted = fitted._replace(position_angle_deg=fitted.position_angle_deg - 180 * turns)
    given = {"inclination_deg": settings.inclination, "position_angle_deg": settings.position_angle}
    return fitted._replace(**{name: angle for name, angle in given.items() if angle is not None})
