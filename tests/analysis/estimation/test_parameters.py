"""Tests of parameter estimation on NumPy signals, under correct and incorrect labels."""

import numpy as np
import pytest

from benchmarks import known_signals
from benchmarks.parameters import compute_cramer_rao_bound, is_correct
from benchmarks.scenes import cis, generate_complex_noise
from radjax import registry
from radjax.analysis.estimation.parameters import measure_components
from radjax.analysis.estimation.power import measure_signal
from radjax.detection.channel import Segment, extract_channel
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.dsp.box import Box
from radjax.signals import cycles, draws
from radjax.signals.phase_codes import PhaseCode
from radjax.signals.sweeps import Sweep

INDICES = np.arange(2000)
DATA_CONFIG = {"settings": {"FRANK": {"orders": (4, 5, 6, 7, 8)}}}


def estimate_components(samples, label, detection=None):
    detection = detection or ExtractedSignal.from_whole(0, samples)
    return measure_components(measure_signal(detection), label, DATA_CONFIG)


def add_noise_and_margins(rng, samples, snr_db, is_iq=True):
    """Returns `samples` in noise at `snr_db`, with a noise-only margin of up to 3 % at each end."""
    samples = np.pad(samples * 10 ** (snr_db / 20), rng.integers(0.03 * len(samples), size=2))
    samples = samples + generate_complex_noise(rng, len(samples))
    return samples if is_iq else 2**0.5 * samples.real


@pytest.mark.parametrize(("label", "key"), [("SCF", "carrier"), ("LFM", "slope")])
@pytest.mark.parametrize("snr_db", [-3, 30])
def test_measure_components_approaches_cramer_rao_bound(label, key, snr_db):
    rng, errors = np.random.default_rng(0), []
    for is_iq in [True, False] * 15:
        samples, truth = known_signals.generate_component(rng, label, 1000, is_iq)
        [estimates] = estimate_components(add_noise_and_margins(rng, samples, snr_db, is_iq), label)
        bound = compute_cramer_rao_bound(key, 1000, 10 ** (snr_db / 10) / (1 if is_iq else 2))
        errors.append((estimates[key] - truth[key]) / bound)
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.5


@pytest.mark.parametrize(
    "label", ["SFM", "BPSK", "FRANK", "BFSK", "QFSK", "COSTAS", "SFM+BFSK", "LFM+QFSK", "SCF+BPSK"]
)
def test_measure_components_estimates_codes_hops_and_periods_at_0_db(label):
    rng = np.random.default_rng(1)
    for is_iq in [True, False] * 2:
        components = [
            known_signals.generate_component(rng, part, 3000, is_iq) for part in label.split("+")
        ]
        samples = add_noise_and_margins(
            rng, sum(x for x, _ in components) / len(components) ** 0.5, 0, is_iq
        )
        for estimates, (_, truth) in zip(
            estimate_components(samples, label), components, strict=True
        ):
            assert is_correct(estimates, truth, 3000)
            assert estimates["carrier"] == pytest.approx(truth["carrier"], abs=0.003)
            assert estimates["explained"] == pytest.approx(1 / len(components), abs=0.15)


@pytest.mark.parametrize("label", ["BPSK", "FRANK", "SFM"])
def test_measure_components_fits_pulse_that_fills_half_the_samples(label):
    samples, [truth] = known_signals.generate_pulse(np.random.default_rng(0), label, 4000, 0, True)
    assert is_correct(*estimate_components(samples, label), truth, 4000)


def test_measure_components_demodulates_arbitrary_binary_code():
    rng = np.random.default_rng(0)
    for bits in (
        [1, 0, 1, 0, 1, 1, 0, 0, 1, 1, 1, 1, 1],
        [1, 1, 0],
        [1, *rng.integers(2, size=62)],
    ):
        samples = cis(np.array(bits)[INDICES * len(bits) // len(INDICES)] / 2 - 0.31 * INDICES)
        [estimates] = estimate_components(add_noise_and_margins(rng, samples, 3), "BPSK")
        assert estimates["code"] == "".join(map(str, bits))
        assert estimates["chip_length"] == pytest.approx(len(INDICES) / len(bits), rel=0.01)


@pytest.mark.parametrize("label", ["BPSK", "BFSK"])
@pytest.mark.parametrize("code", ["110", "1110", "1101", "1111111000", "111111100011"])
def test_measure_components_reports_code_with_few_transitions_correctly_or_omits_it(label, code):
    rng, bits = np.random.default_rng(0), np.repeat(np.array([*code], int), 300)
    phase = np.cumsum(0.2 + 0.02 * bits * (label == "BFSK")) + bits / 2 * (label == "BPSK")
    for samples in (
        10 * cis(phase) + generate_complex_noise(rng, len(bits)),
        add_noise_and_margins(rng, cis(phase), 10),
    ):
        [estimates] = estimate_components(samples, label)
        if code in ("110", "1101") or estimates.keys() & {"code", "chips", "chip_length"}:
            assert (estimates["code"], estimates["chip_length"]) == (
                code,
                pytest.approx(300, rel=0.01),
            )


def test_measure_components_omits_period_of_carrier_labelled_fmcw():
    n = np.arange(60_000)
    for rng in map(np.random.default_rng, range(3)):
        samples = 3 * cis(0.2 * n) + cis(0.223 * n) + generate_complex_noise(rng, len(n))
        assert "period" not in estimate_components(samples, "FMCW")[0]


def test_measure_components_finds_order_of_truncated_polyphase_code():
    # The window truncates the code: 49 chips of 6 samples need 294 samples.
    n = np.arange(256)
    samples = cis(np.outer(range(7), range(7)).ravel()[n // 6] / 7 + 0.2 * n)
    [estimates] = estimate_components(
        3 * samples + generate_complex_noise(np.random.default_rng(0), 256), "FRANK"
    )
    assert (estimates["chips"], estimates["chip_length"]) == (49, pytest.approx(6, rel=0.01))


def test_measure_components_fits_user_registered_waveforms(isolated_registries):
    @registry.waveforms.register("RIPPLE")
    class Ripple(Sweep):
        def draw_shape(self, key):
            return {"rate": draws.draw_uniform_array(key, 0.5, 1.0)}

        def shape_integral(self, params, x):
            return x * abs(x) - x + 0.02 * cycles.sin(params["rate"] * x)

    @registry.waveforms.register("TRIPHASE")
    class Triphase(PhaseCode):
        def draw_code(self, key, length):
            return np.int32(9), np.array([0, 0, 1, 0, 2, 2, 1, 2, 0], "f") / 3

    rng, x = np.random.default_rng(0), 2 * INDICES / len(INDICES) - 1
    frequency_curve = 0.05 * (2 * abs(x) - 1 + 0.04 * np.pi * 0.8 * np.cos(2 * np.pi * 0.8 * x))
    [estimates] = estimate_components(
        add_noise_and_margins(rng, cis(np.cumsum(0.2 + frequency_curve)), 5), "RIPPLE"
    )
    assert estimates["sweep"] == pytest.approx(np.ptp(frequency_curve), rel=0.02)
    assert estimates["carrier"] == pytest.approx(
        0.2 + frequency_curve.min() + np.ptp(frequency_curve) / 2, abs=0.002
    )
    assert estimates["explained"] > 0.95

    code = cis(
        np.array([0, 0, 1, 0, 2, 2, 1, 2, 0])[INDICES * 9 // len(INDICES)] / 3 + 0.1 * INDICES
    )
    [estimates] = estimate_components(add_noise_and_margins(rng, code, 0), "triphase")
    assert (estimates["chips"], estimates["carrier"]) == (9, pytest.approx(0.1, abs=1e-4))


def test_measure_components_estimates_polytime_carrier_and_sweep():
    samples = cis(np.floor(0.1 * INDICES**2 / len(INDICES) - 0.1 * INDICES) / 2 + 0.2 * INDICES)
    [estimates] = estimate_components(
        add_noise_and_margins(np.random.default_rng(0), samples, 10), "T4"
    )
    assert (estimates["carrier"], estimates["sweep"]) == pytest.approx((0.2, 0.1), rel=0.02)


@pytest.mark.parametrize("label", ["SCF", "LFM", "SFM", "BPSK", "FRANK", "BFSK", "QPSK", "2FSK"])
def test_measure_components_omits_estimates_for_noise_or_mismatched_waveform(label):
    rng = np.random.default_rng(0)
    random_sweep = cis(
        np.cumsum(np.interp(INDICES, np.sort(rng.choice(INDICES, 20)), rng.uniform(-0.2, 0.2, 20)))
    )
    for samples in (
        generate_complex_noise(rng, 2000),
        add_noise_and_margins(rng, random_sweep, 20),
    ):
        [estimates] = estimate_components(samples, label)
        # The carrier of a radio signal defaults to the centre of its band.
        is_radio = label in ("BPSK", "QPSK", "2FSK")
        assert estimates.keys() <= {"label", "carrier" if is_radio else "explained"}


def test_measure_components_undoes_channel_shift_and_decimation():
    rng = np.random.default_rng(0)
    samples = add_noise_and_margins(
        rng, cis(0.29 * INDICES + 5e-6 * INDICES**2) + 5 * cis(-0.1 * INDICES), 10
    )
    box = Box(0, len(samples), 0.3, 0.02)
    extracted = ExtractedSignal(
        box, extract_channel(Segment(samples), box, (0.25, 0.37), 1.0), power=10.0
    )
    [estimates] = estimate_components(samples, "LFM", extracted)
    assert estimates["slope"] == pytest.approx(1e-5, rel=1e-3)
    assert (estimates["carrier"], estimates["sweep"]) == pytest.approx((0.3, 0.02), abs=2e-4)


def test_measure_components_decimates_long_narrowband_pulse():
    n = np.arange(400_000)
    [estimates] = estimate_components(cis(0.2 * n - 1e-9 * n**2).real.astype("f"), "LFM")
    assert estimates["slope"] == pytest.approx(-2e-9, rel=1e-3)


@pytest.mark.parametrize("label", known_signals.DIGITAL_LABELS)
def test_measure_components_estimates_radio_rate_carrier_and_deviation(label):
    samples, truth = known_signals.generate_burst(np.random.default_rng(2), label, 15)
    [estimates] = estimate_components(
        samples[16_000:-16_000] if len(samples) > 40_000 else samples, label
    )
    assert estimates["symbol_rate"] == pytest.approx(truth["symbol_rate"], rel=0.01)
    assert estimates["carrier"] == pytest.approx(truth["carrier"], abs=0.05 * truth["symbol_rate"])
    assert estimates.get("deviation", 0) == pytest.approx(truth.get("deviation", 0), rel=0.06)


def test_measure_components_fits_radio_label_as_pulse_except_for_narrowband_packet():
    rng = np.random.default_rng(0)
    for waveform, label in (("BFSK", "2FSK"), ("SFM", "FMCW")):
        samples, truth = known_signals.generate_component(rng, waveform, 1000, True)
        assert is_correct(
            *estimate_components(add_noise_and_margins(rng, samples, 5), label), truth, 1000
        )
    for symbol_count in range(24, 100, 8):
        # A phase change of a quarter of a cycle per symbol is MSK.
        packet = cis(np.cumsum(rng.choice([-1, 1], symbol_count).repeat(20)) / 80)
        [estimates] = estimate_components(add_noise_and_margins(rng, packet, 15), "MSK")
        assert "tones" not in estimates
        assert estimates.get("symbol_rate", 1 / 20) == pytest.approx(1 / 20, rel=0.01)


def test_measure_components_reports_half_bit_rate_for_manchester_code():
    rng = np.random.default_rng(0)
    half_bits = np.kron(rng.choice([-1, 1], 200), [1, -1]).repeat(25)
    for label, samples in (
        ("OOK", (half_bits > 0) + 0j),
        ("2FSK", cis(np.cumsum(0.05 * half_bits))),
    ):
        [estimates] = estimate_components(add_noise_and_margins(rng, samples, 15), label)
        assert estimates["symbol_rate"] == pytest.approx(1 / 25, rel=0.01)


@pytest.mark.parametrize("label", ["FMCW", "CSS"])
def test_measure_components_estimates_chirp_train_sweep_slope_and_period(label):
    rng, n = np.random.default_rng(0), np.arange(20 * 1280)
    shifts = rng.random(20)[n // 1280] * (label == "CSS")
    samples = cis(np.cumsum(0.15 - 0.1 * ((n / 1280 + shifts) % 1)))
    [estimates] = estimate_components(3 * samples + generate_complex_noise(rng, len(n)), label)
    truth = {"carrier": 0.1, "sweep": 0.1, "slope": -0.1 / 1280, "period": 1280}
    assert {key: estimates[key] for key in truth} == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize("label", ["LFM+BPSK", "COSTAS", "FRANK", "2FSK", "OOK", "CSS", "FMCW"])
def test_measure_components_returns_finite_values_for_degenerate_samples(label):
    rng = np.random.default_rng(0)
    for samples in (
        np.ones(600),
        cis(0.1 * INDICES),
        (-1.0) ** INDICES,
        generate_complex_noise(rng, 24),
        1e-30 * generate_complex_noise(rng, 5),
    ):
        for estimates in estimate_components(samples, label):
            numbers = [estimates[key] for key in estimates.keys() - {"label", "code"}]
            assert np.isfinite(np.hstack([0, *numbers])).all()
