"""Views of a pulse of any length: a full-band spectrogram, and zoom FFTs of its strongest bands.

The zoomed views measure time in pulse lengths and frequency in cycles per pulse. In those units a
code's image does not depend on its length, sample rate or carrier frequency.
"""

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
from radjax.signals import cycles


@frontends.register("zoom")
class Zoom:
    """Returns a dict with the full-band view "whole" and a zoomed view for each of `close_ups`.

    "whole" is `[batch, frames, bins, channels]`, and a zoomed view has an axis of bands after the
    batch axis. All views hold the fourth root of power, which keeps a code's sidelobes visible.

    Args:
      whole: the arguments of the full-band `Spectrogram`.
      close_ups: the arguments of each `ZoomSpectrogram`, by name.
      widths: the padded lengths in samples. A pulse is padded to the smallest one that fits it.
    """

    def __init__(
        self,
        whole: Mapping[str, Any],
        close_ups: Mapping[str, Mapping[str, Any]],
        widths: tuple[int, ...] = (512, 4096, 32768),
    ) -> None:
        require(
            min(widths, default=0) > 0,
            f"frontend.widths must be non-empty and positive, got {widths}",
        )
        self.widths = tuple(sorted(widths))
        self._whole = Spectrogram(**whole)
        self._close_ups = {
            name: ZoomSpectrogram(**settings) for name, settings in close_ups.items()
        }

    def __call__(self, signal: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        views = jax.vmap(self._compute_views)(signal.astype(jnp.complex64), length)
        return {
            name: compute_safe_sqrt(compute_safe_sqrt(image)) - 0.5 for name, image in views.items()
        }

    def _compute_views(self, x: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        x = scale_to_unit_power(x, length)
        # A real pulse's negative frequencies are zeroed, or they would appear as a second
        # component.
        is_iq = jnp.any(x.imag != 0)
        k = jnp.arange(len(x))
        bins = jnp.where(is_iq | (2 * k <= length), compute_bluestein_dft(x, length), 0)
        is_positive = jnp.arange(self._whole.size)[:, None] >= self._whole.size // 2
        whole = jnp.where(is_iq | is_positive, self._whole(x, length), 0)
        return {"whole": whole} | {
            name: zoom(bins, length) for name, zoom in self._close_ups.items()
        }


class ZoomSpectrogram:
    """Spectrograms of a pulse's strongest bands, each shifted to baseband and resampled.

    Args:
      span: the width of each band, in cycles per pulse.
      places: the number of bands.
      **spectrogram: the arguments of the `Spectrogram` of each band.
    """

    def __init__(self, *, span: int, places: int, **spectrogram: Any) -> None:
        self._span, self._band_count = span, places
        self._spectrogram = Spectrogram(**spectrogram)

    def __call__(self, bins: jax.Array, length: jax.Array) -> jax.Array:
        """Returns power `[bands, frames, bins, channels]` from the `length`-point DFT `bins`."""
        offset = jnp.fft.ifftshift(jnp.arange(self._span) - self._span // 2)
        is_in_range = (-length <= 2 * offset) & (2 * offset < length)
        centres, is_found = find_strongest_bands(
            compute_squared_magnitude(bins), length, self._span // 4, self._band_count
        )
        band = bins[(centres[:, None] + offset) % length] * (is_in_range & is_found[:, None])
        baseband = jnp.fft.ifft(band) * (self._span / length)
        return jax.vmap(self._spectrogram, (0, None))(baseband, jnp.int32(self._span))


def compute_bluestein_dft(x: jax.Array, length: jax.Array) -> jax.Array:
    """Returns the `length`-point DFT of `x[:length]`, zero-padded to `len(x)`.

    Bluestein's algorithm keeps the array shapes static although `length` is traced.
    """
    n = jnp.arange(len(x))
    chirp = cycles.cis(-(n * n % (2 * length)) / (2 * length))
    kernel = jnp.hstack([chirp, 0, chirp[:0:-1]]).conj()
    convolved = jnp.fft.ifft(jnp.fft.fft(x * chirp, 2 * len(x)) * jnp.fft.fft(kernel))
    return jnp.where(n < length, chirp * convolved[: len(x)], 0)


def find_strongest_bands(
    energy: jax.Array, length: jax.Array, radius: int, band_count: int
) -> tuple[jax.Array, jax.Array]:
    """Returns the centre bins `[band_count]` of the strongest bands, and whether each was found.

    `energy` is a power spectrum whose bin indices wrap at `length`. Each band is `radius` bins
    wide. After a band is selected, the bins within `radius` of its centre are excluded from the
    search.
    """
    k = jnp.arange(len(energy))
    blocks = jnp.pad(energy, (0, -len(k) % (radius // 2))).reshape(-1, radius // 2)
    centres, is_found = [], []
    for _ in range(band_count):
        # Start between the strongest two adjacent blocks, then move to the local energy centroid.
        totals = blocks.sum(-1)
        centre = (jnp.argmax(totals + jnp.append(totals[1:], 0)) + 1) * (radius // 2)
        offsets = jnp.arange(-radius, radius)
        is_in_range = (-length <= 2 * offsets) & (2 * offsets < length)
        for _ in range(2):
            weight = blocks.ravel()[(centre + offsets) % length] * is_in_range
            centre += jnp.round((weight * offsets).sum() / (weight.sum() + 1e-30)).astype(int)
        centres.append(centre % length)
        is_found.append(totals.sum() > 0)
        distance = abs(jnp.arange(blocks.size).reshape(blocks.shape) - centres[-1])
        blocks = jnp.where(jnp.minimum(distance, length - distance) <= radius, 0, blocks)
    return jnp.stack(centres), jnp.stack(is_found)
