"""A signal as the host stage passes it to the classifier and the measurements."""

from dataclasses import dataclass, replace

import numpy as np

from radjax.detection.channel import Band, ChannelSamples
from radjax.dsp.box import Box


@dataclass(frozen=True)
class ExtractedSignal:
    """A signal's box in its recording, with the samples of its channel."""

    box: Box
    channel: ChannelSamples  # of the first part alone, if the signal is long
    score: float | None = None  # None if it was not detected, but annotated or taken whole
    power: float | None = None  # at the gain of `channel`; None likewise
    band_snr_db: float = -np.inf  # within the box's band, where it was detected
    is_blank: bool = False  # it was taken whole, though the detector found nothing in it
    is_steady: bool = False  # it lasts the whole recording, or outlasts a window
    is_ongoing: bool = False  # a later signal continues it from `box.stop`
    scale: float = 1.0  # the recorded amplitude of a sample of 1 in `channel`
    clear_band: Band = (-np.inf, np.inf)  # out to halfway to its neighbours

    @classmethod
    def from_whole(cls, start: int, samples: np.ndarray) -> "ExtractedSignal":
        """Returns the signal that fills `samples` in time and in frequency."""
        band = (0.0, 1.0) if np.iscomplexobj(samples) else (0.25, 0.5)
        return cls(Box(start, len(samples), *band), ChannelSamples(samples, None, *band))

    def shift_start(self, sample_count: int) -> "ExtractedSignal":
        """Returns the same signal, `sample_count` samples later."""
        return replace(self, box=self.box._replace(start=self.box.start + sample_count))
