"""Linking, refinement and grouping, behind a detector that knows the true boxes."""

import tracemalloc
from itertools import count, islice

import numpy as np
import pytest

import radjax
from benchmarks.scenes import (
    cis,
    generate_complex_noise,
    generate_radar_pulse,
    generate_radio_burst,
)
from radjax.analysis.estimation.power import measure_channel
from radjax.detection.detect import WINDOW_LENGTH, detect
from radjax.detection.detector import Detection
from radjax.dsp.box import Box


def build_oracle(recording, boxes, edge_error=0.0):
    """Returns a detector that reports the parts of `boxes` in its window, with edges displaced."""
    rng = np.random.default_rng(0)

    def detect_known_boxes(samples):
        offset = int(np.flatnonzero(recording == samples[0])[0])
        for box in boxes:
            start, stop = max(box.start - offset, 0), min(box.stop - offset, len(samples))
            if stop > start:
                early, late = rng.uniform(-1, 1, 2) * edge_error * min(stop - start, 30_000)
                visible = box._replace(start=start + early, length=stop - start + late - early)
                yield Detection(visible, 0.9)

    return lambda samples: list(detect_known_boxes(samples))


def synthesize_sweeps(length, boxes, amplitude=4.0):
    rng = np.random.default_rng(1)
    samples = generate_complex_noise(rng, length)
    for box in boxes:
        pulse = generate_radar_pulse(rng, "LFM", box.length, box.bandwidth)
        samples[box.start : box.stop] += amplitude * pulse * cis(box.centre * np.arange(box.length))
    return samples.astype(np.complex64)


def detect_spans(samples, boxes, edge_error=0.0):
    signals = detect([samples], build_oracle(samples, boxes, edge_error))
    return sorted((signal.box.start, signal.box.stop) for signal in signals)


@pytest.mark.parametrize("length", [300, 20_000, 100_000])
def test_pulses_across_window_edges_are_reported_once_with_exact_edges(length):
    step = WINDOW_LENGTH * 7 // 8
    edges = [step, 2 * step + WINDOW_LENGTH // 16, 2 * step + WINDOW_LENGTH]
    for lead in (0.0, 0.5, 1.0):
        boxes = [Box(edge - int(lead * length), length, 0.1, 0.2) for edge in edges]
        spans = detect_spans(synthesize_sweeps(900_000, boxes), boxes, edge_error=0.08)
        np.testing.assert_allclose(spans, [(box.start, box.stop) for box in boxes], atol=6)


def test_adjacent_steady_channels_stay_separate_and_whole_across_windows():
    rng, length = np.random.default_rng(0), 1_500_000
    boxes = [Box(0, length, centre, 0.004) for centre in (0.1, 0.105, 0.11)]
    samples = generate_complex_noise(rng, length)
    for box in boxes:
        burst = generate_radio_burst(rng, "QPSK", length, 0.003)
        samples += burst / burst.std() * cis(box.centre * np.arange(length))
    signals = list(detect([samples], build_oracle(samples, boxes)))
    assert [signal.box[:2] for signal in signals] == [(0, length)] * 3
    middle = next(signal for signal in signals if signal.box.centre == pytest.approx(0.105))
    assert 1 / middle.channel.decimation == pytest.approx(0.005, rel=0.05)
    assert np.mean(abs(middle.channel.samples) ** 2) == pytest.approx(1.005, rel=0.05)


@pytest.mark.parametrize(
    ("second", "expected_count"),
    [(Box(9000, 4000, -0.2, 0.05), 1), (Box(9400, 4000, -0.2, 0.05), 2)],
)
def test_components_are_grouped_only_if_their_edges_agree(second, expected_count):
    boxes = [Box(9000, 4000, 0.2, 0.05), second]
    assert len(detect_spans(synthesize_sweeps(40_000, boxes), boxes, 0.05)) == expected_count


def test_signals_without_visible_edges_are_not_grouped():
    boxes = [Box(0, 20_000, centre, 0.01) for centre in (0.1, 0.2, 0.3)]
    assert detect_spans(synthesize_sweeps(20_000, boxes), boxes) == [(0, 20_000)] * 3


def test_classify_takes_a_callable_and_skips_a_box_of_zeros():
    boxes = [Box(5000, 2000, 0.1, 0.2), Box(50_000, 4000, 0.1, 0.2)]
    samples = synthesize_sweeps(80_000, boxes[:1])
    samples[45_000:60_000] = 0
    [result] = radjax.classify(samples, detector=build_oracle(samples, boxes))
    assert (result.start, result.length) == pytest.approx((5000, 2000), abs=4)
    assert (result.label, result.detection_score) == ("LFM", 0.9)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([Box(0, 100, 0.1, 0.1)], "return a list of Detection"),
        ([Detection(Box(0, 100, np.nan, 0.1))], "finite values"),
        ([Detection(Box(0, 100, 433e6, 1e4))], "normalised frequency"),
    ],
)
def test_invalid_detections_are_refused(returned, message):
    with pytest.raises(radjax.InputError, match=message):
        list(detect([generate_complex_noise(np.random.default_rng(0), 1000)], lambda _: returned))


@pytest.mark.parametrize("is_real", [False, True])
def test_pulse_is_extracted_without_a_crossing_carrier_or_dc_jumps(is_real):
    boxes, time = [Box(20_000, 2000, 0.2, 0.2)], np.arange(60_000)
    samples = synthesize_sweeps(60_000, boxes, amplitude=2.0) + 10 * cis(0.23 * time)
    samples += np.where(time < 19_500, 5, -5)
    samples = 2**0.5 * samples.real if is_real else samples
    oracle = build_oracle(samples, [*boxes, Box(0, 60_000, 0.2301, 3e-4)])
    _, pulse = detect([samples], oracle)
    assert pulse.box[:2] == pytest.approx(boxes[0][:2], abs=10)
    assert measure_channel(pulse.channel).snr_db == pytest.approx(6, abs=1)


def test_snr_of_a_strong_pulse_is_not_limited_by_filter_ringing():
    boxes = [Box(20_000, 1500, 0.15, 0.1)]
    samples = synthesize_sweeps(60_000, boxes, amplitude=300.0)
    [pulse] = detect([samples], build_oracle(samples, boxes, edge_error=0.04))
    assert measure_channel(pulse.channel).snr_db == pytest.approx(49.5, abs=1.5)


def test_endless_stream_is_reported_in_parts_with_bounded_memory(monkeypatch):
    monkeypatch.setattr("radjax.detection.detect.STREAM_INTERVAL", 2**20)
    block = generate_complex_noise(np.random.default_rng(0), 2**16) + cis(np.arange(2**16) / 4)
    blocks = (block.astype(np.complex64) for _ in count())
    signals = detect(blocks, lambda x: [Detection(Box(0, len(x), 0.25, 1e-4))], is_stream=True)
    boxes, allocated_bytes = [], []
    tracemalloc.start()
    for signal in islice(signals, 6):
        boxes.append(signal.box)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert [box.start for box in boxes] == [0, *(box.stop for box in boxes[:-1])]
    assert all(2**20 <= box.length < 2**20 + WINDOW_LENGTH for box in boxes)
    assert max(allocated_bytes[3:]) < 1.3 * max(allocated_bytes[:3])
