"""Windows of annotated recordings with their boxes, for training and evaluating a detector."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radjax import registry
from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.config import require_count
from radjax.data import recording_paths
from radjax.data.dataset import SPLITS, Dataset, Split, render_unchanged
from radjax.data.recording_paths import RecordingSource
from radjax.data.sample_store import Extent, SampleStore
from radjax.data.stratify import split_stratified, validate_split_settings
from radjax.detection.task import BOX_COLUMNS, DetectionTask
from radjax.errors import require
from radjax.readers import formats
from radjax.signals.real_samples import convert_to_iq

# A box that a window truncates is optional, unless the window holds this fraction of the box or
# the box fills this fraction of the window.
_MIN_BOX_FRACTION, _MIN_WINDOW_FRACTION = 1 / 2, 1 / 8
_log = logging.getLogger(__name__)


class _Capture(NamedTuple):
    """A stored recording. Lengths and boxes refer to IQ samples, of which real data has half."""

    extent: Extent
    boxes: np.ndarray  # [count, 4]: start, stop, centre and bandwidth, in order of their starts
    group: str

    @property
    def ratio(self) -> int:
        """The number of recorded samples per IQ sample."""
        return 1 if self.extent.dtype.kind == "c" else 2

    @property
    def length(self) -> int:
        return self.extent.length // self.ratio


class RecordedScenes:
    """The annotated recordings of `source`, which are copied to a temporary file."""

    def __init__(self, source: RecordingSource) -> None:
        self.path = recording_paths.describe_source(source)
        self._store, self._checksum = SampleStore(), 0
        self._captures: list[_Capture] = []
        skipped = []
        for path in recording_paths.list_recording_paths(source):
            captures = list(self._store_captures(path)) if recording_paths.is_sigmf(path) else []
            self._captures += captures
            skipped += [] if captures else [path.name]
        require(self._captures, f"{self.path} has no SigMF annotations; annotate every signal")
        if skipped:
            _log.warning(
                f"ignoring files without annotations: {recording_paths.describe_source(skipped)}"
            )
        if full_band_count := sum(int((c.boxes[:, 3] >= 1).sum()) for c in self._captures):
            _log.warning(
                f"{self.path}: {full_band_count:,} annotations span the whole band; narrower ones "
                "need core:freq_lower_edge, core:freq_upper_edge and core:sample_rate"
            )
        self.groups = np.array([capture.group for capture in self._captures])

    @property
    def fingerprint(self) -> str:
        """A checksum of the samples, boxes and groups."""
        return f"{self._checksum:08x}"

    def build_split(
        self, capture_indices: np.ndarray, window_length: int, seed: int | None = None
    ) -> Split:
        """Returns the windows of the selected captures, each of up to `window_length` samples.

        Args:
          seed: if None, the windows tile each capture. Otherwise each epoch shifts them at random.
        """
        captures = [self._captures[i] for i in capture_indices]
        tiles = [(c, *span) for c in captures for span in _tile_capture(c.length, window_length)]
        box_count = max(_count_max_boxes(capture.boxes, window_length) for capture in captures)

        def fetch(indices: np.ndarray) -> Batch:
            signal = np.zeros((len(indices), window_length), np.complex64)
            length = np.zeros(len(indices), np.int32)
            boxes = np.zeros((len(indices), box_count, 5), np.float32)
            for i, index in enumerate(indices.tolist()):
                capture, start, stop = tiles[index % len(tiles)]
                if seed is not None:
                    middle = np.random.default_rng([seed, index]).integers(start, stop)
                    start = max(min(middle - window_length // 2, capture.length - window_length), 0)
                    stop = min(start + window_length, capture.length)
                length[i] = stop - start
                signal[i, : length[i]] = self._read_window(capture, start, stop, window_length)
                window_boxes = _clip_boxes(capture.boxes, start, stop)
                boxes[i, : len(window_boxes)] = window_boxes
            columns = zip((*BOX_COLUMNS, "box_weight"), np.moveaxis(boxes, -1, 0), strict=True)
            return Batch(signal, length, np.zeros(len(indices), np.int32), dict(columns))

        label, snr_db = np.zeros(len(tiles), int), np.full(len(tiles), np.nan, np.float32)
        return Split(label, snr_db, fetch, render_unchanged, varies_by_epoch=seed is not None)

    def _store_captures(self, path: Path) -> Iterator[_Capture]:
        with formats.prefix_errors_with_path(path):
            for opened in recording_paths.open_recordings(path, annotated_only=True):
                extent = self._store.append_blocks(map(self._add_to_checksum, opened.blocks))
                annotations = opened.recording.annotations or ()
                edges = np.array([(box.start, box.stop, *box.band) for box in annotations])
                if extent.dtype.kind != "c":
                    edges = np.hstack([edges[:, :2] / 2, _convert_real_band(edges[:, 2:])])
                start, stop, low, high = self._add_to_checksum(edges).T
                self._checksum = zlib.crc32(opened.group.encode(), self._checksum)
                boxes = np.column_stack([start, stop, (low + high) / 2, high - low])
                yield _Capture(extent, boxes, opened.group)

    def _add_to_checksum(self, array: np.ndarray) -> np.ndarray:
        self._checksum = zlib.crc32(array.tobytes(), self._checksum)
        return array

    def _read_window(self, capture: _Capture, start: int, stop: int, size: int) -> np.ndarray:
        """Returns IQ samples `start:stop` without their mean, as a trained detector gets them."""
        ratio = capture.ratio
        samples = self._store.read_samples(capture.extent, ratio * start, ratio * stop)
        samples = samples - samples.mean()
        if ratio == 1:
            return samples
        padded = np.pad(samples, (0, ratio * size - len(samples)))
        return np.asarray(convert_to_iq(padded))[: stop - start]  # type: ignore[arg-type]


@registry.datasets.register("recorded_scenes")
def build_recorded_scenes(
    *,
    path: str | RecordedScenes,
    seed: int,
    length: int,
    validation_share: float,
    test_share: float,
) -> Dataset:
    """Returns windows of the annotated recordings at `path`, each recording in one split.

    Args:
      length: the IQ samples of a window.
      validation_share: the fraction of the recordings in the validation split.
      test_share: the fraction of the recordings in the test split.
    """
    require(
        path and isinstance(path, str | RecordedScenes),
        "data.path must name annotated SigMF recordings; pass --config.data.path=DIR",
    )
    require_count("data.length", length or 0)
    validate_split_settings(seed, validation_share, test_share)
    scenes = RecordedScenes(path) if isinstance(path, str) else path
    group_count, zeros = len(set(scenes.groups)), np.zeros(len(scenes.groups), int)
    require(
        group_count >= len(SPLITS),
        f"{scenes.path} has {group_count} distinct annotated recordings; provide three or more, so "
        "that each split has its own",
    )
    indices = split_stratified(zeros, zeros, scenes.groups, (validation_share, test_share), seed)
    require(
        len(indices[-1]), "no recording is left for the test split; lower data.validation_share"
    )
    splits = {
        name: scenes.build_split(each, length, seed if name == "train" else None)
        for name, each in zip(SPLITS, indices, strict=True)
    }
    return Dataset(DetectionTask.classes, Limits(1, length, "iq"), splits, scenes.fingerprint)


def _convert_real_band(edges: np.ndarray) -> np.ndarray:
    """Maps band `edges` `[count, 2]` of real samples to those of `convert_to_iq`'s result."""
    is_mirror_image = edges[:, 1:] <= 0
    return 2 * np.where(is_mirror_image, -edges[:, ::-1], edges.clip(0)) - 0.5


def _tile_capture(length: int, window_length: int) -> list[tuple[int, int]]:
    """Returns the start and stop of the fewest equal windows that cover `length` samples."""
    count = -(-length // window_length)
    return [(i * length // count, (i + 1) * length // count) for i in range(count)]


def _count_max_boxes(boxes: np.ndarray, window_length: int) -> int:
    """Returns an upper bound on the number of `boxes` that any one window intersects."""
    ended_counts = np.searchsorted(np.sort(boxes[:, 1]), boxes[:, 0] - window_length, "right")
    return int((np.arange(1, len(boxes) + 1) - ended_counts).max())


def _clip_boxes(boxes: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Returns `[count, 5]`: `BOX_COLUMNS` and the weight of the boxes in samples `start:stop`."""
    boxes = boxes[(boxes[:, 0] < stop) & (boxes[:, 1] > start)]
    first, last = boxes[:, :2].clip(start, stop).T
    min_length = np.minimum(
        _MIN_BOX_FRACTION * (boxes[:, 1] - boxes[:, 0]), _MIN_WINDOW_FRACTION * (stop - start)
    )
    return np.column_stack([first - start, last - first, boxes[:, 2:], last - first >= min_length])
