"""The unmodulated carrier and the frequency sweeps.

Sweeps are defined over the normalised time x = 2n/N - 1, which runs from -1 to 1 during a pulse of
N samples.
"""

from abc import abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.registry import waveforms
from radjax.signals import cycles, draws
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform


@waveforms.register("SCF", family="CW")
class SingleCarrier(Waveform):
    """An unmodulated carrier."""

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        return {"centre": band.draw_carrier(key, 1 / length), "bandwidth": 1 / length}

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        return cycles.tone(params["centre"], n)


class Sweep(Waveform):
    """The base class of frequency sweeps. A subclass defines a shape g(x) with values in -1..1.

    The instantaneous frequency is `centre + direction * bandwidth / 2 * g(x)`, where the normalised
    time x runs from -1 to 1 during the pulse, and `direction` is -1 or 1.
    """

    def draw_shape(self, key: jax.Array) -> Params:
        """Returns the randomly drawn parameters of g by name. By default there are none."""
        return {}

    @abstractmethod
    def shape_integral(self, params: Params, x: jax.Array) -> jax.Array:
        """Returns an antiderivative of g, elementwise at the normalised times `x`.

        `params` includes the parameters that `draw_shape` returned.
        """

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        band_key, direction_key, shape_key = jax.random.split(key, 3)
        centre, bandwidth = band.draw_sweep_band(band_key)
        sweep = {
            "centre": centre,
            "bandwidth": bandwidth,
            "direction": draws.draw_sign(direction_key),
        }
        return sweep | self.draw_shape(shape_key)

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        phase_scale = params["direction"] * params["bandwidth"] * length / 4
        x = (2 * n - length) / length
        return cycles.tone(params["centre"], n) + phase_scale * self.shape_integral(params, x)


@waveforms.register("LFM", family="CHIRP")
class LinearSweep(Sweep):
    """A linear sweep: g(x) = x."""

    def shape_integral(self, params: Params, x: jax.Array) -> jax.Array:
        return x * x / 2


@waveforms.register("SFM", family="CHIRP")
@dataclass(frozen=True)
class SinusoidalSweep(Sweep):
    """A sinusoidal sweep: g(x) = cos(2 pi (periods * x / 2 + offset)).

    Attributes:
      periods: the range of the number of modulation periods per pulse.
      whole: whether the number of periods is an integer.
    """

    periods: draws.Range = (1.0, 3.0)
    whole: bool = False

    def __post_init__(self) -> None:
        draws.require_range("SFM periods", self.periods, 0.01, 1000)
        are_integers = all(bound % 1 == 0 for bound in self.periods)
        require(
            are_integers or not self.whole,
            f"SFM periods must be integers when whole is true, got {self.periods}",
        )

    def draw_shape(self, key: jax.Array) -> Params:
        periods_key, offset_key = jax.random.split(key)
        periods = draws.draw_uniform_array(
            periods_key, self.periods[0], self.periods[1] + self.whole
        )
        return {
            "periods": jnp.floor(periods) if self.whole else periods,
            "offset": draws.draw_uniform_array(offset_key, -0.5, 0.5),
        }

    def shape_integral(self, params: Params, x: jax.Array) -> jax.Array:
        periods = params["periods"]
        return cycles.sin(periods / 2 * x + params["offset"]) / (jnp.pi * periods)


@waveforms.register("EQFM", family="CHIRP")
class EvenQuadraticSweep(Sweep):
    """An even quadratic sweep: g(x) = 2 x^2 - 1."""

    def shape_integral(self, params: Params, x: jax.Array) -> jax.Array:
        return x * (2 / 3 * x * x - 1)


@waveforms.register("NLFM", family="CHIRP")
@dataclass(frozen=True)
class TangentSweep(Sweep):
    """A tangent sweep: g(x) = tan(steepness * x) / tan(steepness).

    A `steepness` of about 1.3 approximates the sweep that is derived from a Hamming window.
    """

    steepness: draws.Range = (1.0, 1.45)

    def __post_init__(self) -> None:
        draws.require_range("NLFM steepness", self.steepness, 0.1, 1.55)

    def draw_shape(self, key: jax.Array) -> Params:
        return {"steepness": draws.draw_uniform_array(key, *self.steepness)}

    def shape_integral(self, params: Params, x: jax.Array) -> jax.Array:
        steepness = params["steepness"]
        cosine = cycles.cos(steepness / (2 * jnp.pi) * x.clip(-1, 1))
        return -jnp.log(cosine) / (steepness * jnp.tan(steepness))
