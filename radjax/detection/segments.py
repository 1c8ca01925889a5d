"""The ways of dividing a recording into signals, between which `--segments` chooses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from radjax.classification.model_storage import SHIPPED_DETECTOR
from radjax.detection.already_cut import MAX_CUT_LENGTH, segment_short_recording
from radjax.detection.channel import Segment, extract_channel
from radjax.detection.detect import detect
from radjax.detection.detector import Detector
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.model import load_detector, load_shipped_detector
from radjax.detection.window import BlockBuffer
from radjax.dsp.box import Box
from radjax.dsp.noise import estimate_noise_from_spectrogram
from radjax.errors import require

SEGMENTS = ("auto", "whole", "detect", "annotations")
MAX_SAMPLES = 2**24  # of a signal that is annotated or taken whole
_ANNOTATED_BAND = 1.2  # Factor by which an annotation's band is widened, since many are tight.

type Segmenter = Callable[[Iterable[np.ndarray]], Iterator[ExtractedSignal]]


def resolve_detector(detector: str | Path | Detector | None, segments: str) -> Detector | None:
    """Loads the value of `--detector`. None stands for the default."""
    if detector is None:
        return None
    require(
        segments in ("auto", "detect"),
        f"--segments={segments} uses no detector; leave out --detector",
    )
    if isinstance(detector, str | Path):
        return load_shipped_detector() if detector == SHIPPED_DETECTOR else load_detector(detector)
    require(callable(detector), f"detector is {detector!r}; give a name, a path or a callable")
    return detector


def select_segmenter(
    segments: str,
    detector: Detector | None = None,
    *,
    is_cut: bool = False,
    is_row: bool = False,
    is_stream: bool = False,
    annotations: Sequence[Box] | None = None,
    interval: int | None = None,
) -> Segmenter:
    """Returns the segmenter for a value of `--segments` and what a file says of a recording."""
    search = partial(detect, detector=detector, is_stream=is_stream, interval=interval)
    if segments == "annotations":
        require(annotations is not None, "only SigMF has annotations; leave out --segments")
        return partial(extract_annotations, boxes=annotations or ())
    if segments == "detect":
        return search
    if segments == "whole" or is_cut:
        return partial(extract_annotations, boxes=[Box(0, MAX_SAMPLES + 1)])
    return partial(_segment_automatically, search=search, is_row=is_row)


def extract_annotations(
    blocks: Iterable[np.ndarray], boxes: Sequence[Box]
) -> Iterator[ExtractedSignal]:
    """Yields what a recording holds of each of the boxes, which are in order of their starts."""
    window = BlockBuffer(blocks)
    for box in boxes:
        samples = window.read(box.start, box.start + min(box.length, MAX_SAMPLES + 1))
        require(
            len(samples) <= MAX_SAMPLES,
            f"one pulse may have at most {MAX_SAMPLES:,} samples; pass --segments=detect",
        )
        whole = ExtractedSignal.from_whole(box.start, samples.copy())
        widened = box._replace(bandwidth=_ANNOTATED_BAND * box.bandwidth)
        if widened.bandwidth < whole.box.bandwidth and len(samples):
            box, segment = box._replace(length=len(samples)), Segment(samples, box.start)
            # The noise shows beside the channel, and not within it.
            channel = extract_channel(
                segment, box, widened.band, estimate_noise_from_spectrogram(samples)
            )
            yield ExtractedSignal(box, channel)
        else:
            yield whole


def _segment_automatically(
    blocks: Iterable[np.ndarray], search: Segmenter, is_row: bool
) -> Iterator[ExtractedSignal]:
    """Searches a long recording. A short one, or a padded row, may be one cut pulse."""
    blocks, head = iter(blocks), []
    for block in blocks:
        head.append(block)
        if sum(map(len, head)) > MAX_CUT_LENGTH and not is_row:
            return search(chain(head, blocks))
    return iter(segment_short_recording(np.concatenate(head), is_row, search) if head else ())
