import numpy as np
import pytest

from scoreimg import ScoreimgError, read

TEXT = """#SRC:M87,DATE(MJD):57848,FREQ:227.0707GHz
#time(UTC),T1,T2,U(lambda),V(lambda),Iamp(Jy),Iphase(d),Isigma(Jy)
06.0,AA,PV,-4e9,1e9,0.5,90.0,0.1
30.0,LM,AA,2e9,3e9,2.0,180.0,0.5
"""


def opened(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    return read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(",", ";"),
        TEXT.replace(",", ", "),
        "Night one\n\n" + TEXT.replace("\n", ",,\n") + ",,,\n",
    ],
)
def test_rows_become_visibilities_with_times_past_midnight(tmp_path, text):
    vis = opened(tmp_path, text)
    assert vis.vis == pytest.approx([0.5j, -2])
    assert vis.weight == pytest.approx([100, 4])
    assert list(vis.time_mjd) == [57848.25, 57849.25]
    assert (vis.target.name, vis.frequency_hz[0]) == ("M87", 227.0707e9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace(",", ";").replace("0.5;90", "0,5;90"), r"line 3: Iamp\(Jy\) is '0,5'"),
        (TEXT.replace("0.5,90", "0,5,90"), "line 3 has 9 cells"),
        (TEXT.partition("\n")[2], "needs a line such as #SRC"),
        (TEXT.replace("T2", "T1"), "must name each of the columns"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ScoreimgError, match=cause):
        opened(tmp_path, text)


def test_released_csv_equals_its_uvfits_twin(real_data):
    stem = real_data / "vlbi/m87_2017/SR1_M87_2017_095_lo_hops_netcal_StokesI"
    text, binary = read(f"{stem}.csv"), read(f"{stem}.uvfits")
    assert np.array_equal(text.station1, binary.station1)
    assert text.time_mjd == pytest.approx(binary.time_mjd, abs=1e-6)
    for column in ("u", "v", "vis", "weight"):
        assert getattr(text, column) == pytest.approx(getattr(binary, column), rel=1e-4)
