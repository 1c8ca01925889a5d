import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

import radjax
import radjax.tfds
from radjax import InputError
from radjax.data.labelled import build_labelled_dataset

SPLIT_SETTINGS = {"seed": 0, "validation_share": 0.07, "test_share": 0.3}


@pytest.fixture(autouse=True)
def blocked_network(monkeypatch):
    for owner, name in ((socket.socket, "connect"), (socket, "getaddrinfo")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("the network was used"))


def build_frame_dataset(path, **overrides):
    return build_labelled_dataset(
        path=str(path), **SPLIT_SETTINGS | overrides, max_length=None, augment={}
    )


def write_radioml(path, seed=0):
    rng = np.random.default_rng(seed)
    keys = [(name, snr) for name in ("BPSK", "8PSK") for snr in (0, 10)]
    frames_by_key = {key: np.float32(rng.normal(size=(25, 2, 16))) for key in keys}
    path.write_bytes(pickle.dumps(frames_by_key))
    return frames_by_key


def prepare_data_source(directory, name, **settings):
    return tfds.data_source(name, data_dir=directory / "tfds", builder_kwargs=settings)


def list_sorted_examples(split):
    batch = split.fetch(np.arange(len(split)))
    return sorted(zip(map(bytes, batch.signal), batch.label, split.snr_db, strict=True))


def test_radioml_builder_preserves_frames_and_splits(tmp_path):
    path = tmp_path / "a.pkl"
    frames_by_key = write_radioml(path)
    sources = prepare_data_source(tmp_path, "radjax_radioml", path=path)
    names = sources["test"].dataset_info.features["label"].names
    # A data loader passes the source to its workers by pickling it.
    for record in pickle.loads(pickle.dumps(sources["test"])):
        frames = frames_by_key[names[record["label"]], record["snr_db"]]
        assert (frames == record["signal"]).all((1, 2)).sum() == 1
    original, prepared = build_frame_dataset(path), build_frame_dataset(tmp_path / "tfds", seed=5)
    assert (prepared.classes, prepared.limits) == (original.classes, original.limits)
    for name, split in original.splits.items():
        assert list_sorted_examples(prepared.splits[name]) == list_sorted_examples(split)

    write_radioml(path, seed=1)
    changed = prepare_data_source(tmp_path, "radjax_radioml", path=path)
    assert not np.array_equal(changed["test"][0]["signal"], sources["test"][0]["signal"])
    with pytest.raises(InputError, match="holds 2 data sets"):
        build_frame_dataset(tmp_path / "tfds")


def test_pulses_builder_gives_same_metrics_as_simulator(tiny_config, tiny_run, tmp_path):
    prepare_data_source(tmp_path, "radjax_pulses", recipe=tiny_config, count=80)
    prepared, simulated = radjax.evaluate(tiny_run, tmp_path / "tfds"), radjax.evaluate(tiny_run)
    for key in ("count", "by_snr", "by_class"):
        assert prepared[key] == simulated[key]


def test_frames_builder_has_radioml_classes_and_iq_shape(tmp_path):
    info = tfds.builder("radjax_frames", data_dir=tmp_path).info
    assert (info.features["label"].num_classes, info.features["signal"].shape) == (11, (2, 128))


def prepare_third_party_dataset(directory, sizes):
    """Prepares a TFDS data set without radjax's builders, and returns its directory."""

    class ThirdPartyBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            signal = tfds.features.Tensor(shape=(16, 2), dtype=np.float32)
            features = tfds.features.FeaturesDict({"signal": signal, "label": tfds.features.Text()})
            return tfds.core.DatasetInfo(builder=self, features=features)

        def _split_generators(self, dl_manager):
            return {name: self._generate_examples(size) for name, size in sizes.items()}

        def _generate_examples(self, size):
            for i in range(size):
                yield i, {"signal": np.full((16, 2), size + i, np.float32), "label": "ab"[i % 2]}

    builder = ThirdPartyBuilder(data_dir=directory, file_format="array_record")
    builder.download_and_prepare()
    return builder.data_path


@pytest.mark.parametrize("sizes", [{"train": 140, "test": 60}, {"full": 200}])
def test_tfds_directory_draws_missing_splits_from_training_rows(tmp_path, sizes):
    dataset = build_frame_dataset(prepare_third_party_dataset(tmp_path, sizes))
    assert [len(split) for split in dataset.splits.values()] == [126, 14, 60]
    assert dataset.classes == ("a", "b")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("features.json", "tensorflow_datasets.core.features.text_feature", "this", "code"),
        ("dataset_info.json", '"array_record"', '"tfrecord"', "needs TensorFlow"),
    ],
)
def test_tfds_directory_is_rejected_if_it_needs_other_code(tmp_path, name, old, new, message):
    path = prepare_third_party_dataset(tmp_path, {"train": 20}) / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        build_frame_dataset(tmp_path)


def test_evaluate_does_not_import_tfds():
    code = "import sys, radjax.commands.evaluate; sys.exit('tensorflow_datasets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
