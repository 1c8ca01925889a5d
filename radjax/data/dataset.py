"""The data set and split types. Examples are accessed by index, so readers are stateless."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from radjax import registry
from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.config import PROTOCOL_DEFAULTS, require_count
from radjax.data import protocol
from radjax.errors import require

if TYPE_CHECKING:
    from radjax.data.labelled_file import LabelledFile

SPLITS = ("train", "validation", "test")
# The keys of a config's `data` section that affect only the training split.
TRAINING_ONLY_KEYS = (
    *("training", "augment", "any_phase", "endless", "mirrored"),
    *("examples_per_class", "unlabelled_path"),
)


@dataclass(frozen=True)
class Split:
    """A split whose example i is `render(fetch(i))`.

    Index i + len(split) has the same label and SNR as index i. If `varies_by_epoch` is True, it is
    otherwise a new example, so each training epoch can use the next range of indices.

    Attributes:
      label: `[examples]` class indices, or -1 for an unlabelled training example.
      snr_db: `[examples]`, NaN where unknown.
      fetch: maps indices `[n]` to the input of `render`, on the host.
      render: maps the result of `fetch` to a `Batch`, on the device.
      row_index: `[examples]` rows in the labelled file, or indices in the whole simulated split.
        It is None for a whole simulated split.
    """

    label: np.ndarray
    snr_db: np.ndarray
    fetch: Callable[[np.ndarray], Any]
    render: Callable[[Any], Batch]
    varies_by_epoch: bool = False
    row_index: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.label)

    def select_examples(self, is_selected: np.ndarray) -> "Split":
        """Returns the split of the examples where the mask `is_selected` `[examples]` is True."""
        indices = np.flatnonzero(is_selected)

        def fetch(index: np.ndarray) -> Any:
            epoch, position = np.divmod(index, len(indices))
            return self.fetch(indices[position] + epoch * len(self))

        return replace(
            self,
            label=self.label[indices],
            snr_db=self.snr_db[indices],
            fetch=fetch,
            row_index=indices if self.row_index is None else self.row_index[indices],
        )

    def map_labels(self, new_labels: np.ndarray) -> "Split":
        """Returns the split with each label i replaced by `new_labels[i]`."""

        def render(fetched: Any) -> Batch:
            batch = self.render(fetched)
            return batch._replace(label=jnp.asarray(new_labels)[batch.label])

        return replace(self, label=new_labels[self.label], render=render)

    def select_balanced_indices(self, max_count: int | None) -> np.ndarray:
        """Returns sorted indices of at most `max_count` examples, balanced over classes and SNRs.

        If `max_count` is None, all indices are returned.
        """
        if max_count is None or max_count >= len(self):
            return np.arange(len(self))
        label = np.unique(self.label, return_inverse=True)[1]
        levels, snr_index = np.unique(np.round(self.snr_db), return_inverse=True)
        # Each class takes examples from its SNRs in round-robin order, starting at a different SNR.
        rank = _count_previous_occurrences(label * len(levels) + snr_index)
        order = np.lexsort(((snr_index - label) % len(levels), rank))
        return np.sort(
            order[np.argsort(_count_previous_occurrences(label[order]), kind="stable")[:max_count]]
        )


@dataclass(frozen=True)
class Dataset:
    """Classes, the limits of their examples, and the train, validation and test splits."""

    classes: tuple[str, ...]
    limits: Limits
    splits: Mapping[str, Split]
    fingerprint: str = ""  # a checksum of the data file, by which a run detects a change
    # For each parameter that is an index, the names that replace it in a written file.
    truth_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The error message if some settings have no effect on this data, or else empty.
    unused_settings_error: str = ""
    file: "LabelledFile | None" = None  # the file to which the splits' `row_index` refers
    # The training examples whose labels are missing or withheld. Their `label` must not be used.
    unlabelled: Split | None = None
    # The held-out splits with the classes that `data.classes` excludes, as labels past `classes`.
    open_set_splits: Mapping[str, Split] = field(default_factory=dict)

    def get_scored_split(self, name: str) -> Split:
        """Returns the split `name`, including any held-out examples of excluded classes."""
        return self.open_set_splits.get(name, self.splits[name])

    @staticmethod
    def from_config(
        config: Any, arrays: Any = None, *, is_stored_config: bool = False
    ) -> "Dataset":
        """Returns the data set that the `data` section of `config` describes.

        Args:
          arrays: an open file or open recordings, to use instead of those at `data.path`.
          is_stored_config: whether `config` comes from a stored run or model. Settings that have no
            effect are then accepted.
        """
        settings = config.data.to_dict() | ({} if arrays is None else {"path": arrays})
        # A user's factory keeps an argument of its own that has the name of a protocol key.
        is_registered = settings.get("name") in registry.datasets.names()
        factory_keys = registry.datasets.arguments(settings["name"]) if is_registered else {}
        options = {
            key: default if key in factory_keys else settings.pop(key, default)
            for key, default in PROTOCOL_DEFAULTS.items()
        }
        labelled_count = options["examples_per_class"]
        if labelled_count is not None and "endless" in settings:
            settings["endless"] = False
        dataset = registry.datasets.build(**settings)
        require(
            is_stored_config or not dataset.unused_settings_error, dataset.unused_settings_error
        )
        dataset = protocol.select_snr_range(dataset, options["snr_range_db"])
        dataset = protocol.select_classes(dataset, options["classes"])
        if labelled_count is None:
            return protocol.separate_unlabelled(dataset)
        has_fixed_examples = "endless" in settings or dataset.file is not None
        return protocol.select_examples_per_class(
            dataset, labelled_count, settings.get("seed", 0), has_fixed_examples=has_fixed_examples
        )


def render_unchanged(batch: Batch) -> Batch:
    """The `render` function of a split whose `fetch` returns a complete batch."""
    return batch


def validate_split_and_count(split: str, count: int | None) -> None:
    """Raises `InputError` if `split` is not a valid `--split` or `count` a valid `--count`."""
    require(split in SPLITS, f"unknown split {split!r}; use one of {', '.join(SPLITS)}")
    require_count("--count", count)


def _count_previous_occurrences(values: np.ndarray) -> np.ndarray:
    """Returns, for each entry of the 1-D `values`, the number of equal entries before it."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), int)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
