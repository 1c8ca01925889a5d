"""Decimating a recording to a range of frequencies, so that the detector resolves it finely."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from radjax.detection.channel import Band
from radjax.detection.channel_filter import ChannelFilter, iterate_frames
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.dsp.box import Box

MAX_DECIMATION = 4096
_MIN_GUARD_LENGTH = 2**15  # recorded samples
_MIN_GUARD_OUTPUTS = 128  # decimated samples
# The range is placed between these fractions of the decimated rate, and the filter is flat to the
# third. The detector takes a carrier at 0 Hz for a DC offset, so only a DC offset may lie there.
_LOWER_EDGE, _UPPER_EDGE, _PASSBAND_EDGE = 0.03, 0.42, 0.46


@dataclass(frozen=True)
class Subband:
    """A view of a recording, in which frequency f is `shift + f / decimation` of the recording.

    The default is the recording itself. `band` holds the centres of the signals to report.
    """

    band: Band = (-math.inf, math.inf)
    shift: float = 0.0
    decimation: int = 1
    is_from_real: bool = False

    @classmethod
    def from_band(cls, band: Band, *, is_real: bool) -> "Subband":
        """Returns the most decimated view that holds `band`, in normalised frequencies."""
        low, high = max(band[0], 0.0 if is_real else -0.5), min(band[1], 0.5)
        holds_dc = low <= 0 <= high
        rate = (
            max(-low, high) / _UPPER_EDGE
            if holds_dc
            else (high - low) / (_UPPER_EDGE - _LOWER_EDGE)
        )
        decimation = scipy.fft.prev_fast_len(int(1 / np.clip(rate, 1 / MAX_DECIMATION, 1)), True)
        if decimation < (3 if is_real else 2):  # The detector decimates real samples by 2 itself.
            return cls(band)
        middle = (_LOWER_EDGE + _UPPER_EDGE) / 2 / decimation
        return cls(band, 0.0 if holds_dc else (low + high) / 2 - middle, decimation, is_real)

    def filter_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yields the samples of this view, given the `blocks` of the recording."""
        if self.decimation == 1:
            yield from blocks
            return
        flat, stop = _PASSBAND_EDGE / self.decimation, 0.5 / self.decimation
        channel = ChannelFilter(self.shift, self.decimation, (-flat, flat), (-stop, stop))
        outputs = max(_MIN_GUARD_OUTPUTS, _MIN_GUARD_LENGTH >> self.decimation.bit_length())
        for frame in iterate_frames(blocks, outputs * self.decimation):
            if len(samples := channel.filter_frame(frame, frame.start, frame.stop)):
                yield samples

    def holds_frequency(self, frequency: float) -> bool:
        """Returns True if a normalised `frequency` of the recording lies in `band`."""
        return self.band[0] <= frequency <= self.band[1]

    def restore_frequency(self, frequency: float) -> float:
        """Returns a normalised `frequency` of this view as one of the recording."""
        return self.shift + frequency / self.decimation

    def restore_signal(self, signal: ExtractedSignal, length: int | None) -> ExtractedSignal:
        """Returns a signal of this view as a signal of the recording of `length` samples."""
        if (factor := self.decimation) == 1:
            return signal
        box, channel = signal.box, signal.channel
        start, stop = box.start * factor, min(box.stop * factor, length or box.stop * factor)
        centre, bandwidth = self.restore_frequency(box.centre), box.bandwidth / factor
        channel = replace(
            channel,
            shift=self.restore_frequency(channel.shift),
            decimation=channel.decimation * factor,
            band_fraction=channel.band_fraction * (1 + self.is_from_real) / factor,
            is_from_real=self.is_from_real,
        )
        return replace(signal, box=Box(start, stop - start, centre, bandwidth), channel=channel)
