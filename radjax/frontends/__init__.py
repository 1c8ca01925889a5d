"""Pure JAX front ends, which map signals `[batch, samples]` and their lengths to features."""

from radjax.frontends import (  # noqa: F401
    cohen,
    excerpt,
    iq,
    multi_resolution,
    spectrogram_pyramid,
    spectrum,
    stft,
    zoom,
)
