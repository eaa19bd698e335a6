"""A stored run goes on under the weights that it began with, as two priors' samples never mix."""

import logging
from collections.abc import Callable

from scoreimg.errors import OtherRun
from scoreimg.options.imaging import SamplingOptions
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.store import load_prior, retired_prior

log = logging.getLogger(__name__)


_FORMER_DEFAULT = "disks"


def under_its_prior[Result](
    run: Callable[[LearnedPrior, bool], Result], settings: SamplingOptions
) -> Result:
    """`run` is told whether it finishes a run of a release that sought no point sources."""
    try:
        return run(load_prior(settings.prior), False)
    except OtherRun:
        name = settings.prior if "prior" in settings.model_fields_set else _FORMER_DEFAULT
        result = run(retired_prior(name) or load_prior(name), True)
    log.warning("This run went on as an earlier release began it; --overwrite starts afresh.")
    return result
