"""Steady carriers and the DC offset, which are followed and subtracted."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from radjax.detection.rules.detection import LONGEST_PULSE
from radjax.detection.rules.grid import Grid, runs
from radjax.dsp.sidebands import compute_carrier_spectra
from radjax.dsp.spectra import interpolate_peak_offset

_MOST_CARRIERS = 8  # Each costs a few passes over the samples. Weaker ones stay in the floor.
_PROMINENCE = 8  # Over the bins beside it. A weaker carrier harms nothing.
_TRACKING = 33  # Cells in the running median.
_PURITY = 0.5  # The least share of a line's power that must hold its phase.
_LEAST_CELLS = 16  # In fewer, a sweep passes for a tone.
_OFF = 0.01  # Of a carrier's power.
_PHASE_NOISE = 2e-4  # Of that power, which subtracting it may always leave.
_KEYED = 3  # Gaps, from which an offset is a keyed carrier and no gain control.
_SIGNIFICANT = 2.5  # Standard errors.
_FRAME = 512  # Samples of the spectra in which an offset's sidebands are sought,
_SIDEBANDS = (0.01, 5.0)  # their power over its own,
_PURE = 0.75  # and the share of that which must be in its phase.
_CLOSE_TO_ZERO = 1e-4  # Cycles a sample. The offset's own tracking follows such a carrier.


class Carrier(NamedTuple):
    """A steady tone: its frequency in cycles a sample, its power, and what subtracting it left."""

    frequency: float
    power: float
    residue: float


def cancel_offset(samples: np.ndarray, cell: int, live: np.ndarray | None) -> np.ndarray:
    """Subtracts the DC offset in place, and gives its value in each `cell` of samples.

    `live` says which cells hold no silence, where some do.
    """
    cells = samples[: len(samples) // cell * cell].reshape(-1, cell)
    means = _across_silence(cells.mean(axis=1), live)
    offset = _follow(means, cell)
    # Subtracting an offset that is only an error of the mean would leave one in a dip of the gain.
    error = np.median(abs(np.diff(means, prepend=0))) / len(means) ** 0.5
    if abs(offset).max() < _SIGNIFICANT * error or _count_gaps(means, offset) >= _KEYED:
        return 0 * offset
    if np.iscomplexobj(samples) and _is_modulated(samples):
        return 0 * offset
    cells -= offset[:, None]
    samples[cells.size :] -= offset[-1]
    return offset


def cancel_carriers(
    samples: np.ndarray, grid: Grid, level: np.ndarray, live: np.ndarray | None
) -> list[Carrier]:
    """Subtracts in place the carriers that show as lines in the steady `level` of each bin."""
    beside = ndimage.median_filter(level, 11, mode="wrap" if grid.is_iq else "mirror")
    lines = (level > _PROMINENCE * beside) & (level == ndimage.maximum_filter1d(level, 3))
    strongest = sorted(np.flatnonzero(lines).tolist(), key=lambda bin: -level[bin])[:_MOST_CARRIERS]
    cells = samples[: len(samples) // grid.size * grid.size].reshape(-1, grid.size)
    carriers = []
    for bin in strongest if len(cells) >= _LEAST_CELLS else ():
        frequency = _refined(cells, grid.frequency(bin))
        across, within = _phasors(frequency, len(cells) + 1, grid.size)
        power = 0.0
        for passes in range(1 if grid.is_iq else 2):  # A real tone's mirror leaks in once.
            sums = np.einsum("ij,j->i", cells, within.conj()) / across[:-1]
            means = _across_silence(sums / grid.size, live)
            amplitude = _follow(means, grid.size)
            power = power or float(np.median(abs(amplitude)) ** 2)
            # A tone of unit power shows in its bin at 2/3 of the frame's length, at most.
            is_pure = power * grid.size * 2 / 3 > _PURITY * level[bin]
            if not is_pure or abs(frequency) < _CLOSE_TO_ZERO:
                break
            starts_or_stops = abs(amplitude[[0, -1]]).min() ** 2 < _OFF * power
            if not passes and (starts_or_stops or _count_gaps(means, amplitude)):
                break
            tone = np.outer(np.append(amplitude, amplitude[-1]) * across, within).ravel()
            samples -= tone[: len(samples)] if grid.is_iq else 2 * tone[: len(samples)].real
        else:
            left, lines = _residue(means, amplitude, power), 1 if grid.is_iq else 2
            carriers.append(Carrier(frequency, lines * power, lines * left))
    return carriers


def _is_modulated(samples: np.ndarray) -> bool:
    """Whether an IQ offset has sidebands in its phase, as the carrier of AM or of keying has."""
    if len(samples) < _LEAST_CELLS * _FRAME:
        return False
    spectra = compute_carrier_spectra(samples, 0.0, _FRAME)[1]
    upper, lower = spectra[:, 3 : _FRAME // 2], spectra[:, -3 : _FRAME // 2 : -1]
    power = (abs(upper) ** 2 + abs(lower) ** 2).sum(0)
    is_clear = power > _PROMINENCE * np.median(power)
    share = power[is_clear].sum() / (np.sum(abs(spectra[:, 0]) ** 2) + 1e-30)
    in_phase = 2 * (upper * lower).real.sum(0)[is_clear].sum()
    return bool(_SIDEBANDS[0] < share < _SIDEBANDS[1] and in_phase > _PURE * power[is_clear].sum())


def _follow(means: np.ndarray, cell: int) -> np.ndarray:
    """A running median, which keeps jumps and drifts, but not what returns as a pulse does."""
    parts = [means.real, means.imag] if np.iscomplexobj(means) else [means]
    units = np.array([1, 1j][: len(parts)], means.dtype)
    typical = np.median(parts, axis=1) @ units
    if len(means) <= _TRACKING:
        return np.full(len(means), typical)
    track = units @ [ndimage.median_filter(part, _TRACKING) for part in parts]
    # The usual step from one cell to the next is some 5 standard errors of the running median.
    departs = abs(track - typical) > ndimage.median_filter(
        abs(np.diff(means, prepend=0)), _TRACKING
    )
    if departs.mean() > 0.5:  # It drifts, and so is nearest its last value at each end.
        return units @ [ndimage.median_filter(part, _TRACKING, mode="nearest") for part in parts]
    departs |= ndimage.binary_closing(departs, np.ones(_TRACKING))
    for first, last in runs(departs):
        if first > 0 and last < len(means) and (last - first) * cell <= LONGEST_PULSE:
            departs[first:last] = False
    return np.where(ndimage.maximum_filter1d(departs, _TRACKING), track, typical)


def _residue(means: np.ndarray, track: np.ndarray, power: float) -> float:
    """The power that is often left, as where a carrier's phase turns too fast for the track."""
    noise = np.median(abs(np.diff(means, 2)) ** 2)  # 4 times its mean, which slow turning leaves
    errors = abs(means - track) ** 2
    # Errors well beyond the carrier's own power are those of pulses that cross it.
    left = np.quantile(errors * (errors < 2 * power), 0.95) - noise
    lag = min(_TRACKING, len(track)) // 2  # The track errs by no more than it moves.
    left = min(left, np.quantile(abs(track[lag:] - track[:-lag]) ** 2, 0.95))
    return float(np.clip(left, _PHASE_NOISE * power, power))


def _across_silence(means: np.ndarray, live: np.ndarray | None) -> np.ndarray:
    """The means, with those of the cells that are not `live` filled in from their neighbours."""
    if live is None or not live.any():
        return means
    cells = np.arange(len(means))
    return np.interp(cells, cells[live], means[live]).astype(means.dtype)


def _count_gaps(means: np.ndarray, track: np.ndarray) -> int:
    """How often a carrier is keyed off. Noise and crossing pulses raise it as often as lower it."""
    level = (means * track.conj()).real / (abs(track) ** 2 + 1e-30)
    margin = max(1 / 3, 8 * np.median(abs(level - 1)))  # Over 5 standard errors.
    gaps, peaks = (len(runs(beyond)) for beyond in (level < 1 - margin, level > 1 + margin))
    return gaps if gaps > 3 * peaks and np.mean(level < 1 - margin) > 0.01 else 0


def _refined(cells: np.ndarray, frequency: float) -> float:
    """The exact frequency, from the spectrum of the half cells once they are demodulated."""
    halves = cells.reshape(2 * len(cells), -1)
    across, within = _phasors(frequency, *halves.shape)
    sums = np.einsum("ij,j->i", halves, within.conj()) / across
    sums /= np.maximum(abs(sums), np.median(abs(sums)) + 1e-30)  # A strong pulse counts no more.
    spectrum = abs(scipy.fft.fft(sums, 8 * len(sums)))
    peak = int(spectrum.argmax())
    turns = scipy.fft.fftfreq(len(spectrum))[peak] + interpolate_peak_offset(spectrum, peak) / len(
        spectrum
    )
    return frequency + turns / halves.shape[1]


def _phasors(frequency: float, count: int, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """A unit tone as two factors: its phase at the start of each cell, and within a cell."""
    across = np.exp(2j * np.pi * frequency * cell * np.arange(count))
    within = np.exp(2j * np.pi * frequency * np.arange(cell))
    return across.astype(np.complex64), within.astype(np.complex64)
