"""Phase-coded waveforms: a single carrier whose phase is constant within each chip."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from radjax.errors import require
from radjax.registry import waveforms
from radjax.signals import codes, cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform, compute_chip_index

# The range of a random binary code's length. It excludes Barker codes, which have up to 13 chips.
_RANDOM_CHIP_COUNT_RANGE = (15, 128)


class PhaseCode(Waveform):
    """A carrier whose phase follows one period of a code over the pulse."""

    @abstractmethod
    def draw_code(self, key: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns the chip count and the chip phases of a code for a pulse of `length` samples.

        The phases are in cycles, and are padded to a fixed size.
        """

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        code_key, carrier_key = jax.random.split(key)
        chip_count, phases = self.draw_code(code_key, length)
        centre = band.draw_carrier(carrier_key, chip_count / length)
        return {
            "centre": centre,
            "bandwidth": chip_count / length,
            "chips": chip_count,
            "phases": phases,
        }

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        chip_index = compute_chip_index(n, length, params["chips"])
        return cycles.tone(params["centre"], n) + params["phases"].take(chip_index, mode="clip")


def _select_code(
    key: jax.Array, candidates: list[np.ndarray], length: jax.Array, min_width: int = 0
) -> tuple[jax.Array, jax.Array]:
    """Returns the chip count and the phases of a random candidate with 2 or more samples per chip.

    The phases are padded to at least `min_width`. If no candidate fits, the first is returned.
    """
    table = jnp.asarray(codes.stack_codes(candidates, min_width), jnp.float32)
    chip_counts = jnp.array([len(code) for code in candidates])
    code_index = draws.draw_allowed_index(key, 2 * chip_counts <= length)
    return chip_counts[code_index], table[code_index]


@waveforms.register("BPSK", family="PSK")
@dataclass(frozen=True)
class BinaryPhaseCode(PhaseCode):
    """Binary phase-shift keying by a Barker code or a random code.

    Attributes:
      chips: the lengths of the Barker codes to choose from.
      random_share: the probability of a random code of 15 to 128 chips instead.
    """

    chips: tuple[int, ...] = (5, 7, 11, 13)
    random_share: float = 0.0

    def draw_code(self, key: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
        keys = jax.random.split(key, 4)
        candidates = [codes.make_barker_code(chip_count) / 2 for chip_count in self.chips]
        chip_count, phases = _select_code(keys[0], candidates, length, _RANDOM_CHIP_COUNT_RANGE[1])
        random_chip_count = draws.draw_log_uniform(keys[1], *_RANDOM_CHIP_COUNT_RANGE).astype(int)
        is_random = jax.random.bernoulli(keys[2], self.random_share) & (
            2 * random_chip_count <= length
        )
        bits = jax.random.bernoulli(keys[3], shape=phases.shape)
        return jnp.where(is_random, random_chip_count, chip_count), jnp.where(
            is_random, bits / 2, phases
        )


@dataclass(frozen=True)
class PolyphaseCode(PhaseCode):
    """A polyphase code. A code of order M has M * M chips.

    Attributes:
      code: a function that returns the chip phases, in cycles, for an order.
      orders: the orders to choose from.
    """

    code: Callable[[int], np.ndarray]
    orders: tuple[int, ...] = (4, 5, 6, 7, 8)

    def __post_init__(self) -> None:
        are_valid = all(type(order) is int and 2 <= order <= 16 for order in self.orders)
        require(are_valid, f"code orders must be integers from 2 to 16, got {self.orders}")

    def draw_code(self, key: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _select_code(key, [self.code(order) for order in self.orders], length)


waveforms.register("FRANK", family="PSK")(
    partial(PolyphaseCode, codes.make_frank_code, orders=(6, 7, 8))
)
waveforms.register("P1", family="PSK")(partial(PolyphaseCode, codes.make_p1_code))
waveforms.register("P2", family="PSK")(partial(PolyphaseCode, codes.make_p2_code, orders=(4, 6, 8)))
waveforms.register("P3", family="PSK")(partial(PolyphaseCode, codes.make_p3_code))
waveforms.register("P4", family="PSK")(partial(PolyphaseCode, codes.make_p4_code))
