"""Measures `survey` and `extract`: `python -m benchmarks.survey PART... [--data=DIR]`."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import radjax
from benchmarks.band_scoring import read_truth
from benchmarks.bands import BAND_PLANS, BandPlan, generate_channels
from radjax.analysis.survey import SurveyRow
from radjax.cli import runtime

_DURATION_S = 2.0
_MAX_DUTY_ERROR = 0.1
_STREAM_RATE = 96_000  # Hz, that of the short-wave band


def _survey_samples(samples: np.ndarray, plan: BandPlan, detector: str | None) -> list[SurveyRow]:
    """Surveys `samples` as a raw file, whose full scale is 1."""
    with tempfile.TemporaryDirectory() as directory:
        samples.tofile(path := Path(directory, "band.cf32"))
        return radjax.survey(path, sample_rate=plan.sample_rate, detector=detector)


def score_bands(count: int, seed: int, detector: str | None) -> None:
    """A channel is found if a row is within a third of the raster and under two rasters wide."""
    print("| Band | Channels | Found | Duty cycle too | Family too | Extra rows | Power | SNR |")
    for name, plan in BAND_PLANS.items():
        scores, errors, extra_count = [], [], 0
        for index in range(count):
            length = round(_DURATION_S * plan.sample_rate)
            samples, channels = generate_channels(np.random.default_rng(seed + index), plan, length)
            rows = _survey_samples(samples, plan, detector)
            extra_count += len(rows)
            for box, family, power in channels:
                near = [
                    row
                    for row in rows
                    if abs(row.frequency - box.centre) <= plan.raster / 3
                    and row.bandwidth < 2 * plan.raster
                ]
                if not (row := max(near, key=lambda each: each.duty_cycle, default=None)):
                    scores.append((False, False, False))
                    continue
                has_duty = abs(row.duty_cycle - box.length / length) <= _MAX_DUTY_ERROR
                scores.append((True, has_duty, has_duty and row.family == family))
                expected_db = 10 * np.log10([power, power / row.bandwidth])
                errors.append([row.power_dbfs or np.inf, row.band_snr_db] - expected_db)
                extra_count -= 1
        cells = [*np.mean(scores, 0), extra_count / count, *np.mean(np.abs(errors) <= 1, 0)]
        print(f"| {name} | {len(scores)} |", " | ".join(f"{x:.2f}" for x in cells), "|", flush=True)
    print("Extra rows are per band. Power and SNR are the fractions within 1 dB.")


def score_real_bands(data: Path, detector: str | None) -> None:
    """Counts the rows whose centre lies in each required channel, or in each band of bursts."""
    for name, truth in read_truth(data / "bands" / "truth.csv").items():
        rows = radjax.survey(data / "bands" / f"{name}.sigmf-meta", detector=detector)
        counts = [
            sum(abs(row.frequency - box.centre) <= max(box.bandwidth / 2, 0.0005) for row in rows)
            for box, is_required, *_ in truth
            if is_required
        ]
        print(
            f"{name}: of {len(counts)} required, {counts.count(1)} have one row and "
            f"{counts.count(0)} have none; {len(rows)} rows in all"
        )


def measure_stream_memory(minutes: int, detector: str | None) -> None:
    """Prints the resident memory of `radjax survey -` after some minutes of a short-wave band."""
    plan = BAND_PLANS["short_wave"]._replace(channel_count=6)
    samples, _ = generate_channels(np.random.default_rng(0), plan, 20 * _STREAM_RATE)
    command = [
        sys.executable,
        str(Path(__file__).parents[1] / "launch.py"),
        "survey",
        "-",
        "--json",
    ]
    command += ["--datatype=cf32_le", f"--sample_rate={_STREAM_RATE}", "--interval=1e6"]
    command += [f"--detector={detector}"] if detector else []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin
        for minute in range(1, minutes + 1):
            for _ in range(3):
                process.stdin.write(samples.tobytes())
            if minute in (1, 2, 5) or minute % 10 == 0:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                print(f"{minute} min of samples: {pages * 4096 / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    options = argparse.Namespace()
    parts: dict[str, Callable[[], None]] = {
        "bands": lambda: score_bands(options.count, options.seed, options.detector),
        "real_bands": lambda: score_real_bands(options.data, options.detector),
        "memory": lambda: measure_stream_memory(options.minutes, options.detector),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--count", type=int, default=3, help="recordings of each band")
    parser.add_argument("--seed", type=int, default=0, help="of the first recording")
    parser.add_argument("--minutes", type=int, default=60, help="of samples in the stream")
    parser.add_argument("--data", type=Path, default=Path(), help="of the third-party data")
    parser.add_argument("--detector", help="a run, in place of the shipped detector")
    parser.parse_args(namespace=options)
    runtime.configure()
    for part in options.parts:
        parts[part]()
