import jax
import numpy as np
import pytest

import radjax
from radjax import InputError
from radjax.data import order

FRAME_OVERRIDES = {"data.modulations": ("BPSK", "QPSK"), "data.snr_db": (60,), "data.length": 16}


@pytest.fixture(scope="module")
def data(tiny_config):
    clean = {"data.snr_db": (80, 90), "data.waveforms": ("LFM", "BPSK"), "data.iq_share": 1.0}
    return radjax.dataset(tiny_config, clean | {"data.endless": True}, split="train")


def test_indexed_split_returns_same_example_for_every_index_type(data):
    examples = data[:40]
    assert (len(data), len(examples), examples.classes) == (1000, 40, data.classes)
    assert np.array_equal(data[[39, 3]].signal, examples.signal[[39, 3]])
    assert np.array_equal(data[3 - len(data)].signal, examples.signal[3])
    assert (data[7].label, data[7].snr_db) == (examples.label[7], examples.snr_db[7])
    assert data[5:5].signal.shape == (0, 256)
    assert jax.jit(lambda batch: batch.length.sum())(examples) == examples.length.sum()
    with pytest.raises(IndexError):
        data[1000]


def test_batches_match_training_order(data):
    batches = list(data.batches(400, seed=3, epoch=1))
    assert [len(batch) for batch in batches] == [400, 400, 200]
    training_indices = order.get_step_indices(data.split, 3, np.array([5]), 200)[0]
    assert np.array_equal(
        next(data.iterate_blocks(training_indices)).signal[:9], batches[0].signal[:9]
    )
    assert np.array_equal(next(data.batches(9)).signal, data[:9].signal)


def test_parameters_match_rendered_samples(data):
    examples = data[:20]
    names, parameters = np.array(data.classes)[examples.label], examples.parameters
    assert {"LFM", "BPSK"} <= set(names)
    for i in np.flatnonzero(names == "LFM"):
        x = examples.signal[i, : examples.length[i]]
        frequency = np.angle(x[1:] * x[:-1].conj()) / (2 * np.pi)
        sweep = np.polyfit(np.arange(len(frequency)) / len(x), frequency, 1)[0]
        assert sweep == pytest.approx(
            parameters["direction"][i, 0] * parameters["bandwidth"][i, 0], abs=1e-3
        )
        assert np.isnan([parameters["chips"][i, 0], parameters["centre"][i, 1]]).all()
    for i in np.flatnonzero(names == "BPSK"):
        chips = int(parameters["chips"][i, 0])
        n = ((np.arange(chips) + 0.5) * examples.length[i] / chips).astype(int)
        cycles = parameters["centre"][i, 0] * n + parameters["phases"][i, 0, :chips]
        derotated = examples.signal[i, n] * np.exp(
            -2j * np.pi * (cycles + parameters["start_phase"][i, 0])
        )
        assert derotated == pytest.approx(1, abs=1e-2)


def test_evaluate_gives_same_metrics_for_arrays_and_split(tiny_run, tiny_config):
    model, test = radjax.load(tiny_run), radjax.dataset(tiny_config)
    expected = radjax.evaluate(tiny_run)
    assert radjax.evaluate(model, test) == expected
    in_memory = radjax.evaluate(model, test[::-1])
    assert (in_memory["by_class"], in_memory["by_snr"]) == (
        expected["by_class"],
        expected["by_snr"],
    )
    assert in_memory["loss"] == pytest.approx(expected["loss"], rel=1e-4)


def test_augmentation_applies_to_simulated_frames():
    noisy = {"data.augment.extra_noise.share": 1, "data.augment.extra_noise.snr_db": (10, 10)}
    plain, noisy_signal = (
        next(
            radjax.dataset("ascldnn", FRAME_OVERRIDES | overrides, split="train").batches(
                64, epoch=1
            )
        ).signal
        for overrides in ({}, noisy)
    )
    # The frames are the same in each epoch, and have 10 / 11 of the power after noise is added.
    squared_correlation = (
        abs(np.vdot(plain, noisy_signal)) ** 2 / np.vdot(plain, plain) / noisy_signal.size
    )
    assert squared_correlation.real == pytest.approx(10 / 11, abs=0.06)
    assert not np.allclose(plain, noisy_signal, atol=0.1)


def test_dataset_rejects_settings_without_effect(tmp_path):
    np.savez(tmp_path / "frames.npz", signal=np.ones((20, 16), np.complex64), label=[0, 1] * 10)
    file = {"data.path": tmp_path / "frames.npz"}
    assert len(radjax.dataset("ascldnn", file)) == 6
    with pytest.raises(InputError, match=r"data\.snr_db has no effect with data"):
        radjax.dataset("ascldnn", file | {"data.snr_db": (0,)})
    with pytest.raises(InputError, match=r"data\.test_share has no effect without"):
        radjax.dataset("ascldnn", {"data.test_share": 0.1})
    with pytest.raises(InputError, match="acts on the training split alone"):
        radjax.evaluate("comms", overrides={"data.augment.tilt.share": 1.0})
    with pytest.raises(InputError, match="unknown waveform 'Frank'; see"):
        radjax.dataset("quick", {"data.settings": {"Frank": {"orders": (4,)}}})
