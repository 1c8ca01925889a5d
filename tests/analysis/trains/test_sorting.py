import numpy as np
import pytest
from sklearn.metrics import v_measure_score

import radjax
from benchmarks.emitters import check_pri_types, compute_accuracy, sort_with_radjax
from radjax.signals import arrivals


def build_table(*emitters, miss_probability=0.05):
    """Returns a pulse table for `emitters`, each of which is a pair (intervals, columns).

    The intervals are in microseconds. `columns` maps a heading to the nominal value or values, and
    the standard deviation of the measurement error.
    """
    rng, parts = np.random.default_rng(0), []
    for index, (intervals, columns) in enumerate(emitters):
        times = np.cumsum(np.resize(intervals, 400)) + 13.0 * index
        times = times[(times < 2e4) & (rng.uniform(size=400) > miss_probability)]
        part = {"toa_us": rng.normal(times, 0.05), "emitter": np.full(len(times), index)}
        for name, (values, error) in columns.items():
            nominal = rng.choice(np.atleast_1d(values), len(times))
            part[name] = rng.normal(nominal, error) if error else nominal
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def assert_emitters_recovered(table, min_accuracy=0.97):
    predicted = sort_with_radjax(table)
    assert predicted.max() == table["emitter"].max()
    assert compute_accuracy(table["emitter"], predicted) >= min_accuracy


def test_emitters_sorts_table_with_agile_emitters_identical_features_and_clutter():
    table, pri_types = arrivals.pulse_table(np.random.default_rng(1005), 7)
    predicted = sort_with_radjax(table)
    assert v_measure_score(table["emitter"], predicted) > 0.98
    assert all(check_pri_types(table, pri_types, predicted))


JITTER = np.random.default_rng(1).uniform(0.9, 1.1, (2, 400))


@pytest.mark.parametrize(
    "intervals",
    [
        # Together, these three trains repeat like a single stagger.
        [[100], [150], [300]],
        [[131], [80, 110, 97], 170 * JITTER[0]],
    ],
)
def test_emitters_deinterleaves_by_arrival_time_alone(intervals):
    assert_emitters_recovered(build_table(*((sequence, {}) for sequence in intervals)))


def test_emitters_assigns_coincident_pulses_to_different_trains():
    times = np.concatenate([np.arange(200) * 100.0, np.arange(133) * 150.0])
    assert np.bincount(sort_with_radjax({"toa_us": times, "emitter": times * 0}) + 1).tolist() == [
        0,
        200,
        133,
    ]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("amplitude_db", [(20, 1), (30, 1)]),
        ("aoa_deg", [([-179.9, 179.9], 0.5), (40, 0.5)]),
        ("modulation", [("LFM", 0), ("BPSK", 0)]),
        ("rf_mhz", [(np.arange(9000, 9320, 20), 0.5), (9410, 0.5)]),
        ("rf_mhz", [(9000, 0), (9001, 0)]),
    ],
)
def test_emitters_separates_jittered_trains_by_any_single_feature(name, values):
    emitters = [
        (100 * jitter**3, {name: value}) for jitter, value in zip(JITTER, values, strict=True)
    ]
    assert_emitters_recovered(build_table(*emitters), 0.95)


def test_emitters_does_not_merge_radars_with_harmonic_pris_and_equal_widths():
    radars = [
        ([pri], {"rf_mhz": (rf, 1), "pw_us": (1, 0.02)}) for pri, rf in [(100, 9e3), (200, 9.1e3)]
    ]
    assert_emitters_recovered(build_table(*radars))


def test_emitters_excludes_clutter_that_matches_only_in_timing():
    # With this seed, the clutter happens not to coincide with the radar's pulses.
    rng = np.random.default_rng(18)
    times = np.cumsum(455 * rng.uniform(0.95, 1.05, 400))
    table = {
        "toa_us": np.r_[times, rng.uniform(0, times[-1], 6)],
        "rf_mhz": np.r_[rng.normal(9407, 0.05, 400), rng.uniform(9392, 9420, 6)],
        "pw_us": np.r_[rng.normal(1, 0.015, 400), np.geomspace(0.3, 84, 6)],
    }
    [emitter] = radjax.emitters(table)
    assert emitter.pulses == tuple(range(400))
    assert emitter.pri == pytest.approx(455, abs=1.5)


def test_emitters_finds_no_emitter_in_random_pulses():
    rng = np.random.default_rng(0)
    table = {"toa_s": rng.uniform(size=400), "pw_us": rng.uniform(1, 20, 400)}
    assert np.all(sort_with_radjax(table | {"emitter": np.zeros(400)}) == -1)


def test_emitters_sorts_third_party_trains(shared):
    for name in ("dpml_stagger_miss05.csv", "sdif_3_emitters.csv"):
        rows = np.genfromtxt(shared / "trains" / name, delimiter=",", names=True)
        table = {column: rows[column] for column in rows.dtype.names}
        assert compute_accuracy(rows["emitter"].astype(int), sort_with_radjax(table)) > 0.8
