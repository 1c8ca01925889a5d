"""Recovery from SIGKILL, a full disk and corrupt checkpoints, and compatibility of formats."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from ml_collections import ConfigDict

import radjax
from radjax import InputError, config
from radjax.classification.classifier import Classifier
from radjax.output import files
from radjax.training import checkpoints
from radjax.training.checkpoints import Checkpoints, Position
from radjax.training.step import State
from tests.training.runs import load_flat_weights, read_split_rows, read_untimed_rows, requires_cpu

KILL_COUNT = int(os.environ.get("RADJAX_TEST_KILLS", 2))
# This is a run of tiny.py that was stopped at step 50.
FORMAT_1_RUN = Path(__file__).parents[1] / "fixtures" / "run_format_1"


@pytest.fixture
def legacy_run(tmp_path):
    return shutil.copytree(FORMAT_1_RUN, tmp_path / "run")


@pytest.fixture
def unfinished_run(tiny_run, tmp_path):
    workdir = shutil.copytree(tiny_run, tmp_path / "run")
    (workdir / "result.json").unlink()
    return workdir


def truncate_files(directory):
    for path in directory.rglob("*"):
        if path.is_file():
            path.write_bytes(b"")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@contextmanager
def limit_file_size(max_bytes):
    """Makes any write beyond `max_bytes` fail, which simulates a full disk."""
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


@requires_cpu
def test_randomly_killed_run_resumes_bit_exactly(tiny_run, tiny_config, tmp_path):
    rng = np.random.default_rng(0)
    command = [
        sys.executable,
        Path(__file__).with_name("train_until_sigkill.py"),
        tiny_config,
        tmp_path,
    ]
    jax_environment = {"JAX_NUM_CPU_DEVICES": "2", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    for attempt, step in enumerate(np.sort(rng.integers(280, size=KILL_COUNT))):
        timing_during_save = rng.integers(1, 25), rng.choice([0, rng.uniform(0, 0.03)])
        kill_timing = (0, rng.uniform(0, 0.1)) if attempt % 2 else timing_during_save
        process = subprocess.run(
            map(str, [*command, step, *kill_timing]), env=os.environ | jax_environment, timeout=300
        )
        assert process.returncode == -signal.SIGKILL
        print("left", sorted(path.name for path in tmp_path.glob("checkpoints/*")))
        if (tmp_path / "model").exists():
            assert load_flat_weights(tmp_path).shape == load_flat_weights(tiny_run).shape
    radjax.train(tiny_config, tmp_path)
    assert load_flat_weights(tmp_path).tobytes() == load_flat_weights(tiny_run).tobytes()
    assert read_untimed_rows(tmp_path) == read_untimed_rows(tiny_run)
    assert not [*tmp_path.rglob(".partial-*"), *tmp_path.rglob("*-tmp")]


@requires_cpu
def test_run_recovers_from_corrupt_latest_checkpoint(unfinished_run, tiny_run, tiny_config):
    truncate_files(unfinished_run / "checkpoints" / "300")
    radjax.train(tiny_config, unfinished_run)
    assert np.array_equal(load_flat_weights(unfinished_run), load_flat_weights(tiny_run))
    assert read_untimed_rows(unfinished_run) == read_untimed_rows(tiny_run)


def test_saved_model_replaces_corrupt_best_checkpoint(
    unfinished_run, tiny_run, tiny_config, monkeypatch
):
    monkeypatch.setattr(Checkpoints, "get_best_step", lambda _: 250)
    truncate_files(unfinished_run / "checkpoints" / "250" / "default")
    radjax.train(tiny_config, unfinished_run)
    assert np.array_equal(load_flat_weights(unfinished_run), load_flat_weights(tiny_run))


def test_legacy_run_resumes_after_full_disk(legacy_run, tiny_run, tiny_config):
    def read_saved_files():
        return read_files(legacy_run / "checkpoints") | read_files(legacy_run / "model")

    # The stored config stands in for a config file that omits the keys added since.
    stored = ConfigDict(config.parse_json((legacy_run / "run.json").read_text())["config"])
    before, first = read_saved_files(), read_split_rows(legacy_run, "validation")[0]
    assert radjax.evaluate(legacy_run, split="validation")["accuracy"] == first["accuracy"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save", limit_file_size(10_000)(Checkpoints.save))
        with pytest.raises(InputError, match=r"cannot be written \(File too large\); free some"):
            radjax.train(stored, legacy_run)
    assert read_saved_files() == before

    assert radjax.train(tiny_config, legacy_run).test["accuracy"] > 0.6
    assert read_split_rows(legacy_run, "validation")[0] == first
    resumed_rows, expected_rows = (read_split_rows(run, "train") for run in (legacy_run, tiny_run))
    assert [row["step"] for row in resumed_rows] == [row["step"] for row in expected_rows]
    assert resumed_rows[2]["loss"] == pytest.approx(expected_rows[2]["loss"], rel=0.05)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_checkpoints_report_full_disk_during_save(tmp_path, monkeypatch):
    state = State({"w": np.random.default_rng(0).random(100_000)}, {"m": np.zeros(1)})
    manager = Checkpoints(tmp_path)
    manager.save(state, Position(1), 0.5)
    manager.restore_best(state)
    # This makes the free-space check pass.
    monkeypatch.setattr(checkpoints, "_ARRAY_OVERHEAD_BYTES", -400_000)
    with limit_file_size(500_000):
        manager.save(state, Position(2), 0.6)
        with pytest.raises(OSError, match="File too large"):
            manager.close()
    assert Checkpoints(tmp_path).restore_latest(state)[1].step == 1


def test_model_directory_is_created_atomically(unfinished_run, tiny_config, monkeypatch):
    def save_weights_then_fail(self, directory, save=Classifier.save):
        save(self, directory)
        (directory / "model.json").unlink()
        raise OSError(28, "No space left on device")

    shutil.rmtree(unfinished_run / "model")
    monkeypatch.setattr(Classifier, "save", save_weights_then_fail)
    with pytest.raises(InputError, match="No space left"):
        radjax.train(tiny_config, unfinished_run)
    assert not [*unfinished_run.glob("model"), *unfinished_run.glob("result.json")]


def test_failed_atomic_write_preserves_file(tmp_path):
    (path := tmp_path / "result").write_text("old")
    with (
        pytest.raises(OSError, match="too large"),
        limit_file_size(500_000),
        files.write_atomically(path, replace=True) as temporary_path,
    ):
        temporary_path.write_bytes(bytes(600_000))
    assert read_files(tmp_path) == {path: b"old"}


@pytest.mark.parametrize(("kind", "name"), [("run", "run.json"), ("model", "model/model.json")])
def test_newer_format_is_rejected(legacy_run, tiny_config, kind, name):
    (legacy_run / name).write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match=f"has {kind} format 99, but this radjax reads up to"):
        radjax.train(tiny_config, legacy_run) if kind == "run" else radjax.load(legacy_run)
