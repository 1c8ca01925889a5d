"""Runs of exact zeros: padding, dropouts, noise-free gaps, or noise below one converter step."""

import numpy as np

from radjax.detection.rules.grid import runs

_SILENCE = 32  # This many zeros in a row are no chance.
_LONE = 4  # Fewer values between two runs of zeros are noise that has reached the first step.
_MANY_LONE = 8


def find_silence(samples: np.ndarray) -> np.ndarray | None:
    """Gives which samples lie in a silence, or None if none does.

    Noise that is lone values among zeros is no silence. It is made Gaussian again by dither, which
    is added in place.
    """
    if samples[:: _SILENCE // 2].all():
        return None
    zeros = runs(samples == 0)
    zeros = zeros[np.diff(zeros).ravel() >= _LONE]
    if np.count_nonzero(zeros[1:, 0] - zeros[:-1, 1] < _LONE) > _MANY_LONE + len(zeros) // 4:
        parts = samples.view(np.float32)
        step = abs(parts[parts != 0]).min()
        parts += step / 2 * np.random.default_rng(0).standard_normal(len(parts), np.float32)
        return None
    silent = np.zeros(len(samples), bool)
    for start, stop in zeros[np.diff(zeros).ravel() >= _SILENCE]:
        silent[start:stop] = True
    return silent if silent.any() else None
