"""Tests of each waveform against its definition, evaluated in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.integrate
import scipy.stats

from radjax import registry
from radjax.signals import codes, cycles
from radjax.signals.bands import PaperBand, WholeBand

N = 30_000
n = np.arange(N)
u = n / N


def draw_pulses(name, count=12, band=PaperBand(), length=N, **settings):  # noqa: B008
    """Returns `count` pairs of the parameters and the `[length]` phases of the waveform `name`."""
    waveform, size = registry.waveforms.build(name, **settings), jnp.int32(length)

    def draw_pulse(key):
        params = waveform.draw(key, band, size)
        return params, waveform.phase(params, jnp.arange(length), size)

    params, phases = jax.jit(jax.vmap(draw_pulse))(jax.random.split(jax.random.key(1), count))
    params = {key: np.float64(value) for key, value in params.items()}
    return [({k: v[i] for k, v in params.items()}, np.float64(phases[i])) for i in range(count)]


def compute_phase_error(phase, expected):
    """Returns each sample's absolute phase error in radians, after removing the mean offset."""
    error_phasor = np.exp(2j * np.pi * (phase - expected))
    return abs(np.angle(error_phasor / error_phasor.mean()))


# The instantaneous frequency of each sweep, from 0 at its lower edge to 1 at its upper edge.
SHAPES = {
    "LFM": lambda params: u,
    "SFM": lambda params: (
        (1 + np.cos(2 * np.pi * (params["periods"] * (u - 0.5) + params["offset"]))) / 2
    ),
    "EQFM": lambda params: (2 * u - 1) ** 2,
    "NLFM": lambda params: (
        (1 + np.tan(params["steepness"] * (2 * u - 1)) / np.tan(params["steepness"])) / 2
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_sweeps_match_expected_phase_and_bandwidth(name):
    pulses = draw_pulses(name, count=40)
    assert {params["direction"] for params, _ in pulses} == {-1, 1}
    for params, phase in pulses:
        frequency = params["centre"] + params["direction"] * params["bandwidth"] * (
            SHAPES[name](params) - 0.5
        )
        expected = scipy.integrate.cumulative_simpson(frequency, initial=0)
        assert compute_phase_error(phase, expected).max() < 0.01
        measured = np.diff(phase) % 1
        assert 0.05 - 1e-3 < measured.min() < measured.max() < 0.45 + 1e-3
        assert np.ptp(measured) == pytest.approx(params["bandwidth"], abs=2e-3)


PHASE_CODES = {
    "SCF": lambda chips: np.zeros(1),
    "BPSK": lambda chips: codes.make_barker_code(chips) / 2,
    "FRANK": lambda chips: codes.make_frank_code(round(chips**0.5)),
    "P1": lambda chips: codes.make_p1_code(round(chips**0.5)),
    "P4": lambda chips: codes.make_p4_code(round(chips**0.5)),
}


@pytest.mark.parametrize("name", PHASE_CODES)
def test_phase_codes_match_expected_phase(name):
    for params, phase in draw_pulses(name):
        code = PHASE_CODES[name](int(params.get("chips", 1)))
        assert 0.05 <= params["centre"] <= 0.45
        assert (
            compute_phase_error(phase, params["centre"] * n + code[n * len(code) // N]).max() < 0.01
        )


@pytest.mark.parametrize("name", ["BFSK", "QFSK", "COSTAS"])
def test_hopping_tones_follow_code(name):
    for params, phase in draw_pulses(name):
        chips = int(params["chips"])
        tones = params["tones"][:chips]
        assert compute_phase_error(phase, tones[n * chips // N] * n).max() < 0.01
        assert 0.05 <= tones.min() < tones.max() <= 0.45
        if name == "COSTAS":
            assert np.argsort(np.argsort(tones)).tolist() in codes.make_costas_codes(chips).tolist()
        else:
            code = (
                codes.make_barker_code(chips)
                if name == "BFSK"
                else np.outer(*[range(4)] * 2).ravel() % 4
            )
            assert np.array_equal(tones[:, None] == tones, code[:, None] == code)
            assert np.diff(np.unique(tones)).min() > 0.005


def test_continuous_hopping_has_no_phase_discontinuity():
    for params, phase in draw_pulses("QFSK", continuous_share=1.0, random_share=1.0):
        step = np.diff(phase) % 1
        assert params["tones"].min() - 0.01 < step.min() < step.max() < params["tones"].max() + 0.01
        assert len(set(params["tones"][: int(params["chips"])])) == 4


@pytest.mark.parametrize("name", ["T1", "T2", "T3", "T4"])
def test_polytime_codes_match_published_formulas(name):
    for params, phase in draw_pulses(name):
        k, sweep = params.get("segments", 1), params["bandwidth"] * N
        j = n * k // N
        state = {
            "T1": (k * u - j) * j * 2,
            "T2": (k * u - j) * (2 * j - k + 1),
            "T3": sweep / 2 * u**2,
            "T4": sweep * u**2 - sweep * u,
        }[name]
        # A sample exactly at a quantisation threshold may be rounded to either state.
        assert (
            np.mean(compute_phase_error(phase, params["centre"] * n + np.floor(state) / 2) > 0.01)
            < 2e-3
        )


@pytest.mark.parametrize("name", ["T1", "T2"])
def test_continuous_polytime_code_quantises_integral_of_stepped_frequency(name):
    rounding_offsets = set()
    for params, phase in draw_pulses(name, raised_share=0.7, continuous_share=1.0):
        k = params["segments"]
        segment_cycles = n * k // N - (name == "T2") * (k - 1) / 2
        state = 2 * (np.cumsum(segment_cycles) - segment_cycles) * k / N
        rounded = {0.0: np.floor, 0.5: np.round, 1.0: np.ceil}[round(float(params["lift"]), 1)](
            state
        )
        assert np.mean(compute_phase_error(phase, params["centre"] * n + rounded / 2) > 0.01) < 0.01
        rounding_offsets.add(round(float(params["lift"]), 1))
    assert len(rounding_offsets) == 3


def test_paper_band_draws_uniformly():
    keys = jax.random.split(jax.random.key(0), 4000)
    centre, width = np.float64(jax.vmap(PaperBand().draw_sweep_band)(keys))
    for quantile in ((width - 0.005) / 0.245, (centre - width / 2 - 0.05) / (0.4 - width)):
        assert scipy.stats.kstest(quantile, "uniform").pvalue > 0.001

    rejection_samples = np.sort(np.random.default_rng(0).uniform(0.05, 0.45, (4000, 4)))
    rejection_samples = rejection_samples[np.diff(rejection_samples).min(1) > 0.005]
    tones = np.float64(jax.vmap(lambda key: PaperBand().draw_tones(key, 4, 16))(keys))
    assert (
        scipy.stats.ks_2samp(np.diff(tones).min(1), np.diff(rejection_samples).min(1)).pvalue
        > 0.001
    )


@pytest.mark.parametrize("iq", [False, True])
def test_whole_band_spans_are_log_uniform_and_within_sampled_band(iq):
    band, low = WholeBand().adapt_to_pulse(jnp.int32(4000), jnp.bool(iq)), -0.5 * iq
    centre, width = np.float64(
        jax.vmap(band.draw_sweep_band)(jax.random.split(jax.random.key(0), 2000))
    )
    assert low < np.min(centre - width / 2) < np.max(centre + width / 2) < 0.5
    quantile = np.log(width * 4000 / 16) / np.log(0.7 * (0.5 - low) * 4000 / 16)
    assert scipy.stats.kstest(quantile, "uniform").pvalue > 0.001


def test_phase_code_keeps_two_samples_per_chip_in_short_pulses():
    assert {params["chips"] for params, _ in draw_pulses("P3", count=40, length=72)} == {16, 25, 36}


def test_polynomial_sine_reaches_float32_precision():
    x = np.linspace(-3, 3, 10_001, dtype=np.float32)
    assert abs(np.asarray(cycles.cis(x)) - np.exp(2j * np.pi * np.float64(x))).max() < 6e-7


def test_tone_phase_is_differentiable_with_respect_to_frequency():
    n = jnp.arange(5)
    assert np.array_equal(jax.jacfwd(cycles.tone)(0.3, n), n)
    assert jax.grad(lambda frequency: cycles.tone(frequency, n).sum())(0.3) == 10
