"""Page's test, which finds the stretches in which log-likelihood ratios add up to evidence."""

from collections.abc import Iterator

import numpy as np

from radjax.detection.rules.grid import pool

EVIDENCE = 20.0  # In nats: noise gathers this much less than once in e^20 = 5e8 steps.
_MOST = 3 * EVIDENCE  # in one step; any more would decide nothing else

Span = tuple[int, int]


def stretches(scores: np.ndarray) -> Iterator[Span]:
    """Yields each stretch that gains `EVIDENCE`. It ends at its best, once as much is lost."""
    gained = _gained(scores)
    # Only the few excursions that get high enough need to be walked.
    lows = np.concatenate([[-1], np.flatnonzero(gained <= 0), [len(scores)]])
    for index in np.unique(np.searchsorted(lows, np.flatnonzero(gained > EVIDENCE))):
        first, last = int(lows[index - 1]) + 1, int(lows[index])
        yield from _walk(np.minimum(scores[first:last], _MOST), first)


def may_gain_evidence(scores: np.ndarray) -> np.ndarray:
    """Gives whether each column of `scores` may have such a stretch, judged quickly by fours."""
    fours = 4 * pool(scores, 4) if len(scores) > 64 else scores
    return _gained(fours).max(axis=0, initial=0) > EVIDENCE / 2


def _gained(scores: np.ndarray) -> np.ndarray:
    """The largest sum of scores that ends at each step, or 0."""
    total = np.cumsum(np.minimum(scores, _MOST), axis=0, dtype=float)
    return total - np.minimum(np.minimum.accumulate(total), 0)


def _walk(scores: np.ndarray, offset: int) -> Iterator[Span]:
    start = stop = offset
    total = best = 0.0
    for index, score in enumerate(scores.tolist(), offset + 1):
        total += score
        if total > best:
            best, stop = total, index
        elif total <= 0 or total < best - EVIDENCE:
            if best > EVIDENCE:
                yield start, stop
            start, total, best = index, 0.0, 0.0
    if best > EVIDENCE:
        yield start, stop
