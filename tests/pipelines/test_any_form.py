"""One observation gives one posterior, however it is stored."""

import numpy as np
import pytest

import scoreimg
from tests.measurement_sets import write_measurement_set
from tests.truths import gaussian_source

SETTINGS = {"size": 32}
TELESCOPE = {"dish": "12m", "frequency": "230GHz"}


def two_blobs(u, v, hz):
    return gaussian_source(u, v, 0.1, 60, 20, 50) + gaussian_source(u, v, 0.04, -90, -70, 30)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "a.ms"
    write_measurement_set(path, [np.array([230e9])], two_blobs, rows=3000, noise=0.02)
    return scoreimg.read(path), scoreimg.sample_posterior(path, **SETTINGS)


def mpol(vis, path):
    np.savez(path, uu=vis.u / 1e3, vv=vis.v / 1e3, data=vis.vis.conj(), weight=vis.weight)
    return {"uv_unit": "klambda"}


def text_in_metres(vis, path):
    columns = [
        *np.array([vis.u, vis.v]) * 299_792_458 / 230e9,
        vis.vis.real,
        vis.vis.imag,
        vis.weight,
    ]
    np.savetxt(path, np.transpose(columns), "%.7g", ",", "\r\n", "My disk\nu[m],v[m],Re,Im,weight")


def heavy_with_conjugates_and_junk(vis, path):
    np.savez(
        path,
        u=np.r_[-vis.u[::-1], vis.u, np.nan],
        v=np.r_[-vis.v[::-1], vis.v, 0],
        Vis=np.r_[vis.vis[::-1].conj(), vis.vis, 1],
        Wgt=1000 * np.r_[vis.weight[::-1], vis.weight, 1],
    )


def assert_same(result, expected):
    for name, tolerance in (("median", 0.03), ("spread", 0.05)):
        ours, theirs = getattr(result, name), getattr(expected, name)
        assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


@pytest.mark.parametrize("write", [mpol, text_in_metres, heavy_with_conjugates_and_junk])
def test_a_table_gives_the_posterior_of_the_measurement_set(write, reference, tmp_path):
    options = write(reference[0], tmp_path / "vis.npz") or {}
    result = scoreimg.sample_posterior(tmp_path / "vis.npz", **SETTINGS, **TELESCOPE, **options)
    assert_same(result, reference[1])


@pytest.mark.slow
def test_real_uvfits_gives_the_posterior_of_its_npz(real_data):
    """With one noise level: only the UVFITS file has windows, whose own levels differ by 2%.

    Nor can the npz have gains, or a spectral index.
    """
    folder, settings = real_data / "alma/hd142527", {"size": 64, "samples": 8, "noise_scale": 2}
    bare = scoreimg.sample_posterior(
        folder / "band9.npz", dish="12m", frequency="697.135GHz", **settings
    )
    assert_same(
        scoreimg.sample_posterior(
            folder / "band9.uvfits", gains="off", spectral_index=0, **settings
        ),
        bare,
    )
