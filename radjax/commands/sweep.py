"""Trains each point of a sweep in a separate run directory."""

import gc
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax

from radjax import config as configs
from radjax import hosts
from radjax.commands.train import train
from radjax.errors import require
from radjax.training import run_folder
from radjax.training.sweep_jobs import Outcome, list_jobs, prepare_job_directory, run_job

_log = logging.getLogger(__name__)


def sweep(
    config: configs.Source,
    sweep: str | Iterable[Mapping[str, Any]],
    workdir: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    index: int | None = None,
) -> list[Outcome]:
    """Trains, resumes or skips each job in order, and returns their outcomes.

    A job is one point with one seed. A failed job does not stop the others.

    Args:
      config: the name of a shipped config, the path of a config file, or a `ConfigDict`.
      sweep: the name of a sweep in the config's file, or the points as dicts of overrides.
      workdir: the directory that contains the runs.
      overrides: changes that apply to every point, after the point's overrides.
      seeds: the number of seeds for each point.
      index: the zero-based index of the only job to run. By default all jobs run.
    """
    hosts.join()
    all_jobs = list_jobs(config, sweep, workdir, overrides, seeds=seeds)
    require(
        index is None or index in range(len(all_jobs)),
        f"index must be from 0 to {len(all_jobs) - 1} for this sweep, got {index}",
    )
    require(
        not Path(workdir).is_file() and not Path(workdir, run_folder.RUN_DESCRIPTION_FILE).exists(),
        f"{workdir} is a file or a single run; give the sweep a separate --workdir",
    )
    for job in all_jobs:  # A report lists pending jobs by their directories.
        prepare_job_directory(job, allow_rename=False)

    outcomes = []
    for job_index in range(len(all_jobs)) if index is None else [index]:
        job, last_index = all_jobs[job_index], len(all_jobs) - 1
        _log.info(
            "job %d (the last is %d): %s, in %s", job_index, last_index, job.name, job.workdir
        )
        outcomes.append(run_job(job, train))
        jax.clear_caches()  # The caches retain every compiled program and its captured data.
        gc.collect()
    return outcomes
