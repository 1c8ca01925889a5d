import numpy as np
import pytest

from radjax.signals import arrivals


@pytest.mark.parametrize("pri_type", arrivals.PRI_GENERATORS)
def test_arrival_times_cover_duration_at_mean_pri(pri_type):
    for rng in map(np.random.default_rng, range(10)):
        times = arrivals.draw_arrival_times(rng, pri_type, 2e-4, 1.0)
        intervals = np.diff([0, *times, 1.0]) / 2e-4
        assert intervals[1:-1].mean() == pytest.approx(1, abs=0.01)
        assert intervals[1:-1].min() > 0.499
        assert intervals.max() < 1.7


def test_pulse_table_has_spurious_pulses_drops_and_measurement_errors():
    table, pri_types = arrivals.pulse_table(np.random.default_rng(0), 24)
    assert np.all(np.diff(table["start_s"]) >= 0)
    assert np.mean(table["emitter"] < 0) == pytest.approx(0.03, abs=0.001)
    is_constant_emitter = table["emitter"] == pri_types.index("constant")
    intervals = np.diff(table["start_s"][is_constant_emitter])
    pri_multiples = np.round(intervals / np.median(intervals))
    assert 0 < 1 - len(pri_multiples) / pri_multiples.sum() < 0.17
    assert intervals[pri_multiples == 1].std() == pytest.approx(50e-9 * 2**0.5, rel=0.15)
    assert np.log(table["duration_s"][is_constant_emitter]).std() == pytest.approx(0.03, rel=0.15)
