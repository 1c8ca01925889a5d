"""The splits of a simulated data set. An example depends only on (seed, split, index)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import config, devices
from radjax.classification.batch import Batch
from radjax.data.dataset import SPLITS, Split
from radjax.errors import require
from radjax.registry import Registry

# The lower bound of the SNR. It is below any practical value, and the noise power fits float32.
_MIN_SNR_DB = -200


class Simulator(ABC):
    """Assigns a kind and an SNR to each example index, and renders the example.

    Args:
      label_of_kind: `[kinds]` class indices. Several kinds may have the same class.
      snr_db: the SNRs, which may repeat or be infinite.
    """

    # Whether an example uses only a few of many generators and effects. A CPU then renders the
    # examples sequentially, because vmap would evaluate every branch for every example.
    has_branches = False

    def __init__(self, label_of_kind: np.ndarray, snr_db: tuple[float, ...]) -> None:
        is_valid = len(snr_db) and min(snr_db) > _MIN_SNR_DB
        require(is_valid, f"data.snr_db must hold SNRs above {_MIN_SNR_DB} dB, not {snr_db}")
        self._labels, self._snr_db = label_of_kind, np.array(snr_db, np.float32)

    @abstractmethod
    def render_example(
        self, key: jax.Array, kind: jax.Array, snr_db: jax.Array
    ) -> tuple[Any, Any, dict]:
        """Returns one example's signal `[samples]`, its length in samples and its parameters."""

    def build_split(self, seed: int, split_index: int, examples: int) -> Split:
        """Returns split `split_index` of `SPLITS`, with `examples` of each kind at each SNR."""

        def fetch(index: np.ndarray) -> np.ndarray:
            return np.stack(np.broadcast_arrays(seed, split_index, index), -1).astype(np.uint32)

        kind, snr_index = self._get_kind_and_snr_index(
            np.arange(examples * len(self._labels) * len(self._snr_db))
        )
        return Split(self._labels[kind], self._snr_db[snr_index], fetch, self.render)

    def render(self, addresses: jax.Array) -> Batch:
        """Returns the batch of examples for `addresses` `[n, 3]`, each (seed, split, index)."""
        if self.has_branches and not devices.is_on_accelerator():
            return jax.lax.map(self._render_at, addresses)
        return jax.vmap(self._render_at)(addresses)

    def _render_at(self, address: jax.Array) -> Batch:
        seed, split, index = address
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), split), index)
        kind, snr_index = self._get_kind_and_snr_index(index)
        signal, length, truth = self.render_example(key, kind, jnp.asarray(self._snr_db)[snr_index])
        return Batch(signal, length, jnp.asarray(self._labels)[kind], truth)

    def _get_kind_and_snr_index(self, index: Any) -> tuple[Any, Any]:
        """Returns the kind and SNR index, in diagonal order so that any prefix is balanced."""
        cycle, kind = divmod(index, len(self._labels))
        return kind, (kind + cycle) % len(self._snr_db)


def build_simulators[S: "Simulator"](
    build: Callable[..., S], protocol: Mapping[str, Any], training: Mapping[str, Any] | None
) -> tuple[S, S]:
    """Returns the training and test simulators from `build(**protocol)`.

    `training` overrides `protocol` for the first only.
    """
    test = build(**protocol)
    return build(**config.merge_settings(protocol, training)) if training else test, test


def describe_unknown_settings(registry: Registry, *protocols: Mapping[str, Any] | None) -> str:
    """Returns an error message if the `settings` of `protocols` name an entry not in `registry`.

    Otherwise returns an empty string.
    """
    names = {name for protocol in protocols for name in (protocol or {}).get("settings", ())}
    unknown = ", ".join(map(repr, sorted(names - set(registry.names()))))
    return unknown and f"data.settings has the unknown {registry.kind} {unknown}; see `radjax list`"


def build_splits(
    train: Simulator, test: Simulator, *, seed: int, examples: Mapping[str, int], endless: bool
) -> dict[str, Split]:
    """Returns the splits by name, with `examples[split]` of each kind at each SNR.

    `test` simulates both the validation and the test split. If `endless` is True, the training
    split has new examples in every epoch.
    """
    require(
        min(examples.values()) >= 1,
        f"data.examples must be 1 or more in each split, not {dict(examples)}",
    )
    require(0 <= seed < 2**32, f"data.seed must be from 0 to 2**32 - 1, not {seed}")
    splits = {
        name: (train if name == "train" else test).build_split(seed, split_index, examples[name])
        for split_index, name in enumerate(SPLITS)
    }
    return splits | {"train": replace(splits["train"], varies_by_epoch=endless)}
