"""From posterior samples to a disk's radial profile."""

from pathlib import Path
from typing import Any

import numpy as np

from scoreimg.analysis.disk import Geometry, asymmetry, fit_geometry, radial_profile, rings_and_gaps
from scoreimg.analysis.flux import aperture_flux
from scoreimg.errors import ScoreimgError
from scoreimg.options.profile import ProfileOptions
from scoreimg.products.fits import read_samples
from scoreimg.products.profile import Profile


def profile(folder: str | Path, **options: Any) -> Profile:
    """Measure the result that `folder` holds. `options` are those of `ProfileOptions`."""
    settings, stored = ProfileOptions.of(**options), read_samples(Path(folder) / "samples.fits")
    samples, sky = stored.samples, stored.sky
    flux = None
    if settings.aperture:
        if max(abs(settings.east), abs(settings.north)) + settings.aperture > sky.field_rad / 2:
            raise ScoreimgError("the aperture reaches beyond the image")
        flux = aperture_flux(samples, sky, settings.aperture, settings.east, settings.north)
    typical = fit_geometry(samples.mean(0), sky)
    geometries = [_settled(fit_geometry(x, sky, typical), typical, settings) for x in samples]
    # Out to the edge of the field, at half a pixel.
    edge = sky.field_rad / 2 - max(abs(typical.east_rad), abs(typical.north_rad))
    radii = np.arange(0, max(edge, 4 * sky.pixel_rad), sky.pixel_rad / 2)
    pairs = list(zip(samples, geometries, strict=True))
    brightness = np.array([radial_profile(x, sky, g, radii) for x, g in pairs]) / sky.pixel_rad**2
    return Profile(
        stored,
        geometries,
        radii,
        brightness,
        rings_and_gaps(brightness, radii),
        np.array([asymmetry(x, sky, g) for x, g in pairs], np.float32),
        flux,
        settings.model_dump(mode="json"),
    )


def _settled(fitted: Geometry, typical: Geometry, settings: ProfileOptions) -> Geometry:
    """With the user's angles, and on one side of the jump from 180° to 0°."""
    turns = round((fitted.position_angle_deg - typical.position_angle_deg) / 180)
    fitted = fitted._replace(position_angle_deg=fitted.position_angle_deg - 180 * turns)
    given = {"inclination_deg": settings.inclination, "position_angle_deg": settings.position_angle}
    return fitted._replace(**{name: angle for name, angle in given.items() if angle is not None})
