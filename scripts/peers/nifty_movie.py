"""The movie model in NIFTy, as a peer for benchmark.py. Needs the `peers` extra."""

import timeit
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import nifty.cl as ift
import nifty.re as jft
import numpy as np
from scipy import sparse

from scoreimg.vlbi.field import FieldPrior
from scoreimg.vlbi.fit import Step
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.scans import split_by

SAMPLING_CG = {"absdelta": 0.1, "maxiter": 100}
NEWTON_CG_FACTOR = 3
"""NIFTy has no preconditioner, and its own rule stops CG so early that χ² stalls near 1.2."""


def axes(prior: FieldPrior) -> list[tuple[str, tuple[int, ...], dict]]:
    """Each axis's name, shape and spectrum. Slopes and flexibilities are those of amplitudes."""
    return [
        (
            name,
            shape,
            dict(zip(("fluctuations", "loglogavgslope", "flexibility"), spectrum, strict=True)),
        )
        for name, shape, spectrum in (
            ("time", (2 * prior.frames,), prior.time),
            ("space", (prior.size, prior.size), prior.space),
        )
    ]


def jax_field(prior: FieldPrior) -> jft.Model:
    maker = jft.CorrelatedFieldMaker("")
    maker.set_amplitude_total_offset(0.0, prior.zero_mode)
    for name, shape, spectrum in axes(prior):
        maker.add_fluctuations(shape, 1 / shape[0], prefix=name, **spectrum)
    return maker.finalize()


def product_seconds(prior: FieldPrior) -> dict[str, float]:
    """The time that each back end takes for one product JᵀJv of the field alone."""
    maker = ift.CorrelatedFieldMaker("")
    maker.set_amplitude_total_offset(0.0, prior.zero_mode)
    for name, shape, spectrum in axes(prior):
        for key in ("loglogavgslope", "flexibility"):  # This back end models power.
            spectrum[key] = tuple(2 * each for each in spectrum[key])
        maker.add_fluctuations(ift.RGSpace(shape), asperity=None, prefix=name, **spectrum)
    classic = maker.finalize(prior_info=0)
    point = ift.from_random(classic.domain)
    jacobian = classic(ift.Linearization.make_var(point)).jac

    field = jax_field(prior)
    position = field.init(jax.random.key(0))
    product = jax.jit(lambda at, v: jax.vjp(field, at)[1](jax.jvp(field, (at,), (v,))[1]))
    calls = {
        "classic": lambda: jacobian.adjoint(jacobian(point)),
        "JAX": lambda: jax.block_until_ready(product(position, position)),
    }
    return {name: min(timeit.repeat(call, number=1, repeat=6)) for name, call in calls.items()}


def residual_model(problem: Problem, field: jft.Model) -> jft.Model:
    """The same separable transform and closure residuals. The latent `power` tempers them."""
    closures, layout = problem.closures, problem.layout
    groups = split_by(layout.frame)
    pixels = np.arange(layout.sky.size) - layout.sky.size // 2
    steps = np.array(layout.sky.phase_steps(closures.vis.u, closures.vis.v))
    waves = [jnp.exp(1j * steps[:, rows, None] * pixels) for rows in groups]
    unsort = np.argsort(np.concatenate(groups))

    def times(matrix: sparse.csr_array, vector: jax.Array) -> jax.Array:
        entries = matrix.tocoo()
        return jax.ops.segment_sum(
            entries.data * vector[entries.col], entries.row, entries.shape[0]
        )

    def residuals(latent: jft.Vector) -> jax.Array:
        planes = jnp.exp(field(latent)[np.unique(layout.frame)])
        parts = [((y @ plane) * x).sum(1) for plane, (y, x) in zip(planes, waves, strict=True)]
        log = jnp.log(jnp.concatenate(parts)[unsort] / closures.vis.vis)
        phase = times(closures.phase.matrix, log.imag)
        whitened = [
            times(closures.amplitude.whitener, times(closures.amplitude.matrix, log.real)),
            times(closures.phase.whitener, jnp.sin(phase)),
            times(closures.phase.whitener, jnp.cos(phase) - 1),
        ]
        return jnp.sqrt(latent["power"]) * jnp.concatenate(whitened)

    return jft.Model(
        residuals, domain=field.domain | {"power": jft.ShapeWithDtype(())}, white_init=True
    )


def still(field: jft.Model, log_image: np.ndarray) -> dict[str, jax.Array]:
    """The latent vector of an unchanging image, with the median spectra."""
    zeros = {name: jnp.zeros(each.shape) for name, each in field.domain.items()}

    def frame(excitation: jax.Array) -> jax.Array:
        return field(zeros | {"xi": zeros["xi"].at[0].set(excitation)})[0]

    hartley = jft.correlated_field.hartley
    gain = hartley(frame(jnp.ones(log_image.shape)))
    return zeros | {"xi": zeros["xi"].at[0].set(hartley(log_image - log_image.mean()) / gain)}


def fit(problem: Problem, log_image: np.ndarray, steps: list[Step], seed: int) -> Iterator[float]:
    """Yield once when everything is compiled, then χ² per closure after each step."""
    jft.logger.setLevel("CRITICAL")
    field = jax_field(problem.prior)
    model, start = residual_model(problem, field), still(field, log_image)
    likelihood = jft.Gaussian(jnp.zeros(model.target.shape)).amend(model)
    spectra = tuple(name for name in model.domain if name != "xi")
    optimiser = jft.OptimizeVI(likelihood, len(steps), linear_minimizer_jit=False)
    evaluate = jax.jit(jax.vmap(model))

    def take(step: Step, position: dict, number: int) -> tuple[dict, float]:
        effort = step.effort
        limit = dict.fromkeys(("miniter", "maxiter"), NEWTON_CG_FACTOR * effort.cg_steps)
        newton = {"maxiter": effort.newton_steps, "cg_kwargs": limit}
        state = optimiser.init_state(
            jax.random.fold_in(jax.random.key(seed), number),
            n_samples=effort.pairs,
            sample_mode="linear_resample",
            point_estimates=spectra,
            constants=("power",) if step.learns else spectra,
            draw_linear_kwargs={"cg_kwargs": SAMPLING_CG},
            kl_kwargs={"minimize_kwargs": newton},
        )
        at = jft.Vector(position | {"power": jnp.array(step.power, jnp.float32)})
        samples, _ = optimiser.update(jft.Samples(pos=at, samples=None, keys=None), state)
        squares = float(jnp.square(evaluate(samples.samples)).sum(1).mean())
        return samples.pos.tree, squares / step.power / len(problem.closures)

    brief = steps[0].effort._replace(newton_steps=1, cg_steps=1)
    yield take(steps[0]._replace(effort=brief, power=1e-9), start, 0)[1]
    position = start
    for number, step in enumerate(steps):
        position, chi2 = take(step, position, number)
        yield chi2
