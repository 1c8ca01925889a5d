from pathlib import Path

import numpy as np
import pytest
import scipy.signal

from radjax.analysis.estimation.power import measure_channel
from radjax.detection.detect import detect
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.segments import select_segmenter
from radjax.dsp.padding import strip_padding
from radjax.readers import formats

SHARED = Path(__file__).parents[3] / "shared" / "data"
FITS = 32768
both = pytest.mark.parametrize("real", [False, True], ids=["iq", "real"])


def generate_noise(length, real, seed=0):
    samples = np.random.default_rng(seed).normal(size=2 * length)
    return samples[:length] if real else samples.view(complex) / 2**0.5


def generate_sweep(length, low, high, real, snr_db=0):
    pulse = np.exp(2j * np.pi * np.cumsum(np.linspace(low, high, length)))
    return 10 ** (snr_db / 20) * (2**0.5 * pulse.real if real else pulse)


def add_pulses(samples, starts, pulse):
    for start in starts:
        samples[start : start + len(pulse)] += pulse
    return [(start, start + len(pulse)) for start in starts]


def detect_signals(samples, may_be_cut=False, **options):
    """Without steady carriers."""
    found = select_segmenter("auto")([samples]) if may_be_cut else detect([samples], **options)
    return [
        each for each in found if each.box.bandwidth > 1 / 1024 or each.box.length < len(samples)
    ]


def detect_spans(samples, **options):
    return [(each.box.start, each.box.stop) for each in detect_signals(samples, **options)]


def assert_found(samples, truth, within, **options):
    found = detect_spans(samples, **options)
    assert len(found) == len(truth)
    np.testing.assert_allclose(found, truth, atol=within)


def generate_clutter(length, real):
    """Noise with a 10 dB slope, under a DC offset and a tone that are each 20 dB above it."""
    frequencies = np.fft.fftfreq(length)
    gain = 10 ** (np.abs(frequencies) if real else frequencies / 2)
    sloped = np.fft.ifft(np.fft.fft(generate_noise(length, real)) * gain / np.mean(gain**2) ** 0.5)
    return (sloped.real if real else sloped) + 10 + generate_sweep(length, 0.3217, 0.3217, real, 20)


@both
@pytest.mark.parametrize("background", [generate_noise, generate_clutter])
def test_noise_gives_no_pulses(background, real):
    assert detect_spans(background(2_000_000, real)) == []


@both
@pytest.mark.parametrize("background", [generate_noise, generate_clutter])
def test_pulses_at_0_db(background, real):
    samples, length = background(200_000, real), 2000 if real else 800
    truth = add_pulses(
        samples, range(3000, 190_000, 9001), generate_sweep(length, 0.05, 0.25, real)
    )
    assert_found(samples, truth, 0.05 * length)


@both
@pytest.mark.parametrize("length", [20_000, 300_000])
def test_noise_with_a_steep_spectrum_is_still_noise(length, real):
    samples = scipy.signal.lfilter([0.6], [1, -0.8], generate_noise(length, real))
    assert detect_spans(samples, may_be_cut=True) == [(0, length)] * (length <= FITS)
    truth = add_pulses(samples, [5000], generate_sweep(4000, 0.1, 0.3, real, 3))
    assert_found(samples, truth, 100, may_be_cut=True)


@both
@pytest.mark.parametrize(
    ("length", "period", "snr_db"),
    [(9000, 10_000, 3), (100, 200, 15), (40, 2000, 15), (1000, 1100, 20), (3000, 9000, 90)],
)
@pytest.mark.parametrize("band", [(0.1, 0.3), (0.2, 0.2)], ids=["sweep", "tone"])
def test_trains(length, period, snr_db, band, real):
    samples = generate_noise(20 * period, real) + 2
    starts = range(50, 19 * period + 51, period)
    truth = add_pulses(samples, starts, generate_sweep(length, *band, real, snr_db))
    assert_found(samples, truth, max(6, 0.01 * length), may_be_cut=True)


def test_a_pulse_at_0_hz_is_not_taken_for_the_offset():
    samples = generate_noise(100_000, real=False) + 3j
    truth = add_pulses(samples, [5000, 50_000], np.full(20_000, 2.0))
    assert_found(samples, truth, 10)


def test_a_weak_pulse_beside_a_strong_one():
    samples = generate_noise(50_000, real=False)
    truth = add_pulses(samples, [10_000], generate_sweep(2000, 0.1, 0.2, False, 50))
    truth += add_pulses(samples, [12_150], generate_sweep(2000, 0.1, 0.2, False, 3))
    assert_found(samples, truth, 20)


def test_a_wandering_tone_is_followed():
    wander = 1e-5 * np.sin(np.arange(500_000) * 2e-5)
    samples = generate_noise(500_000, real=False) + 10 * np.exp(
        2j * np.pi * np.cumsum(0.3 + wander)
    )
    truth = add_pulses(samples, [100_000, 300_000], generate_sweep(3000, -0.1, 0.1, False, 5))
    assert_found(samples, truth, 20)


def test_pulses_come_without_the_offset_and_the_tone():
    samples, pulse = (
        generate_clutter(50_000, real=False),
        generate_sweep(4000, -0.2, 0.1, False, 20),
    )
    add_pulses(samples, [20_000], pulse)
    [found] = detect_signals(samples)
    gain = np.vdot(pulse, found.channel.samples) / np.vdot(pulse, pulse)
    assert np.mean(np.abs(found.channel.samples / gain - pulse) ** 2) == pytest.approx(1, rel=0.1)


@both
@pytest.mark.parametrize("offset", [0, 0.25])
@pytest.mark.parametrize("length", [9000, 100_000])
def test_pulses_with_no_noise(length, offset, real):
    samples = np.full(length, offset, float if real else complex)
    truth = add_pulses(samples, [1000], generate_sweep(2000, 0.1, 0.2, real))
    truth += add_pulses(samples, [5000], generate_sweep(3000, 0.2, 0.2, real, -20))
    assert_found(samples, truth, 2, may_be_cut=True)


def test_pulses_after_a_step_in_gain():
    samples = generate_noise(3_000_000, real=False)
    truth = add_pulses(
        samples, range(50_000, 2_900_000, 200_000), generate_sweep(900, 0, 0.2, False, 10)
    )
    samples[400_000:] *= 2
    assert_found(samples, truth, 5)


@pytest.mark.parametrize("background", [generate_noise, generate_clutter])
def test_dropouts_are_not_edges(background):
    samples = background(300_000, real=False)
    samples[:500] = samples[9000:9100] = samples[100_000:130_000] = 0
    assert_found(samples, add_pulses(samples, [200_000], generate_sweep(900, 0, 0.2, False, 10)), 5)


def test_noise_free_pulses_that_nearly_fill_a_recording():
    samples = np.zeros(100_000, complex)
    code = np.random.default_rng(0).choice([-1, 1], 15_000).repeat(2)
    truth = add_pulses(samples, [1000], code) + add_pulses(samples, [32_000], np.ones(67_000))
    assert detect_spans(samples) == truth


@pytest.mark.parametrize("deviation", [0.2, 0.3, 0.5, 1])
def test_noise_below_one_converter_step(deviation):
    samples = generate_noise(300_000, real=False) * deviation * 2**0.5
    truth = add_pulses(samples, [200_000], generate_sweep(900, 0, 0.2, False, 20))
    assert_found(samples.round(), truth, 5, may_be_cut=True)


@pytest.mark.parametrize("length", [700, 30_000, 150_000])
def test_pulses_across_block_edges_stay_whole(length):
    block = 2**18
    for shift in (-length, -length // 2, -(2**15) - 5, -(2**16), -3, 0):
        samples = generate_noise(4 * block, real=False)
        starts = [max(5000, block + shift), 3 * block + shift]
        truth = add_pulses(samples, starts, generate_sweep(length, -0.2, 0.2, False, 10))
        assert_found(samples, truth, 8, is_stream=True)


def test_the_size_of_the_blocks_changes_nothing():
    samples = generate_noise(1_000_000, real=False)
    add_pulses(samples, range(5000, 990_000, 70_001), generate_sweep(3000, 0, 0.2, False, 10))
    found = detect(np.array_split(samples, 333), is_stream=True)
    assert [(pulse.box.start, pulse.box.stop) for pulse in found] == detect_spans(
        samples, is_stream=True
    )


@both
@pytest.mark.parametrize("snr_db", [-14, 0, 10, 30, 200])
@pytest.mark.parametrize("length", [64, 1000, 20_000])
def test_cut_pulses_are_whole(length, snr_db, real):
    chips = np.arange(length) * 13 // length
    barker = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1])[chips]
    tone, other, rising = (
        generate_sweep(length, *band, real) for band in [(0.1, 0.1), (0.3, 0.3), (0.1, 0.3)]
    )
    tilt = np.linspace(0.8, 1.2, length)
    for pulse in (
        tone,
        tone * barker,
        np.where(barker > 0, tone, other),
        rising * tilt,
        rising + rising[::-1],
    ):
        samples = 10 ** (snr_db / 20) * pulse + generate_noise(length, real)
        [found] = detect_signals(samples, may_be_cut=True)
        np.testing.assert_array_equal(found.channel.samples, samples)


def test_a_padded_weak_pulse_is_whole_without_its_padding():
    samples = np.pad(
        generate_noise(7000, True) + generate_sweep(7000, 0.1, 0.2, True, -14), (0, 25_768)
    )
    [whole] = detect_signals(samples, may_be_cut=True)
    assert len(strip_padding(whole.channel.samples)[1]) == 7000


def test_a_long_cut_sweep_is_whole():
    samples = generate_noise(100_000, False) + generate_sweep(100_000, -0.2, 0.2, False, 15)
    assert detect_spans(samples, may_be_cut=True) == [(0, 100_000)]


@both
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_measures(scale, real):
    samples = generate_noise(20_000, real)
    add_pulses(samples, [6000], generate_sweep(4000, 0.1, 0.3, real, 10))
    [found] = detect_signals(samples * scale)
    for values in (
        measure_channel(found.channel),
        measure_channel(ExtractedSignal.from_whole(0, found.channel.samples).channel),
    ):
        assert values.frequency == pytest.approx(0.2, abs=0.003)
        assert values.bandwidth == pytest.approx(0.2, rel=0.06)
        assert values.snr_db == pytest.approx(10, abs=0.7)


def test_a_band_that_wraps_around_is_narrow():
    values = measure_channel(
        ExtractedSignal.from_whole(
            0, generate_sweep(4000, 0.47, 0.51, False, 20) + generate_noise(4000, False)
        ).channel
    )
    assert values[:2] == pytest.approx((0.49, 0.04), abs=0.003)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the third-party recordings in ../shared")
def test_real_recordings_hold_one_pulse_each():
    for directory, datatype in (("nextrad", "ci16_le"), ("usrp", "cf32_le")):
        for path in sorted((SHARED / directory).iterdir()):
            for recording in formats.read(path, datatype=datatype):
                [pulse] = detect_signals(
                    np.concatenate(list(recording.iter_blocks())), may_be_cut=True
                )
                expected = recording.length if directory == "nextrad" else 570
                assert pulse.box.length == pytest.approx(expected, rel=0.08), path.name
    for recording in formats.read(SHARED / "formats" / "bpsk_01.sigmf-meta"):
        [pulse] = detect_signals(np.concatenate(list(recording.iter_blocks())), may_be_cut=True)
        assert (pulse.box.start, pulse.box.stop) == pytest.approx((1024, 21504), abs=300)
        assert measure_channel(pulse.channel).frequency == pytest.approx(-280 / 1024, abs=2e-3)


@pytest.mark.parametrize(
    ("interval", "width"),
    [(1000, 200), (1000, 100), (894, 89), (1495, 299), (450, 135), (235, 70), (177, 32)],
)
def test_a_train_of_strong_pulses_passes_for_neither_gain_nor_noise(interval, width):
    starts, n = np.arange(700, 99_000, interval), np.arange(width)
    samples = generate_noise(100_000, real=False)
    for start in starts:
        samples[start + n] += 30 * np.exp(2j * np.pi * (0.2 * n**2 / width - 0.2 * n))
    found = list(detect([samples]))
    assert [each.box.start for each in found] == pytest.approx(starts, abs=4)
    assert [measure_channel(each.channel).snr_db for each in found] == [
        pytest.approx(29.5, abs=1.5)
    ] * len(starts)


@pytest.mark.parametrize(
    ("name", "packet"), [("air_010", (21_760, 55_513)), ("air_026", (24_478, 72_122))]
)
def test_a_spur_on_a_receivers_passband_does_not_make_that_a_signal(shared, name, packet):
    (recording,) = formats.read(shared / "air" / f"{name}.sigmf-meta")
    found = list(detect(recording.iter_blocks()))
    assert pytest.approx(packet, abs=50) in [(each.box.start, each.box.stop) for each in found]
    assert max(each.box.bandwidth for each in found) < 0.5


@pytest.mark.parametrize(("width", "snr_db"), [(48, 10), (48, 12), (100, 10)])
def test_weak_short_pulses_stay_apart(width, snr_db):
    samples, pulse = (
        generate_noise(60_000, real=False),
        generate_sweep(width, -0.1, 0.2, False, snr_db),
    )
    truth = add_pulses(samples, range(3000, 57_000, 3048), pulse)
    assert detect_spans(samples) == [pytest.approx(span, abs=20) for span in truth]
