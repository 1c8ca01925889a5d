"""The stages from recordings to results: detect, extract, classify and measure."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radjax import labels
from radjax.analysis.batching import prefetch_batches
from radjax.analysis.estimation.power import ANALOGUE_FAMILIES, measure_signal
from radjax.analysis.frequency_range import select_subbands
from radjax.analysis.model_input import prepare_model_input
from radjax.analysis.options import InputOptions
from radjax.analysis.records import Result, Skipped, add_si_unit_fields
from radjax.analysis.streams import RecordedBlocks, SampleHistory, iterate_until_error
from radjax.classification.classifier import Classifier, InputSegments, Prediction
from radjax.classification.inference import LARGE_BATCH_MIN_ROWS
from radjax.detection import segments
from radjax.detection.already_cut import MAX_CUT_LENGTH
from radjax.detection.detect import MAX_STREAM_DELAY, WINDOW_LENGTH
from radjax.detection.detector import Detector
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.subband import Subband
from radjax.errors import InputError
from radjax.output.progress import create_progress_bar
from radjax.readers.clock import format_datetime
from radjax.readers.recording import Recording

# Signals in a file's batch. For so many, inference uses its larger and faster batch size.
_BATCH_SIGNALS = 2 * LARGE_BATCH_MIN_ROWS
# Signals in a stream's batch. Compiling for the larger batch size would stall the stream.
_STREAM_SIGNALS = LARGE_BATCH_MIN_ROWS // 2
_BATCH_SAMPLES = 2**22  # Samples in a batch, which bound its memory.
_BLANK_FRAMES = 16  # Frames from which a capture without detections counts as noise.
_MAX_PART_SECONDS = 5  # of a slow stream, if the pipeline has a `part_length`
_TOO_SHORT = Prediction(labels.UNKNOWN, 0.0, (), labels.UNKNOWN, 0.0)


# A function that sees, and must yield, the blocks of each recording's subband.
type Observer = Callable[[Recording, Subband, Iterator[np.ndarray]], Iterator[np.ndarray]]


class PendingSignal(NamedTuple):
    """A signal that awaits classification. `model_inputs` is empty if it is too short for that."""

    recording: Recording
    subband: Subband
    signal: ExtractedSignal  # in the samples and frequencies of `subband`
    model_inputs: InputSegments
    recorded: RecordedBlocks | None


class AnalysedSignal(NamedTuple):
    """A result, with what the commands that build on the pipeline need to know of its signal."""

    result: Result
    recording: Recording
    subband: Subband
    signal: ExtractedSignal  # in the samples and frequencies of `subband`
    recorded: RecordedBlocks | None  # the subband's samples around a stream's signal, if requested

    @property
    def is_noise(self) -> bool:
        """Whether neither the detector nor the classifier found a signal in it."""
        return self.signal.is_blank and self.result.label == labels.NOISE


@dataclass(frozen=True)
class Pipeline:
    """The models and the settings with which recordings are analysed.

    Attributes:
      detector: None stands for the rule-based detector.
      measures_components: the value of `--parameters`.
      observers: they run on the thread that reads the recordings.
      part_length: the samples after which a part of an ongoing signal is reported, if that is not
        the detector's default.
      context_length: if set, each signal of a stream comes with its recorded samples, and this
        many more on each side.
    """

    classifier: Classifier
    detector: Detector | None
    options: InputOptions
    measures_components: bool = False
    observers: Sequence[Observer] = ()
    part_length: int | None = None
    context_length: int | None = None

    def analyse_recordings(
        self, file: str, recordings: Iterable[Recording]
    ) -> Iterator[AnalysedSignal | Skipped]:
        """Yields each signal in the recordings of `file`, or why a recording has none."""
        outcomes = self._find_signals(file, recordings)
        for batch in prefetch_batches(outcomes, _is_full, _is_from_stream):
            yield from (each for each in batch if isinstance(each, Skipped))
            signals = [each for each in batch if isinstance(each, PendingSignal)]
            inputs = [each.model_inputs for each in signals if each.model_inputs]
            predictions = iter(self.classifier.predict(inputs))
            for each in signals:
                prediction = next(predictions) if each.model_inputs else _TOO_SHORT
                result = self._build_result(file, each, prediction)
                # The band of a signal that is taken whole is known only once it is measured.
                if each.signal.box.bandwidth < 1 or each.subband.holds_frequency(result.frequency):
                    yield AnalysedSignal(result, *each[:3], each.recorded)

    def _find_signals(
        self, file: str, recordings: Iterable[Recording]
    ) -> Generator[PendingSignal | Skipped, None, None]:
        """Yields the signals of all recordings. An error in one is yielded as `Skipped`."""
        with ExitStack() as stack:
            try:
                for recording, subband in select_subbands(recordings, self.options):
                    errors: list[InputError] = []
                    blocks = iterate_until_error(_read_with_progress(file, recording), errors)
                    blocks = subband.filter_blocks(blocks)
                    for observe_blocks in self.observers:
                        blocks = observe_blocks(recording, subband, blocks)
                    if recording.row == 0:
                        rows = create_progress_bar(file, total=recording.sibling_count, unit="rows")
                        stack.enter_context(rows)
                    try:
                        yield from self._find_in_recording(recording, subband, blocks)
                        for _ in blocks if self.observers else ():  # the unannotated rest
                            pass
                    except InputError as error:
                        errors.append(error)
                    yield from (Skipped(str(error), is_error=True) for error in errors)
                    if recording.row is not None:
                        rows.update()
            except InputError as error:
                yield Skipped(str(error), is_error=True)

    def _find_in_recording(
        self, recording: Recording, subband: Subband, blocks: Iterator[np.ndarray]
    ) -> Iterator[PendingSignal | Skipped]:
        mode, limits = self.options.segments, self.classifier.limits
        is_row, count = recording.row is not None, 0
        detect = segments.select_segmenter(
            "detect" if subband.decimation > 1 else mode,
            self.detector,
            is_cut=recording.is_single_pulse,
            is_row=is_row,
            is_stream=recording.length is None,
            annotations=recording.annotations,
            interval=self._get_part_length(recording, subband),
        )
        history, margin, recorded = None, self.context_length or 0, None
        if margin and recording.length is None:
            history = SampleHistory(math.inf if mode == "whole" else MAX_STREAM_DELAY + margin)
            blocks = history.observe_blocks(blocks)
        for signal in detect(blocks):
            is_idle = signal.is_blank and signal.box.length >= _BLANK_FRAMES * limits.max_length
            if is_idle and limits.pools:  # A frame model has no class for noise.
                continue
            if signal.is_blank and recording.is_fragment:  # A fragment is no cut pulse.
                continue
            restored = subband.restore_signal(signal, recording.length)
            if signal.box.bandwidth < 1 and not subband.holds_frequency(restored.box.centre):
                continue
            count += 1
            if history:
                recorded = history.get_blocks(signal.box.start - margin, signal.box.stop + margin)
            try:
                name = f"the signal at {recording.format_sample_location(restored.box.start)}"
                inputs = prepare_model_input(restored, limits, name, recording.sample_rate)
                yield PendingSignal(recording, subband, signal, inputs, recorded)
            except InputError as error:
                yield Skipped(str(error), is_error=True)
        if not count and (self.options.time_range or self.options.frequency_range):
            yield Skipped("no signals found in that range")
        elif not count and mode == "annotations":
            yield Skipped("no signals found, since it has no annotations")
        elif not count:
            where = " in a row" * is_row + " in one segment" * recording.is_fragment
            yield Skipped(f"no signals found{where}; if it is one cut pulse, pass --segments=whole")

    def _get_part_length(self, recording: Recording, subband: Subband) -> int | None:
        if self.part_length and recording.length is None and recording.sample_rate:
            live_length = _MAX_PART_SECONDS * recording.sample_rate / subband.decimation
            return min(self.part_length, max(round(live_length), WINDOW_LENGTH // 2))
        return self.part_length

    def _build_result(self, file: str, found: PendingSignal, prediction: Prediction) -> Result:
        recording, classifier = found.recording, self.classifier
        extracted = found.subband.restore_signal(found.signal, recording.length)
        signal = measure_signal(extracted, is_analogue=prediction.family in ANALOGUE_FAMILIES)
        start, length, (frequency, bandwidth, snr_db), *_ = signal
        rate, components, power_dbfs = recording.sample_rate, None, None
        if self.measures_components:  # Its libraries take a second to import.
            from radjax.analysis.estimation.parameters import measure_components

            measured = measure_components(signal, prediction.label, classifier.data)
            components = [add_si_unit_fields(each, rate, recording.frequency) for each in measured]
        if recording.full_scale and signal.amplitude:
            power_dbfs = round(20 * math.log10(signal.amplitude / recording.full_scale), 2)
        start_time = recording.get_sample_datetime(start)
        return Result(
            file=file,
            member=recording.member,
            channel=recording.channel,
            row=recording.row,
            start=recording.first_sample_index + start,
            length=length,
            start_s=recording.get_sample_time_s(start),
            duration_s=rate and length / rate,
            frequency=frequency,
            bandwidth=bandwidth,
            frequency_hz=rate and recording.tuning + frequency * rate,
            bandwidth_hz=rate and bandwidth * rate,
            snr_db=round(snr_db, 2),
            detection_score=extracted.score and round(extracted.score, 3),
            shortened=classifier.has_shortened(len(signal.channel.samples), prediction.label),
            band_snr_db=round(signal.band_snr_db, 2),
            power_dbfs=power_dbfs,
            datetime=format_datetime(start_time) if start_time else None,
            components=components,
            **prediction._asdict(),
        )


def _is_full(batch: list[PendingSignal | Skipped]) -> bool:
    held = sum(
        len(each.signal.channel.samples) for each in batch if isinstance(each, PendingSignal)
    )
    max_count = _STREAM_SIGNALS if batch and _is_from_stream(batch[-1]) else _BATCH_SIGNALS
    return len(batch) >= max_count or held >= _BATCH_SAMPLES


def _is_from_stream(outcome: PendingSignal | Skipped) -> bool:
    """Returns True for a signal of a stream, whose batch must not wait for further signals."""
    return isinstance(outcome, PendingSignal) and outcome.recording.length is None


def _read_with_progress(file: str, recording: Recording) -> Iterator[np.ndarray]:
    if not recording.length or recording.length <= MAX_CUT_LENGTH:
        yield from recording.iter_blocks()
        return
    with create_progress_bar(file, total=recording.length, unit="samples") as meter:
        for block in recording.iter_blocks():
            yield block
            meter.update(len(block))
