"""The rings and radial profile of AS 209's twin, beside frank's. Needs SCOREIMG_DATA and frank.

frank is given the true geometry, and the best of its advised settings, judged by the truth.
"""

import tempfile
import time
from itertools import product

import numpy as np
import skies
from frank.geometry import FixedGeometry
from frank.radial_fitters import FrankFitter

import scoreimg
from scoreimg.analysis.disk import Geometry, radial_profile
from scoreimg.sky import ARCSEC, MAS

truth, sky = skies.twin("AS_209")
vis = skies.observed(truth, sky, seed=1)
with tempfile.TemporaryDirectory() as folder:
    scoreimg.sample_posterior(vis).save(folder)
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

for alpha, smoothing in product((1.05, 1.3), (1e-4, 1e-1)):
    start, fixed = time.perf_counter(), FixedGeometry(inclination, angle)
    fitter = FrankFitter(1.5, 200, fixed, alpha=alpha, weights_smooth=smoothing)
    solution = fitter.fit(vis.u, vis.v, vis.vis, vis.weight)
    # Its profile is drawn on the same pixels and measured in the same way as the others.
    drawn = solution.interpolate_brightness(fine := np.linspace(0, 1.5, 3000), I=solution.I)
    image = np.interp(np.abs(skies.disk_plane(sky, inclination, angle)) / ARCSEC, fine, drawn)
    error = skies.relative_error(radial_profile(image, sky, geometry, radii), true)
    print(
        f"frank's error at {alpha}, {smoothing}: {error:.4f} ({time.perf_counter() - start:.1f} s)"
    )
