import numpy as np
import pytest

from scoreimg.analysis.resolution import fit_beam
from scoreimg.analysis.restoring import Restorer
from scoreimg.options.imaging import ProductOptions
from tests.truths import MAS, annulus

SIZE, PIXEL = 64, 10 * MAS


def dirty(u, v, values, size=SIZE):
    steps = 2j * np.pi * PIXEL * (np.arange(size) - size // 2)
    return (np.exp(-np.outer(steps, v)) * values @ np.exp(np.outer(u, steps))).real


@pytest.mark.parametrize("robust", [0, 0.5, 2])
def test_the_beam_and_the_noise_are_those_of_briggs_weights_on_the_rows(robust):
    rng = np.random.default_rng(0)
    u, v = annulus(rng, 20_000, 1e5, 4e6)
    cells = np.rint(np.r_[u + 1j * v, -u - 1j * v] * SIZE * PIXEL)
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    density = counts[cell[: len(u)]]
    weight = 1 / (1 + density * (5 * 10.0**-robust) ** 2 / density.mean())
    noise = rng.normal(size=(len(u), 2)) @ [1, 1j]
    natural = dirty(u, v, 1 / len(u), 2 * SIZE)
    restorer = Restorer.of(natural, PIXEL, ProductOptions.of(robust=robust))
    beam = fit_beam(dirty(u, v, weight))
    assert restorer.beam.major == pytest.approx(beam.major, rel=0.06)
    ours = restorer(np.zeros((SIZE, SIZE)), dirty(u, v, noise / len(u)), 1)
    theirs = dirty(u, v, noise * weight / weight.sum())
    assert (ours - theirs).std() < 0.35 * theirs.std()
    assert ours.std() == pytest.approx(theirs.std(), rel=0.1)


def test_a_given_beam_keeps_the_flux_of_a_point_that_is_half_in_the_residual():
    u, v = annulus(np.random.default_rng(0), 20_000, 1e4, 4e6)
    natural, model = dirty(u, v, 1 / len(u), 2 * SIZE), np.zeros((SIZE, SIZE))
    model[32, 32] = 0.5
    restorer = Restorer.of(natural, PIXEL, ProductOptions.of(beam="120mas,80mas,30deg"))
    image = restorer(model, dirty(u, v, 0.5 / len(u)), 1)
    assert image.max() == pytest.approx(1)
    beam = fit_beam(image)
    assert (beam.major, beam.minor) == pytest.approx((12, 8), rel=0.1)  # A dirty beam has wings.
    assert beam.angle_deg == pytest.approx(30, abs=3)
