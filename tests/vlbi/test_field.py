from dataclasses import replace

import numpy as np
import pytest
import torch

from scoreimg.vlbi.field import HYPERPARAMETERS, Field, FieldPrior
from scoreimg.vlbi.spectrum import PARAMETERS, SpectrumPrior

SIZE, FRAMES = 8, 4
PRIOR = FieldPrior(
    size=SIZE,
    frames=FRAMES,
    bands=1,
    space=SpectrumPrior((1.5, 1.0), (-1.5, 0.5), (0.7, 0.2)),
    time=SpectrumPrior((0.2, 1.0), (-4.0, 0.5), (0.01, 0.001)),
    zero_mode=(0.2, 0.1),
    band_deviation=0.01,
)


def field(prior=PRIOR, times=2 * FRAMES, side=SIZE):
    band, frame = np.indices((prior.bands, prior.frames)).reshape(2, -1)
    shape = (times, prior.bands, side)
    return Field(prior, frame, band, shape, torch.empty(0, dtype=torch.float64))


def covariance(field, hyper=0.0):
    """At fixed spectra the field is linear, so its values for unit excitations are a root."""
    latent = torch.eye(field.dimension, dtype=torch.float64)[HYPERPARAMETERS:]
    latent[:, :HYPERPARAMETERS] = torch.as_tensor(hyper)
    root = field(latent).value.flatten(1).numpy()
    return root.T @ root


def random_latent(field):
    return torch.tensor(np.random.default_rng(0).normal(size=field.dimension))


@pytest.fixture(scope="module")
def ift():
    return pytest.importorskip("nifty.cl")


@pytest.fixture(scope="module")
def maker(ift):
    maker = ift.CorrelatedFieldMaker("")
    maker.set_amplitude_total_offset(0.0, PRIOR.zero_mode)
    for name, shape, prior in (("t", 2 * FRAMES, PRIOR.time), ("x", (SIZE, SIZE), PRIOR.space)):
        # NIFTy's slope and flexibility are those of the power, the amplitude squared.
        slope, flexibility = (tuple(2 * x for x in pair) for pair in prior[1:])
        maker.add_fluctuations(ift.RGSpace(shape), prior[0], flexibility, None, slope, prefix=name)
    return maker


@pytest.mark.parametrize("seed", range(3))
def test_covariance_agrees_with_nifty(ift, maker, seed):
    peer = maker.finalize(prior_info=0)
    where = {"zeromode": 0, "xfluctuations": 1, "xloglogavgslope": 2}
    where |= {"tfluctuations": 1 + PARAMETERS, "tloglogavgslope": 2 + PARAMETERS}
    hyper = np.zeros(HYPERPARAMETERS)
    hyper[list(where.values())] = np.random.default_rng(seed).normal(size=len(where))
    point = ift.full(peer.domain, 0.0).to_dict()
    point |= {key: ift.full(peer.domain[key], hyper[index]) for key, index in where.items()}
    jacobian = peer(ift.Linearization.make_var(ift.MultiField.from_dict(point))).jac
    impulse = np.zeros(peer.target.shape)
    impulse[0, 0, 0] = 1
    expected = jacobian(jacobian.adjoint(ift.makeField(peer.target, impulse))).asnumpy()
    assert covariance(field(), hyper)[0] == pytest.approx(expected[:FRAMES].ravel(), abs=1e-10)


def test_spread_of_the_wiener_spectrum_agrees_with_nifty(ift, maker):
    log_amplitude = maker.get_normalized_amplitudes()[1].log()
    jacobian = log_amplitude(ift.Linearization.make_var(ift.full(log_amplitude.domain, 0.0))).jac
    rows = np.eye(log_amplitude.target.size)[1:]
    pulled = [jacobian.adjoint(ift.makeField(log_amplitude.target, row)) for row in rows]
    theirs = np.array([each["xspectrum"].asnumpy().ravel() for each in pulled])
    ours = field().spectra[0](torch.zeros(1, PARAMETERS, dtype=torch.float64))[1][0, 3:].numpy()
    expected = theirs @ theirs.T
    assert ours.T @ ours == pytest.approx(expected, abs=1e-3 * expected.max())


def test_variance_has_the_closed_form_with_its_cross_term():
    alpha, space, time = (m / np.hypot(1, s / m) for m, s in ((0.2, 0.1), (1.5, 1), (0.2, 1)))
    expected = alpha**2 + space**2 + time**2 + (space * time / alpha) ** 2
    assert covariance(field()).diagonal() == pytest.approx(expected)


def test_the_time_modes_kept_give_the_covariance_of_all():
    prior = replace(PRIOR, size=4, frames=28)
    kept, whole = (covariance(field(prior, n, 4)) for n in (prior.time_modes, 56))
    assert prior.time_modes < 10 and kept == pytest.approx(whole, abs=1e-4 * whole.max())


def test_bands_depart_from_their_mean_by_the_stated_fraction():
    (low, cross), (_, high) = covariance(field(replace(PRIOR, bands=2)))[::256, ::256]
    assert np.sqrt((low + high - 2 * cross) / (low + high + 2 * cross)) == pytest.approx(0.01)


def test_refining_keeps_the_field():
    coarse, fine = field(replace(PRIOR, size=16), 3, 8), field(replace(PRIOR, size=16), 5, 16)
    latent = random_latent(coarse)
    coarse.split(latent[None])[1].view(3, 8, 8)[:, -1] = 0  # The Nyquist modes have no twin.
    coarse.split(latent[None])[1].view(3, 8, 8)[:, :, -1] = 0
    refined = fine(fine.refine(latent, coarse)[None]).value
    assert torch.allclose(refined[..., ::2, ::2], coarse(latent[None]).value)


def test_rolling_the_latent_vector_rolls_the_field():
    latent = random_latent(field())
    moved = field()(field().rolled(latent, [1, -3])[None]).value
    assert torch.allclose(moved, field()(latent[None]).value.roll((1, -3), (2, 3)))


def test_a_still_image_is_reproduced_in_every_frame():
    image = random_latent(field())[:64].view(8, 8)
    assert torch.allclose(field()(field().still(image)[None]).value, image - image.mean())
