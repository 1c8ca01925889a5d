"""The STFT image that the radar paper's CNN-STFT takes as input."""

from dataclasses import dataclass

import jax

from radjax.errors import require
from radjax.frontends.image import FULL_WINDOW_LENGTH, IMAGE_SIZE, Distribution, compute_images
from radjax.frontends.spectrogram import Spectrogram
from radjax.registry import frontends


@frontends.register("stft")
@dataclass(frozen=True)
class Stft:
    """Returns spectrogram images `[batch, 224, 224]`.

    The window is the longest whose main lobe still covers a tone that lies between two rows.
    """

    size: int = 32768  # The maximum pulse length, in samples.

    def __post_init__(self) -> None:
        require(self.size > 0, f"frontend.size must be positive, got {self.size}")

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.size,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> jax.Array:
        return compute_images(
            signal,
            length,
            real=_build_spectrogram(2 * IMAGE_SIZE),
            iq=_build_spectrogram(IMAGE_SIZE),
        )


def _build_spectrogram(fft_size: int) -> Distribution:
    spectrogram = Spectrogram(
        frames=IMAGE_SIZE, size=fft_size, windows=(2 * IMAGE_SIZE / FULL_WINDOW_LENGTH,)
    )
    return lambda x, length: spectrogram(x, length)[..., 0].T
