"""Evaluates the shipped models on data outside the test splits that `radjax evaluate` uses.

python -m benchmarks.shipped PART [--data=DIR]
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.signal

import radjax
from radjax.cli import runtime

TableRows = Iterator[tuple[str, str]]


def evaluate_length_ranges(_: Path) -> TableRows:
    """Yields the metrics of `radar` on its test distribution, for each range of pulse lengths."""
    for length in ((32, 255), (256, 2047), (2048, 32768)):
        metrics = _generate_and_evaluate(
            "radar", "radar", 3000, {"data.length": length}, pairs=length[0] >= 256
        )
        yield f"{length} samples", _format_metrics(metrics)


def evaluate_paper_pulses(_: Path) -> TableRows:
    """Yields the accuracy of `radar` on the paper's 44 classes, with all its outputs enabled."""
    for snr_db in (0, -4):
        metrics = _generate_and_evaluate(
            "radar", "cnn_transformer", 2200, {"data.snr_db": (snr_db,)}
        )
        yield f"{snr_db} dB", f"{metrics['accuracy']:.4f}"


def evaluate_high_snrs(_: Path) -> TableRows:
    """Yields the accuracy of `dual_component` at SNRs above the paper's range."""
    overrides = {"data.snr_db": (10, 30, np.inf)}
    metrics = radjax.evaluate("dual_component", count=6600, overrides=overrides)
    yield from ((f"{snr} dB", f"{accuracy:.4f}") for snr, accuracy in metrics["by_snr"].items())


def evaluate_out_of_set(_: Path) -> TableRows:
    """Yields the labels that `radar` predicts for OFDM and QAM, and its in-set rejection rate.

    Each modulation has 500 bursts at 10 dB, about half of which are real-valued.
    """
    model, rng = radjax.load("radar"), np.random.default_rng(0)
    for name, generate in {"OFDM": _generate_ofdm, "QAM": _generate_qam}.items():
        predictions = model.classify([_generate_burst(rng, generate) for _ in range(500)])
        yield name, str(Counter(prediction.label for prediction in predictions).most_common(3))
    with tempfile.TemporaryDirectory() as directory:
        in_set_overrides = {"data.snr_db": (10,), "data.strangers": ()}
        radjax.generate(
            "radar", path := Path(directory, "known.h5"), count=1890, overrides=in_set_overrides
        )
        labels = [result.label for result in radjax.classify(path, model=model)]
    yield "known pulses", f"{np.isin(labels, ('unknown', 'noise')).mean():.4f}"


def evaluate_recordings(data_directory: Path) -> TableRows:
    """Yields the results of `radar` on third-party data: radar_hil.npz, nextrad/ and usrp/."""
    model, file = radjax.load("radar"), np.load(data_directory / "radar_hil.npz")
    label, is_high_snr = file["label"], file["snr_db"] >= 0
    is_correct = (
        np.array([prediction.label for prediction in model.classify(file["signal"])]) == label
    )
    yield "radar_hil, all SNRs", f"{is_correct.mean():.4f}"
    yield "radar_hil from 0 dB", f"{is_correct[is_high_snr].mean():.4f}"
    yield from (
        (name, f"{is_correct[is_high_snr & (label == name)].mean():.3f}")
        for name in np.unique(label)
    )
    for directory, datatype in {"nextrad": "ci16_le", "usrp": "cf32_le"}.items():
        files = sorted((data_directory / directory).iterdir())
        results_per_file = (radjax.classify(path, model=model, datatype=datatype) for path in files)
        yield (
            directory,
            str(Counter(" ".join(r.label for r in results) for results in results_per_file)),
        )


def evaluate_short_pulses(data_directory: Path) -> TableRows:
    """Yields the metrics of `radar_short` and `radar` on the same pulses of up to 1,024 samples."""
    rng, file = np.random.default_rng(0), np.load(data_directory / "radar_hil.npz")
    out_of_set_bursts = [
        _generate_burst(rng, generate)[:1024] for generate in (_generate_ofdm, _generate_qam) * 250
    ]
    is_high_snr = file["snr_db"] >= 0
    for name in ("radar_short", "radar"):
        for length, snr_db in (((32, 255), None), ((256, 1024), None), ((256, 1024), (0,))):
            overrides = {"data.length": length} | ({"data.snr_db": snr_db} if snr_db else {})
            metrics = _generate_and_evaluate(
                name, "radar_short", 3000, overrides, pairs=length[0] >= 256
            )
            yield f"{name}, {length} samples{' at 0 dB' * bool(snr_db)}", _format_metrics(metrics)
        model = radjax.load(name)
        labels = np.array([prediction.label for prediction in model.classify(out_of_set_bursts)])
        yield f"{name}, OFDM and QAM as `unknown`", f"{np.mean(labels == 'unknown'):.4f}"
        labels = np.array(
            [prediction.label for prediction in model.classify(file["signal"][is_high_snr])]
        )
        yield f"{name}, radar_hil from 0 dB", f"{np.mean(labels == file['label'][is_high_snr]):.4f}"


def _format_metrics(metrics: dict) -> str:
    keys = ("single_accuracy", "dual_accuracy", "calibration_error")
    return ", ".join(f"{key} {metrics[key] or np.nan:.4f}" for key in keys)


def _generate_and_evaluate(
    model: str, config: str, count: int, overrides: dict, pairs: bool = True
) -> dict:
    in_set_overrides = (
        {"data.strangers": (), "data.pairs": pairs} if config.startswith("radar") else {}
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pulses.h5")
        radjax.generate(config, path, count=count, overrides=overrides | in_set_overrides)
        return radjax.evaluate(model, path)


def _draw_qam_symbols(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    level_count = rng.choice([4, 8])  # 16-QAM or 64-QAM
    return (rng.integers(level_count, size=(*shape, 2)) - (level_count - 1) / 2) @ [1, 1j]


def _generate_ofdm(rng: np.random.Generator, length: int, oversampling: int) -> np.ndarray:
    subcarrier_count = int(rng.choice([16, 64, 256]))
    fft_size = subcarrier_count * oversampling
    symbols = np.fft.ifft(
        _draw_qam_symbols(rng, (length // fft_size + 1, subcarrier_count)), fft_size
    )
    x = np.hstack([symbols[:, -fft_size // 8 :], symbols]).ravel()[:length]
    return x * np.exp(-1j * np.pi * np.arange(length) / oversampling)


def _generate_qam(rng: np.random.Generator, length: int, oversampling: int) -> np.ndarray:
    symbols = _draw_qam_symbols(rng, (length // oversampling + 1,))
    return scipy.signal.resample_poly(symbols, oversampling, 1)[:length]


def _generate_burst(
    rng: np.random.Generator, generate_baseband: Callable[..., np.ndarray]
) -> np.ndarray:
    length, oversampling = round(2 ** rng.uniform(9, 15)), rng.choice([4, 8, 16, 32])
    is_iq, margin = rng.random() < 0.5, 0.7 / oversampling
    carrier = rng.uniform(-0.5 * is_iq + margin, 0.5 - margin)
    x = generate_baseband(rng, length, oversampling) * np.exp(
        2j * np.pi * carrier * np.arange(length)
    )
    x = x / x.std() + rng.normal(size=(length, 2)) @ [1, 1j] * np.sqrt(0.1 / 2)
    return x if is_iq else x.real


if __name__ == "__main__":
    parts: dict[str, Callable[[Path], TableRows]] = {
        "bands": evaluate_length_ranges,
        "paper": evaluate_paper_pulses,
        "clean": evaluate_high_snrs,
        "unknown": evaluate_out_of_set,
        "recorded": evaluate_recordings,
        "short": evaluate_short_pulses,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(), help="the recordings' directory")
    flags = parser.parse_args()
    runtime.configure()
    for part in flags.parts:
        for row in parts[part](flags.data):
            print(part, *row, sep=" | ", flush=True)
