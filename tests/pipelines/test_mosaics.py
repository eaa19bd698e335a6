"""Several pointings and dishes, each with its own beam."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from astropy.io import fits
from astropy.wcs import WCS

import scoreimg
from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems
from scoreimg.sky import Sky
from scoreimg.visibilities.pointings import Pointings
from scoreimg.visibilities.transform import dirty, observed
from scoreimg.visibilities.uvfits_writer import write_uvfits
from tests.cli.running import run
from tests.mosaics import ARCSEC, HZ, WAVELENGTH_M, at, pointed
from tests.truths import fourier_matrix

SOURCES = [(14, 3, 0.1, 0.9), (-16, -2, 0.05, 0.9)]
AIMS = [((-12, 0), 12), ((0, 0), 12), ((12, 0), 12), ((0, 4), 7)]


def joined(parts):
    pointings = Pointings()
    return scoreimg.Visibilities.concatenate([pointings.admitted(x, "a") for x in parts])


@pytest.mark.parametrize("aims", [AIMS, [((0, 0), 12), ((0, 0), 7)]], ids=["mosaic", "dishes"])
def test_the_likelihood_is_that_of_a_dense_matrix_with_each_rows_beam(aims):
    rng = np.random.default_rng(0)
    parts = [pointed(rng, *aim, SOURCES, 1e-3, 150, 50) for aim in aims]
    rows = PrimaryBeam.of(vis := joined(parts), HZ).labelled(vis)
    sky = Sky(32, 1.2 * ARCSEC, rows.target.ra_deg, rows.target.dec_deg)
    east, north = np.meshgrid(sky.east_rad, sky.north_rad)
    gains = [
        16
        ** -(
            (
                np.hypot(east - (e - aims[0][0][0]) * ARCSEC, north - n * ARCSEC).ravel()
                * dish
                / 1.13
                / WAVELENGTH_M
            )
            ** 2
        )
        for (e, n), dish in aims
    ]
    dense = fourier_matrix(32, sky.pixel_rad, rows.u, rows.v) * np.repeat(gains, 150, 0)
    dense /= rows.beams.joint(east, north).ravel()
    image, quadratic = rng.random((32, 32)), Quadratic.of([rows], sky)

    def close(ours, theirs):
        return np.linalg.norm(np.ravel(ours) - theirs) < 0.02 * np.linalg.norm(theirs)

    seen, hessian = dense @ image.ravel(), (dense.conj().T * rows.weight @ dense).real
    assert close(observed(image, sky, rows), seen)
    assert close(quadratic.b, (dense.conj().T @ (rows.weight * rows.vis)).real)
    assert close(quadratic.diagonal, hessian.diagonal())
    assert np.ptp(hessian.diagonal()) < 0.1 * hessian.diagonal().mean()
    product = quadratic.hessian(torch.from_numpy(image))
    assert close(product, hessian @ image.ravel())
    through_rows = dirty(rows.weight * observed(image, sky, rows), sky, rows)
    system = Systems(quadratic, torch.device("cpu"), torch.float64).at(1.0, np.inf)
    for other in (through_rows, system.hessian(torch.from_numpy(image)[None])[0].numpy()):
        assert other == pytest.approx(product.numpy(), abs=1e-3 * float(product.max()))


def test_a_distant_pointing_is_projected_onto_the_first_ones_plane():
    rng, source = np.random.default_rng(0), [(205, 8, 1.0, 0)]
    parts = [pointed(rng, place, 12, source, 1e-9, longest_m=2000) for place in ((0, 0), (200, 0))]
    vis, centre, place = joined(parts)[600:], at(0, 0), at(205, 8)
    angle, distance = centre.position_angle(place).rad, np.sin(centre.separation(place).rad)
    cycles = distance * (vis.u * np.sin(angle) + vis.v * np.cos(angle))
    assert np.abs(np.angle(vis.vis * np.exp(-2j * np.pi * cycles))).max() < 0.01


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("mosaic")
    for number, aim in enumerate(AIMS):
        vis = pointed(rng, *aim, SOURCES, 1e-3, longest_m=50 if aim[1] == 12 else 35)
        names = {"station1": np.full(600, "A"), "station2": np.full(600, "B")}
        write_uvfits(
            folder / f"{number}.uvfits", replace(vis, time_mjd=6e4 + np.arange(600) / 1e4, **names)
        )
    return sorted(folder.iterdir())


def test_a_mosaic_gives_true_fluxes_and_places_in_any_order_of_its_files(files, tmp_path):
    first, second = (
        scoreimg.sample_posterior(paths, samples=6, size=48, gains="off")
        for paths in (files, files[::-1])
    )
    assert np.linalg.norm(first.mean - second.mean) < 0.1 * np.linalg.norm(first.mean)
    assert not first.fit.disagreements
    assert "A mosaic of 4 pointings, with dishes of 7 and 12 m" in " ".join(first.notes)
    first.save(tmp_path)
    noise, header = fits.getdata(tmp_path / "sensitivity.fits", header=True)
    pixels = WCS(header).celestial.pixel_to_world(*np.indices(noise.shape)[::-1])
    for east, north, flux, _ in SOURCES:
        distance = pixels.separation(at(east, north)).arcsec
        assert first.mean[distance < 5].sum() == pytest.approx(flux, abs=0.005)
        gains = [
            16 ** -((np.hypot(east - e, north - n) * ARCSEC * d / 1.13 / WAVELENGTH_M) ** 2)
            for (e, n), d in AIMS
        ]
        assert noise.flat[distance.argmin()] == pytest.approx(1e-3 / np.linalg.norm(gains), rel=0.1)


def test_pointings_that_do_not_overlap_are_two_sources(files, tmp_path):
    far = pointed(np.random.default_rng(0), (300, 0), 12, [], 1e-3)
    names = {"station1": np.full(600, "A"), "station2": np.full(600, "B")}
    write_uvfits(tmp_path / "far.uvfits", replace(far, time_mjd=np.full(600, 6e4), **names))
    with pytest.raises(scoreimg.ScoreimgError, match="one source at a time"):
        scoreimg.read(*files, tmp_path / "far.uvfits")


def test_a_simulated_mosaic_is_one_file_that_keeps_its_pointings_and_dishes(tmp_path):
    flags = ["--pointings", 3, "--aca", "--hours", 0.2, "--size", 32]
    assert run("simulate", "--out", tmp_path, *flags).exit_code == 0
    vis = scoreimg.read(tmp_path / "visibilities.uvfits")
    beams = PrimaryBeam.of(vis, vis.mean_frequency_hz).summary()
    assert sorted(round(each["dish_m"]) for each in beams) == [7, 7, 12, 12, 12]
    again = scoreimg.simulate(like=tmp_path / "visibilities.uvfits", size=32).vis
    assert len(PrimaryBeam.of(again, again.mean_frequency_hz).summary()) == 5
    with pytest.raises(scoreimg.ScoreimgError, match="one pointing"):
        scoreimg.movie(tmp_path / "visibilities.uvfits")


def test_emission_that_the_w_term_would_blur_is_refused():
    rng = np.random.default_rng(0)
    vis = pointed(rng, (0, 0), 12, [(0, 0, 1, 0.9), (6, 0, 1, 0.9)], 1e-3, 3000)
    with pytest.raises(scoreimg.ScoreimgError, match="the w term takes"):
        scoreimg.inspect(replace(vis, w=rng.normal(0, 3e8, 3000)))
