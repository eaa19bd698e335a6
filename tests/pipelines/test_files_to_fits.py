import numpy as np
import pytest
import radio_beam
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from scipy import ndimage

import scoreimg
from scoreimg.planning import observation
from tests.measurement_sets import write_measurement_set
from tests.truths import gaussian_source

WINDOWS = [np.linspace(220e9, 224e9, 3), np.linspace(240e9, 236e9, 3)]


def sky(u, v, hz):
    """0.1 Jy at 230 GHz, 6″ East and 8″ South, dimmed by a 12 m dish; and a distant neighbour."""
    gain = 16 ** -((10 / 25.32) ** 2)
    source = gaussian_source(u, v, 0.1 * gain, 6000, -8000, 100)
    return (source + gaussian_source(u, v, 0.008, 2000, -7000, 0)) * (hz / 230e9) ** 3


@pytest.fixture(scope="module")
def imaged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imaged")
    ms = write_measurement_set(folder / "a.ms", WINDOWS, sky, rows=4000, noise=0.02, spread_m=150)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(observation, "PREVIEW_ROWS", 15_000)
        options = {"spectral_index": 3, "samples": 4, "size": 32, "save_visibilities": True}
        result = scoreimg.sample_posterior(ms, save_calibrated=True, **options)
    result.save(folder)
    return result, folder


def test_all_rows_count_though_few_are_held(imaged):
    plan = imaged[0].plan
    assert len(plan.observation.preview) <= 15_000
    assert plan.summary()["visibilities"] == 24_000
    assert plan.noise.scale == pytest.approx(0.02, rel=0.03)


def test_a_distant_source_is_centred_placed_and_corrected_for_the_beam(imaged):
    result, folder = imaged
    median, header = fits.getdata(folder / "median.fits", header=True)
    place = WCS(header).celestial.pixel_to_world(*ndimage.center_of_mass(median)[::-1])
    east, north = SkyCoord(240, -30, unit="deg", frame="fk5").spherical_offsets_to(place)
    assert (east.mas, north.mas) == pytest.approx((6000, -8000), abs=5)
    assert result.flux_jy.mean() == pytest.approx(0.1, rel=0.02)
    assert "outside the field" in " ".join(result.notes)
    assert (header["OBJECT"], header["DATE-OBS"][:13]) == ("Disk", "2017-09-04T12")
    assert header["RESTFRQ"] == pytest.approx(230e9, rel=2e-3)


def test_casacore_places_the_restored_image_as_astropy_does(imaged):
    from casacore.images import image

    folder = imaged[1]
    restored, header = fits.getdata(folder / "restored.fits", header=True)
    opened = image(str(folder / "restored.fits"))
    hz, dec, ra = opened.toworld([0, 3, 5])
    assert hz == pytest.approx(230e9, rel=2e-3) and restored.shape == (32, 32)
    assert radio_beam.Beam.from_fits_header(header).major.to_value("deg") == header["BMAJ"]
    assert np.degrees([ra, dec]) % 360 == pytest.approx(
        WCS(header).celestial.wcs_pix2world([[5, 3]], 0)[0] % 360, abs=1e-8
    )
    assert opened.imageinfo()["restoringbeam"]["major"]["value"] > 0
    pixels_a_beam = np.pi / np.log(16) * header["BMAJ"] * header["BMIN"] / header["CDELT2"] ** 2
    assert restored.sum() / pixels_a_beam == pytest.approx(0.1, rel=0.02)


def test_the_calibrated_set_holds_the_baselines_and_a_model_that_leaves_their_noise(imaged):
    from casacore.tables import table

    given, written = (scoreimg.read(imaged[1] / name) for name in ("a.ms", "data_and_model.ms"))
    for column in ("u", "v", "w", "frequency_hz"):
        ours, theirs = (getattr(x, column)[np.argsort(x.u)] for x in (written, given))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    assert (written.target, written.dish_m) == (given.target, 12)
    with table(str(imaged[1] / "data_and_model.ms"), ack=False) as rows:
        left = rows.getcol("DATA") - rows.getcol("MODEL_DATA")
        assert np.mean(rows.getcol("WEIGHT_SPECTRUM") * abs(left) ** 2) == pytest.approx(
            1, abs=0.05
        )


def test_the_calibrated_set_is_not_moved_by_a_run_that_reads_it(imaged):
    with pytest.raises(scoreimg.ScoreimgError, match="is an input"):
        imaged[0].check(imaged[1], True, [imaged[1] / "data_and_model.ms"])


def test_residual_visibilities_are_noise(imaged):
    model, residual = (
        scoreimg.read(imaged[1] / f"{name}_vis.npz") for name in ("model", "residual")
    )
    np.testing.assert_allclose(model.vis + residual.vis, scoreimg.read(imaged[1] / "a.ms").vis)
    assert np.mean(residual.weight * abs(residual.vis) ** 2) / 2 == pytest.approx(0.02**2, rel=0.04)
