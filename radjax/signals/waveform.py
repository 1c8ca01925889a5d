"""The interface of radar waveforms: random parameters, and the phase that they define."""

from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.signals.bands import BandDistribution

Params = dict[str, jax.Array]


class Waveform(ABC):
    """A radar waveform. Every method is pure, describes one pulse, and runs under `jax.vmap`."""

    @abstractmethod
    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        """Returns the randomly drawn parameters of a pulse of `length` samples, by name.

        They include `centre` and `bandwidth`, which are normalised frequencies drawn from `band`.
        """

    @abstractmethod
    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        """Returns the phase in cycles, with the shape of `n`.

        Args:
          params: the result of `draw`.
          n: sample indices from the start of the pulse.
          length: the pulse length, in samples.
        """

    def envelope(self, params: Params, n: jax.Array, length: jax.Array) -> ArrayLike:
        """Returns the amplitude, with a mean square of 1. The arguments are those of `phase`."""
        return 1.0


def compute_chip_index(n: jax.Array, length: jax.Array, chip_count: ArrayLike) -> jax.Array:
    """Returns the chip index `floor(n * chip_count / length)` of each sample index in `n`.

    Adding 0.5 keeps float32 rounding from moving a sample across a chip boundary.
    """
    return jnp.floor((n * jnp.float32(chip_count) + 0.5) / length).astype(jnp.int32)
