"""Joining the parts in which a long signal is reported: their order and their predictions."""

from collections import defaultdict
from functools import lru_cache
from operator import itemgetter

from radjax.analysis.records import Result
from radjax.classification.classifier import Prediction
from radjax.classification.families import get_families
from radjax.detection.detect import MAX_STREAM_DELAY
from radjax.dsp.box import Box

_RUNNER_UP_COUNT = 3


class OngoingSignals[T]:
    """A value for each signal of which a further part is expected, by the last part's box."""

    def __init__(self) -> None:
        self.entries: list[tuple[Box, T]] = []

    def pop_predecessor(self, box: Box) -> T | None:
        """Removes and returns the value of the signal that `box` continues, if there is one."""
        candidates = [
            (abs(old.centre - box.centre), index)
            for index, (old, _) in enumerate(self.entries)
            if old.stop == box.start and old.band_gap(box) < 0
        ]
        return self.entries.pop(min(candidates)[1])[1] if candidates else None

    def pop_expired(self, position: float) -> list[T]:
        """Removes and returns the values whose next part was due before sample `position`."""
        deadline = position - 2 * MAX_STREAM_DELAY
        expired = [value for box, value in self.entries if box.stop < deadline]
        self.entries = [entry for entry in self.entries if entry[0].stop >= deadline]
        return expired


class PooledPrediction:
    """The mean of several results' probabilities, weighted by their lengths.

    A mean is used because the errors of one sender's results are not independent. A result lists
    only its most probable labels, so the pooled confidences are lower bounds.
    """

    def __init__(self) -> None:
        self._labels, self._families = (
            defaultdict[str, float](float),
            defaultdict[str, float](float),
        )
        self._weight = 0

    def add_result(self, result: Result) -> None:
        self._weight += result.length
        self._families[result.family] += result.length * result.family_confidence
        for label, probability in ((result.label, result.confidence), *result.runners_up):
            self._labels[label] += result.length * probability
            if (family := _get_family(label)) != result.family:
                self._families[family] += result.length * probability

    def merge_from(self, other: "PooledPrediction") -> None:
        self._weight += other._weight
        for totals, added in ((self._labels, other._labels), (self._families, other._families)):
            for name, weight in added.items():
                totals[name] += weight

    def get_prediction(self) -> Prediction:
        """Returns the most probable family, and the most probable label within it."""
        family, family_weight = max(self._families.items(), key=itemgetter(1))
        means = [(label, weight / self._weight) for label, weight in self._labels.items()]
        ranked = sorted(means, key=itemgetter(1), reverse=True)
        best = next((each for each in ranked if _get_family(each[0]) == family), ranked[0])
        runners_up = tuple(each for each in ranked if each != best)[:_RUNNER_UP_COUNT]
        return Prediction(*best, runners_up, family, family_weight / self._weight)


@lru_cache(maxsize=1024)
def _get_family(label: str) -> str:
    return get_families([label])[0]
