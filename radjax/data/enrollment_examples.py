"""Reads the labelled signals that `enroll` takes, in each form in which `classify` may see them."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radjax.data import recording_paths
from radjax.data.sources import LabelledSource, open_labelled_source
from radjax.detection.detect import detect
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.detection.segments import extract_annotations
from radjax.detection.window import BlockBuffer
from radjax.dsp.box import Box
from radjax.dsp.spectra import subsample_evenly
from radjax.errors import require
from radjax.readers import formats

MAX_EXAMPLES_PER_CLASS = 64  # that one call adds
MAX_CLASS_COUNT = 256  # that one call adds
_MAX_EXAMPLE_LENGTH = 2**20  # samples of a long signal, of which the detector keeps about as many
_NOISY_SNRS_DB = (18, 10)  # in band, of further views that stand for a more distant sender
_CONTEXT_LENGTH = 2**15  # samples on each side of an annotation, in which its signal is detected

_log = logging.getLogger(__name__)


class Example(NamedTuple):
    """A labelled signal. `name` identifies it in an error message."""

    label: str
    views: list[ExtractedSignal]  # as labelled and then, if it is detected, at several SNRs
    sample_rate: float | None
    name: str


def read_examples(source: LabelledSource) -> Iterator[Example]:
    """Returns an iterator over the annotations of recordings, or the rows of a labelled file."""
    if recording_paths.is_recording_source(source):
        return _read_annotated_examples(source)  # type: ignore[arg-type]
    return _read_rows(source)


def _add_noise(signal: ExtractedSignal) -> Iterator[ExtractedSignal]:
    """Yields a detected signal at each of `_NOISY_SNRS_DB` that is below its own SNR."""
    channel, rng = signal.channel, np.random.default_rng(0)
    for snr_db in _NOISY_SNRS_DB:
        if channel.noise and snr_db < signal.band_snr_db:
            ratio = 10 ** ((signal.band_snr_db - snr_db) / 10)
            is_iq = np.iscomplexobj(channel.samples)
            noise = rng.normal(size=(1 + is_iq) * len(channel.samples)).view(
                complex if is_iq else float
            )
            samples = channel.samples + noise * (channel.noise * (ratio - 1) / (1 + is_iq)) ** 0.5
            noisy = replace(channel, samples=samples, noise=channel.noise * ratio)
            yield replace(signal, channel=noisy, band_snr_db=snr_db)


def _require_class_count(count: int) -> None:
    require(count <= MAX_CLASS_COUNT, f"the data has over {MAX_CLASS_COUNT} labels; enroll fewer")


def _admit_example(counts: Counter[str], label: str) -> bool:
    """Counts an example, and returns False if its class already has enough."""
    counts[label] += 1
    _require_class_count(len(counts))
    if counts[label] == MAX_EXAMPLES_PER_CLASS + 1:
        _log.warning(f"{label}: using the first {MAX_EXAMPLES_PER_CLASS} examples")
    return counts[label] <= MAX_EXAMPLES_PER_CLASS


def _read_rows(source: LabelledSource) -> Iterator[Example]:
    file = open_labelled_source(source)
    require(file.class_labels, f"{file.path} has no `label`; label each example")
    _require_class_count(len(file.class_labels))
    for label in file.class_labels:
        rows = np.flatnonzero(file.label == label)
        for row in subsample_evenly(rows, MAX_EXAMPLES_PER_CLASS):
            samples = file.read(np.array([row]))[0, : min(file.length[row], _MAX_EXAMPLE_LENGTH)]
            yield Example(
                label, [ExtractedSignal.from_whole(0, samples)], None, file.describe_row(row)
            )


def _read_annotated_examples(source: recording_paths.RecordingSource) -> Iterator[Example]:
    counts = Counter[str]()
    for path in filter(recording_paths.is_sigmf, recording_paths.list_recording_paths(source)):
        with formats.prefix_errors_with_path(path):
            for recording in formats.read(path):
                reader = BlockBuffer(recording.iter_blocks())
                for box in recording.annotations or ():
                    label = recording.annotation_labels[box]
                    if label.strip() and _admit_example(counts, label):
                        location = recording.format_sample_location(box.start)
                        name = f"the annotation at {location} of {path}"
                        yield Example(
                            label, _extract_views(reader, box), recording.sample_rate, name
                        )


def _extract_views(reader: BlockBuffer, box: Box) -> list[ExtractedSignal]:
    """Returns an annotated signal as `classify` sees it with and without the annotation."""
    first = max(box.start - _CONTEXT_LENGTH, 0)
    box = box._replace(start=box.start - first, length=min(box.length, _MAX_EXAMPLE_LENGTH))
    samples = reader.read(first, first + box.stop + _CONTEXT_LENGTH)
    detected = detect([samples])
    # An annotation may be much looser than its signal, or have no band at all.
    inside = [
        each
        for each in detected
        if box.holds(each.box.centre) and 2 * box.overlap(each.box) > each.box.length
    ]
    views = list(extract_annotations([samples], [box]))
    return [*views, *inside, *_add_noise(*inside)] if len(inside) == 1 else views
