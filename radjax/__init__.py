"""radjax detects and classifies radar and radio signals. Each command is a function here."""

import importlib
from typing import TYPE_CHECKING, Any

from radjax.errors import InputError

if TYPE_CHECKING:
    from radjax.commands.catalogue import catalogue
    from radjax.commands.classify import classify
    from radjax.commands.dataset import dataset
    from radjax.commands.emitters import emitters
    from radjax.commands.enroll import enroll
    from radjax.commands.evaluate import evaluate
    from radjax.commands.export import export
    from radjax.commands.extract import extract
    from radjax.commands.generate import generate
    from radjax.commands.load import load
    from radjax.commands.report import report
    from radjax.commands.survey import survey
    from radjax.commands.sweep import sweep
    from radjax.commands.train import train

__all__ = [
    "InputError",
    "catalogue",
    "classify",
    "dataset",
    "emitters",
    "enroll",
    "evaluate",
    "export",
    "extract",
    "generate",
    "load",
    "report",
    "survey",
    "sweep",
    "train",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> Any:
    # Commands are imported lazily, so that `radjax --help` does not spend seconds importing JAX.
    if name not in __all__:
        raise AttributeError(f"module 'radjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"radjax.commands.{name}"), name)
