"""Joining the boxes of consecutive, overlapping windows into tracks."""

from dataclasses import dataclass

import numpy as np

from radjax.detection.detector import Detection
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.suppression import MIN_BANDWIDTH, widen_lines
from radjax.detection.task import DetectionTask
from radjax.dsp.box import Box

_MIN_AFFINITY = 0.08  # the product of two boxes' overlaps in time and in frequency
_MIN_OVERLAP = 0.25  # of the shorter of two tracks, from which they are one signal
_MAX_PULSE_RATIO = 0.1  # of their lengths, up to which the shorter is a pulse inside the longer
_MIN_SHARED_BAND = 0.5  # of the wider band, for two boxes to be on one channel
_MAX_CENTRE_OFFSET = 0.15  # of the wider band, for a carrier to be on its channel


@dataclass(eq=False)
class Track:
    """One signal, as the windows so far have seen it."""

    box: Box  # its whole extent
    latest: Box  # its box in the last window that saw it
    score: float  # the highest in any window
    signal: ExtractedSignal | None = None  # its first part, once that is too long to keep
    is_resumed: bool = False  # an earlier part has been reported, so its start is no edge


def link_detections(
    tracks: list[Track], detections: list[Detection], overlap_range: tuple[int, int]
) -> list[Track]:
    """Returns the tracks after one more window. A track that continues is updated in place.

    Args:
      detections: of the new window, with boxes that count from the recording's start.
      overlap_range: the first and the last sample that the new window shares with the previous one.
        Each window is trusted on its own side of their midpoint.
    """
    midpoint = sum(overlap_range) // 2
    affinity = _compute_affinity(
        [t.latest for t in tracks], [d.box for d in detections], overlap_range
    )
    continued: dict[int, int] = {}
    matched = set()
    candidates = np.argwhere(affinity >= _MIN_AFFINITY)
    for old, new in candidates[np.argsort(-affinity[*candidates.T], stable=True)].tolist():
        if old not in continued and new not in matched:
            continued[old] = new
            matched.add(new)
            _extend_track(tracks[old], detections[new], midpoint)
    kept = [t for i, t in enumerate(tracks) if i in continued or t.box.start < midpoint]
    unmatched = (each for i, each in enumerate(detections) if i not in matched)
    return kept + [Track(d.box, d.box, d.score) for d in unmatched if d.box.stop > midpoint]


def merge_tracks(tracks: list[Track], task: DetectionTask) -> list[Track]:
    """Returns the tracks, in which those that overlap on one channel have become one."""
    merged: list[Track] = []
    open_tracks: list[Track] = []  # those of `merged` that a later track may overlap
    for track in sorted(tracks, key=lambda each: each.box.start):
        open_tracks = [each for each in open_tracks if each.box.stop > track.box.start]
        for earlier in open_tracks:
            shorter, longer = sorted((earlier.box.length, track.box.length))
            if (
                earlier.box.overlap(track.box) > _MIN_OVERLAP * shorter
                and (shorter > min(_MAX_PULSE_RATIO * longer, task.max_pulse_length))
                and min(earlier.score, track.score) >= task.score_threshold
                and is_same_channel(earlier.box, track.box)
            ):
                earlier.box = join_boxes(earlier.box, track.box)
                earlier.latest = max(earlier.latest, track.latest, key=lambda box: box.stop)
                earlier.score = max(earlier.score, track.score)
                break
        else:
            merged.append(track)
            open_tracks.append(track)
    return merged


def is_same_channel(first: Box, second: Box) -> bool:
    """Returns True if the bands mostly coincide, or one lies at the centre of the other."""
    wider = max(first.bandwidth, second.bandwidth, MIN_BANDWIDTH)
    distance = abs(first.centre - second.centre)
    shared = min(-first.band_gap(second), first.bandwidth, second.bandwidth)
    return shared > _MIN_SHARED_BAND * wider or distance < _MAX_CENTRE_OFFSET * wider


def join_boxes(first: Box, second: Box) -> Box:
    """Returns the box of one signal, given two estimates. Like bands are averaged by length."""
    union = first.around(second)
    if -first.band_gap(second) <= _MIN_SHARED_BAND * union.bandwidth:
        return union
    weight = second.length / (first.length + second.length)
    return union._replace(
        centre=first.centre + weight * (second.centre - first.centre),
        bandwidth=first.bandwidth + weight * (second.bandwidth - first.bandwidth),
    )


def _compute_affinity(old: list[Box], new: list[Box], overlap_range: tuple[int, int]) -> np.ndarray:
    """Returns `[old, new]`, from 0 to 1: how well two boxes agree within `overlap_range`."""

    def compute_edges(boxes: list[Box]) -> tuple[np.ndarray, np.ndarray]:
        start, length, centre, bandwidth = np.reshape(boxes, (-1, 4)).T
        half = widen_lines(np.stack([start, centre, length, bandwidth], -1))[:, 3] / 2
        return (
            np.stack([start.clip(*overlap_range), centre - half]),
            np.stack([(start + length).clip(*overlap_range), centre + half]),
        )

    old_low, old_high = (edges[:, :, None] for edges in compute_edges(old))
    new_low, new_high = (edges[:, None, :] for edges in compute_edges(new))
    overlap = (np.minimum(old_high, new_high) - np.maximum(old_low, new_low)).clip(0)
    union = np.maximum(old_high, new_high) - np.minimum(old_low, new_low)
    narrower = np.minimum(old_high - old_low, new_high - new_low)[1]
    # A carrier may gain sidebands, and a sweep moves, so bands count mostly by containment.
    return overlap[0] / union[0].clip(1) * overlap[1] / narrower * (narrower / union[1]) ** 0.25


def _extend_track(track: Track, detection: Detection, midpoint: int) -> None:
    old, new = track.box, detection.box
    start = old.start if old.start < midpoint else new.start
    stop = max(new.stop if new.stop > midpoint else old.stop, start + 1)
    track.box, track.latest = join_boxes(old, new)._replace(start=start, length=stop - start), new
    track.score = max(track.score, detection.score)
