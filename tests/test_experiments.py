"""Runs the examples of docs/experiments.md with small models, and checks what they produce."""

import json
import re
import shlex
from contextlib import chdir
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import radjax
from radjax import InputError, config, registry
from radjax.cli.main import main
from radjax.data import recording_file
from radjax.detection.detector import Detection
from radjax.dsp.box import Box
from radjax.reporting import costs
from radjax.reporting.figures import Plot
from radjax.training.experiment import Experiment

PAGE = (Path(__file__).parents[1] / "docs" / "experiments.md").read_text()
SMALL_CLASSIFIER = {
    "data.max_length": 256,
    "data.augment": {},
    "frontend": {"name": "spectrum", "size": 256},
    "model": {"name": "perceptron"},
    "optimizer": {"name": "adam", "weight_decay": 0.1},
    "train.start_from": "random",
    "train.learning_rate": 0.01,
    "train.batch_size": 8,
    "train.steps": 100,
    "train.checkpoint_every": 100,
}
SMALL_DETECTOR = {
    "data.length": 2**15,
    "frontend": {"name": "spectrum", "size": 2**15},
    "model": {"name": "time_grid"},
    "optimizer": {"name": "adam"},
    "train.start_from": "random",
    "train.batch_size": 2,
    "train.steps": 2,
    "train.checkpoint_every": 2,
}


def run_section(heading, overrides):
    """Runs the commands that follow `heading`, with `overrides` added to those that train."""
    commands = re.search(rf"# {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    flags = [f"--config.{key}={value}" for key, value in overrides.items()]
    for line in commands.replace("\\\n", "").splitlines():
        arguments = shlex.split(line)[1:]
        assert main(arguments + flags * (arguments[0] == "train")) == 0


def read_test_metrics(workdir):
    return json.loads(Path(workdir, "result.json").read_text())["test"]


class Perceptron(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, features, *, train):
        hidden = nn.BatchNorm(not train, momentum=0.9)(nn.Dense(8)(features))
        return nn.Dense(self.outputs, name="head")(nn.relu(hidden))


class TimeGrid(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, features, *, train):
        return {"grids": [nn.Dense(self.outputs)(features.reshape(len(features), 8, 8, -1))]}


@pytest.fixture(scope="module", autouse=True)
def example_recordings(tmp_path_factory):
    registry.models.names()
    with chdir(tmp_path_factory.mktemp("experiments")), pytest.MonkeyPatch.context() as patch:
        for name, model in {"perceptron": Perceptron, "time_grid": TimeGrid}.items():
            patch.setitem(registry.models._factories, name, model)
        exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
        yield


def test_classifier_learns_from_recordings_and_scores_only_held_out_ones(capsys):
    run_section("Recordings", SMALL_CLASSIFIER)
    metrics = read_test_metrics("runs/pulses")
    assert metrics["accuracy"] > 0.7
    assert list(metrics["by_class"]) == ["SCF", "LFM", "SFM"]
    assert "12 examples" in capsys.readouterr().out.splitlines()  # One of the eight recordings.


def test_linear_probe_changes_only_the_head():
    overrides = SMALL_CLASSIFIER | {"train.steps": 4}
    run_section("Protocols", overrides)
    settings = config.load("own_data", overrides | {"data.path": "recordings"})
    initial = Experiment.from_config(settings).initial_model.variables
    is_equal = jax.tree.map(np.array_equal, initial, radjax.load("runs/probe").variables)
    assert not any(is_equal["params"].pop("head").values())
    assert all(jax.tree.leaves(is_equal))
    assert "batch_stats" in is_equal


def test_excluded_class_is_scored_as_unknown_and_reported(monkeypatch, capsys):
    axes_by_name = {}

    def save_confidence_plots(plot, directory):  # Rendering figures is slow.
        if plot.name.startswith(("coverage", "reliability")):
            plot.draw(figure := Figure())
            axes_by_name[plot.name] = figure.axes[0]
        Figure((1, 1)).savefig(directory / f"{plot.name}.png")

    monkeypatch.setattr(Plot, "save", save_confidence_plots)
    monkeypatch.setattr(costs, "measure_costs", lambda runs: [{}] * len(runs))
    run_section("Open-set evaluation", SMALL_CLASSIFIER | {"train.steps": 4})
    assert "16 examples, and 8 of classes that the model lacks" in capsys.readouterr().out
    metrics = read_test_metrics("runs/open")
    assert (metrics["count"], metrics["unknown_count"]) == (8, 4)
    assert metrics["accuracy_by_coverage"]["1"] == pytest.approx(metrics["accuracy"] * 8 / 12)
    assert f"{metrics['open_set_auroc']:.4f}" in Path("runs/open/report/index.html").read_text()

    axes_by_name.clear()
    other = radjax.evaluate("runs/open", "recordings/[0-3].sigmf-meta")
    assert "Reliability on [0-3].sigmf-meta" in radjax.report("runs/open").read_text()
    *_, coverage_axes, reliability_axes = axes_by_name.values()
    expected = list(other["accuracy_by_coverage"].values())
    assert coverage_axes.lines[0].get_ydata()[4::5] == pytest.approx(expected)
    assert all(0.5 <= confidence <= 1 for confidence in reliability_axes.lines[1].get_xdata())


def test_pseudo_label_run_uses_detected_signals_and_refuses_changed_ones(monkeypatch):
    def detect_first_pulse(samples):  # Compiling the shipped detector is slow.
        return [Detection(Box(2000, 2000, 0.0, 0.7))]

    monkeypatch.setattr(recording_file, "load_shipped_detector", lambda: detect_first_pulse)
    overrides = SMALL_CLASSIFIER | {"train.steps": 4, "loss.threshold": 0.0}
    run_section("Unlabelled data", overrides)
    first_row = json.loads(Path("runs/semi/metrics.jsonl").read_text().splitlines()[0])
    assert first_row["loss/pseudo_labels"] > 0

    stored = config.ConfigDict(config.read_json(Path("runs/semi/run.json"))["config"])
    Path("recordings/9.cf32").unlink()
    with pytest.raises(InputError, match="the data has changed"):
        radjax.train(stored, "runs/semi")


def test_detector_trains_on_recordings_and_keeps_its_test_split():
    run_section("Fine-tuning the detector", SMALL_DETECTOR)
    metrics = read_test_metrics("runs/my_detector")
    assert metrics["count"] == 2  # One recording of two windows.
    assert radjax.evaluate("runs/my_detector", "recordings") == pytest.approx(metrics)
    assert radjax.evaluate("runs/my_detector", "recordings/[01].sigmf-meta")["count"] == 4
