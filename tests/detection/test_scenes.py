"""Crowded and awkward recordings, from generators that share nothing with the simulator."""

import numpy as np
import pytest

from benchmarks.awkward import CASES, generate_pulse_train
from benchmarks.bursts import generate_burst_capture
from benchmarks.detection import detect_boxes
from benchmarks.emitters import generate_three_radars
from benchmarks.scenes import (
    cis,
    generate_complex_noise,
    generate_crowded_scene,
    generate_radar_pulse,
    generate_radio_burst,
    generate_weak_pulse,
)
from benchmarks.traffic import generate_ads_b
from radjax.detection.detect import detect
from radjax.detection.scoring import match
from radjax.dsp.box import Box


def test_crowded_scenes():
    scenes = [generate_crowded_scene(np.random.default_rng(seed))[:2] for seed in range(7000, 7020)]
    found = [(detect_boxes(samples), signals) for samples, signals in scenes]
    matched = sum(len(match(*each)) for each in found)
    assert matched > 0.9 * sum(len(signals) for _, signals in found)
    assert matched > 0.9 * sum(len(results) for results, _ in found)


def test_a_weak_pulse_is_one_result():
    counts = [
        len(detect_boxes(generate_weak_pulse(np.random.default_rng(seed))[0]))
        for seed in range(7000, 7040)
    ]
    assert counts.count(1) >= 36


@pytest.mark.parametrize(("snr_db", "length"), [(15, 1500), (25, 4000)])
@pytest.mark.parametrize("case", CASES)
def test_awkward_recordings(case, snr_db, length):
    samples, expected = CASES[case](np.random.default_rng(1), snr_db, length)
    found = detect_boxes(samples)
    assert len(match(found, [box for box, _ in expected])) == len(found) == len(expected)


def generate_keyed_carrier(widths, gaps):
    on = np.repeat(np.tile([1, 0], len(widths)), np.column_stack([widths, gaps]).ravel())
    samples = np.pad(8 * on * cis(0.13 * np.arange(len(on))), 20_000)
    return samples + generate_complex_noise(np.random.default_rng(0), len(samples))


BITS = np.random.default_rng(0).integers(2, size=40)


@pytest.mark.parametrize(
    ("widths", "gaps", "results"),
    [
        pytest.param(120 + 240 * BITS, 360 - 240 * BITS, 1, id="keyed by width"),
        pytest.param([120] * 40, 500 + 500 * BITS, 1, id="keyed by position"),
        pytest.param(600 + 600 * BITS, 1200 - 600 * BITS[::-1], 1, id="Manchester"),
        pytest.param([120] * 40, [700] * 40, 40, id="constant"),
        pytest.param([120] * 40, [500, 800, 1100, 650] * 10, 40, id="stagger"),
        pytest.param([120] * 40, np.random.default_rng(1).integers(600, 1100, 40), 40, id="jitter"),
        pytest.param([120] * 40, 5000 + 5000 * BITS, 40, id="a radar that drops pulses"),
        pytest.param([120] * 40, 880 + 1000 * BITS, 40, id="a fast radar that drops pulses"),
        pytest.param([120] * 40, [700] * 20 + [1300] * 20, 40, id="dwells"),
        pytest.param([120] * 20 + [240] * 20, [900] * 40, 40, id="a change of width"),
    ],
)
def test_plain_pulses_are_a_packet_if_they_carry_data(widths, gaps, results):
    assert len(detect_boxes(generate_keyed_carrier(widths, gaps))) == results


@pytest.mark.parametrize(
    "intervals",
    [[700, 1000] * 30, [800, 1000, 1200] * 20, np.random.default_rng(0).uniform(950, 1050, 60)],
)
def test_a_radar_that_loses_pulses_is_no_packet(intervals):
    starts = np.delete(5000 + np.cumsum(intervals).astype(int), [5, 14, 22, 33, 43, 52])
    samples = generate_complex_noise(np.random.default_rng(0), starts[-1] + 9000)
    samples[starts[:, None] + np.arange(100)] += 10 * cis(0.1 * np.arange(100))
    assert [box.start for box in detect_boxes(samples)] == pytest.approx(starts, abs=4)


def test_a_strong_tapered_sweep_is_one_result():
    rng = np.random.default_rng(0)
    pulse = (
        30
        * np.hamming(8000)
        * generate_radar_pulse(rng, "LFM", 8000, 0.2)
        * cis(0.1 * np.arange(8000))
    )
    [box] = detect_boxes(np.pad(pulse, 20_000) + generate_complex_noise(rng, 48_000))
    assert (box.start, box.stop) == pytest.approx((20_000, 28_000), abs=200)


def test_modulated_pulses_are_never_a_packet():
    rng, starts = np.random.default_rng(0), 5000 + np.cumsum(1500 + 1500 * BITS)
    samples = generate_complex_noise(rng, starts[-1] + 5000)
    for start in starts:
        samples[start : start + 600] += 5 * generate_radar_pulse(rng, "LFM", 600, 0.2)
    assert [box.start for box in detect_boxes(samples)] == pytest.approx(starts, abs=4)


@pytest.mark.parametrize("kind", ["QPSK", "OFDM", "FM", "2FSK"])
@pytest.mark.parametrize("width", [0.1, 0.5])
def test_a_steady_signal_at_0_hz_is_told_from_a_passband(kind, width):
    rng, length = np.random.default_rng(0), 200_000
    signal = generate_radio_burst(rng, kind, length, width)
    [box] = detect_boxes(6 * signal / signal.std() + generate_complex_noise(rng, length))
    assert match([box], [Box(0, length, 0, width)])
    passband = np.fft.fft(generate_complex_noise(rng, length)) * (
        abs(np.fft.fftfreq(length)) < width / 2
    )
    assert (
        detect_boxes(6 * np.fft.ifft(passband) / width**0.5 + generate_complex_noise(rng, length))
        == []
    )


LENGTH = 2**18
TIME = np.arange(LENGTH)


def generate_audio(rng, width):
    wave = np.fft.irfft(np.fft.rfft(rng.normal(size=LENGTH)) * (np.fft.rfftfreq(LENGTH) < width))
    return wave / wave.std()


@pytest.mark.parametrize(
    ("make", "start", "stop"),
    [
        pytest.param(
            lambda rng: 10 * generate_radio_burst(rng, "OFDM", LENGTH, 0.8),
            50_000,
            90_000,
            id="wide",
        ),
        pytest.param(
            lambda rng: 4 * rng.choice([-1, 1], LENGTH)[TIME // 100] * cis(0.11 * TIME),
            20_000,
            180_000,
            id="long, with splatter",
        ),
        pytest.param(lambda _: cis(0.1 * TIME), 7000, LENGTH, id="a carrier that starts"),
        pytest.param(
            lambda rng: cis(np.cumsum(0.015 * generate_audio(rng, 0.006))), 0, LENGTH, id="FM"
        ),
        pytest.param(lambda rng: 1 + 0.35 * generate_audio(rng, 0.005), 0, LENGTH, id="AM"),
    ],
)
def test_a_transmission_is_one_result(make, start, stop):
    rng = np.random.default_rng(0)
    samples = generate_complex_noise(rng, LENGTH)
    samples[start:stop] += 10 * make(rng)[start:stop]
    [box] = detect_boxes(samples)
    assert (box.start, box.stop) == pytest.approx((start, stop), abs=50)


def generate_speech(rng):
    """Loud for a tenth of each 40,000 samples, and silent between."""
    return (generate_audio(rng, 0.05) - 0.4 * generate_audio(rng, 0.008)) * (TIME % 40_000 < 4000)


@pytest.mark.parametrize("form", ["AM", "FM", "real AM", "keyed on"])
def test_a_carrier_and_its_speech_are_one_result_and_a_neighbour_is_another(form):
    rng = np.random.default_rng(0)
    voice = generate_speech(rng)
    x = 10 * (cis(np.cumsum(0.02 * voice)) if form == "FM" else 1 + 0.3 * voice) * cis(0.15 * TIME)
    x *= (TIME > 30_000) | (form != "keyed on")
    x[100_000:103_000] += 4 * generate_radar_pulse(rng, "LFM", 3000, 0.03) * cis(0.4 * TIME[:3000])
    x += generate_complex_noise(rng, LENGTH)
    talk, pulse = sorted(
        detect_boxes(x.real if form == "real AM" else x), key=lambda box: box.centre
    )
    assert (talk.centre, talk.stop) == pytest.approx((0.15, LENGTH), rel=0.05)
    assert pulse[:2] == pytest.approx((100_000, 3000), abs=30)


@pytest.mark.parametrize("spurs", [0.05, 0.4])
def test_pulses_between_a_carrier_and_its_mirrored_lines_are_kept(spurs):
    rng = np.random.default_rng(0)
    x = 20 * cis(0.1 * TIME) * (1 + 2 * spurs * np.cos(0.4 * np.pi * TIME))
    for start in range(10_000, LENGTH, 25_000):
        x[start : start + 1000] += (
            25 * generate_radar_pulse(rng, "LFM", 1000, 0.02) * cis(0.2 * TIME[:1000])
        )
    found = detect_boxes(x + generate_complex_noise(rng, LENGTH))
    assert sum(abs(box.length - 1000) < 30 for box in found) == 11
    assert max(box.bandwidth for box in found) < (0.05 if spurs < 0.1 else 0.45)


def test_steady_fsk_of_a_wide_shift_and_short_symbols_is_one_result():
    rng = np.random.default_rng(0)
    x = 10 * cis(np.cumsum(rng.choice([0.05, 0.2], LENGTH)[TIME // 100]))
    assert len(detect_boxes(x + generate_complex_noise(rng, LENGTH))) == 1


def test_the_sidebands_of_fast_keying_are_not_filtered_out_as_harmonics():
    found = list(detect([generate_ads_b(np.random.default_rng(0), 250_000)]))
    assert len(found) > 25
    assert np.mean([not each.channel.is_filtered for each in found]) > 0.8


def test_a_pulse_outlives_the_attack_of_gain_control():
    rng = np.random.default_rng(0)
    samples = generate_complex_noise(rng, LENGTH)
    samples[50_000:51_500] += 18 * cis(0.1 * TIME[:1500] + TIME[:1500] ** 2 / 30_000)
    samples[50_100:] *= 1 - 0.8 * np.exp(-(TIME[:-50_100] - 1400).clip(0) / 2000)
    [box] = detect_boxes(samples)
    assert (box.start, box.stop) == pytest.approx((50_000, 51_500), abs=20)


def test_a_noise_free_carrier_leaves_nothing_at_0_hz():
    assert [box.centre for box in detect_boxes(cis(0.1 * TIME))] == pytest.approx([0.1], abs=1e-4)


@pytest.mark.parametrize("gain", [1e-170, 1e170])
def test_gain_changes_nothing(gain):
    rng = np.random.default_rng(0)
    samples = (pulses := generate_pulse_train(rng, 10, 500)[0]) + generate_complex_noise(
        rng, len(pulses)
    )
    np.testing.assert_allclose(detect_boxes(gain * samples), detect_boxes(samples), rtol=1e-4)


def test_the_rule_of_a_match():
    signal = Box(1000, 1000, 0.499, 0.04)
    assert match([Box(1333, 1000, -0.499, 0.1)], [signal]) == [(0, 0)]
    assert not match([Box(1334, 1000, 0.499, 0.1), Box(1000, 1000, 0.478, 0.1)], [signal])
    assert match([Box(1000, 1000, 0.495, 0)], [signal])
    assert len(match([signal, signal], [signal])) == 1
    assert match([], [signal]) == []


@pytest.mark.parametrize("seed", [201_500, 201_508, 201_510])
def test_packet_is_one_result_across_long_gaps(seed):
    samples, _ = CASES["remote_control"](np.random.default_rng(seed), 15, 1500)
    assert len(detect_boxes(samples)) == 1


def test_the_peaks_of_wide_fm_are_no_signals():
    rng = np.random.default_rng(1)
    counts = [
        len(detect_boxes(generate_burst_capture(rng, "WBFM", rng.uniform(15, 30))[0]))
        for _ in range(16)
    ]
    assert counts == [1] * 16


@pytest.mark.parametrize("label", ["PAM4", "QAM64", "AM-SSB"])
def test_a_burst_is_whole_across_its_nulls(label):
    rng = np.random.default_rng(7)
    assert [
        len(detect_boxes(generate_burst_capture(rng, label, rng.uniform(15, 30))[0]))
        for _ in range(25)
    ] == [1] * 25


def test_a_noise_like_burst_that_nearly_fills_a_recording_is_no_floor():
    rng = np.random.default_rng(0)
    hiss = np.fft.ifft(
        np.fft.fft(generate_complex_noise(rng, 60_000)) * (abs(np.fft.fftfreq(60_000)) < 0.12)
    )
    [box] = detect_boxes(np.pad(20 * hiss, 900) + generate_complex_noise(rng, 61_800))
    assert (box.start, box.stop) == pytest.approx((900, 60_900), abs=20)


def test_a_packet_keeps_its_data_after_a_long_header_and_loses_its_harmonic():
    rng = np.random.default_rng(0)
    data = np.concatenate([[1, 0] + [0, 0] * bit for bit in rng.integers(2, size=40)])
    envelope = np.pad(np.r_[np.ones(20), data].repeat(100), 20_000)
    time = TIME[: len(envelope)]
    [box] = detect_boxes(
        envelope * (30 * cis(0.1 * time) + cis(-0.3 * time))
        + generate_complex_noise(rng, len(envelope))
    )
    assert (box.start, box.stop) == pytest.approx((20_000, np.flatnonzero(envelope)[-1]), abs=20)


@pytest.mark.parametrize("wander", [1e-5, 3e-5, 1e-4, 1e-3])
def test_a_wandering_carrier_is_one_result(wander):
    carrier = 3 * cis(np.cumsum(0.1 + wander * np.sin(9 * TIME / LENGTH)))
    assert (
        len(detect_boxes(carrier + generate_complex_noise(np.random.default_rng(0), LENGTH))) == 1
    )


@pytest.mark.parametrize(("amplitude", "results"), [(5, 0), (30, 1)])
def test_a_crackle_is_noise_unless_it_is_strong(amplitude, results):
    samples = generate_complex_noise(np.random.default_rng(0), LENGTH)
    samples[9000:9008] += amplitude * cis(0.2 * TIME[:8])
    assert len(detect_boxes(samples)) == results


def test_radars_whose_pulses_collide_are_no_packet():
    samples, _ = generate_three_radars(np.random.default_rng(5), 2**19)
    assert max(box.length for box in detect_boxes(samples)) < 3500


@pytest.mark.parametrize("kind", ["SCF", "BPSK", "FRANK"])
def test_weak_pulse_that_dominates_a_short_recording_has_its_edges(kind):
    rng = np.random.default_rng(0)
    pulse = generate_radar_pulse(rng, kind, 6000, 0.05) * cis(0.2 * TIME[:6000])
    [box] = detect_boxes(np.pad(pulse, 1400) + generate_complex_noise(rng, 8800))
    assert (box.start, box.stop) == pytest.approx((1400, 7400), abs=60)
