"""An accuracy with its confidence interval."""

import math
from typing import NamedTuple

_Z_95 = 1.959963984540054  # The standard normal quantile for a two-sided 95 % interval.


class Score(NamedTuple):
    """An accuracy, and the number of examples on which it was measured."""

    accuracy: float
    example_count: int  # This is 0 if the count is unknown.

    @property
    def interval(self) -> tuple[float, float]:
        """The bounds of the 95 % Wilson score interval, which are NaN if `example_count` is 0.

        Unlike the normal approximation, this interval is valid at an accuracy of 0 or 1.
        """
        p, n = self
        if not n:
            return math.nan, math.nan
        centre, half_width = n * p + _Z_95**2 / 2, _Z_95 * math.sqrt(n * p * (1 - p) + _Z_95**2 / 4)
        return max((centre - half_width) / (n + _Z_95**2), 0), min(
            (centre + half_width) / (n + _Z_95**2), 1
        )
