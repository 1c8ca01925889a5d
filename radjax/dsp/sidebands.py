"""Separates the sidebands of a carrier from noise and adjacent signals by their symmetry.

With the carrier at 0 Hz and zero phase, X(f) X(-f) is positive for AM sidebands and negative for FM
sidebands. For other signals its sign is random, so its sum reveals sidebands far below the noise.
The sums are taken over subbands whose edges are spaced geometrically from the carrier.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from radjax.dsp.spectra import make_hann_window, subsample_evenly

# The maximum total number of samples in the analysed frames.
_MAX_SAMPLE_COUNT = 2**18
# The number of bins on each side of the carrier into which the window leaks its power.
_LEAKAGE_BINS = 3
# The ratio of the upper to the lower edge of a subband, as offsets from the carrier.
_SUBBAND_EDGE_RATIO = 1.5
# The contribution of a product X(f) X(-f) saturates at this multiple of the median magnitude.
_SOFT_LIMIT = 8
# The detection threshold in standard errors. It allows for the correlation of adjacent bins under a
# Hann window.
_THRESHOLD_DEVIATIONS = 5.0
# The minimum sideband power relative to the carrier. Less is phase noise or mains hum.
_MIN_SIDEBAND_POWER = 0.002
# Sidebands that occupy fewer subbands are treated as tones.
_MIN_BROADBAND_SUBBANDS = 3
# The minimum power of tonal sidebands relative to the carrier. Less is a pair of spurs.
_MIN_TONE_POWER = 0.02
# A subband with a smaller fraction of the sideband power does not count as occupied.
_MIN_SUBBAND_FRACTION = 0.01
# The maximum sideband power relative to the carrier. With more, the line is a residue of another
# signal.
_MAX_SIDEBAND_POWER = 10
# The maximum ratio of the two sidebands' power difference to their product. An IQ image exceeds it.
_MAX_ASYMMETRY = 4
# A frame is skipped if its carrier has less than this fraction of the median carrier power.
_MIN_CARRIER_POWER = 0.3
# The equivalent noise bandwidth of a Hann window, in bins.
_HANN_NOISE_BANDWIDTH = 1.5


class Sidebands(NamedTuple):
    """The power spectrum of a carrier's sidebands.

    Attributes:
      offsets: `[bins]` normalised frequency offsets from the carrier to the outer edge of each bin.
      shares: `[bins]` sideband power in each bin, relative to the carrier's power.
    """

    offsets: np.ndarray
    relative_powers: np.ndarray

    def find_occupied_offset(self, power_fraction: float) -> float:
        """Returns the normalised offset within which `power_fraction` of the sideband power lies.

        Returns 0 if there are no sidebands.
        """
        cumulative = np.cumsum(self.relative_powers)
        return (
            float(self.offsets[np.argmax(cumulative >= power_fraction * cumulative[-1])])
            if len(cumulative)
            else 0.0
        )


def compute_carrier_spectra(
    samples: np.ndarray, carrier: float, fft_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the start indices `[frames]` and spectra `[frames, fft_size]` of spaced frames.

    In each spectrum the carrier is in bin 0, with zero phase.

    Args:
      samples: `[samples]`, real or IQ.
      carrier: the normalised carrier frequency.
      fft_size: the frame length, in samples.
    """
    starts = subsample_evenly(
        np.arange(0, len(samples) - fft_size + 1, fft_size), max(1, _MAX_SAMPLE_COUNT // fft_size)
    )
    frames = np.lib.stride_tricks.sliding_window_view(samples, fft_size)[starts]
    window = make_hann_window(fft_size) * np.exp(-2j * np.pi * carrier * np.arange(fft_size))
    spectra = scipy.fft.fft(frames * window.astype(np.complex64))
    # Remove the mirror image, which lies below 0 Hz and above the Nyquist frequency.
    if not np.iscomplexobj(samples):
        spectra *= abs(scipy.fft.fftfreq(fft_size)) <= min(carrier, 0.5 - carrier)
    return starts, spectra * np.exp(-1j * np.angle(spectra[:, :1]))


def find_sidebands(spectra: np.ndarray) -> Sidebands:
    """Returns the significant sidebands in `spectra` `[frames, fft_size]` about a carrier."""
    fft_size, carrier_power = spectra.shape[1], abs(spectra[:, 0]) ** 2
    # Exclude the frames in which the carrier starts or stops, because transients are also
    # symmetric.
    is_steady = ndimage.binary_erosion(
        carrier_power > _MIN_CARRIER_POWER * np.median(carrier_power)
    )
    if not is_steady.any():
        return Sidebands(np.zeros(0), np.zeros(0))
    bins = np.arange(_LEAKAGE_BINS, fft_size // 2)
    subbands = (np.log(bins / _LEAKAGE_BINS) / np.log(_SUBBAND_EDGE_RATIO)).astype(int)
    upper, lower = (spectra[np.ix_(is_steady, side)] for side in (bins, -bins))
    products = upper * lower
    # Limit each product, because a few strong cells would dominate the variance and reduce the
    # significance.
    soft_signs = products.real / (abs(products) + _SOFT_LIMIT * np.median(abs(products)) + 1e-30)
    product_sum, soft_signs, variance, upper_power, lower_power = (
        np.bincount(subbands, values.sum(0, dtype=float))
        for values in (products.real, soft_signs, soft_signs**2, abs(upper) ** 2, abs(lower) ** 2)
    )
    is_significant = soft_signs**2 > _THRESHOLD_DEVIATIONS**2 * variance
    is_significant &= abs(upper_power - lower_power) < _MAX_ASYMMETRY * abs(product_sum)
    relative_power = 2 * abs(product_sum) / (_HANN_NOISE_BANDWIDTH * carrier_power[is_steady].sum())
    significant_power = relative_power[is_significant]
    is_broadband = (
        np.sum(significant_power > _MIN_SUBBAND_FRACTION * significant_power.sum())
        >= _MIN_BROADBAND_SUBBANDS
    )
    is_significant &= (
        (_MIN_SIDEBAND_POWER if is_broadband else _MIN_TONE_POWER)
        < significant_power.sum()
        < _MAX_SIDEBAND_POWER
    )
    is_sideband = is_significant[subbands]
    bin_power = (
        products.real.sum(0)[is_sideband]
        / product_sum[subbands[is_sideband]]
        * relative_power[subbands[is_sideband]]
    )
    return Sidebands((bins[is_sideband] + 1) / fft_size, bin_power)


def compute_symmetric_fraction(spectra: np.ndarray, low: float, high: float) -> float:
    """Returns the fraction of the power in a range of offsets that is symmetric about the carrier.

    Args:
      spectra: `[frames, fft_size]`, from `compute_carrier_spectra`.
      low: the smallest normalised offset from the carrier.
      high: the largest normalised offset from the carrier.
    """
    fft_size = spectra.shape[1]
    bins = np.arange(
        max(_LEAKAGE_BINS, int(low * fft_size)), min(int(high * fft_size) + 2, fft_size // 2)
    )
    upper, lower = spectra[:, bins], spectra[:, -bins]
    mirrored = 2 * abs((upper * lower).real.sum(0)).sum()
    return float(mirrored / (np.sum(abs(upper) ** 2 + abs(lower) ** 2) + 1e-30))
