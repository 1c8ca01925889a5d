"""A wideband receiver and its faults. Nothing that it adds to a scene is a signal to detect."""

from dataclasses import asdict, dataclass

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.signals import cycles, draws
from radjax.signals.channel import convert_db_to_amplitude
from radjax.signals.real_samples import convert_to_iq, convert_to_real

MAX_SPUR_POWER = 0.011  # relative to the noise in the whole band
_MAX_SPUR_COUNT = 24
_MAX_IMPULSE_COUNT = 64
_IMPULSE_LENGTH = 8  # samples
_BLOCK_LENGTH = 64  # samples over which the gain control measures the power
_STEP_COUNT = 6  # of the gain, and of the DC offset


@dataclass(frozen=True)
class Receiver:
    """Each field is the probability that a scene has that fault."""

    real_samples: float = 0.15  # one converter instead of two
    passband: float = 0.4  # a filter that leaves part of the band to weaker noise
    coloured_noise: float = 0.6  # tilt, ripple, and flicker noise about 0 Hz
    no_noise: float = 0.03
    phase_noise: float = 0.2
    spurious_responses: float = 0.25  # of the mixer; only in scenes of a few emitters
    spurs: float = 0.4
    impulses: float = 0.2
    gain_steps: float = 0.15
    gain_control: float = 0.07
    iq_imbalance: float = 0.5
    dc_offset: float = 0.7
    dc_steps: float = 0.1
    clipping: float = 0.22
    quantisation: float = 0.2
    dropouts: float = 0.05

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            require(0 <= value <= 1, f"data.receiver.{name} must lie in 0..1, got {value}")

    def draw_passband(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns the passband's two edges, and whether the converter gives real samples."""
        sampler = draws.Sampler(key)
        is_real = sampler.draw_bernoulli(self.real_samples)
        width = jnp.where(
            sampler.draw_bernoulli(0.55),
            sampler.draw_uniform(0.6, 0.98),
            sampler.draw_log_uniform(0.06, 0.6),
        )
        audio_low = jnp.minimum(sampler.draw_uniform(0, 0.12) * width, 1 - width) - 0.5
        offset = (
            sampler.draw_bernoulli(0.15)
            * sampler.draw_uniform(-0.5, 0.5)
            * jnp.minimum(width, 1 - width)
        )
        low = jnp.where(is_real, audio_low, offset - width / 2)
        edges = jnp.array([low, low + width])
        return jnp.where(
            sampler.draw_bernoulli(self.passband), edges, jnp.array([-0.5, 0.5])
        ), is_real

    def record_scene(
        self,
        key: jax.Array,
        signals: jax.Array,
        length: jax.Array,
        passband: jax.Array,
        is_real: jax.Array,
        is_sparse: jax.Array,
    ) -> jax.Array:
        """Returns the recorded IQ samples, which are zero from index `length`.

        Args:
          signals: `[samples]`, relative to noise of unit power.
          passband: with `is_real`, what `draw_passband` returned.
          is_sparse: whether the scene has few emitters.
        """
        sampler, index = draws.Sampler(key), jnp.arange(len(signals))
        noise = jax.random.normal(sampler.draw_key(), (2, len(signals)), jnp.complex64)
        noise_gain = jnp.where(
            sampler.draw_bernoulli(self.no_noise), sampler.draw_bernoulli(0.3) * 0.01, 1
        )
        signals = self._apply_mixer(sampler.draw_key(), signals, noise[1], is_sparse)
        signals += noise_gain * self._draw_impulses(sampler.draw_key(), len(signals), length)
        spectrum = self._apply_filters(sampler.draw_key(), signals, noise_gain * noise, passband)

        # From here, two columns hold either I and Q, or two consecutive real samples.
        iq = jnp.fft.ifft(spectrum, norm="ortho")
        iq += (
            sampler.draw_bernoulli(self.iq_imbalance)
            * self._draw_image_gain(sampler.draw_key())
            * iq.conj()
        )
        real = convert_to_real(spectrum).reshape(-1, 2)
        rails = jnp.where(is_real, real, jnp.stack([iq.real, iq.imag], -1))
        rails *= self._draw_gain(sampler.draw_key(), rails, length)[:, None]
        offset = self._draw_dc_offset(sampler.draw_key(), index, length)
        rails += jnp.where(is_real, offset[:1, :1], offset)
        is_valid = (index < length)[:, None]
        noise_level = jnp.sqrt((passband[1] - passband[0]) / 2)
        rails = self._apply_converter(sampler.draw_key(), rails * is_valid, length, noise_level)
        real = jnp.where(is_valid, rails - rails.sum() / (2 * length), 0).ravel()
        samples = jnp.where(is_real, convert_to_iq(real), jax.lax.complex(*rails.T))
        return jnp.where(index < length, samples, 0)

    def _apply_mixer(
        self, key: jax.Array, signals: jax.Array, noise: jax.Array, is_sparse: jax.Array
    ) -> jax.Array:
        """Multiplies by an oscillator that has a noise floor and spurious tones."""
        sampler, index = draws.Sampler(key), jnp.arange(len(signals))
        floor = sampler.draw_bernoulli(self.phase_noise) * convert_db_to_amplitude(
            sampler.draw_uniform(-50, -22)
        )
        has_tones = is_sparse & sampler.draw_bernoulli(self.spurious_responses)
        spacing = sampler.draw_log_uniform(0.01, 0.5)
        frequencies = (spacing, -spacing, sampler.draw_uniform(-0.5, 0.5))
        tones = sum(
            convert_db_to_amplitude(sampler.draw_uniform(-50, -24))
            * cycles.cis(cycles.tone(frequency, index))
            for frequency in frequencies
        )
        return signals * (1 + 1j * floor * noise.real + has_tones * tones)

    def _draw_impulses(self, key: jax.Array, size: int, length: jax.Array) -> jax.Array:
        """Returns `[size]` samples with clicks of up to 25 dB of energy over the noise density."""
        sampler = draws.Sampler(key)
        position, energy, width = jax.random.uniform(sampler.draw_key(), (3, _MAX_IMPULSE_COUNT, 1))
        count = sampler.draw_bernoulli(self.impulses) * sampler.draw_log_uniform(
            1, _MAX_IMPULSE_COUNT
        )
        lag = jnp.arange(_IMPULSE_LENGTH)
        shape = jax.random.normal(
            sampler.draw_key(), (_MAX_IMPULSE_COUNT, _IMPULSE_LENGTH), jnp.complex64
        )
        shape = jnp.where(
            sampler.draw_bernoulli(0.5), shape, cycles.cis(sampler.draw_uniform() * lag)
        )
        shape *= lag <= width**2 * _IMPULSE_LENGTH
        shape *= convert_db_to_amplitude(10 + 15 * energy) / jnp.linalg.norm(
            shape, axis=1, keepdims=True
        )
        shape *= jnp.arange(_MAX_IMPULSE_COUNT)[:, None] < count
        return jnp.zeros(size, jnp.complex64).at[(position * length).astype(int) + lag].add(shape)

    def _apply_filters(
        self, key: jax.Array, signals: jax.Array, noise: jax.Array, passband: jax.Array
    ) -> jax.Array:
        """Returns the orthonormal DFT of the signals, the noise and the spurs after the filters."""
        sampler, size = draws.Sampler(key), len(signals)
        frequency = jnp.fft.fftfreq(size)
        is_coloured = sampler.draw_bernoulli(self.coloured_noise)
        flicker = sampler.draw_bernoulli(0.5) * sampler.draw_log_uniform(0.5, 100)
        flicker /= 1 + (
            abs(frequency) / sampler.draw_log_uniform(1e-5, 3e-3)
        ) ** sampler.draw_uniform(1, 2)
        spectrum = jnp.fft.fft(signals, norm="ortho")
        spectrum += noise[0] * jnp.sqrt(1 + is_coloured * flicker)
        spectrum += abs(noise[0, :64]).mean() * self._draw_spurs(sampler.draw_key(), size)

        ripple = cycles.sin(sampler.draw_uniform(0.5, 5) * frequency + sampler.draw_uniform())
        gain_db = (
            3 * sampler.draw_uniform() ** 3 * ripple
            + 12 * sampler.draw_uniform(-1, 1) ** 3 * frequency
        )
        bow = (2 * abs(frequency)) ** sampler.draw_uniform(0.7, 4)
        gain_db += sampler.draw_bernoulli(0.4) * 20 * sampler.draw_uniform(-0.8, 1) ** 3 * -bow
        low, high = passband
        transition = (high - low) * sampler.draw_log_uniform(0.005, 0.3)
        outside = (jnp.maximum(frequency - high, low - frequency) / transition).clip(0, 1)
        depth_db = sampler.draw_uniform(8, 75)
        response = convert_db_to_amplitude(
            is_coloured * gain_db - depth_db * outside ** sampler.draw_uniform(1, 2)
        )
        # A converter's own noise follows the filter, and may rise towards the band's edges.
        floor_db = (
            sampler.draw_uniform(-10, 10)
            - depth_db
            + sampler.draw_bernoulli(0.3) * depth_db / 2 * bow
        )
        floor = (
            (high - low < 1)
            * sampler.draw_bernoulli(0.7)
            * convert_db_to_amplitude(floor_db.clip(max=-8))
        )
        return spectrum * response + floor * noise[1]

    def _draw_spurs(self, key: jax.Array, size: int) -> jax.Array:
        """Returns the orthonormal DFT `[size]` of spurs, 0 to 22 dB below `MAX_SPUR_POWER`.

        They lie at random frequencies, or form a harmonic comb.
        """
        sampler, spur_indices = draws.Sampler(key), jnp.arange(_MAX_SPUR_COUNT)
        position, level = jax.random.uniform(sampler.draw_key(), (2, _MAX_SPUR_COUNT))
        comb = sampler.draw_uniform() + sampler.draw_log_uniform(0.01, 0.25) * spur_indices
        bins = (jnp.where(sampler.draw_bernoulli(0.3), comb, position) % 1 * size).astype(int)
        count = sampler.draw_bernoulli(self.spurs) * sampler.draw_log_uniform(1, _MAX_SPUR_COUNT)
        gain = (
            (spur_indices < count)
            * jnp.sqrt(MAX_SPUR_POWER * size)
            * convert_db_to_amplitude(-22 * level)
        )
        return jnp.zeros(size).at[bins].set(gain)

    def _draw_image_gain(self, key: jax.Array) -> jax.Array:
        sampler = draws.Sampler(key)
        return convert_db_to_amplitude(sampler.draw_uniform(-50, -19)) * cycles.cis(
            sampler.draw_uniform()
        )

    def _draw_gain(self, key: jax.Array, rails: jax.Array, length: jax.Array) -> jax.Array:
        """Returns the gain `[samples]` of manual steps and of automatic gain control."""
        sampler, index = draws.Sampler(key), jnp.arange(len(rails))
        low, high = sampler.draw_uniform(-28, -3), sampler.draw_uniform(3, 14)
        step_gain = convert_db_to_amplitude(jnp.where(sampler.draw_bernoulli(0.5), low, high))
        period = jnp.maximum(length * sampler.draw_log_uniform(0.04, 2), 8000)
        is_stepped = (index / period + sampler.draw_uniform()) % 1 < sampler.draw_uniform(0.1, 0.6)
        gain = jnp.where(sampler.draw_bernoulli(self.gain_steps) & is_stepped, step_gain, 1)

        # The detector's level is a peak that decays exponentially, which is a running maximum.
        level = jnp.log(
            (rails**2).reshape(-1, 2 * _BLOCK_LENGTH).mean(1) + sampler.draw_log_uniform(1, 30)
        )
        decay = jnp.arange(len(level)) * _BLOCK_LENGTH / sampler.draw_log_uniform(500, 30_000)
        held = jnp.roll(jax.lax.cummax(level + decay) - decay, 1) - level.min()
        control = jnp.exp(-sampler.draw_uniform(0.15, 0.5) * held).repeat(_BLOCK_LENGTH)
        return gain * jnp.where(sampler.draw_bernoulli(self.gain_control), control, 1)

    def _draw_dc_offset(self, key: jax.Array, index: jax.Array, length: jax.Array) -> jax.Array:
        """Returns the offset `[samples, 2]`, which may jump a few times."""
        sampler = draws.Sampler(key)
        levels = jax.random.normal(sampler.draw_key(), (_STEP_COUNT + 1, 2))
        levels *= sampler.draw_bernoulli(self.dc_offset) * sampler.draw_log_uniform(0.01, 20)
        period = jnp.maximum(length / sampler.draw_uniform(1, _STEP_COUNT), 6000)
        step = (index / period + sampler.draw_uniform()).astype(int).clip(max=_STEP_COUNT)
        return levels[sampler.draw_bernoulli(self.dc_steps) * step]

    def _apply_converter(
        self, key: jax.Array, rails: jax.Array, length: jax.Array, noise_level: jax.Array
    ) -> jax.Array:
        """Applies compression, clipping, quantisation and dropouts to `rails` `[samples, 2]`."""
        sampler, index = draws.Sampler(key), jnp.arange(len(rails))
        full_scale = jnp.maximum(
            abs(rails).max() * sampler.draw_log_uniform(0.08, 1), 5 * noise_level
        )
        hard, soft = rails.clip(-full_scale, full_scale), jnp.tanh(rails / full_scale) * full_scale
        rails = jnp.where(
            sampler.draw_bernoulli(self.clipping),
            jnp.where(sampler.draw_bernoulli(0.8), hard, soft),
            rails,
        )
        step = noise_level * sampler.draw_log_uniform(0.1, 5)
        rails = jnp.where(
            sampler.draw_bernoulli(self.quantisation), jnp.round(rails / step) * step, rails
        )
        period = length * sampler.draw_log_uniform(0.2, 2)
        dropout_length = jnp.minimum(sampler.draw_log_uniform(30, 40_000), 0.3 * period)
        is_dropped = (index + sampler.draw_uniform() * period) % period < dropout_length
        return jnp.where((sampler.draw_bernoulli(self.dropouts) & is_dropped)[:, None], 0, rails)
