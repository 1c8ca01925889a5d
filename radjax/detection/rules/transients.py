"""Signals that stand clear in a spectrogram. The strongest go first, and take their splatter."""

import numpy as np
from scipy import ndimage

from radjax.detection.rules.grid import Grid, pool, runs
from radjax.detection.rules.region import MARGINAL, Region
from radjax.dsp.spectra import wrap_frequency

_SEED = 9.0  # Over the floor, in 2 by 2 cells. Noise gets there in about one of a million.
_REACH = 8  # Frames beside the seeds that are searched.
_OUTLINE = 3.3  # Over the floor, in 3 by 3 cells. Noise gets there in one of a thousand.
_CLEAR = 6.5  # The least mean of a region. A weaker signal would fall into pieces here.
_MIN_EXCESS = 80.0  # Its sum over the floor, which noise does not reach.
_DEPTH = 10  # A region's outline lies this far below its peak, and up to `_STRIDE` times further.
_STRIDE = 3
_SPURS = 1e-3  # Of a signal's power, which a receiver spreads over the whole band.
_NOISE_ALLOWANCE = 1.3  # Of the floor, so that its own peaks seldom count as splatter.
_CLEARANCE = 2  # Bins beside a band that may still be its main lobe.
_SKIRT_BINS = (7, 25)  # The fewest and most beyond those, in which its skirt is read.
_ON = 0.1  # Of its usual power, from which a frame counts as a region's.
_LEVEL = 0.5  # The weakest frame of a level signal, over its strongest.
_PEAKS = 4  # The most by which a signal exceeds its usual power.
_SIDELOBE_PEAKS = 6  # The peaks of a skirt over its median.


def find_transients(
    grid: Grid, power: np.ndarray, gain: np.ndarray, floor: np.ndarray, ratio: np.ndarray
) -> list[Region]:
    """Gives the clear regions of a spectrogram, and takes them and their splatter out of `ratio`.

    Args:
      power: `[frames, bins]`, whose noise is `gain [frames]` times `floor [bins]`.
      ratio: that power over what noise and earlier signals account for.
    """
    seeds = (pool(ratio, 2, 2).max(axis=1) > _SEED).repeat(2)
    regions = []
    for first, last in runs(ndimage.maximum_filter1d(seeds, 2 * _REACH + 1)).tolist():
        some = slice(first, None if last == len(seeds) else last)
        for region in _strongest_first(grid, power[some], np.outer(gain[some], floor), ratio[some]):
            regions.append(region._replace(first=region.first + first, last=region.last + first))
    return regions


def splatter(grid: Grid, power: np.ndarray, floor: np.ndarray, signal: Region) -> np.ndarray:
    """Gives about the most that a signal adds to each cell of `power`, outside its band.

    Each jump in a signal gives skirts that fall as 1 / f^2. Their height is read in each frame
    beside the band, on the side where it is lower, since a neighbour may lie on the other.
    """
    excess = _smoothed(power) - _NOISE_ALLOWANCE * floor
    band, width = signal.band, signal.width
    distance = np.arange(grid.bins) - (band.start + band.stop - 1) / 2
    distance = abs(wrap_frequency(distance / grid.bins) * grid.bins if grid.is_iq else distance)
    shape = (1 / distance.clip(1) ** 2).astype(np.float32)

    steps = _CLEARANCE + np.arange(min(max(width, _SKIRT_BINS[0]), _SKIRT_BINS[1]))
    sides = [band.start - 1 - steps, band.stop + steps]
    heights = [
        np.sort(excess[:, side % grid.bins] / shape[side % grid.bins])[:, len(side) // 2]
        for side in sides
        if grid.is_iq or 0 <= side[-1] < grid.bins
    ]
    height = np.min(heights, axis=0).clip(0) if heights else np.zeros(len(power), np.float32)
    # A stronger signal that passes by is not its doing.
    total = power[:, band].sum(axis=1).clip(max=_PEAKS * signal.power)
    height = np.minimum(height, total * (1 + width / 4))
    height, total = ndimage.maximum_filter1d([height, total], 3)[..., None]
    return _SIDELOBE_PEAKS * height * shape + total * (_SPURS / grid.bins)


def discount(ratio: np.ndarray, power: np.ndarray, added: np.ndarray) -> None:
    """Lowers `ratio` in place to what it is once `added` power is accounted for."""
    ratio *= power / (power + added * ratio + np.float32(1e-30))


def _strongest_first(
    grid: Grid, power: np.ndarray, floor: np.ndarray, ratio: np.ndarray
) -> list[Region]:
    """Outlines are drawn at ever lower levels, so that a skirt does not join two signals."""
    regions, level = [], np.inf
    while level > _OUTLINE:
        smooth = _smoothed(ratio)
        if smooth.max() < _CLEAR:
            break
        level = max(_OUTLINE, min(level, smooth.max() / _DEPTH) / _STRIDE)
        labels, _ = ndimage.label(smooth > level, np.ones((3, 3)))
        outlines = ndimage.find_objects(labels)
        peaks = np.unique(labels[smooth > (_CLEAR if level == _OUTLINE else _DEPTH * level)])
        for label in sorted(peaks, key=lambda label: -smooth[outlines[label - 1]].max()):
            frames, band = outline = outlines[label - 1]
            inside = labels[outline] == label
            cells = ratio[outline][inside]
            # A stronger region of this round may have accounted for it.
            if cells.mean() < max(_CLEAR, level) or cells.sum() - len(cells) < _MIN_EXCESS:
                continue
            excess = (power[outline] - floor[outline]).clip(0) * inside
            region = _trimmed(
                excess.sum(axis=1), frames.start, band, float(cells.sum()) - len(cells)
            )
            regions.append(region)
            near = slice(max(0, region.first - 2), region.last + 2)
            discount(ratio[near], power[near], splatter(grid, power[near], floor[near], region))
            own = slice(max(0, region.first - 1), region.last + 1)
            ratio[own, max(0, band.start - 1) : band.stop + 1] = 0
    return regions


def _trimmed(profile: np.ndarray, first: int, band: slice, energy: float) -> Region:
    """Smoothing and the window's skirts add frames at the ends, which hold little of its power."""
    on_power = float(profile @ profile.astype(float) / profile.sum())
    start, stop = (np.flatnonzero(profile > _ON * on_power)[[0, -1]] + (0, 1)).tolist()
    region = Region(first + start, first + stop, band.start, band.stop, on_power, energy)
    inner = profile[start + 1 : stop - 1]
    if not len(inner) or inner.min() <= _LEVEL * inner.max() or energy < 2 * MARGINAL:
        return region
    # A level signal fills its first and last frames in proportion to their power.
    before, after = (
        float(end.sum() / inner.mean()) for end in (profile[: start + 1], profile[stop - 1 :])
    )
    return region._replace(edges=(region.first + 1 - before, region.last - 1 + after))


def _smoothed(cells: np.ndarray) -> np.ndarray:
    """Means of 3 by 3 cells. A running sum would lose the weak cells after a strong one."""
    cells = np.concatenate([cells[:1], cells, cells[-1:]])
    cells = cells[:-2] + cells[1:-1] + cells[2:]
    cells = np.concatenate([cells[:, :1], cells, cells[:, -1:]], axis=1)
    return (cells[:, :-2] + cells[:, 1:-1] + cells[:, 2:]) * np.float32(1 / 9)
