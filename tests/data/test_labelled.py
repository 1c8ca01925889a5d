from pathlib import Path

import h5py
import jax
import numpy as np
import pytest

import radjax
from radjax import InputError, config, labels, registry
from radjax.classification.limits import Limits
from radjax.data.labelled import build_file_split, build_labelled_dataset
from radjax.data.labelled_file import LabelledFile
from radjax.data.stratify import split_stratified
from radjax.dsp.scale import scale_to_unit_peak

FIXTURES = Path(__file__).parents[1] / "fixtures" / "data"


def build_dataset(path, **overrides):
    data = config.load("own_data", {"data.path": path}).data.to_dict()
    return registry.datasets.build(**data | overrides)


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(40, 64)) + 1j * rng.normal(size=(40, 64))
    return {"signal": np.complex64(signal), "label": np.array(["b", "A "] * 20)}


def test_labelled_file_gives_same_examples_for_every_layout(columns, tmp_path):
    x, label = columns["signal"], columns["label"]
    np.savez(tmp_path / "complex.npz", **columns)
    np.savez(tmp_path / "planes.npz", signal=np.stack([x.real, x.imag], 1), label=label)
    with h5py.File(tmp_path / "pairs.h5", "w") as file:
        file["signal"], file["label"] = np.stack([x.real, x.imag], 2), label.astype("S")[:, None]
    datasets = [build_dataset(path) for path in sorted(tmp_path.iterdir())]
    batches = [dataset.splits["test"].fetch(np.arange(6)) for dataset in datasets]
    for dataset, batch in zip(datasets, batches, strict=True):
        assert dataset.classes == ("A", "b")
        assert np.array_equal(batch.signal, batches[0].signal)


def test_split_stratified_preserves_class_and_snr_distribution():
    label, snr_db = np.repeat([0, 1], [200, 100]), np.tile(np.arange(5.0), 60)
    splits = split_stratified(label, snr_db, np.arange(300), (0.1, 0.2), seed=3)
    assert sorted(np.hstack(splits)) == list(range(300))
    for rows, fraction in zip(splits, (0.7, 0.1, 0.2), strict=True):
        counts = np.bincount(np.int32(5 * label[rows] + snr_db[rows]))
        assert counts == pytest.approx(np.repeat([40, 20], 5) * fraction)


@pytest.mark.parametrize("seed", range(5))
def test_split_stratified_keeps_groups_together(seed):
    group = np.random.default_rng(seed).integers(30, size=300)
    splits = split_stratified(group % 3, np.full(300, np.nan), group, (0.15, 0.15), seed)
    assert sum(len(set(group[rows])) for rows in splits) == 30
    assert all(set(group[rows] % 3) == {0, 1, 2} for rows in splits)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"label": np.array(["a"] * 39)}, "there are 40 pulses"),
        ({"label": np.array(["a"] * 40)}, "two or more classes"),
        ({"label": np.array(["a", "b+"] * 20)}, "incomplete"),
        ({"length": np.full(40, 65)}, "from 1 to 64"),
        ({"group": np.zeros(40)}, "too small to split"),
        ({"signal": np.where(np.arange(40)[:, None] == 7, np.nan, np.ones(64))}, "row 7 of .* NaN"),
    ],
)
def test_dataset_reports_cause_for_invalid_file(columns, tmp_path, overrides, message):
    np.savez(tmp_path / "bad.npz", **columns | overrides)
    with pytest.raises(InputError, match=message):
        build_dataset(tmp_path / "bad.npz")


@pytest.mark.parametrize("name", ["pulses.npz", "pulses.h5"])
def test_generated_file_gives_same_metrics_as_simulated_split(
    tiny_run, tiny_config, tmp_path, name
):
    assert radjax.generate(tiny_config, tmp_path / name) == 80
    from_file, simulated = radjax.evaluate(tiny_run, tmp_path / name), radjax.evaluate(tiny_run)
    for key in ("count", "accuracy", "by_snr", "by_class"):
        assert from_file[key] == simulated[key]
    with pytest.raises(InputError, match="already exists"):
        radjax.generate(tiny_config, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_generate_balances_count_larger_than_split(tiny_config, tmp_path):
    radjax.generate(tiny_config, tmp_path / "many.npz", count=200)
    file = np.load(tmp_path / "many.npz")
    assert file["radjax_format"] == 1
    strata = np.char.add(file["label"], file["snr_db"].astype(str))
    assert set(np.unique(strata, return_counts=True)[1]) == {20}
    assert len(np.unique(file["signal"], axis=0)) == 200
    assert np.array_equal(file["length"], (file["signal"] != 0).sum(1))


def build_frame_dataset(path, augment=None):
    fractions = {"validation_share": 0.07, "test_share": 0.3}
    return build_labelled_dataset(
        path=str(path), seed=0, **fractions, max_length=None, augment=augment or {}
    )


def test_batched_preprocessing_matches_per_row_preprocessing(tmp_path):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(60, 300)) + 1j * rng.normal(size=(60, 300))
    signal[::3].imag, signal[::4, :11], signal[::5, 90:], signal[1, :3] = 0, 0, 0, 0
    length = rng.integers(50, 301, size=60)
    np.savez(tmp_path / "a.npz", signal=signal, label=["a"] * 60, length=length)
    limits, rows = Limits(32, 128, "any", shortens=True), np.arange(60)
    batch = build_file_split(LabelledFile(tmp_path / "a.npz"), ["a"], limits, 128, rows).fetch(rows)
    for i in rows:
        [expected] = limits.prepare_segments(scale_to_unit_peak(signal[i, : length[i]]), "a pulse")
        assert batch.length[i] == len(expected)
        assert batch.signal[i] == pytest.approx(
            np.pad(expected, (0, 128 - len(expected))), abs=1e-6
        )


def test_frame_dataset_keeps_zeros_as_samples(columns, tmp_path):
    signal = columns["signal"]
    signal[0, -1], signal[1].imag, signal[2, :20], signal[3] = 0, 0, 0, 0
    np.savez(tmp_path / "a.npz", **columns)
    dataset, rows = build_frame_dataset(tmp_path / "a.npz"), np.arange(4)
    assert dataset.limits == Limits(64, 64, "iq", shortens=False, pools=True)
    file = LabelledFile(tmp_path / "a.npz")
    batch = build_file_split(file, dataset.classes, dataset.limits, 64, rows).fetch(rows)
    assert list(batch.length) == [64] * 4
    assert batch.signal * np.abs(signal[:4]).max(1)[:, None] == pytest.approx(signal[:4], abs=1e-6)


def test_augmentation_keeps_real_frames_real(columns, tmp_path):
    np.savez(tmp_path / "a.npz", **columns | {"signal": columns["signal"].real})
    train = build_frame_dataset(tmp_path / "a.npz", {"tilt": {}}).splits["train"]
    assert jax.eval_shape(train.render, train.fetch(np.arange(2))).signal.dtype == np.float32


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (Limits(32, 32, "iq", pools=True), "64 samples, but this model's frames have 32"),
        (Limits(128, 128, "iq", pools=True), "needs 128 or more"),
        (Limits(64, 64, "real", pools=True), "trained on real"),
    ],
)
def test_fetch_rejects_frames_outside_limits(columns, tmp_path, limits, message):
    np.savez(tmp_path / "a.npz", **columns)
    file, rows = LabelledFile(tmp_path / "a.npz"), np.arange(4)
    with pytest.raises(InputError, match=message):
        build_file_split(file, ["a", "b"], limits, limits.max_length, rows).fetch(rows)


def test_fingerprint_and_split_match_stored_runs(tmp_path):
    signal = np.arange(1.0, 1 + 20 * 40).reshape(20, 40)
    np.savez(tmp_path / "a.npz", signal=signal, label=["a", "b"] * 10, snr_db=np.arange(20))
    dataset = build_dataset(tmp_path / "a.npz", split_by="rows", split_version=1)
    assert (dataset.fingerprint, list(dataset.splits["test"].snr_db)) == (
        "d5868c73",
        [3, 4, 13, 14],
    )


def test_labels_merge_only_exact_synonyms():
    classes = ("PAM4", "QAM16", "8PSK", "64QAM", "QAM64")
    assert labels.find_class_indices(classes, ["4pam", "16QAM", "PSK8", "64QAM", "QAM64"]) == [
        0,
        1,
        2,
        3,
        4,
    ]
    with pytest.raises(InputError, match="4ASK"):  # 4ASK has a carrier, and PAM4 does not.
        labels.find_class_indices(classes, ["4ASK"])


@pytest.mark.parametrize("name", ["format_1.npz", "format_1.h5"])
def test_labelled_file_loads_format_1(name):
    file = LabelledFile(FIXTURES / name)
    tones = np.exp(2j * np.pi * np.outer([1, 2, 3], np.arange(8)) / 16)
    tones[2, 6:] = 0
    assert file.read(np.arange(3)) == pytest.approx(tones, abs=1e-6)
    assert (list(file.label), list(file.snr_db)) == (["SCF", "LFM", "SCF+LFM"], [-4, 0, 10])


def test_labelled_file_rejects_newer_format(tmp_path):
    np.savez(tmp_path / "a.npz", radjax_format=2, renamed=np.ones((4, 64)))
    with pytest.raises(InputError, match="labelled file format 2, but this radjax reads up to 1"):
        LabelledFile(tmp_path / "a.npz")


def test_evaluate_returns_confusion_matrix_at_one_snr(tiny_run):
    metrics = radjax.evaluate(tiny_run, confusion_snr=10)
    rows = metrics["confusion"]
    assert [sum(row.values()) for row in rows.values()] == [8] * 5
    assert sum(rows[name][name] for name in rows) / 40 == metrics["by_snr"]["10"]
