"""Recovers the symbols of labelled radio frames by blind timing and carrier estimation."""

import numpy as np
from scipy import ndimage

from radjax import devices
from radjax.data.dataset import Split

# Frames are pooled, because one frame of 128 samples has too few symbols for a constellation.
_MAX_FRAMES_PER_CLASS = 32
_MAX_SYMBOLS_PER_FRAME = 64  # The carrier phase is assumed to be stable over this many symbols.
_MIN_SYMBOL_RATE = 1 / 40  # The lowest rate searched, in symbols per sample.
# A spectral line counts as present above this fraction of its maximum possible amplitude.
_MIN_COHERENCE = 0.7
# The carrier frequency offsets searched, in cycles per symbol.
_CARRIER_OFFSETS = np.linspace(-0.03, 0.03, 61)


def recover_constellations(split: Split, indices: np.ndarray) -> list[np.ndarray]:
    """Returns an array of complex symbols with unit mean power for each example in `indices`.

    Each array pools the frames of `split` that have the example's class and an SNR within 1 dB of
    it.
    """
    render = devices.compile_data_parallel(lambda _, fetched: split.render(fetched).signal)
    frames_by_class = []
    for index in indices:
        has_similar_snr = np.isclose(split.snr_db, split.snr_db[index], atol=1, equal_nan=True)
        frame_indices = np.flatnonzero(has_similar_snr & (split.label == split.label[index]))[
            :_MAX_FRAMES_PER_CLASS
        ]
        batches = devices.iterate_batch_results(
            lambda batch_indices: render((), split.fetch(batch_indices)), frame_indices
        )
        frames = np.concatenate(list(batches)).astype(complex)
        frames_by_class.append(
            frames / np.sqrt(np.mean(abs(frames) ** 2, 1, keepdims=True) + 1e-300)
        )
    symbol_rate = _estimate_symbol_rate(np.concatenate(frames_by_class))
    return [
        np.concatenate([_recover_symbols(frame, symbol_rate) for frame in frames])
        for frames in frames_by_class
    ]


def _estimate_symbol_rate(frames: np.ndarray) -> float:
    """Returns the symbol rate of `frames`, `[frames, samples]`, in symbols per sample.

    All classes of a data set are assumed to have the same rate. The squared envelope of a linear
    modulation has a spectral line at that rate.
    """
    envelope_spectrum = np.mean(abs(np.fft.rfft(abs(frames) ** 2 - 1)) ** 2, 0)
    rates = np.fft.rfftfreq(frames.shape[1])
    prominence = envelope_spectrum - ndimage.median_filter(envelope_spectrum, 7)
    return float(rates[np.argmax(prominence * (rates >= _MIN_SYMBOL_RATE))]) or 1 / 2


def _recover_symbols(frame: np.ndarray, symbol_rate: float) -> np.ndarray:
    """Returns the symbols of one frame, normalised to unit mean power.

    Timing is from the Oerder-Meyr estimator, and the carrier's frequency and phase are from the
    fourth or eighth power of the symbols. `symbol_rate` is in symbols per sample.
    """
    n = np.arange(len(frame))
    # A Gaussian filter approximates the matched filter.
    frame = ndimage.gaussian_filter1d(frame, 0.25 / symbol_rate)
    timing_offset = (
        -np.angle(np.sum(abs(frame) ** 2 * np.exp(-2j * np.pi * symbol_rate * n))) / (2 * np.pi) % 1
    )
    times = np.arange(timing_offset / symbol_rate, len(frame) - 1, 1 / symbol_rate)[
        :_MAX_SYMBOLS_PER_FRAME
    ]
    symbols = np.interp(times, n, frame)
    derotated = symbols * np.exp(-2j * np.pi * np.outer(_CARRIER_OFFSETS, np.arange(len(symbols))))
    fourth_power_peak, eighth_power_peak = (
        abs(np.exp(1j * m * np.angle(derotated)).sum(1)).max() for m in (4, 8)
    )
    order = 8 if eighth_power_peak > max(fourth_power_peak, _MIN_COHERENCE * len(symbols)) else 4
    power_sums = np.sum(derotated**order, 1)
    best_index = abs(power_sums).argmax()
    symbols = derotated[best_index] * np.exp(-1j * np.angle(-power_sums[best_index]) / order)
    # Rotate a one-dimensional constellation (BPSK, PAM or AM) onto the I axis.
    if abs(squared_sum := np.sum(symbols**2)) > _MIN_COHERENCE * np.sum(abs(symbols) ** 2):
        symbols *= np.exp(-1j * np.angle(squared_sum) / 2)
    return symbols / np.sqrt(np.mean(abs(symbols) ** 2) + 1e-300) if len(symbols) else symbols
