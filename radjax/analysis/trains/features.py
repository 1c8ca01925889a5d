"""The features of each pulse other than its arrival time, and their spread within one emitter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from radjax.readers.pulses import Pulses

# Bounds on the standard deviation of one emitter's frequency, relative to the largest frequency.
_FREQUENCY_ERROR_RANGE = (1e-6, 0.005)
# Bounds on the standard deviation of one emitter's pulse width, relative to the width.
_WIDTH_ERROR_RANGE = (0.01, 0.15)
# Bounds on the standard deviation of one emitter's angle of arrival, in degrees.
_ANGLE_ERROR_RANGE = (0.1, 8.0)
# Fractions of the median pulse bandwidth that are added to the bounds on the frequency error.
_CENTRE_ERROR_RANGE = (0.01, 0.05)
# Distance from an emitter's median, in its standard deviations, beyond which a pulse is an outlier.
_OUTLIER_DISTANCE = 6
# Number of nearby outliers that count as another channel or pulse width of the same emitter.
_MIN_MODE_SIZE = 3


class Features(NamedTuple):
    """The available features among frequency, log pulse width and angle of arrival."""

    names: list[str]
    # `[pulses, features]`, with the columns in the order of `names`.
    values: np.ndarray
    # `[features]` lower and upper bounds on the standard deviation within one emitter.
    min_errors: np.ndarray
    max_errors: np.ndarray
    # `[pulses, up to 2]` level and bandwidth, which vary more within one emitter than `values` do.
    auxiliary_values: np.ndarray

    @classmethod
    def from_pulses(cls, pulses: Pulses) -> "Features":
        """Returns the features of `pulses`, with missing values replaced by the median."""
        columns: dict[str, tuple] = {}
        if pulses.frequency is not None:
            errors = np.multiply(_FREQUENCY_ERROR_RANGE, np.nanmax(abs(pulses.frequency)) or 1)
            if pulses.bandwidth is not None:
                errors += np.multiply(_CENTRE_ERROR_RANGE, np.nanmedian(abs(pulses.bandwidth)))
            columns["frequency"] = (
                _impute_median(pulses.frequency),
                _adjust_for_quantization(errors, _estimate_quantization_step(pulses.frequency)),
            )
        if pulses.width is not None and np.any(is_positive := pulses.width > 0):
            widths = np.where(is_positive, pulses.width, np.nan)
            columns["width"] = (
                _impute_median(np.log(widths)),
                _adjust_for_quantization(
                    _WIDTH_ERROR_RANGE, _estimate_quantization_step(widths) / np.nanmedian(widths)
                ),
            )
        if pulses.angle is not None:
            columns["angle"] = (
                _rotate_angles(_impute_median(pulses.angle)),
                _adjust_for_quantization(
                    _ANGLE_ERROR_RANGE, _estimate_quantization_step(pulses.angle)
                ),
            )
        values = _stack_columns([values for values, _ in columns.values()], pulses)
        min_errors, max_errors = np.reshape([errors for _, errors in columns.values()], (-1, 2)).T
        auxiliary = [
            _impute_median(column)
            for column in (pulses.level, pulses.bandwidth)
            if column is not None
        ]
        return cls(list(columns), values, min_errors, max_errors, _stack_columns(auxiliary, pulses))

    def is_compact(self, members: np.ndarray) -> bool:
        """Returns True if the pulses at indices `members` agree in a feature, unlike clutter."""
        return len(members) > 1 and bool(
            np.any(estimate_robust_deviation(self.values[members]) < self.max_errors)
        )

    def drop_outliers(self, members: np.ndarray) -> np.ndarray:
        """Returns `members` without the isolated pulses that are far from their median."""
        values = self.values[members]
        scores = (values - np.median(values, axis=0)) / np.maximum(
            estimate_robust_deviation(values), self.min_errors
        )
        is_outlier = np.any(abs(scores) > _OUTLIER_DISTANCE, axis=1)
        if is_outlier.any():
            # Rounding merges equal points, on which a k-d tree takes quadratic time.
            cells, cell_indices, counts = np.unique(
                np.round(scores[is_outlier]), axis=0, return_inverse=True, return_counts=True
            )
            _, neighbours = KDTree(cells).query(
                cells, _MIN_MODE_SIZE, p=np.inf, distance_upper_bound=_OUTLIER_DISTANCE
            )
            mode_sizes = np.append(counts, 0)[neighbours].sum(axis=1)
            is_outlier[is_outlier] = mode_sizes[cell_indices] < _MIN_MODE_SIZE
        return members[~is_outlier]

    def is_within_range(self, candidates: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Returns a mask of the `candidates` within, or just outside, the ranges of `members`.

        Both arguments are arrays of pulse indices, and the mask has the shape of `candidates`.
        """
        low, high = self.values[members].min(axis=0), self.values[members].max(axis=0)
        radius = 0.75 * (high - low) + 2 * self.min_errors
        return np.all(abs(self.values[candidates] - (low + high) / 2) < radius, axis=1)


def estimate_robust_deviation(values: np.ndarray) -> np.ndarray:
    """Returns the standard deviation of each column of `values` (`[pulses, features]`).

    It is estimated from the median absolute deviation, which is robust to outliers.
    """
    return 1.48 * np.median(abs(values - np.median(values, axis=0)), axis=0)


def _estimate_quantization_step(values: np.ndarray) -> float:
    """Returns the step to which `values` are quantised, or 0 if none is evident."""
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    return steps.min() if len(steps) > 2 and np.median(steps) < 1.01 * steps.min() else 0


def _adjust_for_quantization(errors: ArrayLike, step: float) -> tuple[float, float]:
    """Returns the bounds `errors`, with the lower one raised to at least half of `step`.

    A coarse step is ignored, because it reflects round nominal values and not quantisation.
    """
    min_error, max_error = np.asarray(errors)
    return max(min_error, step / 2) if step < max_error / 2 else min_error, max_error


def _stack_columns(columns: list[np.ndarray], pulses: Pulses) -> np.ndarray:
    return np.reshape(columns, (len(columns), len(pulses.time))).T


def _impute_median(values: np.ndarray) -> np.ndarray:
    """Replaces missing values with the median. Timing later assigns those pulses to emitters."""
    return np.where(np.isfinite(values), values, np.nanmedian(values))


def _rotate_angles(degrees: np.ndarray) -> np.ndarray:
    """Rotates the angles so that the wrap from 360 to 0 degrees is in the emptiest sector."""
    counts, edges = np.histogram(degrees % 360, 36, (0, 360))
    return (degrees - edges[counts.argmin() :][:2].mean()) % 360
