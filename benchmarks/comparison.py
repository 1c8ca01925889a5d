"""Compares the throughput of several implementations of one workload.

The implementations are timed in interleaved rounds, so a drift in the machine's speed affects them
equally.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.worker import Conditions

ROOT = Path(__file__).resolve().parents[1]
RADJAX_COMMAND = (sys.executable, str(ROOT / "launch.py"))
HEADER = ("Work", "Contender", "Examples a second", "Range", "Ours ÷ this")


@dataclass(frozen=True)
class Implementation:
    """A workload function, with its keyword arguments, environment variables and interpreter."""

    name: str
    function: str  # The format is "module:name". `worker` describes the function's protocol.
    options: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    python: str = sys.executable


@dataclass(frozen=True)
class Comparison:
    """A group of implementations that are timed under the same conditions."""

    title: str
    conditions: Conditions
    # The first one is radjax, the numerator of each ratio.
    implementations: Sequence[Implementation]


class Worker:
    """The subprocess of one implementation. If it fails, `failure` holds the reason."""

    def __init__(self, implementation: Implementation, conditions: Conditions) -> None:
        self.name, self.failure = implementation.name, ""
        self.rates: list[float] = []
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        arguments = json.dumps([conditions, implementation.options])
        self._process: Any = subprocess.Popen(
            [implementation.python, "-m", "benchmarks.worker", implementation.function, arguments],
            cwd=ROOT,
            # By default JAX preallocates most of the GPU's memory, which all the workers need.
            env={
                **os.environ,
                "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
                **implementation.environment,
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
        )

    def start_round(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")

    def finish_round(self) -> None:
        if response := self._process.stdout.readline():
            self.rates.append(float(response))
        elif not self.failure:
            self._log.seek(0)
            log = self._log.read().strip() or "killed"
            self.failure = log.splitlines()[-1]
            if not self.failure.startswith("ModuleNotFoundError"):
                print(f"{self.name} failed:\n{log[-3000:]}", file=sys.stderr)

    def close(self) -> None:
        self._process.communicate()
        self._log.close()


def run_comparisons(
    comparisons: Sequence[Comparison], round_count: int
) -> Iterator[tuple[str, ...]]:
    """Yields a table row with the columns of `HEADER` for each implementation.

    All implementations warm up concurrently. Each is then timed alone, for `round_count` rounds.
    """
    with ExitStack() as stack:
        worker_groups = [
            [
                stack.enter_context(closing(Worker(implementation, comparison.conditions)))
                for implementation in comparison.implementations
            ]
            for comparison in comparisons
        ]
        all_workers = [worker for workers in worker_groups for worker in workers]
        for worker in all_workers:
            worker.start_round()
        for worker in all_workers:
            worker.finish_round()
            worker.rates.clear()
        for comparison, workers in zip(comparisons, worker_groups, strict=True):
            for worker in workers * round_count:
                worker.start_round()
                worker.finish_round()
            for index, worker in enumerate(workers):
                yield (
                    "" if index else comparison.title,
                    worker.name,
                    *_format_cells(worker, workers[0]),
                )


def _format_cells(worker: Worker, radjax_worker: Worker) -> tuple[str, str, str]:
    if worker.failure:
        return "not run", worker.failure[:60], ""
    median = statistics.median(worker.rates)
    ratio = (
        ""
        if worker is radjax_worker or radjax_worker.failure
        else f"{statistics.median(radjax_worker.rates) / median:.2f}"
    )
    return f"{median:,.0f}", f"{min(worker.rates):,.0f} to {max(worker.rates):,.0f}", ratio
