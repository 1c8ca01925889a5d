"""Compares the accuracy and speed of `radjax emitters` with those of scikit-learn's HDBSCAN.

    python -m benchmarks.emitters PART [--seed=0] [--count=100] [--data=DIR]

HDBSCAN does not classify intervals, so radjax assigns the `pri_type` of its clusters.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import zscore
from sklearn.cluster import HDBSCAN
from sklearn.metrics import v_measure_score

import radjax
from radjax.analysis.trains.emitter import Emitter
from radjax.analysis.trains.intervals import classify_pri
from radjax.readers import pulse_tables
from radjax.signals import arrivals

Table = Mapping[str, np.ndarray]

SAMPLE_RATE = 10e6
# For each label, the radar's intervals in samples and its PRI type.
RADARS = {
    "LFM": ((9000,), "constant"),
    "BPSK": ((11000, 13500, 12100), "stagger"),
    "SCF": ((15300,), "constant"),
}
TABLE_SIZES = (10_000, 50_000, 1_000_000)
# Maximum percentage of missing or spurious pulses in a file that counts as lightly corrupted.
MAX_LIGHT_CORRUPTION_PERCENT = 20


def sort_with_radjax(table: Table) -> np.ndarray:
    """Returns the `[rows]` emitter index that radjax assigns to each row, or -1 for clutter."""
    measurements = {name: column for name, column in table.items() if name != "emitter"}
    return _label_rows(radjax.emitters(measurements), len(table["emitter"]))


def cluster_with_hdbscan(*columns: np.ndarray, min_cluster_size: int = 10) -> np.ndarray:
    """Returns the `[rows]` HDBSCAN label of each row, after standardising `columns`."""
    return HDBSCAN(min_cluster_size=min_cluster_size, copy=True).fit_predict(
        zscore(np.column_stack(columns))
    )


METHODS: dict[str, Callable[[Table], np.ndarray]] = {
    "radjax": sort_with_radjax,
    "HDBSCAN on all columns": lambda t: cluster_with_hdbscan(
        *(t[name] for name in t if name != "emitter")
    ),
    "HDBSCAN on frequency, log width and level": lambda t: cluster_with_hdbscan(
        t["frequency_hz"], np.log(t["duration_s"]), t["snr_db"]
    ),
    "HDBSCAN on frequency and log width": lambda t: cluster_with_hdbscan(
        t["frequency_hz"], np.log(t["duration_s"])
    ),
    "HDBSCAN on frequency, log width and level, with clusters from 100 pulses": lambda t: (
        cluster_with_hdbscan(
            t["frequency_hz"], np.log(t["duration_s"]), t["snr_db"], min_cluster_size=100
        )
    ),
}
# The methods that accept any set of columns.
GENERIC_METHODS = dict(list(METHODS.items())[:2])


def compute_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Returns the fraction of rows that are correct under the best one-to-one cluster matching.

    `truth` and `predicted` are `[rows]` emitter indices. A clutter row (-1) is correct only if it
    is predicted as clutter.
    """
    counts = np.zeros((truth.max() + 2, predicted.max() + 2))
    np.add.at(counts, (truth + 1, predicted + 1), 1)
    matched = counts[1:, 1:][linear_sum_assignment(counts[1:, 1:], maximize=True)]
    return (matched.sum() + counts[0, 0]) / len(truth)


def check_pri_types(table: Table, pri_types: list[str], predicted: np.ndarray) -> Iterator[bool]:
    """Yields, for each true emitter, whether its majority cluster has the true PRI type.

    `pri_types` has one entry per true emitter, and `predicted` is `[rows]` emitter indices.
    """
    for emitter, pri_type in enumerate(pri_types):
        group = int(np.bincount(predicted[table["emitter"] == emitter] + 1).argmax()) - 1
        yield group >= 0 and classify_pri(table["start_s"][predicted == group]).pri_type == pri_type


def benchmark_tables(flags: argparse.Namespace) -> Iterator[str]:
    """Returns the report lines for simulated tables of 2 to 16 emitters."""
    cases = [
        arrivals.pulse_table(rng, int(rng.integers(2, 17))) for rng in _create_generators(flags)
    ]
    return _compare_methods(cases, METHODS)


def benchmark_arrival_times(flags: argparse.Namespace) -> Iterator[str]:
    """Returns the report lines for simulated tables of 2 to 4 emitters with only arrival times."""
    cases = [
        arrivals.pulse_table(rng, int(rng.integers(2, 5))) for rng in _create_generators(flags)
    ]
    time_only = [
        ({name: table[name] for name in ("start_s", "emitter")}, types) for table, types in cases
    ]
    return _compare_methods(time_only, GENERIC_METHODS)


def benchmark_third_party_trains(flags: argparse.Namespace) -> Iterator[str]:
    """Yields the report lines for the files that `truth.csv` in `--data` lists.

    The name of each file states its percentage of missing or spurious pulses.
    """
    with (flags.data / "truth.csv").open() as listing:
        files = list(dict.fromkeys(row["file"] for row in csv.DictReader(listing)))
    accuracies = []
    for file in files:
        columns = pulse_tables.read(flags.data / file) or {}
        table = {name: column.astype(float) for name, column in columns.items()}
        truth = table["emitter"].astype(int)
        accuracies.append(
            [compute_accuracy(truth, method(table)) for method in GENERIC_METHODS.values()]
        )
        yield f"{file:34}" + "".join(f"{accuracy:8.3f}" for accuracy in accuracies[-1])
    is_light = [
        int("".join(re.findall(r"(?:miss|spurious)(\d+)", f)) or 0) <= MAX_LIGHT_CORRUPTION_PERCENT
        for f in files
    ]
    for name, scores in zip(GENERIC_METHODS, np.transpose(accuracies), strict=True):
        summary = (
            f"{scores[is_light].mean():.3f} in the {sum(is_light)} files "
            f"with up to {MAX_LIGHT_CORRUPTION_PERCENT} %"
        )
        yield f"{name}: {summary}, and {scores.mean():.3f} in all {len(files)}"


def generate_three_radars(rng: np.random.Generator, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `[length]` IQ samples of `RADARS` at 10 dB SNR, and the true pulses.

    The pulses are `[pulses, 2]`: the start in samples and the index of the radar.
    """
    n = np.arange(1300)
    barker = np.repeat([0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0], 100) / 2
    phases = (-0.35 * n[:1000] + 1e-4 * n[:1000] ** 2, 0.05 * n + barker, 0.3 * n[:800])
    samples, pulses = rng.normal(0, np.sqrt(0.05), 2 * length).view(complex), []
    for radar, (phase, (levels, _)) in enumerate(zip(phases, RADARS.values(), strict=True)):
        starts = np.cumsum(np.resize(levels, length // min(levels))) - rng.integers(min(levels))
        for start in starts[starts < length - len(phase)]:
            samples[start : start + len(phase)] += np.exp(2j * np.pi * (phase + rng.uniform()))
            pulses.append((start, radar))
    return samples.astype(np.complex64), np.array(pulses)


def matches_radars(emitters: list[Emitter]) -> bool:
    """Returns True if `emitters` match `RADARS` in label, PRI type and mean PRI (within 1 %)."""
    return sorted(str(emitter.label) for emitter in emitters) == sorted(RADARS) and all(
        emitter.pri_type == pri_type and abs((emitter.pri or 0) / np.mean(levels) - 1) < 0.01
        for emitter in emitters
        for levels, pri_type in [RADARS[str(emitter.label)]]
    )


def benchmark_recordings(flags: argparse.Namespace) -> Iterator[str]:
    """Yields the report lines for IQ recordings of three interleaved radars."""
    correct_count = hdbscan_correct_count = 0
    for rng in _create_generators(flags):
        results = radjax.classify(generate_three_radars(rng, 2**19)[0], sample_rate=SAMPLE_RATE)
        correct_count += matches_radars(radjax.emitters(results))
        labels = cluster_with_hdbscan(
            *np.array([(result.frequency, result.length, result.snr_db) for result in results]).T
        )
        hdbscan_correct_count += labels.max() + 1 == len(RADARS)
    yield f"radjax: {correct_count} of {flags.count} give the three emitters, labels and intervals"
    yield f"HDBSCAN on frequency, width and level: {hdbscan_correct_count} give three groups"


def benchmark_scaling(flags: argparse.Namespace) -> Iterator[str]:
    """Yields the command's cost on CSV files of `TABLE_SIZES` rows. HDBSCAN skips the largest."""
    baseline = METHODS["HDBSCAN on frequency and log width"]
    for emitter_count, names in [(16, None), (3, ("start_s", "emitter"))]:
        full_table = _generate_long_table(flags.seed, emitter_count)
        for size in TABLE_SIZES:
            table = {name: full_table[name][:size] for name in names or full_table}
            cost = _time_command(table)
            yield f"{size:,} pulses of {emitter_count} emitters, {[*table][:-1]}: {cost}"
            if size < TABLE_SIZES[-1] and not names:
                start, score = (
                    time.process_time(),
                    v_measure_score(table["emitter"], baseline(table)),
                )
                seconds = time.process_time() - start
                yield f"  HDBSCAN: {seconds:.1f} s of CPU, V-measure {score:.3f}"


def _generate_long_table(seed: int, emitter_count: int) -> Table:
    duration_s = 1
    while True:
        table, _ = arrivals.pulse_table(np.random.default_rng(seed), emitter_count, duration_s)
        if len(table["emitter"]) >= TABLE_SIZES[-1]:
            return table
        duration_s *= 2


def _time_command(table: Table) -> str:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pulses.csv")
        rows = np.column_stack(list(table.values()))
        np.savetxt(path, rows, "%.12g", ",", header=",".join(table), comments="")
        start, arguments = (
            time.perf_counter(),
            [sys.executable, "-m", "radjax", "emitters", str(path)],
        )
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            last_line = list(process.stdout or [])[-1]
            *_, usage = os.wait4(process.pid, 0)
    cost = f"{time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    return f"{cost}, {usage.ru_maxrss * 1024 / 1e9:.2f} GB, {last_line.split(',')[0]}"


def _create_generators(flags: argparse.Namespace) -> Iterable[np.random.Generator]:
    return map(np.random.default_rng, range(flags.seed, flags.seed + flags.count))


def _label_rows(emitters: list[Emitter], row_count: int) -> np.ndarray:
    predicted = np.full(row_count, -1)
    for emitter in emitters:
        predicted[list(emitter.pulses)] = emitter.emitter
    return predicted


def _compare_methods(
    cases: Sequence[tuple[Table, list[str]]], methods: Mapping[str, Callable[[Table], np.ndarray]]
) -> Iterator[str]:
    yield "| Method | V-measure | Pulses right | `pri_type` right | CPU s a table |"
    yield "|---|---|---|---|---|"
    for name, method in methods.items():
        scores, type_checks, start = [], [], time.process_time()
        for table, pri_types in cases:
            truth, predicted = table["emitter"], method(table)
            scores.append([v_measure_score(truth, predicted), compute_accuracy(truth, predicted)])
            type_checks += list(check_pri_types(table, pri_types, predicted))
        cells = " | ".join(
            f"{mean:.3f}" for mean in (*np.mean(scores, axis=0), np.mean(type_checks))
        )
        yield f"| {name} | {cells} | {(time.process_time() - start) / len(cases):.1f} |"


def main() -> None:
    parts = {
        "tables": benchmark_tables,
        "times": benchmark_arrival_times,
        "trains": benchmark_third_party_trains,
        "recording": benchmark_recordings,
        "million": benchmark_scaling,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0, help="the first random seed")
    parser.add_argument("--count", type=int, default=100, help="the number of tables or recordings")
    parser.add_argument("--data", type=Path, help="the data directory of the part `trains`")
    flags = parser.parse_args()
    if flags.part == "trains" and not flags.data:
        parser.error("the part `trains` needs --data, got none; pass --data=DIR")
    for line in parts[flags.part](flags):
        print(line, flush=True)


if __name__ == "__main__":
    main()
