import logging

import jax
import numpy as np
import pytest

import radjax
from radjax import config, registry

SMALL_OVERRIDES = {
    "model.filters": 8,
    "model.convolutions": 2,
    "train.steps": 2,
    "train.batch_size": 4,
}


def test_simulated_frames_have_unit_power_and_labelled_snr(caplog):
    levels = (-20.0, 0.0, 18.0, np.inf)
    with caplog.at_level(logging.INFO, "radjax"):
        logging.getLogger("radjax").propagate = True
        settings = config.load("ascldnn", {"data.snr_db": levels})
        dataset = registry.datasets.build(**settings.data.to_dict())
    assert "simulated" in caplog.text
    assert len(dataset.classes) == 11 and list(dataset.classes) == sorted(dataset.classes)

    simulator = dataset.splits["test"].render.__self__
    keys, kinds = jax.random.split(jax.random.key(0), 110), np.arange(110) % 11
    render_frames = jax.jit(
        jax.vmap(lambda *args: simulator.render_example(*args)[0], (0, 0, None))
    )
    clean = np.array(render_frames(keys, kinds, np.inf))
    np.testing.assert_allclose(np.mean(abs(clean) ** 2, 1), 1, rtol=1e-4)
    for snr_db in levels[:-1]:
        noise = render_frames(keys, kinds, snr_db) * np.sqrt(1 + 10 ** (-snr_db / 10)) - clean
        measured = -10 * np.log10(np.mean(abs(noise.reshape(10, 11, -1)) ** 2, (0, 2)))
        np.testing.assert_allclose(measured, snr_db, atol=0.4)


def test_frame_model_pools_scores_of_longer_recording(tmp_path):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(40, 2, 48)).astype(np.float32)
    np.savez(tmp_path / "mine.npz", signal=signal, label=["b", "a"] * 20)
    result = radjax.train(
        "ascldnn", tmp_path / "run", SMALL_OVERRIDES | {"data.path": tmp_path / "mine.npz"}
    )
    assert result.test["count"] == 12
    model = radjax.load(result.model)
    assert (model.classes, model.max_length) == (("a", "b"), 48)

    frames = signal[:4, 0] + 1j * signal[:4, 1]
    log_odds = np.log(model.scores(frames) + 1e-3) @ [1, -1]
    pooled = np.log(model.scores(frames.ravel())) @ [1, -1]
    assert pooled == pytest.approx(log_odds.sum() / 2, abs=1e-4)
    frames[0, -10:] = 0
    np.save(tmp_path / "rows.npy", frames)
    rows = radjax.classify(tmp_path / "rows.npy", model=model)
    assert [row.confidence for row in rows] == pytest.approx(model.scores(frames).max(1), abs=1e-5)
    with pytest.raises(radjax.InputError, match="needs 48 or more"):
        model.classify(frames[0, :47])


@pytest.mark.parametrize("is_random", [True, False])
def test_any_phase_rotates_file_frames_only_if_phase_is_random(is_random, tmp_path):
    rng = np.random.default_rng(0)
    bpsk = rng.choice([-1, 1], (200, 32)) * np.exp(2j * np.pi * is_random * rng.random((200, 1)))
    np.savez(tmp_path / "mine.npz", signal=bpsk, label=["a", "b"] * 100)
    settings = config.load("radioml", {"data.path": tmp_path / "mine.npz"})
    train = registry.datasets.build(**settings.data.to_dict()).splits["train"]
    first, second = jax.jit(train.render)(train.fetch(np.array([0, len(train)]))).signal
    np.testing.assert_allclose(second / first, second[0] / first[0], atol=1e-5)
    assert np.allclose(first, second, atol=1e-3) != is_random


@pytest.mark.parametrize("any_phase", [True, False])
def test_simulated_frames_are_rotated_and_report_symbol_clock(any_phase):
    overrides = {
        "data.any_phase": any_phase,
        "data.modulations": ("BPSK", "PAM4"),
        "data.settings": {name: {"rectangular_share": 1.0} for name in ("BPSK", "PAM4")},
        "data.channel": {},
        "data.snr_db": (np.inf,),
        "data.samples_per_symbol": (5.0, 12.0),
    }
    data = radjax.dataset("ascldnn", overrides, split="train")
    first, second = (next(data.batches(8, epoch=epoch)) for epoch in (0, 1))
    np.testing.assert_allclose(abs(second.signal), abs(first.signal), atol=1e-5)
    assert np.allclose(second.signal, first.signal, atol=1e-3) != any_phase

    # A rectangular symbol holds its value from half a symbol before its instant to half after.
    t = first.parameters["timing"][:, None] + np.outer(first.parameters["symbol_rate"], range(128))
    is_transition = abs(np.diff(first.signal)) > 0.1
    assert is_transition.any(1).all() and np.diff(np.round(t))[is_transition].all()


def test_train_reports_model_incompatible_with_frontend(tmp_path):
    with pytest.raises(radjax.InputError, match=r"'cnn_transformer' fails on the \(1, 128, 2\)"):
        radjax.train("ascldnn", tmp_path, {"model": {"name": "cnn_transformer"}})


def test_train_resumes_run_stored_without_model_sums(tmp_path):
    signal = np.random.default_rng(0).normal(size=(40, 256)).view(complex)
    np.savez(file := tmp_path / "mine.npz", signal=signal, label=["a", "b"] * 20)
    overrides, run = SMALL_OVERRIDES | {"data.path": file}, tmp_path / "run"
    legacy_config = config.load("ascldnn", overrides)
    del legacy_config.model["sums"]
    result = radjax.train(legacy_config, run)
    assert radjax.train("ascldnn", run, overrides) == result
    assert radjax.load(run).network.model.sums == 0
    with pytest.raises(radjax.InputError, match="another config"):
        radjax.train("ascldnn", run, overrides | {"model.sums": 8})
