"""Tests the subsets of a data set, and the sources of unlabelled examples."""

import numpy as np
import pytest

import radjax
from radjax import InputError, config, registry
from radjax.classification.batch import Batch
from radjax.classification.limits import Limits
from radjax.data.dataset import SPLITS, Dataset, Split, render_unchanged
from radjax.data.unlabelled import load_unlabelled

ROW_COUNT = 120
SIGNAL = np.random.default_rng(0).normal(size=(ROW_COUNT, 128)).view(complex)
LABEL = np.tile(["A", "B", "C"], ROW_COUNT // 3)
SNR_DB = np.repeat([-10, 0, 10, 20], ROW_COUNT // 4)


@pytest.fixture
def build_dataset(tmp_path):
    def build(overrides=None, **arrays):
        path = tmp_path / "frames.npz"
        np.savez(path, **{"signal": SIGNAL, "label": LABEL, "snr_db": SNR_DB} | arrays)
        return Dataset.from_config(config.load("ascldnn", {"data.path": path} | (overrides or {})))

    return build


def find_source_rows(split, epoch=0):
    """Returns the row of `SIGNAL` that each example of `split` holds."""
    batch = split.render(split.fetch(np.arange(len(split)) + epoch * len(split)))
    return abs(np.asarray(batch.signal) @ SIGNAL.conj().T).argmax(1)


def test_class_and_snr_subsets_keep_each_example_in_its_split(build_dataset):
    whole = build_dataset()
    subset = build_dataset({"data.classes": "c,A", "data.snr_range_db": "0,10"})
    assert subset.classes == ("A", "C")
    for name in SPLITS:
        rows, split = whole.splits[name].row_index, subset.splits[name]
        rows = rows[np.isin(SNR_DB[rows], (0, 10))]
        expected = rows[LABEL[rows] != "B"]
        assert list(find_source_rows(split)) == list(split.row_index) == list(expected)
        rendered = split.render(split.fetch(np.arange(len(split)))).label
        assert list(rendered) == list(split.label) == list(LABEL[expected] == "C")
    scored = subset.get_scored_split("test")
    assert list(scored.row_index) == list(rows)
    assert list(scored.label == 2) == list(LABEL[rows] == "B")


def test_examples_per_class_are_nested_and_come_from_the_training_split(build_dataset):
    whole = build_dataset()
    two, five = (build_dataset({"data.examples_per_class": count}) for count in (2, 5))
    rows = find_source_rows(five.splits["train"])
    assert sorted(LABEL[rows]) == list("AAAAABBBBBCCCCC")
    assert set(two.splits["train"].row_index) < set(rows) < set(whole.splits["train"].row_index)
    assert list(five.unlabelled.row_index) == list(whole.splits["train"].row_index)
    assert list(five.splits["test"].row_index) == list(whole.splits["test"].row_index)


def test_examples_per_class_stops_an_endless_simulator(tiny_config):
    overrides = {"data.endless": True, "data.examples_per_class": 1, "data.pairs": False}
    overrides |= {"data.snr_db": (10,)}
    split = Dataset.from_config(config.load(tiny_config, overrides)).splits["train"]
    assert (len(split), split.varies_by_epoch) == (2, False)


def test_registered_data_set_keeps_its_argument_named_classes(isolated_registries):
    @registry.datasets.register("mine")
    def build_custom_dataset(classes):
        def fetch(index):
            return Batch(SIGNAL[index], np.full(len(index), 64), index % 2, {})

        split = Split(np.arange(8) % 2, np.zeros(8), fetch, render_unchanged, True)
        return Dataset(classes, Limits(64, 64, "iq"), dict.fromkeys(SPLITS, split))

    data = {"name": "mine", "classes": ("Y", "X"), "examples_per_class": 3}
    split = radjax.dataset("ascldnn", {"data": data}, split="train")
    assert (split.classes, len(split), split.split.varies_by_epoch) == (("Y", "X"), 6, False)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.classes": "A,D"}, "names D, which the data lacks; choose among A, B, C"),
        ({"data.classes": "A"}, "two or more classes"),
        ({"data.snr_range_db": "5"}, "must be LOW,HIGH"),
        ({"data.snr_range_db": "30,40"}, "whose SNRs are -10 to 20 dB"),
        ({"data.examples_per_class": 0}, "1 or more"),
        ({"data.examples_per_class": 30}, "the training split has 25 of A"),
    ],
)
def test_invalid_protocol_is_refused(build_dataset, overrides, message):
    with pytest.raises(InputError, match=message):
        build_dataset(overrides)


def test_label_minus_one_is_unlabelled_and_never_shares_a_held_out_group(build_dataset):
    group = np.arange(ROW_COUNT) // 2
    label = np.where((np.arange(ROW_COUNT) % 2 == 0) & (group < 40), group % 2, -1)
    dataset = build_dataset(label=label, group=group)
    assert dataset.classes == ("0", "1")
    labelled_rows = np.concatenate([split.row_index for split in dataset.splits.values()])
    assert sorted(labelled_rows) == list(np.flatnonzero(label >= 0))
    held_out_groups = np.concatenate([group[dataset.splits[n].row_index] for n in SPLITS[1:]])
    expected = np.flatnonzero((label < 0) & ~np.isin(group, held_out_groups))
    assert list(find_source_rows(dataset.unlabelled)) == list(expected)
    # A run of an earlier release keeps its classes.
    assert build_dataset({"data.split_version": 1}, label=label).classes == ("-1", "0", "1")


def test_unlabelled_file_loses_its_copies_of_held_out_rows(build_dataset, tmp_path):
    dataset, path = build_dataset(), tmp_path / "other.npz"
    np.savez(path, signal=3j * SIGNAL[::-1])
    split, _ = load_unlabelled(dataset, {"unlabelled_path": str(path)})
    assert sorted(find_source_rows(split)) == list(dataset.splits["train"].row_index)
    with pytest.raises(InputError, match=r"the same as data\.path"):
        load_unlabelled(dataset, {"unlabelled_path": str(tmp_path / "frames.npz")})
    np.savez(path, signal=np.tile(SIGNAL, 2)[:, ::-1])
    with pytest.raises(InputError, match="this model's frames have 64"):
        load_unlabelled(dataset, {"unlabelled_path": str(path)})
