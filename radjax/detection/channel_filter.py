"""Filtering a channel of any length by overlap-save, so that the output is continuous.

`extract_channel` keeps a rectangular band of one segment's DFT. Consecutive segments join only if
the band's edges are tapered, and the phase of the frequency shift runs on between them.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft

from radjax.detection.channel import Band, Segment
from radjax.detection.window import BlockBuffer
from radjax.dsp.scale import to_single_precision
from radjax.dsp.spectra import resample_spectrum, wrap_frequency

_FRAME_GUARDS = 8  # the length of a frame's segment, in guard intervals
# The product of a transition's width and the guard interval, which keeps errors under -50 dB.
TRANSITION_CYCLES = 4.0


class Frame(NamedTuple):
    """Samples `start` to `stop` of a recording, within a `segment` with a guard on each side."""

    start: int
    stop: int
    segment: Segment
    scale: float  # the recorded amplitude of a sample of 1 in `segment`


def iterate_frames(
    blocks: Iterable[np.ndarray], guard_length: int, first_index: int = 0
) -> Iterator[Frame]:
    """Yields frames that tile `blocks`, which begin at sample `first_index` of a recording.

    Each segment starts at a multiple of `guard_length`, and is zero outside the blocks.
    """
    reader, hop = BlockBuffer(blocks), (_FRAME_GUARDS - 2) * guard_length
    start = first_index // guard_length * guard_length
    while True:
        first, last = start - guard_length - first_index, start + hop + guard_length - first_index
        samples, scale = to_single_precision(reader.read(max(first, 0), last))
        end = first_index + max(first, 0) + len(samples)
        if end <= max(start, first_index):
            return
        padded = np.pad(samples, (max(-first, 0), first_index + last - end))
        segment = Segment(padded, start - guard_length)
        yield Frame(max(start, first_index), min(start + hop, end), segment, scale)
        start += hop


@dataclass(frozen=True)
class ChannelFilter:
    """Shifts `centre` to 0 Hz, filters and decimates. Output k is at input sample k * `decimation`.

    Attributes:
      centre: a normalised frequency.
      decimation: it must divide the guard length of the frames.
      passband: the offsets from `centre` between which the gain is 1.
      stopband: the offsets outside which the gain is 0.
    """

    centre: float
    decimation: int
    passband: Band
    stopband: Band

    def filter_frame(self, frame: Frame, start: int, stop: int) -> np.ndarray:
        """Returns the IQ outputs at those input samples from `start` to `stop` that `frame` holds.

        A signal keeps its power, whether the recording is real or IQ.
        """
        first, last = (
            -(-index // self.decimation)
            for index in (max(start, frame.start), min(stop, frame.stop))
        )
        if first >= last:
            return np.zeros(0, np.complex64)
        segment = self._select_segment(frame.segment, first, last)
        size = len(segment.samples)
        count, centre_bin = size // self.decimation, round(self.centre * size)
        residual = self.centre - centre_bin / size
        offsets = scipy.fft.fftfreq(count, self.decimation) - residual
        samples = resample_spectrum(
            segment.spectrum, count, centre_bin, self._compute_gain(wrap_frequency(offsets))
        )
        indices = np.arange(first, last) - segment.start // self.decimation
        phase = residual * self.decimation * indices + self.centre * segment.start % 1
        gain = frame.scale * (1 if np.iscomplexobj(segment.samples) else 2**0.5)
        mixed = samples[indices[0] : indices[-1] + 1] * np.exp(np.complex64(-2j * np.pi * phase))
        return mixed * gain

    def _compute_gain(self, offsets: np.ndarray) -> np.ndarray:
        edges = self.stopband[0], *self.passband, self.stopband[1]
        return np.sin(np.float32(np.pi / 2 * np.interp(offsets, edges, (0, 1, 1, 0)))) ** 2

    def _select_segment(self, shared: Segment, first: int, last: int) -> Segment:
        """Returns a short segment around the outputs `first` to `last`, or else the shared one."""
        transition = min(abs(np.subtract(self.passband, self.stopband)))
        margin = math.ceil(TRANSITION_CYCLES / transition / self.decimation)
        size = self.decimation * scipy.fft.next_fast_len(last - first + 2 * margin)
        offset = (first - margin) * self.decimation - shared.start
        if 2 * size > len(shared.samples) or not 0 <= offset <= len(shared.samples) - size:
            return shared
        return Segment(shared.samples[offset : offset + size], shared.start + offset)
