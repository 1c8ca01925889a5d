"""One host of a two-host test. Each host runs in a separate directory, as without a shared disk.

Start-up takes longer than training, so one process runs several commands. It writes their exit
codes and fetched indices to `results.json`.
"""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import jax

from radjax import registry
from radjax.cli.main import main
from radjax.data import order
from radjax.training import experiment, loop, plan

is_second_host = os.environ["RADJAX_HOSTS"].startswith("1")
results, fetched_indices = {}, {}
original_build, original_indices = registry.datasets.build, order.get_step_indices


def cache_first_result(function):
    """Returns `function` memoised on its first call, so that all runs share one compilation."""
    cached = []

    def call_cached(*arguments, **settings):
        cached[:] = cached or [function(*arguments, **settings)]
        return cached[0]

    return call_cached


def record_fetches(name, split):
    def fetch(index):
        fetched_indices.setdefault(name, []).append(index.tolist())
        return split.fetch(index)

    return replace(split, fetch=fetch)


def build_recording_dataset(**settings):
    dataset = original_build(**settings)
    return replace(
        dataset, splits={n: record_fetches(n, split) for n, split in dataset.splits.items()}
    )


def send_sigterm_on_second_host(split, seed, steps, batch_size):
    if is_second_host and steps[0] == 0:
        os.kill(os.getpid(), signal.SIGTERM)
    return original_indices(split, seed, steps, batch_size)


def run_training(name, workdir, *flags):
    fetched_indices.clear()
    exit_code = main(["train", *sys.argv[1:], f"--workdir={workdir}", *flags])
    results[name] = {"code": exit_code, "fetched": dict(fetched_indices)}


registry.datasets.build = cache_first_result(build_recording_dataset)
experiment.build_classifier = cache_first_result(experiment.build_classifier)
loop.compile_steps = cache_first_result(loop.compile_steps)
plan._can_scan_steps = lambda: True  # This simulates an accelerator.
run_training("complete", "complete")
run_training("finished", "complete")
run_training("another config", "complete", "--config.train.log_every=3")
run_training("mismatched", "mismatched", f"--config.train.log_every={1 + is_second_host}")
run_training("one fails", "failed", f"--config.train.log_every={1 - is_second_host}")
run_training("indivisible", "indivisible", "--config.train.batch_size=6")
order.get_step_indices = send_sigterm_on_second_host
run_training("stopped", "stopped")
order.get_step_indices = original_indices
run_training("timed", "timed", "--config.train.minutes=0.005")
results["devices"] = jax.device_count()
Path("results.json").write_text(json.dumps(results))
