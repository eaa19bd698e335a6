"""The rings and radial profile of AS 209's twin, against its truth. Needs SCOREIMG_DATA."""

import tempfile

import numpy as np
import skies

import scoreimg
from scoreimg.analysis.disk import Geometry, radial_profile
from scoreimg.sky import MAS

truth, sky = skies.twin("AS_209")
vis = skies.observed(truth, sky, seed=1)
with tempfile.TemporaryDirectory() as folder:
    scoreimg.sample_posterior(vis, samples=8).save(folder)
    ours = scoreimg.profile(folder)

_, _, inclination, angle, _ = skies.DISKS["AS_209"]
inside = ours.radii_rad < 0.45 * sky.field_rad
radii = ours.radii_rad[inside]
geometry = Geometry(inclination, angle, 0, 0)
true = radial_profile(truth, sky, geometry, radii) / sky.pixel_rad**2
fine = np.arange(500, 1100) * MAS
halves = zip(
    *(np.split(x, [300]) for x in (fine, radial_profile(truth, sky, geometry, fine))), strict=True
)
print("true rings (mas):", [round(r[profile.argmax()] / MAS) for r, profile in halves])
print("ours:", ours.summary()["ring_radii_mas"])
print(f"scoreimg's error: {skies.relative_error(ours.brightness.mean(0)[inside], true):.4f}")
