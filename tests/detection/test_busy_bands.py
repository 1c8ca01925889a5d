"""The shipped detector on busy bands, from generators that it was not trained on."""

import numpy as np
import pytest

import radjax
from benchmarks.band_scoring import count_channel_matches, read_truth, score_real_band
from benchmarks.bands import BAND_PLANS, generate_band
from benchmarks.detection import detect_boxes
from benchmarks.scenes import cis, generate_complex_noise
from radjax import config
from radjax.detection.model import load_shipped_detector
from radjax.dsp.box import Box


def test_shipped_detector_has_the_architecture_of_its_config():
    settings = config.load("detector").to_dict()
    expected = {key: settings[key] for key in ("frontend", "model")}
    assert radjax.load("detector").network.settings == expected


@pytest.mark.parametrize("name", BAND_PLANS)
def test_shipped_detector_separates_the_channels_of_a_band(name):
    plan, matched_count, result_count = BAND_PLANS[name], 0, 0
    for seed in range(7000, 7004):
        samples, channels = generate_band(np.random.default_rng(seed), plan)
        results = detect_boxes(samples, load_shipped_detector())
        matched_count += count_channel_matches(results, channels, plan.raster)
        result_count += len(results)
    assert matched_count > 0.9 * 4 * plan.channel_count
    assert matched_count > (0.7 if name == "short_wave" else 0.9) * result_count


@pytest.mark.parametrize("is_real", [False, True])
def test_steady_tones_are_separate_results_across_windows(is_real):
    time = np.arange(700_000)
    samples = generate_complex_noise(np.random.default_rng(0), len(time))
    samples += sum(cis(frequency * time) for frequency in (0.1, 0.2, 0.3))
    boxes = detect_boxes(samples.real if is_real else samples, load_shipped_detector())
    assert sorted(box.centre for box in boxes) == pytest.approx([0.1, 0.2, 0.3], abs=1e-4)
    assert {box[:2] for box in boxes} == {(0, len(time))}


def test_real_land_mobile_channels_are_listed(shared):
    results = radjax.classify(shared / "bands" / "band_04.sigmf-meta", detector="detector")
    boxes = [Box(r.start, r.length, r.frequency, r.bandwidth) for r in results]
    assert min(score_real_band(boxes, read_truth(shared / "bands" / "truth.csv")["band_04"])) > 0.85
