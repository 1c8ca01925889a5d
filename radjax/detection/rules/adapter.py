"""The rule-based detector's results, in the form that a trained detector's have."""

from collections.abc import Iterable, Iterator

import numpy as np

from radjax.detection.channel import Segment, extract_channel
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.rules.detect import detect
from radjax.detection.rules.detection import LONGEST_PULSE, Detection
from radjax.detection.rules.spurious import without_faint

_END_SAMPLES = 32  # from an end of a short recording, within which a faint signal touches it


def detect_by_rules(
    blocks: Iterable[np.ndarray], *, is_stream: bool = False
) -> Iterator[ExtractedSignal]:
    """Yields the signals in a recording's blocks, each once its end has been seen."""
    found: Iterable[Detection] = detect(blocks, is_stream=is_stream)
    if isinstance(blocks, list) and (length := sum(map(len, blocks))) <= LONGEST_PULSE:
        found = list(found)
        found = found and without_faint(found, length, _END_SAMPLES)
    return map(_extract_signal, found)


def _extract_signal(detection: Detection) -> ExtractedSignal:
    box, segment = detection.box, Segment(detection.samples, detection.box.start)
    lowest, highest = segment.whole_band
    channel = extract_channel(segment, box, detection.channel or (lowest, highest), detection.noise)
    band_snr_db = -np.inf
    if detection.power and detection.noise:
        snr = detection.power / detection.noise
        band_snr_db = 10 * np.log10(snr * (highest - lowest) / box.bandwidth)
    return ExtractedSignal(
        box,
        channel,
        power=detection.power,
        band_snr_db=band_snr_db,
        is_steady=detection.is_steady,
        scale=detection.scale,
    )
