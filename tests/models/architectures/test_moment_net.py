import jax
import numpy as np

import radjax
from radjax.models.moments import compute_moment_features


def test_moment_features_of_tone_match_closed_forms():
    u = np.exp(0.1j * np.arange(96, dtype=np.float32))[None]
    features = np.array(jax.jit(compute_moment_features, static_argnums=1)(u, (0.15,)))[0, 30:-30]
    filtered, doubled_phase, quadrupled_phase, lag_product = (
        features[:, :8:2] + 1j * features[:, 1:8:2]
    ).T
    for order, actual in {1: filtered, 2: doubled_phase, 4: quadrupled_phase}.items():
        np.testing.assert_allclose(actual, u[0, 30:-30] ** order, atol=0.01)
    np.testing.assert_allclose(lag_product, np.exp(0.2j), atol=0.01)


def test_moment_net_separates_sidebands_despite_augmentation(tmp_path):
    rng, n = np.random.default_rng(0), np.arange(16)
    frequency = rng.uniform(0.3, 0.6, (200, 1)) * np.resize([1, -1], (200, 1))
    signal = np.exp(1j * (frequency * n + rng.uniform(0, 7, (200, 1))))
    np.savez(tmp_path / "mine.npz", signal=signal, label=["USB", "LSB"] * 100)
    model = {"name": "moment_net", "cutoffs": (1.0,), "stages": ((8, ()),), "hidden": 32}
    overrides = {"data.path": tmp_path / "mine.npz", "model": model, "optimizer.name": "adam"}
    overrides |= {"train.steps": 200, "train.batch_size": 32, "train.learning_rate": 0.01}
    assert radjax.train("radioml", tmp_path / "run", overrides).test["accuracy"] == 1
