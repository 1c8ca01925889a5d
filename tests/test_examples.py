"""Runs each script in examples/ with a small configuration."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import radjax
from tests.training.runs import read_split_rows

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


def load_example(name):
    return runpy.run_path(str(EXAMPLES_DIRECTORY / f"{name}.py"))


@pytest.mark.parametrize(
    "path", sorted(EXAMPLES_DIRECTORY.glob("*.py")), ids=lambda path: path.name
)
def test_example_is_short_and_uses_no_private_names(path):
    assert len(path.read_text().splitlines()) < 80
    assert not re.search(r"[. ]_[a-z]", path.read_text())


def test_focal_loss_example_learns_class_and_snr(isolated_registries):
    data_overrides = {
        "data.waveforms": ("SCF", "LFM"),
        "data.length": (200, 256),
        "frontend.size": 256,
    }
    train_overrides = {
        "train.steps": 120,
        "train.checkpoint_every": 120,
        "data.band.bandwidth": (0.1, 0.2),
    }
    metrics = load_example("focal_loss_and_snr")["main"]("run", data_overrides | train_overrides)
    assert metrics["accuracy"] > 0.8
    # The standard deviation is the RMS error of the best constant estimate.
    assert metrics["snr_rms_error_db"] < 0.8 * np.std(range(-8, 9))


def test_contrastive_example_lowers_loss_and_fine_tunes_pretrained_weights(isolated_registries):
    namespace = load_example("contrastive_pretraining")
    namespace["PULSES"] |= {"data.waveforms": ("SCF", "LFM"), "data.examples.test": 8}
    model = {"name": "cnn_transformer", "encoders": 1, "heads": 1, "filters": (8,), "hidden": 8}
    train_overrides = {
        "model": model,
        "data.augment": {},
        "train.steps": 2,
        "train.checkpoint_every": 100,
    }
    accuracies = namespace["main"]("runs", 100, train_overrides | {"train.learning_rate": 0.01})
    assert set(accuracies) == {"from_scratch", "fine_tuned"}
    first, *_, last = read_split_rows(Path("runs/pretrained"), "train")
    assert last["loss"] < first["loss"]
    assert not Path("runs/pretrained/predictions.npz").exists()

    def compute_distance_from_pretrained(run):
        trained, pretrained = (radjax.load(f"runs/{name}") for name in (run, "pretrained"))
        return abs(
            np.subtract(*(m.variables["params"]["class_token"] for m in (trained, pretrained)))
        ).max()

    assert compute_distance_from_pretrained("fine_tuned") < compute_distance_from_pretrained(
        "from_scratch"
    )


def test_perturbation_example_lowers_accuracy_more_than_noise(tiny_run, tiny_config):
    metrics = load_example("worst_case_perturbation")["main"](
        tiny_run, tiny_config, 40, ratio_db=-25
    )
    assert metrics["worst_case"] < metrics["noise"] - 0.2
    assert metrics["noise"] == pytest.approx(metrics["clean"], abs=0.15)
