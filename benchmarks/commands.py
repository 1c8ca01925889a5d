"""Benchmarks of the wall-clock time and peak memory of complete radjax commands."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.comparison import RADJAX_COMMAND, ROOT

HEADER = ("Command", "Case", "Seconds", "Peak memory, MB", "Remark")
BASE_PULSE_COUNT = 1000

TableRows = Iterator[tuple[str, ...]]


class CommandCost(NamedTuple):
    seconds: float
    megabytes: float
    stderr: str

    def format_cells(self) -> tuple[str, str]:
        return f"{self.seconds:.2f}", f"{self.megabytes:,.0f}"


def measure_startup(directory: Path) -> TableRows:
    """Yields table rows for commands that exit after they parse their arguments."""
    for arguments, expected_status in [("--help", 0), ("train --help", 0), ("trian", 1)]:
        cost = statistics.median_low(
            _run_radjax(*arguments.split(), expected_status=expected_status) for _ in range(5)
        )
        log = _run_radjax(
            *arguments.split(), expected_status=expected_status, PYTHONPROFILEIMPORTTIME="1"
        ).stderr
        imports_jax = any(line.endswith(" jax") for line in log.splitlines())
        remark = "imports JAX" if imports_jax else "does not import JAX"
        yield f"`{arguments}`", "median of 5", *cost.format_cells(), remark


def measure_cache(directory: Path) -> TableRows:
    """Yields table rows for `classify` with an empty and with a filled compilation cache."""
    model_flag, cache_directory = _save_untrained_model(directory), directory / "compiled"
    for name, count in [("first", 50), ("other", 37)]:
        rng = np.random.default_rng(count)
        pulses = rng.standard_normal((count, 30_000), np.float32)
        lengths = rng.integers(5000, 30_000, (count, 1))
        np.save(directory / f"{name}.npy", pulses * (np.arange(30_000) < lengths))
    cases = [("empty cache", "first"), ("again", "first"), ("other lengths and count", "other")]
    for case, name in cases:
        cached_before, file = set(cache_directory.glob("*-cache")), directory / f"{name}.npy"
        cost = _run_radjax(
            "classify", model_flag, file, JAX_COMPILATION_CACHE_DIR=str(cache_directory)
        )
        compiled_count = len(set(cache_directory.glob("*-cache")) - cached_before)
        yield "`classify`", case, *cost.format_cells(), f"programs compiled: {compiled_count}"


def measure_scaling(directory: Path) -> TableRows:
    """Yields table rows that show how time and memory grow with the number of pulses."""
    model_flag, costs = _save_untrained_model(directory), {}
    # The smallest count only fills the compilation cache.
    for count in (BASE_PULSE_COUNT // 10, BASE_PULSE_COUNT, 10 * BASE_PULSE_COUNT):
        file = directory / f"{count}.h5"
        costs[count] = {
            "generate": _run_radjax(
                "generate", "--config=cnn_transformer", f"--count={count}", f"--output={file}"
            ),
            "evaluate": _run_radjax("evaluate", model_flag, file),
            "classify": _run_radjax("classify", model_flag, file),
        }
    for command, base_cost in costs[BASE_PULSE_COUNT].items():
        large_cost = costs[10 * BASE_PULSE_COUNT][command]
        time_ratio = large_cost.seconds / base_cost.seconds
        memory_ratio = large_cost.megabytes / base_cost.megabytes
        growth = f"{time_ratio:.1f} x the time, {memory_ratio:.2f} x the memory"
        yield f"`{command}`", f"{BASE_PULSE_COUNT:,} pulses, HDF5", *base_cost.format_cells(), ""
        yield "", f"{10 * BASE_PULSE_COUNT:,} pulses", *large_cost.format_cells(), growth


ROWS = {"startup": measure_startup, "cache": measure_cache, "scaling": measure_scaling}


def _save_untrained_model(directory: Path) -> str:
    """Saves an untrained model in `directory`, and returns the `--model` flag that selects it.

    A subprocess saves the model, so that the memory use of this process stays low.
    """
    script = (
        "import pathlib, sys; "
        "from benchmarks.radjax_workloads import build_untrained_classifier; "
        "build_untrained_classifier('cnn_transformer').save(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, directory / "model"], cwd=ROOT, check=True)
    return f"--model={directory / 'model'}"


def _run_radjax(
    *arguments: str | Path, expected_status: int = 0, **environment: str
) -> CommandCost:
    with tempfile.TemporaryFile("w+") as log:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*RADJAX_COMMAND, *arguments],
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=os.environ | environment,
        )
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        log.seek(0)
        if process.returncode != expected_status:
            raise RuntimeError(
                f"radjax {arguments[0]} exited with status {process.returncode}, "
                f"expected {expected_status}: {log.read()}"
            )
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        return CommandCost(seconds, usage.ru_maxrss * bytes_per_unit / 1e6, log.read())
