"""Plan or draw posterior samples, of whatever the data hold."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Any

from scoreimg.errors import ScoreimgError
from scoreimg.lines.channels import Lines
from scoreimg.options.imaging import DEFAULT_PRIOR, ImagingOptions, PlanOptions
from scoreimg.pipelines.continuum import sampled
from scoreimg.pipelines.cube import sampled_cube
from scoreimg.pipelines.plan import pose
from scoreimg.pipelines.still import Still, needs_closures, sampled_still
from scoreimg.pipelines.stored_runs import under_its_prior
from scoreimg.planning.observation import Data, Observation
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.store import load_prior
from scoreimg.products.plan import Plan
from scoreimg.products.posterior import Posterior
from scoreimg.products.two_bands import TwoBands
from scoreimg.runtime.journal import beside_checkpoint
from scoreimg.visibilities.bands import between_bands
from scoreimg.workers import alone

_CUBE_SAMPLES = 8


def inspect(data: Data, **options: Any) -> Plan:
    """What imaging would take from the data. `options` are those of `PlanOptions`."""
    settings = PlanOptions.of(**options)
    if needs_closures(observation := Observation(data, settings), settings):
        return Still(observation, settings).plan()[0]
    return pose(continua(observation, settings)[0], settings, load_prior(DEFAULT_PRIOR)).plan


def sample_posterior(
    data: Data,
    *,
    checkpoint: str | Path | None = None,
    extend: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Any:
    """Draw images from the posterior, given Visibilities or the paths of files to stream.

    `options` are those of `ImagingOptions`. Given a file `checkpoint`, the samples are kept there
    and not in memory, and a stopped run resumes from it; `overwrite` lets it replace that of
    another run. `extend` names a saved result of this run, whose samples become the first.

    Gives a `Posterior`, which for two bands is a `TwoBands`; or with `cube=True` a `Cube`.
    """
    settings = ImagingOptions.of(**options)
    kept = Path(checkpoint) if checkpoint else None
    if settings.cube:
        if extend:
            raise ScoreimgError("a cube cannot be extended; start again with more --samples")
        if "samples" not in options:
            settings = settings.model_copy(update={"samples": _CUBE_SAMPLES})
        return sampled_cube(data, settings, load_prior(settings.prior), kept, overwrite)
    if extend and "save_visibilities" not in options and Path(extend, "model_vis.npz").exists():
        settings = settings.model_copy(update={"save_visibilities": True})
    if settings.method == "paper":  # which knows no gains
        settings = settings.model_copy(update={"gains": "off"})

    def run(prior: LearnedPrior, earlier: bool) -> Posterior:
        released = earlier or settings.method == "paper"
        observation = Observation(data, settings)
        if not released and needs_closures(observation, settings):
            own = settings.for_vlbi()
            return sampled_still(observation, own, load_prior(own.prior), kept, extend, overwrite)
        upper, *others = [observation] if earlier else continua(observation, settings)
        if not others:
            return sampled(upper, settings, prior, released, kept, extend, overwrite)
        with alone() as leads:  # Only the leader comes back from shared work.
            beside, former = (
                beside_checkpoint(kept) if kept and leads else None,
                extend and Path(extend, "lower_band"),
            )
            lower = sampled(others[0], settings, prior, released, beside, former, overwrite)
        result = sampled(upper, settings, prior, released, kept, extend, overwrite)
        return TwoBands(**{x.name: getattr(result, x.name) for x in fields(result)}, lower=lower)

    return under_its_prior(run, settings)


def continua(observation: Observation, options: PlanOptions) -> list[Observation]:
    """That of each band, from the upper one down."""
    bands = [observation]
    if options.spectral_index is None and (hz := between_bands(observation.preview)):
        bands = [observation.between(hz, math.inf), observation.between(0, hz)]
    if ":" in (options.spw or ""):  # The user has chosen the channels.
        return bands
    return [Lines.of(each).left_out_of(each) for each in bands]
