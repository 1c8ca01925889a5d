"""Frequency-hopping waveforms, in which a code selects one tone for each chip."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from radjax.registry import waveforms
from radjax.signals import codes, cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform, compute_chip_index

_MAX_CHIPS = 16  # The chip count of the longest hopping code, the Frank code of order 4.


@dataclass(frozen=True, kw_only=True)
class HoppingWaveform(Waveform):
    """The base class of hopping waveforms. The phase at sample n is the chip's frequency times n.

    This models one free-running oscillator per tone, so the phase is discontinuous at each hop.

    Attributes:
      tone_count: the number of tones, or None if it varies between pulses.
      random_share: the probability that a pulse hops in a random order instead of by its code.
      continuous_share: the probability that a pulse's phase is continuous across hops.
    """

    tone_count: ClassVar[int | None] = None
    random_share: float = 0.0
    continuous_share: float = 0.0

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        chip_index = compute_chip_index(n, length, params["chips"])
        phase = cycles.tone(params["tones"].take(chip_index, mode="clip"), n)
        if not self.continuous_share:
            return phase
        tones = params["tones"]
        chip_starts = jnp.arange(len(tones)) * length / params["chips"]
        phase_jumps = jnp.cumsum(jnp.diff(tones, prepend=tones[0]) * chip_starts % 1)
        return phase - params["continuous"] * phase_jumps.take(chip_index, mode="clip")

    def _build_params(self, key: jax.Array, tones: jax.Array, chip_count: jax.Array) -> Params:
        is_used = jnp.arange(len(tones)) < chip_count
        low, high = tones.min(where=is_used, initial=1), tones.max(where=is_used, initial=-1)
        return {
            "centre": (low + high) / 2,
            "bandwidth": high - low,
            "tones": tones,
            "chips": chip_count,
            "continuous": jax.random.bernoulli(key, self.continuous_share),
        }

    def _draw_fsk(
        self,
        key: jax.Array,
        band: BandDistribution,
        length: jax.Array,
        patterns: list[np.ndarray],
        tone_count: int,
    ) -> Params:
        """Returns the parameters of an FSK pulse that follows one of `patterns`.

        Each pattern holds a tone index per chip. The `tone_count` frequencies are assigned to the
        indices in a random order.
        """
        keys = jax.random.split(key, 7)
        pattern_lengths = jnp.array([len(pattern) for pattern in patterns])
        pattern_index = draws.draw_allowed_index(keys[0], 2 * pattern_lengths <= length)
        chip_count = pattern_lengths[pattern_index]
        pattern = jnp.asarray(codes.stack_codes(patterns, _MAX_CHIPS))[pattern_index]
        if self.random_share:
            # Short random patterns are more probable than long ones, and use every tone at least
            # once.
            random_chip_count = (
                draws.draw_log_uniform(keys[1], 3, _MAX_CHIPS + 1).astype(int).clip(4)
            )
            is_random = jax.random.bernoulli(keys[2], self.random_share)
            chip_count = jnp.where(is_random, random_chip_count, chip_count)
            pattern = jnp.where(
                is_random,
                _draw_padded_permutation(keys[3], random_chip_count) % tone_count,
                pattern,
            )
        tones = jax.random.permutation(keys[4], band.draw_tones(keys[5], tone_count, chip_count))
        return self._build_params(keys[6], tones[pattern], chip_count)


def _draw_padded_permutation(key: jax.Array, count: jax.Array) -> jax.Array:
    """Returns `[_MAX_CHIPS]` indices, of which the first `count` permute 0..count-1 at random."""
    rank = jax.random.uniform(key, (_MAX_CHIPS,)) + (jnp.arange(_MAX_CHIPS) >= count)
    return jnp.argsort(rank)


@waveforms.register("BFSK", family="FSK")
@dataclass(frozen=True)
class BinaryFsk(HoppingWaveform):
    """Two tones, selected by a Barker code whose length is one of `chips`."""

    tone_count = 2
    chips: tuple[int, ...] = (5, 7, 11, 13)

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        patterns = [codes.make_barker_code(chip_count) for chip_count in self.chips]
        return self._draw_fsk(key, band, length, patterns, self.tone_count)


@waveforms.register("QFSK", family="FSK")
class QuaternaryFsk(HoppingWaveform):
    """Four tones, selected by the 16-chip Frank code."""

    tone_count = 4

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        return self._draw_fsk(
            key, band, length, [(4 * codes.make_frank_code(4)).astype(int)], self.tone_count
        )


@waveforms.register("COSTAS", family="FSK")
@dataclass(frozen=True)
class Costas(HoppingWaveform):
    """Evenly spaced tones in the order of a Costas code whose length is one of `hops`."""

    hops: tuple[int, ...] = (5, 6, 7, 8, 9, 10, 11, 12)

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        keys = jax.random.split(key, 6)
        hop_counts = jnp.array(self.hops)
        # The hop count is limited so that tones spaced by the chip rate fit in the band.
        chip_count = hop_counts[
            draws.draw_allowed_index(keys[0], 2 * hop_counts * (hop_counts - 1) <= length)
        ]
        rows = [row for hop_count in self.hops for row in codes.make_costas_codes(hop_count)]
        row = draws.draw_allowed_index(keys[1], jnp.array([len(row) for row in rows]) == chip_count)
        pattern = jnp.asarray(codes.stack_codes(rows, _MAX_CHIPS))[row]
        is_random = jax.random.bernoulli(keys[2], self.random_share)
        pattern = jnp.where(is_random, _draw_padded_permutation(keys[3], chip_count), pattern).clip(
            max=chip_count - 1
        )
        centre, span = band.draw_tone_grid(keys[4], chip_count)
        return self._build_params(
            keys[5], centre + span * (pattern / (chip_count - 1) - 0.5), chip_count
        )
