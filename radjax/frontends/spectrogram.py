"""Spectrograms of a fixed shape, whose hop and window lengths scale with the pulse length."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.frontends.frontend import compute_squared_magnitude
from radjax.signals import cycles


@dataclass(frozen=True, kw_only=True)
class Spectrogram:
    """A spectrogram with one channel for each combination of window length and chirp slope.

    Attributes:
      frames: the number of frames, which are evenly spaced over the pulse.
      size: the FFT size, in samples.
      windows: the lengths of the sine windows as fractions of the pulse length, limited to `size`
        samples.
      slopes: chirp slopes, as changes of normalised frequency over the whole pulse. Each frame is
        dechirped with both signs of each slope, so that a sweep with a similar slope integrates
        coherently.
    """

    frames: int
    size: int
    windows: tuple[float, ...]
    slopes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(
            min(self.frames, self.size, *self.windows) > 0 and self.windows and self.size % 2 == 0,
            "a view needs positive frames and windows, and a positive, even size, "
            f"got frames={self.frames}, windows={self.windows} and size={self.size}",
        )

    def __call__(self, x: jax.Array, length: jax.Array) -> jax.Array:
        """Returns power `[frames, bins, channels]`, with a mean of 1 for unit-power white noise.

        `x` is one zero-padded pulse `[samples]` with `length` valid samples. Real `x` gives the
        `size / 2` bins above 0 Hz, and complex `x` gives `size` bins centred on 0 Hz.
        """
        half_size = self.size // 2
        centres = (2 * jnp.arange(self.frames) + 1) * length // (2 * self.frames)
        x = jnp.pad(x, half_size)
        frames = jax.vmap(lambda start: jax.lax.dynamic_slice(x, (start,), (self.size,)))(centres)
        t = jnp.arange(self.size) - half_size + 0.5
        width = (jnp.array(self.windows)[:, None] * length).clip(4, self.size)
        taper = jnp.where(abs(t) < width / 2, cycles.cos(t / (2 * width)), 0)
        taper /= jnp.linalg.norm(taper, axis=-1, keepdims=True)
        if self.slopes:
            chirps = cycles.cis(-jnp.array(self.slopes)[:, None, None] / length * t**2 / 2)
            taper = (taper * chirps).reshape(-1, self.size)
        if jnp.iscomplexobj(x):
            taper = jnp.vstack([taper, taper.conj()]) if self.slopes else taper
            image = jnp.fft.fftshift(
                compute_squared_magnitude(jnp.fft.fft(frames[:, None] * taper)), -1
            )
        elif self.slopes:
            # For a real signal, the negative frequencies hold the result for the opposite slope.
            image = compute_squared_magnitude(jnp.fft.fft(frames[:, None] * taper))
            image = jnp.hstack([image[..., 1 : half_size + 1], image[..., : half_size - 1 : -1]])
        else:
            image = compute_squared_magnitude(jnp.fft.rfft(frames[:, None] * taper))[..., 1:]
        return image.swapaxes(1, 2)
