"""The shipped models, scored again on pulses of a seed that no training or choice has seen."""

import shutil

import jax
import numpy as np
import pytest

import radjax
from benchmarks.bursts import DIGITAL_MODULATIONS, generate_burst_capture
from benchmarks.scenes import cis, generate_complex_noise, generate_radio_burst
from radjax import config
from radjax.classification import model_storage
from radjax.classification.classifier import load_shipped
from radjax.training.experiment import transfer_weights

FRESH = {"data.seed": 20_270_102}


@pytest.mark.parametrize(
    ("name", "max_weight_count"),
    [
        ("auto", 400_000),
        ("dual_component", 770_000),
        ("radar", 1.2e6),
        ("radar_short", 1e6),
        ("comms", 400_000),
    ],
)
def test_a_shipped_model_is_small_and_is_its_configs(name, max_weight_count):
    model, settings = radjax.load(name), config.load(name).to_dict()
    assert sum(weight.size for weight in jax.tree.leaves(model.variables)) <= max_weight_count
    assert (
        sum(path.stat().st_size for path in model_storage.find_model_directory(name).iterdir())
        < 5e6
    )
    assert model.network.settings == {key: settings[key] for key in ("frontend", "model")}
    assert model.data == settings["data"]


def test_dual_component_keeps_its_score():
    measures = radjax.evaluate("dual_component", count=1408, overrides=FRESH)
    assert measures["accuracy"] > 0.983
    assert measures["by_snr"]["-14"] > 0.92
    assert measures["calibration_error"] < 0.02


def test_radar_keeps_its_score():
    measures = radjax.evaluate("radar", count=382, overrides=FRESH)
    assert measures["accuracy"] > 0.97
    assert measures["calibration_error"] < 0.05


def test_radar_names_pulses_that_its_simulator_did_not_make():
    def generate_barker(length):
        n = np.arange(length)
        return np.array([1, 1, 1, -1, -1, 1, -1])[7 * n // length] * np.cos(2.1 * n)

    n, noise = np.arange(3000), np.random.default_rng(0).normal(size=3000)
    sweep = np.exp(1j * (-n + 1e-4 * n**2))
    pulses = {
        "LFM": 1e-9 * sweep,
        "BPSK": generate_barker(140),
        "LFM+BPSK": sweep.real + generate_barker(3000),
        "noise": noise,
    }
    model = radjax.load("radar")
    assert [p.label for p in model.classify(list(pulses.values()))] == list(pulses)
    assert model.classify(generate_barker(200_000))[0].label == "BPSK"


def test_auto_passes_a_pulse_to_the_cheapest_model_that_takes_it():
    rng = np.random.default_rng(0)
    pulses = [
        cis(0.15 * np.arange(n) ** 2 / n) + 0.3 * generate_complex_noise(rng, n)
        for n in (1024, 1025, 200)
    ]
    auto, short, usual = map(load_shipped, ("auto", "radar_short", "radar"))
    labels = ("LFM", "NLFM", "LFM+LFM", "P4")  # which only the models of pulses give
    for pulse, scores, model in zip(
        pulses, auto.scores(pulses), (short, usual, short), strict=True
    ):
        given = scores[[auto.classes.index(label) for label in labels]]
        expected = model.scores(pulse)[0, [model.classes.index(label) for label in labels]]
        np.testing.assert_allclose(given / given.sum(), expected / expected.sum(), rtol=1e-3)
    assert [each.label for each in auto.classify(pulses)] == ["LFM"] * 3


@pytest.mark.parametrize("change", [("pulse_model", "radar_short"), ("short_pulse_model", "comms")])
def test_a_router_needs_models_that_name_every_pulse_alike(change):
    key, name = change
    with pytest.raises(radjax.InputError, match=f"data.{key} must be"):
        radjax.dataset("auto", overrides={f"data.{key}": name})


def test_comms_keeps_its_score():
    measures = radjax.evaluate("comms", count=1100, overrides=FRESH)
    assert measures["accuracy"] > 0.61
    assert measures["high_snr_accuracy"] > 0.90


def test_comms_names_bursts_that_its_simulator_did_not_make(tmp_path):
    rng = np.random.default_rng(0)
    np.concatenate(
        [generate_burst_capture(rng, label, 15)[0] for label in DIGITAL_MODULATIONS]
    ).tofile(tmp_path / "all.cf32")
    found = radjax.classify(tmp_path / "all.cf32", model="comms")
    assert tuple(burst.label for burst in found) == DIGITAL_MODULATIONS


def test_comms_does_not_name_what_is_outside_its_classes():
    rng, kinds = np.random.default_rng(0), ("OOK", "4FSK", "OFDM", "CSS", "FMCW")
    bursts = [
        generate_radio_burst(rng, kind, 20_000, 0.1) + 0.1 * generate_complex_noise(rng, 20_000)
        for kind in kinds
    ]
    model = radjax.load("comms")
    assert [p.label for p in model.classify(bursts)] == ["unknown"] * len(kinds)
    assert model.scores(bursts).shape == (len(kinds), 11)


def test_comms_names_a_third_partys_burst_beside_a_tone(shared, tmp_path):
    shutil.copy(shared / "formats" / "bpsk_01.sigmf-data", tmp_path / "bare.cf32")
    tone, burst = radjax.classify(tmp_path / "bare.cf32", model="comms", sample_rate=1.024e6)
    assert tone.bandwidth_hz < 1e3
    assert (burst.label, burst.frequency_hz) == ("BPSK", pytest.approx(-280e3, abs=3e3))


def test_fine_tuning_starts_from_what_radar_knows(tmp_path):
    """Three steps could not learn these classes, so the shipped weights and head carried over."""
    n, rng = np.arange(300), np.random.default_rng(0)
    sweeps = {"scf": 0, "LFM": 4e-4}
    signal = [np.exp(1j * (rng.uniform(-2, 2) * n + k * n**2)) for k in [*sweeps.values()] * 20]
    np.savez(tmp_path / "mine.npz", signal=signal, label=[*sweeps] * 20)
    overrides = {"data.path": tmp_path / "mine.npz", "train.steps": 3, "train.batch_size": 4}
    result = radjax.train("own_data", tmp_path / "run", overrides)
    assert result.test["by_class"] == {"SCF": 1, "LFM": 1}
    assert result.test["loss"] < 0.5
    assert radjax.evaluate(result.model) == result.test

    np.savez(tmp_path / "mine.npz", signal=signal[::-1], label=([*sweeps] * 20)[::-1])
    with pytest.raises(radjax.InputError, match="training rows could be scored"):
        radjax.evaluate(result.model)


def test_fine_tuning_for_radio_starts_from_what_auto_knows(tmp_path):
    rng, kinds = np.random.default_rng(0), ["ook", "CSS"] * 10
    signal = [
        generate_radio_burst(rng, kind.upper(), 30_000, rng.uniform(0.03, 0.2))
        * cis(rng.uniform(-0.3, 0.3) * np.arange(30_000))
        + 0.1 * generate_complex_noise(rng, 30_000)
        for kind in kinds
    ]
    overrides = {"train.steps": 2, "train.batch_size": 4, "optimizer": {"name": "adam"}}
    data = {"signal": np.array(signal), "label": kinds}
    result = radjax.train("own_radio", tmp_path, overrides, data=data)
    assert result.test["by_class"] == {"OOK": 1, "CSS": 1}
    model = radjax.load(result.model)
    assert [p.family for p in model.classify([signal[0].real, signal[1][:9000]])] == ["ASK", "CSS"]


def test_weights_of_another_architecture_are_refused():
    with pytest.raises(radjax.InputError, match="another architecture"):
        transfer_weights(radjax.load("dual_component"), radjax.load("radar").network, {})
