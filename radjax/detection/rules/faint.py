"""Signals that show only in sums over many cells of a spectrogram.

The mean m of k independent cells has the likelihood ratio exp(k ((1 - 1/r) m - ln r)) for a level r
over the floor. Page's test adds these up along one band, or wherever in the band they are.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from radjax.detection.rules.grid import pool, runs
from radjax.detection.rules.page import may_gain_evidence, stretches
from radjax.detection.rules.region import BRIDGE, MARGINAL, Region
from radjax.dsp.band import OCCUPIED_POWER_FRACTION, find_occupied_band

# The frames and bins of a block, and the level that is tested for in it.
_IN_ONE_BAND = (
    (4, 2, 3.0),  # carriers and codes
    (4, 8, 2.2),  # modulations
    (32, 2, 1.7),  # long, weak carriers
    (32, 16, 1.6),  # long, weak modulations
)
_ANYWHERE = (
    (2, 2, 4.0),  # hops and sweeps
    (4, 4, 2.2),  # sweeps
    (8, 2, 2.5),  # slow hops
    (2, 16, 2.0),  # fast sweeps
    (2, 128, 1.6),  # clicks
)
_CELLS_A_SAMPLE = 2.0  # Hann frames that overlap by half hold each independent value twice.
_SWELL = (4, 8)  # Rows of the finest blocks, and sub-bands, over five of which a median is taken.
_USUAL_SWELL = 1.15  # What noise and faint pulses add to it.
_LEFT = 0.2  # A cell with a lower ratio has been put down to another signal.
_RARER = 1.25  # A row is many samples, so less evidence gives as few false alarms.
_BRIEF = 6  # Rows, which a fast sweep may fill.
_NOISE_MEDIAN = 0.88  # Of the finest blocks.
_PULSE, _STRONG = 32, 500  # The most frames, and the least energy in each, of a strong pulse.
_STANDS_OUT = 5  # Standard errors.


def find_faint(
    ratio: np.ndarray, excess: np.ndarray, floor: np.ndarray, clear: Sequence[Region]
) -> list[Region]:
    """Gives the regions in which `ratio`, the power over `floor`, is high on average.

    `excess` is the power less the noise, before any splatter was discounted, and `clear` are the
    regions that have been found already.
    """
    finest, regions = _without_swells(pool(ratio, 2, 2)), []
    # The faint products of strong signals would add up, from one pulse to the next or over a band.
    strong = [each for each in clear if each.energy > _STRONG * each.length]
    for pulse in (each for each in strong if each.length <= _PULSE):
        finest[pulse.first // 2 : pulse.last // 2 + 1] = 1
    for frames, band in _in_one_band(finest.copy()):
        region = _region(ratio, floor, frames, band)
        # Splatter that was discounted may have taken some of its power too.
        own = frames, region.band
        power = max(region.power, excess[own].sum(where=ratio[own] > _LEFT) / region.length)
        regions.append(region._replace(power=power))
        if region.energy > MARGINAL:  # Less may be a glimpse, and is evidence for the rest.
            finest[_halved(frames), _halved(band)] = 1

    for signal in strong:
        finest[_halved(signal.frames)] = 1
    for first, last in runs(_anywhere(finest)).tolist():
        blocks = finest[first:last]
        if len(blocks) > _BRIEF:  # An error in the gain raises most blocks, and a pulse few.
            blocks = blocks / max(1, np.median(blocks) / _NOISE_MEDIAN)
        if len(blocks) <= _BRIEF or _anywhere(blocks).any():
            cells = blocks.repeat(2, axis=1).repeat(2, axis=0)
            region = _region(cells, floor, slice(0, len(cells)), slice(0, len(floor)))
            regions.append(region._replace(first=2 * first, last=2 * last, is_scattered=True))
    return regions


def _in_one_band(finest: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Yields frames and bins. What one test has found is reset, so the next finds only the rest."""
    for frames, bins, level in _IN_ONE_BAND:
        scores = _log_ratios(finest, frames, bins, level)
        marked = np.zeros(scores.shape, bool)
        for column in np.flatnonzero(may_gain_evidence(scores)):
            for first, last in stretches(scores[:, column]):
                marked[first:last, column] = True
        for rows, columns in ndimage.find_objects(ndimage.label(marked)[0]) if marked.any() else ():
            times = slice(rows.start * frames, rows.stop * frames)
            band = slice(max(0, columns.start * bins - 2), columns.stop * bins + 2)
            finest[_halved(times), _halved(band)] = 1
            yield times, band


def _anywhere(finest: np.ndarray) -> np.ndarray:
    """Which rows hold a signal, wherever in the band it is."""
    active = np.zeros(len(finest), bool)
    for frames, bins, level in _ANYWHERE:
        scores = _log_ratios(finest, frames, bins, level)
        # The mean likelihood ratio of each quarter of the band, which holds one component at most.
        ratios = np.exp(np.minimum(scores, 80, out=scores), out=scores)
        quarters = pool(ratios, 1, max(1, ratios.shape[1] // 4))
        of_rows = np.log((1 + quarters) / 2).sum(axis=1)
        for first, last in stretches(_RARER * of_rows):
            active[first * frames // 2 : last * frames // 2] = True
    return active | ndimage.binary_closing(active, np.ones(BRIDGE // 2))


def _halved(cells: slice) -> slice:
    return slice(cells.start // 2, cells.stop // 2)


def _without_swells(finest: np.ndarray) -> np.ndarray:
    """Takes out what raises a third of the band for long, as gain control and interference do."""
    frames, bins = _SWELL[0], max(1, finest.shape[1] // _SWELL[1])
    if len(finest) >= frames:
        coarse = np.transpose([ndimage.median_filter(c, 5) for c in pool(finest, frames, bins).T])
        rows = coarse.max(axis=1) > _USUAL_SWELL
        coarse[rows] = ndimage.median_filter(coarse[rows], (1, 5), mode="mirror")
        if coarse.max() > _USUAL_SWELL:
            swell = (coarse / _USUAL_SWELL).clip(1).repeat(frames, axis=0)
            swell = np.pad(swell, ((0, len(finest) % frames), (0, 0)), "edge")
            rows = swell.max(axis=1) > 1
            finest[rows] /= swell[rows].repeat(bins, axis=1)
    return finest


def _log_ratios(finest: np.ndarray, frames: int, bins: int, level: float) -> np.ndarray:
    bins = min(bins, 2 * finest.shape[1])
    count = frames * bins / _CELLS_A_SAMPLE
    scores = pool(finest, frames // 2, bins // 2)
    scores *= np.float32(count * (1 - 1 / level))
    scores -= np.float32(count * np.log(level))
    return scores


def _region(ratio: np.ndarray, floor: np.ndarray, frames: slice, band: slice) -> Region:
    """Its band is where the mean spectrum stands out, at any of a few resolutions."""
    cells = ratio[frames, band]
    excess, clear = cells.mean(axis=0) - 1, np.zeros(cells.shape[1], bool)
    for bins in (2, 8, 32):
        error = (_CELLS_A_SAMPLE / (bins * len(cells))) ** 0.5
        rest = ndimage.uniform_filter1d(excess * ~clear, bins, mode="constant")
        clear |= (rest > _STANDS_OUT * error) & (excess > 0)
    excess = (excess * (clear if clear.any() else 1)).clip(1e-9)
    low, high = band.start + find_occupied_band(
        excess * floor[band], OCCUPIED_POWER_FRACTION, wraps=False
    )
    power, energy = float(excess @ floor[band]), float(excess.sum()) * len(cells)
    return Region(frames.start, frames.stop, int(low), int(np.ceil(high)), power, energy)
