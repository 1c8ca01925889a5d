"""Signals that never stop, told from a noise floor that is coloured or fills little of the band."""

import numpy as np
import scipy.fft
from scipy import ndimage

from radjax.detection.rules.grid import Grid, runs
from radjax.detection.rules.region import Region
from radjax.dsp.band import OCCUPIED_POWER_FRACTION, find_occupied_band
from radjax.dsp.cyclic_prefix import is_gaussian_with_cyclic_prefix

_WIDTHS = (1 / 32, 1 / 8, 1 / 3, 0.95)  # Shares of the band, at which humps are sought in turn.
_PROMINENCE = 4  # A hump's top over the floor beside it: 6 dB.
_SPUR_BINS = 4  # So few bins may be a spur on a passband, and make no wide hump prominent.
_FOOT = 1.5  # A hump ends where it sinks to this, over the floor.
_CHANNEL = 0.2  # A narrower hump away from 0 Hz is no shape that a receiver gives its noise.
_ONE_AXIS = 0.5  # IQ imbalance gives noise less of a line than this.
_TESTED = 2**17  # Samples in which modulation is sought.


def find_steady(
    samples: np.ndarray, grid: Grid, power: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, list[Region]]:
    """Divides the steady `level` of each bin into the noise floor `[bins]` and signals.

    A hump in the level is a signal if it looks like a channel, or if its samples are not like
    Gaussian noise. Otherwise it is the floor, as a receiver's passband is.
    """
    floor, taken = level.copy(), np.zeros(grid.bins, bool)
    for share in _WIDTHS:
        width = max(5, int(share * grid.bins))
        base = ndimage.grey_opening(floor, width, mode="wrap" if grid.is_iq else "mirror")
        for low, high in runs(floor > _FOOT * base):
            hump = slice(low, high)
            prominent = np.count_nonzero(floor[hump] > _PROMINENCE * base[hump])
            may_be_passband = high - low > grid.bins / 2
            if prominent <= (_SPUR_BINS if may_be_passband else 0):
                continue
            body = np.zeros(grid.bins, bool)
            body[hump] = (floor[hump] > floor[hump].max() / 10) & ~taken[hump]
            is_aside = 0 < low <= high < grid.bins and not low <= grid.zero < high
            is_line = share == _WIDTHS[0] and not body[[0, grid.zero, -1]].any()
            is_channel = grid.is_iq and body.mean() < _CHANNEL and is_aside
            is_foot = share == _WIDTHS[1] and body.sum() < taken[hump].sum()  # of a narrower hump
            if is_line or is_channel or is_foot or _is_modulated(samples, grid, power, level, body):
                floor[hump], taken[hump] = base[hump], True

    signals = []
    for low, high in runs(taken):
        excess = (level - floor)[low:high]
        lower, upper = low + find_occupied_band(excess, OCCUPIED_POWER_FRACTION, wraps=False)
        energy = len(power) * float((excess / floor[low:high]).sum())
        signals.append(Region(0, len(power), int(lower), int(np.ceil(upper)), excess.sum(), energy))
    return floor, signals


def _is_modulated(
    samples: np.ndarray, grid: Grid, power: np.ndarray, level: np.ndarray, body: np.ndarray
) -> bool:
    """Whether the bins of `body` have a steadier envelope than noise, or repeat themselves.

    Single carriers show the first. OFDM shows the second, by its cyclic prefix. AM without its
    carrier shows neither, but keeps to one axis.
    """
    count = min(len(samples), _TESTED) // grid.size * grid.size
    spectrum = np.roll(scipy.fft.fft(samples[:count]), grid.zero * count // grid.size)
    low, high = np.flatnonzero(body)[[0, -1]] + (0, 1) if body.any() else (0, 0)
    bins = np.roll(spectrum, count // grid.size // 2).reshape(grid.size, -1)[low:high]
    if bins.size < 256:  # Too few samples to tell.
        return False
    narrow = scipy.fft.ifft((bins * body[low:high, None]).ravel())

    # Pulses on top of the hump are no evidence of what it is.
    totals = ndimage.uniform_filter1d(power[: count // grid.hop, body].sum(axis=1), 3)
    limit = np.quantile(totals, 0.25) * (1.3 + 5 / body.sum() ** 0.5)
    loud = ndimage.maximum_filter1d(totals > limit, 5)
    quiet = ~loud[np.arange(len(narrow)) * len(loud) // len(narrow)]
    if quiet.sum() < 256:
        return False
    narrow = narrow * quiet / np.sqrt(np.mean(abs(narrow[quiet]) ** 2) + 1e-30)
    shape = level[body]
    independent = quiet.sum() * shape.sum() ** 2 / (shape**2).sum() / (high - low)

    # The mean of |x|^4 is 2 for Gaussian noise, with a standard error of 2 / sqrt(n).
    kurtosis, error = np.mean(abs(narrow[quiet]) ** 4), 10 / independent**0.5
    lags = abs(scipy.fft.ifft(abs(scipy.fft.fft(narrow)) ** 2)) / quiet.sum()
    beyond_colour = lags[
        max(int(24 * quiet.sum() / independent), (high - low) // 2) : len(lags) // 2
    ]
    # A weak tone or hum in the noise correlates at all lags, and a prefix at one.
    chance = max(0.03 + 5 / independent**0.5, 4 * np.median(lags))
    # Periodic clicks repeat too, but unlike OFDM they are far from Gaussian.
    repeats = beyond_colour.max(initial=0) > chance and kurtosis < 2.05 + error
    # A prefix of a thirty-second is under that bar, and must show its symbol rate too.
    repeats = repeats or (
        beyond_colour.max(initial=0) > 5 / independent**0.5
        and is_gaussian_with_cyclic_prefix(narrow)
    )
    # The square of circular noise has no line. That of AM or BPSK is little else.
    is_on_one_axis = abs(scipy.fft.fft(narrow**2)).max() / quiet.sum() > _ONE_AXIS + error
    return bool(kurtosis < 1.9 - error or repeats or is_on_one_axis)
