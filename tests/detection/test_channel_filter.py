"""The overlap-save filter and the subband view, against tones of known phase."""

import numpy as np
import pytest

from benchmarks.scenes import cis
from radjax.detection.channel_filter import ChannelFilter, iterate_frames
from radjax.detection.subband import Subband


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize(("start", "stop"), [(3000, 97_000), (24_500, 24_900), (7001, 7600)])
def test_filter_keeps_phase_and_power_and_rejects_a_neighbour(is_real, start, stop):
    time = np.arange(100_000)
    samples = cis(0.2041 * time) + 10 * cis(0.2317 * time)
    samples = 2**0.5 * samples.real if is_real else samples
    channel = ChannelFilter(0.2003, 8, (-0.02, 0.02), (-0.03, 0.03))
    frames = iterate_frames(np.array_split(samples[1234:], 7), 4096, first_index=1234)
    output = np.concatenate([channel.filter_frame(frame, start, stop) for frame in frames])
    indices = np.arange(-(-start // 8) * 8, stop, 8)
    np.testing.assert_allclose(output, cis((0.2041 - 0.2003) * indices), atol=0.02)


@pytest.mark.parametrize("band", [(0.1, 0.11), (-0.02, 0.01), (-0.5, -0.497), (0.3, 0.3001)])
def test_subband_holds_its_band_clear_of_dc(band):
    subband, frequency = Subband.from_band(band, is_real=False), np.mean(band)
    assert subband.decimation > 0.2 / np.ptp(band)
    assert subband.shift == 0 if band[0] < 0 < band[1] else subband.shift < band[0]
    length = 1000 * subband.decimation
    samples = np.concatenate(list(subband.filter_blocks([cis(frequency * np.arange(length))])))
    expected = cis((frequency - subband.shift) * np.arange(0, length, subband.decimation))
    np.testing.assert_allclose(samples[100:-100], expected[100:-100], atol=2e-3)
