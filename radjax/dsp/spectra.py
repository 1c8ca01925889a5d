"""Spectra, spectrograms, resampling and peak interpolation."""

from functools import lru_cache

import numpy as np
import scipy.fft

# Up to this many samples, an FFT of any length is fast enough without padding.
_MAX_UNPADDED_LENGTH = 4096


@lru_cache(64)
def make_hann_window(size: int) -> np.ndarray:
    """Returns a read-only Hann window `[size]` of unit energy, without the zeros at its ends."""
    window = np.hanning(size + 2)[1:-1].astype(np.float32)
    window /= np.linalg.norm(window)
    window.flags.writeable = False  # The cache returns the same array to every caller.
    return window


def _compute_periodograms(frames: np.ndarray) -> np.ndarray:
    """Returns Hann-windowed power spectra of the last axis, scaled to the power of white noise."""
    spectra = scipy.fft.fft(frames * make_hann_window(frames.shape[-1]))
    return np.abs(spectra).astype(np.float64) ** 2


def compute_spectrogram(
    samples: np.ndarray, fft_size: int, hop: int = 0, max_frames: int = 0
) -> np.ndarray:
    """Returns the periodograms `[frames, fft_size]` of 1-D `samples`, with bins in FFT order.

    For white noise, the expected value of each bin is the noise power per sample.

    Args:
      fft_size: the frame length, in samples.
      hop: the number of samples between frames. 0 means half a frame.
      max_frames: if not 0, at most this many evenly spaced frames are used.
    """
    frames = np.lib.stride_tricks.sliding_window_view(samples, fft_size)[
        :: hop or max(1, fft_size // 2)
    ]
    return _compute_periodograms(subsample_evenly(frames, max_frames) if max_frames else frames)


def compute_analytic_spectrum(samples: np.ndarray) -> np.ndarray:
    """Returns the DFT `[samples]` of 1-D `samples`. If they are real, its negative half is 0."""
    if np.iscomplexobj(samples):
        return scipy.fft.fft(samples)
    return np.pad(scipy.fft.rfft(samples), (0, (len(samples) - 1) // 2))


def pad_to_fast_length(samples: np.ndarray) -> np.ndarray:
    """Returns 1-D `samples`, zero-padded to a fast FFT length if they are long.

    An FFT of prime length is about five times slower.
    """
    if len(samples) <= _MAX_UNPADDED_LENGTH:
        return samples
    return np.pad(samples, (0, scipy.fft.next_fast_len(len(samples)) - len(samples)))


def resample_spectrum(
    spectrum: np.ndarray, length: int, centre: int = 0, gain: np.ndarray | None = None
) -> np.ndarray:
    """Returns `length` IQ samples with the same duration and gain as the signal of `spectrum`.

    Args:
      spectrum: `[bins]` DFT of the signal.
      length: the number of output samples.
      centre: the bin that is shifted to 0 Hz.
      gain: `[length]` frequency response to apply, in the FFT order of the output.
    """
    bin_count = min(length, len(spectrum))
    offsets = np.arange(-(bin_count // 2), (bin_count + 1) // 2)
    bins = np.zeros(length, spectrum.dtype)
    bins[offsets] = spectrum.take(centre + offsets, mode="wrap")
    if gain is not None:
        bins *= gain
    return scipy.fft.ifft(bins, overwrite_x=True) * (length / len(spectrum))


def interpolate_peak_offset(amplitude: np.ndarray, peak: int) -> float:
    """Returns the offset, from -1 to 1 bins, from `peak` to the parabolically interpolated peak.

    Args:
      amplitude: `[bins]` circular spectrum.
      peak: the index of a local maximum.
    """
    before, middle, after = amplitude.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
    return float(np.clip((before - after) / (2 * min(before - 2 * middle + after, -1e-30)), -1, 1))


def wrap_frequency[Frequency: (float, np.ndarray)](frequency: Frequency) -> Frequency:
    """Returns the alias of a normalised `frequency` in the interval [-0.5, 0.5)."""
    return (frequency + 0.5) % 1 - 0.5


def subsample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    """Returns at most `max_count` evenly spaced entries along the first axis of `items`."""
    return items[:: -(-len(items) // max_count)]
