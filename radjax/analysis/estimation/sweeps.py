"""Fits a waveform with a smooth frequency sweep, by a coarse search and Gauss-Newton iteration.

With t running from -1/2 to 1/2 over the samples and p the template's phase, the model's phase is

    carrier * t + depth * p(1/2 + time_scale * (t - delay))

so the carrier is in cycles per pulse. The search fits the frequency curve of each template draw
through two spectrogram peaks. The first iterations fit the frequency in successively longer frames,
and the last iterations fit the phase.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from radjax.analysis.estimation.fit import (
    Estimates,
    Fit,
    compute_phasor,
    estimate_phase_errors,
    estimate_support,
    find_row_peaks,
    project_onto_model,
)
from radjax.analysis.estimation.template import TEMPLATE_TIMES, WaveformTables, WaveformTemplate
from radjax.dsp.spectra import make_hann_window, wrap_frequency
from radjax.signals.waveform import Params

# Time step, as a fraction of the pulse, of the finite difference that gives the frequency.
_DIFFERENCE_STEP = 2.0**-10
# Number of spectrogram frames in the coarse search.
_SEARCH_FRAME_COUNT = 32
# Maximum number of candidates in the coarse search. Each is one draw and one pair of peaks.
_MAX_CANDIDATE_COUNT = 3072
# Maximum number of peak pairs that are tried for one draw.
_MAX_PAIRS_PER_DRAW = 96
# Frequency error that may remain after the coarse search, as a fraction of the sweep's span.
_INITIAL_RADIUS_FRACTION = 0.2
# Number of frames whose frequencies determine the phase to within a fraction of a cycle.
_MIN_FRAME_COUNT = 8
# Factor by which each frequency iteration reduces the error.
_REFINEMENT_FACTOR = 4
# Number of phase iterations. Shape parameters add one more, since the phase is non-linear in them.
_PHASE_STEP_COUNT = 2
# Prior standard deviation of the delay and the time scale, as a fraction of the pulse length.
_TIMING_PRIOR_DEVIATION = 0.04
# Minimum sweep width in cycles per pulse. A narrower sweep counts as an unmodulated carrier.
_MIN_SWEEP_CYCLES = 2.0
# Maximum deviation of a linear sweep from a straight line, as a fraction of its span.
_LINEARITY_TOLERANCE = 0.002


class _SweepModel(NamedTuple):
    """One parameter set of a template, with its position and scale in time and frequency."""

    template: WaveformTemplate
    params: Params
    tables: WaveformTables
    carrier: float
    depth: float
    delay: float = 0.0
    # The initial value is below 1, because the gradient can be zero beyond a template's ends.
    time_scale: float = 0.97

    def _interpolate_table(self, table: np.ndarray, t: np.ndarray) -> np.ndarray:
        return np.interp(0.5 + self.time_scale * (t - self.delay), TEMPLATE_TIMES, table)

    def compute_phase(self, t: np.ndarray) -> np.ndarray:
        return self.carrier * t + self.depth * self._interpolate_table(self.tables.phase, t)

    def compute_frequency(self, t: np.ndarray) -> np.ndarray:
        return (
            self.compute_phase(t + _DIFFERENCE_STEP / 2)
            - self.compute_phase(t - _DIFFERENCE_STEP / 2)
        ) / _DIFFERENCE_STEP

    def compute_samples(self, t: np.ndarray) -> np.ndarray:
        envelope = self.tables.envelope
        return compute_phasor(self.compute_phase(t)) * (
            self._interpolate_table(envelope, t).astype("f") if np.ptp(envelope) else 1
        )

    def compute_jacobian(self, t: np.ndarray) -> np.ndarray:
        """Returns the `[times, parameters]` derivatives of the phase.

        The columns are the carrier, the depth, the delay, the time scale and the shape parameters.
        """
        frequency_offset = self.compute_frequency(t) - self.carrier
        timing = -frequency_offset, frequency_offset * (t - self.delay) / self.time_scale
        shape = (
            self.depth * self._interpolate_table(gradient, t) for gradient in self.tables.gradients
        )
        return np.column_stack([t, self._interpolate_table(self.tables.phase, t), *timing, *shape])

    def take_step(
        self, jacobian: np.ndarray, errors: np.ndarray, weights: np.ndarray
    ) -> "_SweepModel":
        """Returns the model after one Gauss-Newton step.

        Priors regularise the parameters that are not identifiable, such as the delay of an LFM.
        """
        weak_prior = 1e3 * (1 + abs(self.depth))
        priors = np.hstack(
            [
                1e3 * weak_prior,
                weak_prior,
                _TIMING_PRIOR_DEVIATION,
                _TIMING_PRIOR_DEVIATION,
                self.template.parameter_deviations,
            ]
        )
        rows = np.vstack([jacobian * priors * weights[:, None], np.eye(len(priors))])
        step = priors * np.linalg.lstsq(rows, np.pad(errors * weights, (0, len(priors))))[0]
        params = self.template.apply_step(self.params, step[4:])
        tables = self.template.render(params) if len(step) > 4 else self.tables
        return _SweepModel(self.template, params, tables, *(self[3:] + step[:4]))


def fit_sweep(pulse: np.ndarray, template: WaveformTemplate, frame_scale: int = 1) -> Fit:
    """Returns the fit of a swept waveform to a pulse.

    Args:
      pulse: `[length]` IQ samples.
      template: the waveform to fit.
      frame_scale: the frame length of the coarse search, relative to the default for a chirp.
    """
    length = len(pulse)
    t = (np.arange(length) + 0.5) / length - 0.5
    frame_length = int(min(1.5 * frame_scale * length**0.5, length / 4))
    sweep = _search_initial_model(pulse, template, frame_length)
    radius = _INITIAL_RADIUS_FRACTION * min(
        np.ptp(sweep.compute_frequency(t[::frame_length])), length
    )
    for step in _generate_schedule(length, frame_length, radius):
        sweep = _take_frequency_step(sweep, pulse * sweep.compute_samples(t).conj(), *step)
    support = slice(0, length)
    model = sweep.compute_samples(t)
    for _ in range(_PHASE_STEP_COUNT + bool(len(template.parameter_deviations))):
        centres, phases, weights = estimate_phase_errors(pulse * model.conj(), support)
        jacobian = sweep.compute_jacobian((centres + 0.5) / length - 0.5)
        # The constant phase is a nuisance parameter, so subtract each column's weighted mean.
        columns = np.column_stack([jacobian, phases])
        columns -= np.average(columns, 0, weights**2 + 1e-30)
        sweep = sweep.take_step(columns[:, :-1], columns[:, -1], weights)
        model = sweep.compute_samples(t)
        support = estimate_support(pulse, model)
    return Fit(
        project_onto_model(pulse, model, support), _compute_estimates(sweep, support, length)
    )


def _generate_schedule(
    length: int, frame_length: int, radius: float
) -> Iterator[tuple[int, float]]:
    """Yields the frame length and the search radius of each frequency iteration.

    The radius shrinks to the frequency resolution of a frame, and then the frames grow.
    """
    max_frame_length = length // _MIN_FRAME_COUNT
    yield frame_length, radius
    while (
        radius := radius / _REFINEMENT_FACTOR
    ) > length / frame_length or frame_length < max_frame_length:
        frame_length = (
            frame_length
            if radius > length / frame_length
            else min(_REFINEMENT_FACTOR * frame_length, max_frame_length)
        )
        yield frame_length, radius


def _search_initial_model(
    pulse: np.ndarray, template: WaveformTemplate, frame_length: int
) -> _SweepModel:
    """Returns the model whose frequency curve lies nearest to the spectrogram peaks of `pulse`."""
    curves, pairs = _enumerate_candidates(template)
    starts = (_compute_frame_times() + 0.5) * len(pulse) - frame_length / 2
    magnitude = abs(
        _compute_frame_spectra(
            pulse, starts.astype(int).clip(0, len(pulse) - frame_length), frame_length
        )
    )
    is_peak = (magnitude > np.roll(magnitude, 1, 1)) & (magnitude >= np.roll(magnitude, -1, 1))
    # Keep the two highest peaks of each frame, since a pulse may have two components.
    peaks = wrap_frequency(np.argsort(-magnitude * is_peak)[:, :2] / magnitude.shape[1]).astype("f")

    first, second = (curves[np.arange(len(curves))[:, None], frames] for frames in pairs)
    depth = (peaks[pairs[0], 0] - peaks[pairs[1], 0]) / (first - second + np.float32(1e-9))
    carrier = peaks[pairs[0], 0] - depth * first
    tracks = carrier[..., None] + depth[..., None] * curves[:, None]
    errors = [tracks - peak_frequencies for peak_frequencies in peaks.T]
    primary_errors, secondary_errors = (abs(error - np.rint(error)) for error in errors)
    # The logarithmic cost is robust to outliers, and scores a few small errors as well as many
    # moderate ones.
    costs = np.log(
        np.minimum(primary_errors, 2 * secondary_errors + 1 / frame_length) + 0.5 / frame_length
    ).sum(-1)
    draw, pair = np.unravel_index(costs.argmin(), costs.shape)
    carrier_and_depth = (
        len(pulse) * float(carrier[draw, pair]),
        len(pulse) * float(depth[draw, pair]),
    )
    return _SweepModel(template, template.draws[draw], template.tables[draw], *carrier_and_depth)


def _compute_frame_times() -> np.ndarray:
    return (np.arange(_SEARCH_FRAME_COUNT) + 0.5) / _SEARCH_FRAME_COUNT - 0.5


@cache
def _enumerate_candidates(template: WaveformTemplate) -> tuple[np.ndarray, np.ndarray]:
    """Returns the frequency curve of each draw, and pairs of frames far apart in frequency.

    The shapes are `[draws, frames]` and `[2, draws, pairs]`.
    """
    draws = zip(template.draws, template.tables, strict=True)
    curves = np.array(
        [
            _SweepModel(template, *draw, 0, 1).compute_frequency(_compute_frame_times())
            for draw in draws
        ]
    )
    pair_count = min(_MAX_PAIRS_PER_DRAW, _MAX_CANDIDATE_COUNT // len(curves))
    rank_limit = _SEARCH_FRAME_COUNT * 2 // 5
    ranks = np.random.default_rng(0).integers(rank_limit, size=(2, len(curves), pair_count))
    order, rows = np.argsort(curves), np.arange(len(curves))[:, None]
    return curves.astype("f"), np.stack([order[rows, ranks[0]], order[rows, ~ranks[1]]])


def _take_frequency_step(
    sweep: _SweepModel, demodulated: np.ndarray, frame_length: int, radius: float
) -> _SweepModel:
    """Returns `sweep` updated from each frame's residual frequency.

    The residual is searched within `radius` cycles per pulse of zero.
    """
    length = len(demodulated)
    starts = np.linspace(
        0, length - frame_length, min(2 * length // frame_length, 2 * _SEARCH_FRAME_COUNT)
    )
    starts = starts.astype(int)
    spectra = _compute_frame_spectra(demodulated, starts, frame_length)
    bin_width = length / spectra.shape[1]
    max_offset = min(int(max(radius, 2 * length / frame_length) / bin_width), spectra.shape[1] // 2)
    magnitude = abs(spectra[:, np.arange(-max_offset, max_offset + 1)])
    peaks, heights = find_row_peaks(magnitude)
    errors = (peaks - max_offset) * bin_width

    centres = (starts + frame_length / 2) / length - 0.5
    phase_jacobians = sweep.compute_jacobian(
        np.hstack([centres + frame_length / length / 4, centres - frame_length / length / 4])
    )
    jacobian = np.subtract(*np.split(phase_jacobians, 2)) * 2 * length / frame_length
    # Cauchy weights on the residuals of a preliminary fit suppress the peaks that are due to noise.
    scale = max(radius, length / frame_length) / 4
    weights = np.minimum(heights / (np.median(heights) + 1e-30), 1) / scale
    residuals = errors / 2
    for _ in range(3):
        robust_weights = weights / np.hypot(1, residuals / scale)
        step = np.linalg.lstsq(jacobian * robust_weights[:, None], errors * robust_weights, 1e-5)[0]
        residuals = errors - jacobian @ step
    return sweep.take_step(jacobian, errors, weights / (1 + (residuals / scale) ** 2))


def _compute_frame_spectra(
    samples: np.ndarray, starts: np.ndarray, frame_length: int
) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(samples, frame_length)[starts]
    return scipy.fft.fft(
        frames * make_hann_window(frame_length) ** 0.5, scipy.fft.next_fast_len(2 * frame_length)
    )


def _compute_estimates(sweep: _SweepModel, support: slice, length: int) -> Estimates:
    """Returns the carrier, sweep width, slope and period of `sweep` within `support`."""
    n = np.linspace(support.start, support.stop, 513)
    frequency = sweep.compute_frequency(n / length - 0.5) / length
    span = float(np.ptp(frequency))
    if not _MIN_SWEEP_CYCLES < span * length < length:
        return {}
    estimates = {"carrier": (frequency.min() + frequency.max()) / 2, "sweep": span}
    line = np.polyfit(n, frequency, 1)
    if abs(frequency - np.polyval(line, n)).max() < _LINEARITY_TOLERANCE * span:
        estimates["slope"] = line[0]
    if "periods" in sweep.params:
        estimates["period"] = length / abs(sweep.time_scale * sweep.params["periods"])
    return estimates
