"""What surrounds a detected signal: the noise density, the DC offset and steady carriers."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from radjax.detection.channel import Band, Segment
from radjax.dsp.box import Box
from radjax.dsp.spectra import make_hann_window

_MIN_BIN_COUNT = 24  # DFT bins from which their median is a usable noise estimate.
_TARGET_BIN_COUNT = 200  # DFT bins that estimate the noise to about 0.6 dB.
_MAX_BIN_COUNT = 1024  # DFT bins beyond which the estimate improves little.
_MIN_FREE_WIDTH = 0.03  # Bandwidth of free bins to use, so that most lie beyond any skirts.
_SEARCH_WIDTHS = 3  # Multiples of that bandwidth, on each side, within which they are sought.
_MAX_SKIRT_WIDTH = 0.003
_MAX_IDLE_LENGTH = 2**13  # Samples of an idle interval that are transformed.
_MAX_NOISE_RATIO = 2  # Ratio of two intervals' powers from which the higher holds a signal.
_BLOCK_LENGTH = 128  # Samples between the phases that measure a carrier's frequency error.


def find_idle_intervals(segment: Segment, boxes: Sequence[Box]) -> list[np.ndarray]:
    """Returns the runs of `segment`'s samples that lie clear of the times of all `boxes`."""
    intervals, position = [], 0
    for box in sorted(boxes):
        guard = int(min(0.05 * box.length, 2000)) + 8
        intervals.append(segment.samples[position : max(box.start - guard - segment.start, 0)])
        position = max(position, box.stop + guard - segment.start)
    return [each for each in (*intervals, segment.samples[position:]) if len(each)]


def select_quiet_parts(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Returns those arrays of powers that hold noise alone, if one of them does."""
    means = [part.mean() if len(part) >= _MIN_BIN_COUNT else math.inf for part in parts]
    return [
        part
        for part, mean in zip(parts, means, strict=True)
        if mean <= _MAX_NOISE_RATIO * min(means)
    ]


def estimate_idle_noise(intervals: list[np.ndarray], box: Box, clear_band: Band) -> float:
    """Returns the noise density about `box`'s band in the two longest idle `intervals`.

    The density is the power that the noise would have over the whole band. It is infinite if the
    intervals are too short to measure it.
    """
    densities = [np.zeros(0)]
    for samples in sorted(intervals, key=len)[-2:]:
        size = scipy.fft.prev_fast_len(min(len(samples), _MAX_IDLE_LENGTH))
        radius = max(box.bandwidth, _TARGET_BIN_COUNT / 2 / size) / 2
        low, high = max(box.centre - radius, clear_band[0]), min(box.centre + radius, clear_band[1])
        spectrum = scipy.fft.fft(samples[:size] * make_hann_window(size))
        densities.append(np.abs(spectrum[np.arange(int(low * size), int(high * size))]) ** 2)
    density = np.concatenate(select_quiet_parts(densities))
    return _estimate_mean(density) if len(density) >= 2 * _MIN_BIN_COUNT else math.inf


def estimate_adjacent_noise(segment: Segment, box: Box, neighbours: Sequence[Box]) -> float:
    """Returns the noise density in the nearest bins to `box` that no signal occupies, if any."""
    size, (lowest, highest) = len(segment.spectrum), segment.whole_band
    free_width = max(2 * box.bandwidth, _MIN_FREE_WIDTH, 2 * _TARGET_BIN_COUNT / size)
    radius = box.bandwidth / 2 + _SEARCH_WIDTHS * free_width
    low, high = max(box.centre - radius, lowest), min(box.centre + radius, highest)
    step = max(int(min(high - low, free_width) * size / _MAX_BIN_COUNT), 1)
    bins = np.arange(int(low * size), int(high * size) + 1, step)
    bands = np.array([each.band for each in (box, *neighbours)])
    # The skirts of a narrow channel are wide in proportion to it.
    guard = np.minimum(0.5 * np.diff(bands), 0.1 * np.diff(bands) + _MAX_SKIRT_WIDTH) + 4 / size
    starts, stops = np.sort(bands + guard * [-1, 1], axis=0).T
    frequency = bins / size
    is_free = np.searchsorted(starts, frequency) == np.searchsorted(stops, frequency)
    bins = bins[is_free] if is_free.sum() >= _MIN_BIN_COUNT else bins
    nearest = bins[np.argsort(abs(bins - box.centre * size))[: int(free_width * size / step)]]
    return _estimate_mean(np.abs(segment.spectrum[nearest]) ** 2) / len(segment.samples)


def subtract_carrier(samples: np.ndarray, frequency: float, smoothing_length: int) -> np.ndarray:
    """Returns `samples` without a carrier near the normalised `frequency`.

    The carrier's complex amplitude is a moving average over `smoothing_length` samples.
    """
    if not frequency:
        return samples - uniform_filter1d(samples, smoothing_length)
    time = np.arange(len(samples))
    baseband = samples * np.exp(-2j * np.pi * frequency * time)
    blocks = np.add.reduceat(baseband, time[::_BLOCK_LENGTH])[:-1]
    frequency += np.angle(np.vdot(blocks[:-1], blocks[1:])) / (2 * np.pi * _BLOCK_LENGTH)
    phasor = np.exp(2j * np.pi * frequency * time).astype(np.complex64)
    carrier = phasor * uniform_filter1d(samples * phasor.conj(), smoothing_length)
    return samples - (carrier if np.iscomplexobj(samples) else 2 * carrier.real)


def _estimate_mean(powers: np.ndarray) -> float:
    """Returns the mean of exponentially distributed `powers` from their median, which is robust."""
    return float(np.partition(powers, len(powers) // 2)[len(powers) // 2]) / math.log(2)
