"""CASA's selections, on a set small enough to list what each must give."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import scoreimg
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.visibilities.bands import between_bands
from tests.measurement_sets import write_measurement_set
from tests.truths import blob_observation
from tests.vlbi.arrays import coverage

NAMES, PADS = ["DA41", "DA42", "DV01", "7"], ["A1", "A2", "B1", "B2"]
PAIRS = list(combinations(range(4), 2))
GHZ = np.array([[230.0, 230.1, 230.2, 230.3], [245.3, 245.2, 245.1, 245.0]])
START_S = 58000 * 86400 + 23 * 3600  # 2017/09/04/23:00:00


def write(path, days=0):
    """Five hourly integrations. Baseline n is 100(n + 1) m long, and 80% of that in projection."""
    write_measurement_set(path, list(GHZ * 1e9), lambda u, v, hz: 1 + 0j * u, rows=29)
    from casacore.tables import table

    hour, baseline = np.divmod(np.arange(60) % 30, 6)
    with table(str(path), readonly=False, ack=False) as main:
        main.putcol("TIME", START_S + 3600.0 * hour + 86400 * days)
        main.putcol("UVW", np.outer(baseline + 1, [48.0, 64, 60]))
        for name, numbers in zip(("ANTENNA1", "ANTENNA2"), np.array(PAIRS).T, strict=True):
            main.putcol(name, numbers[baseline])
    with table(str(path / "ANTENNA"), readonly=False, ack=False) as antennas:
        antennas.addrows(2)
        antennas.putcol("NAME", NAMES)
        antennas.putcol("STATION", PADS)
    with table(str(path / "SPECTRAL_WINDOW"), readonly=False, ack=False) as windows:
        windows.putcol("NAME", ["LSB", "USB"])
    return path


@pytest.fixture(scope="module")
def ms(tmp_path_factory):
    return write(tmp_path_factory.mktemp("selection") / "a.ms")


@pytest.mark.parametrize(
    ("spw", "channels"),
    [
        ("0:230.05~230.25GHz", [1, 2]),
        ("*:230250~245150MHz", [3, 6, 7]),
        ("1:245.14GHz", [5, 6]),
        ("0:0~3^2,1:^3", [0, 2, 4, 7]),
        ("0:230~231GHz^0.21GHz", [0, 2]),
        ("0;1:2~9", [2, 3, 6, 7]),
        (">0", [4, 5, 6, 7]),
        ("229~231GHz", [0, 1, 2, 3]),
        ("US*:1", [5]),
    ],
)
def test_windows_and_channels(ms, spw, channels):
    found = np.unique(scoreimg.read(ms, spw=spw).frequency_hz)
    assert found / 1e9 == pytest.approx(np.sort(GHZ.ravel()[channels]))


@pytest.mark.parametrize(
    ("antenna", "pairs"),
    [
        ("DA41", "01 02 03"),
        ("7&0", "03"),
        ("0~2&", "01 02 12"),
        ("DA*&DV01,7", "02 03 12 13"),
        ("!DA41,DA42", "23"),
        ("!DA41;!DV01&7", "12 13"),
        ("DA42;!DV01", "01 13"),
        ("/D.[04]1/&&", "02"),
        ("^DA*&", "23"),
        ("@B2&DA*@A2", "13"),
        ("/DA.*&DA.*/", "01"),
        (">450m", "13 23"),
    ],
)
def test_antennas(ms, antenna, pairs):
    vis = scoreimg.read(ms, antenna=antenna)
    found = {
        f"{NAMES.index(a)}{NAMES.index(b)}" for a, b in zip(vis.station1, vis.station2, strict=True)
    }
    assert found == set(pairs.split())
    assert len(vis) == 40 * len(found)


@pytest.mark.parametrize(
    ("time_range", "hours"),
    [
        ("2017/09/05/00:00:00~02:00:00", [1, 2, 3]),
        ("22:30:00~24:30:00", [0, 1]),
        (">2017/09/05/01:30:00", [3, 4]),
        ("<23:30:00, 26:00:02", [0, 3]),
        ("23:30:00+02:00:00", [1, 2]),
        ("[23:00:02~23:59:58]", [0, 1]),
        ("61.0[24:01:00~24:30:00]", [1]),
    ],
)
def test_times(ms, time_range, hours):
    found = np.unique(scoreimg.read(ms, time_range=time_range).time_mjd)
    assert (found * 86400 - START_S) / 3600 == pytest.approx(hours, abs=1e-6)


@pytest.mark.parametrize(
    ("uv_range", "metres"),
    [
        ("100~250", [160, 240]),
        ("<0.1km, >450m", [80, 480]),
        ("300:10%", [320]),
        ("100~140klambda", [160]),
        (">0.35Mlambda", [480]),
    ],
)
def test_lengths(ms, uv_range, metres):
    vis = scoreimg.read(ms, uv_range=uv_range)
    assert np.unique(np.round(vis.baseline * 299_792_458 / vis.frequency_hz)).tolist() == metres
    assert (len(vis), vis.dropped) == (40 * len(metres), 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"antenna": "!DA14"}, "no antenna 'DA14'; its antennas are DA41, DA42, DV01, 7"),
        ({"antenna": "!DA41,!DA42"}, "--antenna: .*write !A,B"),
        ({"antenna": "/(/"}, "--antenna: "),
        ({"time_range": "23:10~23:40"}, "--time-range: '23:10' is not"),
        ({"time_range": "23:00:00~01:00:00"}, "past midnight"),
        ({"time_range": "01:00:00~02:00:00"}, "spans .*2017/09/04/23:00:00~2017/09/05/03:00:00"),
        ({"uv_range": "5~6parsnips"}, "--uv-range: "),
        ({"uv_range": "9~5"}, "runs backwards"),
        ({"spw": "0:230.1~230.2"}, "a unit such as GHz"),
        ({"spw": "0:1~2km/s"}, "channel numbers or frequencies"),
        ({"spw": "0:245~246GHz"}, "it has 0: 230.15 GHz, 1: 245.15 GHz"),
    ],
)
def test_a_faulty_choice_is_explained(ms, options, cause):
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        scoreimg.read(ms, **options)


def test_a_choice_may_pass_over_one_file_of_two(ms, tmp_path):
    vis = scoreimg.read(ms, write(tmp_path / "b.ms", days=9), time_range=">2017/09/10/00:00:00")
    assert (len(vis), len(vis.remarks)) == (240, 1)
    assert "a.ms: holds no finite visibility" in vis.remarks[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"antenna": "1"}, "names no antennas"),
        ({"time_range": ">01:00:00"}, "gives no times"),
        ({"spw": "0"}, "gives no windows"),
        ({"field": "0"}, "lists no fields"),
        ({"uv_range": ">50m"}, "pass --frequency"),
    ],
)
def test_a_bare_table_is_chosen_by_length_alone(options, cause, tmp_path):
    vis = blob_observation(count=50)
    np.savez(tmp_path / "t.npz", u=vis.u, v=vis.v, Vis=vis.vis, Wgt=vis.weight)
    chosen = scoreimg.read(tmp_path / "t.npz", uv_range=">500klambda")
    np.testing.assert_array_equal(chosen.u, vis.u[np.hypot(vis.u, vis.v) > 5e5])
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        scoreimg.read(tmp_path / "t.npz", **options)


def test_movie_takes_the_selections(ms):
    with pytest.raises(scoreimg.ScoreimgError, match="no antenna 'PV'"):
        scoreimg.movie(ms, antenna="!PV")
    with pytest.raises(scoreimg.ScoreimgError, match=r"pass antenna to scoreimg\.read"):
        scoreimg.movie(scoreimg.read(ms), antenna="!7")


def test_a_movie_does_not_average_zero_rows_with_its_data():
    vis = coverage()
    padded = scoreimg.Visibilities.concatenate([vis, replace(vis, vis=0 * vis.vis)])
    plain, found = (pose(x, MovieOptions.of(size=16))[0].closures.vis for x in (vis, padded))
    np.testing.assert_array_equal([found.vis, found.weight], [plain.vis, plain.weight])


def at(telescope, *ghz):
    ones = np.ones(len(ghz))
    return scoreimg.Visibilities(ones, ones, ones, ones, 1e9 * np.array(ghz), telescope=telescope)


@pytest.mark.parametrize(
    ("one", "further"),
    [
        (at("ALMA", 691, 709), 343),
        (at("ALMA", 35, 50), 86),
        (at("ALMA", 68, 104), 140),
        (at("ALMA", 230, 246), 330),
        (at("EVLA", 1, 2.03), 5),
        (at("EVLA", 4.5, 7.5), 10),
        (at("EVLA", 4.1, *np.linspace(6, 7.99, 200)), 8.001 * 1.1),
        (at("VLBA", 213, 215, 227, 229), 345),
        (at("ATCA", *np.linspace(1.1, 3.1, 50)), 5.5),
    ],
)
def test_one_band_is_one_however_wide_two_are_parted_and_three_are_refused(one, further):
    assert between_bands(one) is None
    ghz = one.frequency_hz / 1e9
    cut = between_bands(at(one.telescope, *ghz, further)) / 1e9
    assert ((ghz < cut) != (further < cut)).all()
    with pytest.raises(scoreimg.ScoreimgError, match="more than two bands"):
        between_bands(at(one.telescope, *ghz, further, 0.3))


def test_a_frequency_that_two_receivers_reach_goes_with_its_nominal_band():
    assert 1 < between_bands(at("EVLA", 1, 2.03, 3)) / 1e9 < 2.03


def test_the_refusal_of_three_bands_names_them():
    with pytest.raises(scoreimg.ScoreimgError, match="ALMA's Band 3, Band 6, Band 7"):
        between_bands(at("ALMA", 100, 230, 345))
