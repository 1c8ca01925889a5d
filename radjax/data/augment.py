"""Augments the training examples of a split with channel effects."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.data.dataset import Split
from radjax.frontends.frontend import scale_to_unit_power
from radjax.signals import channel
from radjax.signals.channel import Effect

# The number of frames that are tested, enough to detect a fixed phase in each class.
_PHASE_TEST_FRAME_COUNT = 4096
# The threshold of the Rayleigh statistic. Random phases exceed it once in e^12 = 160,000 tests.
_RAYLEIGH_THRESHOLD = 12


def augment_example(
    effects: tuple[Effect, ...],
    key: jax.Array,
    x: jax.Array,
    length: jax.Array,
    *,
    is_iq: bool = False,
) -> jax.Array:
    """Returns one example `x` `[samples]` of any gain after the channel `effects`, in its dtype.

    A real example stays real. The effects receive its analytic signal, because a frequency shift of
    the real samples would split each component in two.

    Args:
      is_iq: whether `x` is known to be IQ. Otherwise it is real if its Q is zero.
    """
    z = x.astype(jnp.complex64)
    if is_iq:
        return channel.through(effects, key, scale_to_unit_power(z, length), length)
    is_real, bins = ~z.imag.any(), np.arange(len(z))
    one_sided_gain = np.float32(1 + np.sign(len(z) - 2 * bins) * (bins > 0))
    analytic = jnp.fft.ifft(jnp.fft.fft(z) * one_sided_gain) * (bins < length)
    z = scale_to_unit_power(jnp.where(is_real, analytic, z), length)
    y = channel.through(effects, key, z, length)
    return jnp.where(is_real, y.real, y) if jnp.iscomplexobj(x) else y.real.astype(x.dtype)


def augment_split(split: Split, effects: tuple[Effect, ...], limits: Limits, seed: int) -> Split:
    """Returns `split` with the channel `effects` applied, with new random draws in each epoch.

    Args:
      limits: determines whether the augmented samples are real or complex.
      seed: seeds the effects, together with the index of each example.
    """

    def apply_effects(x: jax.Array, length: jax.Array, index: jax.Array) -> jax.Array:
        key = jax.random.fold_in(jax.random.key(seed), index)
        return augment_example(effects, key, x, length, is_iq=limits.samples == "iq")

    def fetch(index: np.ndarray) -> tuple[Any, np.ndarray]:
        # A split that does not vary by epoch repeats its examples, and only the effects change.
        source_index = index if split.varies_by_epoch else index % len(split)
        return split.fetch(source_index), index.astype(np.uint32)

    def render(fetched: tuple[Any, jax.Array]) -> Batch:
        batch, index = split.render(fetched[0]), fetched[1]
        return batch._replace(signal=jax.vmap(apply_effects)(batch.signal, batch.length, index))

    return replace(split, fetch=fetch, render=render, varies_by_epoch=True)


def has_random_phase(split: Split) -> bool:
    """Returns True if the frames' phases are random, so that phase rotation loses no information.

    In RadioML 2016.04C they are not, and the phase helps to distinguish the classes. The function
    applies Rayleigh's test to the means of z, z^2 and z^4, which show the phase of a carrier, of
    BPSK and of QAM respectively.
    """
    batch = jax.device_get(
        split.render(split.fetch(split.select_balanced_indices(_PHASE_TEST_FRAME_COUNT)))
    )
    directions = np.sign([np.mean(batch.signal**order, axis=1) for order in (1, 2, 4)])
    return all(
        abs(directions[:, batch.label == label].sum(1)).max() ** 2 < _RAYLEIGH_THRESHOLD * count
        for label, count in zip(*np.unique(batch.label, return_counts=True), strict=True)
    )
