"""Runs the pipeline on one input, and filters each of its signals out whole.

A file is read twice, so that each signal's whole band and all its neighbours are known before it is
filtered. A stream's signals are filtered part by part, from the samples that the pipeline keeps.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from radjax.analysis.basebands import GUARD_LENGTH, Baseband, append_samples, limit_clear_bands
from radjax.analysis.files import Source, analyse_source, get_source_path, read_source
from radjax.analysis.parts import OngoingSignals
from radjax.analysis.pipeline import Pipeline
from radjax.analysis.records import Result
from radjax.analysis.streams import iterate_until_error
from radjax.errors import InputError
from radjax.readers import formats
from radjax.readers.recording import Recording


def extract_source(
    source: Source, pipeline: Pipeline, is_selected: Callable[[Result], bool], paths: Iterator[Path]
) -> Iterator[Baseband]:
    """Yields each finished signal of `source` whose result `is_selected`.

    If part of the input is invalid, `InputError` is raised after the signals of the valid parts.

    Args:
      paths: new temporary files. The caller must move or remove the file of each baseband.
    """
    by_recording, ongoing, error = defaultdict(list), OngoingSignals[Baseband](), None

    def select_basebands(basebands: list[Baseband]) -> Iterator[Baseband]:
        for baseband in basebands:
            if is_selected(baseband.result):
                yield baseband
            else:
                baseband.path.unlink()

    pipeline = replace(pipeline, context_length=GUARD_LENGTH)
    try:
        for signal in analyse_source(source, pipeline, ends_on_interrupt=True):
            if signal.is_noise:
                continue
            box = signal.signal.box
            if signal.recorded is None:
                by_recording[_get_key(signal.recording)].append(
                    Baseband.from_signal(next(paths), signal)
                )
                continue
            finished = ongoing.pop_expired(box.stop)
            baseband = ongoing.pop_predecessor(box)
            if not baseband or not baseband.continue_with(signal):
                finished += [baseband] if baseband else []
                baseband = Baseband.from_signal(next(paths), signal)
            for each in append_samples([baseband], signal.recorded.blocks, signal.recorded.start):
                if signal.signal.is_ongoing:
                    ongoing.entries.append((box, each))
                else:
                    finished.append(each)
            yield from select_basebands(finished)
    except InputError as caught:
        error = caught
    yield from select_basebands([baseband for _, baseband in ongoing.entries])

    with formats.prefix_errors_with_path(get_source_path(source)), _silence_readers():
        recordings = read_source(source, pipeline.options)
        while by_recording and (recording := next(recordings, None)):
            limit_clear_bands(basebands := by_recording.pop(_get_key(recording), []))
            if selected := [each for each in basebands if is_selected(each.result)]:
                blocks = selected[0].subband.filter_blocks(
                    iterate_until_error(recording.iter_blocks(), [])
                )
                yield from append_samples(selected, blocks)
    if error:
        raise error


def _get_key(recording: Recording) -> tuple:
    return *recording.location.items(), recording.first_sample_index


@contextmanager
def _silence_readers() -> Iterator[None]:
    """Suppresses the notices of the readers, which the first pass has logged."""
    log = logging.getLogger("radjax.readers")
    previous_level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(previous_level)
