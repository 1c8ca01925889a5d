import json
import os
import signal

import filelock
import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

import radjax
from radjax import InputError, config, devices, registry
from radjax.data import order
from radjax.evaluation import metrics
from radjax.training import loop
from radjax.training.checkpoints import Position
from radjax.training.plan import Plan
from tests.training.runs import load_flat_weights, read_split_rows, read_untimed_rows, requires_cpu


def test_train_learns_and_keeps_best_model(tiny_run):
    result = json.loads((tiny_run / "result.json").read_text())
    assert result["test"]["accuracy"] > 0.6  # Random guessing scores 0.2.
    assert result["test"] == radjax.evaluate(tiny_run)
    accuracy, step = max(
        (row["accuracy"], row["step"]) for row in read_split_rows(tiny_run, "validation")
    )
    assert radjax.evaluate(tiny_run, split="validation")["accuracy"] == accuracy
    assert {int(p.name) for p in (tiny_run / "checkpoints").iterdir()} == {step, 250, 300}


def test_tensorboard_losses_match_metrics_file(tiny_run, tmp_path):
    (event_path,) = (tiny_run / "tensorboard").iterdir()
    data = event_path.read_bytes()
    losses = []
    reference_writer = RecordWriter(str(tmp_path / "reference"))
    while data:  # Each record is a length, its checksum, an event and its checksum.
        size = int.from_bytes(data[:8], "little")
        reference_writer.write(data[12 : 12 + size])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        losses += [value.simple_value for value in event.summary.value if value.tag == "train/loss"]
    reference_writer.close()
    assert losses == pytest.approx([row["loss"] for row in read_split_rows(tiny_run, "train")])
    assert event_path.read_bytes() == (tmp_path / "reference").read_bytes()


def test_train_does_not_modify_finished_run(tiny_run, tiny_config):
    def get_modification_times():
        return {p: p.stat().st_mtime_ns for p in tiny_run.rglob("[!.]*") if p.is_file()}

    before = get_modification_times()
    assert radjax.train(tiny_config, tiny_run).steps == 300
    assert get_modification_times() == before


@requires_cpu
def test_interrupted_run_resumes_bit_exactly(tiny_run, tiny_config, tmp_path, monkeypatch):
    original_indices = order.get_step_indices

    def interrupt_at_step_125(split, seed, steps, batch_size):
        if steps[0] == 125:
            os.kill(os.getpid(), signal.SIGTERM)
        return original_indices(split, seed, steps, batch_size)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="saved step 126"):
        patch.setattr(order, "get_step_indices", interrupt_at_step_125)
        radjax.train(tiny_config, tmp_path)
    radjax.train(tiny_config, tmp_path)
    assert np.array_equal(load_flat_weights(tmp_path), load_flat_weights(tiny_run))
    # The interruption logs an extra row at step 126, which changes the mean logged at step 150.
    comparable_rows = [
        [r for r in read_untimed_rows(run) if r["step"] not in (126, 150)]
        for run in (tmp_path, tiny_run)
    ]
    assert comparable_rows[0] == comparable_rows[1]
    assert len(read_untimed_rows(tmp_path)) == len(read_untimed_rows(tiny_run)) + 1


def test_bfloat16_learns_under_a_time_limit_with_float32_weights(tiny_config, tmp_path):
    overrides = {"train.dtype": "bfloat16", "train.minutes": 0.05, "train.steps": 1}
    result = radjax.train(tiny_config, tmp_path, overrides | {"train.checkpoint_every": 10**6})
    assert result.steps > 1
    assert result.seconds >= 3
    # This is the loss of guessing three bits.
    assert read_split_rows(tmp_path, "train")[-1]["loss"] < 3 * np.log(2)
    assert load_flat_weights(tmp_path).dtype == np.float32


@pytest.fixture
def scanned_steps(monkeypatch):
    # This simulates an accelerator.
    monkeypatch.setattr("radjax.training.plan._can_scan_steps", lambda: True)


@pytest.mark.usefixtures("scanned_steps")
def test_dispatch_donates_state_and_has_no_host_callback(tiny_config, tmp_path, monkeypatch):
    compile_steps, dispatches = loop.compile_steps, []

    def compile_recording_steps(*arguments):
        steps = compile_steps(*arguments)

        def record_dispatch(state, inputs, fetched):
            dispatches.append(
                (state, fetched[0].shape, steps.lower(state, inputs, fetched).as_text())
            )
            return steps(state, inputs, fetched)

        return record_dispatch

    monkeypatch.setattr(loop, "compile_steps", compile_recording_steps)
    radjax.train(tiny_config, tmp_path, {"train.steps": 10})
    (_, shape, first), (state, _, second) = dispatches
    # The host sends no signal samples.
    assert shape == (devices.get_local_device_count(), 160 // devices.get_local_device_count(), 3)
    assert first == second
    assert "callback" not in first
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state.variables))


def test_train_stops_on_non_finite_loss(tiny_config, tmp_path):
    with pytest.raises(InputError, match="not finite"):
        radjax.train(tiny_config, tmp_path, {"train.learning_rate": 1e30})


def test_run_directory_rejects_other_config_process_or_files(tiny_run, tiny_config, tmp_path):
    with pytest.raises(InputError, match=r"another config \(seed is 0 there and 1 here"):
        radjax.train(tiny_config, tiny_run, {"seed": 1})
    with filelock.FileLock(tiny_run / ".lock"), pytest.raises(InputError, match="another process"):
        radjax.train(tiny_config, tiny_run)
    (tmp_path / "metrics.jsonl").write_text("user data")
    with pytest.raises(InputError, match="is not a run directory but contains"):
        radjax.train(tiny_config, tmp_path)
    assert (tmp_path / "metrics.jsonl").read_text() == "user data"


@pytest.mark.parametrize("steps", [60, 600])
def test_paper_schedule_scales_with_step_count(steps):
    plan = Plan(config.load("cnn_transformer", {"train.steps": steps}).train, 140_800)
    rates = np.hstack(
        [
            plan.compute_learning_rates(Position(step))
            for step in range(0, steps, plan.steps_per_dispatch)
        ]
    )
    assert rates == pytest.approx([1e-3] * (steps * 5 // 6) + [1e-4] * (steps // 6))


@pytest.mark.parametrize(
    ("overrides", "expected_steps"),
    [
        ({}, range(31, 94, 31)),  # An epoch is 31.25 steps.
        ({"train.checkpoint_every": 40}, [40, 80, 93]),
        ({"train.steps": 16}, range(2, 17, 2)),
        ({"train.steps": 23}, [*range(3, 23, 3), 23]),
        ({"train.steps": 300}, [*range(31, 300, 31), 300]),
        ({"train.minutes": 8}, range(60, 481, 60)),
    ],
)
def test_plan_length_follows_epochs_unless_overridden(overrides, expected_steps):
    by_epochs = {"train.epochs": 3, "train.steps": None, "train.checkpoint_every": None}
    train = config.load("cnn_transformer", by_epochs | overrides).train
    train.steps_per_dispatch = 1
    plan, position, steps = Plan(train, 1000), Position(), []
    while not plan.is_finished(position):  # Each simulated step takes one second.
        rate = plan.compute_learning_rates(position)
        before, position = position, Position(position.step + 1, position.step + 1)
        steps += [position.step] * plan.should_validate(before, position)
    assert steps == list(expected_steps)
    assert rate == pytest.approx(1e-4)


@requires_cpu
def test_early_stopping_state_survives_resume(tiny_config, tmp_path, monkeypatch):
    losses, measure = [3.0, 2.0, 2.5, 1.0, 1.5, 1.0], metrics.compute_metrics

    def measure_with_scripted_loss(predictions):
        if len(losses) == 2:
            os.kill(os.getpid(), signal.SIGTERM)  # The loop detects it one dispatch later.
        return measure(predictions) | ({"loss": losses.pop(0)} if losses else {})

    monkeypatch.setattr(metrics, "compute_metrics", measure_with_scripted_loss)
    overrides = {"train.patience": 2, "train.checkpoint_every": 10}
    with pytest.raises(KeyboardInterrupt, match="saved step 51"):
        radjax.train(tiny_config, tmp_path, overrides)
    result = radjax.train(tiny_config, tmp_path, overrides)
    assert (result.steps, result.epochs) == (60, 60 * 32 / 1000)


def test_plan_realigns_dispatches_after_resume(tiny_config, scanned_steps):
    plan = Plan(config.load(tiny_config).train, 1000)
    assert [list(plan.get_next_steps(Position(step))) for step in (48, 50)] == [
        [48, 49],
        [50, 51, 52, 53, 54],
    ]


def test_plan_rejects_batch_size_not_divisible_by_device_count(monkeypatch):
    monkeypatch.setattr(devices, "get_global_device_count", lambda: 3)
    with pytest.raises(InputError, match="multiple of 3"):
        Plan(config.load("cnn_transformer").train, 140_800)


def test_plan_step_count_grows_with_split_size():
    train = config.load("own_data").train
    steps = [Plan(train, examples).steps for examples in (100, 10_000, 1_000_000)]
    assert steps[0] * 5 < steps[1] < steps[2] / 5
    assert steps[2] * train.batch_size >= 3_000_000


@pytest.mark.parametrize("is_endless", [False, True])
def test_each_epoch_visits_each_example_once(tiny_config, is_endless):
    data = config.load(tiny_config, {"data.endless": is_endless}).data.to_dict()
    split = registry.datasets.build(**data).splits["train"]
    first, second = order.get_step_indices(split, 0, np.arange(250), 8).reshape(2, 1000)
    assert sorted(first) == list(range(1000))
    assert sorted(second - 1000 * is_endless) == list(range(1000))
    assert not np.array_equal(first, second % 1000)
