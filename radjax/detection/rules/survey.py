"""The first pass over some samples: their transmissions, to the resolution of a spectrogram."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from radjax.detection.rules.background import receiver_gain, steady_level, without_stopbands
from radjax.detection.rules.carriers import Carrier, cancel_carriers, cancel_offset
from radjax.detection.rules.faint import find_faint
from radjax.detection.rules.grid import Grid, pool
from radjax.detection.rules.grouping import group, group_steady
from radjax.detection.rules.region import Region, union
from radjax.detection.rules.silence import find_silence
from radjax.detection.rules.steady import find_steady
from radjax.detection.rules.transients import discount, find_transients, splatter
from radjax.dsp.spectra import subsample_evenly

_ROUNDING = 1e-9  # Further below the peak than this lies rounding error.
_SILENT_FRAME = 1e-13  # A frame this far below the peak is padding, a dropout or a noise-free gap.
_NOISE_FREE = 1e-5  # A floor this far below the signals between silences is their leakage.
_FLUCTUATION = 3  # A transient must exceed a steady signal's level by this much.
_LEFT = 0.8  # Of a steady signal's power. With less in its band, it has moved.
_PEAK_RATIO = 100  # What is weaker still is not where that power went.
_ROLL_OFF = 0.3  # Of the usual floor. Where a filter rolls off below it, the noise is unsteady.
_STEADY_GAIN = 0.4  # The spread of a gain that does not change.
_LOW_GAIN = 0.15  # The quantile of the gain at which the lowest level is surely seen.
_SAME_GAIN = 3  # Frames with up to so many times that gain are read for it.
_CLIFF = 2  # Beside a steeper fall of the floor, a bin holds leakage, which is unsteady too.
_LEAST_SIZE_FOR_GAIN = 128  # On fewer bins, one wide pulse raises them all.
_QUIET_FRAMES = (32, 256)  # The fewest and most from which the floor is corrected,
_FLOOR_ERROR = 0.2  # by up to this share.
_JUMP_FRAMES = 3  # Each side of a jump of the DC offset, which keep a trace of it.


@dataclass(frozen=True)
class Survey:
    """What a spectrogram shows of some samples. Powers are for a peak sample of 1."""

    grid: Grid
    samples: np.ndarray  # less the DC offset and the carriers
    gain: np.ndarray  # [frames]
    floor: np.ndarray  # [bins]: the noise's power, as if it had that density everywhere
    transients: list[Region]
    steady: list[Region]
    carriers: list[Carrier]
    harmonics: list[Region]  # and images, which are no signals but are to be filtered out


def survey(samples: np.ndarray) -> Survey:
    """Surveys single-precision samples of a peak of about 1, which are cleaned in place."""
    grid = Grid.suiting(samples)
    offset, carriers = np.zeros(len(samples) // grid.size), []
    silent = find_silence(samples)
    if silent is not None and _is_noise_free(grid, samples):
        power = grid.power(samples)
        gain, level = (
            np.ones(len(power), np.float32),
            np.full(grid.bins, _ROUNDING, np.float32),
        )
    else:
        live = (
            None if silent is None else ~pool(silent[:, None] * 1.0, grid.size)[:, 0].astype(bool)
        )
        offset = cancel_offset(samples, grid.size, live)
        power, gain, level = _levelled(grid, samples, silent)
        if carriers := cancel_carriers(samples, grid, level, live):
            power, gain, level = _levelled(grid, samples, silent)
    floor, steady = find_steady(samples, grid, power, level)
    floor = without_stopbands(floor)

    accounted = floor.clip(_ROLL_OFF * np.median(floor)) + _FLUCTUATION * (level - floor).clip(0)
    accounted = np.maximum(accounted, ndimage.maximum_filter1d(floor, 3) / _CLIFF)
    accounted[0] *= 1 if grid.is_iq else 2  # 0 Hz has half the degrees of freedom.
    for frequency, _, residue in carriers:  # That spreads about as a tone does.
        distance = (np.arange(grid.bins) - grid.zero - frequency * grid.size).astype(np.float32)
        accounted += residue * grid.size / (1 + distance**4)
    ratio = power * (1 / accounted)
    for signal in steady:
        added = splatter(grid, power, floor, signal)
        added[:, signal.band] = 0
        discount(ratio, power, added)
    _discount_jumps(grid, ratio, power, abs(np.diff(offset)) ** 2 / gain[1::2][: len(offset) - 1])

    # From here on, levels are as recorded. Splatter that passes for gain would bend them.
    power *= gain[:, None]
    regions = find_transients(grid, power, gain, floor, ratio)
    noise = floor if np.ptp(gain) < _STEADY_GAIN else np.outer(gain, floor)
    excess = np.subtract(power, noise, out=power)
    regions += find_faint(ratio, excess, floor, regions)
    transients, harmonics = group(regions, steady, excess)
    steady = group_steady(steady, excess, samples)
    transients, steady = _apart_from_steady(transients, steady, excess)
    floor = _corrected_floor(transients, excess, gain, floor)
    return Survey(grid, samples, gain, floor, transients, steady, carriers, harmonics)


def _corrected_floor(
    transients: list[Region], excess: np.ndarray, gain: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """The floor errs high so as to give no false signals. The frames between them tell by what."""
    quiet = np.ones(len(excess), bool)
    for region in transients:
        quiet[region.frames] = False
    frames = np.flatnonzero(ndimage.binary_erosion(quiet, np.ones(5)))
    if len(frames) < _QUIET_FRAMES[0]:
        return floor
    frames = subsample_evenly(frames, _QUIET_FRAMES[1])
    error = (excess[frames] / gain[frames, None]).mean(axis=0) / floor
    return floor * (1 + ndimage.median_filter(error, 9).clip(-_FLOOR_ERROR, _FLOOR_ERROR))


def _is_noise_free(grid: Grid, samples: np.ndarray) -> bool:
    """Whether nothing but signals lies between the silences."""
    power = grid.power(samples)
    power = power[_live_frames(power)]
    return not len(power) or bool(np.median(steady_level(power)) < _NOISE_FREE * power.mean())


def _live_frames(power: np.ndarray) -> np.ndarray:
    """A frame beside silence is partly silent, and would pass for a dip."""
    silent = np.einsum("ij->i", power) < _SILENT_FRAME * power.shape[1]
    return ~ndimage.maximum_filter1d(silent, 5)


def _levelled(
    grid: Grid, samples: np.ndarray, silent: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The spectrogram at a constant gain, that gain, and the steady level of each bin."""
    if silent is not None:
        samples[silent] = 0  # There was no offset or carrier to subtract.
    power = grid.power(samples)
    live, gain = _live_frames(power), np.ones(len(power), np.float32)
    # Without noise, what is left after the offset is silent too.
    if not live.any() or (silent is None and not live.all()):
        return power, gain, np.full(grid.bins, _ROUNDING, np.float32)
    frames = slice(None) if live.all() else live
    if grid.size >= _LEAST_SIZE_FOR_GAIN:
        gain[frames] = receiver_gain(power[frames])
    # A strong signal's splatter passes for gain, and would leave its time below the true floor.
    level = np.float32(_ROUNDING)
    if np.ptp(gain) > _STEADY_GAIN:
        low = np.quantile(gain[frames], _LOW_GAIN)
        level = steady_level(power[live & (gain < _SAME_GAIN * low)]) / low
    power *= 1 / gain[:, None]
    return power, gain, np.maximum(steady_level(power[frames]), level).clip(_ROUNDING)


def _discount_jumps(grid: Grid, ratio: np.ndarray, power: np.ndarray, jumps: np.ndarray) -> None:
    """The offset is followed cell by cell, so a jump of power `jumps[cell]` leaves a click."""
    skirt = (grid.size / (1 + abs(np.arange(grid.bins) - grid.zero)) ** 2).astype(np.float32)
    for cell in np.flatnonzero(jumps * grid.size > np.median(power[::64, grid.zero])):
        near = slice(max(0, 2 * cell + 1 - _JUMP_FRAMES), 2 * cell + 2 + _JUMP_FRAMES)
        discount(ratio[near], power[near], jumps[cell] * skirt)


def _apart_from_steady(
    transients: list[Region], steady: list[Region], power: np.ndarray
) -> tuple[list[Region], list[Region]]:
    """A transient in a steady signal's band is part of it, unless it is much stronger."""
    joined: list[Region] = []
    steady = sorted(steady, key=lambda signal: signal.power)
    while steady:
        signal = steady.pop()
        mean = max(signal.power, float(np.median(power[:, signal.band].sum(axis=1))))
        signal, parts = signal._replace(power=mean), set()
        in_band = power[:, signal.band].sum(axis=1)
        for each in sorted(transients + steady, key=lambda each: -each.length):
            shared = min(each.high, signal.high + 2) - max(each.low, signal.low - 2)
            is_inside = 2 * shared > each.width and each.power < _FLUCTUATION * mean
            # Frequency modulation leaves its usual band at its peaks, and takes its power along.
            is_peak = shared > 0 and in_band[each.frames].min() < _LEFT * mean
            is_inside |= is_peak and each.power < _FLUCTUATION * mean < _PEAK_RATIO * each.power
            if is_inside or (shared > 0 and 2 * each.length > len(power)):
                signal, mean = union([signal, each]), max(mean, each.power * (not is_inside))
                parts.add(each)
        joined.append(signal)
        transients, steady = ([e for e in some if e not in parts] for some in (transients, steady))
    return transients, joined
