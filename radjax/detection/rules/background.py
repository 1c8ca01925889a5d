"""What a spectrogram holds where there is no transient: a gain in time and a floor in frequency."""

import numpy as np
from scipy import ndimage

from radjax.detection.rules.grid import pool
from radjax.dsp.spectra import subsample_evenly

_SUBBANDS = 16
_STEP = 4  # Frames that share a gain.
_BRIEF, _SLOW = 9, 129  # Steps in the medians that follow jumps and drifts of the gain.
_JUMP = 1.35  # The brief median's own noise stays within this, up or down.
_STRUCK = 2.0  # A frame this far over the quietest near it holds a pulse, and tells no gain.
_CALM = 1.5  # A gain with less unrest has not been raised by pulses.
_ALL_QUIET = 1.8  # Noise alone keeps every sub-band within this of its lowest, at some time.
_CHUNK = 32  # Frames whose mean is a bin's level, to about a fifth.
_QUIET_SHARE = 0.05  # The least share of the time that can be the background.
_CELLS = 256  # Frames that stand for all, where single cells are ranked.
_END, _QUIET_ENDS = 3, 10  # Frames at each end, and how far under the level they must lie.
_STOPBAND = 1e-3  # Further below a passband, a filter's leakage is not like noise.


def receiver_gain(power: np.ndarray) -> np.ndarray:
    """Gives the power gain `[frames]`, about 1 for most: what raises all of the band together."""
    levels = pool(power, 1, max(8, power.shape[1] // _SUBBANDS)) + np.float32(1e-30)
    gain = _gain_of_levels(levels)
    if _unrest(gain) < _CALM:
        return gain
    # A strong pulse's clicks raise all of the band too, and a radar's may touch every other step.
    overall = np.log(levels).mean(axis=1)
    is_quiet = overall < ndimage.grey_opening(overall, _STEP * _BRIEF // 2) + np.log(_STRUCK)
    between = _gain_of_levels(levels[is_quiet])[(np.cumsum(is_quiet) - 1).clip(0)]
    return between if 2 * _unrest(between) < _unrest(gain) else gain


def _unrest(gain: np.ndarray) -> float:
    """The sum of all its changes, in nepers."""
    return float(abs(np.diff(np.log(gain))).sum())


def _gain_of_levels(levels: np.ndarray) -> np.ndarray:
    """From the power `[frames, sub-bands]`."""
    frames = len(levels)
    if frames < _STEP * _BRIEF * 2:
        return np.ones(frames, np.float32)
    levels = pool(levels, _STEP)
    least = (levels / _noise_shape(pool(levels, 2))).min(axis=1)

    brief = ndimage.median_filter(least, _BRIEF)
    jumps = 1 + np.flatnonzero(abs(np.diff(np.log(brief))) > 2 * np.log(_JUMP))
    between = (
        ndimage.median_filter(part, min(len(part), _SLOW)) for part in np.split(least, jumps)
    )
    # Too low a gain would give false signals.
    gain = np.concatenate(list(between)).clip(brief / _JUMP**0.5, brief * _JUMP)
    gain = ndimage.maximum_filter1d(gain, 3)  # The step that holds a jump gets the higher gain.
    return np.pad((gain / np.median(gain)).repeat(_STEP), (0, frames % _STEP), "edge")


def _noise_shape(chunks: np.ndarray) -> np.ndarray:
    """Each sub-band's lowest level, unless a signal fills it during a dip of the gain."""
    lowest = chunks.min(axis=0)
    raised = chunks / lowest
    if raised.max(axis=1).min() < _ALL_QUIET:
        return lowest
    # Levels relative to the other sub-bands give it then, except where a wide signal raises most.
    common = np.median(raised, axis=1)
    relative = (chunks / common[:, None])[common < _ALL_QUIET * np.median(common)].min(axis=0)
    return np.minimum(lowest, relative * np.median(lowest / relative))


def steady_level(power: np.ndarray) -> np.ndarray:
    """Gives the lowest level `[bins]` that each bin keeps to: noise, and what never stops."""
    chunk = int(np.clip(len(power) // 4, 1, _CHUNK))
    chunks = pool(power, chunk)
    level = np.quantile(chunks, _QUIET_SHARE, axis=0)
    for _ in range(3):
        level = _mean_below(chunks, level * (1 + 3 / chunk**0.5))

    # Sweeps and fast pulses touch every chunk, but leave most single cells to the noise. Those are
    # exponential: a quarter lie below 0.288 of their mean, and those below 4 means average 0.925.
    cells = subsample_evenly(power, _CELLS)
    between = np.sort(cells, axis=0)[len(cells) // 4] / 0.288
    for _ in range(3):
        between = _mean_below(cells, 4 * between) / 0.925
    level = np.where(between < level / (1.5 + 8 / len(cells) ** 0.5), between, level)

    # A burst that fills nearly all the time shows by the quiet at both ends, in its band alone.
    ends = np.maximum(power[:_END].mean(axis=0), power[-_END:].mean(axis=0))
    ends = ndimage.uniform_filter1d(ends, 5)
    is_filled = ndimage.binary_opening(_QUIET_ENDS * ends < level, np.ones(2))
    if 0 < is_filled.mean() < 1 / 2:
        level = np.minimum(level, np.maximum(2 * ends, np.median(level[~is_filled])))

    # A level from few frames is rough, and one that is too low would give false signals.
    if len(power) < _CHUNK**2:
        level = np.maximum(level, ndimage.uniform_filter1d(level.clip(max=_local(level)), 9))
    return level


def without_stopbands(floor: np.ndarray) -> np.ndarray:
    """Gives a noise floor `[bins]` that is nowhere far below its passband."""
    return np.maximum(floor, _STOPBAND * np.quantile(floor, 0.95))


def _local(level: np.ndarray) -> np.ndarray:
    return 2 * ndimage.median_filter(level, 9)


def _mean_below(values: np.ndarray, limit: np.ndarray) -> np.ndarray:
    below = values <= limit
    return np.einsum("ij,ij->j", values, below) / below.sum(axis=0).clip(1).astype(np.float32)
