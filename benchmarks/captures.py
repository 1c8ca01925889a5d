"""Times the command line on busy captures: `python -m benchmarks.captures PART... [--peer=DIR]`.

DIR is a checkout of another commit, which is timed alternately with this one. Each time is the
median of `--turns` rounds. The part `streams` runs once, and only on this checkout.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import traffic
from benchmarks.comparison import ROOT

PULSE_COUNT = 5000
WARM_UP_SECONDS, TIMED_SECONDS = 2, 4
_CLASSIFY_ARGUMENTS = ("classify", "--datatype=ci16_le", "--json")
_CHUNK_BYTES = 2**16  # The size of each write to the stream, which fits in a pipe's buffer.
_BYTES_PER_SECOND = 4 * traffic.SAMPLE_RATE


def measure_pulses(directory: Path, checkouts: dict[str, Path], round_count: int) -> Iterator[str]:
    """Yields the time to classify a file of short radar pulses, with a warm compilation cache."""
    small, large = _write_capture(directory, 300), _write_capture(directory, PULSE_COUNT)
    for checkout in checkouts.values():
        _time_command(checkout, *_CLASSIFY_ARGUMENTS, small)

    def time_classify(name: str) -> float:
        return _time_command(checkouts[name], *_CLASSIFY_ARGUMENTS, large)

    for name, seconds in _time_alternately(time_classify, checkouts, round_count).items():
        yield f"{PULSE_COUNT:,} pulses, {name}: {seconds:.1f} s"


def measure_startup(directory: Path, checkouts: dict[str, Path], round_count: int) -> Iterator[str]:
    """Yields the time to classify ten pulses, with an empty and then a warm compilation cache."""
    file, caches = _write_capture(directory, 10), dict[str, str]()

    def time_with_warm_cache(name: str) -> float:
        return _time_command(
            checkouts[name], *_CLASSIFY_ARGUMENTS, file, JAX_COMPILATION_CACHE_DIR=caches[name]
        )

    def time_with_empty_cache(name: str) -> float:
        caches[name] = tempfile.mkdtemp(dir=directory)
        return time_with_warm_cache(name)

    first = _time_alternately(time_with_empty_cache, checkouts, round_count)
    later = _time_alternately(time_with_warm_cache, checkouts, round_count)
    for name in checkouts:
        yield f"10 pulses, {name}: {first[name]:.1f} s at first, then {later[name]:.1f} s"


def measure_fine_tuning(
    directory: Path, checkouts: dict[str, Path], round_count: int
) -> Iterator[str]:
    """Yields the time of one `own_data` step with an empty cache, which is mostly compilation."""
    rows = traffic.generate_radar_pulses(np.random.default_rng(1), 4000 * 60).reshape(60, -1)[
        :, 750:1750
    ]
    np.savez(file := directory / "labelled.npz", signal=rows, label=["a", "b"] * 30)
    flags = ["--config=own_data", f"--config.data.path={file}", "--config.train.steps=1"]

    def time_training(name: str) -> float:
        workdir, cache = tempfile.mkdtemp(dir=directory), tempfile.mkdtemp(dir=directory)
        arguments = ["train", *flags, f"--workdir={workdir}"]
        return _time_command(checkouts[name], *arguments, JAX_COMPILATION_CACHE_DIR=cache)

    for name, seconds in _time_alternately(time_training, checkouts, round_count).items():
        yield f"One step of fine-tuning, {name}: {seconds:.1f} s"


def measure_streams(*_: object) -> Iterator[str]:
    """Yields each piped stream's maximum throughput, and its result latency in real time."""
    for name, generate in traffic.STREAMS.items():
        data = traffic.encode_ci16(
            generate(
                np.random.default_rng(1), (WARM_UP_SECONDS + TIMED_SECONDS) * traffic.SAMPLE_RATE
            )
        )
        end_times, arrival_times = _stream_capture(data, speed=np.inf)
        speed, rate = TIMED_SECONDS / arrival_times.max(), len(end_times) / TIMED_SECONDS
        end_times, arrival_times = _stream_capture(data, speed=1)
        median_latency, max_latency = np.quantile(arrival_times - end_times, [0.5, 1])
        yield (
            f"{name}, {rate:.0f} signals a second: {speed:.2f} times real time; live, results come "
            f"{median_latency:.2f} s after their signals end, and {max_latency:.2f} s at most"
        )


def _stream_capture(data: bytes, speed: float) -> tuple[np.ndarray, np.ndarray]:
    """Pipes `data` to `classify` at `speed` times real time.

    Returns the end times of the signals and the arrival times of their results, both in seconds
    from the end of the warm-up.
    """
    flags = ["--datatype=ci16_le", f"--sample_rate={traffic.SAMPLE_RATE}", "--json", "-"]
    command = [sys.executable, str(ROOT / "launch.py"), "classify", *flags]
    process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    lines: list[tuple[bytes, float]] = []

    def read_results() -> None:
        for line in process.stdout:
            lines.append((line, time.perf_counter()))

    reader = threading.Thread(target=read_results)
    reader.start()
    process.stdin.write(data[: WARM_UP_SECONDS * _BYTES_PER_SECOND])
    process.stdin.flush()
    # Wait until the warm-up output has stopped for longer than a compilation takes.
    while not lines or time.perf_counter() - lines[-1][1] < 8:
        time.sleep(0.1)
    start_time, timed_data = time.perf_counter(), data[WARM_UP_SECONDS * _BYTES_PER_SECOND :]
    for offset in range(0, len(timed_data), _CHUNK_BYTES):
        time.sleep(max(0, start_time + offset / _BYTES_PER_SECOND / speed - time.perf_counter()))
        process.stdin.write(timed_data[offset : offset + _CHUNK_BYTES])
    process.stdin.close()
    reader.join()
    process.wait()
    results = [(json.loads(line), arrival) for line, arrival in lines]
    times = np.array(
        [
            (r["start_s"] + r["duration_s"] - WARM_UP_SECONDS, arrival - start_time)
            for r, arrival in results
        ]
    )
    end_times, arrival_times = times[times[:, 0] > 0].T
    return end_times, arrival_times


def _write_capture(directory: Path, pulse_count: int) -> Path:
    path = directory / f"{pulse_count}.bin"
    path.write_bytes(
        traffic.encode_ci16(
            traffic.generate_radar_pulses(np.random.default_rng(1), 4000 * pulse_count)
        )
    )
    return path


def _time_alternately(
    time_checkout: Callable[[str], float], names: Collection[str], round_count: int
) -> dict[str, float]:
    """Returns each checkout's median of `time_checkout(name)` over `round_count` rounds.

    A round times every checkout once, so a drift in the machine's speed affects them equally.
    """
    rounds = [{name: time_checkout(name) for name in names} for _ in range(round_count)]
    return {name: statistics.median(seconds[name] for seconds in rounds) for name in names}


def _time_command(checkout: Path, *arguments: str | Path, **environment: str) -> float:
    command = [sys.executable, "launch.py", *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout)} | environment
    start_time = time.perf_counter()
    subprocess.run(command, cwd=checkout, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start_time


def main() -> None:
    parts: dict[str, Callable[[Path, dict[str, Path], int], Iterator[str]]] = {
        "pulses": measure_pulses,
        "start": measure_startup,
        "fine_tuning": measure_fine_tuning,
        "streams": measure_streams,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--peer", type=Path, help="a checkout of another commit")
    parser.add_argument(
        "--turns", type=int, default=3, help="timed rounds per checkout; default: 3"
    )
    flags = parser.parse_args()
    if flags.turns < 1:
        parser.error(f"--turns must be positive, got {flags.turns}")
    checkouts = {"this checkout": ROOT} | ({"the peer": flags.peer.resolve()} if flags.peer else {})
    with tempfile.TemporaryDirectory() as directory:
        for part in flags.parts:
            for line in parts[part](Path(directory), checkouts, flags.turns):
                print(line, flush=True)


if __name__ == "__main__":
    main()
