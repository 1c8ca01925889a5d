"""Which regions of a spectrogram belong to one transmission.

Throughout, `excess` is the spectrogram `[frames, bins]` in which they lie, less its floor.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from radjax.detection.rules.grid import Grid, runs
from radjax.detection.rules.products import find_products, is_harmonic
from radjax.detection.rules.region import (
    BRIDGE,
    CLICK,
    COMPONENT_RATIO,
    MARGINAL,
    SLACK,
    TONE_BINS,
    Region,
    close_in_time,
    union,
)

_SHARP_SLACK = 0.7  # Frames by which two edges that are known to a fraction may differ and be one,
_SLACK_SHARE = 0.03  # and the share of the length that is added for whole transmissions,
_MOST_SHARE = 8  # up to so many frames.
_WEAK = 30  # Energy a frame, below which a pulse may show in places only.
_PULSE_FRAMES = 320  # Frames. A longer signal would show along its band.
_HIDDEN = 256  # Frames for which a stronger signal's splatter may hide one.
_HOP_RATIO = 2.5  # The most by which the power of one hop differs from the next.
_TURNS = 0.125  # The least share of the swings in a signal's power that its hops explain,
_LONG_TURNS = 0.5  # and of a long burst's, which meets more signals by chance.
_MOST_ROUNDS = 4
_COARSER, _LEAST_SIZE = (4, 16), 16  # Bins that make one of a shorter frame, and its least samples.
_TESTED = 2**15  # Samples, which hold hundreds of symbols so short.

Pair = tuple[Region, Region]


def group(
    regions: Sequence[Region], steady: Sequence[Region], excess: np.ndarray
) -> tuple[list[Region], list[Region]]:
    """Gives a region for each transmission, and apart from those their harmonics and images.

    Other products are left out, those of the `steady` signals too.
    """
    for _ in range(_MOST_ROUNDS):  # What has been joined has new pauses, and new edges to share.
        count, in_one_band = len(regions), _next_in_band(regions, excess.shape[1])
        regions = _joined(regions, (pair for pair in in_one_band if _continues(excess, *pair)))
        if len(regions) == count:
            break
    harmonics = []
    for _ in range(_MOST_ROUNDS):
        count, products = len(regions), find_products(regions, steady)
        harmonics += [part for part, whole in products.items() if is_harmonic(part, whole)]
        regions = [region for region in regions if region not in products]
        close = close_in_time(regions, BRIDGE)
        regions = _joined(regions, (pair for pair in close if _belong(excess, *pair)))
        if len(regions) == count:
            break
    return list(regions), harmonics


def group_steady(steady: Sequence[Region], excess: np.ndarray, samples: np.ndarray) -> list[Region]:
    """Joins the tones of a steady signal that shifts its frequency widely.

    Its symbols may be shorter than a frame, so it is sought in shorter frames too.
    """
    alike = [pair for pair in close_in_time(steady, 0) if pair[0].is_as_strong_as(pair[1])]
    found = [pair for pair in alike if _takes_turns(excess, *pair, _TURNS)]
    is_iq = np.iscomplexobj(samples)
    size = excess.shape[1] * (1 if is_iq else 2)
    for step in (s for s in _COARSER if size // s >= _LEAST_SIZE and len(found) < len(alike)):
        power = Grid(size // step, is_iq).power(samples[:_TESTED])
        for pair in alike:
            bands = sorted((each.low // step, -(-each.high // step)) for each in pair)
            lower, upper = (Region(0, len(power), *band, 0, 0) for band in bands)
            if lower.high < upper.low and _takes_turns(power, lower, upper, _LONG_TURNS):
                found.append(pair)
    return _joined(steady, found)


def _joined(regions: Sequence[Region], pairs: Iterable[Pair]) -> list[Region]:
    sets = DisjointSet(regions)
    for pair in pairs:
        sets.merge(*pair)
    return [union(sorted(members, key=lambda region: region[:4])) for members in sets.subsets()]


def _next_in_band(regions: Sequence[Region], bins: int) -> Iterator[Pair]:
    """Each region after those that began last, and those that reach furthest, in its bins."""
    regions = sorted((each for each in regions if not each.is_scattered), key=lambda r: r[:4])
    latest, furthest, reach = np.full((3, bins), -1)
    for i, region in enumerate(regions):
        for j in {*latest[region.band].tolist(), *furthest[region.band].tolist()} - {-1}:
            if region.first - regions[j].last <= _HIDDEN:
                yield regions[j], region
        latest[region.band] = i
        furthest[region.band][reach[region.band] < region.last] = i
        reach[region.band] = reach[region.band].clip(region.last)


def _continues(excess: np.ndarray, earlier: Region, later: Region) -> bool:
    """In the same band, where a signal's outline has broken but the signal has not."""
    is_in_band = earlier.is_in_band_of(later, 0) or later.is_in_band_of(earlier, 0)
    if not (is_in_band and earlier.is_as_strong_as(later)):
        return False
    if later.first - earlier.last <= max(earlier.slack, later.slack):
        return True
    both = union([earlier, later])
    profile = excess[both.frames, both.band].sum(axis=1)
    is_off = profile < min(earlier.power, later.power) / COMPONENT_RATIO
    gap = slice(earlier.last - both.first, later.first - both.first)
    if 4 * np.count_nonzero(is_off[gap]) < gap.stop - gap.start:  # Splatter has hidden it.
        return True
    is_off[gap] = False
    is_keyed = np.count_nonzero(is_off) >= CLICK  # Keying pauses for about as long elsewhere.
    return bool(is_keyed and gap.stop - gap.start <= CLICK + 2 * np.diff(runs(is_off)).max())


def _belong(excess: np.ndarray, earlier: Region, later: Region) -> bool:
    # The powers of two marginal regions are too rough to compare.
    if max(earlier.energy, later.energy) > MARGINAL and not earlier.is_as_strong_as(later):
        return False
    orders = (earlier, later), (later, earlier)
    if any(_is_glimpse(excess, *order) for order in orders):
        return True
    if later.first - earlier.last > SLACK:
        return False
    return _meet(earlier, later) or any(_is_within(excess, *order) for order in orders)


def _meet(earlier: Region, later: Region) -> bool:
    """One starts as the other stops, as hops do, or they start and stop together."""
    start, stop, next_start, next_stop = map(float, (*earlier[:2], *later[:2]))
    hop, together = float(SLACK), max(earlier.slack, later.slack)
    is_apart = max(earlier.low - later.high, later.low - earlier.high) > TONE_BINS
    if is_apart and earlier.edges and later.edges:
        (start, stop), (next_start, next_stop) = earlier.edges, later.edges
        hop, together = _SHARP_SLACK, together - SLACK + _SHARP_SLACK
    together += min(_SLACK_SHARE * later.length, _MOST_SHARE)
    is_hop = abs(next_start - stop) <= hop and next_stop > stop
    is_pair = max(abs(next_start - start), abs(next_stop - stop)) <= together
    return is_pair or (is_hop and earlier.is_as_strong_as(later, _HOP_RATIO))


def _is_glimpse(excess: np.ndarray, part: Region, whole: Region) -> bool:
    """A pulse near the threshold shows in places only, though its power is there all along."""
    is_marginal = part.is_scattered or part.energy < MARGINAL
    if not is_marginal or union([part, whole]).length > _PULSE_FRAMES:
        return False
    gap = excess[min(part.last, whole.last) : max(part.first, whole.first)]
    is_weak = whole.energy < _WEAK * whole.length
    return is_weak or gap.sum() >= len(gap) * min(part.power, whole.power) / _HOP_RATIO


def _is_within(excess: np.ndarray, part: Region, whole: Region) -> bool:
    """In the other's time, as a piece of its band, a branch of its sweep or one of its tones."""
    if not part.is_during(whole):
        return False
    touches = max(part.low - whole.high, whole.low - part.high) < TONE_BINS
    if part.is_in_band_of(whole) or (touches and part.shares_an_edge_with(whole)):
        return True
    least = _TURNS if whole.length <= _PULSE_FRAMES else _LONG_TURNS
    return _takes_turns(excess, part, whole, least)


def _takes_turns(excess: np.ndarray, part: Region, whole: Region, least: float) -> bool:
    """The other's power falls as its own rises: they hold the tones of one code between them."""
    cells = excess[whole.first + 1 : whole.last - 1]
    if len(cells) < CLICK:
        return False
    shared = slice(max(part.low, whole.low), min(part.high, whole.high))
    own, other, both = (
        cells[:, b].sum(axis=1, dtype=float) for b in (part.band, whole.band, shared)
    )
    own, other = own - own.mean(), other - both - (other - both).mean()
    # At least a third of what it gains comes from the other, and that is no chance.
    is_opposed = own @ other < -(own @ own) / 3
    chance = 4 / len(cells)
    return bool(
        is_opposed and (own @ other) ** 2 > (least + chance) * (own @ own) * (other @ other)
    )
