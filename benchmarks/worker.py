"""Runs one implementation in a subprocess, which is idle between its timed rounds.

An implementation is a function that takes `Conditions` and returns an infinite iterator of rates,
in examples per second. Each call of `next` runs one round, and the first round is the warm-up. This
module does not import JAX.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radjax.cli import runtime


class Conditions(NamedTuple):
    """The settings that are the same for every implementation in a comparison."""

    batch_size: int
    dtype: str
    seconds: float  # The duration of one timed round.


def measure_rates(
    workload: Callable[[], object], example_count: int, seconds: float
) -> Iterator[float]:
    """Yields 0 after a warm-up, then the examples per second of each round of `seconds`.

    Each call of `workload` must block until it has processed `example_count` examples.
    """
    workload()
    workload()  # Some libraries compile or autotune again on the second call.
    yield 0.0
    while True:
        start_time, call_count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start_time) < seconds:
            workload()
            call_count += 1
        yield call_count * example_count / elapsed


def generate_inputs(batch_size: int, config: str = "cnn_transformer") -> np.ndarray:
    """Returns random inputs `[examples, samples]` for `config`, in host memory.

    There is one example if `batch_size` is 1, and otherwise there are eight batches.
    """
    example_count = 1 if batch_size == 1 else 8 * batch_size
    if config == "ascldnn":
        return (
            np.random.default_rng(0)
            .standard_normal((example_count, 256), np.float32)
            .view(np.complex64)
        )
    return np.random.default_rng(0).standard_normal((example_count, 30_000), np.float32)


def read_recordings(directory: str) -> list[np.ndarray]:
    """Returns the samples of each SigMF recording in `directory`."""
    import sigmf

    return [sigmf.fromfile(path).read_samples() for path in sorted(Path(directory).glob("*-meta"))]


def serve_measurements(function: str, arguments: str) -> None:
    """Runs one round for each line on standard input, and prints its rate to standard output."""
    responses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Anything that a library prints is redirected to standard error.
    module, name = function.split(":")
    if module.startswith("benchmarks.peers."):
        runtime.reuse_freed_memory()  # The peers get the same allocator settings as radjax.
    conditions, options = json.loads(arguments)
    rates = getattr(importlib.import_module(module), name)(Conditions(*conditions), **options)
    try:
        for _ in sys.stdin:
            print(next(rates), file=responses, flush=True)
    finally:
        rates.close()


if __name__ == "__main__":
    serve_measurements(*sys.argv[1:])
