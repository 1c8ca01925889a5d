"""Whether a short recording is one pulse that is already cut, or has signals within it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from radjax.detection.extracted_signal import ExtractedSignal
from radjax.dsp.padding import strip_padding
from radjax.dsp.scale import measure_component_peak, scale_to_unit_peak

MAX_CUT_LENGTH = 2**15  # Samples up to which a recording without edges is taken as one pulse.
_FILLED = 0.92  # Fraction of a recording from which a signal counts as filling it.
_MIN_END_LENGTH = 32  # Minimum number of samples that count as a quiet end.
_BINS = 32  # Time bins of the power envelope in the test for a beat.
_EXPLAINED = 0.95  # Fraction of a beat's envelope variance that a sinusoid must explain.
_CLEAR_STEP = 6  # Standard errors by which the power must rise where a signal is on.
_MIN_RISE = 0.4  # Minimum rise in total power, as a fraction of the detected signal's power.
_HARMLESS_OFFSET = 0.01  # Fraction of the power under which a DC offset is ignored.
_STEADIER = 0.7  # Maximum ratio of envelope variance without and with the mean, for an offset.


def segment_short_recording(
    samples: np.ndarray,
    is_row: bool,
    detect: Callable[[list[np.ndarray]], Iterable[ExtractedSignal]],
) -> Iterable[ExtractedSignal]:
    """Returns the detected signals if they have edges, and otherwise all `samples` as one."""
    start, live = strip_padding(samples)
    if len(live) > MAX_CUT_LENGTH:
        return (each.shift_start(start) for each in detect([live]))
    if len(live) < _MIN_END_LENGTH:
        return [ExtractedSignal.from_whole(0, samples)]
    scaled = scale_to_unit_peak(live)
    scaled = scaled / abs(scaled.view(scaled.real.dtype)).max()  # the gain of a signal's `power`
    scale = measure_component_peak(live)
    power = np.square(abs(scaled - scaled.mean()), dtype=float)
    found = None
    # Rows come in thousands, and most need no search.
    if (not is_row or _has_quiet_ends(power)) and not _has_beat_envelope(power):
        found = list(detect([scaled]))
        if _have_edges(found, power):
            return [replace(each.shift_start(start), scale=scale * each.scale) for each in found]
    if _has_offset(scaled, power):
        return [replace(ExtractedSignal.from_whole(start, scaled - scaled.mean()), scale=scale)]
    return [replace(ExtractedSignal.from_whole(0, samples), is_blank=found == [])]


def _has_quiet_ends(power: np.ndarray) -> bool:
    """Returns True if both ends, or one long end, have far less `power` than the peak interval."""
    total = np.concatenate([[0], np.cumsum(power)])
    width = _MIN_END_LENGTH
    while 2 * width < len(power):
        sums = total[width:] - total[:-width]
        # One short, weak end may be a faint hop or the null of a beat.
        ends = (min if width >= max(4 * _MIN_END_LENGTH, len(power) / 32) else max)(
            sums[0], sums[-1]
        )
        # The ratio that noise and a drooping pulse stay under.
        if sums.max() > (1.3 + 6 / width**0.5 + 100 / width) * ends:
            return True
        width *= 2
    return False


def _has_beat_envelope(power: np.ndarray) -> bool:
    """Returns True if a sinusoid fits `power` to within its noise, and better than a rectangle."""
    bins = power[: len(power) // _BINS * _BINS].reshape(_BINS, -1)
    envelope = bins.mean(axis=1) - bins.mean()
    # Each model's share of the envelope's energy, at its best frequency or pair of edges.
    sinusoid = np.square(envelope @ _build_sinusoid_basis()).sum(axis=1).max()
    total = np.concatenate([[0], np.cumsum(envelope)])
    start, stop = np.triu_indices(_BINS, 1)
    widths = stop - start
    step = np.max((total[stop] - total[start]) ** 2 / (widths * (1 - widths / _BINS)))
    noise = bins.var(axis=1).sum() / bins.shape[1]
    return bool(sinusoid > max(step, noise, _EXPLAINED * envelope @ envelope - 2 * noise))


@cache
def _build_sinusoid_basis() -> np.ndarray:
    """`[frequencies, bins, 2]`: an orthonormal, zero-mean basis for each frequency of a beat."""
    phases = np.outer(np.arange(0.25, _BINS / 4, 0.05), 2 * np.pi * np.arange(_BINS) / _BINS)
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=-1)
    return np.linalg.qr(waves - waves.mean(axis=1, keepdims=True)).Q


def _have_edges(found: list[ExtractedSignal], power: np.ndarray) -> bool:
    """Returns True if total `power` rises during the signals that do not fill the recording."""
    partial_signals = [each for each in found if each.box.length < _FILLED * len(power)]
    inside = np.zeros(len(power), bool)
    for each in partial_signals:
        inside[each.box.start : each.box.stop] = True
    if not partial_signals or (~inside).sum() < _MIN_END_LENGTH:
        return False
    rise = power[inside].mean() - power[~inside].mean()
    error = (power[~inside].var() * (1 / inside.sum() + 1 / (~inside).sum())) ** 0.5
    signal_power = np.average(
        [each.power for each in partial_signals],
        weights=[each.box.length for each in partial_signals],
    )
    signal_power = min(
        signal_power, power[inside].mean()
    )  # A pulse that fades is measured near its peak.
    return bool(rise > max(_CLEAR_STEP * error, _MIN_RISE * signal_power))


def _has_offset(samples: np.ndarray, power: np.ndarray) -> bool:
    """Returns True if removing the mean flattens the envelope, so that it is a DC offset."""
    raw = np.square(abs(samples), dtype=float)
    if raw.mean() - power.mean() < _HARMLESS_OFFSET * raw.mean():
        return False
    return bool(power.var() * raw.mean() ** 2 < _STEADIER * raw.var() * power.mean() ** 2)
