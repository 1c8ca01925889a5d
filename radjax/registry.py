"""Registries of named factories.

Configs and stored models refer to factories by name, so loading a model never executes code from
its files.
"""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from radjax.errors import InputError, require

# The types of the values that a stored config can contain.
_CONFIG_VALUE_TYPES = (bool, int, float, str, tuple, type(None))
# The source files outside radjax that have registered a factory.
_user_source_files: set[str] = set()


class Registry:
    """The factories of one `kind`, by name. Importing `package` registers the built-in ones."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind = kind
        self._package = package
        self._factories: dict[str, Callable[..., Any]] = {}
        self._origins: dict[str, str] = {}
        self.families: dict[str, str] = {}

    def register[Factory: Callable[..., Any]](
        self, name: str, *, family: str | None = None
    ) -> Callable[[Factory], Factory]:
        """Returns a decorator that registers a class or function as `name`.

        A signal may declare its `family`, such as `PSK`. The default family is `name`.

        Raises:
          InputError: if another factory is registered as `name`. A definition that is executed
            again, as in a config file or a notebook cell, replaces its earlier registration.
        """

        def add_factory(factory: Factory) -> Factory:
            caller_globals = sys._getframe(1).f_globals
            file = caller_globals.get("__file__")
            if file and not caller_globals.get("__name__", "").startswith("radjax."):
                _user_source_files.add(file)
            location = f" in {Path(file).resolve()}" if file else ""
            origin = getattr(factory, "__qualname__", type(factory).__name__) + location
            require(
                name not in self.names() or self._origins[name] == origin,
                f"the {self.kind} {name!r} is already registered by {self._origins.get(name)}; "
                "register yours under another name",
            )
            self._factories[name], self._origins[name] = factory, origin
            self.families[name] = family or name
            return factory

        return add_factory

    def names(self) -> tuple[str, ...]:
        """Returns every registered name, including the built-in ones."""
        importlib.import_module(self._package)
        return tuple(self._factories)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        importlib.import_module(self._package)
        return self._factories[name]

    def arguments(self, name: str) -> dict[str, Any]:
        """Returns the default, or else None, of each configurable argument of factory `name`."""
        defaults = {
            parameter.name: None if parameter.default is parameter.empty else parameter.default
            for parameter in inspect.signature(self[name]).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        return {
            key: value for key, value in defaults.items() if isinstance(value, _CONFIG_VALUE_TYPES)
        }

    def takes(self, name: str, argument: str) -> bool:
        """Returns True if the factory `name` accepts the keyword `argument`."""
        parameters = inspect.signature(self[name]).parameters.values()
        return any(
            parameter.name == argument or parameter.kind is parameter.VAR_KEYWORD
            for parameter in parameters
        )

    def build(self, name: str, **settings: Any) -> Any:
        """Returns the result of calling the factory `name` with `settings` as keywords."""
        importlib.import_module(self._package)
        return build_from_factories(self._factories, self.kind, name, **settings)

    def build_each(self, names: Sequence[str], settings: Mapping[str, Mapping[str, Any]]) -> tuple:
        """Returns the result of each factory in `names`, called with `settings[name]` if any."""
        return tuple(self.build(name, **settings.get(name, {})) for name in names)


def build_from_factories(
    factories: Mapping[str, Callable[..., Any]], kind: str, /, name: str, **settings: Any
) -> Any:
    """Returns `factories[name](**settings)`.

    Raises:
      InputError: if `name` is unknown or `settings` does not match the factory's signature. The
        message calls the factory a `kind`, such as "waveform".
    """
    require(
        name in factories,
        f"unknown {kind} {name!r}; use one of {', '.join(factories)}, "
        "or register your own with --import=MODULE",
    )
    try:
        inspect.signature(factories[name]).bind(**settings)
    except TypeError as error:
        remedy = "correct the config, or the arguments of your factory"
        raise InputError(f"{kind} {name!r} {error}; {remedy}") from error
    return factories[name](**settings)


def is_from_users_code(error: BaseException) -> bool:
    """Returns True if `error` arose in an import, a config file or a user's registering file.

    Such an error needs its traceback, so callers must not reduce it to a one-line message.
    """
    return any(
        frame.f_code.co_name == "<module>"
        or frame.f_globals.get("__name__") == "<run_path>"
        or frame.f_globals.get("__file__") in _user_source_files
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


waveforms = Registry("waveform", "radjax.signals")
modulations = Registry("modulation", "radjax.signals.modulations")
transmissions = Registry("transmission", "radjax.signals.radio")
effects = Registry("channel effect", "radjax.signals")
frontends = Registry("front end", "radjax.frontends")
models = Registry("model", "radjax.models.architectures")
losses = Registry("loss", "radjax.training.losses")
optimizers = Registry("optimizer", "radjax.training.optimizer")
datasets = Registry("data set", "radjax.data")
