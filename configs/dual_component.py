"""Our recipe for the radar paper's 44 classes: `dual_teacher` with 0.62 of its operations.

The shipped weights were pruned and distilled from a run of that config (see docs/training.md).
Without a teacher it trains from random weights, on the same 26 million pulses:

    radjax train --config=dual_component --config.train.dtype=bfloat16 --workdir=runs/dual
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from radjax.config import load

_FILTER_COUNTS = {
    "spectrum": (16, 16, 32, 48),
    "tones": (32, 32, 48, 96),
    "sweeps": (32, 48, 64, 160),
}


def get_config() -> ConfigDict:
    config = load("dual_teacher")
    for name, counts in _FILTER_COUNTS.items():
        stem = config.model.stems[name]
        stem.layers = tuple(
            (count, *other_fields)
            for count, (_, *other_fields) in zip(counts, stem.layers, strict=True)
        )
    return config


def sweep_ablation() -> Iterator[dict]:
    """Yields ablations of one component at a time, with the training budget of `quick`."""
    yield {"name": "Batch 32", "config": "quick"}
    base = {
        "config": "quick",
        "train.batch_size": 64,
        "train.steps": 1100,
        "train.learning_rate": 2e-3,
    }
    ablations: dict[str, dict] = {
        "Baseline": {},
        "No chirp view": {"frontend.without": ("chirps",)},
        "Spectrum alone": {"frontend.without": ("chirps", "sweeps", "tones")},
        "Multi-hot loss": {"task.coding": "multi_hot"},
        "Adam": {"optimizer.name": "adam", "train.learning_rate": 1e-3},
    }
    for name, overrides in ablations.items():
        yield {"name": name} | base | overrides


def sweep_fresh_data() -> Iterator[dict]:
    """Yields 16 epochs on the paper's fixed training set, and as many never-repeated pulses."""
    for name, endless in {"Fixed pulses": False, "Fresh pulses": True}.items():
        yield {
            "name": name,
            "config": "dual_teacher",
            "data.endless": endless,
            "data.training.length_exponent": 0.0,
            "data.training.snr_db": tuple(range(-14, 1, 2)),
            "train.steps": 4400,
            "train.checkpoint_every": 550,
        }
