"""Filtering one signal from its neighbours, for every stage after detection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from radjax.dsp.box import Box
from radjax.dsp.spectra import (
    compute_analytic_spectrum,
    pad_to_fast_length,
    resample_spectrum,
    wrap_frequency,
)

type Band = tuple[float, float]  # a lower and an upper normalised frequency


@dataclass(frozen=True)
class ChannelSamples:
    """A channel's samples. Their frequency f was `shift + f / decimation` in the recording."""

    samples: np.ndarray
    noise: float | None  # its power in these samples, where that is known
    centre: float  # of the signal's box, as a normalised frequency of these samples
    bandwidth: float
    shift: float = 0.0
    decimation: float = 1.0
    band_fraction: float = 1.0  # the fraction of the recording's band that these samples keep
    is_from_real: bool = False  # they are IQ samples of a real recording

    @property
    def is_filtered(self) -> bool:
        """Whether they hold less than the recording's whole band."""
        return self.band_fraction < 1 or self.is_from_real

    def restore_rate(self) -> np.ndarray:
        """Returns the channel at the rate and the frequency at which it was recorded."""
        if not self.is_filtered:
            return self.samples
        length = round(len(self.samples) * self.decimation)
        wide = resample_spectrum(scipy.fft.fft(self.samples), length)
        wide *= np.exp(2j * np.pi * self.shift * np.arange(length))
        return 2**0.5 * wide.real if self.is_from_real else wide


@dataclass(frozen=True)
class Segment:
    """Consecutive samples from index `start` of a recording. Their DFT is computed once."""

    samples: np.ndarray
    start: int = 0

    @property
    def whole_band(self) -> Band:
        """The band that the samples hold."""
        return (-0.5 if np.iscomplexobj(self.samples) else 0.0), 0.5

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The DFT of the samples, padded to a fast length. Real ones have no mirror half."""
        return compute_analytic_spectrum(pad_to_fast_length(self.samples))


def extract_channel(segment: Segment, box: Box, band: Band, noise: float | None) -> ChannelSamples:
    """Returns `band` during `box`, shifted to 0 Hz and decimated so that its noise stays white.

    If `band` is the whole band, the samples stay as they were recorded.

    Args:
      noise: the noise density in `band`, as the power that it would have over the whole band.
    """
    first, last = max(box.start - segment.start, 0), box.stop - segment.start
    if band[1] - band[0] >= segment.whole_band[1] - segment.whole_band[0]:
        return ChannelSamples(segment.samples[first:last].copy(), noise, box.centre, box.bandwidth)
    size, is_real = len(segment.spectrum), not np.iscomplexobj(segment.samples)
    low, high = (round(edge * size) for edge in band)
    count = scipy.fft.prev_fast_len(min(max(high - low, 1), size))
    shift, decimation = (low + high) // 2 / size, size / count
    samples = resample_spectrum(segment.spectrum, count, (low + high) // 2)
    offset = min(round(first / decimation), count - 1)
    stop = max(round(min(last, len(segment.samples)) / decimation), offset + 1)
    band_fraction = (1 + is_real) / decimation
    return ChannelSamples(
        samples=samples[offset:stop] * (1 + is_real) ** 0.5,
        noise=None if noise is None else noise * band_fraction,
        centre=wrap_frequency(box.centre - shift) * decimation,
        bandwidth=box.bandwidth * decimation,
        shift=shift,
        decimation=decimation,
        band_fraction=band_fraction,
        is_from_real=is_real,
    )
