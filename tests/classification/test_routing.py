"""Tests label families and the combination of router and pulse model scores."""

from types import SimpleNamespace

import numpy as np

from benchmarks.scenes import generate_complex_noise, generate_radio_burst
from radjax import registry
from radjax.classification import evidence, routing
from radjax.classification.families import get_families
from radjax.signals.sweeps import LinearSweep

ROUTER_CLASSES = ("BPSK", "unknown", "pulse", "noise")
PULSE_CLASSES = ("LFM", "BPSK", "unknown", "noise")


def make_excerpts(**overrides):
    defaults = {
        "raw_samples": np.ones(99),
        "baseband": (),
        "is_steady_line": False,
        "is_under_noise": False,
    }
    return SimpleNamespace(**defaults | {"is_strong": False, "was_detected": True} | overrides)


def make_columns(labels):
    return evidence.Columns(labels, get_families(labels))


def test_get_families_returns_registered_family_or_label(isolated_registries):
    registry.waveforms.register("RAMP", family="CHIRP")(LinearSweep)
    registry.waveforms.register("SLOPE")(LinearSweep)
    labels = ("scf", "T3", "GFSK", "OOK", "BPSK+NLFM", "LFM+RAMP", "SLOPE", "my radar", "noise")
    expected = ("CW", "PSK", "FSK", "ASK", "CHIRP+PSK", "CHIRP+CHIRP", "SLOPE", "my radar", "noise")
    assert get_families(labels) == expected


def test_joint_scores_distribute_pulse_probability_and_exclude_noise_if_strong():
    inputs = [
        make_excerpts(raw_samples=np.full(99, i), is_strong=i == 1, was_detected=i > 0)
        for i in range(4)
    ]
    scores = np.array([[0.3, 0, 0.5, 0.2], [0.3, 0, 0.5, 0.2], [0.995, 0, 0.005, 0], [0, 0, 0, 1]])

    def score_pulses(pulses):
        assert [pulse[0] for pulse in pulses] == [0, 1, 3]
        return np.tile([0.4, 0.4, 0, 0.2], (3, 1))

    labels = routing.merge_classes(ROUTER_CLASSES, PULSE_CLASSES)
    assert labels == ("BPSK", "unknown", "noise", "LFM")
    joint = routing.compute_joint_scores(
        inputs, scores, make_columns(labels), ROUTER_CLASSES, PULSE_CLASSES, score_pulses
    )
    expected = [[0.5, 0, 0.3, 0.2], [0.5, 0.3, 0, 0.2], [0.995, 0.005, 0, 0], [0.4, 0, 0.2, 0.4]]
    np.testing.assert_allclose(joint, expected, atol=1e-6)


def test_evidence_caps_digital_confidence_without_symbol_clock():
    rng, kinds = np.random.default_rng(0), ("2FSK", "4FSK", "QPSK", "OOK", "FM", "AM", "FM")
    signals = [generate_radio_burst(rng, kind, 6000, 0.3) for kind in kinds]
    signals = [x / x.std() + 0.2 * generate_complex_noise(rng, 6000) for x in signals]
    inputs = [SimpleNamespace(baseband=x) for x in (*signals[:-1], signals[-1][:500])]
    joint = np.tile([1.0, 0.0], (len(kinds), 1))
    evidence.doubt_missing_clocks(inputs, joint, make_columns(["2FSK", "unknown"]))
    np.testing.assert_allclose(joint[:, 0], [1, 1, 1, 1, 0.8, 0.8, 1])
    np.testing.assert_allclose(joint.sum(1), 1)


def test_evidence_caps_ofdm_confidence_without_cyclic_prefix():
    rng = np.random.default_rng(0)
    signals = [
        generate_radio_burst(rng, "OFDM", 20_000, 0.3),
        generate_complex_noise(rng, 20_000),
        generate_complex_noise(rng, 100),
    ]
    joint = np.tile([0.95, 0.05], (3, 1))
    inputs = [SimpleNamespace(baseband=x) for x in signals]
    evidence.doubt_missing_prefixes(inputs, joint, make_columns(["OFDM", "unknown"]))
    np.testing.assert_allclose(joint, [[0.95, 0.05], [0.8, 0.2], [0.8, 0.2]])


def test_joint_scores_route_only_pulsed_carrier_below_noise():
    inputs = [
        make_excerpts(is_under_noise=True),
        make_excerpts(),
        make_excerpts(is_under_noise=True, is_steady_line=True),
    ]
    router, pulses = ("SCF", "unknown", "pulse", "noise"), ("SCF", "SCF+LFM")
    scores = np.tile([1.0, 0, 0, 0], (3, 1))
    labels, pulse_scores = routing.merge_classes(router, pulses), np.array([[0.0, 1]])
    joint = routing.compute_joint_scores(
        inputs, scores, make_columns(labels), router, pulses, lambda _: pulse_scores
    )
    assert [labels[i] for i in joint.argmax(1)] == ["SCF+LFM", "SCF", "SCF"]


def test_evidence_caps_short_signal_and_excludes_noise_at_low_kurtosis():
    columns, rng = make_columns(["BPSK", "unknown", "noise"]), np.random.default_rng(0)
    joint = np.tile([1.0, 0, 0], (2, 1))
    evidence.doubt_brief_signals(
        [make_excerpts(raw_samples=np.ones(n)) for n in (20, 40)], joint, columns
    )
    np.testing.assert_allclose(joint[:, 0], [0.8, 1])

    white_qam = rng.choice([-3, -1, 1, 3], (2000, 2)) @ [1, 1j]
    joint = np.tile([0.0, 0, 1], (2, 1))
    inputs = [make_excerpts(baseband=z) for z in (white_qam, generate_complex_noise(rng, 2000))]
    evidence.rule_out_noise(inputs, joint, columns)
    np.testing.assert_allclose(joint[:, 2], [0, 1])
