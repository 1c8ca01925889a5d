"""Trains a model of standard Flax layers in radjax's loop and in a minimal jitted loop.

Both use Adam and the same frames in memory. Only radjax's loop also normalises the frames and logs
metrics. This module is also the config file for radjax's loop.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from benchmarks import radjax_workloads
from benchmarks.worker import Conditions, measure_rates
from radjax import config, registry

FRAME_COUNT, FRAME_LENGTH, CLASS_COUNT = 8192, 128, 11
STEPS_PER_CALL = 8  # The manual loop runs this many steps between synchronisations with the device.


class PlainCnn(nn.Module):
    outputs: int
    dtype: str

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        for filters in (32, 64, 64, 128):
            x = nn.Conv(filters, (7,), dtype=self.dtype)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not train, dtype=self.dtype)(x))
        return nn.Dense(self.outputs, name="head")(x.mean(1))


def get_config() -> ConfigDict:
    registry.models.register("plain_cnn")(PlainCnn)
    return config.load("ascldnn", {"model": {"name": "plain_cnn"}, "train.epochs": 10**4})


def measure_radjax_loop(conditions: Conditions, log_every: int) -> Iterator[float]:
    signal, label = _generate_frames()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "frames.npz")
        np.savez(path, signal=signal, label=label)
        yield from radjax_workloads.measure_training(
            conditions, __file__, log_every, f"--config.data.path={path}"
        )


def measure_manual_loop(conditions: Conditions) -> Iterator[float]:
    model, optimizer = PlainCnn(CLASS_COUNT, conditions.dtype), optax.adam(1e-3)

    def compute_loss(params: Any, statistics: Any, x: jax.Array, label: jax.Array) -> Any:
        variables = {"params": params, **statistics}
        logits, statistics = model.apply(variables, x, train=True, mutable="batch_stats")
        return optax.softmax_cross_entropy_with_integer_labels(logits, label).mean(), statistics

    @partial(jax.jit, donate_argnums=0)
    def train_step(state: tuple, x: jax.Array, label: jax.Array) -> tuple:
        params, statistics, optimizer_state = state
        grads, statistics = jax.grad(compute_loss, has_aux=True)(params, statistics, x, label)
        updates, optimizer_state = optimizer.update(grads, optimizer_state)
        return optax.apply_updates(params, updates), statistics, optimizer_state

    signal, label = _generate_frames()
    statistics = dict(model.init(jax.random.key(0), signal[:1], train=False))
    params = statistics.pop("params")
    state = params, statistics, optimizer.init(params)
    batches = cycle(
        np.random.default_rng(0).permutation(FRAME_COUNT).reshape(-1, conditions.batch_size)
    )

    def run_workload() -> None:
        nonlocal state
        for _ in range(STEPS_PER_CALL):
            indices = next(batches)
            state = train_step(state, signal[indices], label[indices])
        jax.block_until_ready(state)

    return measure_rates(run_workload, STEPS_PER_CALL * conditions.batch_size, conditions.seconds)


def _generate_frames() -> tuple[np.ndarray, np.ndarray]:
    signal = np.random.default_rng(0).standard_normal((FRAME_COUNT, FRAME_LENGTH, 2), np.float32)
    return signal, np.arange(FRAME_COUNT) % CLASS_COUNT
