"""Non-maximum suppression of a window's candidate boxes."""

import numpy as np

from radjax.detection.grids import compute_intersection
from radjax.detection.task import MAX_CANDIDATES, DetectionTask

_VOTING_IOU = 0.5  # from which a suppressed box contributes to the one that is kept
_VOTING_EXPONENT = 6  # of the score, as a box's weight in that mean
_NESTED_FRACTION = 0.5  # of the smaller box's area, from which it lies inside the other
_MIN_CYCLES = 6.0  # time-bandwidth product to which a box is widened for comparison
MIN_BANDWIDTH = 2e-4  # the narrowest band that the detector resolves


def widen_lines(boxes: np.ndarray) -> np.ndarray:
    """Returns boxes `[..., 4]` whose bandwidths are no less than the detector can resolve."""
    resolution = np.maximum(_MIN_CYCLES / np.maximum(boxes[..., 2:3], 1), MIN_BANDWIDTH)
    return np.concatenate([boxes[..., :3], np.maximum(boxes[..., 3:], resolution)], -1)


def suppress_duplicates(
    scores: np.ndarray, boxes: np.ndarray, task: DetectionTask, min_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scores `[kept]` in descending order, and the boxes `[kept, 4]`.

    Each kept box is the weighted mean of its near copies among the candidates `[cells, 4]`
    that score `min_score` or more.
    """
    order = np.flatnonzero(scores >= min_score)
    order = order[np.argsort(-scores[order], stable=True)[:MAX_CANDIDATES]]
    scores, boxes = scores[order], boxes[order].astype(float)
    widened = widen_lines(boxes)
    areas, votes = widened[:, 2] * widened[:, 3], scores**_VOTING_EXPONENT
    remaining, kept, means = np.arange(len(scores)), [], []
    while len(remaining):
        best, area = remaining[0], areas[remaining]
        shared = compute_intersection(widened[best], widened[remaining])
        iou = shared / (area + area[0] - shared)
        voters = remaining[iou >= _VOTING_IOU]
        kept.append(best)
        means.append(votes[voters] @ boxes[voters] / votes[voters].sum())
        is_nested = shared >= _NESTED_FRACTION * np.minimum(area, area[0])
        is_nested &= scores[remaining] < task.nested_score
        remaining = remaining[1:][((iou < task.duplicate_iou) & ~is_nested)[1:]]
    return scores[kept], np.reshape(means, (-1, 4))
