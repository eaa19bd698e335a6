from dataclasses import replace

import numpy as np
import pytest

from scoreimg import Visibilities
from scoreimg.vlbi.closures import form_closures
from scoreimg.vlbi.scans import average_scans, without_intra_site
from tests.vlbi.arrays import STATIONS, coverage

SCAN_HOURS = np.arange(30) * 10 / 3600


def test_a_scan_averages_to_the_weighted_mean_and_scans_stay_apart():
    rng = np.random.default_rng(0)
    vis = coverage([*SCAN_HOURS, *(1 + SCAN_HOURS)])
    vis = replace(vis, vis=rng.normal(size=len(vis)) + 1j, weight=rng.uniform(1, 9, len(vis)))
    averaged = average_scans(vis, 600)
    first = slice(0, 30 * 21, 21)
    assert len(averaged) == 2 * 21 and len(np.unique(averaged.time_mjd)) == 2
    assert averaged.vis[0] == pytest.approx(np.average(vis.vis[first], weights=vis.weight[first]))
    assert averaged.weight[0] == pytest.approx(vis.weight[first].sum())


@pytest.mark.parametrize(("longest_s", "pieces"), [(100, 3), (1, 30)])
def test_averages_are_no_longer_than_asked(longest_s, pieces):
    assert len(average_scans(coverage(SCAN_HOURS), longest_s * 1.001)) == pieces * 21


def test_rows_with_their_stations_reversed_give_the_same_average():
    vis = coverage(SCAN_HOURS)
    vis = replace(vis, vis=np.exp(1e-9j * vis.u))
    odd = vis[1::2]
    odd = replace(
        odd, u=-odd.u, v=-odd.v, vis=odd.vis.conj(), station1=odd.station2, station2=odd.station1
    )
    plain, mixed = (average_scans(v, 600) for v in (vis, Visibilities.concatenate([vis[::2], odd])))
    assert mixed.vis == pytest.approx(plain.vis) and mixed.u == pytest.approx(plain.u)


def test_drifting_gains_cancel_though_stations_join_late_and_leave_early():
    vis = coverage(SCAN_HOURS)
    tick = np.repeat(np.arange(30), 21)
    # The gain of A steps when G joins, so averages over different intervals would not close.
    vis = replace(vis, vis=np.where((vis.station1 == "A") & (tick >= 12), 2j, 1))
    absent = ((vis.station2 == "G") & (tick < 12)) | ((vis.station1 == "A") & (tick > 21))
    closures = form_closures(average_scans(vis[~absent], 600), 0)
    assert len(closures.phase) == 10 + 15 + 10
    assert np.abs(closures.phase.matrix @ np.angle(closures.vis.vis)).max() < 1e-12
    assert np.abs(closures.amplitude.matrix @ np.log(np.abs(closures.vis.vis))).max() < 1e-12


def test_scan_averages_close_though_each_baseline_has_its_own_time():
    vis = coverage([0, 1, 2])
    late = np.random.default_rng(0).uniform(0, 20, len(vis)) / 86400
    closures = form_closures(average_scans(replace(vis, time_mjd=vis.time_mjd + late), 600), 0)
    assert (len(closures.phase), len(closures.amplitude)) == (3 * 15, 3 * 14)


def test_close_channels_are_averaged_and_separate_bands_are_not():
    parts = [coverage([0], frequency_hz=hz) for hz in (227.0e9, 227.1e9, 229e9)]
    averaged = average_scans(Visibilities.concatenate(parts), 600)
    assert np.unique(averaged.frequency_hz) == pytest.approx([227.05e9, 229e9])


def test_only_baselines_within_a_site_are_dropped():
    vis = coverage(stations=STATIONS | {"A2": 2e6})
    kept = without_intra_site(vis)
    assert len(kept) == len(vis) - 4 and kept.baseline.min() > 1e9
