"""The scan period of an emitter's antenna, from the levels of its pulses."""

import numpy as np
import scipy.fft

from radjax.dsp.spectra import interpolate_peak_offset

_MIN_PULSE_COUNT = 24
_MIN_SMOOTHNESS = 0.5  # correlation of consecutive levels; a beam spans several pulses
_MIN_CORRELATION = 0.75  # of the levels with themselves, one period later
_PEAK_TOLERANCE = 0.9  # of the highest correlation, from which a shorter period is preferred
_MIN_GAP = 12  # median intervals without a pulse, from which the beam points elsewhere
_MAX_GRID_SIZE = 2**17


def estimate_scan_period(times: np.ndarray, levels: np.ndarray) -> float | None:
    """Returns the period of the levels in the unit of `times`, or None if they show none.

    The pulses must span at least two periods. The period is the first high peak of the levels'
    autocorrelation, in which a gap counts as the lowest level.

    Args:
      times: `[pulses]` arrival times.
      levels: `[pulses]` amplitudes, linear or in dB, and NaN where missing.
    """
    order = np.argsort(times[is_known := np.isfinite(levels)])
    times, levels = times[is_known][order], levels[is_known][order]
    if len(times) < _MIN_PULSE_COUNT or not (interval := np.median(np.diff(times))):
        return None
    centred = levels - levels.mean()
    if centred[1:] @ centred[:-1] <= _MIN_SMOOTHNESS * centred @ centred:
        return None
    size = round(min(np.ptp(times) / interval + 1, _MAX_GRID_SIZE))
    grid, step = np.linspace(times[0], times[-1], size, retstep=True)
    gaps = np.diff(times)[np.searchsorted(times, grid).clip(1, len(times) - 1) - 1]
    series = np.where(gaps > _MIN_GAP * interval, levels.min(), np.interp(grid, times, levels))
    correlation = _compute_autocorrelation(series - series.mean())[: size // 2 + 3]

    is_peak = np.r_[False, np.diff(np.sign(np.diff(correlation))) < 0, False]
    is_peak &= np.cumsum(correlation < 0) > 0  # The main lobe ends at the first zero crossing.
    threshold = max(_MIN_CORRELATION, _PEAK_TOLERANCE * correlation[is_peak].max(initial=0))
    if not (lags := np.flatnonzero(is_peak & (correlation >= threshold))).size:
        return None
    lobe = lags[lags < 1.5 * lags[0]]
    lag = int(lobe[correlation[lobe].argmax()])
    return float((lag + interpolate_peak_offset(correlation, lag)) * step)


def _compute_autocorrelation(series: np.ndarray) -> np.ndarray:
    """Returns the correlation at each lag, normalised by the energy of the overlapping parts."""
    size = scipy.fft.next_fast_len(2 * len(series), real=True)
    products = scipy.fft.irfft(abs(scipy.fft.rfft(series, size)) ** 2, size)[: len(series)]
    energies = np.cumsum(series**2)[::-1] * np.cumsum(series[::-1] ** 2)[::-1]
    return products / np.sqrt(energies + 1e-300)
