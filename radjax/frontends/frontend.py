"""The front end protocol, and array helpers that the front ends have in common."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp

from radjax.errors import require


class FrontEnd(Protocol):
    """A transform without trainable parameters, from samples to a model's input features."""

    @property
    def widths(self) -> tuple[int, ...]:
        """The padded lengths in samples, ascending. The last is the maximum input length.

        The front end is compiled once for each.
        """

    def __call__(self, signal: jax.Array, length: jax.Array) -> Any:
        """Returns the features of `signal`, which do not depend on the amount of padding.

        Args:
          signal: real or complex zero-padded samples `[batch, samples]`.
          length: the number of valid samples in each row, `[batch]`.
        """


def require_even_size(size: int) -> None:
    """Raises `InputError` unless the FFT `size` is positive and even, so it has a Nyquist bin."""
    require(size > 0 and size % 2 == 0, f"frontend.size must be positive and even, got {size}")


def compute_squared_magnitude(z: jax.Array) -> jax.Array:
    """Returns |z|^2 elementwise, without the overflow guards that make `abs` slow."""
    return z.real**2 + z.imag**2


@jax.custom_jvp
def compute_safe_sqrt(x: jax.Array) -> jax.Array:
    """Returns sqrt(x), with a derivative of 0 at 0 so that zero bins do not give NaN gradients."""
    return jnp.sqrt(x)


compute_safe_sqrt.defjvps(lambda dx, y, _: dx * jnp.where(y > 0, 0.5 / jnp.where(y > 0, y, 1), 0))


def pad_with_zeros(x: jax.Array, size: int) -> jax.Array:
    """Returns `x` with zeros appended to its last axis, up to `size` samples."""
    # XLA would fuse `jnp.pad` with the simulator and then fail to vectorise the fusion.
    zeros = jnp.zeros((*x.shape[:-1], size - x.shape[-1]), x.dtype)
    return jnp.concatenate([x, jax.lax.optimization_barrier(zeros)], -1)


def scale_to_unit_power(x: jax.Array, length: jax.Array) -> jax.Array:
    """Returns the padded signal `x` `[samples]` at a mean power of 1 over `length` samples."""
    return x * jax.lax.rsqrt(jnp.maximum(compute_squared_magnitude(x).sum() / length, 1e-30))
