"""A network for radio frames: gated residual convolutions over moment features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.linear import Linear
from radjax.models.moments import compute_moment_features
from radjax.registry import models

# A stage is (channel count, dilation of each block). Each stage halves the sequence length.
Stage = tuple[int, tuple[int, ...]]
# The four augmentations of a frame are identity, conjugation, time reversal, and both of those.
_AUGMENTATION_COUNT = 4


@models.register("moment_net")
class MomentNet(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to logits `[batch, outputs]`.

    Training applies one random augmentation to each frame, and inference averages over all four.
    Most classes are invariant to them, so the convolutions get four times as much data. The last
    hidden layer receives an embedding of the augmentation, so classes that are not invariant, such
    as upper and lower sideband, remain separable.
    """

    outputs: int
    cutoffs: tuple[float, ...] = (1.0, 0.15, 0.07, 0.025)
    stages: tuple[Stage, ...] = ((48, (1, 2)), (80, (1, 2, 4)), (96, (1, 2, 4)))
    hidden: int = 192
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, iq: jax.Array, *, train: bool) -> jax.Array:
        require(
            min(self.cutoffs, default=0) > 0,
            f"model.cutoffs must be non-empty and positive, got {self.cutoffs}",
        )
        z = jax.lax.complex(iq[..., 0], iq[..., 1])
        if train:
            augmentation = jax.random.randint(
                self.make_rng("dropout"), (len(z),), 0, _AUGMENTATION_COUNT
            )
        else:
            z, augmentation = (
                jnp.tile(z, (_AUGMENTATION_COUNT, 1)),
                jnp.arange(_AUGMENTATION_COUNT).repeat(len(z)),
            )
        x = compute_moment_features(_apply_augmentation(z, augmentation[:, None]), self.cutoffs)
        for width, dilations in self.stages:
            x = jnp.pad(x, ((0, 0), (0, x.shape[1] % 2), (0, 0)))
            x = Linear(width, self.dtype)(x.reshape(len(x), -1, 2 * x.shape[-1]))
            for dilation in dilations:
                taps = _stack_dilated_taps(nn.RMSNorm()(x), dilation)
                value, gate = jnp.split(Linear(2 * width, self.dtype)(taps), 2, -1)
                x += 0.5 * value * nn.relu(gate)
        x = nn.relu(Linear(self.hidden, self.dtype)(nn.RMSNorm()(x))).mean(1)
        augmentation_embedding = nn.Embed(
            _AUGMENTATION_COUNT, self.hidden, embedding_init=nn.initializers.zeros
        )(augmentation)
        x = nn.relu(Linear(self.hidden)(x) + augmentation_embedding)
        # The head is linear, so averaging the features also averages the logits.
        x = x if train else x.reshape(_AUGMENTATION_COUNT, len(iq), -1).mean(0)
        return Linear(self.outputs, name="head")(x)


def _apply_augmentation(z: jax.Array, augmentation: jax.Array) -> jax.Array:
    """Returns `z`, conjugated if bit 0 of `augmentation` is set and time-reversed if bit 1 is."""
    z = jnp.where(augmentation & 1, z.conj(), z)
    return jnp.where(augmentation & 2, z[:, ::-1], z)


def _stack_dilated_taps(x: jax.Array, dilation: int) -> jax.Array:
    """Returns steps t - dilation, t and t + dilation of `x`, concatenated along the channels.

    A dense layer applied to the result is a dilated convolution of width 3.
    """
    padded = jnp.pad(x, ((0, 0), (dilation, dilation), (0, 0)))
    return jnp.concatenate([padded[:, i * dilation :][:, : x.shape[1]] for i in range(3)], -1)
