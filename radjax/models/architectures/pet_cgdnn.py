"""PET-CGDNN (Zhang, Luo, Xu and Luo, 2021): a learned phase correction, convolutions and a GRU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.registry import models

_MIN_FRAME_LENGTH = 12  # samples; the two unpadded convolutions remove 11


@models.register("pet_cgdnn")
class PETCGDNN(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to float32 logits `[batch, outputs]`.

    The original's first kernel spans both rows of an I/Q image, which equals a 1-D convolution
    over two channels.
    """

    outputs: int
    hidden: int = 128
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        require(
            features.shape[1] >= _MIN_FRAME_LENGTH,
            f"pet_cgdnn needs frames of {_MIN_FRAME_LENGTH} or more samples, "
            f"got {features.shape[1]}; raise frontend.size",
        )
        phase = nn.Dense(1, name="phase")(features.reshape(len(features), -1))
        z = jax.lax.complex(features[..., 0], features[..., 1]) * jnp.exp(-1j * phase)
        x = jnp.stack([z.real, z.imag], -1)
        for filters, width in ((75, 8), (25, 5)):
            x = nn.relu(nn.Conv(filters, (width,), padding="VALID", dtype=self.dtype)(x))
        x = jnp.asarray(nn.RNN(nn.GRUCell(self.hidden, dtype=self.dtype))(x))
        return nn.Dense(self.outputs, name="head")(x[:, -1].astype(jnp.float32))
