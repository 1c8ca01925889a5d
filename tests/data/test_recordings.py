"""Tests the examples and the scenes that are read from recordings."""

import json
import shutil

import numpy as np
import pytest

from radjax import InputError, config
from radjax.classification.limits import Limits
from radjax.data import recording_file
from radjax.data.dataset import SPLITS, Dataset
from radjax.data.recorded_scenes import RecordedScenes
from radjax.data.recording_paths import list_recording_paths
from radjax.data.sources import open_labelled_source
from radjax.data.unlabelled import load_unlabelled
from radjax.detection.detector import Detection
from radjax.dsp.box import Box

LENGTH = 8192
# The start, length, normalised frequency and label of each tone. The first two overlap in time.
TONES = ((1000, 2000, 0.1, "A"), (1500, 2000, 0.3, "B"), (5000, 3000, 0.2, None))


def write_recording(path, seed, *, is_real=False, tones=TONES, **fields):
    samples = np.random.default_rng(seed).normal(0, 0.2, 2 * LENGTH).view(complex)
    annotations = []
    for start, length, frequency, label in tones:
        samples[start : start + length] += np.exp(2j * np.pi * frequency * np.arange(length))
        annotation = {"sample_start": start, "sample_count": length, "label": label}
        annotation |= {"freq_lower_edge": frequency - 0.03, "freq_upper_edge": frequency + 0.03}
        annotations.append({f"core:{k}": v for k, v in annotation.items() if v is not None})
    path.parent.mkdir(exist_ok=True)
    stored = np.float32(samples.real) if is_real else np.complex64(samples)
    stored.tofile(path.with_suffix(".sigmf-data"))
    fields |= {"core:datatype": "rf32_le" if is_real else "cf32_le", "core:sample_rate": 1}
    metadata = {"global": fields, "annotations": annotations}
    path.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    return path.with_suffix(".sigmf-meta")


def build_dataset(name, path, **overrides):
    overrides = {f"data.{key}": value for key, value in overrides.items()}
    return Dataset.from_config(config.load(name, {"data.path": path} | overrides))


def measure_power_at(samples, frequency):
    return abs(np.mean(samples * np.exp(-2j * np.pi * frequency * np.arange(len(samples))))) ** 2


@pytest.mark.parametrize("is_real", [False, True])
def test_each_annotation_is_a_row_without_its_neighbour(tmp_path, is_real):
    file = open_labelled_source(write_recording(tmp_path / "a", 0, is_real=is_real))
    assert list(file.get_class_indices(("A", "B"))) == [0, 1, -1]
    baseband = file.read(np.array([0]))[0, : file.length[0]]
    assert len(baseband) < 200
    assert measure_power_at(baseband, 0) > 0.9 * np.mean(abs(baseband) ** 2)
    # A model that does not resample gets the signal at its recorded rate and frequency.
    restored = file.adapt_to_limits(Limits(1, 4096, "any"))
    samples = restored.read(np.array([0]))[0, : restored.length[0]]
    assert (len(samples), np.isrealobj(samples)) == (pytest.approx(2000, abs=15), is_real)
    assert measure_power_at(samples, 0.1) > 0.2 > 1000 * measure_power_at(samples, 0.3)


@pytest.mark.parametrize("name", ["own_data", "own_radio", "radioml"])
def test_rows_of_one_recording_or_source_stay_in_one_split(tmp_path, name):
    for index in range(12):
        source = {"radjax:source": f"capture {index % 3}"} if index < 6 else {}
        write_recording(tmp_path / f"{index:02}", index, **source)
    dataset = build_dataset(name, tmp_path, augment={})
    capture_of_row = np.repeat([0, 1, 2, 0, 1, 2, 3, 4, 5, 6, 7, 8], 3)
    captures = [set(capture_of_row[dataset.splits[split].row_index]) for split in SPLITS]
    assert sorted(capture for split in captures for capture in split) == list(range(9))
    assert set(capture_of_row[dataset.unlabelled.row_index]) == captures[0]
    batch = dataset.splits["test"].fetch(np.arange(2))
    assert 0 < batch.length.min() <= batch.signal.shape[1] <= dataset.limits.max_length


def test_directory_with_one_signal_per_file_is_a_data_set(tmp_path):
    for index in range(6):
        write_recording(tmp_path / str(index), index, tones=[(0, LENGTH, 0.0, "AB"[index % 2])])
    dataset = build_dataset("own_radio", tmp_path, augment={})
    assert dataset.classes == ("A", "B")
    assert [sorted(dataset.splits[name].label) for name in SPLITS] == [[0, 1]] * 3


def test_fingerprint_depends_on_content_but_not_location(tmp_path):
    for index in range(4):
        write_recording(tmp_path / "a" / str(index), index)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for name in ("own_data", "own_detector"):
        assert len({build_dataset(name, tmp_path / d).fingerprint for d in "ab"}) == 1
    write_recording(tmp_path / "b" / "0", 0, tones=TONES[:2])
    for name in ("own_data", "own_detector"):
        assert len({build_dataset(name, tmp_path / d).fingerprint for d in "ab"}) == 2


def test_unlabelled_recordings_are_detected_and_exclude_held_out_ones(tmp_path, monkeypatch):
    starts = (10_000, 30_000, 50_000)
    detections = [Detection(Box(start, 4000, 0.04, 0.08)) for start in starts]
    monkeypatch.setattr(recording_file, "load_shipped_detector", lambda: lambda _: detections)
    for index in range(4):
        write_recording(tmp_path / "labelled" / str(index), index, tones=TONES[:2])
    dataset = build_dataset("own_data", tmp_path / "labelled", augment={})
    shutil.copytree(tmp_path / "labelled", tmp_path / "other")
    (tmp_path / "other" / "notes.txt").write_text("not samples")
    samples = np.random.default_rng(9).normal(0, 0.1, 2**17).view(complex)
    for start in starts:
        samples[start : start + 4000] += np.exp(2j * np.pi * 1e-5 * np.arange(4000) ** 2)
    np.save(tmp_path / "other" / "capture.npy", samples)
    split, _ = load_unlabelled(dataset, {"unlabelled_path": str(tmp_path / "other")})
    assert len(split) == len(dataset.splits["train"]) + 3


def test_directory_lists_each_recording_once(tmp_path, caplog):
    write_recording(tmp_path / "day" / "a", 0)
    write_recording(tmp_path / "b", 0, **{"core:dataset": "b.cf32"})
    for name in ("b.cf32", "c.cu8", ".hidden.cu8", "README.md"):
        (tmp_path / name).write_bytes(b"1234")
    names = [path.name for path in list_recording_paths(tmp_path)]
    assert names == ["b.sigmf-meta", "c.cu8", "a.sigmf-meta"]
    assert "README.md" in caplog.text


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("own_data", 0, "holds no recordings"),
        ("own_data", 2, "three or more recordings of different sources"),
        ("own_detector", 2, "has 2 distinct annotated recordings"),
    ],
)
def test_too_few_recordings_are_refused(tmp_path, name, count, message):
    for index in range(count):
        write_recording(tmp_path / str(index), index)
    with pytest.raises(InputError, match=message):
        build_dataset(name, tmp_path)


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("seed", [None, 0])
def test_scene_boxes_contain_their_tones(tmp_path, is_real, seed):
    scenes = RecordedScenes(write_recording(tmp_path / "a", 0, is_real=is_real))
    split = scenes.build_split(np.arange(1), 1024 if is_real else 2048, seed)
    batch = split.fetch(np.arange(2 * len(split)))
    start, length, centre, weight = (
        batch.truth[f"box_{name}"] for name in ("start", "length", "centre", "weight")
    )
    for scene, box in zip(*np.nonzero(weight), strict=True):
        samples = batch.signal[scene, int(start[scene, box]) :][: int(length[scene, box])]
        assert measure_power_at(samples, centre[scene, box]) > 0.4
    assert weight.sum() >= len(batch.signal)
    assert np.array_equal(*np.split(batch.signal, 2)) == (seed is None)
    if seed is None:  # The windows cover every annotated sample once.
        assert length[: len(split)].sum() * (1 + is_real) == sum(tone[1] for tone in TONES)
