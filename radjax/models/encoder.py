"""The transformer encoder of section 3.1.2 of the radar paper."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models.attention import SelfAttention
from radjax.models.linear import Linear


class Encoder(nn.Module):
    """A pre-norm transformer encoder block, with `heads` heads and an MLP of `hidden` units.

    It maps `[batch, tokens, width]` to the same shape. If `first_only` is set, it returns only the
    first token's row, `[batch, 1, width]`.
    """

    heads: int
    hidden: int
    dtype: DTypeLike = jnp.float32
    activation: Callable[[jax.Array], jax.Array] = nn.relu
    # This initialiser applies only to the MLP.
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, z: jax.Array, *, first_only: bool = False) -> jax.Array:
        x = nn.LayerNorm(dtype=self.dtype, name="attention_norm")(z)  # Equation 4.
        x = SelfAttention(self.heads, name="qkv")(x, first_only=first_only)
        z = x + (z[:, :1] if first_only else z)  # Equation 16.
        x = nn.LayerNorm(dtype=self.dtype, name="mlp_norm")(z)  # Equation 17.
        x = self.activation(Linear(self.hidden, self.dtype, self.kernel_init, name="expand")(x))
        return z + Linear(z.shape[-1], self.dtype, self.kernel_init, name="contract")(x)
