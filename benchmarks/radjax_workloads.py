"""The radjax implementations of the benchmarks. Run as a module, it describes the devices."""

import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

import numpy as np

from benchmarks.comparison import RADJAX_COMMAND
from benchmarks.worker import Conditions, generate_inputs, measure_rates, read_recordings
from radjax.cli import runtime

if TYPE_CHECKING:  # JAX must not be imported before `runtime.configure`
    from radjax.classification.classifier import Classifier


def measure_training(
    conditions: Conditions, config: str, log_every: int, *extra_flags: str
) -> Iterator[float]:
    """Yields the rates of one `radjax train` process, computed from its `metrics.jsonl`.

    The process is suspended between rounds.
    """
    settings = {
        "batch_size": conditions.batch_size,
        "dtype": conditions.dtype,
        "log_every": log_every,
        "checkpoint_every": 10**6,  # This disables validation, which the peers also omit.
    }
    flags = [f"--config.train.{key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as directory:
        command = [
            *RADJAX_COMMAND,
            "train",
            f"--config={config}",
            f"--workdir={directory}",
            *flags,
            *extra_flags,
        ]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        try:
            while True:
                rows = _resume_and_read_metrics(process, Path(directory, "metrics.jsonl"))
                # Skip one row: its timestamp may precede the pause, which would then be counted.
                next(rows)
                first = last = next(rows)
                while (elapsed := last["seconds"] - first["seconds"]) < conditions.seconds:
                    last = next(rows)
                process.send_signal(signal.SIGSTOP)
                time.sleep(0.2)  # An accelerator needs time to finish its queued work.
                yield (last["step"] - first["step"]) * conditions.batch_size / elapsed
        finally:
            process.kill()
            process.wait()


def _resume_and_read_metrics(
    process: subprocess.Popen, metrics_path: Path
) -> Iterator[dict[str, float]]:
    """Resumes `process`, and yields each row that it then appends to `metrics_path`."""

    def read_complete_lines() -> list[str]:
        return metrics_path.read_text().split("\n")[:-1] if metrics_path.exists() else []

    line_count = len(read_complete_lines())
    process.send_signal(signal.SIGCONT)
    while process.poll() is None:
        time.sleep(0.02)
        lines = read_complete_lines()[line_count:]
        line_count += len(lines)
        yield from map(json.loads, lines)
    raise RuntimeError(
        f"radjax train exited during the benchmark, with status {process.returncode}"
    )


def build_untrained_classifier(config: str, dtype: str = "float32") -> "Classifier":
    """Returns the classifier of `config` with random weights, which do not affect its speed."""
    from radjax import config as configs
    from radjax.data.dataset import Dataset
    from radjax.training import experiment

    settings = configs.load(config)
    classifier = experiment.build_classifier(settings, Dataset.from_config(settings))
    return replace(classifier, network=classifier.network.with_compute_dtype(dtype))


def measure_inference(
    conditions: Conditions, config: str, configured: bool = True
) -> Iterator[float]:
    if configured:
        runtime.configure()
    classifier = build_untrained_classifier(config, conditions.dtype)
    pulses = generate_inputs(conditions.batch_size, config)
    return measure_rates(lambda: classifier.classify(pulses), len(pulses), conditions.seconds)


def measure_host_overhead(conditions: Conditions) -> Iterator[float]:
    """Yields the rates of the host-side work of `classify`, with a mock accelerator.

    The mock only copies its input.
    """
    runtime.configure()
    classifier = build_untrained_classifier("cnn_transformer")
    pulses = generate_inputs(conditions.batch_size)
    scores = np.full((1, conditions.batch_size, len(classifier.classes)), 0.01, np.float32)
    with (
        mock.patch("radjax.devices.is_on_accelerator", return_value=True),
        mock.patch("radjax.devices.get_inference_batch_size", return_value=conditions.batch_size),
        mock.patch("radjax.devices.compile_data_parallel", return_value=lambda *_: scores),
        mock.patch("radjax.classification.inference._pad_on_device", lambda x, _: x.copy()),
    ):
        yield from measure_rates(
            lambda: classifier.classify(pulses), len(pulses), conditions.seconds
        )


def measure_two_copies(conditions: Conditions) -> Iterator[float]:
    runtime.configure()
    pulses = generate_inputs(conditions.batch_size)

    def run_workload() -> None:
        for batch in np.split(pulses, len(pulses) // conditions.batch_size):
            batch.copy().copy()

    return measure_rates(run_workload, len(pulses), conditions.seconds)


def measure_analysis(conditions: Conditions, directory: str) -> Iterator[float]:
    runtime.configure()
    import radjax

    recordings = read_recordings(directory)

    def run_workload() -> None:
        for samples in recordings:
            radjax.classify(samples, parameters=True)

    return measure_rates(run_workload, len(recordings), conditions.seconds)


def measure_simulation(conditions: Conditions) -> Iterator[float]:
    """Returns the rates of simulation plus FFT. The spectra stay on the device, as in training."""
    runtime.configure()
    import jax

    from radjax import config, devices, registry
    from radjax.data.dataset import Dataset

    settings = config.load("cnn_transformer")
    split = Dataset.from_config(settings).splits["train"]
    frontend = registry.frontends.build(**settings.frontend.to_dict())
    compute_spectra = devices.compile_data_parallel(
        lambda _, fetched: frontend(*split.render(fetched)[:2])
    )
    batches = np.arange(8 * conditions.batch_size).reshape(8, -1)

    def run_workload() -> None:
        jax.block_until_ready([compute_spectra((), split.fetch(index)) for index in batches])

    return measure_rates(run_workload, batches.size, conditions.seconds)


if __name__ == "__main__":
    runtime.configure()
    import jax

    from radjax import devices

    hardware = f"{devices.get_local_device_count()} x {jax.devices()[0].device_kind}"
    description = f"JAX {jax.__version__} on {hardware}"
    print(
        json.dumps([description, devices.is_on_accelerator(), devices.get_inference_batch_size()])
    )
