"""What a detector gives."""

from dataclasses import dataclass, replace

import numpy as np

from radjax.dsp.box import Box

MAX_SAMPLES = 2**24  # that one detection carries
LONGEST_PULSE = 2**15  # Samples of a radar pulse, where one must be told from a lasting signal.

Channel = tuple[float, float]  # a lower and an upper frequency, in cycles a sample


@dataclass(frozen=True)
class Detection:
    """A signal's place in its recording, and the samples of that time, at some gain."""

    box: Box
    samples: np.ndarray  # of a part alone, if it outlasts the detector's window
    power: float | None = None  # while it is on; None if it was not detected, but taken whole
    noise: float | None = None  # the density beside it, as the power of so much white noise
    channel: Channel | None = None  # the band that is clear of neighbours, unless all of it is
    is_blank: bool = False  # it was taken whole, though a search found nothing in it
    is_steady: bool = False  # it had no edges in the samples that were searched
    scale: float = 1.0  # the recorded amplitude of a sample of 1

    @classmethod
    def whole(cls, start: int, samples: np.ndarray) -> "Detection":
        """Gives the detection of samples that are one signal, from end to end of the band."""
        band = (0.0, 1.0) if np.iscomplexobj(samples) else (0.25, 0.5)
        return cls(Box(start, len(samples), *band), samples)

    def delayed(self, samples: int) -> "Detection":
        """Gives the same detection, that many samples later."""
        return replace(self, box=self.box._replace(start=self.box.start + samples))
