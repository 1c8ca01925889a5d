"""Batches of examples with their ground truth, and indexed access to a split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np

from radjax import devices
from radjax.classification.batch import Batch
from radjax.config import require_count
from radjax.data import order
from radjax.data.dataset import Dataset


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Examples:
    """A batch with its ground truth. It is a pytree, so it can be passed to `jax.jit`.

    Attributes:
      signal: `[n, samples]`, real or complex, and zero after each row's `length`.
      length: `[n]`, in samples.
      label: `[n]` indices into `classes`, or -1 for an unlabelled example.
      snr_db: `[n]`, NaN where unknown.
      parameters: the simulator's random parameters or a file's additional columns, by name.
      classes: the class names.
    """

    signal: Any
    length: Any
    label: Any
    snr_db: Any
    parameters: dict[str, Any]
    classes: tuple[str, ...] = field(metadata={"static": True})

    @classmethod
    def from_batch(cls, batch: Batch, snr_db: Any, classes: tuple[str, ...]) -> "Examples":
        """Returns `Examples` from a rendered `batch`, its SNRs `[n]` and the class names."""
        return cls(batch.signal, batch.length, batch.label, snr_db, batch.truth, classes)

    def __len__(self) -> int:
        return len(self.label)

    def columns(self) -> dict[str, np.ndarray]:
        """Returns the arrays of an equivalent labelled file, with class names as the labels."""
        arrays = {"signal": self.signal, "label": np.array([*self.classes, "-1"])[self.label]}
        return self.parameters | arrays | {"length": self.length, "snr_db": self.snr_db}


class IndexedSplit:
    """A split of a data set, whose examples are simulated or read on demand.

    `data[:256]`, `data[[3, 7]]` and `data[5]` return `Examples` of NumPy arrays, the last without
    the batch axis. An index always returns the same example.
    """

    def __init__(self, dataset: Dataset, split: str) -> None:
        self.dataset, self.split = dataset, dataset.splits[split]
        self.split_name = split
        self._render = _compile_render(self.split.render)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names."""
        return self.dataset.classes

    def __len__(self) -> int:
        return len(self.split)

    def __repr__(self) -> str:
        return f"<{len(self):,} examples of {len(self.classes)} classes>"

    def __getitem__(self, index: Any) -> Examples:
        selected = self._indices[index]
        examples = self._load_examples(np.ravel(selected) if selected.size else self._indices[:1])
        shape, count = np.shape(selected), selected.size
        return jax.tree.map(lambda x: x[:count].reshape(shape + x.shape[1:])[()], examples)

    def batches(self, size: int, *, seed: int | None = None, epoch: int = 0) -> Iterator[Examples]:
        """Yields every example once, in batches of `size`. The last batch may be smaller.

        Args:
          seed: shuffles the examples as training with this seed does. None keeps their order.
          epoch: selects a different shuffle and, in an endless or augmented split, new examples.
        """
        require_count("size", size)
        indices = order.get_epoch_indices(self.split, seed, epoch)
        return (
            self._load_examples(indices[start : start + size])
            for start in range(0, len(self), size)
        )

    def iterate_blocks(self, indices: np.ndarray) -> Iterator[Examples]:
        """Yields the examples at `indices` `[n]`, in blocks of the devices' batch size."""
        split, offset = self.split, 0
        for batch in devices.iterate_batch_results(
            lambda i: self._render((), split.fetch(i)), indices
        ):
            rows = indices[offset : offset + len(batch.label)] % len(split)
            yield Examples.from_batch(batch, split.snr_db[rows], self.classes)
            offset += len(rows)

    def _load_examples(self, indices: np.ndarray) -> Examples:
        return jax.tree.map(lambda *blocks: np.concatenate(blocks), *self.iterate_blocks(indices))

    @cached_property
    def _indices(self) -> np.ndarray:
        return np.arange(len(self))


@lru_cache(maxsize=1)  # The splits of a data set often have the same `render`.
def _compile_render(render: Callable) -> Callable:
    return devices.compile_data_parallel(lambda _, fetched: render(fetched))
