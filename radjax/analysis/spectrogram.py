"""The spectrogram of a recording of any length, accumulated in constant memory for a plot."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from radjax.detection.subband import Subband
from radjax.dsp.spectra import compute_spectrogram
from radjax.readers.recording import Recording

MAX_PANELS = 8
# A long recording's spectrogram has between this many columns and twice as many.
_TARGET_COLUMN_COUNT = 1024
_MAX_FFT_SIZE = 1024
_BINS_PER_ROOT_LENGTH = 2  # FFT bins for each square root of the recording's length
_STREAM_LENGTH = 2**20  # samples that a stream is assumed to have, to choose its resolution
_MIN_RELATIVE_POWER = 1e-12

_log = logging.getLogger(__name__)


class Spectrogram:
    """The spectrogram and the mean spectrum of a recording's subband.

    Each column is the maximum over its frames, so that a short pulse is visible in a long
    recording. `length` counts the samples of the recording that it covers.
    """

    def __init__(self, recording: Recording, subband: Subband, resolution: int = 1) -> None:
        """`resolution` multiplies the number of frequency bins."""
        self.recording, self.subband, self.length = recording, subband, 0
        expected_length = -(-(recording.length or 0) // subband.decimation) or _STREAM_LENGTH
        balanced_size = 2 ** round(np.log2(_BINS_PER_ROOT_LENGTH * expected_length**0.5))
        self._fft_size = min(expected_length, resolution * min(_MAX_FFT_SIZE, balanced_size))
        max_hop = max(1, self._fft_size // 2)
        self._hop = min(max(expected_length // _TARGET_COLUMN_COUNT, 1), max_hop)
        self._peaks = np.zeros((2 * _TARGET_COLUMN_COUNT, self._fft_size))
        self._total = np.zeros(self._fft_size)
        self._frame_count, self._frames_per_column = 0, 1
        self._pending_samples = np.zeros(0, np.float32)

    def observe_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Adds each block of the subband's samples, and then yields it unchanged."""
        # Frames that overlap much are transformed in segments, which bounds their memory.
        segment_length = _TARGET_COLUMN_COUNT * self._hop
        for block in blocks:
            self.length += len(block) * self.subband.decimation
            for segment in np.split(block, range(segment_length, len(block), segment_length)):
                self._pending_samples = np.append(self._pending_samples, segment)
                if len(self._pending_samples) >= self._fft_size:
                    self._add_frames()
            yield block

    def get_band(self) -> tuple[float, float]:
        """Returns the normalised frequencies of the recording that a plot should show."""
        is_real = self.subband.is_from_real or not np.iscomplexobj(self._pending_samples)
        low, high = self.subband.band
        return max(low, 0.0 if is_real else -0.5), min(high, 0.5)

    def compute_spectrum(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the normalised frequencies `[bins]`, and the mean and the peak power in dB."""
        frequencies = np.fft.fftshift(np.fft.fftfreq(self._fft_size))
        powers = np.stack([self._total / max(self._frame_count, 1), self._peaks.max(0)])
        mean_db, peak_db = self._convert_to_db(np.fft.fftshift(powers, axes=1))
        return self.subband.shift + frequencies / self.subband.decimation, mean_db, peak_db

    def compute_image(self) -> tuple[np.ndarray, tuple[float, float, float, float]]:
        """Returns the power `[frequencies, times]` in dB within `get_band`, and its extent.

        The extent is `(left, right, bottom, top)`, in the recording's samples and frequencies.
        """
        frequencies, *_ = self.compute_spectrum()
        (low, high), decimation = self.get_band(), self.subband.decimation
        bin_width = 1 / self._fft_size / decimation
        rows = np.flatnonzero((frequencies >= low - bin_width) & (frequencies <= high + bin_width))
        column_count = max(1, -(-self._frame_count // self._frames_per_column))
        power = np.fft.fftshift(self._peaks[:column_count].T, axes=0)[rows]
        left = (self._fft_size - self._hop) / 2 * decimation
        right = left + column_count * self._frames_per_column * self._hop * decimation
        bottom, top = frequencies[rows[[0, -1]]] + [-bin_width / 2, bin_width / 2]
        return self._convert_to_db(power), (left, right, bottom, top)

    def _convert_to_db(self, power: np.ndarray) -> np.ndarray:
        return 10 * np.log10(np.maximum(power, _MIN_RELATIVE_POWER * self._peaks.max() or 1))

    def _add_frames(self) -> None:
        frames = compute_spectrogram(self._pending_samples, self._fft_size, self._hop)
        while self._frame_count + len(frames) > self._frames_per_column * len(self._peaks):
            halved = self._peaks.reshape(_TARGET_COLUMN_COUNT, 2, -1).max(axis=1)
            self._peaks = np.pad(halved, ((0, _TARGET_COLUMN_COUNT), (0, 0)))
            self._frames_per_column *= 2
        column = (self._frame_count + np.arange(len(frames))) // self._frames_per_column
        columns, first_indices = np.unique(column, return_index=True)
        maxima = np.maximum.reduceat(frames, first_indices)
        self._peaks[columns] = np.maximum(self._peaks[columns], maxima)
        self._total += frames.sum(0)
        self._frame_count += len(frames)
        self._pending_samples = self._pending_samples[len(frames) * self._hop :]


class RecordingSpectrograms:
    """An observer of the pipeline that keeps a spectrogram of each of the first recordings."""

    def __init__(self) -> None:
        self.panels: list[Spectrogram] = []
        self._recording_count = 0

    def observe_blocks(
        self, recording: Recording, subband: Subband, blocks: Iterator[np.ndarray]
    ) -> Iterator[np.ndarray]:
        self._recording_count += 1
        if self._recording_count == MAX_PANELS + 1:
            _log.warning(f"the plot shows the first {MAX_PANELS} rows or captures")
        if self._recording_count > MAX_PANELS:
            return blocks
        self.panels.append(Spectrogram(recording, subband))
        return self.panels[-1].observe_blocks(blocks)
