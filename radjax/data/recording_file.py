"""Presents the signals in recordings as the rows of a labelled file.

Each signal's channel is extracted once, as `classify` extracts it, into a temporary file.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radjax.classification.limits import Limits
from radjax.data import recording_paths
from radjax.data.labelled_file import UNLABELLED, LabelledFile, make_signal_placeholder
from radjax.data.labelled_formats import FileContent
from radjax.data.recording_paths import OpenRecording, RecordingSource
from radjax.data.sample_store import Extent, SampleStore
from radjax.detection.channel import ChannelSamples
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.model import load_shipped_detector
from radjax.detection.segments import extract_annotations, select_segmenter
from radjax.dsp.excerpt import SignalBand
from radjax.dsp.padding import mirror_to_length
from radjax.errors import InputError
from radjax.output.progress import create_progress_bar
from radjax.readers import formats

# A long signal is truncated to these numbers of samples, before and after decimation.
_MAX_RECORDED_LENGTH, _MAX_ROW_LENGTH = 2**22, 2**18
# With more samples in all padded rows, the file counts as large, and is not scanned in full.
_MAX_SCANNED_SAMPLES = 2**27
# A row of an array with up to this many samples is one signal, and is not searched.
_MAX_CUT_ROW_LENGTH = 2**15
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    extent: Extent
    channel: ChannelSamples  # without its samples, which are at `extent`
    label: str
    group: str
    description: str


class RecordingFile(LabelledFile):
    """A labelled file with one row for each signal of some recordings.

    Args:
      unannotated_paths: further recordings, whose signals are not among `rows`.
      limits: those of the model that reads the rows. None reads the channels as extracted.
    """

    def __init__(
        self,
        path: str | Path,
        store: SampleStore,
        rows: Sequence[_Row],
        unannotated_paths: Sequence[Path] = (),
        limits: Limits | None = None,
    ) -> None:
        self._store, self._rows = store, rows
        self._restores_rate = limits is not None and not limits.resamples
        self._min_length = limits.min_length if limits else 1
        length = np.array([self._compute_length(row) for row in rows])
        is_complex = any(
            row.extent.dtype.kind == "c" and not (self._restores_rate and row.channel.is_from_real)
            for row in rows
        )
        signal = make_signal_placeholder(length, np.dtype("complex64" if is_complex else "float32"))
        arrays = {
            "signal": signal,
            "length": length,
            "label": np.array([row.label for row in rows]),
            "group": np.array([row.group for row in rows]),
        }
        super().__init__(path, FileContent(arrays, signal.size > _MAX_SCANNED_SAMPLES))
        self.holds_recordings, self.unannotated_paths = True, tuple(unannotated_paths)

    def read(self, rows: np.ndarray) -> np.ndarray:
        signal = np.zeros((len(rows), self.width), self.dtype)
        for padded, index in zip(signal, rows, strict=True):
            row = self._rows[index]
            channel = replace(row.channel, samples=self._store.read_samples(row.extent))
            samples = channel.restore_rate() if self._restores_rate else channel.samples
            padded[: self.length[index]] = mirror_to_length(samples, self.length[index])
        return signal

    def adapt_to_limits(self, limits: Limits) -> "RecordingFile":
        return RecordingFile(self.path, self._store, self._rows, self.unannotated_paths, limits)

    def describe_row(self, row: int) -> str:
        return self._rows[row].description

    def get_band_hint(self, row: int) -> SignalBand | None:
        channel = self._rows[row].channel
        return SignalBand(channel.centre, channel.bandwidth) if channel.is_filtered else None

    def _compute_length(self, row: _Row) -> int:
        """Returns the row's length as read. Decimation must not make a signal too short to use."""
        if not row.channel.is_filtered:
            return row.extent.length
        factor = row.channel.decimation if self._restores_rate else 1
        return max(round(row.extent.length * factor), self._min_length)


def load_recording_file(source: RecordingSource) -> RecordingFile:
    """Returns the annotated signals of `source` or, if it has none, its detected signals."""
    name, store = recording_paths.describe_source(source), SampleStore()
    rows: list[_Row] = []
    unannotated_paths = []
    for path in _iterate_with_progress(recording_paths.list_recording_paths(source)):
        file_rows = _extract_rows(path, store, True) if recording_paths.is_sigmf(path) else []
        rows += file_rows
        unannotated_paths += [] if file_rows else [path]
    if rows:
        _log.info(
            f"{name}: {len(rows):,} annotated signals; {len(unannotated_paths):,} files have no "
            "annotations"
        )
        return RecordingFile(name, store, rows, unannotated_paths)
    if detected := detect_signals(name, unannotated_paths):
        return detected
    raise InputError(f"{name} has no annotations, and no signal was detected; annotate it in SigMF")


def detect_signals(name: str | Path, paths: Sequence[Path]) -> RecordingFile | None:
    """Returns the signals that the shipped detector finds in `paths`, or None if there are none.

    A file that cannot be read is skipped with a warning, since a directory may hold other data with
    the suffix of a recording, such as a CSV table.
    """
    if not paths:
        return None
    _log.info(f"{name}: detecting signals in {len(paths):,} files without annotations")
    store, rows = SampleStore(), list[_Row]()
    for path in _iterate_with_progress(paths):
        try:
            rows += _extract_rows(path, store, False)
        except InputError as error:
            if recording_paths.is_sigmf(path) or isinstance(error.__cause__, OSError):
                raise
            _log.warning(f"skipping {error}")
    return RecordingFile(name, store, rows) if rows else None


def _iterate_with_progress(paths: Sequence[Path]) -> Iterator[Path]:
    with create_progress_bar("reading", total=len(paths), unit="files") as progress_bar:
        for path in paths:
            yield path
            progress_bar.update()


def _extract_rows(path: Path, store: SampleStore, is_annotated: bool) -> list[_Row]:
    """Appends the annotated or detected signals of the file at `path` to `store`."""
    rows = []
    find_signals = _extract_annotated_signals if is_annotated else _extract_detected_signals
    with formats.prefix_errors_with_path(path):
        for opened in recording_paths.open_recordings(path, annotated_only=is_annotated):
            for signal, label in find_signals(opened):
                samples = signal.channel.samples[:_MAX_ROW_LENGTH]
                location = opened.recording.format_sample_location(signal.box.start)
                row = _Row(
                    store.append_blocks([samples]),
                    replace(signal.channel, samples=np.zeros(0)),
                    label or UNLABELLED,
                    opened.group,
                    f"the signal at {location} of {path}",
                )
                rows.append(row)
    return rows


def _extract_annotated_signals(opened: OpenRecording) -> Iterator[tuple[ExtractedSignal, str]]:
    boxes = opened.recording.annotations or ()
    truncated = [box._replace(length=min(box.length, _MAX_RECORDED_LENGTH)) for box in boxes]
    box_labels = (opened.recording.annotation_labels[box] for box in boxes)
    return zip(extract_annotations(opened.blocks, truncated), box_labels, strict=True)


def _extract_detected_signals(opened: OpenRecording) -> Iterator[tuple[ExtractedSignal, str]]:
    recording = opened.recording
    is_row = recording.row is not None
    is_short_row = is_row and (recording.length or 0) <= _MAX_CUT_ROW_LENGTH
    segment = select_segmenter(
        "auto",
        load_shipped_detector(),
        is_cut=recording.is_single_pulse or is_short_row,
        is_row=is_row,
    )
    return ((signal, "") for signal in segment(opened.blocks) if signal.channel.samples.any())
