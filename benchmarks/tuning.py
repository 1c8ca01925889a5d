"""Measures the speed-up of each optimised layer: `python -m benchmarks.tuning`, on one core.

It times a model's gradient unmodified, and with one optimisation at a time replaced by its
reference implementation.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

from radjax.cli import runtime

runtime.configure()

import flax.linen as nn  # noqa: E402
import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

from benchmarks.radjax_workloads import build_untrained_classifier  # noqa: E402
from radjax.models import convolution  # noqa: E402

ROUND_COUNT = 15
# Each is the batch size per core when a training batch is split over two cores.
BATCH_SIZES = {"cnn_transformer": 16, "ascldnn": 64}


def apply_with_autodiff(forward: Callable, _: Callable, *inputs: jax.Array) -> jax.Array:
    return forward(*inputs)[0]


def build_flax_dropout(rate: float) -> Callable:
    return lambda x, train: nn.Dropout(rate, deterministic=not train)(x)


# For each config and optimisation, the attributes of `radjax.models` to patch with reference code.
REFERENCE_PATCHES: dict[str, dict[str, dict[str, Any]]] = {
    "cnn_transformer": {
        "Strided convolution": {"convolution.convolve_strided": convolution._convolve_reference}
    },
    "ascldnn": {
        "Overlap-save convolution": {"fourier.is_overlap_save_faster": lambda *_: False},
        "The LSTM's gradient": {"lstm.apply_with_custom_gradient": apply_with_autodiff},
        "One-bit dropout": {"architectures.cldnn.Dropout": build_flax_dropout},
    },
}


def compile_gradient(config: str, patches: dict[str, Any]) -> Callable[[], Any]:
    """Returns a function that computes the gradient of the model, compiled with `patches`."""
    model, batch_size = build_untrained_classifier(config), BATCH_SIZES[config]
    network, variables = model.network, dict(model.variables)
    params = jax.device_put(variables.pop("params"))
    signal = jax.random.normal(
        jax.random.key(0), (batch_size, model.max_length), model.limits.dtype
    )
    features = network.compute_features(signal, jnp.full(batch_size, model.max_length))

    def compute_loss(params: Any, features: jax.Array) -> jax.Array:
        state = {"params": params, **variables}
        outputs, _ = network.apply(state, features, jax.random.key(0), list(variables))
        return (outputs["logits"] ** 2).mean()

    with ExitStack() as stack:
        for name, reference in patches.items():
            stack.enter_context(mock.patch(f"radjax.models.{name}", reference))
        return partial(
            jax.jit(jax.grad(compute_loss)).lower(params, features).compile(), params, features
        )


def measure_speedups(config: str) -> Iterator[tuple[str, float]]:
    """Yields each optimisation's name and the median CPU time ratio, reference over optimised."""

    def measure_cpu_seconds(workload: Callable[[], Any]) -> float:
        start_time = time.process_time()
        jax.block_until_ready(workload())
        return time.process_time() - start_time

    optimized = compile_gradient(config, {})
    for name, patches in REFERENCE_PATCHES[config].items():
        reference = compile_gradient(config, patches)
        yield (
            name,
            statistics.median(
                measure_cpu_seconds(reference) / measure_cpu_seconds(optimized)
                for _ in range(ROUND_COUNT)
            ),
        )


if __name__ == "__main__":
    for config in REFERENCE_PATCHES:
        for name, speedup in measure_speedups(config):
            print(f"| {config} | {name} | {speedup:.2f} |", flush=True)
