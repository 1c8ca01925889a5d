"""Tests that a gain-dependent front end receives the same scale on every code path."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import radjax
from radjax import config, registry
from radjax.dsp.padding import stack_zero_padded


class LevelRecorder:
    """A front end that records the power and peak of a pulse, and returns its I and Q."""

    widths = (256,)
    levels = []  # noqa: RUF012

    def __call__(self, signal, length):
        power, peak = (abs(signal) ** 2).sum(1) / length, abs(signal).max(1)
        if self.levels is not None:
            jax.debug.callback(
                lambda *values: self.levels.append(np.ravel(values)), power[0], peak[0]
            )
        return jnp.stack([signal.real, signal.imag], -1)


@pytest.fixture
def model_directory(tiny_config, tmp_path, monkeypatch):
    registry.frontends.names()
    monkeypatch.setitem(registry.frontends._factories, "level", LevelRecorder)
    monkeypatch.setattr(LevelRecorder, "levels", [])
    overrides = {"frontend": {"name": "level"}, "model": {"name": "dnn"}, "train.steps": 5}
    return radjax.train(config.load(tiny_config, overrides), tmp_path / "run").model


PULSE = 1e-6 * np.cos(np.arange(220) ** 1.3) * np.linspace(0, 1, 220) ** 4


def test_frontend_receives_unit_power_in_train_evaluate_classify_and_export(
    model_directory, tmp_path, monkeypatch
):
    np.savez(tmp_path / "a.npz", signal=[PULSE, 1e9 * PULSE], label=["SCF", "LFM"])
    radjax.evaluate(model_directory, tmp_path / "a.npz")
    model = radjax.load(model_directory)
    [scores] = model.scores(PULSE)
    assert len(LevelRecorder.levels) > 4
    np.testing.assert_allclose([power for power, _ in LevelRecorder.levels], 1, rtol=1e-4)

    monkeypatch.setattr(LevelRecorder, "levels", None)  # An export cannot contain a callback.
    exported = radjax.export(model_directory, tmp_path / "a.jax").call(
        *stack_zero_padded([PULSE], 256, np.float32)
    )
    np.testing.assert_allclose([exported[name][0] for name in model.classes], scores, atol=1e-5)


@pytest.mark.parametrize(
    ("data", "unit_index"),
    [
        ({"name": "radar_pulses"}, 0),
        ({"path": "a.npz", "augment": {"tilt": {"share": 0.5}}}, 0),
        ({"path": "a.npz", "augment": {"tilt": {"share": 0.0}}}, 1),
    ],
)
def test_load_infers_training_scale_of_format_2_model(model_directory, data, unit_index):
    description = json.loads((model_directory / "model.json").read_text())
    del description["scale"]
    (model_directory / "model.json").write_text(
        json.dumps(description | {"format": 2, "data": data})
    )
    radjax.load(model_directory).classify(PULSE)
    assert LevelRecorder.levels[-1][unit_index] == pytest.approx(1)
    assert LevelRecorder.levels[-1][1 - unit_index] != pytest.approx(1, abs=0.5)
