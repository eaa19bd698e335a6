"""A source beside the image, and a single dish's flux, against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from scoreimg import Sky
from scoreimg.instrument.field import Field
from scoreimg.instrument.source import Source
from scoreimg.posterior.quadratic import Quadratic, band_count
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.sources import source_changes, with_unknowns
from tests.truths import MAS, annulus, fourier_matrix, gaussian_source, with_noise

SKY, TAU = Sky(32, 40 * MAS), 0.1


def stacked(values):
    return np.concatenate([values.real, values.imag])


def solved(quadratic):
    """The mean and covariance under a white prior."""
    system = Systems(quadratic, torch.device("cpu"), torch.float64).at(1.0, np.inf)
    hessian = system.hessian(torch.eye(1024, dtype=torch.float64).view(-1, 32, 32)).view(1024, -1)
    covariance = np.linalg.inv(hessian.numpy() + np.eye(1024) / TAU**2)
    return covariance @ system.b.numpy().ravel(), covariance


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    u, v = annulus(rng, 400, 1e5, 2e6)
    matrix = fourier_matrix(32, SKY.pixel_rad, u, v)
    rows = with_noise(rng, u, v, matrix @ rng.normal(0, TAU, 1024), 0.02)
    root = np.sqrt(rows.weight)[:, None]
    return rows, root, stacked(root * matrix), rng


def test_a_sources_flux_and_its_error_are_those_of_the_joint_posterior(case):
    rows, root, design, rng = case

    def point(flux=30.0, east=700.0, north=100.0, variance=0.0):
        blur = np.exp(-2 * (np.pi * MAS * rows.baseline) ** 2 * variance)
        return blur * gaussian_source(rows.u, rows.v, flux, east, north, 0)

    rows = replace(rows, vis=rows.vis + point(31) - point())
    steps = point(31), point(east=700.001), point(north=100.001), point(variance=0.001)
    joint = np.hstack([design, stacked(root * (np.array(steps) - point()).T)])
    covariance = np.linalg.inv(joint.T @ joint + np.diag([TAU**-2] * 1024 + [0] * 4))
    mean = covariance @ joint.T @ stacked(root[:, 0] * rows.vis)

    field = Field(SKY, sources=(Source((700 * MAS, 100 * MAS), 30.0),))
    plain, smearing = Quadratic.of([rows], SKY), np.zeros(band_count(SKY))
    quadratic = with_unknowns(plain, field, rows, rows.vis, smearing)
    ours, spread = solved(quadratic)
    errors = np.sqrt(covariance.diagonal())
    assert np.abs((ours - mean[:1024]) / errors[:1024]).max() < 0.05
    assert np.abs((solved(plain)[0] - mean[:1024]) / errors[:1024]).max() > 0.3
    images = rng.multivariate_normal(ours, spread, 4000, method="cholesky").reshape(-1, 32, 32)
    means, variances = source_changes(quadratic.nuisance, 1, images)
    assert 30 * means[:, 0, 0].mean() == pytest.approx(mean[1024], abs=0.1 * errors[1024])
    error = 30 * np.sqrt(means[:, 0, 0].var() + variances[0, 0])
    assert error == pytest.approx(errors[1024], rel=0.05)
    assert error > 1.5 * 30 * variances[0, 0] ** 0.5


def test_a_single_dishs_flux_is_one_more_datum_of_the_true_sky(case):
    rows, root, design, _ = case
    gain = np.exp(-(np.hypot(*np.ogrid[-16:16, -10:22]) ** 2) / 900)
    design = np.vstack([design, 1 / gain.ravel() / 0.5])
    data = np.append(stacked(root[:, 0] * rows.vis), 12 / 0.5)
    covariance = np.linalg.inv(design.T @ design + np.eye(1024) / TAU**2)
    quadratic = Quadratic.of([rows], SKY).with_total(gain, 12, 0.5)
    mean, spread = solved(quadratic)
    np.testing.assert_allclose(mean, covariance @ design.T @ data, atol=1e-3 * TAU)
    assert spread.sum() == pytest.approx(covariance.sum(), rel=0.01)
    chi2 = quadratic.chi2(torch.from_numpy(mean).view(1, 32, 32)) * quadratic.count
    assert float(chi2) == pytest.approx(np.sum((design @ mean - data) ** 2), rel=1e-3)


def test_a_point_too_faint_for_the_data_to_see_changes_by_nothing_in_each_image(case):
    rows = case[0]
    field = Field(SKY, rows.target, sources=(Source((0.0, 0.0), 1e-9, point=True),))
    unknown = with_unknowns(
        Quadratic.of([rows], SKY), field, rows, rows.vis, np.zeros(band_count(SKY))
    )
    means, _ = source_changes(unknown.nuisance, 1, np.zeros((2, 32, 32)))
    assert means.shape == (2, 1, 4) and np.abs(means).max() < 1e-3
    assert unknown.dirty_image(torch.zeros(32, 32).double()).shape == (32, 32)
