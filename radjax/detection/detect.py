"""The signals in a recording of any length, found window by window in bounded memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from radjax.detection.detector import Detection, Detector
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.extraction import SignalExtractor
from radjax.detection.linking import Track, link_detections, merge_tracks
from radjax.detection.model import TrainedDetector
from radjax.detection.rules.adapter import detect_by_rules
from radjax.detection.task import DetectionTask
from radjax.detection.window import BlockBuffer
from radjax.dsp.box import Box
from radjax.errors import require

WINDOW_LENGTH = 2**18  # IQ samples that a callable is given at once; real ones are twice as many
STREAM_INTERVAL = 2**22  # samples after which a stream reports an ongoing signal
_OVERLAP_FRACTION = 1 / 8  # of consecutive windows
_EXTRACTED_LENGTH = 2**19  # samples from which a long signal's first part is extracted
_CONTEXT_LENGTH = 2**15  # samples that are kept before a signal, for its edge and its noise
# Samples before the last block read, within which a stream's signal starts when it is reported.
MAX_STREAM_DELAY = STREAM_INTERVAL + 4 * _EXTRACTED_LENGTH
_WIDENING = 4  # the factor by which a band must grow, for a later part to replace the first


class _WindowResult(NamedTuple):
    start: int
    samples: np.ndarray
    detections: list[Detection]  # with boxes that count from the recording's start
    is_last: bool


def detect(
    blocks: Iterable[np.ndarray],
    detector: Detector | None = None,
    *,
    is_stream: bool = False,
    interval: float | None = None,
) -> Iterator[ExtractedSignal]:
    """Yields the signals in a recording's blocks, each as soon as its last window is processed.

    Args:
      detector: a trained detector or a callable. None selects the rule-based detector.
      is_stream: if True, no samples are read beyond the current window.
      interval: the samples after which a part of an ongoing signal is reported. By default that is
        `STREAM_INTERVAL` for a stream, and a file's signals are reported whole.
    """
    if detector is None:
        yield from detect_by_rules(blocks, is_stream=is_stream)
        return
    thread_count = 1
    if isinstance(detector, TrainedDetector):
        task, thread_count = detector.task, detector.thread_count
        detector = partial(detector, min_score=task.continuation_score)
    else:
        task = DetectionTask(WINDOW_LENGTH, score_threshold=0.0, continuation_score=0.0)
    lookahead = 0 if is_stream else thread_count
    interval = interval or (STREAM_INTERVAL if is_stream else math.inf)

    tracks: list[Track] = []
    reported_boxes: list[Box] = []  # Open tracks are filtered from these neighbours too.
    history, stop = np.zeros(0, np.float32), 0
    for window in _run_detector(blocks, detector, task.window_length, lookahead):
        overlap_length = int(_OVERLAP_FRACTION * len(window.samples))
        overlap_range = (stop - overlap_length, stop) if stop else (0, 0)
        tracks = merge_tracks(link_detections(tracks, window.detections, overlap_range), task)
        new_samples = window.samples[stop - window.start :]
        history = np.concatenate([history, new_samples]) if len(history) else new_samples
        stop += len(new_samples)
        settled_index = math.inf if window.is_last else stop - overlap_length

        confirmed_tracks = [track for track in tracks if track.score >= task.score_threshold]
        neighbours = reported_boxes + [track.box for track in confirmed_tracks]
        extractor = SignalExtractor(history, stop - len(history), neighbours, task)
        ended_tracks = [track for track in confirmed_tracks if track.box.stop <= settled_index]
        signals = extractor.extract_tracks(ended_tracks)
        tracks = [track for track in tracks if track.box.stop > settled_index]
        for track in tracks:
            if track.score >= task.score_threshold:
                signals += _advance_long_track(track, extractor, stop - overlap_length, interval)
        yield from sorted(signals, key=lambda signal: signal.box)

        starts = [track.box.start for track in tracks if not track.signal]
        history_start = (
            max(min([window.start, *starts]), stop - 2 * _EXTRACTED_LENGTH) - _CONTEXT_LENGTH
        )
        history = history[max(len(history) - (stop - history_start), 0) :]
        reported_boxes = [
            box for box in reported_boxes + [s.box for s in signals] if box.stop > history_start
        ]


def warm_up_detector(detector: Detector | None) -> None:
    """Compiles a trained detector now, so that a live stream need not wait for that later."""
    if isinstance(detector, TrainedDetector):
        detector(np.arange(64, dtype=np.float32))


def _advance_long_track(
    track: Track, extractor: SignalExtractor, settled_index: int, interval: float
) -> list[ExtractedSignal]:
    """Extracts a long open track's samples, and returns its signal once per `interval` samples."""
    if track.signal and track.latest.bandwidth > _WIDENING * track.signal.box.bandwidth:
        # A carrier that has gained sidebands is better classified from its later samples.
        later = extractor.extract_open_track(replace(track, box=track.latest))
        track.signal = replace(later, box=later.box._replace(start=track.signal.box.start))
    elif not track.signal and track.box.length >= min(_EXTRACTED_LENGTH, interval):
        track.signal = extractor.extract_open_track(track)
    if not track.signal or settled_index - track.signal.box.start < interval:
        return []
    signal, track.signal = track.signal, None
    track.box = track.latest._replace(start=settled_index, length=track.box.stop - settled_index)
    track.is_resumed = True
    box = signal.box._replace(length=settled_index - signal.box.start)
    return [replace(signal, box=box, is_ongoing=True)]


def _run_detector(
    blocks: Iterable[np.ndarray], detector: Detector, window_length: int, lookahead: int
) -> Iterator[_WindowResult]:
    """Yields each window with its detections, while `lookahead` threads work on the next ones."""

    def detect_in_window(start: int, samples: np.ndarray, is_last: bool) -> _WindowResult:
        samples = samples.view()
        samples.flags.writeable = False
        found = [_locate_detection(each, start, samples) for each in detector(samples)]
        return _WindowResult(start, samples, [d for d in found if d.box.length > 0], is_last)

    pending: deque[Future[_WindowResult]] = deque()
    with ThreadPoolExecutor(max(lookahead, 1)) as pool:
        for window in _read_windows(blocks, window_length):
            pending.append(pool.submit(detect_in_window, *window))
            if len(pending) > lookahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _read_windows(
    blocks: Iterable[np.ndarray], window_length: int
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Yields (start, samples, is last). The last window is moved back, so that it is full."""
    reader, previous, start = BlockBuffer(blocks), 0, 0
    if not len(head := reader.read(0, 1)):
        return
    size = window_length * (1 if np.iscomplexobj(head) else 2)
    while len(samples := reader.read(previous, start + size + 1)) > start + size - previous:
        yield start, samples[start - previous : -1], False
        previous, start = start, start + int((1 - _OVERLAP_FRACTION) * size)
    yield previous + max(len(samples) - size, 0), samples[-size:], True


def _locate_detection(detection: Detection, window_start: int, samples: np.ndarray) -> Detection:
    """Returns a detection that is clipped to its window, and counts from the recording's start."""
    require(
        isinstance(detection, Detection)
        and np.isfinite([*detection.box, detection.score]).all()
        and min(detection.box[1], detection.box[3]) > 0,
        f"the detector returned {detection!r}; return a list of Detection(Box(start, length, "
        "centre, bandwidth), score) with finite values and a positive length and bandwidth",
    )
    box, lowest = Box(*detection.box), -0.5 if np.iscomplexobj(samples) else 0.0
    require(
        lowest <= box.centre <= 0.5,
        f"the detector returned a box with centre={box.centre}; give a normalised frequency "
        f"from {lowest} to 0.5",
    )
    start, stop = max(round(box.start), 0), min(round(box.stop), len(samples))
    located = Box(window_start + start, stop - start, float(box.centre), float(box.bandwidth))
    return Detection(located, float(detection.score))
