"""Policies for an input longer than a network accepts: reject, shorten, pool or excerpt.

Each policy converts one input into the segments that the network scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from radjax.dsp.baseband import convert_to_baseband
from radjax.dsp.excerpt import (
    SignalBand,
    estimate_signal_band,
    extract_excerpts,
    resample_by_bandwidth,
)
from radjax.dsp.padding import strip_padding
from radjax.dsp.shorten import shorten_pulse
from radjax.errors import require
from radjax.labels import NOISE

# From this in-band SNR, a signal is not labelled as noise even if it resembles noise.
_STRONG_SNR_DB = 6.0
# The maximum number of frames per burst. More have little effect on the pooled score.
_MAX_FRAME_COUNT = 64
# Added to each probability, so that one frame with an impulse or a gap cannot exclude a class.
_SCORE_FLOOR = 1e-3
# The labels of excerpts that carry no message: a pause in speech is a carrier or noise, and the
# preamble of CSS is a sawtooth sweep.
_IDLE_LABELS = ("SCF", "FMCW", NOISE)
# The pooling weight of an idle excerpt, such that two active excerpts outweigh six idle ones.
_IDLE_WEIGHT = 0.2


class Segments(list[np.ndarray]):
    """The segments of one input that a network scores, with the input itself.

    Attributes:
      raw_samples: `[samples]`, the whole input before any resampling.
      hint: its band, if a detector has estimated that.
      decimation: the samples of its recording for each of `raw_samples`.
      sample_rate: of its recording, in Hz, if that is known.
    """

    def __init__(
        self, segments: list[np.ndarray], raw_samples: np.ndarray, hint: SignalBand | None
    ) -> None:
        super().__init__(segments)
        self.raw_samples, self.hint = raw_samples, hint
        self.decimation = 1.0
        self.sample_rate: float | None = None


@dataclass(frozen=True)
class ShortenPolicy:
    """Treats the input as one pulse, and shortens it to `max_length` samples."""

    max_length: int

    def trim_padding(self, pulse: np.ndarray) -> np.ndarray:
        """Returns a 1-D `pulse` without its padding, as real samples if its Q is zero."""
        _, pulse = strip_padding(pulse)
        return pulse.real if np.iscomplexobj(pulse) and not pulse.imag.any() else pulse

    def split_input(self, pulse: np.ndarray, name: str, hint: SignalBand | None) -> Segments:
        """Returns the segments of a trimmed 1-D `pulse`. See `Limits.prepare_segments`."""
        return Segments([shorten_pulse(pulse, self.max_length)], pulse, hint)

    def pool_scores(self, scores: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Returns the mean `[classes]` of one input's probabilities `[segments, classes]`."""
        return scores.mean(axis=0)


class RejectPolicy(ShortenPolicy):
    """Treats the input as one pulse, and rejects it if it exceeds `max_length` samples."""

    def split_input(self, pulse: np.ndarray, name: str, hint: SignalBand | None) -> Segments:
        require(
            len(pulse) <= self.max_length,
            f"{name} has {len(pulse):,} samples, but this model takes at most {self.max_length:,}; "
            "crop it, or use --model=radar",
        )
        return Segments([pulse], pulse, hint)


class Excerpts(Segments):
    """The excerpts of one signal, with the signal itself and the results of its detection.

    Attributes:
      baseband: the signal as returned by `resample_by_bandwidth`.
      is_steady_line: whether it was detected as a spectral line with no start or end.
      was_detected: whether a detector measured its SNR.
      is_under_noise: whether its power is below the noise power of the whole sampled band.
      is_strong: whether its in-band SNR is at least `_STRONG_SNR_DB`.
    """

    def __init__(self, raw_samples: np.ndarray, hint: SignalBand | None) -> None:
        band = estimate_signal_band(raw_samples, hint)
        self.baseband = resample_by_bandwidth(raw_samples, band or hint)
        super().__init__(extract_excerpts(self.baseband), raw_samples, hint)
        self.is_steady_line = hint is not None and hint.is_steady_line
        self.was_detected = hint is not None and hint.snr_db > -np.inf
        self.is_under_noise = hint is not None and hint.snr_db + 10 * np.log10(hint.width) < 0
        self.is_strong = any(
            estimate.snr_db >= _STRONG_SNR_DB for estimate in (band, hint) if estimate
        )


class ExcerptPolicy(ShortenPolicy):
    """Resamples any signal by its bandwidth, and extracts excerpts from it."""

    def split_input(self, pulse: np.ndarray, name: str, hint: SignalBand | None) -> Segments:
        return Excerpts(pulse, hint)

    def pool_scores(self, scores: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Returns the mean `[classes]` of `scores`, with less weight on idle excerpts."""
        is_idle = np.isin(classes, _IDLE_LABELS)
        return np.average(scores, axis=0, weights=1 - (1 - _IDLE_WEIGHT) * scores @ is_idle)


@dataclass(frozen=True)
class PoolPolicy:
    """Treats the input as part of a transmission, and splits it into frames of `max_length`."""

    max_length: int
    samples_per_symbol: float | None

    def trim_padding(self, burst: np.ndarray) -> np.ndarray:
        """Returns a 1-D `burst` without its padding, but keeps one whole frame, zeros included."""
        start, unpadded = strip_padding(burst)
        start = max(0, min(start, len(burst) - self.max_length))
        return burst[start : start + max(len(unpadded), self.max_length)]

    def split_input(self, burst: np.ndarray, name: str, hint: SignalBand | None) -> Segments:
        """Returns evenly spaced frames of a 1-D `burst`, at baseband given `samples_per_symbol`."""
        raw_samples = burst
        if self.samples_per_symbol and len(burst) > self.max_length:
            burst = convert_to_baseband(burst, self.samples_per_symbol, min_length=self.max_length)
        frame_count = min(_MAX_FRAME_COUNT, -(-len(burst) // self.max_length))
        starts = np.linspace(0, max(0, len(burst) - self.max_length), frame_count, dtype=int)
        return Segments(
            [burst[start : start + self.max_length] for start in starts], raw_samples, hint
        )

    def pool_scores(self, scores: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Returns the pooled probabilities `[classes]` of one input's `[frames, classes]`.

        The frames pass through the same channel, so n frames count as sqrt(n) independent ones.
        """
        return softmax(np.log(scores + _SCORE_FLOOR).sum(axis=0) / len(scores) ** 0.5)
