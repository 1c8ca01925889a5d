"""Tests the shipped `auto` model on independently generated, simulated and recorded signals."""

import os
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

import radjax
from benchmarks import families
from benchmarks.scenes import (
    cis,
    generate_complex_noise,
    generate_radar_pulse,
    generate_radio_burst,
)
from radjax.classification.families import get_families
from radjax.dsp.excerpt import DETAIL_LENGTH, TARGET_BANDWIDTH, SignalBand, estimate_signal_band


@pytest.fixture(scope="module")
def auto():
    return radjax.load("auto")


def add_carrier_and_noise(rng, x, centre=0.2):
    x = x / np.sqrt(np.mean(abs(x) ** 2))
    return x * cis(centre * np.arange(len(x))) + 0.3 * generate_complex_noise(rng, len(x))


def test_auto_predicts_family_of_real_and_iq_radio_signals(auto):
    rng, kinds = np.random.default_rng(0), ("OOK", "4FSK", "QPSK", "QAM16", "OFDM", "CSS", "FMCW")
    bursts = [
        add_carrier_and_noise(rng, generate_radio_burst(rng, kind, 40_000, 0.08)) for kind in kinds
    ]
    predictions = auto.classify([*bursts, *(1e-9 * burst.real for burst in bursts)])
    assert tuple(p.family for p in predictions) == 2 * get_families(kinds)
    assert all(p.confidence <= p.family_confidence <= 1 for p in predictions)


def test_auto_routes_pulses_to_radar_model(auto):
    rng = np.random.default_rng(0)
    sweep, hops = (generate_radar_pulse(rng, kind, 3000, 0.1) for kind in ("SFM", "BFSK"))
    pulses = [
        add_carrier_and_noise(rng, sweep),
        add_carrier_and_noise(rng, hops + sweep * cis(-0.3 * np.arange(3000))),
    ]
    assert [(p.label, p.family) for p in auto.classify(pulses)] == [
        ("SFM", "CHIRP"),
        ("SFM+BFSK", "CHIRP+FSK"),
    ]
    np.testing.assert_allclose(auto.scores(pulses).sum(1), 1, atol=1e-4)
    assert "pulse" not in auto.classes
    assert [auto.has_shortened(50_000, label) for label in ("SFM", "OOK")] == [True, False]


def test_auto_labels_noise_unknown_only_with_high_snr_hint(auto):
    samples = generate_complex_noise(np.random.default_rng(0), 3000)
    hints = (None, SignalBand(0, TARGET_BANDWIDTH, 20))
    without_hint, with_hint = auto.predict(
        [auto.limits.prepare_segments(samples, "the signal", hint) for hint in hints]
    )
    assert (without_hint.label, with_hint.label) == ("noise", "unknown")


def test_auto_predicts_family_of_drifting_carrier_speech_and_ofdm(auto):
    rng, n = np.random.default_rng(0), np.arange(100_000)
    speech = np.convolve(rng.normal(size=len(n)), np.hanning(40) / 4, "same") * (n % 25_000 < 8000)
    symbols = np.fft.ifft(1j ** rng.integers(4, size=(20, 2048)), 4096) * 90
    signals = {
        "CW": cis(3e-4 * n**2 / len(n)),
        "AM": 1 + 0.3 * speech,
        "OFDM": np.hstack([symbols[:, -512:], symbols]).ravel(),
    }
    for family, x in signals.items():
        samples = 10 * x * cis(-0.2 * n[: len(x)]) + generate_complex_noise(rng, len(x))
        assert [result.family for result in radjax.classify(samples, model=auto)] == [family]


def test_auto_pooled_confidence_is_below_max_excerpt_confidence(auto):
    rng = np.random.default_rng(1)
    excerpts = auto.limits.prepare_segments(
        add_carrier_and_noise(rng, generate_radio_burst(rng, "QAM16", 60_000, 0.3)), "the signal"
    )
    excerpt_scores = auto._compute_pooled_scores([[excerpt] for excerpt in excerpts])
    assert len(excerpt_scores) == 8
    assert auto.predict([excerpts])[0].confidence < excerpt_scores.max()


def test_auto_simulated_excerpts_are_centred_and_classified(auto):
    overrides = {"transmissions": ("CSS",), "waveforms": ("LFM",), "snr_db": (25,), "channel": {}}
    data = radjax.dataset("auto", {f"data.{key}": value for key, value in overrides.items()})
    batch = data[:32]
    names = np.array(data.classes)[batch.label]
    long_signals = np.array(batch.signal)[(names != "noise") & (batch.length > DETAIL_LENGTH)]
    bands = np.array(
        [band for x in long_signals if (band := estimate_signal_band(x[DETAIL_LENGTH:]))]
    )
    # A few signals fill the whole spectrum, so no band is found.
    assert len(bands) > 0.8 * len(long_signals)
    assert np.median(abs(bands[:, 0])) < 0.04
    assert np.median(bands[:, 1]) == pytest.approx(TARGET_BANDWIDTH, rel=0.35)
    scores = auto._compute_pooled_scores(
        [[x[:n]] for x, n in zip(*map(np.array, (batch.signal, batch.length)), strict=True)]
    )
    assert np.mean(np.array(auto.network.task.classes)[scores.argmax(-1).ravel()] == names) > 0.8


def test_auto_rejects_export_and_file_evaluation(tmp_path):
    with pytest.raises(radjax.InputError, match="export radar or comms"):
        radjax.export("auto", tmp_path / "auto.jax")
    with pytest.raises(radjax.InputError, match="classify --csv"):
        radjax.evaluate("auto", Path("rows.npz"))


@pytest.mark.parametrize(("name", "family"), [("102", "ASK"), ("054", "PSK")])
def test_auto_predicts_family_of_recordings(auto, shared, name, family):
    results = radjax.classify(shared / "air" / f"air_{name}.sigmf-meta", model=auto)
    assert families.select_dominant_family(results)[0] == family


@pytest.mark.parametrize("is_iq", [True, False])
def test_auto_classifies_sweep_of_over_a_million_samples(auto, is_iq):
    rng, u = np.random.default_rng(0), np.linspace(-1, 1, 1_500_000)
    x = add_carrier_and_noise(rng, cis(np.cumsum(0.15 * np.tan(1.3 * u) / np.tan(1.3))))
    assert auto.classify(x if is_iq else x.real)[0].family == "CHIRP"


def test_classify_compiles_all_widths_at_stream_start(auto, tmp_path):
    rng = np.random.default_rng(0)
    os.mkfifo(pipe := tmp_path / "idle.cf32")
    idle = generate_complex_noise(rng, 50_000).astype(np.complex64).tobytes()
    threading.Thread(target=pipe.write_bytes, args=[idle], daemon=True).start()
    assert radjax.classify(pipe, model=auto) == []
    pulses = [
        add_carrier_and_noise(rng, generate_radar_pulse(rng, "LFM", n, 0.2))
        for n in (400, 3000, 20_000)
    ]
    with jax.no_tracing(True):
        assert [p.label for p in auto.classify(pulses)] == ["LFM"] * 3
