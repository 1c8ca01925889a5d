"""What a detector is, and what it returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from radjax.dsp.box import Box


@dataclass(frozen=True)
class Detection:
    """A box within one window, and the detector's score for it, from 0 to 1."""

    box: Box
    score: float = 1.0


class Detector(Protocol):
    """A trained detector, or a callable of your own that `classify` takes as `detector`."""

    def __call__(self, samples: np.ndarray) -> list[Detection]:
        """Returns the signals in one window of real or IQ samples, which it must not modify.

        A box's `start` counts from the window's first sample. Its `centre` and `bandwidth` are
        normalised frequencies: from -0.5 to 0.5 for IQ samples, and from 0 to 0.5 for real ones.
        """
