"""The radar paper's front end: the amplitude spectrum, normalised to a peak of 1."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.frontends.frontend import (
    compute_safe_sqrt,
    compute_squared_magnitude,
    pad_with_zeros,
    require_even_size,
)
from radjax.registry import frontends


@frontends.register("spectrum")
@dataclass(frozen=True)
class Spectrum:
    """Returns the two-sided amplitude spectrum `[batch, size]` of equations 20 to 22."""

    size: int = 32768

    def __post_init__(self) -> None:
        require_even_size(self.size)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.size,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> jax.Array:
        is_complex = jnp.iscomplexobj(signal)
        transform = jnp.fft.fft if is_complex else jnp.fft.rfft
        amplitude = compute_safe_sqrt(
            compute_squared_magnitude(transform(pad_with_zeros(signal, self.size)))
        )
        if not is_complex:
            amplitude = jnp.hstack([amplitude, amplitude[:, -2:0:-1]])
        # Normalisation follows the mirroring because JAX 0.11.2 crashes on a GPU when it scales an
        # array of shape [256, 16385].
        return amplitude / jnp.maximum(amplitude.max(-1, keepdims=True), 1e-30)
