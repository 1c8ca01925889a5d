"""The manual's own detector, through every command."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import radjax
from radjax.cli.main import main
from radjax.detection.model import TrainedDetector

PAGE = Path(__file__).parents[2] / "docs" / "scenes.md"
EASY_SCENES = {
    "data.waveforms": ("LFM",),
    "data.transmissions": ("CSS",),
    "data.signals": (2, 3),
    "data.pulse_share": 1.0,
    "data.pulses.length": (5000, 7000),
    "data.pulses.span": (0.08, 0.1),
    "data.snr_db": (20,),
    "data.channel": {},
}
SHORT_RUN = {"train.steps": 80, "train.checkpoint_every": 40, "train.batch_size": 2}


def test_registered_detector_learns_and_serves_every_command(isolated_registries, capsys):
    Path("one_grid.py").write_text(*re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    result = radjax.train("one_grid.py", "run", EASY_SCENES | SHORT_RUN | {"eval.examples": 8})
    assert result.test["map50"] > 0.5
    assert isinstance(radjax.load("run"), TrainedDetector)
    rows = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert sum("map" in row for row in rows) == 2
    assert f"{result.test['map']:.4f}" in radjax.report("run").read_text()

    radjax.generate("one_grid.py", "scenes.npz", count=8, overrides=EASY_SCENES)
    assert radjax.evaluate("run", "scenes.npz") == pytest.approx(result.test, abs=1e-3)

    scenes = np.load("scenes.npz")
    np.save("scene.npy", scenes["signal"][0])
    capsys.readouterr()
    assert main(["classify", "--detector=run", "--json", "scene.npy"]) == 0
    results = list(map(json.loads, capsys.readouterr().out.splitlines()))
    strongest = max(results, key=lambda each: each["detection_score"])
    assert abs(scenes["box_start"][0] - strongest["start"]).min() < 10

    with pytest.raises(radjax.InputError, match="is a detector"):
        radjax.classify("scene.npy", model="run")
    with pytest.raises(radjax.InputError, match="is a classifier"):
        radjax.classify("scene.npy", detector="radar")
