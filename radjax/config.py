"""Loads config files and their sweeps, applies overrides, and migrates stored configs."""

import ast
import copy
import difflib
import json
import re
import runpy
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from radjax import registry
from radjax.errors import JSON_ERRORS, InputError, require, translate_read_errors

# The shipped configs are inside the package in a wheel, and beside it in a checkout.
_PACKAGE_DIRECTORY = Path(__file__).parent
CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY / "configs"
    if (_PACKAGE_DIRECTORY / "configs").is_dir()
    else _PACKAGE_DIRECTORY.parent / "configs"
)

# The keys that an override may set to None.
_NULLABLE_KEYS = {
    "eval.examples",
    "frontend.size",
    "data.max_length",
    "data.examples_per_class",
} | {f"train.{key}" for key in ("steps", "epochs", "minutes", "patience", "checkpoint_every")}
_SWEEP_PREFIX = "sweep_"
# The value that a training config implies by omitting one of these keys.
_IMPLIED_SETTINGS: dict[str, dict] = {
    "loss": {"name": "cross_entropy"},
    "train": {
        "keep": "best",
        "epochs": None,
        "patience": None,
        "effort": 1.0,
        "frozen_layers": (),
        "unlabelled_ratio": 1,
    },
}
# The optional keys of every `data` section, which radjax applies to the data set that it builds.
PROTOCOL_DEFAULTS: dict[str, Any] = {
    "classes": (),
    "snr_range_db": (),
    "examples_per_class": None,
    "unlabelled_path": "",
}
# The (section, key) pairs that runs of radjax 0.2 lack. Such a run resumes without the key if the
# config sets it to one of these values: the shipped configs' value, or the one that the run used.
_KEYS_ADDED_IN_0_3 = {("data", "split_by"): ("samples",), ("model", "sums"): (16, 0)}
_REGISTRY_BY_SECTION = {
    "data": registry.datasets,
    "frontend": registry.frontends,
    "model": registry.models,
    "loss": registry.losses,
    "optimizer": registry.optimizers,
}
# Factory arguments that radjax or Flax supplies, and that a config therefore cannot set.
_RESERVED_ARGUMENTS = {"outputs", "dtype", "learning_rate", "parent", "name"}

type Source = str | Path | ConfigDict


def list_shipped_configs() -> dict[str, str]:
    """Returns the first line of each shipped config's docstring, by config name."""
    paths = sorted(CONFIG_DIRECTORY.glob("[!_]*.py"))
    docs = {path.stem: ast.get_docstring(ast.parse(path.read_text("utf-8"))) for path in paths}
    return {name: str(doc).splitlines()[0] for name, doc in docs.items()}


def load(source: Source, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Returns a new config, loaded from `source` and changed by `overrides`.

    Args:
      source: the name of a shipped config, the path of a config file, or a `ConfigDict`.
      overrides: values by dotted key, such as `{"train.steps": 100}`. A value may be text, as on
        the command line. A dict replaces a whole section.
    """
    source_config = source if isinstance(source, ConfigDict) else _load_config_file(str(source))
    config = ConfigDict(migrate_config(source_config.to_dict()))
    for key, value in (overrides or {}).items():
        _apply_override(config, key, value)
    return config


def migrate_config(
    settings: Mapping[str, Any],
    *,
    has_legacy_split: bool = False,
    resumed_config: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns a copy of `settings` that accounts for the keys that later releases added.

    A training config receives the implied value of each such key that it omits.

    Args:
      settings: a config as nested dicts, or the content of a `model.json`.
      has_legacy_split: whether `settings` was stored in run format 1 or in model formats 1 to 3.
        If so, the result names the algorithm that split its labelled file at the time.
      resumed_config: the stored and migrated config of a run that `settings` is to resume. The
        result keeps that run's split, and omits the keys that were added after the run started.
    """
    migrated = merge_settings(_IMPLIED_SETTINGS if "train" in settings else {}, settings)
    data = migrated.get("data", {})
    if has_legacy_split and data.get("name") in ("labelled", "radio_frames") and data.get("path"):
        data.setdefault("split_version", int("split_by" in data))
        data.setdefault("split_by", "rows")
    if resumed_config:
        if (split_version := resumed_config["data"].get("split_version")) in (0, 1):
            data.setdefault("split_version", split_version)
            if split_version == 0:
                data["split_by"] = resumed_config["data"]["split_by"]
        for (section, key), compatible_values in _KEYS_ADDED_IN_0_3.items():
            is_compatible = migrated[section].get(key) in compatible_values
            if is_compatible and key not in resumed_config[section]:
                del migrated[section][key]
    return migrated


def add_default_arguments(config: ConfigDict) -> dict[str, Any]:
    """Returns `config` as dicts, with the default arguments of the factories that it names."""
    defaults = {
        section: _get_default_arguments(config, section)
        for section in _REGISTRY_BY_SECTION
        if section in config
    }
    return merge_settings(defaults, config.to_dict())


def is_detection(config: Any) -> bool:
    """Returns True if a config, or a model's description, is that of a detector."""
    return config.get("task", {}).get("name") == "detection"


def require_known_keys(config: ConfigDict) -> None:
    """Raises `InputError` if `config` has a key that no code reads, such as a misspelt one.

    Sections that name a registered factory are skipped, because the factory validates them.
    """
    # These two shipped configs contain every key of their tasks.
    known_keys = dict(flatten_settings(load("detector" if is_detection(config) else "radioml")))
    for key, _ in flatten_settings(config):
        if key not in known_keys and key.partition(".")[0] not in _REGISTRY_BY_SECTION:
            nearest = _find_nearest_key(key, known_keys)
            raise InputError(f"unknown config key {key!r}; remove it, or set {nearest!r}")


def sweeps(source: str | Path) -> list[str]:
    """Returns the names of a config file's sweeps. `def sweep_depth():` defines `depth`."""
    return list(_find_sweep_functions(source))


def points(source: str | Path, sweep: str) -> list[dict[str, Any]]:
    """Returns the dicts of overrides that the sweep named `sweep` in the file `source` yields."""
    sweep_functions = _find_sweep_functions(source)
    remedy = (
        f"use one of {', '.join(sweep_functions)}"
        if sweep_functions
        else f"define {_SWEEP_PREFIX}{sweep}() in it"
    )
    require(sweep in sweep_functions, f"the config {source} has no sweep {sweep!r}; {remedy}")
    sweep_points = []
    for point in sweep_functions[sweep]() or ():
        require(
            isinstance(point, Mapping), f"{_SWEEP_PREFIX}{sweep}() yielded {point!r}; yield dicts"
        )
        # A generator may mutate one dict and yield it repeatedly.
        sweep_points.append(copy.deepcopy(dict(point)))
    return sweep_points


def flatten_settings(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields `(prefix + dotted key, value)` for each leaf of the nested config `tree`."""
    for key, value in tree.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from flatten_settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def merge_settings(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy of `base` that is recursively updated with `changes`."""
    return dict(base) | {
        key: merge_settings(base.get(key) or {}, value) if isinstance(value, Mapping) else value
        for key, value in changes.items()
    }


def require_count(name: str, value: Any) -> None:
    """Raises `InputError` unless `value`, of the key or flag `name`, is None or an integer >= 1."""
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
    require(value is None or is_count, f"{name} must be an integer, 1 or more, got {value!r}")


def parse_json(text: str) -> Any:
    """Returns the parsed JSON `text`, with lists converted to tuples as in configs."""
    return _convert_lists_to_tuples(json.loads(text))


def read_json(path: Path, **fields: type) -> Any:
    """Returns the JSON object that radjax stored at `path`, with lists converted to tuples.

    Raises:
      InputError: if the file is unreadable, or a key in `fields` is missing or has another type.
    """
    with translate_read_errors(path, "JSON", JSON_ERRORS):
        content = json.loads(path.read_bytes())
    for name, expected_type in fields.items():
        is_valid = isinstance(content, dict) and isinstance(content.get(name), expected_type)
        require(
            is_valid,
            f"{path} has no valid {name!r} of type {expected_type.__name__}; copy it again",
        )
    return _convert_lists_to_tuples(content)


def _convert_lists_to_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _convert_lists_to_tuples(item) for key, item in value.items()}
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list | tuple) else value


def _execute_config_file(source: str) -> dict[str, Any]:
    path = CONFIG_DIRECTORY / f"{source}.py" if source in list_shipped_configs() else Path(source)
    require(
        path.is_file(),
        f"unknown config {source!r}; give the path of a file, or one of "
        f"{', '.join(list_shipped_configs())}",
    )
    return runpy.run_path(str(path))


def _find_sweep_functions(source: str | Path) -> dict[str, Callable]:
    return {
        name.removeprefix(_SWEEP_PREFIX): function
        for name, function in _execute_config_file(str(source)).items()
        if name.startswith(_SWEEP_PREFIX) and callable(function)
    }


def _load_config_file(source: str) -> ConfigDict:
    """Returns the file's `get_config()`. Its exceptions propagate, with their tracebacks."""
    config = _execute_config_file(source).get("get_config", lambda: None)()
    require(
        isinstance(config, ConfigDict),
        f"{source} returns no config; define a get_config() in it that returns a ConfigDict",
    )
    return config


def get_config_value(config: ConfigDict, key: str) -> Any:
    """Returns the value of the dotted `key`, first inserting its default if `config` omits it."""
    section, leaf = _resolve_key(config, key)
    return section[leaf]


def parse_value_list(text: str) -> tuple:
    """Returns the values of a command-line list, such as `1,2`, `(1,2),(3,4)` or `LFM,SCF`."""
    values = _parse_literal(text, ())
    return values if isinstance(values, tuple) else (values,)


def _resolve_key(config: ConfigDict, key: str) -> tuple[ConfigDict, str]:
    """Returns the section that contains the dotted `key`, and the last component of `key`."""
    _insert_default(config, key)
    *parents, leaf = key.split(".")
    section = config
    for parent in parents:
        section = section.get(parent) if isinstance(section, ConfigDict) else None
    if not isinstance(section, ConfigDict) or leaf not in section:
        nearest = _find_nearest_key(key, dict(flatten_settings(add_default_arguments(config))))
        raise InputError(f"the config has no key {key!r}; the nearest is {nearest!r}")
    return section, leaf


def _apply_override(config: ConfigDict, key: str, value: Any) -> None:
    section, leaf = _resolve_key(config, key)
    parse_override = (
        _parse_section_override if isinstance(section[leaf], ConfigDict) else _parse_value_override
    )
    with section.ignore_type():
        section[leaf] = parse_override(key, value, section[leaf])


def _find_nearest_key(key: str, keys: Iterable[str]) -> str:
    return difflib.get_close_matches(key, list(keys), n=1, cutoff=0)[0]


def _get_default_arguments(config: ConfigDict, section: str) -> dict[str, Any]:
    """Returns the default of each configurable argument of the factory that `section` names."""
    section_registry, name = _REGISTRY_BY_SECTION[section], config[section].get("name")
    arguments = section_registry.arguments(name) if name in section_registry.names() else {}
    if section == "data" and not is_detection(config):
        arguments = PROTOCOL_DEFAULTS | arguments
    return {key: value for key, value in arguments.items() if key not in _RESERVED_ARGUMENTS}


def _insert_default(config: ConfigDict, key: str) -> None:
    """Inserts the default of the factory argument, effect or waveform argument at `key`.

    It does nothing if `config` already has the key.
    """
    section, _, leaf = key.partition(".")
    if (
        section in _REGISTRY_BY_SECTION
        and section in config
        and leaf
        and leaf not in config[section]
    ):
        arguments = {} if "." in leaf else _get_default_arguments(config, section)
        if leaf in arguments:
            config[section][leaf] = arguments[leaf]
    if match := re.match(r"data\.(channel|augment)\.([^.]+)", key):
        effects, name = config.data.get(match[1]), match[2]
        if effects is not None and name not in effects and name in registry.effects.names():
            effects[name] = registry.effects.arguments(name)
    if match := re.fullmatch(r"data\.settings\.([^.]+)\.([^.]+)", key):
        name, leaf = match.groups()
        is_waveform = config.data.name == "radar_pulses" and name in registry.waveforms.names()
        if is_waveform and leaf in (arguments := registry.waveforms.arguments(name)):
            waveform_settings = config.data.settings.to_dict().get(name, {})
            config.data.settings[name] = {leaf: arguments[leaf]} | waveform_settings


def _parse_section_override(key: str, value: Any, old: ConfigDict) -> ConfigDict:
    new = _parse_literal(value.to_dict() if isinstance(value, ConfigDict) else value, old)
    # A registered factory has defaults and validates its own arguments, so its section needs only
    # `name`. Other top-level sections, such as `train`, need all their keys.
    required_keys = ["name"] if "name" in old else [] if "." in key else list(old)
    if key == "train" and isinstance(new, dict):
        new = _IMPLIED_SETTINGS[key] | new
    require(
        isinstance(new, dict) and new.keys() >= set(required_keys),
        f"{key} is a section, which {value!r} cannot replace; set one value as {key}.KEY, "
        f"or give a dict with {', '.join(required_keys) or 'its settings'}",
    )
    return ConfigDict(new)


def _parse_value_override(key: str, value: Any, old: Any) -> Any:
    new = _parse_literal(value, old)
    if isinstance(old, float) and type(new) is int:
        new = float(new)
    if isinstance(old, tuple) and not isinstance(new, tuple):
        new = (new,)
    require(
        old is None or (new is None and key in _NULLABLE_KEYS) or _has_compatible_type(old, new),
        f"{key} cannot be {value!r}; give a value like {old!r}",
    )
    return new


def _parse_literal(value: Any, old: Any) -> Any:
    if not isinstance(value, str | Path):
        return _convert_lists_to_tuples(value)
    text = str(value)
    if isinstance(old, str):
        return text
    keywords = {"true": True, "false": False, "inf": float("inf")}
    try:
        return (
            keywords[text] if text in keywords else _convert_lists_to_tuples(ast.literal_eval(text))
        )
    except (ValueError, SyntaxError):
        # The text is a list of unquoted strings: SCF,LFM.
        if isinstance(old, tuple) and "," in text:
            return tuple(
                _parse_literal(word.strip(), None) for word in text.strip("()[],").split(",")
            )
        return text


def _has_compatible_type(old: Any, new: Any) -> bool:
    if not (isinstance(old, tuple) and isinstance(new, tuple)):
        return type(old) is type(new)
    item_types = [
        {float if type(item) is int else type(item) for item in items} for items in (old, new)
    ]
    return not old or item_types[1] <= item_types[0]
