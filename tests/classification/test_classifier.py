import json
import shutil
from unittest import mock

import numpy as np
import pytest

import radjax
from radjax import InputError, devices
from radjax.classification import inference
from radjax.classification.limits import Limits

n = np.arange(240)
NOISE = 0.1 * np.random.default_rng(0).normal(size=240)
TONE, SWEEP = np.cos(1.3 * n) + NOISE, np.cos(n + 0.002 * n**2) + NOISE


@pytest.fixture(scope="module")
def model(tiny_run):
    return radjax.load(tiny_run)


def test_classify_accepts_array_rows_or_list(model):
    assert [p.label for p in model.classify([TONE, SWEEP[:220]])] == ["SCF", "LFM"]
    expected = model.classify(TONE)[0]
    for pulses in (TONE.tolist(), TONE[:, None], np.tile(TONE, (37, 1)), [TONE] * 5):
        assert model.classify(pulses)[-1].confidence == pytest.approx(expected.confidence, abs=1e-5)
    assert expected.confidence > expected.runners_up[0][1] > expected.runners_up[1][1]
    assert model.classify([]) == []


@pytest.mark.parametrize("gain", [1e-200, 1e-3, -5, 1e200])
def test_scores_are_invariant_to_gain_and_padding(model, gain):
    scores = model.scores(np.pad(gain * SWEEP, (50, 5000)))
    np.testing.assert_allclose(scores, model.scores(SWEEP), atol=1e-5)


@pytest.mark.parametrize(
    ("pulse", "message"),
    [
        (np.r_[TONE, np.nan], "pulse 1 holds NaN"),
        (np.zeros(240), "all zeros"),
        (np.ones(257), "at most 256"),
        (np.ones(20), "or more"),
        (TONE + 1j, "trained on real"),
    ],
)
def test_classify_rejects_invalid_pulse(model, pulse, message):
    with pytest.raises(InputError, match=message):
        model.classify([TONE, pulse])


def test_load_rejects_corrupt_weights_and_newer_format(tiny_run, tmp_path):
    directory = shutil.copytree(tiny_run / "model", tmp_path / "model")
    (directory / "weights.safetensors").write_bytes(b"truncated")
    with pytest.raises(InputError, match="cannot be read as a model"):
        radjax.load(directory)
    (directory / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="model format 99"):
        radjax.load(directory)


def test_scores_preprocesses_only_invalid_rows_on_host(model, monkeypatch):
    host_rows, original = [], Limits.prepare_segments
    monkeypatch.setattr(
        Limits, "prepare_segments", lambda *args: host_rows.append(args[2]) or original(*args)
    )
    short = SWEEP[:220]
    rows = [np.pad(short, (0, 30)), np.pad(short, (30, 0)), 1e300 * np.pad(short, (0, 30))]
    scores = model.scores(np.array(rows))
    assert host_rows == ["pulse 1", "pulse 2"]
    np.testing.assert_allclose(scores, model.scores([short] * 3), atol=1e-5)
    with pytest.raises(InputError, match="pulse 0 has 20 samples"):
        model.scores(np.pad(short[:20], (0, 220)))


def test_scores_are_unchanged_with_accelerator_batching(model, tiny_run, monkeypatch):
    rows = np.array([TONE, SWEEP, 1e300 * SWEEP, np.pad(SWEEP[:220], (0, 20))] * 3)[:11]
    expected = model.scores(list(rows))
    monkeypatch.setattr(devices, "is_on_accelerator", lambda: True)
    monkeypatch.setattr(devices, "get_inference_batch_size", lambda: 4)
    pad_spy = mock.Mock(wraps=inference.stack_zero_padded)
    monkeypatch.setattr(inference, inference.stack_zero_padded.__name__, pad_spy)
    np.testing.assert_allclose(radjax.load(tiny_run).scores(rows), expected, atol=1e-5)
    assert pad_spy.call_count == 1  # Only the rows that overflow float32 are padded on the host.


def test_scores_are_unchanged_with_larger_batch_size(model, monkeypatch):
    # This is the batch size of a model with wide inputs.
    monkeypatch.setattr(model._score_inference, "_batch_size", devices.get_local_device_count())
    expected = model.scores([TONE, SWEEP])
    in_batches = mock.Mock(wraps=devices.iterate_batch_results)
    monkeypatch.setattr(devices, "iterate_batch_results", in_batches)
    np.testing.assert_allclose(
        model.scores([TONE, SWEEP] * 65), np.tile(expected, (65, 1)), atol=1e-5
    )
    assert in_batches.call_args.args[2] > devices.get_local_device_count()


def test_prediction_family_may_differ_from_family_of_label():
    model = radjax.load("comms")
    probabilities = {"BPSK": 0.4, "QAM16": 0.35, "QAM64": 0.25}
    [prediction] = model._build_predictions(
        np.array([[probabilities.get(c, 0) for c in model.classes]])
    )
    assert (prediction.label, prediction.family) == ("BPSK", "QAM")
    assert prediction.family_confidence == pytest.approx(0.6)
