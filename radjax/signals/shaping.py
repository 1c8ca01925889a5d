"""Pulse-shaping functions in closed form.

Each is elementwise in `t`, the time in symbols from the centre of the pulse.
"""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.signals import cycles

# The number of symbols before the first sample and after the last whose pulses are included.
_MARGIN_SYMBOLS = 4


def compute_symbol_lags(t: jax.Array, symbol_count: int) -> jax.Array:
    """Returns the time from each symbol to each of the `[samples]` times `t`, in symbols.

    The shape is `[symbol_count + 2 * _MARGIN_SYMBOLS + 1, samples]`.
    """
    return t - jnp.arange(-_MARGIN_SYMBOLS, symbol_count + _MARGIN_SYMBOLS + 1)[:, None]


def compute_root_raised_cosine(t: jax.Array, rolloff: ArrayLike) -> jax.Array:
    """Returns the root-raised-cosine pulse of unit energy, for a `rolloff` from 0 to 1.

    It is computed as a sum of sinc functions, because the usual quotient has points of 0/0.
    """
    transition_terms = cycles.cos(t / 2 + 1 / 8) * _compute_sinc(rolloff * t + 1 / 4)
    transition_terms += cycles.cos(t / 2 - 1 / 8) * _compute_sinc(rolloff * t - 1 / 4)
    return (1 - rolloff) * _compute_sinc((1 - rolloff) * t) + rolloff * transition_terms


def compute_raised_cosine(t: jax.Array, rolloff: ArrayLike) -> jax.Array:
    """Returns the raised-cosine pulse, which is 1 at t = 0 and 0 at every other integer."""
    return (
        _compute_sinc(t)
        * jnp.pi
        / 4
        * (_compute_sinc(rolloff * t + 1 / 2) + _compute_sinc(rolloff * t - 1 / 2))
    )


def compute_rectangular_pulse(t: jax.Array) -> jax.Array:
    """Returns 1 for -0.5 <= t < 0.5, and 0 elsewhere."""
    return ((t >= -0.5) & (t < 0.5)).astype(t.dtype)


def compute_phase_ramp(t: jax.Array) -> jax.Array:
    """Returns the integral of the rectangular pulse, which rises from 0 to 1 during the symbol."""
    return (t + 0.5).clip(0, 1)


def compute_gaussian_phase_ramp(t: jax.Array, bt: ArrayLike) -> jax.Array:
    """Returns the phase ramp after a Gaussian filter with the bandwidth-time product `bt`.

    The filter's 3 dB frequency is `bt` times the symbol rate.
    """
    # The scale is sqrt(2) times the standard deviation of the filter's impulse response.
    scale = math.sqrt(math.log(2) / 2) / (math.pi * bt)

    def compute_smoothed_abs(x: jax.Array) -> jax.Array:
        z = x / scale
        return x * jax.lax.erf(z) + scale / math.sqrt(math.pi) * jnp.exp(-(z**2).clip(max=50))

    return (1 + compute_smoothed_abs(t + 0.5) - compute_smoothed_abs(t - 0.5)) / 2


def _compute_sinc(x: jax.Array) -> jax.Array:
    x = jnp.where(x == 0, 1e-12, x)
    return cycles.sin(x / 2) / (jnp.pi * x)
