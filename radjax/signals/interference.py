"""Out-of-set random waveforms, which train a model to predict the class `unknown`."""

import jax
import jax.numpy as jnp

from radjax.registry import waveforms
from radjax.signals import cycles
from radjax.signals.bands import BandDistribution
from radjax.signals.waveform import Params, Waveform, compute_chip_index


class Interference(Waveform):
    """A random signal that occupies a drawn band. Its `seed` parameter determines the samples."""

    def draw(self, key: jax.Array, band: BandDistribution, length: jax.Array) -> Params:
        band_key, noise_key = jax.random.split(key)
        centre, bandwidth = band.draw_sweep_band(band_key)
        return {"centre": centre, "bandwidth": bandwidth, "seed": jax.random.key_data(noise_key)}

    def _get_key(self, params: Params) -> jax.Array:
        return jax.random.wrap_key_data(params["seed"])


@waveforms.register("NOISE_BURST", family="unknown")
class NoiseBurst(Interference):
    """Gaussian noise with a flat spectrum within the drawn band."""

    def _render_baseband(self, params: Params, n: jax.Array) -> jax.Array:
        is_in_band = abs(jnp.fft.fftfreq(len(n))) <= params["bandwidth"] / 2
        bins = jax.random.normal(self._get_key(params), n.shape, jnp.complex64) * is_in_band
        return jnp.fft.ifft(bins) * len(n) / jnp.sqrt(is_in_band.sum())

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        angle = jnp.angle(self._render_baseband(params, n))
        return cycles.tone(params["centre"], n) + angle / (2 * jnp.pi)

    def envelope(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        return abs(self._render_baseband(params, n))


@waveforms.register("RANDOM_PHASE", family="unknown")
class RandomPhase(Interference):
    """A carrier whose chips have independent, uniformly distributed phases."""

    def phase(self, params: Params, n: jax.Array, length: jax.Array) -> jax.Array:
        # With fewer than 16 chips, the random phases could match those of a short phase code.
        chip_index = compute_chip_index(n, length, jnp.maximum(params["bandwidth"] * length, 16))
        draw_phases = jax.vmap(
            lambda i: jax.random.uniform(jax.random.fold_in(self._get_key(params), i))
        )
        return cycles.tone(params["centre"], n) + draw_phases(chip_index)
