"""The first and last sample of a pulse that has been found."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.fft
import scipy.linalg

from radjax.dsp.spectra import compute_spectrogram

_MIN_EDGE_LEVEL = 0.02  # Fraction of a strong pulse's mean power (-17 dB) at which it ends.
_STEP = 4  # Resolution of the coherent search, in samples.
_SEARCH_RADIUS = 160  # Samples on each side of a coarse edge that the coherent search covers.
_SEGMENTS = np.array([3, 4, 5, 6, 8, 11, 16, 24])  # Lengths of a tone, in steps.
_BINS = 128  # Frequencies that a tone may have.
_JUMP_PROBABILITY = 0.1  # Probability that a tone is independent of the previous one.
_GLIDE_BINS = 1.0  # Laplace scale of the frequency change between dependent tones.
# Phase factors that refer each step's spectrum to a common time origin.
_STEP_PHASES = np.exp(-2j * np.pi * np.outer(np.arange(0, _BINS, _STEP), np.arange(_BINS)) / _BINS)


def find_edges(
    samples: np.ndarray, *, level: float, floor: float, inner: Sequence[float] = (np.inf, 0)
) -> tuple[int, int]:
    """Returns the start and stop indices of the one pulse in `samples`, by a CUSUM of its power.

    Args:
      level: the power of the pulse with the noise.
      floor: the power of the noise.
      inner: the latest start and the earliest stop.
    """
    ratio = max(level / floor, 1.5)
    power = np.abs(samples).astype(np.float64) ** 2
    # Samples above this power are likelier in the pulse than in the noise.
    threshold = max(floor * np.log(ratio) / (1 - 1 / ratio), _MIN_EDGE_LEVEL * level)
    total = np.concatenate([[0], np.cumsum(power - threshold)])
    latest_start, earliest_stop = (int(np.clip(index, 0, len(power))) for index in inner)
    before = np.minimum.accumulate(total)
    before[latest_start:] = before[latest_start]
    stop = earliest_stop + int((total - before)[earliest_stop:].argmax())
    start = int(total[: min(stop, latest_start) + 1].argmin())

    # Power alone errs by some 100 / SNR^2 samples, which matters in a short, weak pulse.
    length = stop - start
    snr = power[start:stop].sum() / max(length, 1) / floor - 1
    if length < _BINS or snr <= 0 or snr**2 * max(0.01 * length, _STEP) > 100:
        return start, stop
    samples = samples / floor**0.5
    frames = compute_spectrogram(samples[start:stop], _BINS, _BINS // 4)
    prior = np.maximum(frames.mean(axis=0) - 1, 1e-6) ** 2
    prior = 0.8 * prior / prior.sum() + 0.2 / _BINS

    inside = min(_SEARCH_RADIUS, length // 2)
    first, last = start + inside, stop - inside
    backwards = samples[max(0, start - _SEARCH_RADIUS) : first][
        ::-1
    ].conj()  # Has the same spectrum.
    return (
        first - _estimate_pulse_end(backwards, snr, prior),
        last + _estimate_pulse_end(samples[last : stop + _SEARCH_RADIUS], snr, prior),
    )


def _estimate_pulse_end(samples: np.ndarray, snr: float, prior: np.ndarray) -> int:
    """Returns the posterior median of the end of the pulse that fills the first `samples`.

    Any radar pulse is close to a chain of short tones. A tone of amplitude A and unknown phase,
    whose L samples sum to X at its frequency, has the likelihood ratio
    I0(2 A |X|) exp(-A^2 L) against noise of unit power. The forward algorithm sums these
    over all frequencies and all chains that end at each step. Most tones lie near the one before.
    """
    steps = len(samples) // _STEP
    step_spectra = scipy.fft.fft(samples[: steps * _STEP].reshape(steps, _STEP), _BINS)
    step_spectra *= _STEP_PHASES[np.arange(steps) % len(_STEP_PHASES)]
    sums = np.concatenate(
        [np.zeros((1, _BINS), step_spectra.dtype), np.cumsum(step_spectra, axis=0)]
    )

    ends = np.arange(steps + 1)[:, None]
    starts = np.maximum(ends - _SEGMENTS, 0)
    line = snr if np.iscomplexobj(samples) else snr / 2  # A real tone is two lines.
    match = np.abs(sums[ends] - sums[starts]) * (2 * line**0.5)
    energy = (ends - starts)[..., None] * _STEP * line
    ratios = compute_scaled_bessel(match) * np.exp(np.clip(match - energy, -600, 600))

    # At each step, the log likelihood of the chains that end there, and the next tone's frequency.
    chains, following = np.zeros(steps + 1), np.tile(prior, (steps + 1, 1))
    for end in range(1, steps + 1):
        before = chains[starts[end]]
        last = np.exp(before - before.max()) @ (ratios[end] * following[starts[end]])
        chains[end] = before.max() + np.log(last.sum() / len(_SEGMENTS))
        following[end] = (
            _JUMP_PROBABILITY * prior
            + (1 - _JUMP_PROBABILITY) * (last / last.sum()) @ _build_transition_matrix()
        )
    posterior = np.cumsum(np.exp(chains - chains.max()))
    return int(np.searchsorted(posterior, posterior[-1] / 2)) * _STEP


def compute_scaled_bessel(x: np.ndarray) -> np.ndarray:
    """Returns I0(x) exp(-x) to 0.6 %, by a closed form that is much faster than SciPy's."""
    x = x.astype(np.float32)
    ratio = (1 + 0.24273 * x**2) / (1 + 0.43023 * x**2)
    return (1 + np.exp(-2 * x.clip(max=20))) / 2 * ratio / np.sqrt(np.sqrt(1 + x**2 / 4))


@cache
def _build_transition_matrix() -> np.ndarray:
    """Returns `[bins, bins]`: the probability of each next frequency."""
    probability = np.exp(-abs(scipy.fft.fftfreq(_BINS)) * _BINS / _GLIDE_BINS)
    return scipy.linalg.circulant(probability / probability.sum())
