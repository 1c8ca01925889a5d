"""Fits a carrier with one of a finite set of phase codes, using a bank of matched filters."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from radjax.analysis.estimation.fit import (
    Fit,
    compute_phasor,
    extract_strongest_band,
    find_row_peaks,
    refine_carrier,
)
from radjax.analysis.estimation.template import TEMPLATE_TIMES, WaveformTemplate
from radjax.dsp.spectra import wrap_frequency

# Samples per chip to which the pulse is decimated for the search.
_SAMPLES_PER_CHIP = 4
# Minimum length, in samples, to which the pulse is decimated.
_MIN_SEARCH_LENGTH = 64
# Upper limit on a chip count that is inferred from the shortest phase step.
_MAX_CHIP_COUNT = 256
# Radius of the search for the pulse edges, as a fraction of the length.
_EDGE_SEARCH_RADIUS = 0.045
# Maximum number of coarse matches that are refined.
_MAX_REFINED_MATCHES = 2
# Fraction of the best coarse match's energy that another match needs in order to be refined. Edge
# errors on the coarse grid can reduce the energy of the true code to this fraction.
_MIN_RELATIVE_ENERGY = 0.7
# Step of the coarse search over the code length, as a fraction of the pulse length.
_LENGTH_STEP = 0.03
# `[2, lengths]` starts and stops of the coarse search, centred on the samples. Some lie outside the
# samples, because a fixed-length window may have truncated the pulse.
_COARSE_EDGES = 0.5 + np.outer([-0.5, 0.5], np.arange(0.91, 1.2, _LENGTH_STEP))


class _Code(NamedTuple):
    # The code at `TEMPLATE_TIMES`, with zeros outside the pulse.
    samples: np.ndarray
    # The waveform's `chips` parameter if it has one, or else the count that its shortest step
    # implies.
    chip_count: int
    reports_chips: bool

    def sample_between(self, length: int, edges: np.ndarray) -> np.ndarray:
        """Returns `[..., length]` samples of the code between the given edges.

        `edges` is `[2, ...]`: the start and the stop, as fractions of `length`.
        """
        start, stop = edges.astype("f")[..., None]
        normalized_times = ((np.arange(length, dtype="f") + 0.5) / length - start) / (stop - start)
        index = (normalized_times - float(TEMPLATE_TIMES[0])) / float(
            TEMPLATE_TIMES[1] - TEMPLATE_TIMES[0]
        )
        return self.samples.take(index.astype(np.int32), mode="clip")


class _Match(NamedTuple):
    code: _Code
    edges: np.ndarray
    carrier: float
    energy: float


def fit_code(pulse: np.ndarray, template: WaveformTemplate) -> Fit:
    """Returns the best fit to `pulse` (`[length]` IQ samples) among the codes of `template`.

    The search covers the code, its two edges and its carrier frequency.
    """
    codes = _enumerate_codes(template)
    max_chip_count = max(code.chip_count for code in codes)
    # An unmodulated carrier needs no edge search.
    if max_chip_count == 1:
        code, edges, carrier, _ = _find_best_match(pulse, codes[0], np.array([[0], [1]]))
    else:
        search_length = 2 ** round(
            np.log2(max(_MIN_SEARCH_LENGTH, _SAMPLES_PER_CHIP * max_chip_count))
        )
        narrowband, shift = extract_strongest_band(pulse, search_length)
        coarse = sorted(
            (_find_best_match(narrowband, entry, _COARSE_EDGES) for entry in codes), key=_get_energy
        )
        candidates = [
            entry
            for entry in coarse[-_MAX_REFINED_MATCHES:]
            if entry.energy >= _MIN_RELATIVE_ENERGY * coarse[-1].energy
        ]
        code, edges, offset, _ = max(
            (_refine_match(narrowband, entry) for entry in candidates), key=_get_energy
        )
        carrier = shift + offset * len(narrowband) / len(pulse)
    samples, carrier = refine_carrier(pulse, code.sample_between(len(pulse), edges), carrier)
    estimates = {"carrier": carrier}
    if code.reports_chips:
        estimates |= {
            "chips": code.chip_count,
            "chip_length": np.ptp(edges) * len(pulse) / code.chip_count,
        }
    return Fit(samples, estimates)


def _get_energy(match: _Match) -> float:
    return match.energy


def _refine_match(pulse: np.ndarray, match: _Match) -> _Match:
    """Returns `match` with its delay and length refined on a sequence of grids.

    Each grid is a (radius, step) pair for the delay and another for the length.
    """
    chip_period = 1 / match.code.chip_count
    shift_radius = _EDGE_SEARCH_RADIUS + abs(np.ptp(match.edges) - 1) / 2
    step = min(chip_period / 3, _LENGTH_STEP / 2)
    fine_axis = (step / 2, step / 4)
    # A code correlates strongly with a copy that is shifted by whole chips and in frequency, so the
    # third grid tries delays of whole chips.
    grids = [
        ((shift_radius, step), (_EDGE_SEARCH_RADIUS, 2 * step)),
        ((step / 2, step / 2), (step, step / 3)),
    ]
    for grid in [*grids, ((2 * shift_radius, chip_period), (0, 1)), (fine_axis, fine_axis)]:
        shift, length_change = np.meshgrid(
            *(d * np.arange(-(n := round(r / d)), n + 1) for r, d in grid)
        )
        edge_shifts = np.reshape([shift - length_change / 2, shift + length_change / 2], (2, -1))
        match = _find_best_match(pulse, match.code, match.edges[:, None] + edge_shifts)
    return match


def _find_best_match(pulse: np.ndarray, code: _Code, edges: np.ndarray) -> _Match:
    """Returns the best match of `code` over all carriers and the `[2, n]` candidate `edges`."""
    models = code.sample_between(len(pulse), edges)
    fft_size = scipy.fft.next_fast_len(2 * len(pulse))
    correlations = abs(scipy.fft.fft(pulse * models.conj(), fft_size))
    peaks, heights = find_row_peaks(correlations)
    energies = heights**2 / np.maximum(np.vecdot(models, models).real, 1e-30)
    best_index = energies.argmax()
    return _Match(
        code,
        edges[:, best_index],
        wrap_frequency(peaks[best_index] / fft_size),
        energies[best_index],
    )


@cache
def _enumerate_codes(template: WaveformTemplate) -> list[_Code]:
    """Returns the distinct codes of `template`, and their conjugates for an inverted spectrum."""
    codes, is_inside = {}, (TEMPLATE_TIMES >= 0) & (TEMPLATE_TIMES < 1)
    for params, tables in zip(template.draws, template.tables, strict=True):
        transition_times = TEMPLATE_TIMES[
            (abs(np.diff(tables.phase, prepend=0)) > 1e-3) & is_inside & (TEMPLATE_TIMES > 0)
        ]
        min_step_duration = max(np.diff([0, *transition_times, 1]).min(), 1 / _MAX_CHIP_COUNT)
        chip_count = int(params.get("chips", round(1 / min_step_duration)))
        for sign in (1, -1):
            samples = compute_phasor(sign * tables.phase) * tables.envelope * is_inside
            codes[(samples.round(3) + 0).tobytes()] = _Code(samples, chip_count, "chips" in params)
    return list(codes.values())
