"""Scan periods, against antenna patterns written out here."""

import numpy as np
import pytest

import radjax
from radjax.analysis.trains.scan import estimate_scan_period


def generate_rotating_beam(rng, period, beam_fraction, scan_count):
    """Returns the times and levels of the pulses of a sinc beam that exceed a threshold."""
    times = np.arange(0, scan_count * period, 1e-3)
    angle = (times / period + rng.random()) % 1 - 0.5
    levels = 20 * np.log10(abs(np.sinc(angle / beam_fraction)) + 1e-9) + rng.normal(size=len(times))
    is_received = (levels > -25) & (rng.random(len(times)) > 0.15)
    return times[is_received], levels[is_received]


@pytest.mark.parametrize("beam_fraction", [0.004, 0.03, 0.2])
@pytest.mark.parametrize("scan_count", [3.1, 12])
def test_rotating_beam_gives_its_period_and_no_multiple(beam_fraction, scan_count):
    rng = np.random.default_rng(0)
    for period in rng.uniform(4, 10, 4):
        pulses = generate_rotating_beam(rng, period, beam_fraction, scan_count)
        assert estimate_scan_period(*pulses) == pytest.approx(period, rel=0.005)


def test_levels_without_a_repeated_pattern_give_no_period():
    rng, times = np.random.default_rng(0), np.arange(2000.0)
    unscanned = [0 * times, times, np.sin(times / 300), *rng.normal(size=(20, len(times)))]
    assert [estimate_scan_period(times, levels) for levels in unscanned] == [None] * 23
    walks = rng.normal(size=(100, len(times))).cumsum(1)
    assert sum(estimate_scan_period(times, levels) is not None for levels in walks) <= 2


def test_emitters_prefers_the_power_to_the_snr():
    times = np.arange(400) * 1e-3
    power = 6 * np.sin(2 * np.pi * times / 0.11) - 30
    [emitter] = radjax.emitters({"toa_s": times, "snr_db": 0 * times, "power_dbfs": power})
    assert emitter.scan_period_s == pytest.approx(0.11, rel=0.01)
