"""The power, the in-band SNR and the time of a result, and the two ranges."""

import hashlib
import json
import os
import threading
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.io import wavfile

import radjax
from benchmarks.bands import BAND_PLANS
from benchmarks.scenes import cis, generate_complex_noise, generate_radio_burst
from radjax.readers.clock import StreamClock, Timestamp
from tests.stub_models import EnvelopeClassifier, build_steady_detector

MODEL, RATE = EnvelopeClassifier(("LFM", "LFM")), 1e6


def generate_pulses(starts, length, amplitude=0.25):
    """Returns sweeps from 0.1 to 0.2, 30 dB above the noise in that band."""
    samples = 0.1 * amplitude * generate_complex_noise(np.random.default_rng(0), length)
    for start in starts:
        samples[start : start + 4000] += amplitude * cis(np.cumsum(np.linspace(0.1, 0.2, 4000)))
    return samples


@pytest.mark.parametrize("detector", [None, "detector"])
@pytest.mark.parametrize("length", [12_000, 60_000])
@pytest.mark.parametrize(
    ("suffix", "dtype", "full_scale"),
    [("cs16", "<i2", 2**15), ("cs32", "<i4", 2**31), ("cf32", "<f4", 1), ("wav", "<i2", 2**15)],
)
def test_power_and_band_snr_are_within_1_db(tmp_path, suffix, dtype, full_scale, length, detector):
    samples, path = full_scale * generate_pulses([5000], length), tmp_path / f"a.{suffix}"
    if suffix == "wav":  # A real sine of the same peak has the same level.
        wavfile.write(path, 48_000, samples.real.astype(dtype))
    else:
        samples.view(float).astype(dtype).tofile(path)
    result = max(radjax.classify(path, model=MODEL, detector=detector), key=lambda r: r.length)
    assert result.power_dbfs == pytest.approx(20 * np.log10(0.25), abs=0.3)
    assert result.band_snr_db == pytest.approx(30 - 3 * (suffix == "wav"), abs=1)


def test_array_has_no_full_scale():
    [result] = radjax.classify(generate_pulses([5000], 60_000), model=MODEL)
    assert (result.power_dbfs, result.datetime) == (None, None)


def test_bandwidth_of_am_includes_its_sidebands():
    detector = build_steady_detector([(0.1, 0.002)])
    rng, length, width = np.random.default_rng(0), 2**18, 0.0025
    am = BAND_PLANS["airband"].modulators["AM"](rng, length, width)
    am = 1 + 0.3 * (am - 1)  # The carrier has 99 % of the power.
    samples = generate_complex_noise(rng, length) + 5 * am * cis(0.1 * np.arange(length))
    [result] = radjax.classify(samples, model=EnvelopeClassifier(["AM-DSB"] * 2), detector=detector)
    assert result.bandwidth == pytest.approx(0.85 * width, rel=0.2)
    assert result.frequency == pytest.approx(0.1, abs=1e-5)


@pytest.fixture
def capture(tmp_path):
    data = generate_pulses([50_000, 250_000, 450_000], 500_000).astype(np.complex64).tobytes()
    (tmp_path / "a.sigmf-data").write_bytes(data)
    fields = {"core:datatype": "cf32_le", "core:sample_rate": RATE}
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e8, "core:datetime": "2026-03-01T12:00:00Z"},
        {
            "core:sample_start": 400_000,
            "core:frequency": 2e8,
            "core:datetime": "2026-03-01T14:00:00+01:00",
        },
    ]
    fields["core:sha512"] = hashlib.sha512(data).hexdigest()
    (path := tmp_path / "a.sigmf-meta").write_text(
        json.dumps({"global": fields, "captures": captures})
    )
    return path


def test_datetime_follows_each_capture(capture):
    times = [result.datetime[:23] for result in radjax.classify(capture, model=MODEL)]
    assert times == [
        f"2026-03-01T{time}" for time in ("12:00:00.050", "12:00:00.250", "13:00:00.050")
    ]


@pytest.mark.parametrize(
    ("name", "is_utc"),
    [
        ("SDRSharp_20260301_120005Z_14053kHz_IQ.wav", True),
        ("gqrx_20260301_120005_100000000_2400000_fc.raw", True),
        ("2026-03-01_12-00-05_2400000SPS_100000000Hz.cf32", True),
        ("local_20260301_120005.cf32", False),
        ("20261341_120005Z.cf32", False),
    ],
)
def test_file_name_gives_a_time_only_if_it_is_utc(name, is_utc):
    expected = Timestamp(datetime(2026, 3, 1, 12, 0, 5, tzinfo=UTC))
    assert Timestamp.from_file_name(name) == (expected if is_utc else None)


def test_stream_clock_follows_dropped_samples_and_rejects_a_replay(monkeypatch):
    def get_times(arrivals_s):
        clock, arrivals = StreamClock(), iter(arrivals_s)
        with monkeypatch.context() as patch:
            patch.setattr("time.time", lambda: 2e9 + next(arrivals))
            list(clock.observe_blocks([np.zeros(100)] * len(arrivals_s), 100))
        times = [clock.get_datetime(100 * index, 100) for index in range(len(arrivals_s))]
        return [time and time.timestamp() - 2e9 for time in times]

    assert get_times([1, 2.3, 13, 14.1]) == [0, 1, 12, 13]
    assert get_times([1] * 8) == [None] * 8


def test_live_stream_is_dated_by_its_arrival(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = generate_pulses([5000], 60_000).astype(np.complex64).tobytes()
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    before = datetime.now(UTC)
    [result] = radjax.classify(pipe, model=MODEL, datatype="cf32_le", sample_rate=RATE)
    assert -0.1 < (datetime.fromisoformat(result.datetime) - before).total_seconds() < 10


def test_time_range_keeps_positions_and_reads_nothing_else(capture):
    expected = radjax.classify(capture, model=MODEL)[1:]
    samples = np.fromfile(data_path := capture.with_suffix(".sigmf-data"), np.complex64)
    samples[1000] = np.nan  # Reading this, or verifying the checksum, would be an error.
    samples.tofile(data_path)
    results = radjax.classify(capture, model=MODEL, time_range=(0.2, None))
    for name in ("start", "start_s", "datetime"):
        assert [getattr(each, name) for each in results] == [
            getattr(each, name) for each in expected
        ]
    [result] = radjax.classify(samples, model=MODEL, sample_rate=RATE, time_range="0.2,0.3")
    assert result.start == expected[0].start


def test_frequency_range_skips_captures_and_keeps_measurements(capture):
    expected = radjax.classify(capture, model=MODEL)[2]
    [result] = radjax.classify(capture, model=MODEL, frequency_range=(200.09e6, 200.21e6))
    assert (result.start, result.length) == pytest.approx((expected.start, expected.length), abs=10)
    assert result.frequency_hz == pytest.approx(expected.frequency_hz, abs=500)
    for name in ("power_dbfs", "snr_db", "band_snr_db"):
        assert getattr(result, name) == pytest.approx(getattr(expected, name), abs=1)


@pytest.mark.parametrize("is_real", [False, True])
def test_frequency_range_resolves_channels_that_the_full_band_cannot(is_real):
    time, frequencies = np.arange(2**21), [0.2, 0.2002, 0.2004]
    samples = generate_complex_noise(np.random.default_rng(0), len(time))
    for seed, frequency in enumerate((*frequencies, 0.23)):
        qpsk = generate_radio_burst(np.random.default_rng(seed), "QPSK", len(time), 1e-4)
        samples += 0.2 * qpsk / qpsk.std() * cis(frequency * time)
    rows = radjax.survey(
        samples.real if is_real else samples,
        model=MODEL,
        sample_rate=RATE,
        frequency_range=(190e3, 210e3),
    )
    assert [row.frequency for row in rows] == pytest.approx(frequencies, abs=2e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"time_range": "3"}, "two ascending numbers"),
        ({"time_range": (2, 1)}, "two ascending numbers"),
        ({"frequency_range": "nan,1"}, "two ascending numbers"),
        ({"time_range": (0, 1)}, "needs --sample_rate"),
        ({"frequency_range": (0, 1)}, "needs --sample_rate"),
        ({"time_range": (2, 3), "sample_rate": 1000}, "the recording ends at 1 s"),
        ({"frequency_range": (0, 9), "sample_rate": 10, "frequency": 100}, "95 to 105 Hz"),
    ],
)
def test_invalid_range_is_refused(flags, message):
    with pytest.raises(radjax.InputError, match=message):
        radjax.classify(generate_pulses([], 1000), model=MODEL, **flags)
