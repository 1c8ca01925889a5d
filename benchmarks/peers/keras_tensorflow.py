"""CNN&Transformer in Keras on TensorFlow, the framework that the radar paper used."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from benchmarks.worker import Conditions, generate_inputs, measure_rates


class ClassToken(layers.Layer):
    def build(self, shape: tuple[int, ...]) -> None:
        self.token = self.add_weight(shape=(1, 1, shape[-1]), initializer="random_normal")

    def call(self, x: Any) -> Any:
        return ops.concatenate([ops.tile(self.token, (ops.shape(x)[0], 1, 1)), x], axis=1)


def _project_heads(x: Any, projection_count: int) -> Any:
    projected = layers.Dense(128 * projection_count, use_bias=False)(x)
    return ops.unstack(layers.Reshape((129, projection_count, 8, 16))(projected), axis=2)


def build_cnn_transformer(dtype: str) -> keras.Model:
    keras.config.set_dtype_policy("mixed_bfloat16" if dtype == "bfloat16" else dtype)
    spectra = keras.Input((32768,))
    x = layers.Reshape((-1, 1))(spectra)
    for filters in (16, 32, 64, 128):
        x = layers.Conv1D(filters, 16, strides=4, padding="same", activation="relu")(x)
        x = layers.BatchNormalization()(x)
    z = ClassToken()(x)
    for row_count in (129, 129, 129, 1):  # The last encoder computes only the class token's row.
        x = layers.LayerNormalization()(z)
        if row_count == 1:
            z, q = z[:, :1], layers.Reshape((1, 8, 16))(layers.Dense(128, use_bias=False)(x[:, :1]))
            k, v = _project_heads(x, 2)
        else:
            q, k, v = _project_heads(x, 3)
        z += layers.Reshape((row_count, 128))(ops.dot_product_attention(q, k, v))
        z += layers.Dense(128)(layers.Dense(384, "relu")(layers.LayerNormalization()(z)))
    return keras.Model(spectra, layers.Dense(9, "sigmoid", dtype="float32")(z[:, 0]))


def measure_training(conditions: Conditions) -> Iterator[float]:
    """Returns the rates of training on precomputed spectra in memory."""
    model, rng = build_cnn_transformer(conditions.dtype), np.random.default_rng(0)
    model.compile("adam", "binary_crossentropy")
    spectra = rng.random((conditions.batch_size, 32768), np.float32)
    labels = rng.random((conditions.batch_size, 9), np.float32).round()
    return measure_rates(
        lambda: model.train_on_batch(spectra, labels), conditions.batch_size, conditions.seconds
    )


def measure_inference(conditions: Conditions) -> Iterator[float]:
    """Returns the rates of inference from samples to probabilities.

    It uses `predict_on_batch`, which avoids the set-up cost of each `predict` call.
    """
    model, pulses = build_cnn_transformer(conditions.dtype), generate_inputs(conditions.batch_size)

    def predict_probabilities(batch: np.ndarray) -> np.ndarray:
        half_spectrum = np.abs(np.fft.rfft(batch, 32768))
        half_spectrum /= half_spectrum.max(-1, keepdims=True)
        return model.predict_on_batch(np.hstack([half_spectrum, half_spectrum[:, -2:0:-1]]))

    batches = np.split(pulses, len(pulses) // conditions.batch_size)
    return measure_rates(
        lambda: [predict_probabilities(batch) for batch in batches], len(pulses), conditions.seconds
    )
