"""Estimates each component of a radar pulse, by fitting it to the residual of the other."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from radjax.analysis.estimation.chips import fit_binary_code, fit_hops
from radjax.analysis.estimation.codes import fit_code
from radjax.analysis.estimation.fit import Estimates, Fit, compute_energy
from radjax.analysis.estimation.sweeps import fit_sweep
from radjax.analysis.estimation.template import WaveformTemplate
from radjax.detection.edges import find_edges
from radjax.dsp.noise import estimate_noise_from_spectrogram
from radjax.signals.hops import HoppingWaveform
from radjax.signals.phase_codes import BinaryPhaseCode
from radjax.signals.sweeps import LinearSweep
from radjax.signals.time_codes import SweptPolytimeCode
from radjax.signals.waveform import Waveform

Fitter = Callable[[np.ndarray], Fit]

# Relative frame lengths that are tried in order. Longer frames detect a weaker sweep if it is slow.
_FRAME_SCALES = (1, 3, 9)
# Minimum fraction of the signal energy in a component. A weaker one may be an image, an echo or a
# harmonic.
_MIN_COMPONENT_FRACTION = 0.08
# Explained fraction of the signal energy above which no other fit is tried.
_COMPLETE_FIT_FRACTION = 0.85
# Minimum fraction of the signal energy that all components together must explain, for a code that
# was demodulated chip by chip.
_MIN_DEMODULATED_FRACTION = 0.6
# Minimum fraction of the signal energy that all components together must explain, for a code that
# was found by a matched filter. A code of the wrong order explains up to 0.77.
_MIN_MATCHED_FRACTION = 0.78
# Signal energy, in standard deviations of the noise energy, below which the explained fraction is
# meaningless.
_MIN_SIGNAL_DEVIATIONS = 4.0
# A pulse that occupies a fraction of the samples in this range is trimmed and fitted again.
_TRIM_FRACTION_RANGE = (0.2, 0.9)
# Minimum length of a trimmed pulse, in samples.
_MIN_TRIMMED_LENGTH = 64
# Minimum squared difference between the amplitudes of two hop patterns, in variances of a tone's
# amplitude over two chips.
_MIN_AMPLITUDE_SEPARATION = 3.0
# Maximum relative difference between the slope magnitudes of a sweep and its mirror image.
_MIRROR_SLOPE_TOLERANCE = 0.05


class _JointFit(NamedTuple):
    """The fits of all the components of a pulse."""

    fits: list[Fit]
    # Whether each fit is consistent with the pulse minus the other components.
    are_consistent: list[bool]
    # The energy of the pulse minus that of the noise.
    signal_energy: float
    noise_power: float

    @property
    def fitted_energy(self) -> float:
        return sum(fit.energy for fit in self.fits)

    @property
    def energy_deviation(self) -> float:
        """The standard deviation of the noise energy, and therefore of `signal_energy`."""
        return self.noise_power * len(self.fits[0].samples) ** 0.5

    def explains_fraction(self, fraction: float) -> bool:
        """Returns True if the fits explain `fraction` of the signal energy, within its error."""
        return self.fitted_energy > fraction * (self.signal_energy - 2 * self.energy_deviation)

    @property
    def may_have_swapped_tones(self) -> bool:
        """True if two hop patterns have one clock, and amplitudes too close to assign the tones."""
        hops = [fit for fit in self.fits if {"tones", "chips"} <= fit.values.keys()]
        if len(hops) != 2 or (chip_count := hops[0].values["chips"]) != hops[1].values["chips"]:
            return False
        difference = hops[0].energy ** 0.5 - hops[1].energy ** 0.5
        return difference**2 < _MIN_AMPLITUDE_SEPARATION * self.noise_power * chip_count

    def get_reliable_estimates(self, index: int) -> Estimates:
        """Returns the estimates of component `index`, or {} if they fail a reliability check."""
        estimates = self.fits[index].values
        if (
            not self.are_consistent[index]
            or self.fits[index].energy < _MIN_COMPONENT_FRACTION * self.signal_energy
        ):
            return {}
        min_fraction = _MIN_DEMODULATED_FRACTION if "code" in estimates else _MIN_MATCHED_FRACTION
        if "chips" in estimates and not self.explains_fraction(min_fraction):
            return {}
        # A hop model can absorb chips of another component, whose fit then fails.
        is_separated = (
            all(self.are_consistent)
            or self.fits[index].energy > _COMPLETE_FIT_FRACTION * self.signal_energy
        )
        if "tones" in estimates and (not is_separated or self.may_have_swapped_tones):
            return {}
        return estimates


def measure_pulse(
    pulse: np.ndarray, fitters: Sequence[Fitter], noise_power: float
) -> list[Estimates]:
    """Estimates the parameters of each component of a pulse.

    Args:
      pulse: `[length]` IQ samples.
      fitters: one fitting function per component.
      noise_power: the noise power per sample, or 0 to estimate it from the pulse alone.

    Returns:
      For each fitter, its reliable estimates and `explained`, the fraction of the signal energy
      that it explains. All are empty if no fit is consistent and the signal energy is
      insignificant.
    """
    best = _fit_in_best_order(pulse, fitters, noise_power)
    if (
        not (all(best.are_consistent) and best.explains_fraction(_COMPLETE_FIT_FRACTION))
        and best.noise_power
    ):
        # For a weak pulse that fills most of a short recording, the detector returns the whole
        # recording, so trim the noise from both ends.
        mean_power = compute_energy(pulse) / len(pulse)
        start, stop = find_edges(pulse, level=mean_power, floor=best.noise_power)
        if (
            max(_MIN_TRIMMED_LENGTH, _TRIM_FRACTION_RANGE[0] * len(pulse))
            < stop - start
            < _TRIM_FRACTION_RANGE[1] * len(pulse)
        ):
            trimmed = _fit_in_best_order(pulse[start:stop], fitters, noise_power)
            best = trimmed if all(trimmed.are_consistent) else best
    if (
        not any(best.are_consistent)
        and best.signal_energy <= _MIN_SIGNAL_DEVIATIONS * best.energy_deviation
    ):
        return [{} for _ in fitters]
    fractions = [{"explained": fit.energy / best.signal_energy} for fit in best.fits]
    return [best.get_reliable_estimates(i) | fraction for i, fraction in enumerate(fractions)]


def _fit_in_best_order(
    pulse: np.ndarray, fitters: Sequence[Fitter], noise_power: float
) -> _JointFit:
    """Returns the joint fit in the better order, since the stronger component should be first."""
    order = list(range(len(fitters)))
    forward_fit = _fit_components(pulse, fitters, order, noise_power)
    if len(set(fitters)) == 1 or (
        all(forward_fit.are_consistent) and forward_fit.explains_fraction(_COMPLETE_FIT_FRACTION)
    ):
        return forward_fit
    reverse_fit = _fit_components(pulse, fitters, order[::-1], noise_power)
    return max(
        forward_fit,
        reverse_fit,
        key=lambda joint_fit: (sum(joint_fit.are_consistent), joint_fit.fitted_energy),
    )


def build_fitter(waveform: Waveform) -> Fitter:
    """Returns a function that fits `waveform` to `[length]` IQ samples."""
    if isinstance(waveform, HoppingWaveform):
        return partial(fit_hops, tone_count=waveform.tone_count)
    if isinstance(waveform, BinaryPhaseCode):
        return fit_binary_code
    if isinstance(waveform, SweptPolytimeCode) and waveform.states == 2:
        return partial(_fit_mirrored_sweeps, fit_ramp=build_fitter(LinearSweep()))
    template = WaveformTemplate(waveform)
    return partial(fit_code if template.is_phase_code else _fit_sweep_multiscale, template=template)


def _fit_components(
    pulse: np.ndarray, fitters: Sequence[Fitter], order: list[int], noise_power: float
) -> _JointFit:
    """Fits the components in `order`, and refits the first if the other may have biased it."""
    fits = [Fit(np.zeros_like(pulse), {})] * len(fitters)

    def subtract_other_fits(kept_index: int | None) -> np.ndarray:
        return pulse - sum(fit.samples for i, fit in enumerate(fits) if i != kept_index)

    for pass_order in (order, order[:-1]):
        for i in pass_order:
            fits[i] = fitters[i](subtract_other_fits(i))
        are_consistent = [
            fit.is_consistent_with(subtract_other_fits(i)) for i, fit in enumerate(fits)
        ]
        if len(fits) == 1 or (all(are_consistent) and "code" not in fits[order[0]].values):
            break
    residual = subtract_other_fits(None)
    noise_power = max(noise_power, estimate_noise_from_spectrogram(residual))
    signal_energy = sum(fit.energy for fit in fits) + max(
        0, compute_energy(residual) - len(pulse) * noise_power
    )
    return _JointFit(fits, are_consistent, signal_energy, noise_power)


def _fit_sweep_multiscale(pulse: np.ndarray, template: WaveformTemplate) -> Fit:
    """Returns the first consistent fit over `_FRAME_SCALES`, or else the fit of highest energy."""
    fits = []
    for frame_scale in _FRAME_SCALES:
        fits.append(fit_sweep(pulse, template, frame_scale))
        if fits[-1].is_consistent_with(pulse):
            return fits[-1]
    return max(fits, key=lambda fit: fit.energy)


def _fit_mirrored_sweeps(pulse: np.ndarray, fit_ramp: Fitter) -> Fit:
    """Fits a sweep whose phase is quantised to two states, as a ramp plus its mirror image."""
    ramps, are_consistent, *_ = _fit_components(pulse, [fit_ramp] * 2, [0, 1], 0)
    samples = ramps[0].samples + ramps[1].samples
    carriers, sweeps, slopes = (
        [ramp.values.get(key, 0) for ramp in ramps] for key in ("carrier", "sweep", "slope")
    )
    if not (all(are_consistent) and abs(sum(slopes)) < _MIRROR_SLOPE_TOLERANCE * abs(slopes[0])):
        return Fit(samples, {})
    return Fit(samples, {"carrier": np.mean(carriers), "sweep": np.ptp(carriers) + np.mean(sweeps)})
