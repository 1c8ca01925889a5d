"""Splits of a labelled file: duplicates, overlapping windows, given splits and stored runs."""

import itertools
import json
import zlib

import numpy as np
import pytest
from ml_collections import ConfigDict

import radjax
from radjax import InputError, config
from radjax.data import near_duplicates
from radjax.data.dataset import SPLITS, Dataset
from radjax.data.labelled import split_rows
from radjax.data.labelled_file import LabelledFile
from radjax.data.shared_samples import find_overlapping_pairs
from radjax.training import run_folder


def make_windows(starts, width=128, real=False):
    """Returns a file of windows of one recording, each with a random gain, rounded to float16."""
    rng = np.random.default_rng(0)
    stream = rng.normal(size=(starts.max() + width, 2)) * [1, not real]
    rows = stream[starts[:, None] + np.arange(width)] * rng.uniform(0.1, 9, (len(starts), 1, 1))
    rows = rows.astype(np.float16)
    label = np.where(starts < np.median(starts), "A", "B")
    return LabelledFile({"signal": rows[..., 0] if real else rows, "label": label})


def count_overlaps(rows_by_split, starts, min_overlap):
    split_pairs = itertools.combinations(rows_by_split.values(), 2)
    return sum(
        (abs(starts[a][:, None] - starts[b]) <= 128 - min_overlap).sum() for a, b in split_pairs
    )


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("hop", [8, 32, 64])
def test_sliding_windows_are_split_without_a_leak(hop, real):
    starts = np.random.default_rng(1).permutation(800) * hop
    file = make_windows(starts, real=real)
    rows_by_split = split_rows(file, ("A", "B"), 0, 0.15, 0.15, "samples")
    assert count_overlaps(rows_by_split, starts, 38) == 0
    assert len(rows_by_split["test"]) == pytest.approx(120, abs=45)
    assert len(rows_by_split["train"]) > (250 if hop == 8 else 480)
    assert count_overlaps(split_rows(file, ("A", "B"), 0, 0.15, 0.15, "rows"), starts, 38) > 100


def test_split_rows_keeps_all_copies_in_one_split():
    starts = np.arange(100).repeat(3) * 200
    rows_by_split = split_rows(make_windows(starts), ("A", "B"), 0, 0.15, 0.15, "samples")
    assert (count_overlaps(rows_by_split, starts, 1), sum(map(len, rows_by_split.values()))) == (
        0,
        300,
    )


def test_split_rows_rejects_class_of_identical_rows():
    starts = np.r_[np.zeros(60, int), np.arange(1, 61) * 200]
    with pytest.raises(InputError, match="split_by=rows"):
        split_rows(make_windows(starts), ("A", "B"), 0, 0.15, 0.15, "samples")


def test_split_rows_splits_independent_rows_at_random():
    file = make_windows(np.arange(200) * 128)
    assert not len(find_overlapping_pairs(file, np.arange(200)))
    by_samples, by_rows = (
        split_rows(file, ("A", "B"), 0, 0.15, 0.15, by) for by in ("samples", "rows")
    )
    assert all(np.array_equal(by_samples[name], by_rows[name]) for name in by_rows)


def draw_noise(rng, row_count, width=128):
    """Returns complex Gaussian rows of unit power."""
    return rng.normal(scale=0.5**0.5, size=(row_count, 2 * width)).view(complex)


def distort_rows(rng, signal, noise_db):
    """Adds noise to rows of unit power, and applies a random complex gain to each."""
    noisy = signal + 10 ** (noise_db / 20) * draw_noise(rng, *signal.shape)
    return noisy * draw_noise(rng, len(signal), 1)


def split_signal(signal, label, **arrays):
    file = LabelledFile({"signal": signal, "label": label, **arrays})
    return split_rows(file, ("0", "1"), 0, 0.15, 0.15, "samples")


def count_leaked_sources(rows_by_split, source):
    return sum(len(set(source[rows])) for rows in rows_by_split.values()) - len(set(source))


@pytest.mark.parametrize(
    ("noise_db", "copy_count", "source_count", "is_real"),
    [
        (-np.inf, 4, 200, False),
        (-40, 4, 200, False),
        (-40, 100, 20, False),
        (-20, 4, 200, False),
        (-40, 4, 200, True),
    ],
)
def test_near_duplicates_stay_in_one_split(noise_db, copy_count, source_count, is_real):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.arange(source_count).repeat(copy_count))
    signal = draw_noise(rng, source_count)[source]
    if is_real:
        signal = signal.real + 10 ** (noise_db / 20) * draw_noise(rng, len(source)).real
        signal *= rng.normal(size=(len(source), 1))
    else:
        signal = distort_rows(rng, signal, noise_db)
    rows_by_split = split_signal(signal, source % 2)
    assert count_leaked_sources(rows_by_split, source) == 0
    assert sum(map(len, rows_by_split.values())) == len(source)
    assert len(rows_by_split["test"]) / len(source) == pytest.approx(0.15, abs=0.051)


def test_near_duplicates_merge_the_groups_of_a_file():
    rng, source = np.random.default_rng(0), np.tile(np.arange(120), 2)
    signal, group = distort_rows(rng, draw_noise(rng, 120)[source], -20), np.arange(240) // 3
    rows_by_split = split_signal(signal, source // 60, group=group)
    assert (
        count_leaked_sources(rows_by_split, source)
        == count_leaked_sources(rows_by_split, group)
        == 0
    )


@pytest.mark.parametrize("copy_count", [1, 3])
def test_overlapping_windows_with_complex_gain_and_noise_do_not_leak(copy_count):
    rng = np.random.default_rng(0)
    starts = rng.permutation(400).repeat(copy_count) * 64
    stream = draw_noise(rng, 1, starts.max() + 128)[0]
    signal = distort_rows(rng, stream[starts[:, None] + np.arange(128)], -43)
    rows_by_split = split_signal(signal, (starts < np.median(starts)).astype(int))
    assert count_overlaps(rows_by_split, starts, 38) == 0
    assert sum(map(len, rows_by_split.values())) > 0.9 * len(starts)


@pytest.mark.parametrize(("slope", "noise_db"), [(0.002, -20), (0, -38)], ids=["chirp", "carrier"])
def test_independent_captures_of_one_waveform_are_not_duplicates(slope, noise_db):
    waveform = np.exp(2j * np.pi * slope * np.arange(128) ** 2)
    signal = distort_rows(np.random.default_rng(0), np.tile(waveform, (200, 1)), noise_db)
    rows_by_split = split_signal(signal, np.arange(200) % 2)
    assert [len(rows_by_split[name]) for name in SPLITS] == [140, 30, 30]


def test_comparison_count_is_linear_in_row_count(monkeypatch):
    counts, vecdot = [], np.vecdot
    monkeypatch.setattr(np, "vecdot", lambda x, y: counts.append(len(x)) or vecdot(x, y))
    for row_count in (200, 2000):
        counts.clear()
        file = LabelledFile({"signal": np.tile(np.arange(32.0), (row_count, 1))})
        assert len(set(near_duplicates.find_clusters(file, np.zeros(row_count, int)))) == 1
        assert row_count < sum(counts) < 100 * row_count


def write_rotated_copies(path, **arrays):
    """Writes 40 frames, each twice at a positive gain and twice rotated by 90 degrees."""
    frames = draw_noise(np.random.default_rng(0), 40)
    signal = np.concatenate([gain * frames for gain in (1, 2, 1j, 2j)]).astype(np.complex64)
    np.savez(path, signal=signal, label=np.arange(160) % 2, **arrays)
    return path


def get_split_rows(settings):
    splits = Dataset.from_config(settings, is_stored_config=True).splits
    return {name: split.row_index for name, split in splits.items()}


@pytest.mark.parametrize("name", ["own_data", "radioml"])
def test_config_without_split_by_does_not_leak(name, tmp_path):
    settings = config.load(name, {"data.path": write_rotated_copies(tmp_path / "a.npz")})
    del settings.data["split_by"]
    assert count_leaked_sources(get_split_rows(settings), np.arange(160) % 40) == 0


@pytest.mark.parametrize("split_by", ["samples", "rows"])
def test_split_array_is_kept(split_by, tmp_path):
    split = np.repeat([b"test", b"Val ", b"train"], [30, 10, 120])
    path = write_rotated_copies(tmp_path / "a.npz", split=split)
    rows_by_split = get_split_rows(
        config.load("own_data", {"data.path": path, "data.split_by": split_by})
    )
    assert [rows_by_split[name].tolist() for name in SPLITS] == [
        [*range(40, 160)],
        [*range(30, 40)],
        [*range(30)],
    ]


def test_split_missing_from_split_array_is_drawn_from_training_rows():
    signal, split = draw_noise(np.random.default_rng(0), 200), ["test"] * 30 + ["train"] * 170
    rows_by_split = split_signal(signal, np.arange(200) % 2, split=split)
    assert rows_by_split["test"].tolist() == [*range(30)]
    assert sorted([*rows_by_split["train"], *rows_by_split["validation"]]) == [*range(30, 200)]
    assert len(rows_by_split["validation"]) == 30


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (["train", "tset"] * 10, "`split` holds 'tset'"),
        ([0, 1] * 10, "`split` holds '0'"),
        (["train"] * 19, "`split` has shape"),
        (["test"] * 20, "no split named train"),
    ],
)
def test_invalid_split_array_is_refused(split, message):
    with pytest.raises(InputError, match=message):
        split_signal(draw_noise(np.random.default_rng(0), 20), np.arange(20) % 2, split=split)


# The expected values were computed by radjax 0.3.0.
@pytest.mark.parametrize(
    ("split_by", "expected_checksum"),
    [(None, "a6342439"), ("rows", "a6342439"), ("samples", "e819a005")],
)
def test_run_and_model_of_older_format_keep_their_split(split_by, expected_checksum, tmp_path):
    path = write_rotated_copies(tmp_path / "a.npz", split=np.arange(160) % 5)
    settings = config.load("radioml", {"data.path": path, "data.split_by": split_by or "samples"})
    stored = settings.to_dict()
    if not split_by:
        del stored["data"]["split_by"]
    run = {"format": 1, "config": stored, "data_fingerprint": "e3e843ec", "devices": []}
    (tmp_path / "run.json").write_text(json.dumps(run))
    radjax.load("comms").save(tmp_path / "model")
    description = json.loads((tmp_path / "model/model.json").read_text())
    description |= {"format": 3, "data": stored["data"]}
    (tmp_path / "model/model.json").write_text(json.dumps(description))

    resumed_config = run_folder.read_run_description(tmp_path)["config"]
    settings = ConfigDict(config.migrate_config(settings.to_dict(), resumed_config=resumed_config))
    with run_folder.lock_run_directory(
        tmp_path, settings.to_dict(), Dataset.from_config(settings).fingerprint
    ):
        rows_by_split = get_split_rows(settings)
    checksum = zlib.crc32(repr([rows_by_split[name].tolist() for name in SPLITS]).encode())
    assert f"{checksum:08x}" == expected_checksum
    assert radjax.load(tmp_path).data == settings.data.to_dict()


def test_find_clusters_joins_noisy_copies_of_carrier_frames_but_not_independent_frames():
    rng = np.random.default_rng(0)
    frames = 1 + 10 ** (-35 / 20) * draw_noise(rng, 400)
    copies = np.concatenate([frames * 1j**k + 0.01 * draw_noise(rng, 400) for k in range(3)])
    file = LabelledFile({"signal": copies, "label": ["A"] * len(copies)})
    clusters = near_duplicates.find_clusters(file, np.zeros(len(copies), int)).reshape(3, -1)
    assert (clusters == clusters[0]).all(0).mean() > 0.97
    assert len(set(clusters[0])) == 400
