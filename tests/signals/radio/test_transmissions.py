"""Tests of the transmissions against their spectra, tones, envelopes and structure."""

import jax
import numpy as np
import pytest
from scipy import signal

import radjax
from radjax import registry
from radjax.signals import constellations, shaping
from radjax.signals.radio.audio import draw_audio

OVERSAMPLING = 16  # The number of samples per reciprocal bandwidth.
T = np.arange(500 * OVERSAMPLING, dtype=np.float32) / OVERSAMPLING
FAST_COMPILE_OPTIONS = {"xla_backend_optimization_level": 0}


def render_transmission(name, count=6, **settings):
    transmission = registry.transmissions.build(name, **settings)
    render = jax.jit(lambda key: transmission(key, T, 1024), compiler_options=FAST_COMPILE_OPTIONS)
    return np.array([render(jax.random.key(seed)) for seed in range(count)], complex)


def compute_instantaneous_frequency(x):
    """Returns the instantaneous frequency of `x`, in multiples of the bandwidth."""
    return np.angle(x[..., 1:] * x[..., :-1].conj()) * OVERSAMPLING / (2 * np.pi)


def compute_in_band_power_fraction(x, max_frequency):
    """Returns the fraction of each row's power within `max_frequency` bandwidths of 0 Hz."""
    power = abs(np.fft.fft(x * np.hanning(len(T)))) ** 2
    return power[:, abs(np.fft.fftfreq(len(T), 1 / OVERSAMPLING)) <= max_frequency].sum(
        1
    ) / power.sum(1)


def test_raised_cosine_is_nyquist_and_equals_self_convolved_root():
    t = np.arange(-40, 40.01, 0.125, dtype=np.float32)
    root = np.array(shaping.compute_root_raised_cosine(t, 0.5))
    pulse = np.array(shaping.compute_raised_cosine(t, 0.5))
    np.testing.assert_allclose(pulse, np.convolve(root, root, "same") / 8, atol=1e-3)
    np.testing.assert_allclose(pulse[::8], t[::8] == 0, atol=1e-5)


def test_cross_and_apsk_constellations_have_expected_points():
    assert [len(set(constellations.make_cross_points(side))) for side in (6, 12)] == [32, 128]
    radii = np.abs(constellations.make_apsk_points((4, 12), (1, 2.7)))
    np.testing.assert_allclose(radii, [1] * 4 + [2.7] * 12)


@pytest.mark.parametrize(("name", "levels"), [("QAM16", 3), ("PI4-QPSK", 1)])
def test_nyquist_pulses_equal_constellation_points_at_symbol_times(name, levels):
    settings = {"rectangular_share": 0, "raised_cosine_share": 1, "dull_share": 0, "lead_share": 0}
    # This roll-off makes the bandwidth 1.25 times the symbol rate.
    x = render_transmission(name, 2, rolloff=(0.75, 0.75), **settings)
    symbols = x[:, 10::20]
    assert len(np.unique(np.round(abs(symbols) ** 2))) == levels
    assert compute_in_band_power_fraction(x, 1.75 / 2 / 1.25).min() > 0.999
    if name == "PI4-QPSK":
        np.testing.assert_allclose((symbols[:, 1:] / symbols[:, :-1]) ** 4, -1, atol=0.02)


def test_offset_qpsk_envelope_stays_above_zero():
    x = render_transmission("OQPSK", 2, rolloff=(0.9, 0.9), rectangular_share=0)
    assert abs(x).min() > 0.4 * abs(x).mean()


def test_fsk_tone_spacing_matches_modulation_index():
    settings = {"lead_share": 0, "dull_share": 0, "narrowband_share": 0}
    x = render_transmission("4FSK", index=(2.0, 2.0), unfiltered_share=1, **settings)
    np.testing.assert_allclose(abs(x), 1, atol=1e-5)
    frequency_in_symbol_rates = compute_instantaneous_frequency(x) * (3 * 2 + 0.6)
    time_fractions = [
        np.mean(abs(frequency_in_symbol_rates - tone) < 0.02) for tone in (-3, -1, 1, 3)
    ]
    assert sum(time_fractions) > 0.98
    assert min(time_fractions) > 0.18


def test_ook_has_two_levels_and_pulling_varies_frequency():
    settings = {"shallow_share": 0, "pause_share": 0, "undersampled_share": 0, "width": (8.0, 8.0)}
    x = render_transmission("OOK", pulled_share=0, incoherent_share=0, **settings)
    assert np.all(x.imag == 0)
    assert min(np.mean(abs(x) > 0.999, 1).min(), np.mean(x == 0, 1).min()) > 0.03
    x = render_transmission("OOK", pulled_share=1, incoherent_share=0, **settings)
    assert 0.02 < np.std(compute_instantaneous_frequency(x)[abs(x[:, 1:]) > 0.999]) < 0.5


def test_ofdm_has_cyclic_prefix_and_stays_in_band():
    x = render_transmission(
        "OFDM", subcarriers=(64,), prefix=(0.25, 0.25), idle_share=0, spread_share=0
    )
    assert compute_in_band_power_fraction(x, 0.55).min() > 0.97
    for row in x:
        autocorrelation = abs(signal.correlate(row, row)[len(row) - 1 :]) / np.vdot(row, row).real
        # The useful symbol's duration in reciprocal bandwidths equals the number of used
        # subcarriers.
        assert autocorrelation[38 * OVERSAMPLING : 65 * OVERSAMPLING].max() == pytest.approx(
            0.25 / 1.25, abs=0.07
        )


def test_sc_fdma_has_lower_peaks_than_plain_ofdm():
    signals = (
        render_transmission("OFDM", subcarriers=(64,), idle_share=0, spread_share=s) for s in (0, 1)
    )
    ofdm_kurtosis, sc_fdma_kurtosis = (
        np.mean(abs(x) ** 4, 1) / np.mean(abs(x) ** 2, 1) ** 2 for x in signals
    )
    # Complex Gaussian noise has a kurtosis of 2.
    assert ofdm_kurtosis == pytest.approx([2] * 6, abs=0.3)
    assert sc_fdma_kurtosis.max() < 1.6


def test_css_dechirps_to_one_tone_per_symbol():
    [x] = render_transmission(
        "CSS", 1, spreading=(5, 5), preamble_share=0, keyed_share=0, overrun_share=0
    )
    chips, u = x[::OVERSAMPLING][:480].reshape(-1, 32), np.arange(32) / 32
    up_chirp = np.exp(1j * np.pi * 32 * u * (u - 1))
    tones = max(
        (
            abs(np.fft.fft(chips * reference_chirp)) / 32
            for reference_chirp in (up_chirp, up_chirp.conj())
        ),
        key=np.max,
    )
    assert tones.max(1).min() > 0.999
    assert len(set(tones.argmax(1))) > 7


def test_fmcw_sweeps_full_band_at_constant_rate():
    f = compute_instantaneous_frequency(
        render_transmission("FMCW", product=(50.0, 50.0), idle_share=0, overrun_share=0)
    )
    np.testing.assert_allclose([f.min(), f.max()], [-0.5, 0.5], atol=0.01)
    assert np.median(abs(np.diff(f))) * OVERSAMPLING == pytest.approx(1 / 50, rel=0.02)


def test_am_is_symmetric_and_fm_matches_configured_deviation():
    am = render_transmission("AM-DSB", depth=(0.5, 0.5), suppressed_share=0)
    assert np.all(am.imag == 0)
    assert 0.35 < abs(am - 1).max() <= 0.5001
    fm = render_transmission("FM", deviation=(0.35, 0.35))
    np.testing.assert_allclose(abs(fm), 1, atol=1e-5)
    # The bandwidth is four times the RMS deviation plus the upper audio frequency.
    assert compute_instantaneous_frequency(fm).std() * 2.4 == pytest.approx(0.35, rel=0.2)


def test_draw_audio_power_lies_within_reported_band():
    draw_jitted = jax.jit(
        lambda key: draw_audio(key, 2048, 0.2, has_carrier=True),
        compiler_options=FAST_COMPILE_OPTIONS,
    )
    tables, lows, highs = map(
        np.array, zip(*(draw_jitted(jax.random.key(i)) for i in range(12)), strict=True)
    )
    power, f = abs(np.fft.fft(tables)) ** 2, np.fft.fftfreq(tables.shape[1])
    is_in_band = (f > lows[:, None] - 5e-4) & (f < highs[:, None] + 5e-4)
    assert np.mean(abs(tables) ** 2, 1) == pytest.approx(1, abs=1e-3)
    assert ((power * is_in_band).sum(1) / power.sum(1)).min() > 0.85
    # The syllables of speech vary in power, whereas noise and notes are stationary.
    segment_power = np.mean(abs(tables.reshape(12, 16, -1)) ** 2, 2)
    assert 2 <= np.sum(segment_power.max(1) > 8 * segment_power.min(1)) <= 10


@pytest.mark.parametrize("name", ["SCF", "AM-SSB", "RANDOM_KEYING", "RECEIVER_NOISE"])
def test_other_transmissions_concentrate_power_near_nominal_band(name):
    assert compute_in_band_power_fraction(render_transmission(name, 4), 1).min() > 0.85


@pytest.mark.parametrize(
    ("name", "settings"),
    [("2FSK", {"index": (0, 1)}), ("OOK", {"pause_share": 2}), ("OFDM", {"subcarriers": (48,)})],
)
def test_transmission_rejects_invalid_setting_by_name(name, settings):
    with pytest.raises(radjax.InputError, match=next(iter(settings))):
        registry.transmissions.build(name, **settings)
