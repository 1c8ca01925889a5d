"""Four feature views of an excerpt of a radio signal, which `dsp.excerpt` extracts."""

import jax
import jax.numpy as jnp
import numpy as np

from radjax.dsp.excerpt import (
    DETAIL_LENGTH,
    EXCERPT_LENGTH,
    OVERVIEW_SEGMENT_COUNT,
    OVERVIEW_SEGMENT_LENGTH,
    compute_overview_indices,
)
from radjax.frontends.frontend import compute_squared_magnitude, scale_to_unit_power
from radjax.registry import frontends
from radjax.signals import cycles
from radjax.signals.radio.transmission import interpolate_cyclic_table

_BINS_PER_GROUP = 8  # The number of FFT bins that are pooled into one bin of the "spectra" view.
# The number of symbols in the "symbols" view: about half of those in the excerpt's contiguous part.
_SYMBOL_COUNT = 384
_SYMBOL_RATE_RANGE = (0.08, 0.5)  # The search range of the symbol rate, in symbols per sample.
_EQUALIZER_RADIUS = 3  # The equaliser's taps extend this many symbols to each side.
_EQUALIZER_ITERATIONS = 10  # This many equaliser iterations open most eye diagrams.
# The band-pass filter attenuates frequencies whose power is below this fraction of the peak.
_STOPBAND_LEVEL = 0.03


@frontends.register("excerpt")
class ExcerptViews:
    """Maps excerpts `[batch, SIZE]` to a dict of views, each `[batch, frames, bins, channels]`.

    An excerpt is `DETAIL_LENGTH` contiguous samples, followed by short segments from a longer
    interval. The scales and offsets in this module bring each channel to about zero mean and unit
    variance.

    The views are:
      spectrograms: two spectrograms, of the short segments and of the contiguous samples, on an
        extra axis after the batch axis.
      samples: the envelope, and the phase differences over one and three samples.
      spectra: the spectra of the signal and of nonlinear transforms that have spectral lines at its
        carrier and symbol rate, and an autocorrelation, which reveals a cyclic prefix or a repeated
        chirp.
      symbols: the amplitudes and phase differences at the estimated symbol times, before and after
        a blind equaliser.
    """

    widths = (EXCERPT_LENGTH,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        # The equaliser inverts a matrix, which would amplify the rounding error of TF32 on a GPU.
        with jax.default_matmul_precision("highest"):
            return jax.vmap(_compute_views)(signal.astype(jnp.complex64), length)


def _compute_views(x: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
    """Returns the views of one excerpt `x` `[SIZE]` that has `length` valid samples."""
    sample_count = jnp.minimum(length, DETAIL_LENGTH)
    detail_segments = x[
        compute_overview_indices(jnp.maximum(sample_count, OVERVIEW_SEGMENT_LENGTH))
    ]
    overview_segments = jnp.where(
        length > DETAIL_LENGTH,
        x[DETAIL_LENGTH:].reshape(OVERVIEW_SEGMENT_COUNT, OVERVIEW_SEGMENT_LENGTH),
        detail_segments,
    )
    spectrum = jnp.fft.fft(scale_to_unit_power(x[:DETAIL_LENGTH], sample_count))
    halves = jnp.split(spectrum * _compute_bandpass_gain(compute_squared_magnitude(spectrum)), 2)
    upsampled = jnp.fft.ifft(jnp.hstack([halves[0], jnp.zeros(DETAIL_LENGTH), halves[1]]))
    upsampled = scale_to_unit_power(
        jnp.where(jnp.arange(2 * DETAIL_LENGTH) < 2 * sample_count, upsampled, 0), 2 * sample_count
    )
    z = upsampled[::2]
    envelope_spectrum = jnp.fft.fft(_subtract_mean(compute_squared_magnitude(z), sample_count))
    return {
        "spectrograms": _compute_spectrogram(jnp.stack([overview_segments, detail_segments])),
        "samples": _compute_sample_features(z[jnp.arange(DETAIL_LENGTH) % sample_count])[None],
        "spectra": _compute_spectral_features(spectrum, envelope_spectrum, z, length)[None],
        "symbols": _compute_symbol_features(upsampled, envelope_spectrum, sample_count)[None],
    }


def _compute_bandpass_gain(density: jax.Array) -> jax.Array:
    """Returns a per-bin gain for the power spectrum `density` that rejects out-of-band noise."""
    # Averaging amplitudes instead of powers stops a carrier line from setting the band's peak.
    groups = jnp.sqrt(density).reshape(64, -1).mean(-1) ** 2
    groups = jnp.stack([jnp.roll(groups, shift) for shift in range(-2, 3)]).sum(0)
    excess_power = jnp.maximum(groups - jnp.quantile(groups, 0.3), 0) + 0.05 * groups
    gain = excess_power / (
        excess_power + 0.3 * groups.min() + _STOPBAND_LEVEL * excess_power.max() + 1e-20
    )
    return jnp.repeat(gain, len(density) // len(groups))


def _subtract_mean(x: jax.Array, sample_count: jax.Array) -> jax.Array:
    """Returns the zero-padded `x` with the mean of its first `sample_count` samples removed."""
    return jnp.where(jnp.arange(len(x)) < sample_count, x - x.sum() / sample_count, 0)


def _compute_phase_difference(
    samples: jax.Array, delayed_samples: jax.Array, regularization: float = 0.1
) -> jax.Array:
    """Returns the phasor of the phase difference between `samples` and `delayed_samples`.

    Its magnitude is about 1, and tends to 0 where their product is smaller than `regularization`.
    """
    product = samples * delayed_samples.conj()
    return product * jax.lax.rsqrt(compute_squared_magnitude(product) + regularization**2)


def _compute_spectrogram(segments: jax.Array) -> jax.Array:
    """Returns the fourth root of the normalised power spectrum of each of the `segments`."""
    window = np.sin(
        np.pi * (np.arange(OVERVIEW_SEGMENT_LENGTH) + 0.5) / OVERVIEW_SEGMENT_LENGTH
    ).astype(np.float32)
    image = jnp.fft.fftshift(compute_squared_magnitude(jnp.fft.fft(segments * window)), -1)
    image /= image.mean((1, 2), keepdims=True) + 1e-20
    return 2 * jnp.sqrt(jnp.sqrt(image))[..., None] - 1.4


def _compute_sample_features(z: jax.Array) -> jax.Array:
    """Returns `[samples, 6]`: the envelope, lag-1 and lag-3 phasors, and the frequency slope."""
    lag_1 = _compute_phase_difference(z, jnp.roll(z, 1))
    lag_3 = _compute_phase_difference(z, jnp.roll(z, 3))
    frequency_slope = _compute_phase_difference(lag_1, jnp.roll(lag_1, 2))
    envelope = 2.5 * (jnp.sqrt(compute_squared_magnitude(z)).clip(max=3) - 0.9)
    return jnp.stack(
        [
            envelope,
            2 * lag_1.real - 1,
            2 * lag_1.imag,
            lag_3.real,
            lag_3.imag,
            2 * frequency_slope.imag,
        ],
        -1,
    )


def _compute_spectral_features(
    spectrum: jax.Array, envelope_spectrum: jax.Array, z: jax.Array, length: jax.Array
) -> jax.Array:
    """Returns the log mean and log peak-to-mean ratio of each bin group, as `[groups, channels]`.

    A high peak-to-mean ratio indicates a spectral line. The spectra are those of the signal `z`,
    its instantaneous power, its square and fourth power (lines at multiples of a PSK carrier), its
    instantaneous frequency and the squared change of that frequency (a line at the FSK symbol
    rate), and its amplitude spectrum (an autocorrelation). The last channel is the log of `length`.
    """
    sample_count = jnp.minimum(length, DETAIL_LENGTH)
    unit_phasor = _compute_phase_difference(z, jnp.ones(()), 0.3)
    frequency = _compute_phase_difference(z, jnp.roll(z, 1)).imag
    frequency_change = (frequency - jnp.roll(frequency, 2)) ** 2
    squared = unit_phasor * unit_phasor
    products = jnp.stack(
        [
            z * z,
            squared * squared,
            _subtract_mean(frequency, sample_count),
            _subtract_mean(frequency_change, sample_count),
            jnp.sqrt(compute_squared_magnitude(spectrum)),
        ]
    )
    spectra = compute_squared_magnitude(
        jnp.vstack([spectrum, envelope_spectrum, jnp.fft.fft(products)])
    )
    spectra = spectra.at[-1, 0].set(0)  # The autocorrelation at lag 0 carries no information.
    spectra = jnp.fft.fftshift(spectra / (spectra.mean(-1, keepdims=True) + 1e-20), -1)
    bins = [spectra[:, i::_BINS_PER_GROUP] for i in range(_BINS_PER_GROUP)]
    mean, peak = sum(bins) / _BINS_PER_GROUP + 1e-4, jnp.stack(bins).max(0) + 1e-4
    log_length = jnp.full((1, DETAIL_LENGTH // _BINS_PER_GROUP), jnp.log(length / 1024))
    return jnp.vstack([jnp.log(mean) / 2 + 0.5, 2 * jnp.log(peak / mean) - 1.6, log_length]).T


def _compute_symbol_features(
    upsampled: jax.Array, envelope_spectrum: jax.Array, sample_count: jax.Array
) -> jax.Array:
    """Returns the constellation features `[_SYMBOL_COUNT, 16]`, before and after equalisation.

    Symbol timing uses the Oerder-Meyr method: the instantaneous power has a spectral line at the
    symbol rate, whose phase gives the symbol times.

    Args:
      upsampled: the filtered signal at twice its sample rate, `[2 * DETAIL]`.
      envelope_spectrum: the DFT of its zero-mean instantaneous power, `[DETAIL]`.
      sample_count: the number of valid samples at the original rate.
    """
    rates = jnp.arange(DETAIL_LENGTH) / DETAIL_LENGTH
    # Random data adds a continuum that falls with frequency, so lines are measured relative to it.
    continuum = jnp.repeat(
        compute_squared_magnitude(envelope_spectrum).reshape(32, -1).mean(-1), DETAIL_LENGTH // 32
    )
    line_strength = compute_squared_magnitude(envelope_spectrum) / (
        continuum + 0.02 * continuum.max() + 1e-20
    )
    peak_index = jnp.argmax(
        line_strength * (rates > _SYMBOL_RATE_RANGE[0]) * (rates < _SYMBOL_RATE_RANGE[1])
    )
    peak_index = jnp.maximum(peak_index, 1)
    previous_value = envelope_spectrum[peak_index - 1]
    peak_value = envelope_spectrum[peak_index]
    next_value = envelope_spectrum[peak_index + 1]
    # Jacobsen's estimator gives the line's fractional offset from the peak bin.
    bin_offset = (
        (previous_value - next_value) / (2 * peak_value - previous_value - next_value + 1e-20)
    ).real.clip(-0.5, 0.5)
    symbol_rate = (peak_index + bin_offset) / DETAIL_LENGTH
    clock_phasor = jnp.vdot(
        cycles.cis(cycles.tone(symbol_rate, jnp.arange(DETAIL_LENGTH))),
        _subtract_mean(compute_squared_magnitude(upsampled[::2]), sample_count),
    )
    symbol_indices = jnp.arange(_SYMBOL_COUNT) % jnp.maximum(
        sample_count * symbol_rate - 1, 1
    ).astype(int)
    times = symbol_indices + (-jnp.angle(clock_phasor) / (2 * jnp.pi)) % 1
    on_time, midpoints = (
        interpolate_cyclic_table(upsampled, 2 * (times + delay) / symbol_rate) for delay in (0, 0.5)
    )
    return jnp.hstack(
        [
            _compute_constellation_features(symbols)
            for symbols in (on_time, _equalize_symbols(on_time, midpoints))
        ]
    )


def _equalize_symbols(on_time: jax.Array, midpoints: jax.Array) -> jax.Array:
    """Returns the symbols after a blind equaliser that removes multipath and pulse-shape ISI.

    It uses Agee's least-squares constant-modulus algorithm, with taps half a symbol apart.
    `on_time` holds the samples at the symbol times, and `midpoints` those half a symbol later.
    """
    shifts = range(-_EQUALIZER_RADIUS, _EQUALIZER_RADIUS + 1)
    taps = jnp.stack([jnp.roll(x, shift) for shift in shifts for x in (midpoints, on_time)][1:])
    # The system is in real form, because real matrix products are several times faster on a CPU.
    rows = jnp.vstack([jnp.hstack([taps.real, taps.imag]), jnp.hstack([-taps.imag, taps.real])])
    gram = rows @ rows.T
    inverse = _invert_matrix(gram + (1e-3 * gram[0, 0] + 1e-6) * jnp.eye(len(gram)))
    y = jnp.hstack([on_time.real, on_time.imag])
    for _ in range(_EQUALIZER_ITERATIONS):
        output_power = jnp.tile((y.reshape(2, -1) ** 2).sum(0), 2)
        y = inverse @ (rows @ (y * jax.lax.rsqrt(output_power + 1e-6))) @ rows
    return jax.lax.complex(*y.reshape(2, -1))


def _invert_matrix(matrix: jax.Array) -> jax.Array:
    """Returns the inverse of a positive definite `matrix`, by Gauss-Jordan elimination.

    With several CPU devices, batched calls of `jnp.linalg.inv` can block on each other's threads.
    """

    def eliminate_column(i: jax.Array, augmented: jax.Array) -> jax.Array:
        row = augmented[i] / augmented[i, i]
        return (augmented - augmented[:, i, None] * row).at[i].set(row)

    size = len(matrix)
    reduced = jax.lax.fori_loop(0, size, eliminate_column, jnp.hstack([matrix, jnp.eye(size)]))
    return reduced[:, size:]


def _compute_constellation_features(symbols: jax.Array) -> jax.Array:
    """Returns amplitude and differential phase features `[symbols, 8]`.

    They are the amplitudes of the current and previous symbols, the cosines of 1, 2, 4 and 8 times
    their phase difference, and the mean cosines of 2 and 4 times that difference.
    """
    symbols = scale_to_unit_power(symbols, jnp.int32(len(symbols)))
    phase_differences = [_compute_phase_difference(symbols, jnp.roll(symbols, 1), 0.02)]
    for _ in range(3):
        phase_differences.append(phase_differences[-1] ** 2)
    # A carrier frequency offset rotates all differences equally, so their mean phase is removed.
    aligned = [
        (difference * _compute_phase_difference(jnp.ones(()), difference.mean(), 1e-3)).real
        for difference in phase_differences
    ]
    amplitude = 3 * (jnp.sqrt(compute_squared_magnitude(symbols)).clip(max=2.5) - 0.95)
    means = [
        jnp.full(_SYMBOL_COUNT, 3 * difference.mean().real) for difference in phase_differences[1:3]
    ]
    return jnp.stack([amplitude, jnp.roll(amplitude, 1), *aligned, *means], -1)
