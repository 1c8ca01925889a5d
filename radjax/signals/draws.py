"""Random sampling from the `(low, high)` ranges of configs."""

import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from radjax.errors import require

Range = tuple[float, float]

# The number of scalars that one `Sampler` can return, which is more than any generator draws.
_MAX_SCALAR_DRAWS = 32


def require_range(name: str, value: Range, min_value: float, max_value: float) -> None:
    """Raises `InputError` unless `value` is a non-decreasing pair within `min_value`..`max_value`.

    `name` identifies the setting in the error message.
    """
    require(
        len(value) == 2 and min_value <= value[0] <= value[1] <= max_value,
        f"{name} cannot be {value}; use (low, high) within {min_value:g} to {max_value:g}",
    )


def draw_uniform_array(
    key: jax.Array, low: ArrayLike, high: ArrayLike, shape: tuple = ()
) -> jax.Array:
    """Returns an array of `shape` that is uniformly distributed over `low`..`high`."""
    return jax.random.uniform(key, shape) * (jnp.asarray(high) - low) + low


def draw_log_uniform(key: jax.Array, low: ArrayLike, high: ArrayLike) -> jax.Array:
    """Returns a scalar that is log-uniformly distributed over `low`..`high`."""
    return jnp.exp(draw_uniform_array(key, jnp.log(low), jnp.log(high)))


def draw_sign(key: jax.Array) -> jax.Array:
    """Returns -1 or 1 with equal probability."""
    return jax.random.rademacher(key, (), jnp.float32)


def draw_allowed_index(key: jax.Array, is_allowed: jax.Array) -> jax.Array:
    """Returns the index of a uniformly chosen true entry of `is_allowed`, or 0 if it has none."""
    return jnp.argmax(jnp.where(is_allowed, jax.random.uniform(key, is_allowed.shape), -1))


def draw_spaced_points(
    key: jax.Array, count: int, span: ArrayLike, min_spacing: ArrayLike
) -> jax.Array:
    """Returns `[count]` sorted points in 0..`span`, at least `min_spacing` apart.

    The distribution is uniform, conditional on that spacing.
    """
    slack = span - (count - 1) * jnp.asarray(min_spacing)
    return jnp.sort(draw_uniform_array(key, 0, slack, (count,))) + min_spacing * jnp.arange(count)


class Sampler:
    """Draws independent scalars from one key. Each value depends on the order of the calls.

    All values come from one call of the random number generator, which compiles and runs faster
    than one call per value.
    """

    def __init__(self, key: jax.Array) -> None:
        self._key, self._key_counter = key, itertools.count(1)
        self._uniform_values = iter(
            jax.random.uniform(jax.random.fold_in(key, 0), (_MAX_SCALAR_DRAWS,))
        )

    def draw_key(self) -> jax.Array:
        """Returns a new independent key, from which arrays can be drawn."""
        return jax.random.fold_in(self._key, next(self._key_counter))

    def draw_uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> jax.Array:
        """Returns a scalar that is uniformly distributed over `low`..`high`."""
        return next(self._uniform_values) * (jnp.asarray(high) - low) + low

    def draw_log_uniform(self, low: ArrayLike, high: ArrayLike) -> jax.Array:
        """Returns a scalar that is log-uniformly distributed over `low`..`high`."""
        return jnp.exp(self.draw_uniform(jnp.log(low), jnp.log(high)))

    def draw_bernoulli(self, probability: ArrayLike) -> jax.Array:
        """Returns a boolean that is true with the given `probability`."""
        return self.draw_uniform() < probability

    def draw_sign(self) -> jax.Array:
        """Returns -1 or 1 with equal probability."""
        return jnp.where(self.draw_bernoulli(0.5), 1.0, -1.0)

    def draw_index(self, count: int) -> jax.Array:
        """Returns a uniformly distributed integer from 0 to `count - 1`."""
        return self.draw_uniform(0, count).astype(int)

    def draw_choice(self, options: Sequence) -> jax.Array:
        """Returns a uniformly chosen element of `options`: numbers, or arrays of one shape."""
        return jnp.asarray(np.array(options))[self.draw_index(len(options))]
