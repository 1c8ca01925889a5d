from functools import cache

import jax
import numpy as np
import pytest
import scipy.signal

from radjax import registry
from radjax.errors import InputError

FRONTEND_NAMES = ("stft", "spwvd", "choi_williams")
SIZE = 5120
COLUMNS = (0, 1, 57, 112, 223)


@cache
def build_frontend(name):
    return jax.jit(registry.frontends.build(name, size=SIZE))


def compute_image(name, x, width=SIZE, dtype=np.complex64):
    signal = np.pad(x, (0, width - len(x)))[None].astype(dtype)
    return np.asarray(build_frontend(name)(signal, np.array([len(x)])))[0]


def generate_noise(length, is_iq):
    real, imag = np.random.default_rng(length).normal(size=(2, length))
    return real + 1j * imag if is_iq else real


def get_row_frequencies(is_iq):
    return (np.arange(224) - 112) / 224 if is_iq else (np.arange(224) + 1) / 448


def generate_sinusoid(cycles, is_iq):
    return np.exp(2j * np.pi * cycles) if is_iq else np.cos(2 * np.pi * cycles)


def compute_hann_window(position):
    return np.cos(np.pi * position) ** 2 * (abs(position) < 0.5)


def compute_stft_column(x, column):
    is_iq = np.iscomplexobj(x)
    width = min(224 if is_iq else 448, len(x) * 7 / 32)
    t = np.arange(len(x)) - int((column + 0.5) * len(x) / 224) + 0.5
    is_in_window = abs(t) < width / 2
    atoms = np.exp(-2j * np.pi * get_row_frequencies(is_iq)[:, None] * t[is_in_window])
    return abs(atoms @ (x * np.cos(np.pi * t / width))[is_in_window]) ** 2


def compute_cohen_column(x, column, sigma):
    if np.iscomplexobj(x):
        z = scipy.signal.resample(np.pad(x, (0, SIZE - len(x))), 2 * SIZE)[: 2 * len(x)]
        f = get_row_frequencies(True) / 2
    else:
        z, f = scipy.signal.hilbert(x, SIZE)[: len(x)], get_row_frequencies(False)
    t, window_scale = 256 + int((column + 0.5) * len(z) / 224), min(1, len(z) / 2048)
    z, u, total = np.pad(z, 256), np.arange(-127, 128), 0
    for m in range(-111, 112):
        k = compute_hann_window(u / 256 / window_scale)
        if sigma:
            k *= np.exp(-sigma * u**2 / (4 * (2 * m) ** 2)) if m else u == 0
        smoothed = np.average(z[t + u + m] * z[t + u - m].conj(), weights=k)
        total += (
            compute_hann_window(m / 224 / window_scale) * smoothed * np.exp(-4j * np.pi * f * m)
        )
    return total.real.clip(0)


@pytest.mark.parametrize("length", [300, 5001])
@pytest.mark.parametrize("is_iq", [False, True])
@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_matches_definition(name, is_iq, length):
    x = generate_noise(length, is_iq)
    if is_iq:  # Remove the Nyquist component, which interpolation may assign to either band edge.
        x[-1] -= (x * (-1) ** np.arange(length)).sum() * (-1) ** (length - 1)
    power = compute_image(name, x) ** 2
    columns = [power.max(0).argmax(), *COLUMNS]
    sigma = float(name == "choi_williams")
    expected = [
        compute_stft_column(x, c) if name == "stft" else compute_cohen_column(x, c, sigma)
        for c in columns
    ]
    np.testing.assert_allclose(power[:, columns].T, expected / np.max(expected), atol=2e-5)


@pytest.mark.parametrize("is_iq", [False, True])
@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_ridge_follows_chirp_over_pulse_length(name, is_iq):
    n, start_frequency = np.arange(3000), -0.3 if is_iq else 0.1
    rows = compute_image(
        name, generate_sinusoid(start_frequency * n + 0.25 * n**2 / (2 * len(n)), is_iq)
    ).argmax(0)
    expected = start_frequency + 0.25 * (np.arange(224) + 0.5) / 224
    row_spacing = np.diff(get_row_frequencies(is_iq))[0]
    assert abs(get_row_frequencies(is_iq)[rows] - expected)[12:-12].max() < 1.5 * row_spacing


@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_has_low_scalloping_loss_and_weak_cross_terms(name):
    n = np.arange(5000)
    rows = compute_image(
        name, generate_sinusoid(60 / 448 * n, False) + generate_sinusoid(150.5 / 448 * n, False)
    ).mean(1)
    assert min(rows[149:151]) > 0.75 * rows[59]
    assert rows[104] < 0.25 * rows[59]  # Row 104 is the frequency of the tones' cross term.


@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_peaks_at_tone_with_lowest_snr_of_paper(name):
    x = generate_noise(5000, False) + (2 * 10**-2.0) ** 0.5 * generate_sinusoid(
        0.2 * np.arange(5000), False
    )
    assert get_row_frequencies(False)[compute_image(name, x).mean(1).argmax()] == pytest.approx(
        0.2, abs=1 / 448
    )


@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_is_invariant_to_padding_scale_and_dtype(name):
    x = generate_noise(700, False)
    unpadded = compute_image(name, 1e3 * x, width=700, dtype=np.float32)
    np.testing.assert_allclose(unpadded**2, compute_image(name, x) ** 2, atol=1e-5)


@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_image_stays_in_range_for_zeros_and_single_samples(name):
    assert not compute_image(name, np.zeros(100)).any()
    for x in ([1.0], [1j]):
        assert compute_image(name, np.array(x)).max() == pytest.approx(1)


@pytest.mark.parametrize("name", FRONTEND_NAMES)
def test_frontend_defaults_accept_pulse_lengths_of_paper(name):
    frontend = registry.frontends.build(name)
    signal = jax.ShapeDtypeStruct((3, *frontend.widths), np.float32)
    images = jax.eval_shape(frontend, signal, np.full(3, 30_000))
    assert (frontend.widths, images.shape, images.dtype) == ((32768,), (3, 224, 224), np.float32)


@pytest.mark.parametrize("setting", [{"size": 0}, {"sigma": 0.0}])
def test_frontend_error_names_invalid_setting(setting):
    with pytest.raises(InputError, match=f"frontend.{next(iter(setting))} must be positive"):
        registry.frontends.build("choi_williams", **setting)
