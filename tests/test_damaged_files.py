"""A damaged file is read to finite numbers, or refused in one line that names it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoreimg
from scoreimg.products.fits import read_samples
from scoreimg.visibilities.npz import write_npz
from tests.truths import blob_observation
from tests.visibilities import test_eht_csv, test_uvfits

WORDS = [b"nan", b"inf", b"1e999", b"-", b"\n", b'"', b"#", b"\0", b",", b"0", b".", b"[", b"\xff"]
EDITS = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 3, 10**6]), st.sampled_from(WORDS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, vis = tmp_path_factory.mktemp("sound"), blob_observation(count=6)
    write_npz(folder / "npz", vis)
    columns = np.c_[vis.u, vis.v, vis.vis.real, vis.vis.imag, vis.weight]
    np.savetxt(folder / "text", columns, "%.4g", header="u[lambda] v[lambda] Re Im weight")
    (folder / "csv").write_text(test_eht_csv.TEXT)
    test_uvfits.write(folder / "uvfits", test_uvfits.constant())
    (folder / "samples").write_bytes((Path(__file__).parent / "stored/1/samples.fits").read_bytes())
    return folder


def numbers_in(path, kind):
    if kind == "samples":
        return read_samples(path).samples
    vis = scoreimg.read(path)
    return np.r_[vis.u, vis.v, vis.vis, vis.weight]


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["npz", "text", "csv", "uvfits", "samples"])
@settings(max_examples=100)
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_damage_gives_finite_numbers_or_one_line(folder, kind, edits):
    data, path = bytearray((folder / kind).read_bytes()), folder / "damaged"
    for share, length, word in edits:
        place = int(share * min(len(data), 3000))
        data[place : place + length] = word
    path.write_bytes(data)
    try:
        assert np.isfinite(numbers_in(path, kind)).all()
    except scoreimg.ScoreimgError as error:
        assert "damaged" in str(error) and "\n" not in str(error)
