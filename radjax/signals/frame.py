"""Simulated radio frames: segments of a continuous transmission, after the channel and noise."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.signals import channel as channels
from radjax.signals import draws
from radjax.signals.modulations import Modulation

# The number of samples that are discarded at each end, to remove the channel filters' transients.
_MARGIN_SAMPLES = 16


@dataclass(frozen=True)
class FrameSource:
    """Simulates IQ frames of `length` samples, with log-uniform `samples_per_symbol`."""

    modulations: tuple[Modulation, ...]
    channel: channels.Channel
    length: int
    samples_per_symbol: draws.Range

    def __post_init__(self) -> None:
        require(8 <= self.length <= 4096, f"data.length must lie in 8..4096, got {self.length}")
        draws.require_range("data.samples_per_symbol", self.samples_per_symbol, 2, 1024)

    def simulate_frame(
        self, key: jax.Array, modulation_index: jax.Array, snr_db: jax.Array
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        """Returns the `[length]` complex samples of one frame, and its symbol clock.

        The clock has the keys `symbol_rate`, in symbols per sample, and `timing`, in symbols.
        Sample n is taken at `timing + n * symbol_rate` symbols.

        Args:
          key: a JAX random key.
          modulation_index: an index into `modulations`.
          snr_db: the SNR over the whole sampled band.
        """
        rate_key, timing_key, data_key, channel_key, noise_key, receiver_key = jax.random.split(
            key, 6
        )
        padded_length = self.length + 2 * _MARGIN_SAMPLES
        samples_per_symbol = draws.draw_log_uniform(rate_key, *self.samples_per_symbol)
        t = jnp.arange(padded_length) / samples_per_symbol + jax.random.uniform(timing_key)
        symbol_count = math.ceil(padded_length / self.samples_per_symbol[0]) + 1
        # Under vmap every modulation is evaluated. With a common key, XLA computes their identical
        # pulse shapes only once.
        x = jax.lax.select_n(
            modulation_index,
            *(modulation(data_key, t, symbol_count) for modulation in self.modulations),
        )
        length = jnp.int32(padded_length)
        x = channels.through(self.channel.transmitter + self.channel.path, channel_key, x, length)
        x /= jnp.linalg.norm(x[_MARGIN_SAMPLES:-_MARGIN_SAMPLES]) / math.sqrt(self.length)
        x = channels.add_noise(noise_key, x, snr_db)
        x = channels.through(self.channel.receiver, receiver_key, x, length)
        clock = {"symbol_rate": 1 / samples_per_symbol, "timing": t[_MARGIN_SAMPLES] % 1}
        return x[_MARGIN_SAMPLES:-_MARGIN_SAMPLES], clock
