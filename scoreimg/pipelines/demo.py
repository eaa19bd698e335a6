"""Simulate an ALMA observation of a disk, and image it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scoreimg.options.imaging import DemoOptions
from scoreimg.pipelines.image import sample_posterior
from scoreimg.pipelines.simulate import Simulation, simulate
from scoreimg.products.panels import Panel, draw_panels, sky_panels
from scoreimg.products.posterior import Posterior
from scoreimg.runtime.files import Result
from scoreimg.runtime.folder import holding

PICTURE = "demo.png"
_DISK = 40  # the seed of a disk with several rings


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Result):
    FILES = (*Simulation.FILES, *Posterior.FILES, PICTURE)
    DERIVED = Posterior.DERIVED

    simulation: Simulation
    posterior: Posterior

    def write(self, scratch: Path) -> None:
        simulation, posterior = self.simulation, self.posterior
        images = {
            "Truth": simulation.truth,
            "Mean": posterior.mean,
            "A sample": posterior.samples[0],
        }
        dirty = Panel("Dirty image", 1e3 * posterior.dirty, "mJy/beam", signed=True)
        panels = [dirty, *sky_panels(images, simulation.sky)]
        draw_panels(panels, simulation.sky).savefig(scratch / PICTURE)
        simulation.write(scratch)
        posterior.write(scratch)


def demo(out: str | Path = "demo", overwrite: bool = False, **options: Any) -> Demo | None:
    """Write the data, their truth and their images to `out`. `options` are those of `DemoOptions`.

    Under torchrun, only the first process gets the result.
    """
    given, result = DemoOptions.of(**options).model_dump(), None
    with holding(Path(out), Demo, overwrite):
        observed = simulate(seed=_DISK)
        given |= {"pixel": f"{observed.sky.pixel_rad} rad", "size": observed.sky.size}
        result = Demo(observed, sample_posterior(observed.vis, **given))
        result.save(out, overwrite)
    return result
