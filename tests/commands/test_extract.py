"""`extract`, checked by receivers that are written out here."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
import sigmf
from scipy import signal
from scipy.io import wavfile

import radjax
from benchmarks.scenes import cis, generate_complex_noise
from radjax.cli.main import main
from tests.stub_models import EnvelopeClassifier, build_channel_detector, build_steady_detector

RATE = 480_000
SYMBOL_LENGTH = 80  # samples


def compute_rrc_response(frequencies, symbol_rate):
    return np.cos(np.pi / 2 * ((abs(frequencies) / symbol_rate - 0.5) / 0.35 + 0.5).clip(0, 1))


def generate_qpsk(rng, length):
    """Returns unit-power QPSK, and its symbols."""
    symbols = cis((rng.integers(4, size=length // SYMBOL_LENGTH) + 0.5) / 4)
    spectrum = np.tile(np.fft.fft(symbols), SYMBOL_LENGTH)
    samples = np.fft.ifft(
        spectrum * compute_rrc_response(np.fft.fftfreq(length), 1 / SYMBOL_LENGTH)
    )
    return samples / samples.std(), symbols


@pytest.fixture(scope="module")
def three_channels():
    """QPSK at 20 dB in band, between neighbours that are 10 dB stronger and 1.5 baud away."""
    rng, length = np.random.default_rng(0), 1_600_000
    samples, centres = (
        generate_complex_noise(rng, length),
        0.11 + np.array([-1.5, 1.5, 0]) / SYMBOL_LENGTH,
    )
    for centre, snr in zip(centres, (1000, 1000, 100), strict=True):
        qpsk, symbols = generate_qpsk(rng, length)
        samples += (snr / SYMBOL_LENGTH) ** 0.5 * qpsk * cis(centre * np.arange(length))
    return samples.astype(np.complex64), symbols, centres


def assert_symbols_are_recovered(extractions, symbols):
    [middle] = [each for each in extractions if abs(each.result.frequency - 0.11) < 0.003]
    assert 3 < middle.sample_rate / middle.result.bandwidth_hz < 5.5
    assert middle.result.length == len(symbols) * SYMBOL_LENGTH
    time = np.arange(len(middle.samples)) * middle.decimation
    spectrum = np.fft.fft(middle.samples * cis((middle.result.frequency - 0.11) * time))
    frequencies = np.fft.fftfreq(len(spectrum), middle.decimation)
    assert np.sum(abs(spectrum[abs(frequencies) > 1 / SYMBOL_LENGTH]) ** 2) < 1e-3 * np.sum(
        abs(spectrum) ** 2
    )
    matched = spectrum * compute_rrc_response(frequencies, 1 / SYMBOL_LENGTH)
    received = signal.resample(matched, 4 * len(symbols), domain="freq")[::4][4:-4]
    assert abs(np.angle(received / symbols[4:-4])).max() < np.pi / 4  # No bit is wrong.


def test_qpsk_between_stronger_neighbours_has_no_bit_errors(three_channels):
    samples, symbols, _ = three_channels
    extractions = radjax.extract(samples, sample_rate=RATE, model=EnvelopeClassifier())
    assert len(extractions) == 3
    assert_symbols_are_recovered(extractions, symbols)


def test_parts_of_a_stream_are_one_file(three_channels, tmp_path, monkeypatch):
    monkeypatch.setattr("radjax.detection.detect.STREAM_INTERVAL", 2**19)
    samples, symbols, centres = three_channels
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[samples.tobytes()], daemon=True).start()
    detector = build_steady_detector([(centre, 1 / SYMBOL_LENGTH) for centre in centres])
    flags = {"datatype": "cf32_le", "sample_rate": RATE, "output": tmp_path / "signals"}
    extractions = radjax.extract(pipe, model=EnvelopeClassifier(), detector=detector, **flags)
    assert len(list(flags["output"].iterdir())) == 6
    assert_symbols_are_recovered(extractions, symbols)


def generate_speech(rng, length, rate):
    """Returns syllables of noise from 300 to 3,000 Hz with a falling spectrum, within -1..1."""
    frequencies = np.fft.rfftfreq(length, 1 / rate)
    gain = ((frequencies > 300) & (frequencies < 3000)) / np.hypot(1, frequencies / 700)
    speech = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * gain, length)
    speech *= 1.2 + np.sin(2 * np.pi * 4 * np.arange(length) / rate)
    return speech / abs(speech).max()


@pytest.mark.parametrize("label", ["AM-DSB", "FM", "AM-SSB"])
def test_audio_correlates_with_its_source(label):
    rng, rate, length = np.random.default_rng(0), 96_000, 500_000
    speech = generate_speech(rng, length, rate)
    baseband, band_hz = {
        "AM-DSB": (1 + 0.9 * speech, (20e3, 6e3)),
        "FM": (cis(np.cumsum(speech) * 5e3 / rate), (20e3, 8e3)),
        "AM-SSB": (8 * signal.hilbert(speech), (21.5e3, 2.6e3)),
    }[label]
    samples = generate_complex_noise(rng, length) + 10 * baseband * cis(
        20e3 / rate * np.arange(length)
    )
    [extraction] = radjax.extract(
        samples,
        sample_rate=rate,
        audio=True,
        model=EnvelopeClassifier((label, label)),
        detector=build_steady_detector([np.divide(band_hz, rate)]),
    )
    assert extraction.audio_sample_rate == rate // 2
    assert np.corrcoef(extraction.audio[: length // 2], speech[::2])[0, 1] > 0.97


@pytest.fixture
def capture(tmp_path):
    """A SigMF recording of an FM burst and then an AM burst, each at -20 dBFS."""
    rng, time = np.random.default_rng(0), np.arange(60_000)
    samples = generate_complex_noise(rng, 200_000)
    tone = np.cos(2 * np.pi * time / 480)
    samples[20_000:80_000] += 10 * cis(0.1 * time + 0.4 * tone)
    samples[110_000:170_000] += 10 / 1.125**0.5 * cis(-0.2 * time) * (1 + 0.5 * tone)
    (327.68 * samples.view(float)).astype("<i2").tofile(tmp_path / "a.sigmf-data")
    first_capture = {
        "core:sample_start": 0,
        "core:frequency": 1e8,
        "core:datetime": "2026-03-01T12:00:00Z",
    }
    fields = {"core:datatype": "ci16_le", "core:sample_rate": RATE}
    (path := tmp_path / "a.sigmf-meta").write_text(
        json.dumps({"global": fields, "captures": [first_capture]})
    )
    return path


def extract_capture(capture, classes=("FM", "AM-DSB"), **flags):
    detector = build_channel_detector([(0.1, 0.014), (-0.2, 0.006)], noise_amplitude=327.68)
    return radjax.extract(capture, model=EnvelopeClassifier(classes), detector=detector, **flags)


def test_files_are_valid_sigmf_with_rate_centre_time_label_and_level(capture, tmp_path):
    extractions = extract_capture(capture, output=tmp_path / "signals", audio=True)
    expected = [("FM", 0.1, 20_000), ("AM-DSB", -0.2, 110_000)]
    for extraction, (label, frequency, start) in zip(extractions, expected, strict=True):
        (file := sigmf.fromfile(extraction.path)).validate()
        [first_capture], [annotation] = file.get_captures(), file.get_annotations()
        rate, samples = file.get_global_field("core:sample_rate"), file.read_samples()
        assert annotation["core:label"] == label
        assert first_capture["core:frequency"] == pytest.approx(1e8 + frequency * RATE, abs=50)
        seconds = float(first_capture["core:datetime"].removeprefix("2026-03-01T12:00:")[:-1])
        assert (seconds, len(samples) / rate) == pytest.approx((start / RATE, 0.125), abs=3e-4)
        assert 10 * np.log10(np.mean(abs(samples) ** 2)) == pytest.approx(-20, abs=0.1)
        audio_rate, audio = wavfile.read(extraction.audio_path)
        assert abs(np.fft.rfft(audio)).argmax() * audio_rate / len(audio) == pytest.approx(
            1000, abs=8
        )


def test_no_file_is_replaced_or_duplicated(capture, tmp_path):
    output = tmp_path / "signals"
    first, second = extract_capture(capture, output=output)
    first.path.write_text("edited")
    (other_path := second.path.with_suffix(".sigmf-data")).write_text("other samples")
    again = extract_capture(capture, output=output)
    assert (first.path.read_text(), other_path.read_text()) == ("edited", "other samples")
    assert [each.path.stem for each in again] == [first.path.stem, f"{second.path.stem}_2"]
    assert len(list(output.iterdir())) == 6


def test_failure_leaves_no_partial_file(capture, tmp_path, monkeypatch):
    def rename_all_but_metadata(source, target):
        if target.suffix == ".sigmf-meta":
            raise OSError("no space left")
        return os.rename(source, target)  # noqa: PTH104

    monkeypatch.setattr(Path, "rename", rename_all_but_metadata)
    with pytest.raises(OSError, match="no space"):
        extract_capture(capture, output=tmp_path / "signals", audio=True)
    assert not (tmp_path / "signals").exists()


def test_signals_before_a_nan_are_extracted(capture, tmp_path):
    samples = np.fromfile(capture.with_suffix(".sigmf-data"), "<i2").astype(np.float32)
    samples[-20] = np.nan
    samples.tofile(path := tmp_path / "b.cf32")
    with pytest.raises(radjax.InputError, match="sample 199990 is NaN"):
        extract_capture(path, output=tmp_path / "signals")
    assert len(list((tmp_path / "signals").glob("*.sigmf-meta"))) == 2


def test_family_selects_signals_and_a_label_cannot_leave_the_directory(capture, tmp_path):
    [am] = extract_capture(capture, family="am")
    assert am.result.label == "AM-DSB"
    extractions = extract_capture(capture, ("../a/b", "c\n" * 200), output=tmp_path / "signals")
    assert {each.path.parent for each in extractions} == {tmp_path / "signals"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--output is missing"),
        (["--output=a.npy"], "must be a directory"),
        (["--output=out", "--family=QPSK"], "use AM, ASK, CHIRP"),
        (["--output=out", "--audio"], "needs the sample rate"),
    ],
)
def test_invalid_flags_are_refused(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", generate_complex_noise(np.random.default_rng(0), 1000))
    assert main(["extract", "a.npy", *flags]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
