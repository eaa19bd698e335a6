"""From data to a model of them: the field, the noise and the gains."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.options.imaging import PlanOptions
from scoreimg.planning.grid import choose_field, coarsest_pixel
from scoreimg.planning.noise import measure_noise, overridden
from scoreimg.planning.observation import Observation
from scoreimg.planning.reduction import exact_rows
from scoreimg.planning.survey import survey
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.priors.prior import LearnedPrior
from scoreimg.products.plan import Plan
from scoreimg.runtime.memory import check_memory
from scoreimg.selfcal.gauge import Gauge
from scoreimg.selfcal.rough import resurveyed
from scoreimg.selfcal.rounds import SelfCalibration
from scoreimg.visibilities.table import Visibilities

_BYTES_A_PIXEL = 1400


@dataclass(frozen=True)
class Problem:
    """What sampling needs."""

    plan: Plan
    quadratic: Quadratic
    """Of the sky as the dishes see it, in Jy/pixel."""
    selfcal: SelfCalibration | None
    """Where any gain is free."""
    rows: Callable[[], Iterator[Visibilities]]
    """Passes over what `quadratic` was made of."""
    gauge: Gauge | None

    def finished(self, images: np.ndarray, seed: int, indices: range) -> np.ndarray:
        """Samples of the sky as the dishes see it, from the sampler's of these numbers."""
        if not self.gauge:
            return images
        pairs = zip(images, indices, strict=True)
        return np.array([self.gauge.applied_to(x, seed, index) for x, index in pairs], np.float32)


def pose(
    observation: Observation, options: PlanOptions, prior: LearnedPrior, known: Field | None = None
) -> Problem:
    """`known` is a field that need not be chosen. `prior` serves only to learn the gains."""
    preview, notes = observation.screened, list[str]()
    if options.spectral_index and preview.frequency_hz is None:
        raise ScoreimgError("--spectral-index needs data that give each row's frequency")
    instrument = Instrument(observation.frequency_hz, options.spectral_index, observation.claimed)
    modelled = options.gains == "auto" and observation.has_gains

    def field_for(instrument: Instrument) -> Field:
        if known:
            return known
        rows = instrument.monochromatic(instrument.calibrated(preview))
        rows = rows[observation.credit == 1]
        found = survey(rows, coarsest_pixel(rows))
        if modelled and not instrument.gains:
            found = resurveyed(rows, found, observation.schedule)
        field, notes[:] = choose_field(rows, found, options.pixel, options.size)
        check_memory(_BYTES_A_PIXEL * field.sky.size**2, "choose a smaller --size")
        return field

    field = field_for(instrument)
    noise, image = measure_noise(observation, field, instrument)
    selfcal = None
    if modelled and image is not None:
        selfcal = SelfCalibration(observation, field, replace(instrument, noise=noise), image)
        selfcal.run(prior, field_for)
        if selfcal.needed or selfcal.field is not field:
            field, (noise, image) = selfcal.field, selfcal.measured()
        if not selfcal.needed:
            selfcal = None
            notes.append("No calibration errors stand out from the noise.")
    if options.noise_scale:
        noise = overridden(noise, options.noise_scale)
    elif image is None:
        notes.append(
            "There are too few visibilities to measure their noise, so the error bars trust the "
            "weights and the calibration. Pass --noise-scale if you know better."
        )
    instrument, counts = replace(instrument, noise=noise), Counter[str]()
    instrument = selfcal.settle(instrument) if selfcal else instrument

    def rows() -> Iterator[Visibilities]:
        counts.clear()
        yield from exact_rows(observation.chunks(), field, instrument, image, counts)

    quadratic = selfcal.quadratic(rows()) if selfcal else Quadratic.of(rows(), field.sky)
    plan = Plan(
        observation,
        field,
        instrument,
        counts,
        quadratic.total_weight**-0.5,
        options.flux_scale or ridge_estimate(quadratic).peak,
        notes,
    )
    return Problem(plan, quadratic, selfcal, rows, selfcal.gauge() if selfcal else None)
