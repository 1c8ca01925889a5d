"""Measures detection: `python -m benchmarks.detection PART... [--detector=NAME] [--data=DIR]`.

The signals are written out in NumPy, apart from the simulator that the models learn from.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.random import Generator

import radjax
from benchmarks import awkward as awkward_cases
from benchmarks.band_scoring import count_channel_matches, read_truth, score_real_band
from benchmarks.bands import BAND_PLANS, generate_band
from benchmarks.scenes import generate_crowded_scene as crowded_scene
from benchmarks.scenes import generate_weak_pulse
from radjax.analysis.estimation.power import measure_channel, measure_signal
from radjax.cli import runtime
from radjax.detection import segments
from radjax.detection.detect import detect
from radjax.detection.detector import Detector
from radjax.detection.scoring import match
from radjax.dsp.box import Box
from radjax.readers import formats

BARKER_13 = np.array([0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0])
SWEEPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda u: u,
    "sine": lambda u: (1 + np.sin(4 * np.pi * u)) / 2,
    "quadratic": lambda u: (2 * u - 1) ** 2,
    "tangent": lambda u: (1 + np.tan(2.4 * (u - 0.5)) / np.tan(1.2)) / 2,
}
KINDS = ("tone", "sweep", "hops", "barker", "frank")
SCENES = ("white", "offset", "slope", "tone", "all")


def draw_pulse(
    rng: Generator, kind: str, length: int, real: bool
) -> tuple[np.ndarray, float, float]:
    """A pulse of unit power, with the centre and span of its frequencies."""
    bottom, width = (0.02, 0.46) if real else (-0.48, 0.96)
    span = np.exp(rng.uniform(np.log(16 / length), np.log(0.7 * width)))
    low = bottom + rng.uniform(0, width - span)
    u = np.arange(length) / length
    position, code = np.full(length, 0.5), np.zeros(length)
    if kind == "sweep" or kind in SWEEPS:
        position = SWEEPS[rng.choice(list(SWEEPS)) if kind == "sweep" else kind](u)
    elif kind == "hops":
        count = rng.integers(5, 13)
        position = rng.permutation(count)[(u * count).astype(int)] / (count - 1)
    elif kind == "barker":
        code = BARKER_13[(u * 13).astype(int)] / 2
    elif kind == "frank":
        order = rng.integers(4, 9)
        code = np.prod(np.divmod((u * order**2).astype(int), order), axis=0) / order
    pulse = np.exp(2j * np.pi * (np.cumsum(low + span * position) + code + rng.uniform()))
    return 2**0.5 * pulse.real if real else pulse, low + span / 2, span


def generate_background(rng: Generator, scene: str, length: int, real: bool) -> np.ndarray:
    """Noise of unit power: with a 10 dB slope, and an offset and a tone each 20 dB above it."""
    noise = rng.normal(size=length) if real else rng.normal(size=2 * length).view(complex) / 2**0.5
    if scene in ("slope", "all"):
        frequencies = np.fft.fftfreq(length)
        gain = 10 ** (np.abs(frequencies) if real else frequencies / 2)
        noise = np.fft.ifft(np.fft.fft(noise) * gain / np.mean(gain**2) ** 0.5)
    if scene in ("offset", "all"):
        noise = noise + 10
    if scene in ("tone", "all"):
        tone = 10 * np.exp(2j * np.pi * rng.uniform(-0.5, 0.5) * np.arange(length))
        noise = noise + tone * (2**0.5 if real else 1)
    return noise.real if real else noise


def run_pulse_trial(
    detector: Detector | None,
    rng: Generator,
    kind: str,
    scene: str,
    length: int,
    real: bool,
    snr_db: float,
) -> tuple[float, list[float]]:
    """The worse edge's error as a share of the length, and the errors of the measured values."""
    samples = generate_background(rng, scene, 2 * length + 8192, real)
    pulse, centre, span = draw_pulse(rng, kind, length, real)
    start = int(rng.integers(512, len(samples) - length - 512))
    samples[start : start + length] += 10 ** (snr_db / 20) * pulse
    found = [
        each for each in detect([samples], detector) if each.box.length < len(samples)
    ]  # not the tone
    if len(found) != 1:
        return np.inf, [np.inf] * 3
    [seen] = found
    values = measure_channel(seen.channel)
    error = max(abs(seen.box.start - start), abs(seen.box.stop - start - length)) / length
    return error, [
        values.snr_db - snr_db,
        values.bandwidth / span - 1,
        (values.frequency - centre) / span,
    ]


def score_edges(detector: Detector | None, count: int) -> None:
    print("At 0 dB, % found as one pulse / % with both edges within 5 % of the length")
    print("| Samples | Length | Background |", " | ".join(KINDS), "|")
    cases = [(500, "white"), (500, "all"), (1000, "white"), (1000, "all"), (8000, "all")]
    for real in (False, True):
        for length, scene in cases:
            rng = np.random.default_rng(length)
            cells = []
            for kind in KINDS:
                errors = np.array(
                    [
                        run_pulse_trial(detector, rng, kind, scene, length, real, 0)[0]
                        for _ in range(count)
                    ]
                )
                cells.append(
                    f"{100 * np.mean(errors < 1):.1f} / {100 * np.mean(errors <= 0.05):.1f}"
                )
            print(f"| {'Real' if real else 'IQ'} | {length:,} | {scene} |", " | ".join(cells), "|")


def count_false_alarms(detector: Detector | None) -> None:
    for real in (False, True):
        for scene in SCENES:
            rng = np.random.default_rng(0)
            samples = generate_background(rng, scene, 10_000_000, real)
            lengths = [each.box.length for each in detect([samples], detector)]
            steady = lengths.count(len(samples))
            found = f"{steady} steady carriers and {len(lengths) - steady}"
            print(
                f"{'Real' if real else 'IQ'}, {scene}: {found} false pulses in 10 million samples"
            )


def score_measurements(detector: Detector | None, count: int) -> None:
    print("At 10 dB and 500 to 8,000 samples: % within the limit (largest error)")
    print("| Sweep | SNR, 1 dB | Bandwidth, 0.2 | Centre, 0.05 of the bandwidth |")
    rng = np.random.default_rng(0)
    for kind in SWEEPS:
        lengths = np.geomspace(500, 8000, count).astype(int)
        errors = np.abs(
            [
                run_pulse_trial(detector, rng, kind, "white", n, i % 2 == 0, 10)[1]
                for i, n in enumerate(lengths)
            ]
        )
        within = 100 * (errors <= [1, 0.2, 0.05]).mean(axis=0)
        cells = (f"{a:.1f} ({b:.2f})" for a, b in zip(within, errors.max(axis=0), strict=True))
        print(f"| {kind} |", " | ".join(cells), "|")


def detect_boxes(samples: np.ndarray, detector: Detector | None = None) -> list[Box]:
    """Where `classify` puts its results, which no model affects."""
    measured = map(measure_signal, segments.select_segmenter("auto", detector)([samples]))
    return [Box(each.start, each.length, *each.measures[:2]) for each in measured]


def score_busy_bands(detector: Detector | None, count: int, seed: int) -> None:
    for name, plan in BAND_PLANS.items():
        matched = result_count = 0
        for index in range(count):
            samples, channels = generate_band(np.random.default_rng(seed + index), plan)
            results = detect_boxes(samples, detector)
            matched += count_channel_matches(results, channels, plan.raster)
            result_count += len(results)
        channel_count = count * plan.channel_count
        print(
            f"{name}: recall {matched / channel_count:.3f} of {channel_count}, "
            f"precision {matched / max(result_count, 1):.3f} of {result_count}"
        )


def compare_speeds(detector: Detector | None, count: int, seed: int) -> None:
    """Times detection alone by the rules and by `detector`, in turn on each scene."""
    if detector is None:
        sys.exit("speed compares a trained detector with the rules; pass --detector")
    for name, plan in BAND_PLANS.items():
        seconds = np.zeros((count + 1, 2))
        for index in range(count + 1):
            samples, _ = generate_band(np.random.default_rng(seed + index), plan)
            for column, contender in enumerate((None, detector)):
                start_time = time.perf_counter()
                list(detect([samples], contender))
                seconds[index, column] = time.perf_counter() - start_time
        rules, trained = len(samples) / seconds[1:].mean(0) / 1e6  # The first scene compiles.
        print(
            f"{name}: {rules:.2f} and {trained:.2f} million samples/s, ratio {trained / rules:.1f}"
        )


def score_real_bands(detector: Detector | None, data: Path) -> None:
    scores = []
    for name, rows in read_truth(data / "bands" / "truth.csv").items():
        [recording] = formats.read(data / "bands" / f"{name}.sigmf-meta")
        results = detect_boxes(np.concatenate(list(recording.iter_blocks())), detector)
        scores.append(score_real_band(results, rows))
        print("{}: recall {:.2f}, precision {:.2f} of {}".format(name, *scores[-1], len(results)))
    print("mean: recall {:.3f}, precision {:.3f}".format(*np.mean(scores, axis=0)))


def _print_scores(
    detector: Detector | None, scenes: Iterable[tuple[np.ndarray, list[Box], np.ndarray]]
) -> None:
    """A scene is its samples, its signals, and which of those count towards the recall."""
    results = matched = expected = found = 0
    for samples, signals, counts in scenes:
        pairs = match(seen := detect_boxes(samples, detector), signals)
        results, matched = results + len(seen), matched + len(pairs)
        expected, found = (
            expected + counts.sum(),
            found + sum(counts[signal] for _, signal in pairs),
        )
    print(
        f"recall {found / expected:.4f} of {expected}, "
        f"precision {matched / results:.4f} of {results}"
    )


def score_crowded(detector: Detector | None, count: int, seed: int) -> None:
    scenes = (crowded_scene(np.random.default_rng(seed + i)) for i in range(count))
    _print_scores(
        detector, ((samples, signals, np.ones(len(signals), int)) for samples, signals, _ in scenes)
    )


def score_torchsig(detector: Detector | None, data: Path) -> None:
    file = dict(np.load(data / "torchsig_wide.npz"))
    columns = [file[name] for name in ("start", "length", "tight_frequency", "tight_bandwidth")]
    rows = [np.flatnonzero(file["scene"] == scene) for scene in range(len(file["signal"]))]
    scenes = (
        (
            parts @ [1, 1j],
            [Box(*(c[i] for c in columns)) for i in indices],
            file["contrast_db"][indices] >= 6,
        )
        for parts, indices in zip(file["signal"], rows, strict=True)
    )
    _print_scores(detector, scenes)


def score_weak_pulses(detector: Detector | None, count: int, seed: int) -> None:
    single = located = 0
    for i in range(count):
        samples, pulse, _ = generate_weak_pulse(np.random.default_rng(seed + i))
        seen = [box._replace(centre=pulse.centre) for box in detect_boxes(samples, detector)]
        single, located = (
            single + (len(seen) == 1),
            located + (len(seen) == len(match(seen, [pulse])) == 1),
        )
    print(f"at -10 dB: one result {single / count:.3f}, and in its time too {located / count:.3f}")


def score_awkward(detector: Detector | None, model: str, seed: int) -> None:
    """Each case at five strengths and lengths: where the boxes are right, and the labels too."""
    print("| Case | Boxes right | Labels too | Wrong at (dB, samples) |")
    classifier = radjax.load(model)
    for name, make in awkward_cases.CASES.items():
        located, named, faults = 0, 0, []
        for snr_db, length in awkward_cases.SIZES:
            samples, expected = make(np.random.default_rng(seed + length), snr_db, length)
            results = radjax.classify(samples, model=classifier, detector=detector)
            seen = [Box(r.start, r.length, r.frequency, r.bandwidth) for r in results]
            if name == "high_duty" and len(seen) == 1:
                expected = [(expected[0][0].around(expected[-1][0]), "FMCW")]
            pairs = match(seen, [box for box, _ in expected])
            is_placed = len(pairs) == len(seen) == len(expected)
            others = {
                results[i].label for i, j in pairs if expected[j][1] not in (None, results[i].label)
            }
            located, named = located + is_placed, named + (is_placed and not others)
            faults += [f"{snr_db}, {length}: {'/'.join(others) if is_placed else 'boxes'}"] * (
                not is_placed or bool(others)
            )
        print(f"| {name} | {located} | {named} | {'; '.join(faults)} |", flush=True)


def time_capture(model: str, detector_name: str | None) -> None:
    """Times the whole command on 2 GB of `ci16_le`, with a pulse in every million samples."""
    rng = np.random.default_rng(0)
    blocks, size = 500, 1_000_000
    noise = generate_background(rng, "offset", size, real=False)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "capture.cs16")
        with path.open("wb") as file:
            for _ in range(blocks):
                block, start = np.roll(noise, rng.integers(size)), rng.integers(size - 5000)
                block[start : start + 4000] += 3 * draw_pulse(rng, "sweep", 4000, real=False)[0]
                file.write((100 * block).view(float).astype("<i2").tobytes())
        command = [
            sys.executable,
            str(Path(__file__).parents[1] / "launch.py"),
            "classify",
            "--json",
            *([f"--detector={detector_name}"] if detector_name else []),
        ]
        began = time.perf_counter()
        run = subprocess.run(
            [*command, f"--model={model}", path], stdout=subprocess.PIPE, check=True
        )
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"{len(run.stdout.splitlines())} of {blocks} pulses in {seconds:.1f} s:", end=" ")
    print(
        f"{blocks * size / seconds / 1e6:.1f} million samples a second, {peak:.2f} GB at the peak"
    )


if __name__ == "__main__":
    options = argparse.Namespace()
    parts: dict[str, Callable[[], None]] = {
        "bands": lambda: score_busy_bands(detector, options.count, options.seed),
        "real_bands": lambda: score_real_bands(detector, options.data),
        "crowded": lambda: score_crowded(detector, options.count, options.seed),
        "torchsig": lambda: score_torchsig(detector, options.data),
        "weak": lambda: score_weak_pulses(detector, options.count, options.seed),
        "awkward": lambda: score_awkward(detector, options.model, options.seed),
        "edges": lambda: score_edges(detector, options.count),
        "alarms": lambda: count_false_alarms(detector),
        "speed": lambda: compare_speeds(detector, options.count, options.seed),
        "measures": lambda: score_measurements(detector, options.count),
        "capture": lambda: time_capture(options.model, options.detector),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--count", type=int, default=500, help="scenes or pulses for each figure")
    parser.add_argument("--seed", type=int, default=0, help="of the first scene or case")
    parser.add_argument("--model", default="radar", help="the model for `awkward` and `capture`")
    parser.add_argument(
        "--data", type=Path, default=Path(), help="the directory of third-party data"
    )
    parser.add_argument("--detector", help="a trained detector, in place of the rules")
    parser.parse_args(namespace=options)
    runtime.configure()
    detector: Detector | None = segments.resolve_detector(options.detector, "auto")
    for part in options.parts:
        parts[part]()
