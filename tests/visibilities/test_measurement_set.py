import tarfile

import numpy as np
import pytest
from astropy.coordinates import FK5, SkyCoord

import scoreimg
from scoreimg.visibilities import measurement_set
from tests.measurement_sets import write_measurement_set
from tests.truths import MAS

# Two windows of different shapes; the second runs downwards.
WINDOWS = [np.array([230e9, 231e9]), np.array([247e9, 246e9, 245e9])]


def point(u, v, hz):
    return 2 * np.exp(2j * np.pi * (u * 300 + v * 100) * MAS)


@pytest.fixture
def ms(tmp_path):
    return write_measurement_set(tmp_path / "a.ms", WINDOWS, point)


def edit(path, window=0):
    from casacore.tables import table

    return table(str(path), readonly=False, ack=False).query(f"DATA_DESC_ID=={window}")


def test_each_channel_has_its_own_baseline_and_autocorrelations_are_left_out(ms, monkeypatch):
    monkeypatch.setattr(measurement_set, "VALUES_A_CHUNK", 50)
    monkeypatch.setattr(measurement_set, "_ROWS_A_QUERY", 70)
    vis = scoreimg.read(ms)
    assert len(vis) == 100 * 5
    np.testing.assert_allclose(vis.vis, point(vis.u, vis.v, None), atol=1e-5)
    np.testing.assert_allclose(vis.weight, 4)
    assert (vis.target.name, vis.target.frame, vis.dish_m) == ("Disk", "FK5", 12)
    assert vis.stations[0].tolist() == ["#0", "#1"]  # This set leaves their names blank.
    assert (vis.target.ra_deg, vis.target.dec_deg) == pytest.approx((240, -30))


def test_a_flag_on_one_hand_keeps_the_other(ms):
    with edit(ms) as rows:
        flag, data = rows.getcol("FLAG"), rows.getcol("DATA")
        flag[:, 0, 0], data[:, 0, 0], flag[1, 1] = True, np.nan, True
        rows.putcol("FLAG", flag)
        rows.putcol("DATA", data)
        rows.putcell("FLAG_ROW", 2, True)
    vis = scoreimg.read(ms, spw="0")
    assert vis.dropped == 3
    np.testing.assert_allclose(vis.vis, point(vis.u, vis.v, None), atol=1e-5)
    np.testing.assert_allclose(vis.weight, np.where(vis.frequency_hz == 230e9, 3, 4))


def test_corrected_data_and_weight_spectrum_come_first(tmp_path):
    ms = write_measurement_set(tmp_path / "a.ms", WINDOWS, point, calibrated=True)
    corrected, raw = scoreimg.read(ms), scoreimg.read(ms, column="DATA")
    np.testing.assert_allclose([abs(corrected.vis), abs(raw.vis)], [[20] * 500, [2] * 500], 1e-5)
    np.testing.assert_allclose(corrected.weight, 2 * corrected.frequency_hz / 1e9)
    np.testing.assert_allclose(raw.weight, 4, 1e-6)  # by SIGMA


def test_a_weight_spectrum_that_was_never_filled_gives_way_to_weight(tmp_path):
    ms = write_measurement_set(tmp_path / "a.ms", WINDOWS, point, calibrated=True)
    with edit(ms) as rows:
        rows.putcol("WEIGHT_SPECTRUM", 0 * rows.getcol("WEIGHT_SPECTRUM"))
    assert scoreimg.read(ms, spw="0").weight.tolist() == [4] * 200


def test_a_moving_target_is_refused_by_name(ms):
    from casacore.tables import makescacoldesc, table

    with table(str(ms / "FIELD"), readonly=False, ack=False) as fields:
        fields.addcols(makescacoldesc("EPHEMERIS_ID", 0))
    with pytest.raises(scoreimg.ScoreimgError, match="ephemeris for Disk"):
        scoreimg.read(ms)


@pytest.mark.parametrize(
    ("spw", "ghz"), [("1", {245, 246, 247}), ("0:1, 1:0;2", {231, 245, 247}), ("*:0~0", {230, 247})]
)
def test_windows_and_channels_are_chosen_as_in_casa(ms, spw, ghz):
    assert set(scoreimg.read(ms, spw=spw).frequency_hz / 1e9) == ghz


def test_several_fields_are_refused_by_name_until_one_is_chosen(ms):
    with edit(ms, window=1) as rows:
        rows.putcol("FIELD_ID", np.ones(rows.nrows(), int))
    with pytest.raises(scoreimg.ScoreimgError, match="0: Disk, 1: Calibrator"):
        scoreimg.read(ms)
    assert len(scoreimg.read(ms, field="disk")) == 200
    assert len(scoreimg.read(ms, field=1)) == 300


def test_phase_centres_that_differ_a_little_are_brought_together(ms, tmp_path):
    def seen_from_the_source(u, v, hz):
        return 2 + 0j * u

    place = 240 + 0.3 / 3600 / np.cos(np.radians(30)), -30 + 0.1 / 3600
    other = write_measurement_set(tmp_path / "b.ms", WINDOWS, seen_from_the_source, place)
    vis = scoreimg.read(ms, other)
    np.testing.assert_allclose(vis.vis, point(vis.u, vis.v, None), atol=1e-4)
    assert len(set(vis.window)) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"spw": "7"}, "windows and channels chosen"), ({"column": "corrected"}, "no CORRECTED_DATA")],
)
def test_a_choice_of_nothing_is_explained(ms, options, cause):
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        scoreimg.read(ms, **options)


def unpacked(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return next(folder.glob("*.ms"))


def test_real_set_holds_the_exported_rows_and_not_their_7619_copies(real_data, tmp_path):
    ms = unpacked(real_data / "alma/hd142527/band9_raw.ms.tar.gz", tmp_path)
    raw, clean = scoreimg.read(ms), scoreimg.read(real_data / "alma/hd142527/band9.npz")
    np.testing.assert_allclose(np.sort(raw.u), np.sort(clean.u), atol=0.1)
    assert raw.dropped == scoreimg.read(real_data / "alma/hd142527/band9.uvfits").dropped


def test_real_set_with_unused_setups_opens(real_data, tmp_path):
    vis = scoreimg.read(unpacked(next(real_data.glob("alma/odd/*.tar.gz")), tmp_path))
    assert (len(vis), vis.target.name, vis.target.frame) == (440, "GAMA567624", "ICRS")


def point_dishes(ms, north_arcsec):
    from casacore.tables import table

    with table(str(ms / "FIELD"), readonly=False, ack=False) as fields:
        offset = [0, np.radians(north_arcsec / 3600)]
        fields.putcol("DELAY_DIR", fields.getcol("PHASE_DIR") + offset)
    return ms


def test_w_telescope_and_resolution_are_read_for_each_files_windows(ms, tmp_path):
    from casacore.tables import table

    vis = scoreimg.read(write_measurement_set(tmp_path / "b.ms", WINDOWS[:1], point), ms)
    assert vis.telescope == "ALMA"
    assert vis.resolutions == dict.fromkeys(vis.window.tolist(), (1e6, 6))
    w_m = table(str(ms), ack=False).getcell("UVW", 201)[2]
    assert vis.w[-1] == pytest.approx(w_m * 245e9 / 299_792_458)


def test_the_pointing_stays_where_it_was_when_the_phase_centre_moves(ms):
    vis = scoreimg.read(ms)
    assert vis.pointing is None
    assert vis.centred_on(vis.target.moved(1e-5, 0)).pointing == vis.target
    vis = scoreimg.read(point_dishes(ms, 4))
    assert vis.target.offset_rad(vis.pointing) == pytest.approx((0, 4000 * MAS))


def test_a_pointing_far_outside_the_beam_is_set_aside_with_a_remark(ms):
    vis = scoreimg.read(point_dishes(ms, 1800))
    assert vis.pointing is None
    assert vis.remarks[0].startswith("a.ms: its pointing lies 30′ from")


def test_files_with_one_phase_centre_and_two_pointings_are_a_mosaic(ms, tmp_path):
    other = write_measurement_set(tmp_path / "b.ms", WINDOWS, point)
    assert len(scoreimg.read(ms, point_dishes(other, 0.5))) == 1000
    pointings = scoreimg.read(ms, point_dishes(other, 10)).pointings_deg
    assert pointings[[0, -1]] == pytest.approx([240 - 30j, 240 - 30j + 10j / 3600], abs=1e-9)


def put(path, **columns):
    from casacore.tables import table

    with table(str(path), readonly=False, ack=False) as rows:
        for name, values in columns.items():
            rows.addrows(max(0, len(values) - rows.nrows()))
            rows.putcol(name, values)


def test_only_science_windows_are_read_unless_others_are_named(ms):
    put(ms / "SPECTRAL_WINDOW", NAME=["ALMA_RB_06#BB_1#SW-01#CH_AVG", "BB_1#SW-01#FULL_RES"])
    vis = scoreimg.read(ms)
    assert set(vis.window) == set(scoreimg.read(ms, spw="*:0").window) == {1}
    assert vis.dropped_by == {"in windows that are not for science": 200}
    assert "the windows 0 hold channel averages" in vis.remarks[0]
    assert len(scoreimg.read(ms, spw="0,1")) == 500
    put(ms / "SPECTRAL_WINDOW", NAME=["BB_1#SW-01#CH_AVG"] * 2)
    assert len(scoreimg.read(ms)) == 500


def test_only_scans_on_the_target_are_read_unless_another_field_is_named(ms):
    modes = ["OBSERVE_TARGET#ON_SOURCE", "CALIBRATE_ATMOSPHERE#ON_SOURCE,CALIBRATE_WVR#ON_SOURCE"]
    put(ms / "STATE", OBS_MODE=[*modes, "CALIBRATE_PHASE#ON_SOURCE"])
    counts = [61, 40, 31, 70]  # The first row of each window is an autocorrelation.
    put(ms, STATE_ID=np.repeat([0, 1, 1, 2], counts), FIELD_ID=np.repeat([0, 0, 1, 1], counts))
    vis = scoreimg.read(ms)
    assert (vis.target.name, len(vis)) == ("Disk", 120)
    assert vis.dropped_by == {"in scans that calibrate": 80}
    assert "not the calibrators (1: Calibrator)" in vis.remarks[0]
    assert len(scoreimg.read(ms, field="Cal*")) == 210


def test_rows_of_unknown_intent_are_kept_beside_those_on_the_target(ms):
    put(ms / "STATE", OBS_MODE=["OBSERVE_TARGET#UNSPECIFIED"])
    put(ms, STATE_ID=np.repeat([0, -1], 101))
    assert len(scoreimg.read(ms)) == 500


def test_a_mosaic_is_read_whole_or_by_field(ms):
    put(ms / "FIELD", NAME=["Disk"] * 2, PHASE_DIR=np.radians([[(240, -30)], [(240, -30.004)]]))
    put(ms, FIELD_ID=np.repeat([0, 1], 101))
    vis = scoreimg.read(ms, field="Disk")
    assert vis.pointings_deg[[0, -1]] == pytest.approx([240 - 30j, 240 - 30.004j], abs=1e-9)
    assert len(scoreimg.read(ms, field=1)) == 300


def test_a_selection_saved_by_reference_and_a_multi_ms_open(ms, tmp_path):
    from casacore.tables import table

    for window in (0, 1):
        with edit(ms, window) as rows:
            rows.copy(str(tmp_path / f"{window}.ms")).close()
    assert not (tmp_path / "1.ms/FIELD").exists()
    assert len(scoreimg.read(tmp_path / "1.ms")) == 300
    with table([str(tmp_path / f"{window}.ms") for window in (0, 1)], ack=False) as joined:
        joined.rename(str(tmp_path / "multi.ms"))
    np.testing.assert_array_equal(scoreimg.read(tmp_path / "multi.ms").vis, scoreimg.read(ms).vis)


def test_columns_that_were_added_but_never_filled_are_passed_over_or_named(ms):
    from casacore.tables import makearrcoldesc, table

    with table(str(ms), readonly=False, ack=False) as main:
        main.addcols(makearrcoldesc("WEIGHT_SPECTRUM", 0.0, 2, valuetype="float"))
        main.removekeyword("STATE")
    assert scoreimg.read(ms).weight.tolist() == [4] * 500
    with table(str(ms), readonly=False, ack=False) as main:
        main.addcols(makearrcoldesc("CORRECTED_DATA", 0j, 2, valuetype="complex"))
    with pytest.raises(scoreimg.ScoreimgError, match="never filled; pass --column data"):
        scoreimg.read(ms)


def test_b1950_is_brought_to_j2000_with_the_source_in_its_place(ms):
    from casacore.tables import table

    with table(str(ms / "FIELD"), readonly=False, ack=False) as fields:
        fields.putcolkeyword("PHASE_DIR", "MEASINFO", {"type": "direction", "Ref": "B1950"})
    ra, dec = 240 + 0.3 / 3600 / np.cos(np.radians(30)), -30 + 0.1 / 3600
    both = SkyCoord([240, ra], [-30, dec], unit="deg", frame="fk4").transform_to(FK5(), False)
    centre, source = SkyCoord(both.ra, both.dec)
    east, north = (x.rad for x in centre.spherical_offsets_to(source))
    vis = scoreimg.read(ms)
    assert vis.target.dec_deg == pytest.approx(centre.dec.deg)
    expected = 2 * np.exp(2j * np.pi * (vis.u * east + vis.v * north))
    np.testing.assert_allclose(vis.vis, expected, atol=1e-3)


def test_a_copy_is_dropped_though_its_original_is_not_chosen(real_data, tmp_path):
    ms = unpacked(real_data / "alma/hd142527/band9_raw.ms.tar.gz", tmp_path)
    clean = scoreimg.read(real_data / "alma/hd142527/band9.npz")
    chosen = scoreimg.read(ms, uv_range="100~200klambda")
    assert len(chosen) == ((clean.baseline >= 1e5) & (clean.baseline <= 2e5)).sum()
