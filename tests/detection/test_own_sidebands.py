"""Signals whose own sidebands could pass for other signals, or hide their carrier."""

import numpy as np
import pytest

from benchmarks.scenes import cis, generate_complex_noise
from radjax.detection.detect import detect

TIME = np.arange(200_000)


def test_am_at_0_hz_is_one_signal_and_no_offset():
    rng = np.random.default_rng(0)
    sound = np.convolve(rng.normal(size=len(TIME)), np.hanning(30) / 8, "same")
    x = np.pad(10 * (1 + sound * (TIME % 9000 < 5000)), 30_000)
    [found] = detect([x + generate_complex_noise(rng, len(x))])
    assert found.box.length == pytest.approx(len(TIME), rel=0.02)


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_sidelobes_are_no_signals_but_a_neighbour_among_them_is(has_neighbour):
    rng = np.random.default_rng(0)
    x = 30 * rng.choice([-1, 1], len(TIME))[TIME // 8] * cis(0.07 * TIME)
    x += 15 * has_neighbour * rng.choice([-1, 1], len(TIME))[TIME // 200] * cis(-0.305 * TIME)
    assert len(list(detect([x + generate_complex_noise(rng, len(x))]))) == 1 + has_neighbour
