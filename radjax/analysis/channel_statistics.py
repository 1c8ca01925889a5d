"""Running statistics of the signals on one channel, which merge and take constant memory."""

import math
from typing import NamedTuple

import numpy as np

from radjax.analysis.parts import PooledPrediction
from radjax.analysis.records import Result

# Intervals that are kept exactly, so that overlapping results count once. Older ones are summed.
_MAX_INTERVAL_COUNT = 64
_MIN_CONFIDENCE = 0.7  # of a family, from which it distinguishes two signals on one frequency
_MAX_BANDWIDTH_RATIO = 4.0  # between two estimates of one channel
_MIN_AIRTIME_RATIO = 0.1  # under which a second family on a channel counts as misclassification


class Measurements(NamedTuple):
    """Frequencies are in Hz, or normalised if the sample rate is unknown. NaN means unknown."""

    frequency: float
    bandwidth: float
    resolution: float  # the least difference in frequency between two channels
    band_snr_db: float
    power_dbfs: float


class ChannelStatistics:
    """Means over the airtime of some results, their pooled prediction, and their times."""

    def __init__(self) -> None:
        self.prediction = PooledPrediction()
        self.first_start, self.last_stop = math.inf, -math.inf
        self._sums, self._weights = np.zeros((2, len(Measurements._fields)))
        self._intervals: list[tuple[float, float]] = []
        self._older_airtime, self._older_count = 0.0, 0

    def add_result(
        self, result: Result, values: Measurements, interval: tuple[float, float], start: float
    ) -> None:
        """Adds a result.

        Args:
          interval: its time on an axis along which all recordings lie end to end.
          start: its start as the survey reports it.
        """
        duration = interval[1] - interval[0]
        self.prediction.add_result(result)
        self._sums += duration * np.nan_to_num(values)
        self._weights += duration * np.isfinite(values)
        self.first_start = min(self.first_start, start)
        self.last_stop = max(self.last_stop, start + duration)
        self._add_intervals([interval])

    def merge_from(self, other: "ChannelStatistics") -> None:
        self.prediction.merge_from(other.prediction)
        self._sums += other._sums
        self._weights += other._weights
        self.first_start = min(self.first_start, other.first_start)
        self.last_stop = max(self.last_stop, other.last_stop)
        previous_airtime, previous_count = self.get_airtime(), self.get_signal_count()
        self._add_intervals(other._intervals)
        if other._older_count:  # Its older signals overlap these as much as its recent ones do.
            recent_airtime = other.get_airtime() - other._older_airtime
            airtime_fraction = (self.get_airtime() - previous_airtime) / recent_airtime
            count_fraction = (self.get_signal_count() - previous_count) / len(other._intervals)
            self._older_airtime += other._older_airtime * airtime_fraction
            self._older_count += round(other._older_count * max(count_fraction, 0))

    def extend_last_signal(self, duration: float) -> None:
        """Lengthens the last signal by `duration`, during which it is known to have gone on."""
        start, stop = self._intervals.pop()
        self._intervals.append((start, stop + duration))
        self.last_stop += duration

    def get_means(self) -> Measurements:
        return Measurements(*(self._sums / np.where(self._weights, self._weights, np.nan)).tolist())

    def get_airtime(self) -> float:
        return self._older_airtime + sum(stop - start for start, stop in self._intervals)

    def get_signal_count(self) -> int:
        return self._older_count + len(self._intervals)

    def get_confident_family(self) -> str | None:
        prediction = self.prediction.get_prediction()
        return prediction.family if prediction.family_confidence >= _MIN_CONFIDENCE else None

    def _add_intervals(self, intervals: list[tuple[float, float]]) -> None:
        union: list[tuple[float, float]] = []
        for start, stop in sorted(self._intervals + intervals):
            if union and start <= union[-1][1]:
                union[-1] = union[-1][0], max(union[-1][1], stop)
            else:
                union.append((start, stop))
        older, self._intervals = union[:-_MAX_INTERVAL_COUNT], union[-_MAX_INTERVAL_COUNT:]
        self._older_airtime += sum(stop - start for start, stop in older)
        self._older_count += len(older)


def group_channels(groups: list[ChannelStatistics]) -> list[ChannelStatistics]:
    """Merges `groups` that are one channel, and returns new objects in order of frequency.

    Two groups are one channel if the wider band holds the other's centre and their bandwidths are
    alike, unless both have a confident family, these differ, and neither is rare.
    """
    groups = sorted(groups, key=lambda group: -group.get_airtime())
    means = np.reshape([group.get_means() for group in groups], (-1, len(Measurements._fields)))
    frequency, bandwidth = means[:, 0], np.maximum(means[:, 1], 2 * means[:, 2])
    airtime = np.array([group.get_airtime() for group in groups])
    family = np.array([group.get_confident_family() or "" for group in groups], str)
    channels: dict[int, ChannelStatistics] = {}  # by the index of its first and largest group
    for index, group in enumerate(groups):
        candidates = np.fromiter(channels, int)
        wider = np.maximum(bandwidth[candidates], bandwidth[index])
        distance = abs(frequency[candidates] - frequency[index]) / wider
        is_alike = wider**2 <= _MAX_BANDWIDTH_RATIO * bandwidth[candidates] * bandwidth[index]
        is_same_family = (family[candidates] == family[index]) & bool(family[index])
        is_uncertain = (family[candidates] == "") | (not family[index])
        is_rare = airtime[index] < _MIN_AIRTIME_RATIO * airtime[candidates]
        fits = (distance < 0.5) & is_alike & (is_same_family | is_uncertain | is_rare)
        if fits.any():
            cost = np.where(fits, distance + ~is_same_family, np.inf)
            channels[int(candidates[cost.argmin()])].merge_from(group)
        else:
            channels.setdefault(index, ChannelStatistics()).merge_from(group)
    return sorted(channels.values(), key=lambda channel: channel.get_means().frequency)
