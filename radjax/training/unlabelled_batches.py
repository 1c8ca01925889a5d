"""Supplies a batch of unlabelled examples to a loss that has an `unlabelled` parameter.

The examples are carried in the training split's batches, so the loop and the step treat such a run
like any other.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from radjax import labels
from radjax.classification.batch import Batch
from radjax.classification.network import Outputs
from radjax.data import order
from radjax.data.dataset import Split
from radjax.data.examples import Examples
from radjax.training.losses import Context, Loss

# The entry of a batch's parameters that holds the unlabelled signals and their lengths.
_PARAMETER_NAME = "(unlabelled)"


def takes_unlabelled(loss: Callable) -> bool:
    """Returns True if the function `loss` has a parameter named `unlabelled`."""
    return "unlabelled" in inspect.signature(loss).parameters


def attach_unlabelled(split: Split, unlabelled: Split, ratio: int, seed: int) -> Split:
    """Returns `split` with `ratio` examples of `unlabelled` attached to each of its own.

    Each pass over `unlabelled` is a permutation that `seed` determines, whatever the size of
    `split`, so a resumed run continues the same sequence.
    """

    def fetch(index: np.ndarray) -> tuple[Any, Any]:
        unlabelled_index = order.get_step_indices(unlabelled, seed, index, ratio).ravel()
        labelled_index = index if split.varies_by_epoch else index % len(split)
        return split.fetch(labelled_index), unlabelled.fetch(unlabelled_index)

    def render(fetched: tuple[Any, Any]) -> Batch:
        batch, attached = split.render(fetched[0]), unlabelled.render(fetched[1])
        entry = {_PARAMETER_NAME: (attached.signal, attached.length)}
        return batch._replace(truth=batch.truth | entry)

    return replace(split, fetch=fetch, render=render, varies_by_epoch=True)


def bind_unlabelled(loss: Callable) -> Loss:
    """Returns a loss that calls `loss` with the examples of `attach_unlabelled` as `unlabelled`.

    They have no label, SNR or parameters, since those could reveal their classes.
    """

    def compute_loss(outputs: Outputs, batch: Examples, context: Context) -> Any:
        parameters = dict(batch.parameters)
        signal, length = parameters.pop(_PARAMETER_NAME)
        label, snr_db = (jnp.full(len(length), x) for x in (labels.UNLABELLED_INDEX, jnp.nan))
        unlabelled = Examples(signal, length, label, snr_db, {}, batch.classes)
        return loss(outputs, replace(batch, parameters=parameters), context, unlabelled=unlabelled)

    return compute_loss
