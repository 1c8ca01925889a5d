"""A channel of some samples, at its own rate."""

import numpy as np
import scipy.fft

from radjax.detection.rules.detection import Channel
from radjax.dsp.spectra import compute_analytic_spectrum, resample_spectrum


def select(samples: np.ndarray, channel: Channel) -> tuple[np.ndarray, float]:
    """Gives the IQ samples of a channel at its own rate and power, and its centre frequency."""
    low, high = (round(edge * len(samples)) for edge in channel)
    count = scipy.fft.prev_fast_len(max(high - low, 1))
    centre = (low + high) // 2
    narrow = resample_spectrum(compute_analytic_spectrum(samples), count, centre)
    return narrow if np.iscomplexobj(samples) else narrow * 2**0.5, centre / len(samples)
