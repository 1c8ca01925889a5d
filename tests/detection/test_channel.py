import numpy as np
import pytest

from benchmarks.scenes import cis, generate_complex_noise
from radjax.analysis.estimation.power import measure_channel
from radjax.detection.detect import detect
from radjax.detection.segments import extract_annotations
from radjax.dsp.box import Box

n = np.arange(4000)
SWEEP, NEIGHBOUR = cis(0.1 * n + 5e-6 * n**2), cis(0.35 * np.arange(20_000))


def measure_power_fraction(samples, frequency):
    tone = cis(frequency * np.arange(len(samples)))
    return abs(np.vdot(tone, samples)) ** 2 / len(samples) / np.vdot(samples, samples).real


@pytest.mark.parametrize("real", [False, True])
def test_channel_excludes_neighbour_and_keeps_recorded_measurements(real):
    samples = generate_complex_noise(np.random.default_rng(0), 100_000)
    samples[20_000:40_000] += 30 * NEIGHBOUR
    samples[28_000:32_000] += 10**0.5 * SWEEP
    _, found = detect([2**0.5 * samples.real if real else samples])
    assert measure_power_fraction(samples[28_000:32_000], 0.35) > 0.4
    assert measure_power_fraction(found.channel.restore_rate(), 0.35) < 1e-4
    assert np.iscomplexobj(found.channel.restore_rate()) != real
    assert len(found.channel.samples) < found.box.length == pytest.approx(4000, abs=8)
    frequency, bandwidth, snr_db = measure_channel(found.channel)
    assert (frequency, bandwidth) == pytest.approx((0.12, 0.04), abs=0.002)
    assert snr_db == pytest.approx(10, abs=0.5)


def test_annotation_is_filtered_to_its_band():
    samples = (
        SWEEP + 3 * NEIGHBOUR[:4000] + 0.1 * generate_complex_noise(np.random.default_rng(0), 4000)
    )
    boxes = [Box(0, 4000, 0.12, 0.05), Box(0, 4000, 0.35, 0.02)]
    centres = [
        measure_channel(each.channel).frequency for each in extract_annotations([samples], boxes)
    ]
    assert centres == pytest.approx([0.12, 0.35], abs=0.002)


def test_an_annotation_that_its_signal_fills_has_the_snr_of_the_recording():
    samples = SWEEP + 0.1 * generate_complex_noise(np.random.default_rng(0), 4000)
    [found] = extract_annotations([samples], [Box(0, 4000, 0.12, 0.03)])
    snr_db = 10 * np.log10(np.mean(abs(SWEEP) ** 2) / 0.01)
    assert measure_channel(found.channel).snr_db == pytest.approx(snr_db, abs=1)
