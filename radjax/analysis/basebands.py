"""Filtering whole signals out of a recording into files of baseband samples, in constant memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from radjax.analysis.parts import PooledPrediction
from radjax.analysis.pipeline import AnalysedSignal
from radjax.analysis.records import Result
from radjax.detection.channel import Band
from radjax.detection.channel_filter import TRANSITION_CYCLES, ChannelFilter, iterate_frames
from radjax.detection.subband import Subband
from radjax.detection.suppression import MIN_BANDWIDTH
from radjax.dsp.box import Box
from radjax.readers.recording import Recording

GUARD_LENGTH = 15 * 2**11  # samples; its many divisors are the possible decimations
OVERSAMPLING = 4  # the output rate over the signal's bandwidth
_DECIMATIONS = np.flatnonzero(GUARD_LENGTH % np.arange(1, GUARD_LENGTH + 1) == 0) + 1
_MAX_CUTOFF = 1.3  # bandwidths from the centre, which keeps the near sidelobes of a lone signal
_TRANSITION_RANGE = (0.1, 0.6)  # bandwidths


@dataclass(eq=False)
class Baseband:
    """A signal whose samples are being appended to the file `path`, as complex64.

    `box` and `clear_band` are in the samples and frequencies of `subband`.
    """

    path: Path
    result: Result
    recording: Recording
    subband: Subband
    box: Box
    clear_band: Band
    decimation: int
    prediction: PooledPrediction = field(default_factory=PooledPrediction)
    first_index: int = 0  # in the subband, of the first output

    @classmethod
    def from_signal(cls, path: Path, signal: AnalysedSignal) -> "Baseband":
        """Returns an empty baseband whose rate suits the band of `signal`."""
        box = _get_signal_box(signal)
        ideal = 1 / (OVERSAMPLING * box.bandwidth)
        decimation = int(_DECIMATIONS[abs(np.log(_DECIMATIONS / ideal)).argmin()])
        baseband = cls(
            path,
            signal.result,
            signal.recording,
            signal.subband,
            box,
            signal.signal.clear_band,
            decimation,
        )
        baseband.first_index = -(-box.start // decimation) * decimation
        baseband.prediction.add_result(signal.result)
        return baseband

    def continue_with(self, signal: AnalysedSignal) -> bool:
        """Moves `box` on to a later part. Returns False if its band does not fit the rate."""
        box = _get_signal_box(signal)
        extent = 2 * abs(box.centre - self.box.centre) + box.bandwidth
        if extent * self.decimation > 0.5 and self.decimation > 1:
            return False
        self.box = box._replace(centre=self.box.centre, bandwidth=max(extent, self.box.bandwidth))
        self.clear_band = signal.signal.clear_band
        self.prediction.add_result(signal.result)
        length = signal.result.start + signal.result.length - self.result.start
        rate, pooled = self.recording.sample_rate, self.prediction.get_prediction()
        self.result = replace(
            self.result, length=length, duration_s=rate and length / rate, **pooled._asdict()
        )
        return True

    def design_filter(self) -> ChannelFilter:
        """Returns a filter that ends halfway to the neighbours, or to the DC offset."""
        box, (low, high) = self.box, self.clear_band
        if self.subband.shift == 0 and not box.holds(0):
            midpoint = math.copysign(abs(box.centre) - box.bandwidth / 2, box.centre) / 2
            low, high = (max(low, midpoint), high) if box.centre > 0 else (low, min(high, midpoint))
        limits = np.array([box.centre - low, high - box.centre])
        cutoff = limits.clip(0.5 * box.bandwidth, _MAX_CUTOFF * box.bandwidth)
        transition = (cutoff - box.bandwidth / 2).clip(
            *np.multiply(_TRANSITION_RANGE, box.bandwidth)
        )
        transition = transition.clip(TRANSITION_CYCLES / GUARD_LENGTH)
        passband = np.maximum(cutoff - transition / 2, box.bandwidth / 2)
        signs = np.array([-1, 1])
        return ChannelFilter(
            box.centre,
            self.decimation,
            tuple(signs * passband),
            tuple(signs * (passband + transition)),
        )


def _get_signal_box(signal: AnalysedSignal) -> Box:
    """Returns a box about the measured centre that holds the measured and the detected band."""
    result, subband, detected = signal.result, signal.subband, signal.signal.box
    centre = (result.frequency - subband.shift) * subband.decimation
    bandwidth = max(result.bandwidth * subband.decimation, MIN_BANDWIDTH)
    if signal.signal.power is None and not signal.signal.channel.is_filtered:  # It has no box.
        return Box(
            result.start - signal.recording.first_sample_index, result.length, centre, bandwidth
        )
    extent = min(2 * abs(detected.centre - centre) + detected.bandwidth, 1)
    return detected._replace(centre=centre, bandwidth=max(bandwidth, extent))


def limit_clear_bands(basebands: Sequence[Baseband]) -> None:
    """Narrows each clear band to halfway to all the signals of `basebands` that share its time.

    The detector knows only the neighbours of a long signal's first part.
    """
    starts, lengths, centres, bandwidths = np.reshape([each.box for each in basebands], (-1, 4)).T
    for each in basebands:
        if each.box.length > GUARD_LENGTH:
            (low, high), box = each.box.band, each.box
            is_simultaneous = (starts < box.stop) & (starts + lengths > box.start)
            is_simultaneous &= lengths > box.length / 100  # Brief ones are mostly its own splatter.
            below = (centres + bandwidths / 2)[is_simultaneous & (centres < low)]
            above = (centres - bandwidths / 2)[is_simultaneous & (centres > high)]
            each.clear_band = (
                float(((below + low) / 2).max(initial=each.clear_band[0])),
                float(((above + high) / 2).min(initial=each.clear_band[1])),
            )


def append_samples(
    basebands: Iterable[Baseband], blocks: Iterable[np.ndarray], first_index: int = 0
) -> Iterator[Baseband]:
    """Appends the samples of each `box` to its file, and yields each baseband when that is done.

    Args:
      blocks: the samples of the subband from `first_index` on. They are read once, and simultaneous
        signals share each frame's DFT.
    """
    waiting = deque(sorted(basebands, key=lambda each: each.box.start))
    active: dict[Baseband, ChannelFilter] = {}
    frames = iterate_frames(blocks, GUARD_LENGTH, first_index)
    while (waiting or active) and (frame := next(frames, None)):
        while waiting and waiting[0].box.start < frame.stop:
            baseband = waiting.popleft()
            active[baseband] = baseband.design_filter()
        for baseband, channel in list(active.items()):
            samples = channel.filter_frame(frame, baseband.box.start, baseband.box.stop)
            # A real tone keeps its peak, which is what `power_dbfs` measures.
            is_real = baseband.subband.is_from_real or not np.iscomplexobj(frame.segment.samples)
            gain = (1 + is_real) ** 0.5 / (baseband.recording.full_scale or 1)
            with baseband.path.open("ab") as file:
                file.write((gain * samples).astype("<c8").tobytes())
            if baseband.box.stop <= frame.stop:
                del active[baseband]
                yield baseband
    yield from active
