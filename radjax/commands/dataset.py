"""Provides a config's examples to a custom training or evaluation loop."""

from collections.abc import Mapping
from typing import Any

from radjax import config as configs
from radjax.data.dataset import Dataset, validate_split_and_count
from radjax.data.examples import IndexedSplit


def dataset(
    config: configs.Source, overrides: Mapping[str, Any] | None = None, *, split: str = "test"
) -> IndexedSplit:
    """Returns the `train`, `validation` or `test` split of a config, as indexable batches."""
    validate_split_and_count(split, None)
    return IndexedSplit(Dataset.from_config(configs.load(config, overrides)), split)
