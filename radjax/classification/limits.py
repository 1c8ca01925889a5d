"""The lengths and sample types that a model accepts, and the validation of its inputs."""

from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from radjax.classification.long_input import (
    ExcerptPolicy,
    PoolPolicy,
    RejectPolicy,
    Segments,
    ShortenPolicy,
)
from radjax.dsp.excerpt import SignalBand
from radjax.dsp.padding import MIN_LEADING_ZEROS
from radjax.errors import require

# Outside this range of peak amplitude, single precision may underflow or overflow.
_SAFE_PEAK_RANGE = (1e-20, 1e30)


@dataclass(frozen=True)
class Limits:
    """The range of inputs in a data set, which a model trained on it therefore accepts.

    Attributes:
      min_length: the minimum input length, in samples.
      max_length: the maximum number of samples that the network processes at once.
      samples: the accepted sample type.
      shortens: whether a longer pulse is shortened rather than rejected.
      pools: whether a longer recording is split into frames whose scores are pooled.
      samples_per_symbol: if known, the oversampling to which bursts are resampled.
      excerpts: whether every input is resampled by its bandwidth and reduced to excerpts.
      pulse_model: the shipped model that classifies the inputs that this model labels `pulse`.
      short_pulse_model: a faster shipped model with the same classes, used for the pulses that fit
        its `max_length`.
      check_model: the shipped model that detects bursts outside this model's classes.
      check_labels: the labels of `check_model` that correspond to this model's classes.
    """

    min_length: int
    max_length: int
    samples: Literal["real", "iq", "any"]
    shortens: bool = False
    pools: bool = False
    samples_per_symbol: float | None = None
    excerpts: bool = False
    pulse_model: str | None = None
    short_pulse_model: str | None = None
    check_model: str | None = None
    check_labels: tuple[str, ...] = ()

    @property
    def dtype(self) -> type:
        """The dtype of the network's input. Resampling may convert real samples to complex."""
        resamples = self.shortens or self.excerpts
        return np.float32 if self.samples == "real" and not resamples else np.complex64

    @property
    def resamples(self) -> bool:
        """Whether inputs are resampled to suit the network, so that they may have any rate."""
        return bool(self.shortens or self.samples_per_symbol or self.excerpts)

    @property
    def long_input_policy(self) -> ShortenPolicy | PoolPolicy:
        """The policy for an input of more than `max_length` samples."""
        if self.excerpts:
            return ExcerptPolicy(self.max_length)
        if self.pools:
            return PoolPolicy(self.max_length, self.samples_per_symbol)
        return (ShortenPolicy if self.shortens else RejectPolicy)(self.max_length)

    def prepare_segments(
        self, pulse: np.ndarray, name: str, hint: SignalBand | None = None
    ) -> Segments:
        """Validates an input, and returns the 1-D segments of it that the network scores.

        Args:
          pulse: `[samples]`, a real or complex pulse or burst.
          name: identifies the input in error messages.
          hint: the band of the signal, if a detector has estimated it.

        Raises:
          InputError: if the model does not accept the input.
        """
        pulse = self.long_input_policy.trim_padding(pulse)
        require(pulse.any(), f"{name} is empty or all zeros; remove it")
        self.validate_samples(pulse, name)
        return self.long_input_policy.split_input(pulse, name, hint)

    def accepts_unmodified(self, pulse: np.ndarray) -> bool:
        """Returns True if the length and dtype of a 1-D `pulse` need no preprocessing."""
        sample_type = "iq" if pulse.dtype.kind == "c" else "real"
        min_length = self.max_length if self.pools else self.min_length
        is_valid_length = min_length <= len(pulse) <= self.max_length
        return is_valid_length and self.samples in (sample_type, "any") and not self.excerpts

    def validate_on_device(
        self, signal: jax.Array, length: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the trimmed lengths `[n]` of padded rows, and whether each row is valid `[n]`.

        A row is valid if `prepare_segments` would only trim its trailing zeros. Any other row must
        be passed to `prepare_segments` on the host.

        Args:
          signal: `[n, width]` zero-padded rows that pass `accepts_unmodified`.
          length: `[n]`, in samples.
        """
        magnitude = jnp.maximum(abs(signal.real), abs(signal.imag))
        if not self.pools:
            length = jnp.where(magnitude > 0, 1 + jnp.arange(signal.shape[1]), 0).max(1)
        peak = magnitude.max(1)
        is_valid = (
            jnp.isfinite(signal).all(1)
            & (_SAFE_PEAK_RANGE[0] < peak)
            & (peak < _SAFE_PEAK_RANGE[1])
        )
        is_valid &= (length >= self.min_length) & magnitude[:, :MIN_LEADING_ZEROS].any(1)
        return length, is_valid & (signal.imag.any(1) | (self.samples != "iq"))

    def validate_samples(self, pulse: np.ndarray, name: str) -> None:
        """Raises `InputError` if a trimmed 1-D `pulse` is not finite, too short or the wrong type.

        `name` identifies the pulse in the message.
        """
        require(
            np.isfinite(pulse).all(), f"{name} holds NaN or infinite samples; remove or repair it"
        )
        require(
            len(pulse) >= self.min_length,
            f"{name} has {len(pulse):,} samples, but this model needs {self.min_length:,} or more; "
            "use a model trained on such samples (`radjax list` shows each model's range)",
        )
        sample_type = "iq" if np.iscomplexobj(pulse) else "real"
        is_converted_to_baseband = self.samples_per_symbol and len(pulse) > self.max_length
        require(
            self.samples in (sample_type, "any") or is_converted_to_baseband,
            f"{name} has {sample_type} samples, but this model was trained on {self.samples} "
            f"samples; pass {self.samples} samples or, for radar pulses, use --model=radar, which "
            "accepts both",
        )
