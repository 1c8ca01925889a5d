"""Trains a config in a run directory."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from radjax import config as configs
from radjax import hosts
from radjax.classification import model_storage
from radjax.data.sources import LabelledSource
from radjax.detection.model import Model, load_model
from radjax.output.files import require_local_path
from radjax.training import loop, run_folder
from radjax.training.experiment import Experiment
from radjax.training.run_folder import TrainingResult

_log = logging.getLogger(__name__)


def train(
    config: configs.Source,
    workdir: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: LabelledSource | None = None,
    start_from: str | Path | Model | None = None,
) -> TrainingResult:
    """Trains or resumes a run, and returns the selected model's path and test metrics.

    If the run has already finished, its stored result is returned.

    Args:
      config: the name of a shipped config, the path of a config file, or a `ConfigDict`.
      workdir: the run directory.
      overrides: changes to the config, such as `{"train.steps": 100}`.
      data: replaces the file at `data.path`. It is a dict with the arrays of a labelled file, or a
        batch from `dataset`. Without `label`, the run needs a custom loss and has no test metrics.
      start_from: replaces `train.start_from`. It is an argument or a result of `load`.
    """
    require_local_path(workdir)
    hosts.join()
    run_directory = Path(workdir)
    is_resuming = hosts.run_on_primary((run_directory / run_folder.RUN_DESCRIPTION_FILE).exists)
    stored_config = is_resuming and hosts.run_on_primary(
        lambda: run_folder.read_run_description(run_directory)["config"]
    )
    with hosts.propagate_failure():
        settings = configs.load(config, overrides)
        if stored_config:
            settings = ConfigDict(
                configs.migrate_config(settings.to_dict(), resumed_config=stored_config)
            )
        pretrained = load_model(start_from) if isinstance(start_from, str | Path) else start_from
        experiment = Experiment.from_config(settings, data, pretrained, is_resuming=is_resuming)
    config_and_fingerprints = (
        experiment.settings.to_dict(),
        experiment.dataset.fingerprint,
        experiment.unlabelled_fingerprint,
    )
    hosts.require_equal_across_hosts(
        config_and_fingerprints,
        "the hosts have different configs or data; give each the same command and files",
    )
    with ExitStack() as stack:
        if hosts.run_on_primary(
            lambda: stack.enter_context(
                run_folder.lock_run_directory(run_directory, *config_and_fingerprints)
            )
        ):
            _log.info("%s has already finished", run_directory)
        else:
            loop.run_experiment(experiment, run_directory)
        result = hosts.run_on_primary(
            lambda: configs.read_json(
                run_directory / run_folder.RESULT_FILE, steps=int, epochs=float
            )
        )
    return TrainingResult(run_directory / model_storage.RUN_MODEL_SUBDIRECTORY, **result)
