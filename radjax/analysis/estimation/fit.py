"""Operations common to all pulse fits: edge and gain estimation, and the goodness-of-fit test."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from radjax.dsp.spectra import resample_spectrum

# Estimated parameters by result key. Times are in samples, and frequencies are normalised.
Estimates = dict[str, Any]

# Blocks per pulse: enough to resolve three sweep periods, with each block above the noise.
_BLOCK_COUNT = 20
# Number of samples at each pulse edge whose phase is distorted by filter ringing.
_RINGING_LENGTH = 3
# Minimum ratio of the energy explained by one gain to that explained by one gain per block. A droop
# of 12 dB gives 0.87, and the best unmodulated carrier fitted to a Barker code gives 0.5.
_MIN_GAIN_COHERENCE = 0.8
# Minimum energy of a fit over the noise density. A search of pure noise reaches about 20.
_MIN_ENERGY_TO_NOISE = 35.0
# Minimum fraction of the samples that a fit must cover, since the detector found a pulse there.
_MIN_SUPPORT_FRACTION = 0.7
# Bandwidth, in cycles per pulse, that contains the main lobe of a short code.
_MAIN_LOBE_WIDTH = 24


class Fit(NamedTuple):
    """The fitted model of one pulse component."""

    # `[length]` model samples with the fitted gain, and zeros outside the fitted edges.
    samples: np.ndarray
    # The estimated parameters. Empty if the search did not find the waveform.
    values: Estimates

    @property
    def energy(self) -> float:
        """The sum of the squared magnitudes of `samples`."""
        return compute_energy(self.samples)

    def is_consistent_with(self, pulse: np.ndarray) -> bool:
        """Returns True if `pulse` (`[length]` IQ) contains `samples` at a constant gain and phase.

        An incorrect sweep or code can match part of the pulse. One gain per block then explains
        much more energy than a single gain does. A second component or an echo has little such
        effect.
        """
        noise_power = compute_energy(pulse - self.samples) / len(pulse)
        has_enough_support = np.count_nonzero(self.samples) >= _MIN_SUPPORT_FRACTION * len(pulse)
        if not (
            self.values and has_enough_support and self.energy > _MIN_ENERGY_TO_NOISE * noise_power
        ):
            return False
        bounds = _compute_block_bounds(0, len(pulse))[:-1]
        correlations = np.add.reduceat(pulse * self.samples.conj(), bounds)
        weights = np.add.reduceat(abs(self.samples) ** 2, bounds)
        blockwise_energy = np.sum(
            abs(correlations[weights > 0]) ** 2 / weights[weights > 0] - noise_power
        )
        return bool(self.energy > _MIN_GAIN_COHERENCE * blockwise_energy)


def compute_energy(samples: np.ndarray) -> float:
    """Returns the sum of the squared magnitudes of `samples`, which may have any shape."""
    return float(np.vdot(samples, samples).real)


def compute_phasor(cycles: np.ndarray) -> np.ndarray:
    """Returns exp(2 pi i `cycles`) elementwise as complex64, ten times as fast as `np.exp`."""
    angle = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def find_row_peaks(amplitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Locates the maximum of each row of `amplitude` (`[rows, bins]`) by parabolic interpolation.

    Returns:
      The `[rows]` peak positions in fractional bins, and the `[rows]` peak heights.
    """
    peaks = amplitude.argmax(1)
    neighbour_bins = (peaks[:, None] + [-1, 0, 1]) % amplitude.shape[1]
    before, height, after = np.take_along_axis(amplitude, neighbour_bins, 1).T
    offset = (before - after) / (2 * np.minimum(before - 2 * height + after, -1e-30))
    return peaks + offset, height + (after - before) * offset / 4


def estimate_support(pulse: np.ndarray, model: np.ndarray) -> slice:
    """Returns the maximum-likelihood slice of `pulse` in which `model` is present.

    Args:
      pulse: `[length]` IQ samples.
      model: `[length]` IQ samples that are phase-coherent with `pulse`, at any gain.
    """
    gain = np.vdot(model, pulse) / (compute_energy(model) or 1)
    # The log-likelihood ratio of each sample, for the model being present against absent.
    ratios = 2 * (pulse * (gain * model).conj()).real - abs(gain * model) ** 2
    cumulative_ratios = np.concatenate([[0], np.cumsum(ratios, dtype=float)])
    max_start, min_stop = (len(pulse) - _BLOCK_COUNT) // 2, (len(pulse) + _BLOCK_COUNT) // 2
    return slice(
        int(cumulative_ratios[: max_start + 1].argmin()),
        min_stop + int(cumulative_ratios[min_stop:].argmax()),
    )


def project_onto_model(pulse: np.ndarray, model: np.ndarray, support: slice) -> np.ndarray:
    """Returns `model` at its least-squares gain within the slice `support`, and zeros elsewhere.

    `pulse`, `model` and the result are `[length]` IQ samples.
    """
    samples = np.zeros_like(pulse)
    segment = model[support]
    samples[support] = segment * (np.vdot(segment, pulse[support]) / (compute_energy(segment) or 1))
    return samples


def estimate_phase_errors(demodulated: np.ndarray, support: slice) -> tuple[np.ndarray, ...]:
    """Estimates the residual phase of a demodulated pulse in each of `_BLOCK_COUNT` blocks.

    Args:
      demodulated: `[length]` IQ samples of the pulse times the conjugate of its model.
      support: the slice of the samples to divide into blocks.

    Returns:
      Three `[blocks]` arrays: the centre of each block in samples, its unwrapped phase in cycles,
      and its weight, which is the reciprocal of the standard deviation of that phase.
    """
    trim_length = _RINGING_LENGTH * (support.stop - support.start > 4 * _BLOCK_COUNT)
    bounds = _compute_block_bounds(support.start + trim_length, support.stop - trim_length)
    sums = np.add.reduceat(demodulated[: bounds[-1]], bounds[:-1]).astype(complex)
    block_energy = np.mean(abs(sums) ** 2 / np.diff(bounds))
    total_power = compute_energy(demodulated[support]) / (support.stop - support.start) + 1e-30
    weights = (
        2 * np.pi * np.sqrt(2 * abs(sums) * np.sqrt(block_energy / np.diff(bounds)) / total_power)
    )
    # Unwrap against a smoothed phase, so that one weak block does not cause a cycle slip.
    smoothed_phases = np.unwrap(np.angle(np.convolve(sums, [1, 2, 1], "same")))
    phases = smoothed_phases + np.angle(sums * np.exp(-1j * smoothed_phases))
    return (bounds[:-1] + bounds[1:] - 1) / 2, phases / (2 * np.pi), weights


def refine_carrier(
    pulse: np.ndarray, baseband: np.ndarray, carrier: float
) -> tuple[np.ndarray, float]:
    """Refines the carrier frequency of a model by a linear fit to the residual phase.

    Args:
      pulse: `[length]` IQ samples.
      baseband: `[length]` samples of the model at zero frequency.
      carrier: the initial estimate, as a normalised frequency.

    Returns:
      The `[length]` model samples with their fitted gain and edges, and the refined carrier.
    """
    n, support = np.arange(len(pulse)), slice(0, len(pulse))
    model = baseband * compute_phasor(carrier * n)
    for _ in range(2):
        support = estimate_support(pulse, model)
        times, phases, weights = estimate_phase_errors(pulse * model.conj(), support)
        carrier += np.polyfit(times, phases, 1, w=weights + 1e-9)[0]
        model = baseband * compute_phasor(carrier * n)
    return project_onto_model(pulse, model, support), carrier


def extract_strongest_band(pulse: np.ndarray, max_length: int) -> tuple[np.ndarray, float]:
    """Decimates `pulse` (`[length]` IQ) to the band around its main lobe.

    Returns:
      At most `max_length` IQ samples, and the normalised frequency in `pulse` that was shifted to
      zero. If `pulse` is no longer than `max_length`, it is returned unchanged with a shift of 0.
    """
    if len(pulse) <= max_length:
        return pulse, 0.0
    spectrum = scipy.fft.fft(pulse)
    centre_bin = int(uniform_filter1d(abs(spectrum) ** 2, _MAIN_LOBE_WIDTH, mode="wrap").argmax())
    return resample_spectrum(
        spectrum, scipy.fft.prev_fast_len(max_length), centre_bin
    ), centre_bin / len(pulse)


def _compute_block_bounds(start: int, stop: int) -> np.ndarray:
    return start + (stop - start) * np.arange(_BLOCK_COUNT + 1) // _BLOCK_COUNT
