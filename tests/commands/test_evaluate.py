"""Tests which rows `evaluate` scores, and what a run stores about its training file."""

import shutil

import numpy as np
import pytest

import radjax
from radjax import InputError

ROW_COUNT = 40
OVERRIDES = {"model.filters": 8, "model.convolutions": 2, "train.steps": 2, "train.batch_size": 4}


def make_arrays(seed):
    """Returns a labelled file's arrays, in which `snr_db` is the row index."""
    signal = np.random.default_rng(seed).normal(size=(ROW_COUNT, 2, 48)).astype(np.float32)
    return {"signal": signal, "label": ["b", "a"] * 20, "snr_db": np.arange(ROW_COUNT)}


def get_scored_rows(model, *data, **options):
    return [int(snr_db) for snr_db in radjax.evaluate(model, *data, **options)["by_snr"]]


@pytest.fixture(scope="module")
def training_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "frames.npz"
    np.savez(path, **make_arrays(0))
    return path


@pytest.fixture(scope="module")
def run(training_file, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    radjax.train("ascldnn", workdir, OVERRIDES | {"data.path": training_file})
    return workdir


@pytest.fixture(scope="module")
def model(run):
    return radjax.load(run)


@pytest.fixture(scope="module")
def expected_test_rows(run):
    return np.load(run / "predictions.npz")["snr_db"].tolist()


def test_predictions_contain_row_indices(run, expected_test_rows):
    assert len(expected_test_rows) == 12
    assert np.load(run / "predictions.npz")["row_index"].tolist() == expected_test_rows


def test_training_data_defaults_to_its_test_split(model, training_file, expected_test_rows):
    assert get_scored_rows(model, training_file) == expected_test_rows
    assert get_scored_rows(model, make_arrays(0), split="test") == expected_test_rows


def test_split_selects_rows_of_training_file(model, training_file, expected_test_rows):
    train, validation, all_rows = (
        get_scored_rows(model, training_file, split=name) for name in ("train", "validation", "all")
    )
    assert sorted(train + validation + expected_test_rows) == all_rows == [*range(ROW_COUNT)]


def test_split_selects_rows_of_split_array(model):
    arrays = make_arrays(1) | {"split": ["test"] * 4 + ["train"] * 36}
    assert get_scored_rows(model, arrays) == [*range(4)]
    assert get_scored_rows(model, arrays, split="train") == [*range(4, ROW_COUNT)]
    with pytest.raises(InputError, match="has only train, test"):
        radjax.evaluate(model, arrays, split="validation")


def test_split_raises_when_data_has_no_such_split(model, training_file):
    assert get_scored_rows(model, make_arrays(1)) == [*range(ROW_COUNT)]
    with pytest.raises(InputError, match="--split=test cannot select rows"):
        radjax.evaluate(model, make_arrays(1), split="test")
    train = radjax.dataset("ascldnn", {"data.path": training_file}, split="train")
    with pytest.raises(InputError, match="cannot select from a train split"):
        radjax.evaluate(model, train, split="test")


def test_saved_model_contains_no_absolute_path(
    run, model, training_file, expected_test_rows, tmp_path
):
    model.save(tmp_path / "saved")
    shutil.copytree(run / "model", tmp_path / "model")
    for directory in tmp_path.iterdir():
        assert training_file.parent.name not in (directory / "model.json").read_text()
        with pytest.raises(InputError, match=r"training data frames\.npz was not found"):
            radjax.evaluate(directory)
    assert get_scored_rows(run) == expected_test_rows
    assert get_scored_rows(tmp_path / "model", training_file) == expected_test_rows
