import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax import config, registry
from radjax.frontends.spectrogram import Spectrogram
from radjax.frontends.spectrum import Spectrum
from radjax.frontends.zoom import compute_bluestein_dft


def generate_noise(shape, is_iq):
    real, imag = np.random.default_rng(0).normal(size=(2, *np.atleast_1d(shape)))
    return np.complex64(real + 1j * imag) / np.float32(2**0.5) if is_iq else np.float32(real)


def build_frontend(name):
    return jax.jit(registry.frontends.build(**config.load(name).frontend.to_dict()))


@pytest.mark.parametrize("is_iq", [False, True])
def test_spectrum_matches_equations_20_to_22(is_iq):
    x = generate_noise((3, 5000), is_iq)
    expected = abs(np.fft.fft(np.complex128(x), 32768))
    features = jax.jit(Spectrum())(x, np.full(3, 5000))
    np.testing.assert_allclose(features, expected / expected.max(1, keepdims=True), atol=2e-6)


@pytest.mark.parametrize("is_iq", [False, True])
@pytest.mark.parametrize("slopes", [(), (0.3, 0.9)])
def test_spectrogram_matches_definition(is_iq, slopes):
    length, size, frames = 700, 64, 10
    x = np.pad(generate_noise(length, is_iq), (0, 324))
    view = Spectrogram(frames=frames, size=size, windows=(1 / 20,), slopes=slopes)
    image = np.asarray(jax.jit(view)(x, length))

    frequency = (np.arange(size) - size // 2 if is_iq else np.arange(1, size // 2 + 1)) / size
    n = np.arange(-size, length + size)
    for frame in range(frames):
        t = n - int((frame + 0.5) * length / frames) + 0.5
        taper = np.cos(np.pi * t / 35) * (abs(t) < 35 / 2)
        windowed = np.pad(x[:length], size) * taper / np.linalg.norm(taper)
        for channel, slope in enumerate([*slopes, *(-s for s in slopes)] or [0]):
            atoms = np.exp(-2j * np.pi * (frequency[:, None] * t + slope / length * t**2 / 2))
            assert image[frame, :, channel] == pytest.approx(abs(atoms @ windowed) ** 2, abs=1e-4)


def test_multi_resolution_standardizes_white_noise_in_every_view():
    lengths = np.array([6000, 12_000, 30_000])
    x = 1e3 * generate_noise((3, 30_000), False) * (np.arange(30_000) < lengths[:, None])
    for name, view in build_frontend("dual_component")(x, lengths).items():
        assert np.mean(view, (1, 2, 3)) == pytest.approx(0, abs=0.08), name
        assert np.std(view, (1, 2, 3)) == pytest.approx(1, abs=0.05), name


@pytest.mark.parametrize("length", [1, 33, 4999, 32768])
def test_bluestein_dft_matches_numpy(length):
    x = generate_noise(length, True)
    bins = np.asarray(
        jax.jit(compute_bluestein_dft)(np.pad(x, (0, 32768 - length)), jnp.int32(length))
    )
    assert abs(bins[:length] - np.fft.fft(np.complex128(x))).max() < 1e-5 * length**0.5
    assert not bins[length:].any()


def test_zoom_is_invariant_to_length_carrier_and_padding():
    def generate_barker_pulse(length, carrier, width):
        n = np.arange(length)
        x = np.array([1, 1, 1, -1, 1])[5 * n // length] * np.exp(2j * np.pi * carrier * n)
        return np.pad(x, (0, width - length))[None], np.array([length])

    zoom = build_frontend("radar")
    reference = zoom(*generate_barker_pulse(4000, 0.1, 4096))
    padded = zoom(*generate_barker_pulse(4000, 0.1, 32768))
    rescaled = zoom(*generate_barker_pulse(30_000, -0.4, 32768))
    assert (
        np.abs(reference["near"][0, 0] - rescaled["near"][0, 0]).max()
        < 0.05 * reference["near"].max()
    )
    np.testing.assert_allclose(reference["near"][0, 0], padded["near"][0, 0], atol=0.01)
    np.testing.assert_allclose(reference["whole"], padded["whole"], atol=0.01)
    power = (np.asarray(reference["near"])[0, 0, :, :, -1] + 0.5) ** 4
    assert np.average(np.arange(64), weights=power.sum(0)) == pytest.approx(32, abs=0.7)


def test_zoom_finds_each_component_of_real_pulse_once():
    n = np.arange(4096)
    x = np.cos(2 * np.pi * 0.125 * n) + 0.5 * np.cos(2 * np.pi * 0.375 * n)
    zoomed = build_frontend("radar")(x[None], np.array([4096]))["near"][0]
    power = (np.asarray(zoomed)[:, 32, 32, -1] + 0.5) ** 4
    assert power / power[0] == pytest.approx([1, 0.25, 0], abs=0.01)
