"""Measures `enroll`: `python -m benchmarks.enroll simulated|real [--data=DIR]`."""

import argparse
import csv
import json
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

import radjax
from benchmarks.devices import draw_device, generate_recording
from benchmarks.scenes import generate_crowded_scene
from radjax.analysis.records import Result
from radjax.classification.classifier import Classifier
from radjax.cli import runtime
from radjax.detection.scoring import match
from radjax.dsp.box import Box
from radjax.readers import formats

_EXAMPLE_COUNT = 8  # of each device
_TEST_COUNT = 12  # further packets of each simulated device
_NAMES = ("first", "second")


def write_annotated_recording(
    path: Path, samples: np.ndarray, boxes: Sequence[Box], labels: Iterable[str], rate: float = 1e6
) -> Path:
    """Writes a SigMF pair, and returns the path of its metadata."""
    samples.astype(np.complex64).tofile(path.with_suffix(".sigmf-data"))
    annotations = [
        {
            "core:sample_start": box.start,
            "core:sample_count": box.length,
            "core:freq_lower_edge": box.band[0] * rate,
            "core:freq_upper_edge": box.band[1] * rate,
            "core:label": label,
        }
        for box, label in zip(boxes, labels, strict=True)
    ]
    fields = {"core:datatype": "cf32_le", "core:sample_rate": rate}
    path = path.with_suffix(".sigmf-meta")
    path.write_text(json.dumps({"global": fields, "annotations": annotations}))
    return path


def _get_boxes(results: Sequence[Result]) -> list[Box]:
    return [Box(each.start, each.length, each.frequency, each.bandwidth) for each in results]


def _count_enrolled(samples: np.ndarray, model: Classifier) -> tuple[int, int]:
    results = radjax.classify(samples, model=model, sample_rate=1e6)
    return sum(each.label in _NAMES for each in results), len(results)


def score_simulated(directory: Path, count: int, seed: int) -> None:
    """Each trial enrolls two random devices, and classifies new recordings with the rules."""
    counts, seconds = np.zeros((4, 2), int), []
    for rng in map(np.random.default_rng, range(seed, seed + count)):
        devices = [draw_device(rng), draw_device(rng)]
        samples, boxes = generate_recording(rng, devices * _EXAMPLE_COUNT)
        path = write_annotated_recording(directory / "a", samples, boxes, _NAMES * _EXAMPLE_COUNT)
        start_time = time.perf_counter()
        model = radjax.enroll(path)
        seconds.append(time.perf_counter() - start_time)

        samples, boxes = generate_recording(rng, devices * _TEST_COUNT)
        results = radjax.classify(samples, model=model, sample_rate=1e6)
        pairs = match(_get_boxes(results), boxes)
        correct_count = sum(results[i].label == _NAMES[j % 2] for i, j in pairs)
        others, _ = generate_recording(rng, [draw_device(rng) for _ in range(2 * _TEST_COUNT)])
        scene = generate_crowded_scene(rng)[0]
        counts += [
            (correct_count, len(boxes)),
            (correct_count, len(pairs)),
            _count_enrolled(others, model),
            _count_enrolled(scene, model),
        ]
    names = (
        "packets recognised",
        "of those detected",
        "other devices taken",
        "other signals taken",
    )
    for name, (part, whole) in zip(names, counts, strict=True):
        print(f"{name}: {part / whole:.3f} of {whole}")
    print(f"seconds to enroll: median {np.median(seconds):.1f}, at most {max(seconds):.1f}")


def score_real(directory: Path, data: Path) -> None:
    """Enrolls the first bursts of each recording that has many, and classifies all recordings.

    A burst is a result of the recording's true family that is at least half as long as the median
    such result, and at most 10 dB weaker than the strongest.
    """
    with (data / "air" / "truth.csv").open(encoding="utf-8") as file:
        truth = {data / "air" / f"{row['id']}.sigmf-meta": row for row in csv.DictReader(file)}
    paths, held_out = [], {}
    for path, row in truth.items():
        bursts = [each for each in radjax.classify(path) if each.family == row["family"]]
        bursts = [
            each
            for each in bursts
            if 2 * each.length >= np.median([other.length for other in bursts])
            and each.snr_db + 10 >= max(other.snr_db for other in bursts)
        ]
        if len(bursts) >= 6:
            count = min(_EXAMPLE_COUNT, len(bursts) // 2)
            held_out[path] = {each.start for each in bursts[count:]}
            [recording] = formats.read(path)
            samples = np.concatenate(list(recording.iter_blocks()))
            boxes = [box._replace(bandwidth=1.0, centre=0.0) for box in _get_boxes(bursts[:count])]
            labels, rate = [row["device"]] * count, recording.sample_rate or 1
            paths.append(
                write_annotated_recording(directory / path.stem, samples, boxes, labels, rate)
            )
    model, devices = radjax.enroll(paths), {truth[path]["device"] for path in held_out}
    recognised, taken = [], []
    for path, row in truth.items():
        for result in radjax.classify(path, model=model):
            if result.start in held_out.get(path, ()):
                recognised.append(result.label == row["device"])
            elif row["device"] not in devices:
                taken.append(result.label in devices)
    print(
        f"{len(devices)} devices; bursts recognised: {np.mean(recognised):.3f} of {len(recognised)}"
    )
    print(f"other devices' signals taken: {np.mean(taken):.3f} of {len(taken)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("simulated", "real"))
    parser.add_argument("--count", type=int, default=20, help="pairs of simulated devices")
    parser.add_argument("--seed", type=int, default=0, help="of the first pair")
    parser.add_argument("--data", type=Path, default=Path(), help="of the third-party data")
    options = parser.parse_args()
    runtime.configure()
    with tempfile.TemporaryDirectory() as name:
        if options.part == "real":
            score_real(Path(name), options.data)
        else:
            score_simulated(Path(name), options.count, options.seed)
