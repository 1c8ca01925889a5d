"""Runs the pipeline on one file, stream or array, and writes its annotations and plot."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from radjax.analysis.options import InputOptions, Options
from radjax.analysis.pipeline import AnalysedSignal, Pipeline
from radjax.analysis.records import Result, Skipped
from radjax.analysis.spectrogram import RecordingSpectrograms
from radjax.analysis.streams import iterate_until
from radjax.analysis.writers import annotations, signal_plot
from radjax.classification.classifier import Classifier
from radjax.detection.detect import warm_up_detector
from radjax.detection.detector import Detector
from radjax.errors import InputError, require
from radjax.readers import formats, raw
from radjax.readers.recording import Recording
from radjax.stop_signals import catch_stop_signals

type Source = Path | np.ndarray

_STOP_MESSAGE = "finishing the samples that have been read; a second signal stops at once"

_log = logging.getLogger(__name__)


def get_source_path(source: Source) -> Path:
    """Returns the path that results and messages give for a file, a stream or an array."""
    return source if isinstance(source, Path) else Path(formats.ARRAY_SOURCE_NAME)


def read_source(source: Source, options: InputOptions) -> Iterator[Recording]:
    """Returns an iterator over the recordings in a file, a stream or an array."""
    flags = options.get_read_flags()._asdict()
    if isinstance(source, Path):
        return formats.read(source, **flags)
    return formats.read_array(source, **flags)


def analyse_source(
    source: Source, pipeline: Pipeline, *, ends_on_interrupt: bool = False, error_suffix: str = ""
) -> Iterator[AnalysedSignal]:
    """Yields each signal in `source`, as soon as it is classified.

    If part of the input is invalid, `InputError` is raised after the signals of the valid parts.

    Args:
      source: the path of a file or stream, or an array of samples.
      pipeline: the models and the options.
      ends_on_interrupt: if True, SIGINT or SIGTERM ends a live stream as its end of file would.
      error_suffix: text to append to that error's message.
    """
    path, recordings = get_source_path(source), read_source(source, pipeline.options)
    skip_counts = Counter[Skipped]()
    with formats.prefix_errors_with_path(path), ExitStack() as stack:
        if raw.is_stream(path):
            # Opening the stream reports invalid flags before the slow compilation.
            first_recording = next(recordings)
            _log.info(f"{path}: compiling, before the stream is read")
            pipeline.classifier.warm_up()
            warm_up_detector(pipeline.detector)
            if ends_on_interrupt:
                stop_event = stack.enter_context(catch_stop_signals(_STOP_MESSAGE))
                blocks = iterate_until(first_recording.source, stop_event)
                first_recording = replace(first_recording, source=blocks)
            recordings = chain([first_recording], recordings)
        for outcome in pipeline.analyse_recordings(str(path), recordings):
            if isinstance(outcome, Skipped):
                skip_counts[outcome] += 1
            else:
                yield outcome

        for (reason, is_error), count in skip_counts.items():
            if not is_error:
                _log.warning(f"{path}: {reason}" + f" ({count:,} times)" * (count > 1))
        if errors := [each.reason for each in skip_counts.elements() if each.is_error]:
            count_suffix = f" (and {len(errors) - 1:,} more)" * (len(errors) > 1)
            raise InputError(errors[0] + count_suffix + error_suffix)


def classify_file(
    source: Source, classifier: Classifier, options: Options, detector: Detector | None = None
) -> Iterator[Result]:
    """Yields a result for each signal in `source`, and then writes the annotations and the plot.

    If part of the input is invalid, `InputError` is raised after the results of the valid parts,
    and no file is written. A `detector` of None selects the rule-based detector.
    """
    path, spectrograms = get_source_path(source), RecordingSpectrograms()
    observers = [spectrograms.observe_blocks] if options.plot else []
    pipeline = Pipeline(classifier, detector, options, options.parameters, observers)
    writes_output, results = bool(options.annotate or options.plot), []
    require(
        isinstance(source, Path) or not options.annotate,
        "annotate=True needs a file, since an array has no metadata; use the returned results",
    )
    with formats.prefix_errors_with_path(path):
        if options.annotate:
            annotations.resolve_metadata_path(path, options.datatype)
        error_suffix = "; no file was written" * writes_output
        for signal in analyse_source(source, pipeline, error_suffix=error_suffix):
            results += [signal.result] * writes_output
            yield signal.result

        if options.annotate:
            stated = options.get_read_flags().sample_parameters
            metadata_path = annotations.annotate_recording(
                path, results, stated, options.segments == "annotations"
            )
            _log.info(f"annotated {metadata_path}")
        if options.plot:
            signal_plot.write_plot(Path(options.plot), path.name, spectrograms.panels, results)
            _log.info(f"wrote {options.plot}")
