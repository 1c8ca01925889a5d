import numpy as np
import pytest

from radjax.analysis.trains.intervals import classify_pri
from radjax.signals import arrivals


def simulate_arrival_times(intervals, miss_probability=0.1, timing_error=0.05):
    rng = np.random.default_rng(0)
    times = rng.normal(np.cumsum(np.resize(intervals, 600)), timing_error)
    return times[rng.uniform(size=600) > miss_probability]


@pytest.mark.parametrize("pri_type", arrivals.PRI_GENERATORS)
def test_classify_pri_identifies_each_type_despite_missing_pulses(pri_type):
    for rng in map(np.random.default_rng, range(5)):
        times = arrivals.draw_arrival_times(rng, pri_type, 300.0, 2e5)
        pattern = classify_pri(rng.normal(times, 0.05)[rng.uniform(size=len(times)) > 0.12])
        assert (pattern.pri_type, pattern.pri) == (pri_type, pytest.approx(300, rel=0.04))


@pytest.mark.parametrize(
    ("intervals", "pri_type", "levels"),
    [
        ([120, 90, 105, 90.5, 130], "stagger", [90, 105, 90.5, 130, 120]),
        ([100, 110, 120], "stagger", [100, 110, 120]),
        (np.repeat([125, 100], [24, 8]), "dwell", [100, 125]),
        (np.random.default_rng(1).choice([80, 100, 130], 600), "stagger", [80, 100, 130]),
    ],
)
def test_classify_pri_returns_cyclic_levels_in_transmission_order_and_others_sorted(
    intervals, pri_type, levels
):
    pattern = classify_pri(simulate_arrival_times(intervals))
    assert (pattern.pri_type, pattern.levels) == (pri_type, pytest.approx(levels, abs=0.05))


def test_classify_pri_identifies_constant_pri_with_half_the_pulses_missing():
    assert classify_pri(simulate_arrival_times([100], miss_probability=0.5))[:2] == (
        "constant",
        pytest.approx(100, abs=0.02),
    )


def test_classify_pri_finds_no_pattern_in_too_few_or_random_pulses():
    assert classify_pri(np.array([5.0, 5.0])) == ("unknown", None, None)
    assert classify_pri(np.array([0.0, 90, 200, 330])).pri_type == "unknown"
    assert (
        classify_pri(simulate_arrival_times(np.random.default_rng(0).exponential(1, 600))).pri_type
        == "irregular"
    )


@pytest.mark.parametrize("unit", [1, 1e-6, 1e3])
@pytest.mark.parametrize(
    ("pri", "error"), [(100.5, 0), (33.37, 0), (100.05, 0), (10.37, 0), (50.25, 0), (70.2, 0.3)]
)
def test_classify_pri_identifies_constant_pri_from_quantized_times(pri, error, unit):
    for miss_probability in (0, 0.1):
        pattern = classify_pri(
            np.floor(simulate_arrival_times([pri], miss_probability, error) + 0.01) * unit
        )
        assert pattern[:2] == ("constant", pytest.approx(pri * unit, abs=0.025 * unit))


@pytest.mark.parametrize(
    ("intervals", "pri_type", "levels"),
    [
        ([100.5, 130.2], "stagger", [100.5, 130.2]),
        ([100, 110], "stagger", [100, 110]),
        ([1000, 1020], "stagger", [1000, 1020]),
        ([1000, 1010, 1020], "stagger", [1000, 1010, 1020]),
        (np.repeat([1000, 1010], 8), "dwell", [1000, 1010]),
        (np.repeat([100.4, 120.7], 20), "dwell", [100.4, 120.7]),
        (np.random.default_rng(1).uniform(95, 105, 600), "jitter", None),
    ],
)
def test_classify_pri_identifies_patterns_from_integer_times(intervals, pri_type, levels):
    pattern = classify_pri(np.round(simulate_arrival_times(intervals, timing_error=0)))
    assert (pattern.pri_type, pattern.levels) == (
        pri_type,
        levels and pytest.approx(levels, abs=0.1),
    )
