"""From finished tracks to signals: exact edges, grouped components, and each one's channel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import scipy.fft

from radjax.detection.background import find_idle_intervals, subtract_carrier
from radjax.detection.channel import Band, Segment, extract_channel
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.grouping import find_fragments, group_components
from radjax.detection.linking import Track, join_boxes
from radjax.detection.refinement import RefinedBox, compute_margin, refine_box
from radjax.detection.task import DetectionTask
from radjax.dsp.box import Box
from radjax.dsp.scale import to_single_precision

_SHARED_FRACTION = 1 / 6  # Fraction of the samples from which a signal uses their shared DFT.
_LINE_WIDTH = 5e-4  # Bandwidth up to which a steady signal is subtracted from shorter ones.
_LINE_FRACTION = 0.9  # Fraction of the samples for which such a steady carrier lasts.
_CARRIER_SMOOTHING = 2048  # Samples over which a carrier's amplitude is averaged.
_MIN_DC_SMOOTHING = 256  # Minimum number of samples over which the DC offset is averaged.
_DC_CYCLES = 16  # Cycles of a signal's lowest frequency that this average spans.
_HARMLESS_ENERGY = 0.01  # Relative energy under which a neighbour is left in a signal's channel.
_MIN_CHANNEL_SNR = 0.07  # SNR to which a weak signal's channel is narrowed.
_STOPBAND_LEVEL = 0.1  # Relative noise density at which the receiver's passband ends.
_MAX_REFINEMENTS = 4  # Searches for one signal's edges, each from the result of the last.
_MAX_GROWTH = 0.1  # Fraction of a box by which an edge may move outwards without another search.
_COARSE_BINS = 64  # Bins of the spectrum in which the passband is found.


class SignalExtractor:
    """Extracts signals from the `samples` that begin at index `start` of a recording.

    `neighbours` are the boxes of all signals in those samples.
    """

    def __init__(
        self, samples: np.ndarray, start: int, neighbours: Sequence[Box], task: DetectionTask
    ) -> None:
        self._recorded, self._start, self._task = samples, start, task
        self._neighbours = neighbours
        self._columns = np.reshape(neighbours, (-1, 4)).T
        self._energies: dict[int, tuple[Segment, np.ndarray]] = {}

    def extract_tracks(self, tracks: Sequence[Track]) -> list[ExtractedSignal]:
        """Returns the signals of tracks that have ended, apart from any that hold only zeros."""
        complete = [track for track in tracks if not track.signal and self._has_samples(track.box)]
        refined = list(map(self._refine_track, complete))
        whole = []
        for first_index, *later in find_fragments(refined, self._task):
            if not later:
                whole.append(refined[first_index])
                continue
            parts = [complete[index] for index in (first_index, *later)]
            box = reduce(join_boxes, (refined[index].box for index in (first_index, *later)))
            joined = replace(parts[0], box=box, score=max(part.score for part in parts))
            whole.append(self._refine_track(joined, [part.box for part in parts]))
        signals = [self._extract_signal(each) for each in group_components(whole, self._task)]
        for track in tracks:
            if first := track.signal:
                stop = self._refine_track(track).box.stop
                box = track.box._replace(start=first.box.start, length=stop - first.box.start)
                signals.append(replace(first, box=box, score=track.score))
        return signals

    def extract_open_track(self, track: Track) -> ExtractedSignal:
        """Returns the part of a track that has been seen so far."""
        return self._extract_signal(self._refine_track(track))

    @cached_property
    def _scaled(self) -> tuple[np.ndarray, float]:
        return to_single_precision(self._recorded)

    @property
    def _samples(self) -> np.ndarray:
        return self._scaled[0]

    @cached_property
    def _shared_segment(self) -> Segment:
        return Segment(self._samples - self._samples.mean(), self._start)

    @cached_property
    def _is_line(self) -> np.ndarray:
        """Whether each neighbour is a steady carrier."""
        start, length, _, bandwidth = self._columns
        duration = start + length - start.clip(self._start)
        return (bandwidth < _LINE_WIDTH) & (duration > _LINE_FRACTION * len(self._recorded))

    def _has_samples(self, box: Box) -> bool:
        """Returns False if the recording is all zeros during `box`, as in a dropout."""
        return bool(self._recorded[max(box.start - self._start, 0) : box.stop - self._start].any())

    def _refine_track(self, track: Track, part_boxes: Sequence[Box] = ()) -> RefinedBox:
        """Measures the part of a track that lies within the samples.

        `part_boxes` are the neighbours that are parts of it, besides `track.box`.
        """
        first = max(track.box.start, self._start)
        box = track.box._replace(start=first, length=track.box.stop - first)
        for _ in range(_MAX_REFINEMENTS):
            refined = self._refine_box(box, [track.box, *part_boxes])
            if track.is_resumed:
                stop = max(refined.box.stop, first + 1)
                refined = refined._replace(box=box._replace(length=stop - first))
            # The noise was measured beside the box, which is wrong if the signal goes on there.
            if (
                max(box.start - refined.box.start, refined.box.stop - box.stop)
                < _MAX_GROWTH * box.length + 32
            ):
                break
            box = refined.box
        return refined._replace(score=track.score)

    def _refine_box(self, box: Box, part_boxes: list[Box]) -> RefinedBox:
        margin, (start, length, *_) = compute_margin(box), self._columns
        max_short_length = max(_SHARED_FRACTION * len(self._recorded), self._task.max_pulse_length)
        is_long = box.length > min(max_short_length, _LINE_FRACTION * len(self._recorded))
        is_near = (start < box.stop + margin) & (box.start < start + length + margin)
        is_near &= is_long | ~self._is_line
        near = [self._neighbours[i] for i in np.flatnonzero(is_near).tolist()]
        others = [each for each in near if each not in part_boxes]
        segment = self._select_segment(box, others, is_long)
        clear = self._find_clear_band(segment, box, others)
        return refine_box(segment, box, others, clear)

    def _select_segment(self, box: Box, others: list[Box], is_long: bool) -> Segment:
        """Returns the samples around `box`, without the DC offset or, if it is short, carriers."""
        if is_long and not box.holds(0, 2 / box.length):
            return self._shared_segment
        margin = compute_margin(box)
        first = max(box.start - margin, self._start)
        samples = self._samples[first - self._start : box.stop + margin - self._start]
        if not is_long:
            for frequency in self._columns[2, self._is_line].tolist():
                samples = subtract_carrier(samples, frequency, _CARRIER_SMOOTHING)
        if (clearance := abs(box.centre) - box.bandwidth / 2) > _DC_CYCLES / len(samples):
            # A moving average follows the offset's jumps, and is long enough to spare the signal.
            smoothing_length = max(round(_DC_CYCLES / clearance), _MIN_DC_SMOOTHING)
            return Segment(subtract_carrier(samples, 0, smoothing_length), first)
        at_dc = [box, *(each for each in others if each.holds(0, 2 / each.length))]
        idle = np.concatenate([samples[:0], *find_idle_intervals(Segment(samples, first), at_dc)])
        if len(idle) > margin // 4:
            return Segment(samples - idle.mean(), first)
        # Without idle samples, a signal's own carrier at 0 Hz cannot be told from the offset.
        return Segment(samples if box.holds(0, 2 / box.length) else samples - samples.mean(), first)

    def _accumulate_energy(self, segment: Segment) -> np.ndarray:
        """Returns the energy of `segment` below each bin's frequency, from -0.5 up."""
        if id(segment) not in self._energies:
            power = np.abs(scipy.fft.fftshift(segment.spectrum)) ** 2
            self._energies[id(segment)] = (
                segment,
                np.cumulative_sum(power, dtype=float, include_initial=True),
            )
        return self._energies[id(segment)][1]

    def _find_clear_band(self, segment: Segment, box: Box, others: list[Box]) -> Band:
        """Returns the band out to halfway to the nearest neighbours of significant energy."""
        (lowest, highest), (low, high) = segment.whole_band, box.band
        if not others:
            return lowest, highest
        total = self._accumulate_energy(segment)
        bands = np.array([each.band for each in (box, *others)])
        bins = (bands + 0.5) * (len(total) - 1) + [-1, 2]
        energy = np.diff(total[bins.astype(int).clip(0, len(total) - 1)]).ravel()
        lows, highs = bands[1:][energy[1:] > _HARMLESS_ENERGY * energy[0]].T
        below = (highs[(highs < box.centre) & (lows < low)] + low) / 2
        above = (lows[(lows > box.centre) & (highs > high)] + high) / 2
        return float(below.max(initial=lowest)), float(above.min(initial=highest))

    def _find_passband(self, refined: RefinedBox) -> Band:
        """Returns the receiver's passband about a signal, which is where the noise is."""
        segment, (low, high) = refined.segment, refined.box.band
        lowest, highest = segment.whole_band
        total, edges = (
            self._accumulate_energy(segment),
            np.linspace(lowest, highest, _COARSE_BINS + 1),
        )
        bins = ((edges + 0.5) * (len(total) - 1)).astype(int)
        density = np.diff(total[bins]) / np.diff(bins).clip(1) / len(segment.samples)
        is_stopband = density < _STOPBAND_LEVEL * refined.noise
        if is_stopband.mean() < 1 / 4:
            return lowest, highest
        below, above = edges[1:][is_stopband], edges[:-1][is_stopband]
        return float(below[below < low].max(initial=lowest)), float(
            above[above > high].min(initial=highest)
        )

    def _extract_signal(self, refined: RefinedBox) -> ExtractedSignal:
        box, segment = refined.box, refined.segment
        lowest, highest = segment.whole_band
        snr = refined.power / refined.noise
        half_width = max(
            2 * box.bandwidth, snr / _MIN_CHANNEL_SNR * (highest - lowest) / 2, 32 / box.length
        )
        bands = [refined.clear_band, self._find_passband(refined)]
        if 2 * half_width < highest - lowest:
            bands.append((box.centre - half_width, box.centre + half_width))
        band = max(low for low, _ in bands), min(high for _, high in bands)
        channel = extract_channel(segment, box, band, refined.noise)
        if refined.power < refined.noise * channel.band_fraction:
            # The noise estimate's error would swamp a weak signal, whose power is known better.
            total_power = float(np.mean(np.abs(channel.samples) ** 2))
            channel = replace(channel, noise=max(total_power - refined.power, total_power / 2))
        is_steady = box.length > min(0.98 * len(self._recorded), self._task.window_length)
        return ExtractedSignal(
            box=box,
            channel=channel,
            score=refined.score,
            power=refined.power,
            band_snr_db=10 * np.log10(snr * (highest - lowest) / box.bandwidth),
            is_steady=is_steady,
            scale=self._scaled[1],
            clear_band=refined.clear_band,
        )
