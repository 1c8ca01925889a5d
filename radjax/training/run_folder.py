"""The files of a run directory, which belongs to one config and is locked by one process."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import jax

from radjax import config
from radjax.classification import model_storage
from radjax.errors import InputError, require, require_format
from radjax.evaluation import predictions
from radjax.output import files
from radjax.registry import is_from_users_code

# The version of `run.json`. Format 1 has other defaults for `data.split_by` and
# `data.split_version`.
FORMAT = 2
RUN_DESCRIPTION_FILE = model_storage.RUN_DESCRIPTION_FILE_NAME
CHECKPOINT_DIRECTORY = "checkpoints"
PREDICTIONS_FILE = "predictions.npz"
RESULT_FILE = "result.json"
_OUTPUT_NAMES = (
    CHECKPOINT_DIRECTORY,
    PREDICTIONS_FILE,
    RESULT_FILE,
    model_storage.RUN_MODEL_SUBDIRECTORY,
    "metrics.jsonl",
    "tensorboard",
)
_LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "numpy")


class TrainingResult(NamedTuple):
    """The result of a finished run."""

    model: Path  # The directory of the model that validation selected.
    test: dict[str, Any]  # Its test metrics. They are empty if there is nothing to classify.
    steps: int
    seconds: float
    epochs: float  # The number of examples trained on, divided by the training split's size.

    def format_test_score(self) -> str:
        """Returns the task's main test metric as text, such as `test accuracy 0.9408`."""
        for key, name in {"accuracy": "accuracy", "map": "mAP"}.items():
            if key in self.test:
                return f"test {name} {self.test[key]:.4f}"
        return "no test score, since there is nothing to classify"


@contextmanager
def lock_run_directory(
    workdir: Path, settings: dict[str, Any], fingerprint: str, unlabelled_fingerprint: str = ""
) -> Iterator[bool]:
    """Creates or validates the run directory `workdir`, and holds its lock.

    Yields True if the run has already finished.

    Raises:
      InputError: if another process holds the lock, if the stored run has other `settings` or
        other data fingerprints, or if the directory cannot be written.
    """
    require(not workdir.is_file(), f"{workdir} is a file; give a directory as --workdir")
    if not (workdir / RUN_DESCRIPTION_FILE).exists():
        existing_names = [name for name in _OUTPUT_NAMES if (workdir / name).exists()]
        require(
            not existing_names,
            f"{workdir} is not a run directory but contains {', '.join(existing_names)}; "
            "use a new --workdir",
        )
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {workdir}; use a new --workdir") from None
    with lock:
        if (workdir / RUN_DESCRIPTION_FILE).exists():
            stored = check_config(workdir, settings)
            require(
                stored["data_fingerprint"] == fingerprint
                and stored.get("unlabelled_fingerprint", "") == unlabelled_fingerprint,
                f"the data has changed since {workdir} was started; use a new --workdir",
            )
        else:
            _write_description(workdir, settings, fingerprint, unlabelled_fingerprint)
        if not (workdir / RESULT_FILE).exists():
            files.remove_temporary_directories(workdir)
            files.remove_temporary_directories(workdir / model_storage.RUN_MODEL_SUBDIRECTORY)
        try:
            yield (workdir / RESULT_FILE).exists()
        except OSError as error:
            if is_from_users_code(error):
                raise
            raise InputError(
                f"{workdir} cannot be written ({error.strerror or error}); free some space or "
                "check its permissions, and repeat the command to resume"
            ) from error


def write_result(
    workdir: Path, test_predictions: predictions.Predictions | None, result: dict[str, Any]
) -> None:
    """Writes `test_predictions`, if any, and then `result`, which marks the run as finished."""
    if test_predictions is not None:
        predictions.save_predictions(test_predictions, workdir / PREDICTIONS_FILE)
    files.replace_text(workdir / RESULT_FILE, json.dumps(result, indent=1))


def read_run_description(workdir: Path) -> dict[str, Any]:
    """Returns the content of `run.json` in `workdir`, with its config migrated."""
    path = workdir / RUN_DESCRIPTION_FILE
    require_format(workdir, "run", config.read_json(path, format=int)["format"], FORMAT)
    stored = config.read_json(path, config=dict, data_fingerprint=str, devices=list)
    settings = config.migrate_config(stored["config"], has_legacy_split=stored["format"] < 2)
    return stored | {"config": settings}


def _write_description(
    workdir: Path, settings: dict[str, Any], fingerprint: str, unlabelled_fingerprint: str
) -> None:
    description = {
        "format": FORMAT,
        "config": settings,
        "data_fingerprint": fingerprint,
        "unlabelled_fingerprint": unlabelled_fingerprint,
        "versions": {name: metadata.version(name) for name in _LIBRARIES},
        "devices": [device.device_kind for device in jax.devices()],
    }
    files.replace_text(workdir / RUN_DESCRIPTION_FILE, json.dumps(description, indent=1))


def check_config(workdir: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of `run.json`. Raises `InputError` if `settings` differs from it."""
    stored = read_run_description(workdir)
    requested = config.parse_json(json.dumps(settings))
    requested = config.migrate_config(requested, resumed_config=stored["config"])
    stored_values = dict(config.flatten_settings(stored["config"]))
    requested_values = dict(config.flatten_settings(requested))
    for key in sorted(stored_values.keys() | requested_values.keys()):
        require(
            stored_values.get(key) == requested_values.get(key),
            f"{workdir} belongs to another config ({key} is {stored_values.get(key)!r} there and "
            f"{requested_values.get(key)!r} here); restore that value, delete the run, or use a "
            "new --workdir",
        )
    return stored
