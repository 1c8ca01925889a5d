"""Measures the accuracy and the cost of `classify --parameters`.

    python -m benchmarks.parameters PART... [--count=100] [--seed=0] [--model=auto] [--data=DIR]

Every signal lies in a longer recording, so it is first detected and classified. A trial counts as
`missed` if the result lacks the true family. A wrong estimate is counted separately from an omitted
one, which is reported as `left out`.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, permutations
from pathlib import Path

import numpy as np
from numpy.random import Generator

import radjax
from benchmarks import known_signals, scenes
from benchmarks.known_signals import DIGITAL_LABELS, HOP_LABELS, POLYPHASE_LABELS, TrueParameters
from radjax.analysis.records import Component, Result
from radjax.classification.families import get_families
from radjax.cli import runtime

# Range of the pulse length, in samples.
PULSE_LENGTH_RANGE = (500, 8000)


def get_strongest_components(results: Sequence[Result]) -> list[Component]:
    """Returns the components of the result with the highest energy, or [] if there is none."""
    best = max(results, key=lambda result: result.length * 10 ** (result.snr_db / 10), default=None)
    return (best and best.components) or []


def estimate_components(samples: np.ndarray) -> list[Component]:
    return get_strongest_components(radjax.classify(samples, model=options.model, parameters=True))


def compute_cramer_rao_bound(key: str, length: int, snr: float) -> float:
    """Returns the Cramér-Rao bound on the standard deviation of a carrier or slope estimate.

    The noise is complex, white and Gaussian, and the phase is unknown.

    Args:
      key: "carrier" for a normalised frequency, or "slope" for a normalised frequency per sample.
      length: the pulse length in samples.
      snr: the SNR per sample, as a power ratio.
    """
    variance = 3 / (2 * length**3) if key == "carrier" else 90 / length**5
    return (variance / snr) ** 0.5 / np.pi


def benchmark_bounds(rng: Generator) -> None:
    """Prints the RMS of the errors relative to the Cramér-Rao bound. Half the pulses are real."""
    for label, key in (("SCF", "carrier"), ("LFM", "slope")):
        for snr_db in (-3, 10, 30):
            errors = []
            for trial in range(options.count):
                length, is_iq = (
                    int(scenes.draw_log_uniform(rng, *PULSE_LENGTH_RANGE)),
                    trial % 2 == 0,
                )
                samples, [truth] = known_signals.generate_pulse(rng, label, length, snr_db, is_iq)
                bound = compute_cramer_rao_bound(
                    key, length, 10 ** (snr_db / 10) / (1 if is_iq else 2)
                )
                components = [
                    component
                    for component in estimate_components(samples)
                    if component["label"] == label
                ]
                errors += [
                    (component[key] - truth[key]) / bound
                    for component in components[:1]
                    if key in component
                ]
            ratio = np.sqrt(np.mean(np.square(errors)))
            print(
                f"{label} {key}, {snr_db} dB: {ratio:.2f} times the bound, {len(errors)} measured"
            )


def is_correct(estimates: Component, truth: TrueParameters, length: int) -> bool | None:
    """Returns whether `estimates` match `truth`, or None if a required estimate is omitted.

    The criterion depends on the waveform. `length` is the pulse length in samples.
    """
    key_sets = [["tones"], ["code"], ["period", "sweep"], ["chips"], []]
    keys = next(keys for keys in key_sets if truth.keys() >= set(keys))
    if any(key not in estimates for key in keys):
        return None
    if "tones" in keys:
        if len(estimates["tones"]) != len(truth["tones"]):
            return False
        return bool(abs(estimates["tones"] - truth["tones"]).max() * length / truth["chips"] < 0.25)
    if "period" in keys:
        return all(abs(estimates[key] / truth[key] - 1) < 0.02 for key in keys)
    return all(estimates[key] == truth[key] for key in keys)


def grade_components(components: list[Component], truths: list[TrueParameters], length: int) -> str:
    """Returns the best outcome over all pairings of `components` with `truths`.

    The labels of a pair need only belong to the same family.
    """

    def get_component_families(items: Sequence[Component]) -> tuple[str, ...]:
        return get_families([component["label"] for component in items])

    outcomes = {"missed"}
    for order in permutations(components, len(truths)):
        if get_component_families(order) == get_component_families(truths):
            checks = [is_correct(*pair, length) for pair in zip(order, truths, strict=True)]
            outcomes.add("wrong" if False in checks else "left out" if None in checks else "right")
    return min(outcomes, key=("right", "left out", "wrong", "missed").index)


def print_outcomes(name: str, outcomes: Counter[str]) -> None:
    others = ", ".join(
        f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "right"
    )
    # A small `--count` may give no trial of a kind, such as no FSK burst for the deviations.
    fraction = outcomes["right"] / outcomes.total() if outcomes else np.nan
    print(f"{name}: {fraction:.3f} of {outcomes.total()}; {others}")


def benchmark_pulses(rng: Generator, name: str, labels: Sequence[str]) -> None:
    """Prints the outcomes for pulses with `labels` at 0 dB SNR. Half the pulses are real."""
    outcomes = Counter[str]()
    for trial in range(options.count):
        label, length = (
            str(rng.choice(labels)),
            int(scenes.draw_log_uniform(rng, *PULSE_LENGTH_RANGE)),
        )
        samples, truths = known_signals.generate_pulse(rng, label, length, 0, trial % 2 == 0)
        outcomes[grade_components(estimate_components(samples), truths, length)] += 1
    print_outcomes(name, outcomes)


def benchmark_codes(rng: Generator) -> None:
    benchmark_pulses(rng, "Barker codes", ["BPSK"])
    benchmark_pulses(rng, "Frank and P codes", POLYPHASE_LABELS)


def benchmark_hops(rng: Generator) -> None:
    benchmark_pulses(rng, "Hops", HOP_LABELS)
    benchmark_pulses(rng, "SFM", ["SFM"])


def benchmark_pairs(rng: Generator) -> None:
    """Tests the radar paper's pairs that include hops or SFM. Both components must be correct."""
    label_pairs = combinations_with_replacement(scenes.RADAR_WAVEFORMS, 2)
    benchmark_pulses(
        rng, "Pairs", ["+".join(pair) for pair in label_pairs if {"SFM", *HOP_LABELS} & set(pair)]
    )


def grade_estimate(components: list[Component], key: str, truth: float, tolerance: float) -> str:
    if not components or key not in components[0]:
        return "left out"
    return "right" if abs(components[0][key] - truth) < tolerance else "wrong"


def benchmark_radio(rng: Generator) -> None:
    """Tests radio bursts at 10 dB in-band SNR, under the label that the model predicts."""
    rates, carriers, deviations = Counter[str](), Counter[str](), Counter[str]()
    for trial in range(options.count):
        samples, truth = known_signals.generate_burst(
            rng, DIGITAL_LABELS[trial % len(DIGITAL_LABELS)], 10
        )
        components, rate = estimate_components(samples), truth["symbol_rate"]
        rates[grade_estimate(components, "symbol_rate", rate, 0.01 * rate)] += 1
        carriers[grade_estimate(components, "carrier", truth["carrier"], 0.05 * rate)] += 1
        if deviation := truth.get("deviation"):
            deviations[grade_estimate(components, "deviation", deviation, 0.05 * deviation)] += 1
    print_outcomes("Symbol rates within 1 %", rates)
    print_outcomes("Carriers within 5 % of the rate", carriers)
    print_outcomes("Deviations within 5 %", deviations)


def benchmark_off_air(_: Generator) -> None:
    """Tests the off-air FSK, PSK and QAM recordings that have a stated symbol rate."""
    with (options.data / "air" / "truth.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["family"] in ("FSK", "PSK", "QAM")]
    outcomes = Counter[str]()
    for row in (row for row in rows if row["symbol_rate_hz"]):
        path, rate = options.data / "air" / f"{row['id']}.sigmf-meta", float(row["symbol_rate_hz"])
        components = get_strongest_components(
            radjax.classify(path, model=options.model, parameters=True)
        )
        outcomes[outcome := grade_estimate(components, "symbol_rate_hz", rate, 0.01 * rate)] += 1
        if outcome != "right":
            print(f"  {row['id']} ({row['device']}, {rate:g} Hz): {json.dumps(components)}")
    print_outcomes("Symbol rates within 1 %", outcomes)


def generate_recordings(rng: Generator) -> Iterator[tuple[str, np.ndarray]]:
    pair_labels = [
        "+".join(pair) for pair in combinations_with_replacement(scenes.RADAR_WAVEFORMS, 2)
    ]
    for name, labels in (("Single pulses", scenes.RADAR_WAVEFORMS), ("Pairs", pair_labels)):
        pulses = (
            known_signals.generate_pulse(
                rng, label, int(scenes.draw_log_uniform(rng, *PULSE_LENGTH_RANGE)), 10, True
            )
            for label in np.resize(labels, options.count).tolist()
        )
        yield (
            name,
            np.concatenate(
                [np.append(x, scenes.generate_complex_noise(rng, 20_000)) for x, _ in pulses]
            ),
        )
    bursts = [
        known_signals.generate_burst(rng, label, 15)[0]
        for label in np.resize(DIGITAL_LABELS, options.count)
    ]
    yield "Radio bursts", np.concatenate(bursts)


def benchmark_cpu_time(rng: Generator) -> None:
    """Prints the CPU time per signal on recordings of `--count` signals, after compilation."""
    for name, samples in generate_recordings(rng):
        seconds = []
        for parameters in (True, False, True):
            start_time = time.process_time()
            count = len(radjax.classify(samples, model=options.model, parameters=parameters))
            seconds.append(time.process_time() - start_time)
        _, baseline_ms, total_ms = (1000 * duration / count for duration in seconds)
        print(
            f"{name}: {baseline_ms:.1f} ms each, and {total_ms:.1f} with parameters: "
            f"{total_ms / baseline_ms:.2f} times"
        )


def benchmark_command(rng: Generator) -> None:
    """Prints the command's CPU time on the pairs, with a cold and a warm compilation cache."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "pairs.cf32"
        dict(generate_recordings(rng))["Pairs"].astype(np.complex64).tofile(path)
        arguments = [
            sys.executable,
            "-m",
            "radjax",
            "classify",
            f"--model={options.model}",
            str(path),
        ]
        for flag in ("--noparameters", "--parameters"):
            environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{directory}/{flag}"}
            for run in ("first", "second"):
                start_time = os.times().children_user
                subprocess.run([*arguments, flag], env=environment, capture_output=True, check=True)
                print(f"{flag}, {run} run: {os.times().children_user - start_time:.1f} s")


if __name__ == "__main__":
    parts = {
        "bounds": benchmark_bounds,
        "codes": benchmark_codes,
        "hops": benchmark_hops,
        "pairs": benchmark_pairs,
        "radio": benchmark_radio,
        "air": benchmark_off_air,
        "cost": benchmark_cpu_time,
        "command": benchmark_command,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--count", type=int, default=100, help="the number of signals per figure")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--data", type=Path, default=Path(), help="the directory of the recordings")
    options = parser.parse_args()
    runtime.configure()
    for part in options.parts:
        parts[part](np.random.default_rng(options.seed))
