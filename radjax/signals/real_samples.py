"""Conversion between real samples and the IQ samples, at half the rate, that hold the same band.

The real band from 0 to 0.5 becomes the IQ band from -0.5 to 0.5, so a normalised frequency f of
the IQ samples is `(f + 0.5) / 2` in the real ones.
"""

import jax
import jax.numpy as jnp


def convert_to_iq(real: jax.Array) -> jax.Array:
    """Returns `[n]` IQ samples for `[2 n]` real ones, with an even n. The mean is removed."""
    spectrum = jnp.fft.rfft(real, norm="ortho")[:-1].at[0].set(0)
    return jnp.fft.ifft(jnp.fft.ifftshift(spectrum), norm="ortho")


def convert_to_real(spectrum: jax.Array) -> jax.Array:
    """Returns `[2 n]` real samples for the orthonormal DFT `[n]` of IQ samples."""
    return jnp.fft.irfft(jnp.fft.fftshift(spectrum), 2 * len(spectrum), norm="ortho")
