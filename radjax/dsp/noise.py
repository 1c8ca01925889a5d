"""Noise statistics of samples that contain a signal throughout."""

import numpy as np

from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.spectra import compute_spectrogram

# The number of spectrogram frames that gives the noise power to a few tenths of a decibel.
_MAX_FRAME_COUNT = 64


def estimate_noise_from_spectrogram(samples: np.ndarray) -> float:
    """Returns the noise power per sample of 1-D real or IQ `samples`.

    It is estimated from the spectrogram cells that the signal does not occupy.
    """
    fft_size = min(len(samples), 2 ** round(np.log2(2 * len(samples) ** 0.5)))
    scaled = scale_to_unit_peak(samples).astype("F" if np.iscomplexobj(samples) else "f")
    cells = np.sort(compute_spectrogram(scaled, fft_size, max_frames=_MAX_FRAME_COUNT), axis=None)
    # Noise cells are exponentially distributed, so those below 3 times the mean average 0.843 times
    # the mean.
    noise_power, cumulative_power = cells[len(cells) // 2], np.cumsum(cells)
    for _ in range(6):
        count = max(1, int(np.searchsorted(cells, 3 * noise_power)))
        noise_power = cumulative_power[count - 1] / count / 0.843
    return float(noise_power) * float(np.abs(samples).max()) ** 2


def compute_kurtosis(samples: np.ndarray) -> float:
    """Returns E|z|^4 / (E|z|^2)^2 of 1-D `samples` less their mean. It is 2 for IQ noise."""
    power = abs(samples - samples.mean()).astype(float) ** 2
    return float(np.mean(power**2) / (power.mean() ** 2 + 1e-300))
