"""A survey of a band: the pipeline's results, grouped into one row for each channel."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from radjax.analysis.channel_statistics import ChannelStatistics, Measurements, group_channels
from radjax.analysis.parts import OngoingSignals
from radjax.analysis.pipeline import AnalysedSignal
from radjax.detection.subband import Subband
from radjax.detection.suppression import MIN_BANDWIDTH
from radjax.errors import require
from radjax.readers.clock import Timestamp
from radjax.readers.recording import Recording

PART_LENGTH = 2**20  # samples after which an ongoing signal is classified again
_STEPS_PER_BANDWIDTH = 4  # of the frequency grid on which signals are accumulated


@dataclass(frozen=True, kw_only=True)
class SurveyRow:
    """One channel. The fields in Hz and s are None if the sample rate is unknown."""

    frequency: float  # normalised, relative to 0 Hz of the first recording
    bandwidth: float
    frequency_hz: float | None
    bandwidth_hz: float | None
    power_dbfs: float | None  # while the channel is in use
    band_snr_db: float
    duty_cycle: float  # the fraction of the time for which its frequency was observed
    signal_count: int  # transmissions, packets or pulses
    first_start_s: float | None  # from the start of the earliest file
    last_stop_s: float | None
    label: str
    confidence: float
    family: str
    family_confidence: float


@dataclass
class _Observation:
    """A recording that is being surveyed. Times are in s, or in samples if its rate is unknown."""

    recording: Recording
    subband: Subband
    origin: float  # the survey's time at the recording's first sample
    axis_offset: float  # the same on an axis along which all recordings lie end to end
    sample_count: int = 0  # read so far

    @property
    def rate(self) -> float:
        return self.recording.sample_rate or 1.0

    @property
    def duration(self) -> float:
        return self.sample_count / self.rate


class Survey:
    """Accumulates signals in memory that is bounded by the number of channels.

    Pass `observe_blocks` to the pipeline, and each of its signals to `add_signal`. `get_rows` may
    be called from any thread.
    """

    def __init__(self) -> None:
        self._first_recording: Recording | None = None
        self._lock = threading.Lock()
        self._groups = defaultdict[tuple, ChannelStatistics](ChannelStatistics)
        self._ongoing = OngoingSignals[ChannelStatistics]()
        self._observations: deque[_Observation] = deque()  # that may still give a first signal
        self._current: _Observation | None = None  # of the last signal
        self._durations = defaultdict[tuple[float, float], float](float)  # by the recorded band
        self._file_origin: float | None = None  # the survey's time at the current file's time 0
        self._epoch_s: float | None = None  # the Unix time of the survey's time 0
        self._earliest, self._latest = 0.0, 0.0
        self._axis_offset, self._axis_length = 0.0, 0.0

    def begin_file(self) -> None:
        """Starts a new time base. A file without a start time follows the earlier files."""
        self._file_origin = None
        self._observations.clear()

    def _get_start_time(self, recording: Recording) -> float:
        """Returns the survey's time at the first sample of a recording of the current file."""
        start = recording.get_sample_time_s(0) or 0.0
        if not recording.sample_rate:
            start = recording.first_sample_index
        if self._file_origin is None:
            self._file_origin = self._latest
            if isinstance(recording.clock, Timestamp) and (
                time := recording.get_sample_datetime(0)
            ):
                if self._epoch_s is None:
                    self._epoch_s = time.timestamp() - start - self._latest
                self._file_origin = time.timestamp() - start - self._epoch_s
            self._earliest = min(self._earliest, self._file_origin)
        return self._file_origin + start

    def observe_blocks(
        self, recording: Recording, subband: Subband, blocks: Iterator[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Counts the time for which each band is observed, and yields `blocks` unchanged."""
        first = self._first_recording = self._first_recording or recording
        require(
            bool(first.sample_rate) == bool(recording.sample_rate),
            "only some of the files state a sample rate; pass --sample_rate, or survey each alone",
        )
        # The channels of one capture are simultaneous, so only the first adds to the time.
        if is_new_time := not recording.channel:
            self._axis_offset = self._axis_length
        origin = self._get_start_time(recording)
        observation = _Observation(recording, subband, origin, self._axis_offset)
        self._observations.append(observation)
        band = recording.tuning - observation.rate / 2, recording.tuning + observation.rate / 2
        for block in blocks:
            with self._lock:
                observation.sample_count += (count := len(block) * subband.decimation)
                self._durations[band] += is_new_time * count / observation.rate
                self._latest = max(self._latest, origin + observation.duration)
                # The gap keeps signals of consecutive recordings apart.
                axis_stop = observation.axis_offset + 2 * observation.duration
                self._axis_length = max(self._axis_length, axis_stop)
            yield block

    def add_signal(self, signal: AnalysedSignal) -> None:
        """Adds a signal, or a part of one."""
        result, recording, box = signal.result, signal.recording, signal.signal.box
        with self._lock:
            observation = self._select_observation(recording)
            rate, offset = observation.rate, result.start - recording.first_sample_index
            values = Measurements(
                result.frequency if result.frequency_hz is None else result.frequency_hz,
                result.bandwidth * rate,
                MIN_BANDWIDTH * rate / signal.subband.decimation,
                result.band_snr_db or 0.0,
                math.nan if result.power_dbfs is None else result.power_dbfs,
            )
            start, stop = (
                observation.axis_offset + i / rate for i in (offset, offset + result.length)
            )
            statistics = self._ongoing.pop_predecessor(box) or ChannelStatistics()
            statistics.add_result(result, values, (start, stop), observation.origin + offset / rate)
            if signal.signal.is_ongoing:
                self._ongoing.entries.append((box, statistics))
            else:
                self._store_signals([statistics])
            self._store_signals(self._ongoing.pop_expired(box.stop))

    def get_rows(self) -> list[SurveyRow]:
        """Returns a row for each channel so far, in order of frequency."""
        with self._lock:
            ongoing = deepcopy(self._ongoing.entries)
            if current := self._current:
                for box, statistics in ongoing:  # Their next parts have not been reported yet.
                    decimation = current.subband.decimation
                    pending = min(current.sample_count / decimation - box.stop, 2 * PART_LENGTH)
                    statistics.extend_last_signal(pending * decimation / current.rate)
            groups = [*self._groups.values(), *(statistics for _, statistics in ongoing)]
            return list(map(self._build_row, group_channels(groups)))

    def _select_observation(self, recording: Recording) -> _Observation:
        """Returns the observation of `recording`, and forgets those of earlier recordings."""
        while not self._current or self._current.recording is not recording:
            self._store_signals(self._ongoing.pop_expired(math.inf))
            self._current = self._observations.popleft()
        return self._current

    def _store_signals(self, signals: list[ChannelStatistics]) -> None:
        """Adds whole signals to the groups, which form a grid in frequency and bandwidth."""
        for statistics in signals:
            frequency, bandwidth, resolution, *_ = statistics.get_means()
            octave = round(math.log2(max(bandwidth, resolution)))
            step = round(_STEPS_PER_BANDWIDTH * frequency / 2**octave)
            self._groups[statistics.get_confident_family(), octave, step].merge_from(statistics)

    def _build_row(self, channel: ChannelStatistics) -> SurveyRow:
        means, prediction = channel.get_means(), channel.prediction.get_prediction()
        rate = self._first_recording.sample_rate if self._first_recording else None
        tuning = self._first_recording.tuning if self._first_recording else 0.0
        airtime = channel.get_airtime()
        observed = sum(
            duration
            for (low, high), duration in self._durations.items()
            if low <= means.frequency <= high
        )
        return SurveyRow(
            frequency=(means.frequency - tuning) / (rate or 1),
            bandwidth=means.bandwidth / (rate or 1),
            frequency_hz=rate and means.frequency,
            bandwidth_hz=rate and means.bandwidth,
            power_dbfs=None if math.isnan(means.power_dbfs) else round(means.power_dbfs, 2),
            band_snr_db=round(means.band_snr_db, 2),
            duty_cycle=airtime / max(observed, airtime),
            signal_count=channel.get_signal_count(),
            first_start_s=rate and channel.first_start - self._earliest,
            last_stop_s=rate and channel.last_stop - self._earliest,
            label=prediction.label,
            confidence=prediction.confidence,
            family=prediction.family,
            family_confidence=prediction.family_confidence,
        )
