"""Estimates the frequency band that a signal occupies."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radjax.dsp.spectra import compute_spectrogram, wrap_frequency

# The fraction of the power that defines the occupied band. A larger fraction would include the
# sidelobes of a phase code.
OCCUPIED_POWER_FRACTION = 0.97
# A band ends where its density falls to this fraction of its peak (-28 dB), at any noise level.
_MIN_RELATIVE_DENSITY = 10**-2.8
# A band of greater normalised width is assumed not to cross the Nyquist frequency.
_MAX_WRAPPED_BANDWIDTH = 0.2


class BandSpectrum(NamedTuple):
    """A band and the power spectral density within it. Frequencies are normalised.

    Attributes:
      centre: the centre frequency.
      width: the width of a flat band with the same RMS bandwidth. For a linear modulation this is
        the symbol rate.
      offsets: `[bins]` ascending frequencies, relative to `centre`.
      density: `[bins]` signal density at `offsets` without spectral lines, relative to the noise
        density.
    """

    centre: float
    width: float
    offsets: np.ndarray
    density: np.ndarray


def find_occupied_band(power: np.ndarray, power_fraction: float, *, wraps: bool) -> np.ndarray:
    """Returns the lower and upper edge `[2]`, in fractional bins, of the occupied band.

    Args:
      power: `[bins]` power spectrum.
      power_fraction: the fraction of the total power that lies between the edges.
      wraps: whether the spectrum is circular. A narrow band may then cross its ends, in which case
        the upper edge lies beyond the last bin.
    """
    cumulative_power = np.concatenate([[0], np.cumsum(power, dtype=np.float64)])
    bins = np.arange(len(cumulative_power))
    edges = np.interp(
        np.array([1 - power_fraction, 1 + power_fraction]) / 2 * cumulative_power[-1],
        cumulative_power,
        bins,
    )
    if wraps and np.ptp(edges) > (1 - _MAX_WRAPPED_BANDWIDTH) * len(power):
        half = len(power) // 2
        wrapped_edges = (
            find_occupied_band(np.roll(power, -half), power_fraction, wraps=False) + half
        )
        return (
            wrapped_edges if np.ptp(wrapped_edges) < _MAX_WRAPPED_BANDWIDTH * len(power) else edges
        )
    return edges


def find_strongest_band(samples: np.ndarray) -> BandSpectrum | None:
    """Returns the band with the highest Shannon capacity in 1-D IQ `samples`, or None for noise."""
    fft_size = int(np.clip(2 ** round(np.log2(len(samples) / 32)), min(32, len(samples)), 2**14))
    frames = compute_spectrogram(samples, fft_size)
    spectrum = frames.mean(axis=0)
    noise = max(np.quantile(spectrum, 0.35), 1e-7 * spectrum.max(), 1e-100)
    # Rotate the weakest bin to index 0, so that a band across the Nyquist frequency is contiguous.
    first_bin = int(ndimage.uniform_filter1d(spectrum, max(1, fft_size // 8), mode="wrap").argmin())
    spectrum = np.roll(spectrum / noise, -first_bin)
    smoothed = ndimage.median_filter(spectrum, 9 if fft_size > 128 else 3, mode="wrap")
    is_significant = spectrum > max(
        1.5 + 6 / len(frames) ** 0.5, _MIN_RELATIVE_DENSITY * smoothed.max()
    )
    regions, region_count = ndimage.label(
        is_significant | ndimage.binary_closing(is_significant, np.ones(3 + fft_size // 512))
    )
    if not region_count:
        return None
    is_in_band = regions == 1 + np.bincount(regions, np.log1p(spectrum))[1:].argmax()
    frequency = (first_bin + np.arange(fft_size)) / fft_size
    density = np.where(is_in_band, np.maximum(smoothed - 1, 1e-3), 0)
    # The weights saturate, because the edges of a random signal's spectrum vary less than its peak.
    centre = np.average(frequency, weights=density / (density + 0.1 * density.max()))
    rms_bandwidth = np.average((frequency - centre) ** 2, weights=density) ** 0.5
    return BandSpectrum(
        wrap_frequency(float(centre)),
        max(12**0.5 * rms_bandwidth, 1 / fft_size),
        frequency - centre,
        density,
    )
