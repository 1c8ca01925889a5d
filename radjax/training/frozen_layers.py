"""The layers that `train.frozen_layers` excludes from training."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Any

import jax
from flax import traverse_util

from radjax.classification.network import Variables
from radjax.errors import require

ALL_BUT_HEAD = "all_but_head"  # The pattern of a linear probe.


@dataclass(frozen=True)
class FrozenLayers:
    """The layers whose Flax path, such as `encoder/Dense_0`, matches one of the glob `patterns`."""

    patterns: tuple[str, ...] = ()

    def contains_path(self, path: Sequence[str]) -> bool:
        """Returns True if the module or weight at `path` is frozen, or is in a frozen module."""
        prefixes = list(accumulate(map(str, path), "{}/{}".format))
        return any(
            prefixes[0] != "head" if pattern == ALL_BUT_HEAD else fnmatchcase(prefix, pattern)
            for pattern in self.patterns
            for prefix in prefixes
        )

    def validate_patterns(self, params: Any) -> None:
        """Raises `InputError` if a pattern matches none of `params`, or all of them are frozen."""
        require(
            isinstance(self.patterns, tuple) and all(isinstance(p, str) for p in self.patterns),
            f"train.frozen_layers must be a tuple of layer names, got {self.patterns!r}",
        )
        paths, layer_names = list(traverse_util.flatten_dict(params)), ", ".join(params)
        for pattern in self.patterns:
            require(
                any(map(FrozenLayers((pattern,)).contains_path, paths)),
                f"train.frozen_layers has {pattern!r}, which matches no layer; use {ALL_BUT_HEAD}, "
                f"or patterns for these layers: {layer_names}",
            )
        require(
            not all(map(self.contains_path, paths)),
            f"train.frozen_layers={self.patterns} leaves nothing to train; the layers are "
            f"{layer_names}",
        )

    def stop_gradients(self, params: Any) -> Any:
        """Returns `params` with no gradient for the frozen ones, so XLA skips computing it."""
        return jax.tree.map_with_path(
            lambda path, x: jax.lax.stop_gradient(x) if self._contains_keys(path) else x, params
        )

    def restore_variables(self, previous: Variables, updated: Variables) -> Variables:
        """Returns `updated` with the frozen layers' `previous` values, undoing weight decay too."""
        if not self.patterns:
            return updated
        return jax.tree.map_with_path(
            lambda path, old, new: old if self._contains_keys(path[1:]) else new, previous, updated
        )

    def _contains_keys(self, path: tuple) -> bool:
        return self.contains_path([jax.tree_util.keystr((key,), simple=True) for key in path])
