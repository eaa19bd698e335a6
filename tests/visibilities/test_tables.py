import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoreimg
from tests.truths import blob_observation

VIS = blob_observation(count=30, at=(50, 20))
WAVELENGTH = 1.3e-3


def table(header, uv=1, delimiter="\t", newline="\n", flux=1):
    columns = [VIS.u * uv, VIS.v * uv, flux * VIS.vis.real, flux * VIS.vis.imag, VIS.weight]
    text = io.StringIO()
    np.savetxt(text, np.transpose(columns), delimiter=delimiter, header=header, comments="")
    return text.getvalue().replace("\n", newline)


def assert_is_the_observation(vis):
    for name in ("u", "v", "vis", "weight"):
        np.testing.assert_allclose(getattr(vis, name), getattr(VIS, name), rtol=1e-9)


TEXTS = {
    "frank": table("# u [lambda]\tv [lambda]\tRe(V)  [Jy]\tIm(V) [Jy]\tWeight [Jy^-2]"),
    "uvplot": table(
        "# wavelength[m] = 1.3e-3\n# Columns:\tu[m] v[m] Re(V)[Jy] Im(V)[Jy] weight", WAVELENGTH
    ),
    "title": table("A disk at 1.3 mm\n\n# u (m)  v (m)  Re  Im  w\n#-----", WAVELENGTH, " "),
    "windows": "\ufeff" + table("U [kλ],V [kλ],Real,Imag,Weights", 1e-3, ",", "\r\n") + ",,,,\r\n",
    "inverse variance": table("u[λ] v[λ] Re Im 1/sigma^2"),
    "ivar": table("u[λ] v[λ] Re Im inverse_variance"),
    "a line of units": table("u v Re Im weight\n[kλ] [kλ] [mJy] [mJy] [Jy^-2]", 1e-3, flux=1e3),
    "remarks": table("# u[λ] v[λ] real_part imag_part weight (spw 0, freq 230 GHz)"),
    "millijansky": table("u_Mlambda;v_Mlambda;re_mJy;im_mJy;weight", 1e-6, ";", flux=1e3),
}


@pytest.mark.parametrize("form", TEXTS)
def test_a_text_table_reads_the_same_in_any_form(form, tmp_path):
    (tmp_path / "t").write_bytes(TEXTS[form].encode())
    assert_is_the_observation(scoreimg.read(tmp_path / "t"))


def test_a_variance_and_each_rows_frequency_are_understood(tmp_path):
    hz = np.linspace(2e11, 3e11, len(VIS))
    u, v = np.array([VIS.u, VIS.v]) * 299_792_458 / hz
    columns = [u, v, VIS.vis.real, VIS.vis.imag, 1 / VIS.weight, hz, 0 * hz]
    np.savetxt(tmp_path / "t", np.transpose(columns), header="u[m] v[m] Re Im sigma^2 freqs spws")
    assert_is_the_observation(scoreimg.read(tmp_path / "t"))


def test_columns_are_found_by_name(tmp_path):
    columns = [VIS.v, VIS.u, 0 * VIS.u, VIS.vis.imag, VIS.vis.real, VIS.weight**-0.5]
    np.savetxt(tmp_path / "t", np.transpose(columns), header="v u w im re sigma")
    assert_is_the_observation(scoreimg.read(tmp_path / "t", uv_unit="lambda"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("# no units"), "--uv-unit"),
        (table("u[m] v[m] re im w"), "--frequency"),
        (table("u[m];v[m];re;im;w", delimiter=";").replace(".", ","), "decimal points"),
        (table("u[λ] v[λ] amp phase weight"), "it needs u, v, Re, Im"),
        (table("u[λ] v[λ] re im w") + "1 2 3\n", "line 32"),
        (table("u[λ] v[λ] re im w\nn/a 1 2 3 4"), "line 2 is not 5"),
        ("dear reader", "is not a Measurement Set"),
        (table("u[λ] v[λ] re im 1/sigma"), "'/sigma' in its header"),
        (table("u[λ] v[λ] re[K] im[K] w"), "visibilities in 'K'"),
        (table("u v re im w\n[λ] [λ] [mJy] [mJy]"), "line of 4 units"),
    ],
    ids=range(10),
)
def test_an_ambiguous_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "t").write_text(text, encoding="utf-8")
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        scoreimg.read(tmp_path / "t")


@given(st.integers(0, 200), st.text(max_size=6))
def test_a_damaged_table_is_read_or_refused_in_one_line(tmp_path_factory, place, damage):
    path, text = tmp_path_factory.getbasetemp() / "damaged", TEXTS["frank"]
    path.write_bytes((text[:place] + damage + text[place:]).encode(errors="replace"))
    try:
        assert len(scoreimg.read(path)) >= len(VIS) - 1
    except scoreimg.ScoreimgError as error:
        assert "\n" not in str(error)


def test_mpol_npz_has_the_opposite_sign_and_needs_its_unit(tmp_path):
    path = tmp_path / "m.npz"
    np.savez(path, uu=VIS.u / 1e3, vv=VIS.v / 1e3, data=VIS.vis.conj(), weight=VIS.weight)
    assert_is_the_observation(scoreimg.read(path, uv_unit="klambda"))
    with pytest.raises(scoreimg.ScoreimgError, match="--uv-unit"):
        scoreimg.read(path)


def test_visread_npz_gives_each_channel_its_baseline(tmp_path):
    hz, data = np.array([1e11, 2e11]), np.stack([VIS.vis, 2 * VIS.vis]).conj()
    metres = {"uu": VIS.u * 299_792_458 / 2e11, "vv": VIS.v * 299_792_458 / 2e11}
    flag = np.array([[True], [False]]).repeat(30, 1)
    np.savez(
        tmp_path / "v.npz", **metres, data=data / 2, weight=VIS.weight, flag=flag, frequencies=hz
    )
    assert_is_the_observation(scoreimg.read(tmp_path / "v.npz", uv_unit="m"))


def test_conjugates_and_junk_are_dropped_and_counted(tmp_path):
    np.savez(
        tmp_path / "d.npz",
        u=np.r_[VIS.u, -VIS.u, np.nan, 1, 1],
        v=np.r_[VIS.v, -VIS.v, 1, 1, 1],
        Vis=np.r_[VIS.vis, VIS.vis.conj(), 1, np.inf, 1],
        Wgt=np.r_[VIS.weight, VIS.weight, 1, 1, -1],
    )
    vis = scoreimg.read(tmp_path / "d.npz", phase_centre="16h00m00s -30d00m00s", dish="12m")
    assert_is_the_observation(vis)
    assert (vis.dropped, vis.dish_m, vis.target.ra_deg) == (33, 12, pytest.approx(240))


def test_real_tables_open(real_data):
    assert len(scoreimg.read(real_data / "alma/dsharp/as209_196_points.txt")) == 196
    plan = scoreimg.inspect(real_data / "alma/elias29/Elias29uvt_270.txt")
    assert 1.6 < plan.noise.scale < 1.8
    vis = plan.observation.preview
    short = vis[vis.baseline < 10 / 1.1e-3]
    assert np.average(short.vis.real, weights=short.weight) == pytest.approx(0.127, abs=0.002)


def test_franks_npz_has_both_v_and_capital_v(tmp_path):
    np.savez(tmp_path / "f.npz", u=VIS.u, v=VIS.v, V=VIS.vis, weights=VIS.weight)
    assert_is_the_observation(scoreimg.read(tmp_path / "f.npz"))


def test_a_flat_table_may_have_a_frequency_for_each_row(tmp_path):
    hz = np.linspace(2e11, 3e11, len(VIS))
    metres = {"uu": VIS.u * 299_792_458 / hz, "vv": VIS.v * 299_792_458 / hz}
    np.savez(tmp_path / "v.npz", **metres, data=VIS.vis.conj(), weight=VIS.weight, frequencies=hz)
    assert_is_the_observation(scoreimg.read(tmp_path / "v.npz", uv_unit="m"))
