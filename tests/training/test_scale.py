"""Training on one device, four devices, and two hosts of two devices, over loopback only."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

from radjax import InputError, hosts
from tests.training.runs import load_flat_weights, read_split_rows

EVAL_EXAMPLE_COUNT = 75  # This is not a multiple of the host count or of the device count.


@pytest.fixture(scope="module")
def flags(tiny_config):
    train = {"steps": 6, "checkpoint_every": 6, "log_every": 2, "steps_per_dispatch": 2}
    train_flags = (f"--config.train.{key}={value}" for key, value in train.items())
    return [f"--config={tiny_config}", f"--config.eval.examples={EVAL_EXAMPLE_COUNT}", *train_flags]


def make_environment(devices, **extra_variables):
    without_proxies = {
        name: value for name, value in os.environ.items() if "_proxy" not in name.lower()
    }
    return without_proxies | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        **extra_variables,
    }


def train(workdir, devices, *flags):
    command = [sys.executable, "-m", "radjax", "train", f"--workdir={workdir}", *flags]
    subprocess.run(command, env=make_environment(devices), check=True, timeout=300)
    return workdir


@pytest.fixture(scope="module")
def single_device_run(flags, tmp_path_factory):
    """A reference run on one device, with one step per dispatch where the hosts use two."""
    return train(tmp_path_factory.mktemp("alone"), 1, *flags)


@pytest.fixture(scope="module")
def host_directories(flags, tmp_path_factory):
    """The working directories of two hosts that have run `run_host.py`."""
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        address = f"127.0.0.1:{probe_socket.getsockname()[1]}"
    directories, processes = [tmp_path_factory.mktemp("host") for _ in range(2)], []
    try:
        for index, directory in enumerate(directories):
            host_environment = {
                "RADJAX_HOSTS": f"{index}/2@{address}",
                "JAX_COORDINATOR_BIND_ADDRESS": address,
            }
            command = [sys.executable, Path(__file__).with_name("run_host.py"), *flags]
            with (directory / "output.log").open("w") as log_file:
                output = {"cwd": directory, "stdout": log_file, "stderr": log_file}
                processes.append(
                    subprocess.Popen(command, env=make_environment(2, **host_environment), **output)
                )
        codes = [process.wait(timeout=600) for process in processes]
        assert codes == [0, 0], [
            (directory / "output.log").read_text() for directory in directories
        ]
    finally:
        for process in processes:
            process.kill()
    return directories


def read_host_results(host_directories, name):
    return [
        json.loads((directory / "results.json").read_text())[name] for directory in host_directories
    ]


def assert_runs_match(actual_run, expected_run):
    for split in ("train", "validation"):
        losses = [
            {row["step"]: row["loss"] for row in read_split_rows(run, split)}
            for run in (actual_run, expected_run)
        ]
        assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert load_flat_weights(actual_run) == pytest.approx(load_flat_weights(expected_run), abs=1e-3)
    with (
        np.load(actual_run / "predictions.npz") as actual,
        np.load(expected_run / "predictions.npz") as expected,
    ):
        assert len(actual["loss"]) == EVAL_EXAMPLE_COUNT
        assert np.array_equal(actual["length"], expected["length"])
        assert actual["scores"] == pytest.approx(expected["scores"], abs=1e-3)


def test_two_hosts_match_one_device(host_directories, single_device_run):
    assert read_host_results(host_directories, "devices") == [4, 4]
    assert_runs_match(host_directories[0] / "complete", single_device_run)


def test_sigterm_on_one_host_stops_both_and_run_resumes_on_four_devices(
    host_directories, single_device_run, flags, tmp_path
):
    assert [result["code"] for result in read_host_results(host_directories, "stopped")] == [
        130,
        130,
    ]
    assert all(
        "saved step 4;" in (directory / "output.log").read_text() for directory in host_directories
    )
    assert_runs_match(
        train(shutil.copytree(host_directories[0] / "stopped", tmp_path / "run"), 4, *flags),
        single_device_run,
    )


def test_each_host_fetches_its_shard_and_only_primary_writes(host_directories):
    fetched = [result["fetched"] for result in read_host_results(host_directories, "complete")]
    # The first fetch of each split only validates the settings.
    first, second = (np.hstack(each["train"][1:]) for each in fetched)
    assert len(first) == len(second) == len({*first, *second}) / 2 == 6 * 32 / 2
    assert [len(set(np.hstack(each["test"][1:]))) for each in fetched] == [38, 38]
    assert {path.name for path in host_directories[1].iterdir()} == {"output.log", "results.json"}
    assert [
        "test accuracy" in (directory / "output.log").read_text() for directory in host_directories
    ] == [True, False]


def test_hosts_stop_at_same_step_under_time_limit(host_directories):
    first, second = read_host_results(host_directories, "timed")
    assert first["code"] == second["code"] == 0
    assert len(first["fetched"]["train"]) == len(second["fetched"]["train"])
    assert json.loads((host_directories[0] / "timed" / "result.json").read_text())["seconds"] >= 0.3


@pytest.mark.parametrize(
    ("name", "code", "messages"),
    [
        ("finished", 0, ["already finished", ""]),
        ("another config", 1, ["belongs to another config"] * 2),
        ("mismatched", 1, ["different configs or data"] * 2),
        ("one fails", 1, ["host 1 has failed", "train.log_every must be"]),
        ("indivisible", 1, ["multiple of 4, the device count, got 6"] * 2),
    ],
)
def test_hosts_exit_with_same_code_without_training(host_directories, name, code, messages):
    assert [result["code"] for result in read_host_results(host_directories, name)] == [code, code]
    assert all(
        len(result["fetched"].get("train", [])) <= 1
        for result in read_host_results(host_directories, name)
    )
    assert all(
        text in (directory / "output.log").read_text()
        for text, directory in zip(messages, host_directories, strict=True)
    )


def test_fetch_failure_exits_process_in_multi_host_run(monkeypatch):
    fetch = mock.Mock(side_effect=InputError("file not found"))
    with pytest.raises(InputError):
        hosts.fetch_or_exit(fetch, np.arange(2))
    monkeypatch.setattr(hosts, "get_host_count", lambda: 2)
    with pytest.raises(SystemExit, match="host 0 cannot continue: file not found"):
        hosts.fetch_or_exit(fetch, np.arange(2))


@pytest.fixture
def initialize(monkeypatch):
    """A mock of `jax.distributed.initialize`, so that no socket is opened or probed."""
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)
    with mock.patch.dict(os.environ):
        yield jax.distributed.initialize


def test_join_follows_only_radjax_hosts_variable(initialize):
    os.environ |= {"RADJAX_HOSTS": "", "SLURM_JOB_ID": "1", "SLURM_NTASKS": "2"}
    hosts.join()
    assert not initialize.called
    os.environ["RADJAX_HOSTS"] = "slurm"
    hosts.join()
    assert initialize.call_args.kwargs["cluster_detection_method"] == "slurm"
    os.environ["RADJAX_HOSTS"] = "1/2@127.0.0.1:7000"
    hosts.join()
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"
    assert initialize.call_args.kwargs["coordinator_bind_address"] == "127.0.0.1:7000"


@pytest.mark.parametrize(
    "host_spec", ["auto", "2/2@127.0.0.1:7000", "0/2@127.0.0.1", "0/2@[::1]:0"]
)
def test_join_rejects_invalid_host_spec(initialize, host_spec):
    os.environ["RADJAX_HOSTS"] = host_spec
    with pytest.raises(InputError, match="INDEX/COUNT@ADDRESS:PORT"):
        hosts.join()
    assert not initialize.called
