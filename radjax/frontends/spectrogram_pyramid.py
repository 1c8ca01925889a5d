"""Four spectrograms of one window, from 32 to 16,384 bins, as a detector's input.

No single resolution shows both a pulse of 16 samples and a channel that is a thousandth of the
band wide. Each spectrogram is divided into tokens of 8 frames by 8 bins.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from radjax import devices
from radjax.errors import require
from radjax.frontends.frontend import compute_squared_magnitude, pad_with_zeros, scale_to_unit_power
from radjax.registry import frontends

FFT_SIZES = (32, 256, 2048, 16384)
TOKEN_SIZE = 8  # frames and bins in a token, and the ratio between consecutive FFT sizes
_MAX_TOKEN_LENGTH = TOKEN_SIZE * FFT_SIZES[-1]  # samples
_MIN_POWER = 1e-6  # relative to the window's mean power, which limits the dynamic range to 60 dB
_FLOOR_QUANTILES = np.array([0.25, 0.7])  # of the token levels; the second is above a stopband
_CLIPPING_LEVEL = 0.97  # of the largest I or Q value
_CEPSTRUM_OCTAVES = 2 ** np.arange(4, 14)  # edges of lag ranges, in samples


class PyramidFeatures(NamedTuple):
    """The front end's output. Each list has an array for each of `FFT_SIZES`."""

    textures: list[jax.Array]  # [batch, time, frequency, 64]: log power relative to the token's
    levels: list[jax.Array]  # [batch, time, frequency, 16]: contrasts and position of each token
    statistics: jax.Array  # [batch, 16]: of the whole window


@frontends.register("spectrogram_pyramid")
@dataclass(frozen=True)
class SpectrogramPyramid:
    """Computes `PyramidFeatures` of IQ windows of up to `size` samples."""

    size: int = 2**18

    def __post_init__(self) -> None:
        require(
            self.size > 0 and self.size % _MAX_TOKEN_LENGTH == 0,
            f"frontend.size must be a positive multiple of {_MAX_TOKEN_LENGTH}, got {self.size}",
        )

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.size,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> PyramidFeatures:
        if signal.shape[-1] < self.size:
            signal = pad_with_zeros(signal, self.size)
        return devices.map_examples(_compute_features, signal.astype(jnp.complex64), length)


def _compute_features(samples: jax.Array, length: jax.Array) -> PyramidFeatures:
    """Returns the features of one window `[size]` that is zero from index `length`."""
    is_valid = jnp.arange(len(samples)) < length
    clipped_fraction = _measure_clipping(samples)
    samples = scale_to_unit_power(jnp.where(is_valid, samples - samples.sum() / length, 0), length)
    envelope = compute_squared_magnitude(samples).reshape(len(clipped_fraction), -1)
    moments = jnp.stack([envelope.mean(1), (envelope**2).mean(1), clipped_fraction], -1)

    spectrograms = [_compute_spectrogram(samples, size) for size in FFT_SIZES]
    means = [cells.mean((1, 3)) for cells in spectrograms]
    valid_fractions = [
        (length * len(mean) / len(samples) - jnp.arange(len(mean))).clip(0, 1)[:, None]
        for mean in means
    ]
    means = [mean / valid.clip(1e-3) for mean, valid in zip(means, valid_fractions, strict=True)]
    floors = _estimate_floors(means[1], valid_fractions[1])

    textures, levels = [], []
    for cells, mean, valid in zip(spectrograms, means, valid_fractions, strict=True):
        # The offset keeps the nulls of noise from dominating the logarithm.
        offset = 0.5 * jnp.minimum(floors[0] / mean, 1)
        ratio = cells.swapaxes(1, 2).reshape(*mean.shape, -1) * (1 / mean)[..., None]
        is_present = (valid > 0)[..., None]
        textures.append(jnp.where(is_present, 0.7 * jnp.log(ratio + offset[..., None]), 0))
        levels.append(jnp.where(is_present, _compute_levels(mean, valid, floors, moments), 0))

    kurtosis = moments[:, 1].mean() * len(samples) / length
    statistics = [
        jnp.log(kurtosis + 1e-3).clip(max=3),
        jnp.tanh(4 * (kurtosis - 2)),
        jnp.log(length / len(samples)) / 3,
        jnp.log(floors) / 5,
        jnp.log(clipped_fraction.sum() * envelope.shape[1] + 1) / 5,
        (length < len(samples)).astype(jnp.float32),
        _measure_cepstral_peaks(spectrograms[-1].sum((0, 1)).ravel()),
    ]
    return PyramidFeatures(textures, levels, jnp.hstack(statistics))


def _compute_spectrogram(samples: jax.Array, fft_size: int) -> jax.Array:
    """Returns power `[time, 8, frequency, 8]`, centred on 0 Hz, with white noise at its power.

    Each frame is the mean of two Hann periodograms, half of `fft_size` apart.
    """
    index = np.arange(fft_size)
    window = np.sin(np.pi * (index + 0.5) / fft_size) ** 2 * (-1.0) ** index
    window = (window / np.sqrt(2 * np.sum(window**2))).astype(np.float32)
    padded = jnp.pad(samples, fft_size // 4)
    frames = (padded[i : i + len(samples)].reshape(-1, fft_size) for i in (0, fft_size // 2))
    cells = sum(
        compute_squared_magnitude(jnp.fft.fft(each * window)) for each in frames
    ) + jnp.float32(_MIN_POWER)
    return cells.reshape(-1, TOKEN_SIZE, fft_size // TOKEN_SIZE, TOKEN_SIZE)


def _estimate_floors(mean: jax.Array, valid: jax.Array) -> jax.Array:
    """Returns the `_FLOOR_QUANTILES` of the powers `[time, frequency]` of the valid tokens."""
    ranked = jnp.sort(jnp.where(valid > 0, mean, jnp.inf).ravel())
    return ranked[(_FLOOR_QUANTILES * (valid > 0).sum() * mean.shape[1]).astype(int)]


def _compute_levels(
    mean: jax.Array, valid: jax.Array, floors: jax.Array, moments: jax.Array
) -> jax.Array:
    """Returns `[time, frequency, 16]` from the tokens' mean powers `[time, frequency]`."""
    level = jnp.log(mean)
    contrasts = [
        level - jnp.log(floors[0]),
        level - jnp.log(floors[1]),
        level - (level * valid).sum(0) / valid.sum(),  # is 0 for a steady signal
        level - level.mean(1, keepdims=True),  # is 0 for a step in gain
    ]
    second, fourth, clipped = moments.reshape(len(level), -1, 3).mean(1).T[..., None]
    frequency = (np.arange(level.shape[1], dtype=np.float32) + 0.5) / level.shape[1] - 0.5
    channels: list[ArrayLike] = [
        *(contrast / 2.5 for contrast in contrasts),
        *(1.5 * jnp.tanh(contrast) for contrast in contrasts),
        (level - level.max(1, keepdims=True)) / 4,  # is low for a harmonic
        (level - level[:, ::-1]) / 3,  # is low for an IQ image
        jnp.log((fourth * valid + 1e-12) / (second**2 + 1e-12)).clip(0, 3),
        2 * jnp.sqrt(clipped),
        3 * frequency,
        4 * abs(frequency) - 1,
        2.0 * (abs(frequency) < 1 / level.shape[1]),
        valid,
    ]
    return jnp.stack([jnp.broadcast_to(channel, level.shape) for channel in channels], -1)


def _measure_clipping(samples: jax.Array) -> jax.Array:
    """Returns the fraction of samples at full scale, for each of the shortest tokens."""
    magnitude = jnp.maximum(abs(samples.real), abs(samples.imag))
    is_clipped = magnitude > _CLIPPING_LEVEL * magnitude.max()
    return is_clipped.reshape(-1, TOKEN_SIZE * FFT_SIZES[0]).mean(1, dtype=jnp.float32)


def _measure_cepstral_peaks(spectrum: jax.Array) -> jax.Array:
    """Returns the log peak-to-mean ratio of the cepstrum in each octave of lags.

    A cyclic prefix or an echo gives a peak, which a receiver's filtered noise lacks.
    """
    cepstrum = compute_squared_magnitude(jnp.fft.rfft(jnp.log(spectrum))) + 1e-6
    octaves = [cepstrum[low:high] for low, high in pairwise(_CEPSTRUM_OCTAVES)]
    return jnp.log(jnp.stack([octave.max() / octave.mean() for octave in octaves])) - 1.5
