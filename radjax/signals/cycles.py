"""Phase arithmetic in cycles, which stays accurate in float32 for pulses of any length."""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# The Taylor coefficients of sin(2 pi x). Six reach float32 precision for |x| <= 1/4.
_SINE_COEFFICIENTS = [
    (-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(6)
]


@jax.custom_jvp
def tone(frequency: ArrayLike, n: jax.Array) -> jax.Array:
    """Returns the phase `frequency * n` modulo one cycle, from a wrapping 32-bit accumulator.

    Args:
      frequency: the normalised frequency, which is broadcast against `n`.
      n: int32 sample indices, of any shape.
    """
    increment = 2 * (jnp.asarray(frequency) * 2.0**31).astype(jnp.int32)
    return (increment * n) * 2.0**-32


@tone.defjvp
def _compute_tone_phase_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    """Returns the phase and its tangent with respect to the frequency.

    Fitting a frequency needs this rule, because the integer accumulator is not differentiable.
    """
    return tone(*primals), tangents[0] * primals[1]


def sin(cycles: jax.Array) -> jax.Array:
    """Returns sin(2 pi cycles) from a polynomial, which vectorises on a CPU, unlike `jnp.sin`."""
    x = cycles - jnp.round(cycles)
    x = jnp.where(abs(x) > 0.25, jnp.copysign(0.5, x) - x, x)
    series = jnp.zeros_like(x)
    for coefficient in reversed(_SINE_COEFFICIENTS):
        series = series * (x * x) + coefficient
    return series * x


def cos(cycles: jax.Array) -> jax.Array:
    """Returns cos(2 pi cycles), elementwise."""
    return sin(cycles - jnp.round(cycles) + 0.25)


def cis(cycles: jax.Array) -> jax.Array:
    """Returns the unit phasor exp(2 pi i cycles), elementwise."""
    return jax.lax.complex(cos(cycles), sin(cycles))
