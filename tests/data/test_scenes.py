"""Tests the boxes of simulated scenes against the rendered samples."""

from itertools import combinations

import numpy as np
import pytest

import radjax
from radjax.dsp.box import Box

SMALL_OVERRIDES = {
    "data.length": 32768,
    "data.signals": (3, 5),
    "data.waveforms": ("LFM", "BFSK"),
    "data.transmissions": ("CSS",),
    "data.pulses.length": (1000, 4000),
    "data.bursts.length": (8000, 32768),
    "data.snr_db": (20,),
}


def test_scene_boxes_match_signal_snr_and_are_separated(tmp_path):
    overrides = SMALL_OVERRIDES | {"data.channel": {}}
    radjax.generate("scenes", tmp_path / "scenes.npz", count=6, overrides=overrides)
    file = dict(np.load(tmp_path / "scenes.npz"))
    present = file["box_length"] > 0
    names = zip(file["box_label"][present], file["box_family"][present], strict=True)
    assert set(names) == {("LFM", "CHIRP"), ("BFSK", "FSK"), ("CSS", "CSS")}
    assert set(file["box_label"][~present]) == {""}
    for i, samples in enumerate(file["signal"]):
        columns = (file[f"box_{name}"][i, present[i]] for name in (*Box._fields, "snr_db"))
        boxes = {Box(*row[:4]): row[4] for row in zip(*columns, strict=True)}
        for box, snr_db in boxes.items():
            density = abs(np.fft.fft(samples[box.start : box.stop], 2**16)) ** 2 / box.length
            is_in_band = abs(np.fft.fftfreq(2**16) - box.centre) <= box.bandwidth / 2
            assert 20 <= snr_db <= 40
            assert density[is_in_band].mean() == pytest.approx(0.9 * 10 ** (snr_db / 10), rel=0.1)
        for first, second in combinations(boxes, 2):
            time_gap = max(first.start - second.stop, second.start - first.stop)
            frequency_gap = abs(first.centre - second.centre) - first.bandwidth - second.bandwidth
            assert time_gap >= 2000 or frequency_gap >= 0.0099


@pytest.mark.parametrize("key", ["data.signals", "data.pulses.span"])
def test_generate_reports_invalid_scene_setting(key, tmp_path):
    with pytest.raises(radjax.InputError, match=key):
        radjax.generate("scenes", tmp_path / "scenes.npz", overrides={key: (4, 2)})
