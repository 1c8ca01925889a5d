"""The spectrogram on which signals are sought."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from radjax.dsp.spectra import make_hann_window

_SIZES = (16, 256)  # A longer frame would blur a radar's pulses into one another.
_FRAMES_AT_ONCE = 256  # They stay in cache from the window to the square.
_BLURRED = 0.3  # The most of the time between pulses that frames may share with those.
_LEAST_FOR_TRAINS = 32
_CELL = 8  # Samples. A pulse fills two cells in a row, and a crackle does not.
_LOUD = 8  # Over the median power. Noise, however narrow, gets there in one cell of 2^8.
_QUIET = 2  # A stretch with more is a dip in a signal, or noise at a higher gain.


@dataclass(frozen=True)
class Grid:
    """Frames of `size` samples that overlap by half, with bins from the lowest frequency up."""

    size: int
    is_iq: bool

    @classmethod
    def suiting(cls, samples: np.ndarray) -> "Grid":
        """Gives a grid with about as many bins as frames, up to the largest size.

        Its frames are shorter if they would not fit between the pulses of a dense train, whose
        skirts would then pass for the noise.
        """
        size = int(np.clip(2 ** round(np.log2(len(samples) ** 0.5)), *_SIZES))
        gaps = _gaps(samples)
        while size > _LEAST_FOR_TRAINS and np.minimum(gaps, size).sum() > _BLURRED * gaps.sum():
            size //= 2
        return cls(size, np.iscomplexobj(samples))

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return self.size // 2

    @property
    def bins(self) -> int:
        """The number of bins, which for real samples leaves out the mirror half."""
        return self.size if self.is_iq else self.size // 2

    @property
    def zero(self) -> int:
        """The bin at 0 Hz."""
        return self.size // 2 if self.is_iq else 0

    @cached_property
    def frequencies(self) -> np.ndarray:
        """The middle of each bin."""
        return np.array([self.frequency(bin) for bin in range(self.bins)])

    def frequency(self, bin: float) -> float:
        """Gives the middle of a bin in cycles a sample."""
        return (bin - self.zero) / self.size

    def sample(self, frame: int) -> int:
        """Gives the sample at which a frame's middle half starts."""
        return frame * self.hop + self.hop // 2

    def power(self, samples: np.ndarray) -> np.ndarray:
        """Gives float32 `[frames, bins]`, in which white noise shows at its power."""
        # I and Q are windowed as real numbers, which is faster than a complex product.
        parts = np.ascontiguousarray(samples).view(samples.real.dtype)
        step = 1 + self.is_iq
        frames = np.lib.stride_tricks.sliding_window_view(parts, step * self.size)[
            :: step * self.hop
        ]
        window, transform = make_hann_window(self.size), scipy.fft.rfft
        if self.is_iq:  # Alternating signs move 0 Hz to the middle.
            signs = np.resize(np.array([1, -1], np.float32), self.size)
            window, transform = (window * signs).repeat(2), scipy.fft.fft
        power = np.empty((len(frames), self.bins), np.float32)
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            some = slice(first, first + _FRAMES_AT_ONCE)
            spectra = transform((frames[some] * window).view(samples.dtype), overwrite_x=True)
            np.square(np.abs(spectra[:, : self.bins]), out=power[some])
        return power


def _gaps(samples: np.ndarray) -> np.ndarray:
    """The lengths of the quiet stretches between loud pulses."""
    cells = samples[: len(samples) // _CELL * _CELL] - samples.mean()
    parts = cells.view(cells.real.dtype).reshape(len(cells) // _CELL, -1)
    power = np.einsum("ij,ij->i", parts, parts)
    usual, lasting = np.median(power), np.minimum(power[1:], power[:-1])
    first, last = runs(lasting <= _LOUD * usual).T
    total = np.cumulative_sum(lasting, dtype=float, include_initial=True)
    is_quiet = total[last] - total[first] <= _QUIET * usual * (last - first)
    return _CELL * (last - first)[is_quiet]


def pool(cells: np.ndarray, frames: int, bins: int = 1) -> np.ndarray:
    """Gives the means of blocks of `frames` by `bins` cells. Frames that fill no block are left."""
    rows = cells[: len(cells) // frames * frames].reshape(-1, frames, cells.shape[1])
    means = np.einsum("ijk->ik", rows) if frames > 1 else rows[:, 0]
    if bins == 2:  # NumPy is slow to sum along so short an axis.
        means = means[:, ::2] + means[:, 1::2]
    elif bins > 1:
        means = np.einsum("ijk->ij", means.reshape(len(means), cells.shape[1] // bins, bins))
    return means * np.float32(1 / (frames * bins))


def runs(mask: np.ndarray) -> np.ndarray:
    """Gives the start and stop `[runs, 2]` of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
