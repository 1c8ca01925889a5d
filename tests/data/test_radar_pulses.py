from collections import Counter

import jax
import numpy as np
import pytest
from scipy import stats

from radjax import config, labels, registry
from radjax.signals.bands import BANDS


def build_dataset(name, overrides=None):
    return registry.datasets.build(**config.load(name, overrides).data.to_dict())


@pytest.fixture(scope="module")
def paper_dataset():
    return build_dataset("cnn_transformer")


@pytest.fixture(scope="module")
def render_examples(paper_dataset):
    render = jax.jit(paper_dataset.splits["test"].render)
    return lambda split, index: jax.device_get(render(paper_dataset.splits[split].fetch(index)))


def test_split_sizes_match_paper(paper_dataset):
    for name, expected_count in {"train": 400, "validation": 100, "test": 200}.items():
        split = paper_dataset.splits[name]
        counts = Counter(zip(split.label.tolist(), split.snr_db.tolist(), strict=True))
        assert counts == {
            (label, snr): expected_count for label in range(44) for snr in range(-14, 1, 2)
        }


def test_simulated_pulses_follow_paper_protocol(paper_dataset, render_examples):
    batch = render_examples("test", np.arange(352))
    assert np.array_equal(batch.label, paper_dataset.splits["test"].label[:352])
    assert batch.signal.dtype == np.float32
    assert 5000 <= batch.length.min() < 5500 < 29_500 < batch.length.max() <= 30_000
    assert np.array_equal(batch.signal != 0, np.arange(30_000) < batch.length[:, None])
    ratio = batch.truth["power_ratio"][batch.label >= 8]
    assert 1 / 3 <= ratio.min() < 0.35 < 0.98 < ratio.max() <= 1
    first_is_weak = batch.truth["power"][batch.label >= 8, 0] < 0.5
    assert 0.4 < first_is_weak.mean() < 0.6


def test_components_have_independent_timing_and_strongest_sets_snr():
    overrides = {
        "waveforms": ("SCF",),
        "snr_db": (20,),
        "length": (3000, 4000),
        "snr_of": "stronger",
    }
    data = build_dataset(
        "multi_component", {f"data.{key}": value for key, value in overrides.items()}
    )
    assert data.classes == ("SCF", "SCF+SCF", "SCF+SCF+SCF")
    split = data.splits["test"]
    batch = jax.device_get(jax.jit(split.render)(split.fetch(np.arange(12))))
    for x, length, label, *parameters in zip(
        *batch[:3],
        *(batch.truth[key] for key in ("centre", "onset", "lasts", "power")),
        strict=True,
    ):
        tones, onset, duration, power = (values[: label + 1] for values in parameters)
        assert duration.min() > 0.399 * length
        assert (onset + duration).max() <= length
        n = np.arange(length)[:, None]
        waves = np.exp(2j * np.pi * np.float64(tones) * n) * (onset <= n) * (n < onset + duration)
        fit, [residual], *_ = np.linalg.lstsq(np.hstack([waves.real, waves.imag]), x[:length])
        measured_power = (fit.reshape(2, -1) ** 2).sum(0) / 2 * duration / length
        assert measured_power / measured_power.sum() == pytest.approx(power, abs=0.02)
        assert 10 * np.log10(measured_power.max() * length / residual) == pytest.approx(20, abs=0.4)


def test_sweep_interpretations_have_documented_distributions():
    keys = jax.random.split(jax.random.key(0), 5000)
    centre, width = jax.vmap(BANDS["edges_first"]().draw_sweep_band)(keys)
    edges = np.sort(np.random.default_rng(0).uniform(0.05, 0.45, (20_000, 2)))
    low, high = edges[(np.ptp(edges, 1) > 0.005) & (np.ptp(edges, 1) < 0.25)].T
    assert stats.ks_2samp(width, high - low).pvalue > 0.01
    assert stats.ks_2samp(centre, (low + high) / 2).pvalue > 0.01
    settings = config.load("cnn_transformer", {"data.settings.SFM.whole": "true"}).data.settings
    periods = jax.vmap(registry.waveforms.build("SFM", **settings.SFM).draw_shape)(keys)["periods"]
    assert np.bincount(np.int32(periods)) / 5000 == pytest.approx([0, *[1 / 3] * 3], abs=0.03)
    assert not np.any(periods % 1)


def test_measured_snr_and_power_ratio_match_parameters(paper_dataset, render_examples):
    """Uses SCF+SCF, whose two tones a float64 least-squares fit separates from the noise."""
    split = paper_dataset.splits["test"]
    index = np.flatnonzero(split.label == paper_dataset.classes.index("SCF+SCF"))[:352]
    batch, powers, noise = render_examples("test", index), [], []
    for x, length, tones in zip(batch.signal, batch.length, batch.truth["centre"], strict=True):
        angles = 2 * np.pi * np.float64(tones) * np.arange(length)[:, None]
        fit, residual, *_ = np.linalg.lstsq(np.hstack([np.cos(angles), np.sin(angles)]), x[:length])
        powers.append((fit[:2] ** 2 + fit[2:] ** 2) / 2)
        noise.append(residual[0] / length)
    powers, snr_db = np.array(powers), split.snr_db[index]
    error = 10 * np.log10(powers.sum(1) / noise) - snr_db
    assert abs(error.mean()) < 0.05
    assert max(abs(error[snr_db == level].mean()) for level in (-6, -4, -2, 0)) < 0.1
    power_fractions = powers / powers.sum(1, keepdims=True)
    assert np.std((power_fractions - batch.truth["power"])[snr_db == 0]) < 0.015
    assert power_fractions[snr_db == 0] == pytest.approx(
        batch.truth["power"][snr_db == 0], abs=0.06
    )


def test_measured_snr_matches_label_for_all_classes(paper_dataset, render_examples):
    """Measures the noise floor above a normalised frequency of 0.46, where there is no signal."""
    split = paper_dataset.splits["test"]
    index = np.flatnonzero(split.snr_db == 0)[:352]
    batch = render_examples("test", index)
    power = abs(np.fft.rfft(np.float64(batch.signal))) ** 2
    frequency = np.fft.rfftfreq(30_000)
    floor = power[:, (frequency > 0.47) | (frequency < 0.03)].mean(1)
    assert abs(10 * np.log10(power.mean(1) / floor - 1).mean()) < 0.1


def test_splits_are_disjoint(render_examples):
    splits = [render_examples(name, np.arange(352)) for name in ("train", "validation", "test")]
    assert len({row[:16].tobytes() for batch in splits for row in batch.signal}) == 3 * 352


def test_examples_are_independent_of_batch_size_and_order(render_examples):
    large_batch = render_examples("test", np.arange(352))
    small_batch = render_examples("test", np.array([351, 7, 100]))
    assert np.array_equal(small_batch.length, large_batch.length[[351, 7, 100]])
    np.testing.assert_allclose(small_batch.signal, large_batch.signal[[351, 7, 100]], atol=1e-5)


def test_split_subset_is_balanced_over_classes_and_snrs(paper_dataset):
    split = paper_dataset.splits["test"]
    for max_count in (44, 100, 1000):
        indices = split.select_balanced_indices(max_count)
        assert len(set(indices)) == max_count
        assert np.ptp(np.bincount(split.label[indices], minlength=44)) <= 1
        assert np.ptp(np.unique(split.snr_db[indices], return_counts=True)[1]) <= 4


def test_additional_waveform_adds_its_pair_classes():
    waveforms = (*labels.PAPER_WAVEFORMS, "NLFM")
    classes = build_dataset("cnn_transformer", {"data.waveforms": waveforms}).classes
    assert len(classes) == 9 + 45
    assert "LFM+NLFM" in classes


def test_training_overrides_leave_test_split_unchanged(paper_dataset):
    splits = build_dataset("dual_component").splits
    assert splits["train"].varies_by_epoch
    assert np.isinf(splits["train"].snr_db).any()
    assert splits["test"].render.__self__.source.length_exponent == 0
    assert np.array_equal(splits["test"].snr_db, paper_dataset.splits["test"].snr_db)
    data_configs = [
        config.load(name).data.to_dict() for name in ("dual_component", "cnn_transformer")
    ]
    assert {k for k, v in data_configs[0].items() if v != data_configs[1].get(k)} == {
        "training",
        "endless",
    }
