"""Which plain pulses are the symbols of a packet, and which are a radar's."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft

from radjax.dsp.box import Box
from radjax.dsp.spectra import subsample_evenly, wrap_frequency

_LEAST_PULSES = 6
_LONGEST_GAP = 25  # In pulse widths. Remote controls pause for less, and most radars for more.
_LEVEL_RATIO = 10  # The most by which the powers of a packet's neighbouring pulses differ.
_GRID_STEP = 1.3  # The least ratio between two lengths on a grid of symbols.
_SWITCHING = 0.15  # The least share of a packet's lengths that differ from the one before.
_RADAR_DUTY = 0.3  # Keying that returns to zero fills more of a symbol.
_LONGEST_STAGGER = 8  # Intervals in the cycle of a radar.
_TIMING_ERROR = 0.1  # Of a length that is measured.
_MOST_LOST, _JITTER = 0.2, 0.15  # Of a radar's pulses, and of its interval.
_TESTED, _PERIODIC = 200, 0.92  # Pulses, and the share of them that keep to a radar's periods.
_PLAIN_CYCLES = 4  # The band of a plain pulse in cycles a pulse, with its oscillator's pulling.


def trains(boxes: Sequence[Box], powers: Sequence[float]) -> Iterator[list[int]]:
    """Yields the indices of pulses that follow one another closely in one band, at one level."""
    running: list[list[int]] = []
    for index in sorted(range(len(boxes)), key=lambda index: boxes[index].start):
        box, still, own = boxes[index], [], None
        for train in running:
            last, width = boxes[train[-1]], min(boxes[i].length for i in train[-8:])
            if box.start - last.stop > _LONGEST_GAP * width:
                yield train
                continue
            still.append(train)
            # The wide box of two pulses that have collided must not lead from one band to another.
            in_band = abs(wrap_frequency(box.centre - last.centre)) < min(
                box.bandwidth, last.bandwidth
            )
            at_level = 1 / _LEVEL_RATIO < powers[index] / powers[train[-1]] < _LEVEL_RATIO
            own = train if in_band and at_level and box.start >= last.stop else own
        if own is None:
            still.append(own := [])
        own.append(index)
        running = still
    yield from running


def is_packet(train: Sequence[Box], samples: np.ndarray) -> bool:
    """Whether a train's pulses are plain, and their widths or gaps vary as data does."""
    if len(train) < _LEAST_PULSES:
        return False
    starts, widths = np.array([box[:2] for box in train], float).T
    gaps = np.diff(starts) - widths[:-1]
    is_keyed = _carries_data(widths[1:-1]) or _carries_data(gaps)
    if is_keyed and widths.sum() < _RADAR_DUTY * (starts[-1] - starts[0]):
        is_keyed = not (_misses_pulses(np.diff(starts)) or _is_periodic(starts[:_TESTED]))
    # A signal that fades has pieces of any length, with little between them.
    fades = widths.sum() > gaps.sum() and np.ptp(np.log(np.quantile(widths, [0.2, 0.8]))) > 0.5
    if not (is_keyed or fades):
        return False
    some = [train[i] for i in subsample_evenly(np.arange(len(train)), 9)]
    return bool(np.median([_is_plain(samples[box.start : box.stop], box) for box in some]))


def _carries_data(lengths: np.ndarray) -> bool:
    """Whether they switch often between separate values, and in no short cycle.

    A radar's jitter has no separate values, its dwells switch seldom, and its stagger is a cycle.
    """
    logs = np.log(lengths.clip(1))
    ranked = np.sort(logs)[len(logs) // 20 : len(logs) - len(logs) // 20]
    cycles = range(2, min(_LONGEST_STAGGER, len(logs) // 2) + 1)
    repeats = any(abs(logs[lag:] - logs[:-lag]).max() < _TIMING_ERROR for lag in cycles)
    switches = (abs(np.diff(logs)) > np.log(_GRID_STEP)).sum()
    is_often = switches >= max(2, _SWITCHING * len(logs))
    return np.diff(ranked).max() > np.log(_GRID_STEP) and is_often and not repeats


def _misses_pulses(intervals: np.ndarray) -> bool:
    """Whether these are whole multiples of a radar's interval, as when some pulses were lost."""
    least = np.quantile(intervals, 0.25, method="lower")
    multiples = intervals / np.median(intervals[intervals < _GRID_STEP * least])
    errors = abs(multiples - multiples.round())
    # Data has many long gaps, and only a few leave room for jitter.
    is_jittered = np.mean(multiples > _GRID_STEP) < _MOST_LOST and errors.max() < _JITTER
    return bool(is_jittered or errors.max() < _TIMING_ERROR / 2)


def _is_periodic(starts: np.ndarray) -> bool:
    """Whether one or two periods hold nearly all the pulses, as of staggered or interleaved radars.

    A pulse keeps to a period if others lie at two of its next three multiples. Data does not.
    """
    slack = _TIMING_ERROR / 4 * np.median(np.diff(starts))
    first = starts[: 2 * _LONGEST_STAGGER]
    lags = np.concatenate([first[k:] - first[:-k] for k in range(1, _LONGEST_STAGGER + 1)])
    periods = np.unique(lags[lags < np.ptp(starts) / 6])
    tested = starts[starts <= starts[-1] - 3 * periods.max(initial=0)]
    wanted = tested + np.multiply.outer(periods, [[1], [2], [3]])
    hits = np.searchsorted(starts, wanted + slack) > np.searchsorted(starts, wanted - slack)
    keeps = hits.sum(1) >= 2  # [periods, pulses]
    return bool(len(periods) and (keeps | keeps[keeps.sum(1).argmax()]).mean(1).max() > _PERIODIC)


def _is_plain(pulse: np.ndarray, box: Box) -> bool:
    spectrum = abs(scipy.fft.fft(pulse)) ** 2
    half = max(_PLAIN_CYCLES, round(box.bandwidth * len(pulse) / 2))
    band = spectrum.take(round(box.centre * len(pulse)) + np.arange(-half, half + 1), mode="wrap")
    return np.convolve(band, np.ones(_PLAIN_CYCLES), "valid").max() > band.sum() / 2
