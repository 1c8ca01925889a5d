"""Prunes filters, stems and close-ups from a `multi_view` model, to initialise a smaller one.

The method is Optimal Brain Surgeon (Hassibi and Stork 1993), applied to whole channels. Each
iteration removes the channel that adds the least squared error to the next layer's output when it
is replaced by its least-squares estimate from the remaining channels.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from radjax import config
from radjax.classification.classifier import Classifier
from radjax.classification.network import Network, Variables
from radjax.data.dataset import Split
from radjax.models.architectures.multi_view import Stem

# With this many examples, even a stem's last layer has many more cells than channels.
_CALIBRATION_EXAMPLES, _CALIBRATION_BATCH_SIZE = 512, 32
_REMOVABLE_PREFIXES = ("model.stems.", "frontend.close_ups.")
# The ridge term, relative to the mean channel power. It keeps the moment matrix invertible when a
# channel is always zero.
_RIDGE_FACTOR = 1e-6


def is_narrower(network: Network, reference: Network) -> bool:
    """Returns True if `network` is `reference` with fewer filters, stems or close-ups.

    A close-up may also have a lower `places`.
    """
    settings, reference_settings = (
        dict(config.flatten_settings(each.settings)) for each in (network, reference)
    )
    return (
        settings != reference_settings
        and settings["model.name"] == "multi_view"
        and all(
            _belongs_to_removed_branch(key, settings)
            for key in reference_settings.keys() - settings.keys()
        )
        and all(
            _fits_within(key.split(".")[-1], settings[key], reference_settings.get(key))
            for key in settings
        )
    )


def prune_classifier(pretrained: Classifier, network: Network, split: Split) -> Classifier:
    """Returns `pretrained` pruned to `network`, with its kernels refitted on `split`.

    `is_narrower` must hold for `network` and the network of `pretrained`.
    """
    variables = jax.tree.map(np.array, pretrained.variables)
    moments = _compute_input_moments(pretrained, split)
    for stem, settings in network.settings["model"]["stems"].items():
        if not (layers := variables["params"].get(stem)):  # No view feeds it.
            continue
        filter_counts = [filters for filters, *_ in settings["layers"]]
        names = [*(f"Convolution_{i}" for i in range(len(filter_counts))), "Dense_0"]
        for count, (name, next_name) in zip(filter_counts, pairwise(names), strict=True):
            channels, kernel = len(layers[name]["bias"]), layers[next_name]["kernel"]
            # The next layer's input concatenates several frames, each with all the channels.
            frames = kernel.shape[-2] // channels
            blocks = moments[stem, next_name].reshape(frames, channels, frames, channels)
            by_channel = kernel.reshape(-1, channels, kernel.shape[-1])
            kept_channels, corrected_kernel = select_channels(
                np.einsum("fcfd->cd", blocks), by_channel, count
            )
            layers[name] = {
                part: weights[..., kept_channels] for part, weights in layers[name].items()
            }
            shape = (*kernel.shape[:-2], frames * count, kernel.shape[-1])
            layers[next_name]["kernel"] = corrected_kernel.reshape(shape)
    frontend, model = network.settings["frontend"], network.settings["model"]
    pruned_network = Network(
        frontend, model, pretrained.network.task, scale=pretrained.network.scale
    )
    init = partial(pruned_network.init, sample_dtype=pretrained.limits.dtype)
    shapes = jax.eval_shape(init, jax.random.key(0))["params"]
    params = {name: variables["params"][name] for name in shapes}
    # The first tokens belong to the strongest close-up position.
    for stem in params.keys() & model["stems"].keys():
        params[stem]["position"] = params[stem]["position"][: len(shapes[stem]["position"])]
    return replace(pretrained, network=pruned_network, variables={"params": params})


def select_channels(
    moments: np.ndarray, kernel: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices `[count]` of the channels to keep, and the refitted kernel.

    The refitted kernel, `[taps, count, features]`, compensates for the removed channels in the
    least-squares sense.

    Args:
      moments: `[channels, channels]`, the Gram matrix X'X of the channels' activations.
      kernel: `[taps, channels, features]`, the kernel of the layer that reads the channels.
      count: the number of channels to keep.
    """
    kept_channels, weights = np.arange(len(moments)), kernel.astype(float)
    inverse = np.linalg.inv(
        moments + _RIDGE_FACTOR * moments.diagonal().mean() * np.eye(len(moments))
    )
    while len(kept_channels) > count:
        removed = np.argmin(np.square(weights).sum((0, 2)) / inverse.diagonal())
        estimate = inverse[:, [removed]] / inverse[removed, removed]
        weights -= estimate * weights[:, [removed]]
        inverse -= estimate * inverse[removed]
        keep_mask = np.arange(len(kept_channels)) != removed
        kept_channels = kept_channels[keep_mask]
        weights = weights[:, keep_mask]
        inverse = inverse[keep_mask][:, keep_mask]
    return kept_channels, weights.astype(kernel.dtype)


def _compute_input_moments(
    pretrained: Classifier, split: Split
) -> dict[tuple[str, ...], np.ndarray]:
    """Returns X'X for the input X `[cells, channels]` of each stem layer, by layer path."""

    @jax.jit
    def compute_batch_moments(
        variables: Variables, fetched: Any
    ) -> dict[tuple[str, ...], jax.Array]:
        batch, moments = split.render(fetched), {}

        def record_moments(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
            if isinstance(context.module.parent, Stem) and context.method_name == "__call__":
                cells = args[0].reshape(-1, args[0].shape[-1])
                moments[context.module.path] = jnp.matmul(cells.T, cells, precision="highest")
            return method(*args, **kwargs)

        with nn.intercept_methods(record_moments):
            pretrained.network.compute_logits(variables, batch.signal, batch.length)
        return moments

    batches = np.resize(
        split.select_balanced_indices(_CALIBRATION_EXAMPLES), _CALIBRATION_EXAMPLES
    ).reshape(-1, _CALIBRATION_BATCH_SIZE)
    batch_moments = [
        jax.device_get(compute_batch_moments(pretrained.variables, split.fetch(index)))
        for index in batches
    ]
    return jax.tree.map(lambda *moments: np.sum(moments, 0, float), *batch_moments)


def _belongs_to_removed_branch(key: str, remaining_keys: Iterable[str]) -> bool:
    """Returns True if `key` configures a stem or close-up that has none of `remaining_keys`."""
    prefix = ".".join(key.split(".")[:3]) + "."
    return prefix.startswith(_REMOVABLE_PREFIXES) and not any(
        each.startswith(prefix) for each in remaining_keys
    )


def _fits_within(key: str, value: Any, reference_value: Any) -> bool:
    """Returns True if setting `key` to `value` needs only weights that `reference_value` has."""
    if key == "layers" and len(value) == len(reference_value or ()):
        return all(
            0 < a[0] <= b[0] and a[1:] == b[1:] for a, b in zip(value, reference_value, strict=True)
        )
    if key == "places" and reference_value:
        return 0 < value <= reference_value
    return key == "widths" or value == reference_value
