import h5py
import numpy as np
import pytest
from astropy.io import fits
from PIL import Image

from scoreimg import ScoreimgError
from scoreimg.training.datasets import open_dataset
from scoreimg.training.image_files import find_images

# Two galaxies in five bands, g r i z y, in linear units.
LINEAR = np.random.default_rng(0).uniform(0.1, 4, (2, 5, 32, 32))
GRZ = LINEAR[:, [0, 1, 3]]


def magnitudes(microjansky):
    return -2.5 * np.log10(microjansky * 1e-6 / 3630.78)


def probes_fits(folder):
    for name, galaxy in zip("ab", GRZ, strict=True):
        for band, image in zip("grz", galaxy, strict=True):
            fits.writeto(folder / f"{name}_{band}.fits", image)


def probes_npy(folder):
    for name, galaxy in zip("ab", GRZ, strict=True):
        np.save(folder / f"{name}.npy", galaxy)


def hdf5(key, array):
    def write(folder):
        with h5py.File(folder / "set.h5", "w") as file:
            file[key] = array

    return write


def skirt_fits(folder, cube=None):
    for view, galaxy in enumerate(magnitudes(LINEAR) if cube is None else cube):
        bands = zip("GRIZY", galaxy, strict=True)
        hdus = [fits.ImageHDU(image, name=f"SUBARU_HSC.{band}") for band, image in bands]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(folder / f"shalo_091-7_v{view}_photo.fits")


FORMS = {
    "PROBES FITS": probes_fits,
    "PROBES npy": probes_npy,
    "PROBES HDF5": hdf5("galaxies", GRZ.transpose(0, 2, 3, 1)),
    "SKIRT FITS": skirt_fits,
    "SKIRT HDF5 in magnitudes": hdf5("images", magnitudes(LINEAR)),
    "SKIRT HDF5, linear": hdf5("images", LINEAR),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("band", "index"), [("g", 0), ("r", 1), ("z", 3)])
def test_each_form_loads_to_linear_values(form, band, index, tmp_path):
    FORMS[form](tmp_path)
    loaded = [load() for load in find_images(tmp_path, band)]
    np.testing.assert_allclose(loaded, LINEAR[:, index], rtol=1e-5)


def test_magnitude_99_is_no_flux_and_sizes_may_vary(tmp_path):
    cubes = [np.full((5, side, side), 99.0) for side in (40, 57)]
    for cube in cubes:
        cube[:, 15:25, 15:25] = 21.4
    skirt_fits(tmp_path, cubes)
    assert [load().sum() for load in find_images(tmp_path, "i")] == pytest.approx([1000, 1000])
    drawn = open_dataset(tmp_path, "i").training.draw(np.random.default_rng(0), 32)
    assert (drawn.shape, drawn.min(), drawn.max()) == ((32, 32), 0, 1)


def test_a_picture_loses_its_stretch_and_keeps_its_top_north(tmp_path):
    pixels = np.zeros((20, 20, 3), np.uint8)
    pixels[0] = 128
    Image.fromarray(pixels).save(tmp_path / "A.PNG")
    (load,) = find_images(tmp_path, "r")
    assert load()[-1, 0] == pytest.approx((128 / 255) ** 2.2)


def test_unusable_images_are_counted_and_validation_is_held_out(tmp_path):
    for index in range(40):
        np.save(tmp_path / f"{index}.npy", np.full((3, 16, 16), index + 1.0))
    np.save(tmp_path / "nan.npy", np.full((3, 16, 16), np.nan))
    np.save(tmp_path / "gaps.npy", np.ones((3, 16, 16)) * (np.arange(16) < 10))
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    (tmp_path / "cut.fits").write_bytes(b"SIMPLE")
    data = open_dataset(tmp_path, clip=100)
    assert (data.description["images"], data.description["skipped"]) == (40, 4)
    rng = np.random.default_rng(0)
    training, validation = (
        {round(100 * part.draw(rng, 16).max().item()) for _ in range(400)}
        for part in (data.training, data.validation)
    )
    assert (len(training), len(validation), training & validation) == (38, 2, set())


def test_a_missing_band_is_named(tmp_path):
    probes_npy(tmp_path)
    with pytest.raises(ScoreimgError, match="bands g, r, z, and not i"):
        open_dataset(tmp_path, "i")
