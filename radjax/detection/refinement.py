"""Refining a detected box: its edges to the sample, its power, and the noise under it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radjax.detection.background import (
    estimate_adjacent_noise,
    estimate_idle_noise,
    find_idle_intervals,
    select_quiet_parts,
)
from radjax.detection.channel import Band, ChannelSamples, Segment, extract_channel
from radjax.detection.edges import find_edges
from radjax.dsp.box import Box

_EDGE_ERROR = 0.2  # Fraction of a box's length by which the detector may misplace an edge.
_MAX_SEARCH_RADIUS = 2**15  # Samples from a detected edge within which the true one is searched.
_NOISE_MARGIN = 2000  # Samples beyond the search radius, in which the noise is measured.
_TARGET_SNR = 4.0  # SNR to which the band is narrowed for the edge search.
_TARGET_SAMPLES = 1024  # Samples that a signal keeps at least, so that its edges are not coarse.
_MAX_IDLE_LEVEL = 0.9  # Power outside a box, relative to inside, up to which it counts as noise.
_DYNAMIC_RANGE = 1e8  # Maximum ratio of a signal's power to the noise.


class RefinedBox(NamedTuple):
    """A box with exact edges. Powers are at the gain of `segment`."""

    box: Box
    segment: Segment
    clear_band: Band  # which no neighbour occupies
    power: float
    noise: float  # the density, as the power that it would have over the whole band
    has_edges: bool  # both lie within the segment
    score: float = 1.0


def compute_margin(box: Box) -> int:
    """Returns the samples that `refine_box` needs on each side of `box`."""
    return _compute_search_radius(box) + _NOISE_MARGIN


def refine_box(
    segment: Segment, box: Box, neighbours: Sequence[Box], clear_band: Band
) -> RefinedBox:
    """Measures a detected `box` in the samples of `segment`.

    Args:
      neighbours: the boxes of the other signals in the segment.
      clear_band: the band about the box that no neighbour occupies.
    """
    extent = box._replace(start=segment.start, length=len(segment.samples))

    def extract_band(width: float) -> ChannelSamples:
        low, high = box._replace(bandwidth=width).band
        band = max(clear_band[0], low), min(clear_band[1], high)
        return extract_channel(segment, extent, band, None)

    min_width = max(1.2 * box.bandwidth, 64 / box.length, 256 / len(segment.samples))
    channel = extract_band(min_width)
    first, last = (int((i - segment.start) / channel.decimation) for i in (box.start, box.stop))
    first = min(first, len(channel.samples) - 1)
    level = float(np.mean(np.abs(channel.samples[first : max(last, first + 1)]) ** 2))
    # A longer signal in the same band is this one's background, and the others bound its edges.
    in_band = [each for each in neighbours if box.band_gap(each) < (min_width - box.bandwidth) / 2]
    adjacent = [each for each in in_band if 2 * box.overlap(each) < box.length]
    noise = estimate_idle_noise(find_idle_intervals(segment, [box, *adjacent]), box, clear_band)
    # A long signal may go on, faded or undetected, in what seem to be its idle intervals.
    is_doubtful = box.length > _MAX_SEARCH_RADIUS and len(adjacent) == len(in_band)
    if is_doubtful or noise * channel.band_fraction > _MAX_IDLE_LEVEL * level:
        noise = min(noise, estimate_adjacent_noise(segment, box, neighbours))
    noise = max(noise, level / _DYNAMIC_RANGE, 1e-30)
    power = max(level - noise * channel.band_fraction, 0.1 * noise * channel.band_fraction)

    whole_width = segment.whole_band[1] - segment.whole_band[0]
    width = max(power / noise / _TARGET_SNR * whole_width, _TARGET_SAMPLES / box.length)
    if min(width, clear_band[1] - clear_band[0]) > 2 * min_width:
        channel = extract_band(2 * width if width > whole_width / 2 else width)
    start, stop = _search_edges(channel, extent, box, adjacent, power, noise)

    # An edge within the filter's resolution of the segment's end is that end.
    resolution = 4 * channel.decimation + 0.002 * box.length
    has_start, has_stop = start - extent.start > resolution, extent.stop - stop > resolution
    start, stop = start if has_start else extent.start, stop if has_stop else extent.stop
    refined = box._replace(start=start, length=max(stop - start, 1))
    return RefinedBox(refined, segment, clear_band, power, noise, has_start and has_stop)


def _search_edges(
    channel: ChannelSamples, extent: Box, box: Box, adjacent: list[Box], power: float, noise: float
) -> tuple[int, int]:
    """Returns the start and stop near those of `box`, in a `channel` that spans `extent`.

    The search ends halfway to the `adjacent` signals before and after the box.
    """
    radius = _compute_search_radius(box)
    earlier = [
        each for each in adjacent if each.start < box.start and each.stop < box.start + radius
    ]
    later = [each for each in adjacent if each.stop > box.stop and each.start > box.stop - radius]
    earliest = max(box.start - radius, extent.start, *((e.stop + box.start) // 2 for e in earlier))
    latest = min(box.stop + radius, extent.stop, *((e.start + box.stop) // 2 for e in later))
    limits = np.array([earliest, latest, box.start + radius, box.stop - radius]) - extent.start
    first, last, *inner = np.round(limits / channel.decimation).astype(int).tolist()
    if len(samples := channel.samples[first:last]) <= 2:
        return box.start, box.stop
    floor, inner = noise * channel.band_fraction, [index - first for index in inner]
    margin = math.ceil(_NOISE_MARGIN / channel.decimation)  # Beyond it lie signals of other times.
    sides = [channel.samples[:first][-margin:], channel.samples[last:][:margin]]
    outside = np.concatenate(select_quiet_parts([np.abs(side) ** 2 for side in sides]))
    if not adjacent and len(outside) > _TARGET_SAMPLES / 4:
        # Coloured noise has another mean over the wider channel than under the box.
        floor = max(float(outside.mean()), floor / _DYNAMIC_RANGE)
    edges = find_edges(samples, level=power + floor, floor=floor, inner=inner)
    start, stop = (extent.start + round((first + edge) * channel.decimation) for edge in edges)
    return (start, stop) if stop > start else (box.start, box.stop)


def _compute_search_radius(box: Box) -> int:
    return int(min(_EDGE_ERROR * box.length + 48, _MAX_SEARCH_RADIUS))
