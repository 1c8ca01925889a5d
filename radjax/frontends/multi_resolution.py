"""Several views of a weak pulse, each of which integrates one type of waveform coherently."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.frontends.frontend import (
    compute_safe_sqrt,
    compute_squared_magnitude,
    scale_to_unit_power,
)
from radjax.frontends.spectrogram import Spectrogram
from radjax.registry import frontends


@frontends.register("multi_resolution")
class MultiResolution:
    """Returns a dict of the whole pulse's "spectrum" and the spectrograms named in `views`.

    Each view holds amplitudes `[batch, frames, bins, channels]`, standardised so that white noise
    with the pulse's power has a mean of 0 and a variance of 1.

    Args:
      views: the arguments of each `Spectrogram`, by name.
      size: the maximum pulse length in samples, which is also the FFT size of "spectrum".
      without: the names of the views to omit.
    """

    def __init__(
        self,
        views: Mapping[str, Mapping[str, Any]],
        size: int = 32768,
        without: tuple[str, ...] = (),
    ) -> None:
        self.widths = (size,)
        views_by_name = {name: Spectrogram(**view) for name, view in views.items()}
        names = ("spectrum", *views)
        require(
            set(without) < set(names),
            f"frontend.without must name some, not all, of {', '.join(names)}, got {without}",
        )
        self._views = {
            name: view
            for name, view in ({"spectrum": self._compute_spectrum} | views_by_name).items()
            if name not in without
        }

    def __call__(self, signal: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        signal = jax.vmap(scale_to_unit_power)(signal, length)
        return {
            name: _standardize_amplitude(jax.vmap(view)(signal, length))
            for name, view in self._views.items()
        }

    def _compute_spectrum(self, x: jax.Array, length: jax.Array) -> jax.Array:
        if jnp.iscomplexobj(x):
            bins = jnp.fft.fftshift(compute_squared_magnitude(jnp.fft.fft(x, self.widths[0])))
        else:
            bins = compute_squared_magnitude(jnp.fft.rfft(x, self.widths[0]))[1:]
        return bins[None, :, None] / length


def _standardize_amplitude(image: jax.Array) -> jax.Array:
    """Returns the amplitudes of the power `image`, standardised for unit-power noise.

    The amplitude of that noise is Rayleigh, with mean sqrt(pi / 4) and variance 1 - pi / 4.
    """
    return (compute_safe_sqrt(image) - (jnp.pi / 4) ** 0.5) / (1 - jnp.pi / 4) ** 0.5
