"""Tests whether the chips of a code have equal lengths and span the whole pulse.

The clock search allows partial chips at both ends, because the pulse edges are unknown. A code with
few transitions then fits many clocks, and the slowest of them is seldom the true one.
"""

import numpy as np

from radjax.analysis.estimation.clock import Clock, compute_cumulative_correlations
from radjax.analysis.estimation.fit import compute_energy

# Maximum number of grid positions at which a chip boundary can lie.
_MAX_STEP_COUNT = 4096
# Radius, in chips, of each successive grid on which the pulse edges are searched.
_SEARCH_RADII = 0.5 / 3.0 ** np.arange(6)
# Allowed edge error in chips, for 1, 2, 3, and 4 or more transitions. More transitions constrain
# the clock better, so they allow a larger error.
_EDGE_TOLERANCES = (0.02, 0.06, 0.15, 0.3)
# Log-likelihood by which noise alone can favour another position for a chip boundary.
_NOISE_MARGIN_NATS = 12.0
# Samples that the detector may have truncated from each end at 0 dB SNR. It scales as 1 / SNR^2.
_MAX_TRUNCATION_LENGTH = 60.0
# Fraction of the model's amplitude below which a segment is taken to hold a different symbol.
_MIN_RELATIVE_CORRELATION = 0.25


def estimate_chip_length(
    pulse: np.ndarray, model: np.ndarray, tones: np.ndarray, transition_count: int, clock: Clock
) -> float | None:
    """Returns the chip length in samples, or None if the pulse is not exactly these chips.

    Args:
      pulse: `[length]` IQ samples.
      model: `[length]` IQ samples reconstructed from the demodulated chips.
      tones: `[chips]` normalised frequency of each chip.
      transition_count: the number of symbol changes between consecutive chips.
      clock: an approximate clock whose `offset` is the start of the first chip.
    """
    length, chip_count, step_count = len(pulse), len(tones), min(len(pulse), _MAX_STEP_COUNT)
    unique_tones, tone_indices = np.unique(tones, return_inverse=True)
    correlations = compute_cumulative_correlations(pulse, unique_tones, step_count)

    def correlate_chips(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Returns the `[..., chip_count]` correlation magnitude of each chip with its tone."""
        first, last = (
            np.rint(times.clip(0, 1) * step_count).astype(int) for times in (starts, stops)
        )
        return abs(correlations[tone_indices, last] - correlations[tone_indices, first])

    # Scores are log-likelihoods in units of noise / (2 amplitude). A sample is more likely inside
    # the pulse than outside if it has at least half the amplitude of the chip at that edge.
    ticks = clock.offset + clock.period * np.arange(chip_count + 1)
    for radius in _SEARCH_RADII * clock.period:
        widths = np.diff(ticks.clip(0, 1)).clip(1 / step_count)
        half_amplitudes = (correlate_chips(ticks[:-1], ticks[1:]) / widths)[[0, -1]] / 2
        starts, stops = np.mgrid[-1:1:13j, -1:1:13j].reshape(2, -1) * radius
        candidate_ticks = ticks + np.linspace(starts, stops, chip_count + 1, axis=1)
        scores = correlate_chips(candidate_ticks[:, :-1], candidate_ticks[:, 1:]).sum(1)
        ticks = candidate_ticks[
            np.argmax(scores + half_amplitudes[0] * starts - half_amplitudes[1] * stops)
        ]
    period = ticks[1] - ticks[0]

    # Compute how much the score would rise if each boundary could move independently of the clock.
    shifts = np.linspace(-period / 2, period / 2, 129)[:, None]
    scores = np.pad(correlate_chips(ticks[:-1] + shifts, ticks[1:]), ((0, 0), (0, 1)))
    scores[:, 1:] += correlate_chips(ticks[:-1], ticks[1:] + shifts)
    scores[:, [0, -1]] += shifts * half_amplitudes * [1, -1]
    score_gains = scores.max(0) - scores[len(shifts) // 2]

    amplitude = abs(model).max() + 1e-30
    inverse_snr = compute_energy(pulse - model) / length / amplitude**2
    truncation = np.clip(
        [-ticks[0] * length, (ticks[-1] - 1) * length], 0, _MAX_TRUNCATION_LENGTH * inverse_snr**2
    )
    score_gains[[0, -1]] -= truncation * half_amplitudes / length
    tolerance = _EDGE_TOLERANCES[min(transition_count, len(_EDGE_TOLERANCES)) - 1] * period * length
    max_score_gain = amplitude * (
        (tolerance + _NOISE_MARGIN_NATS * inverse_snr) / 2 + length / step_count
    )
    is_valid = (
        max(score_gains.max(), _compute_max_correlation_deficit(pulse, model, amplitude) / 2)
        < max_score_gain
    )
    return float(period * length) if is_valid else None


def _compute_max_correlation_deficit(
    pulse: np.ndarray, model: np.ndarray, amplitude: float
) -> float:
    """Returns the largest correlation deficit of any segment, which reveals an undetected chip."""
    cumulative_excess = np.cumsum(
        (pulse * model.conj()).real - _MIN_RELATIVE_CORRELATION * abs(model) ** 2, dtype=float
    )
    return float(np.max(np.maximum.accumulate(cumulative_excess) - cumulative_excess) / amplitude)
