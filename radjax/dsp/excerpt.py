"""Reduces a signal of any bandwidth and length to excerpts of a few thousand samples.

The signal is shifted to 0 Hz and resampled to a normalised bandwidth of `TARGET_BANDWIDTH`, which
requires no symbol rate. If it then has more than `DETAIL_LENGTH` samples, each excerpt has two
parts: `DETAIL_LENGTH` contiguous samples that resolve the symbols, and an overview of
`OVERVIEW_SEGMENT_COUNT` short segments that shows how the signal changes over time.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from radjax.dsp.band import find_occupied_band
from radjax.dsp.scale import scale_to_unit_peak
from radjax.dsp.sidebands import compute_carrier_spectra, find_sidebands
from radjax.dsp.spectra import (
    compute_analytic_spectrum,
    compute_spectrogram,
    interpolate_peak_offset,
    pad_to_fast_length,
    resample_spectrum,
    wrap_frequency,
)

# The normalised bandwidth after resampling. A linear modulation has about 3 samples per symbol.
TARGET_BANDWIDTH = 0.36
# Decimation keeps at least this many samples, so that the noise floor beside a carrier is visible.
MIN_LENGTH = 512
# The number of contiguous samples at the start of an excerpt.
DETAIL_LENGTH = 2048
# The number of overview segments and the length of each in samples. They resolve a code of 16 hops,
# or three chirps.
OVERVIEW_SEGMENT_COUNT, OVERVIEW_SEGMENT_LENGTH = 64, 32
# The number of samples in an excerpt that has an overview.
EXCERPT_LENGTH = DETAIL_LENGTH + OVERVIEW_SEGMENT_COUNT * OVERVIEW_SEGMENT_LENGTH
# The number of samples over which the overview segments are spread: three of LoRa's longest chirps.
MAX_SPAN = 2**15

# The maximum number of excerpts per signal. More have little effect on the mean score.
_MAX_EXCERPTS = 8
# The maximum number of samples after resampling, which bounds time and memory.
_MAX_RESAMPLED_LENGTH = _MAX_EXCERPTS * MAX_SPAN
# An excerpt with less than this fraction of the mean power is a pause, and is skipped.
_MIN_RELATIVE_POWER = 0.5
# The fraction of the delay products' magnitude that cancels in a sweep over a third of the band.
_MIN_SWEEP_INCOHERENCE = 0.02
# The FFT size is chosen so that this many frames fit in the signal without overlap.
_MIN_FRAME_COUNT = 16
# The maximum number of frames that are averaged, which measures a spectrum to 0.1 dB.
_MAX_FRAMES = 2048
# The detection threshold, in standard deviations of the smoothed noise spectrum.
_THRESHOLD_DEVIATIONS = 6.0
# The minimum fraction of the spectrum that must be flat to count as the noise floor.
_MIN_FLOOR_FRACTION = 0.2
# The maximum power ratio (2.5 dB) within a flat part of the spectrum.
_MAX_FLOOR_RIPPLE = 1.8
# The maximum excess of a coloured noise floor over its lowest level, in units of that level.
_MAX_FLOOR_EXCESS = 4.0
# The maximum power ratio (9 dB) of a coloured noise floor to its lowest level.
_MAX_COLOURED_FLOOR_RATIO = 8.0
# The quantile of the smoothed spectrum that estimates the level of a coloured noise floor.
_COLOURED_FLOOR_QUANTILE = 0.6
# A flat region that covers more than this fraction of the spectrum is noise, not a signal.
_MAX_PLATEAU_FRACTION = 0.6
# The in-band SNR above which a signal should account for much of the power in its band.
_STRONG_SNR_DB = 6.0
# The minimum fraction of the in-band power that lies above the floor for a strong signal.
_MIN_STRONG_POWER_FRACTION = 0.4
# The fraction of the signal's power that its band contains.
_BAND_POWER_FRACTION = 0.96
# The fraction of the power outside spectral lines that the band contains.
_SIDEBAND_POWER_FRACTION = 0.85
# Sidebands with a smaller fraction of the power may be coloured noise or distortion.
_MIN_SIDEBAND_POWER_FRACTION = 0.01
# The length, in bins, of a median filter that removes the main lobe of a tone.
_LINE_BINS = 9


class SignalBand(NamedTuple):
    """The band that a signal occupies.

    Attributes:
      centre: the normalised centre frequency.
      width: the normalised bandwidth.
      snr_db: the SNR within the band, or -inf if it is unknown.
      is_steady_line: whether the signal was detected as a spectral line with no start or end.
    """

    centre: float
    width: float
    snr_db: float = -np.inf
    is_steady_line: bool = False


def compute_overview_indices(length: Any) -> Any:
    """Returns the indices `[STRETCHES, STRETCH]` of segments spread over `length` samples."""
    starts = (
        (length - OVERVIEW_SEGMENT_LENGTH)
        * np.arange(OVERVIEW_SEGMENT_COUNT)
        // (OVERVIEW_SEGMENT_COUNT - 1)
    )
    return starts[:, None] + np.arange(OVERVIEW_SEGMENT_LENGTH)


def extract_excerpts(samples: np.ndarray) -> list[np.ndarray]:
    """Returns excerpts spread over 1-D `samples` that `resample_by_bandwidth` has produced.

    Each excerpt has at most `DETAIL_LENGTH` samples, or exactly `EXCERPT_LENGTH`.
    """
    if len(samples) <= DETAIL_LENGTH:
        return [samples]
    starts = np.linspace(
        0, len(samples) - DETAIL_LENGTH, -(-len(samples) // DETAIL_LENGTH), dtype=int
    )
    power = np.array(
        [
            np.vdot(window, window).real
            for window in (samples[i : i + DETAIL_LENGTH] for i in starts)
        ]
    )
    starts = starts[power >= _MIN_RELATIVE_POWER * power.mean()]
    starts = starts[np.linspace(0, len(starts) - 1, min(len(starts), _MAX_EXCERPTS), dtype=int)]
    span = len(samples) if len(samples) <= MAX_SPAN or _is_slow_sweep(samples) else MAX_SPAN
    span_starts = np.clip(starts - (span - DETAIL_LENGTH) // 2, 0, len(samples) - span)
    return [
        np.concatenate(
            [
                samples[start : start + DETAIL_LENGTH],
                samples[span_start + compute_overview_indices(span).ravel()],
            ]
        )
        for start, span_start in zip(starts, span_starts, strict=True)
    ]


def _is_slow_sweep(samples: np.ndarray) -> bool:
    """Returns True if the frequency varies much more over all `samples` than within `MAX_SPAN`.

    This holds for a long radar pulse, any single span of which resembles a carrier.
    """
    samples = (
        samples
        if np.iscomplexobj(samples)
        else scipy.fft.ifft(compute_analytic_spectrum(pad_to_fast_length(samples)))
    )
    delay_products = np.add.reduceat(
        samples[1:] * samples[:-1].conj(), np.arange(0, len(samples) - 1, DETAIL_LENGTH)
    )
    spans = np.array_split(delay_products, -(-len(samples) // MAX_SPAN))
    # Delay products of different frequencies partly cancel when summed.
    span_incoherence, total_incoherence = abs(delay_products).sum() - np.array(
        [sum(abs(span.sum()) for span in spans), abs(delay_products.sum())]
    )
    return bool(
        total_incoherence
        > max(2 * span_incoherence, _MIN_SWEEP_INCOHERENCE * abs(delay_products).sum())
    )


def estimate_signal_band(samples: np.ndarray, hint: SignalBand | None = None) -> SignalBand | None:
    """Returns the band of the signal above the noise floor, or None if there is none.

    The band contains most of the total power and most of the power outside spectral lines, so it
    includes both the tones of wide FSK and the sidebands of a strong carrier.

    Args:
      samples: `[samples]`, real or IQ.
      hint: a detector's estimate of the band. If given, only power in or adjacent to it counts.
    """
    max_fft_size = 2**12 if hint is None else np.clip(64 / hint.width, 2**12, 2**16)
    fft_size = min(
        len(samples), 2 ** int(np.log2(np.clip(len(samples) / _MIN_FRAME_COUNT, 32, max_fft_size)))
    )
    samples = scale_to_unit_peak(samples)
    frames = compute_spectrogram(samples, fft_size, max_frames=_MAX_FRAMES)
    is_iq = np.iscomplexobj(samples)
    spectrum = frames.mean(0)[: fft_size if is_iq else fft_size // 2 + 1]
    mode = "wrap" if is_iq else "mirror"
    smoothed = ndimage.uniform_filter1d(spectrum, _compute_max_smoothing_bins(spectrum), mode=mode)
    floor = _estimate_noise_floor(smoothed)
    coloured_floor = np.quantile(smoothed, _COLOURED_FLOOR_QUANTILE)
    if (
        hint is None
        and coloured_floor < _MAX_COLOURED_FLOOR_RATIO * floor
        and spectrum.max() > _MAX_COLOURED_FLOOR_RATIO * coloured_floor
    ):
        # Beside a much stronger peak, a level this low is coloured noise.
        floor = max(floor, coloured_floor)
    levels = spectrum / max(floor, 1e-9 * spectrum.max(), 1e-100)
    excess = _compute_significant_excess(levels, len(frames), mode)
    if hint is None:
        # The flat region may be a signal with only its spectral skirts beside it.
        if not excess.any():
            plateau = _measure_band(levels, fft_size, is_iq)
            return (
                plateau._replace(snr_db=-np.inf)
                if plateau.width < _MAX_PLATEAU_FRACTION * len(levels) / fft_size
                else None
            )
        return _widen_to_sidebands(
            samples, spectrum, fft_size, _measure_band(excess, fft_size, is_iq)
        )
    distance = abs(wrap_frequency(np.arange(len(excess)) / fft_size - hint.centre))
    # Include the bins adjacent to the hint, because a detector's band may cover only the carrier.
    is_near = distance <= hint.width / 2 + 2 / fft_size
    regions, _ = ndimage.label(ndimage.binary_dilation(excess > 0, iterations=2) | is_near)
    excess *= np.isin(regions, regions[is_near])
    # A strong signal that fills the sampled band is mistaken for the floor, and only its peaks
    # exceed it.
    is_plateau = (
        hint.snr_db > _STRONG_SNR_DB
        and excess.sum() < _MIN_STRONG_POWER_FRACTION * levels[is_near].sum()
    )
    if is_plateau or not excess.any():
        return None
    return _widen_to_sidebands(samples, spectrum, fft_size, _measure_band(excess, fft_size, is_iq))


def _widen_to_sidebands(
    samples: np.ndarray, spectrum: np.ndarray, fft_size: int, band: SignalBand
) -> SignalBand:
    """Returns `band`, widened to include weak sidebands if it covers only a carrier."""
    # A signal of at most `MIN_LENGTH` samples is not decimated, so it keeps its sidebands.
    if band.width * fft_size > _LINE_BINS or len(samples) <= MIN_LENGTH:
        return band
    search_bins = round(band.centre * fft_size) + np.arange(-_LINE_BINS // 2, _LINE_BINS // 2 + 1)
    peak = int(search_bins[spectrum.take(search_bins, mode="wrap").argmax()])
    carrier = (peak + interpolate_peak_offset(np.log(spectrum + 1e-100), peak)) / fft_size
    sidebands = find_sidebands(compute_carrier_spectra(samples, carrier, fft_size)[1])
    width = 2 * sidebands.find_occupied_offset(_SIDEBAND_POWER_FRACTION)
    if width <= band.width:
        return band
    return SignalBand(
        wrap_frequency(carrier), width, band.snr_db + 10 * np.log10(band.width / width)
    )


def _measure_band(excess: np.ndarray, fft_size: int, is_iq: bool) -> SignalBand:
    """Returns the band of `excess` `[bins]`, the power above the floor in units of the floor."""
    # Rotate the emptiest region to index 0, so that a band across the Nyquist frequency is
    # contiguous.
    smoothed = ndimage.uniform_filter1d(excess, max(1, fft_size // 16), mode="wrap")
    first_bin = (
        _find_max_run_centre(smoothed <= smoothed.min() + 1e-3 * smoothed.max()) if is_iq else 0
    )
    excess = np.roll(excess, -first_bin)
    edges = find_occupied_band(excess, _BAND_POWER_FRACTION, wraps=False)
    sidebands = ndimage.median_filter(excess, _LINE_BINS)
    if sidebands.sum() > _MIN_SIDEBAND_POWER_FRACTION * excess.sum():
        edges = np.append(
            edges, find_occupied_band(sidebands, _SIDEBAND_POWER_FRACTION, wraps=False)
        )
    centre = (first_bin + (edges.min() + edges.max() - 1) / 2) / fft_size
    bin_count = float(np.ptp(edges))
    return SignalBand(
        wrap_frequency(float(centre)), bin_count / fft_size, 10 * np.log10(excess.sum() / bin_count)
    )


def _compute_max_smoothing_bins(spectrum: np.ndarray) -> int:
    """Returns the maximum number of bins averaged to measure a weak signal or the floor."""
    return max(3, len(spectrum) // 16)


def _compute_significant_excess(levels: np.ndarray, frame_count: int, mode: str) -> np.ndarray:
    """Returns `levels - 1` where `levels` is significantly above the noise floor, and 0 elsewhere.

    Args:
      levels: `[bins]` power spectrum in units of the floor, averaged over `frame_count` frames.
      mode: the boundary mode of the `scipy.ndimage` filters.
    """
    max_bins, excess = _compute_max_smoothing_bins(levels), levels - 1
    peak_excess = ndimage.median_filter(excess, _LINE_BINS, mode=mode).max()
    min_excess = min(
        _MAX_FLOOR_EXCESS, max(0.2 * peak_excess, min(_MAX_FLOOR_RIPPLE, 0.05 * excess.max()))
    )
    is_significant = np.zeros(len(excess), bool)
    for bins in np.unique(np.geomspace(1, max_bins, 4).astype(int)):
        # With few frames the noise has a long tail, and the floor is itself a mean of `max_bins`
        # bins.
        deviation = (frame_count * bins / 2) ** -0.5
        threshold = (
            _THRESHOLD_DEVIATIONS * deviation
            + 6 * deviation**2
            + 1.5 * (frame_count * max_bins / 2) ** -0.5
        )
        is_significant |= ndimage.uniform_filter1d(
            excess.clip(max=4 * threshold + min_excess), bins, mode=mode
        ) > max(threshold, min_excess)
    return np.where(is_significant & (excess > min_excess), excess, 0)


def _estimate_noise_floor(spectrum: np.ndarray) -> float:
    """Returns the level of the lowest flat region of `spectrum`.

    Lower levels belong to the roll-off of the receiver's filter, which is not flat.
    """
    levels, count = np.sort(spectrum), max(1, round(_MIN_FLOOR_FRACTION * len(spectrum)))
    is_flat = levels[count:] <= _MAX_FLOOR_RIPPLE * levels[:-count]
    return levels[is_flat.argmax() + count * 3 // 4]


def _find_max_run_centre(mask: np.ndarray) -> int:
    """Returns the index of the centre of the longest run of True in the circular 1-D `mask`."""
    distance = ndimage.distance_transform_cdt(np.tile(mask, 3))
    return int(distance[len(mask) : 2 * len(mask)].argmax())


def resample_by_bandwidth(samples: np.ndarray, band: SignalBand | None) -> np.ndarray:
    """Returns a signal as 1-D complex64, shifted to 0 Hz and resampled to `TARGET_BANDWIDTH`.

    A very long signal is cropped to its centre or, if it is a slow sweep, reduced to segments
    spread over its whole length.

    Args:
      samples: `[samples]`, real or IQ.
      band: the band of the signal. If None, the sampled bandwidth is kept.
    """
    samples = scale_to_unit_peak(samples)
    default_band = (
        SignalBand(0.0, TARGET_BANDWIDTH)
        if np.iscomplexobj(samples)
        else SignalBand(0.25, TARGET_BANDWIDTH / 2)
    )
    centre, width, *_ = band or default_band
    ratio = max(
        width / TARGET_BANDWIDTH,
        min(MIN_LENGTH / len(samples), 1),
        OVERVIEW_SEGMENT_LENGTH / len(samples),
    )
    if (max_length := int(_MAX_RESAMPLED_LENGTH / ratio)) < len(samples):
        max_length = scipy.fft.prev_fast_len(max_length)
        segment_count = OVERVIEW_SEGMENT_COUNT if _is_slow_sweep(samples) else 1
        segments = np.array_split(samples, segment_count)
        samples = np.hstack(
            [
                x[(len(x) - max_length // segment_count) // 2 :][: max_length // segment_count]
                for x in segments
            ]
        )
    padded_samples = pad_to_fast_length(samples)
    output_length = round(ratio * len(padded_samples))
    centre_bin = round(centre * len(padded_samples))
    output_length = (
        scipy.fft.next_fast_len(output_length) if output_length > EXCERPT_LENGTH else output_length
    )
    baseband = resample_spectrum(
        compute_analytic_spectrum(padded_samples), output_length, centre_bin
    )
    unpadded_length = round(output_length * len(samples) / len(padded_samples))
    return baseband[:unpadded_length].astype(np.complex64)
