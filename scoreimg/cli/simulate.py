from typing import Any

import typer

import scoreimg
from scoreimg.cli.command import OutFolder, Overwrite, command
from scoreimg.options.simulation import SimulationOptions


@command(SimulationOptions)
def simulate(out: OutFolder, overwrite: Overwrite = False, **options: Any) -> None:
    """Observe a FITS image or a random disk, with an array or with the coverage of a file."""
    from scoreimg.pipelines.simulate import Simulation
    from scoreimg.runtime.folder import holding

    inputs = SimulationOptions.of(**options).inputs
    with holding(out, Simulation, overwrite, inputs) as worker:
        worker.leave_to_leader()
        simulation = scoreimg.simulate(**options)
        simulation.save(out, overwrite)
        typer.echo(f"Wrote {len(simulation.vis)} visibilities and their truth to {out}")


app = simulate
