"""Simulate an ALMA observation of a disk, and image it."""

from pathlib import Path
from typing import Any

from scoreimg.pipelines.image import sample_posterior
from scoreimg.pipelines.simulate import Simulation, simulate
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.posterior import Posterior
from scoreimg.products.posterior_plots import overview
from scoreimg.runtime.files import check_writable, staged

PICTURE = "demo.png"
_DISK = 40  # the seed of a disk with several rings


def demo(out: Path, overwrite: bool = False, **options: Any) -> None:
    """`options` are those of `DemoOptions`."""
    check_writable(out, [*Simulation.FILES, *Posterior.FILES, PICTURE], overwrite)
    observed = simulate(seed=_DISK)
    sky = observed.sky
    result = sample_posterior(observed.vis, pixel=f"{sky.pixel_rad} rad", size=sky.size, **options)
    panels = overview(result.dirty, result.median, result.spread)
    with staged(out) as scratch:
        truth = Panel("Truth", 1e3 * observed.truth, "mJy/pixel")
        draw_panels([truth, *panels], sky).savefig(scratch / PICTURE)
        observed.save(out, overwrite)
        result.save(out, overwrite)
