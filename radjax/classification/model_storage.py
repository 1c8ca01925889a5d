"""Locates, describes and writes model directories, without importing JAX."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from radjax import config
from radjax.errors import InputError, require, require_format
from radjax.output import files

# The version of the model format. Format 1 lacks the frame fields of `Limits`, whose defaults apply
# to it. Formats 1 and 2 lack `scale`. Formats 1 to 3 have other defaults for `data.split_by` and
# `data.split_version`.
FORMAT = 4
DESCRIPTION_FILE_NAME = "model.json"
WEIGHTS_FILE_NAME = "weights.safetensors"
EXAMPLES_FILE_NAME = "examples.safetensors"  # of the enrolled classes
# The name of the subdirectory in which a run stores its model.
RUN_MODEL_SUBDIRECTORY = "model"
RUN_DESCRIPTION_FILE_NAME = "run.json"
SHIPPED_DIRECTORY = Path(__file__).parents[1] / "weights"
SHIPPED_DETECTOR = "detector"


def list_shipped_models() -> list[str]:
    """Returns the names of the classifiers that come with radjax."""
    names = {path.parent.name for path in SHIPPED_DIRECTORY.glob(f"*/{DESCRIPTION_FILE_NAME}")}
    return sorted(names - {SHIPPED_DETECTOR})


def find_model_directory(model: str | Path) -> Path:
    """Returns the directory of a shipped model name, a model directory or a run directory.

    A path such as `./radar` never refers to a shipped model.
    """
    if isinstance(model, str) and model in (*list_shipped_models(), SHIPPED_DETECTOR):
        return SHIPPED_DIRECTORY / model
    for directory in (Path(model), Path(model, RUN_MODEL_SUBDIRECTORY)):
        if (directory / DESCRIPTION_FILE_NAME).is_file():
            return directory
    raise InputError(
        f"there is no model at {str(model)!r}; pass a run or model directory, "
        f"or one of {', '.join([*list_shipped_models(), SHIPPED_DETECTOR])}"
    )


def is_detector(model: str | Path) -> bool:
    """Returns True if the model that `find_model_directory` locates is a detector."""
    return config.is_detection(read_description(find_model_directory(model), task=dict))


def read_description(directory: Path, **fields: type) -> dict[str, Any]:
    """Returns the content of `model.json`, which must have a known format and these `fields`."""
    path = directory / DESCRIPTION_FILE_NAME
    require_format(directory, "model", config.read_json(path, format=int)["format"], FORMAT)
    return config.read_json(path, **fields)


def read_migrated_description(directory: Path) -> dict[str, Any]:
    """Returns the content of `model.json` in `directory`, migrated to the current format."""
    sections = dict.fromkeys(("task", "limits", "frontend", "model", "data"), dict)
    description = read_description(directory, fingerprint=str, **sections)
    if description["format"] < 4:
        description = config.migrate_config(description, has_legacy_split=True)
    description["data"] |= read_data_paths(directory, description["fingerprint"])
    return {"scale": _infer_legacy_scale(description["data"])} | description


def write_model(
    directory: Path,
    description: dict[str, Any],
    weights: bytes,
    examples: bytes | None = None,
    *,
    overwrite: bool,
) -> None:
    """Writes each file of a model atomically. Replacing a different model needs `overwrite`."""
    require(not directory.is_file(), f"{directory} is a file; save the model to a directory")
    contents = {
        directory / WEIGHTS_FILE_NAME: weights,
        **({directory / EXAMPLES_FILE_NAME: examples} if examples else {}),
        directory / DESCRIPTION_FILE_NAME: json.dumps(description, indent=1).encode(),
    }
    require(
        overwrite
        or all(not p.exists() or p.read_bytes() == content for p, content in contents.items()),
        f"{directory} holds another model; name a new directory, or pass overwrite=True",
    )
    require(
        not (directory / RUN_DESCRIPTION_FILE_NAME).exists(),
        f"{directory} is a run, whose model would be shadowed; name a new directory",
    )
    for path, content in contents.items():
        with files.write_atomically(path, replace=True) as temporary_path:
            temporary_path.write_bytes(content)


def strip_directories(data: dict[str, Any]) -> dict[str, Any]:
    """Returns `data` with each absolute path reduced to its file name, since models are shared."""
    return data | {key: Path(path).name for key, path in _select_absolute_paths(data).items()}


def _select_absolute_paths(data: dict[str, Any]) -> dict[str, str]:
    return {k: v for k, v in data.items() if isinstance(v, str) and Path(v).is_absolute()}


def read_data_paths(directory: Path, fingerprint: str) -> dict[str, str]:
    """Returns the paths that `strip_directories` removed from the model in `directory`.

    The result is empty unless the model is in a run whose data has this `fingerprint`.
    """
    if directory.resolve().name != RUN_MODEL_SUBDIRECTORY:
        return {}
    run_directory = directory.resolve().parent
    with suppress(InputError):  # A model loads without its run.
        run = config.read_json(
            run_directory / RUN_DESCRIPTION_FILE_NAME, config=dict, data_fingerprint=str
        )
        if run["data_fingerprint"] == fingerprint:
            return _select_absolute_paths(run["config"].get("data", {}))
    return {}


def _infer_legacy_scale(data: dict[str, Any]) -> str:
    """Returns the input scale of a model of format 1 or 2, from its `data` settings.

    Simulators and augmentation produced unit power, and a file without augmentation unit peak.
    """
    is_augmented = any(effect.get("share", 1) for effect in data.get("augment", {}).values())
    return "peak" if data.get("path") and not is_augmented else "power"
