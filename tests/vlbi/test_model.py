from dataclasses import replace

import numpy as np
import pytest
import torch

from scoreimg import Sky, Visibilities
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.sky import UAS
from scoreimg.vlbi.synthetic import crescent, observe
from scoreimg.vlbi.transforms import DirectTransform, GriddedTransform
from tests.truths import fourier_matrix
from tests.vlbi.arrays import coverage


@pytest.mark.parametrize(("kind", "error"), [(DirectTransform, 1e-5), (GriddedTransform, 1e-3)])
def test_transforms_equal_the_dense_sum_and_its_adjoint(kind, error):
    rng, vis, sky = np.random.default_rng(0), coverage(), Sky(48, 2 * UAS)
    plane, planes = rng.integers(3, size=len(vis)), rng.normal(size=(2, 3, 48, 48))
    dense = np.zeros((len(vis), 3, 48**2), complex)
    dense[np.arange(len(vis)), plane] = fourier_matrix(48, sky.pixel_rad, vis.u, vis.v)
    dense = dense.reshape(len(vis), -1)
    found = kind(sky, vis.u, vis.v, plane, torch.empty(0))(torch.tensor(planes).float())
    expected = planes.reshape(2, -1) @ dense.T
    back = (expected @ dense.conj()).real
    assert np.linalg.norm(found.value.numpy() - expected) < error * np.linalg.norm(expected)
    pulled = found.pull(torch.tensor(expected).cfloat()).flatten(1).numpy()
    assert np.linalg.norm(pulled - back) < error * np.linalg.norm(back)


@pytest.mark.parametrize("learns", [True, False])
def test_jacobians_equal_finite_differences_and_are_transposes(learns):
    rng = np.random.default_rng(0)
    bands = Visibilities.concatenate([coverage(frequency_hz=hz) for hz in (210e9, 230e9)])
    problem, _ = pose(observe(crescent, bands, rng), MovieOptions.of(size=16))
    model = replace(problem, like=problem.like.double().cpu()).model(16, learns=learns)
    point, change = torch.tensor(rng.normal(size=(2, 3, model.field.dimension)))
    found = model(point)
    slope = (model(point + 1e-7 * change).value - model(point - 1e-7 * change).value) / 2e-7
    assert problem.prior.bands == 2
    assert (found.push(change) - slope).norm() < 1e-5 * slope.norm()
    weights = torch.tensor(rng.normal(size=slope.shape))
    forward, backward = (found.push(change) * weights).sum(1), (found.pull(weights) * change).sum(1)
    assert torch.allclose(forward, backward)
