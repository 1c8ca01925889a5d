"""Measures the family accuracy of `classify`, and its rate of confident errors.

    python -m benchmarks.families PART... [--model=auto] [--detector=NAME] [--data=DIR]

The prediction for a recording is the family with the most energy among its results, or `noise` if
it has no results. A confident error is an incorrect prediction, other than `unknown`, with a
confidence of 0.9 or more.
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

import radjax
from benchmarks import scenes
from radjax.analysis.records import Result
from radjax.classification.classifier import Classifier
from radjax.classification.families import get_families
from radjax.detection.detector import Detector
from radjax.detection.scoring import match
from radjax.dsp.box import Box

CONFIDENCE_THRESHOLD = 0.9
SCENE_COUNT = 30
WEAK_PULSE_SEED, WEAK_PULSE_COUNT = 200_000, 200
# This many leading TorchSig frames guided the simulator's design, so they are not held out.
TORCHSIG_SEEN_COUNT = 400


class Models(NamedTuple):
    """The keyword arguments of `radjax.classify` that are under test."""

    model: Classifier
    detector: Detector | None


class Trial(NamedTuple):
    """One example's true class `truth`, and its predicted class `family` with its confidence."""

    group: str
    name: str
    truth: str
    family: str
    confidence: float


def select_dominant_family(results: Sequence[Result]) -> tuple[str, float]:
    """Returns the family with the most energy, and the confidence of its strongest result.

    Returns ("noise", 0.0) if `results` is empty.
    """
    energies: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for result in results:
        energy = result.length * 10 ** (result.snr_db / 10)
        energies[result.family].append((energy, result.family_confidence))
    if not energies:
        return "noise", 0.0
    family = max(energies, key=lambda name: sum(energy for energy, _ in energies[name]))
    return family, max(energies[family])[1]


def evaluate_air(
    models: Models, data_directory: Path, subsets: Sequence[str] = ("seen", "held out")
) -> Iterator[Trial]:
    """Yields a trial for each over-the-air recording in `subsets`.

    The devices, sorted by family and name, are assigned alternately to "seen" and "held out".
    """
    with (data_directory / "air" / "truth.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    device_families = {row["device"]: row["family"] for row in reversed(rows)}
    seen_devices = sorted(device_families, key=lambda device: (device_families[device], device))[
        ::2
    ]
    for row in rows:
        if (subset := "seen" if row["device"] in seen_devices else "held out") in subsets:
            results = radjax.classify(
                data_directory / "air" / f"{row['id']}.sigmf-meta", **models._asdict()
            )
            yield Trial(
                subset,
                f"{row['id']} {row['device']}",
                row["family"],
                *select_dominant_family(results),
            )


def evaluate_air_seen(models: Models, data_directory: Path) -> Iterator[Trial]:
    """Yields trials for the "seen" recordings only, which may guide model development."""
    return evaluate_air(models, data_directory, ["seen"])


def evaluate_air_validation(models: Models, data_directory: Path) -> Iterator[Trial]:
    """Yields trials for over-the-air recordings of devices that are not in the `air` set."""
    with (data_directory / "air_validation" / "truth.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            path = data_directory / "air_validation" / f"{row['id']}.sigmf-meta"
            results = radjax.classify(path, **models._asdict())
            yield Trial(
                "all",
                f"{row['id']} {row['device']}",
                row["family"],
                *select_dominant_family(results),
            )


def evaluate_torchsig(models: Models, data_directory: Path) -> Iterator[Trial]:
    """Yields a trial for each of TorchSig's impaired frames, which are the rows of one file."""
    path = data_directory / "torchsig_narrow.npz"
    results_by_row = defaultdict(list)
    for result in radjax.classify(path, **models._asdict()):
        results_by_row[result.row].append(result)
    for row, family in enumerate(np.load(path)["family"].tolist()):
        group = "seen" if row < TORCHSIG_SEEN_COUNT else "held out"
        yield Trial(
            group, "", family.replace("FMCW", "CHIRP"), *select_dominant_family(results_by_row[row])
        )


def evaluate_crowded_scenes(models: Models, _: Path) -> Iterator[Trial]:
    """Yields a trial for each result that matches a signal in independently generated scenes."""
    rng = np.random.default_rng(0)
    for _scene in range(SCENE_COUNT):
        samples, boxes, kinds = scenes.generate_crowded_scene(rng)
        results = radjax.classify(samples, **models._asdict())
        detected_boxes = [Box(r.start, r.length, r.frequency, r.bandwidth) for r in results]
        for i, j in match(detected_boxes, boxes):
            [truth] = get_families([kinds[j].replace("2PSK", "BPSK")])
            group = "radar" if kinds[j] in scenes.RADAR_WAVEFORMS else "radio"
            yield Trial(group, "", truth, results[i].family, results[i].family_confidence)


def evaluate_radar_pulses(models: Models, _: Path) -> Iterator[Trial]:
    """Yields trials for the `radar` config's test pulses, scored by label instead of family."""
    data = radjax.dataset("radar", split="test")
    for batch in islice(data.batches(len(data.classes)), 10):
        trimmed_pulses = [
            signal[:length] for signal, length in zip(batch.signal, batch.length, strict=True)
        ]
        for label, prediction in zip(
            batch.label, models.model.classify(trimmed_pulses), strict=True
        ):
            truth = data.classes[label]
            yield Trial("pairs" if "+" in truth else "singles", "", truth, *prediction[:2])


def evaluate_weak_pulses(models: Models, _: Path) -> Iterator[Trial]:
    """Yields trials for the radar paper's pulses at -10 dB, embedded in noise.

    A trial is correct if there is exactly one result and it has the true label.
    """
    for seed in range(WEAK_PULSE_SEED, WEAK_PULSE_SEED + WEAK_PULSE_COUNT):
        samples, _box, kinds = scenes.generate_weak_pulse(np.random.default_rng(seed))
        results = radjax.classify(samples, **models._asdict())
        label, confidence = (
            (results[0].label, results[0].confidence) if len(results) == 1 else ("", 0)
        )
        truth, predicted = ("+".join(sorted(parts)) for parts in (kinds, label.split("+")))
        yield Trial("pairs" if "+" in truth else "singles", "", truth, predicted, confidence)


def print_report(trials: list[Trial]) -> None:
    """Prints each group's accuracy and confident errors, the confusions, and the named errors."""
    groups = {
        name: [trial for trial in trials if trial.group == name]
        for name in {trial.group for trial in trials}
    }
    for name, group_trials in sorted((groups | {"all": trials}).items()):
        errors = [trial for trial in group_trials if trial.family != trial.truth]
        confident_error_count = sum(
            trial.family != "unknown" and trial.confidence >= CONFIDENCE_THRESHOLD
            for trial in errors
        )
        correct_count = len(group_trials) - len(errors)
        print(
            f"{name}: {correct_count} of {len(group_trials)} right "
            f"({correct_count / len(group_trials):.3f}), "
            f"{confident_error_count} confidently wrong "
            f"({confident_error_count / len(group_trials):.3f})"
        )
    for truth in sorted({trial.truth for trial in trials if "+" not in trial.truth}):
        prediction_counts = Counter(trial.family for trial in trials if trial.truth == truth)
        print(f"  {truth}: {dict(prediction_counts.most_common(5))}")
    for trial in trials:
        if trial.name and trial.family != trial.truth:
            print(
                f"  {trial.name} ({trial.group}): {trial.truth} "
                f"is called {trial.family}, {trial.confidence:.2f}"
            )


def main() -> None:
    parts: dict[str, Callable[[Models, Path], Iterator[Trial]]] = {
        "air": evaluate_air,
        "air_seen": evaluate_air_seen,
        "air_validation": evaluate_air_validation,
        "torchsig": evaluate_torchsig,
        "crowded": evaluate_crowded_scenes,
        "pulses": evaluate_radar_pulses,
        "weak": evaluate_weak_pulses,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--detector", help="a trained detector, in place of the rules")
    parser.add_argument("--data", type=Path, default=Path(), help="the recordings' directory")
    flags = parser.parse_args()
    models = Models(radjax.load(flags.model), flags.detector and radjax.load(flags.detector))
    for part in flags.parts:
        print(part, flush=True)
        print_report(list(parts[part](models, flags.data)))


if __name__ == "__main__":
    main()
