import os
import pickle
import struct
import tracemalloc

import h5py
import numpy as np
import pytest

from radjax import InputError
from radjax.data.labelled import build_labelled_dataset
from radjax.data.labelled_file import LabelledFile

RNG = np.random.default_rng(0)
FRAMES_BY_KEY = {
    (name, snr): RNG.normal(size=(5, 2, 16)).astype(np.float32)
    for name in ("QPSK", "BPSK", "8PSK")
    for snr in (18, -2)
}


def build_frame_dataset(path):
    return build_labelled_dataset(
        path=str(path), seed=0, validation_share=0.07, test_share=0.3, max_length=None, augment={}
    )


def assert_file_contains(path, entries):
    file = LabelledFile(path)
    signal = file.read(np.arange(len(file)))
    assert len(file) == sum(map(len, entries.values()))
    for (name, snr), frames in entries.items():
        rows = (file.label == name) & (file.snr_db == snr)
        assert np.array_equal(signal[rows], frames[:, 0] + 1j * frames[:, 1])


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    "transform",
    [
        lambda name, snr, x: (name, snr, x),
        lambda name, snr, x: (name.encode(), float(snr), np.asfortranarray(x)),
        lambda name, snr, x: (np.str_(name), np.int64(snr), x.astype(">f8")),
        lambda name, snr, x: (name, snr, x.transpose(0, 2, 1).copy().transpose(0, 2, 1)),
    ],
)
def test_pickle_loads_for_every_protocol_and_array_layout(tmp_path, protocol, transform):
    entries = (transform(*key, frames) for key, frames in FRAMES_BY_KEY.items())
    path = tmp_path / "RML2016.10b.dat"
    path.write_bytes(pickle.dumps({(name, snr): x for name, snr, x in entries}, protocol))
    assert_file_contains(path, FRAMES_BY_KEY)


def test_text_pickle_loads_with_crlf_line_endings(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(FRAMES_BY_KEY, 0).replace(b"\n", b"\r\n"))
    assert_file_contains(tmp_path / "a.pkl", FRAMES_BY_KEY)


def test_python_2_pickle_matches_standard_unpickler(shared):
    path = shared / "formats" / "radioml_python2.pkl"
    assert_file_contains(path, pickle.loads(path.read_bytes(), encoding="latin1"))


def test_pickle_classes_and_fingerprint_ignore_key_order(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(FRAMES_BY_KEY))
    (tmp_path / "b.pkl").write_bytes(pickle.dumps(dict(reversed(FRAMES_BY_KEY.items())), 2))
    first, second = build_frame_dataset(tmp_path / "a.pkl"), build_frame_dataset(tmp_path / "b.pkl")
    assert first.classes == ("8PSK", "BPSK", "QPSK")
    assert first.fingerprint == second.fingerprint


def test_pickle_loading_executes_no_code(tmp_path):
    class CodePayload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for value in (CodePayload(), np.array([CodePayload()])):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({("BPSK", 0): value}))
        with pytest.raises(InputError, match=r"is not allowed|non-numeric array"):
            LabelledFile(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


SHARED_FRAMES, HUGE_LENGTH = np.ones((500, 2, 128), np.float32), struct.pack("<Q", 2**33)
RESOURCE_EXHAUSTING_PICKLES = {
    "memo": b"\x80\x02}r\xff\xff\xff\x7f.",
    "bytes": b"\x80\x04\x8e" + HUGE_LENGTH,
    "bytearray": b"\x80\x05\x96" + HUGE_LENGTH,
    "frame": b"\x80\x04\x95" + HUGE_LENGTH,
    "ndarray": b"\x80\x02cnumpy\nndarray\nJ\xff\xff\xff\x7f\x85R.",
    "doubling key": b"\x80\x02}N" + b"q\x00h\x00\x86" * 64 + b"Ns.",
    "deep key": b"\x80\x02}N" + b"\x85" * 50_000 + b"Ns.",
    "one array many times": pickle.dumps({("BPSK", i): SHARED_FRAMES for i in range(2000)}),
    "many objects": b"\x80\x02" + b"N" * 2**19,
}


@pytest.mark.parametrize("name", RESOURCE_EXHAUSTING_PICKLES)
def test_pickle_loading_has_bounded_memory(tmp_path, name):
    (tmp_path / "a.pkl").write_bytes(RESOURCE_EXHAUSTING_PICKLES[name])
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="RadioML"):
            LabelledFile(tmp_path / "a.pkl")
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_pickle_loading_reports_truncation(tmp_path, protocol):
    content = pickle.dumps(FRAMES_BY_KEY, protocol)
    for size in range(20, len(content), len(content) // 30):
        (tmp_path / "a.pkl").write_bytes(content[:size])
        with pytest.raises(InputError, match="truncated"):
            LabelledFile(tmp_path / "a.pkl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "not in RadioML's format"),
        ({"BPSK": np.ones((5, 2, 16))}, "not in RadioML's format"),
        (FRAMES_BY_KEY | {("FM", 0): np.ones((5, 2, 17), np.float32)}, "several shapes"),
        (np.ones((5, 2, 16)), "does not hold a dict"),
        ({("FM", 0): [1.0]}, "unsupported types"),
    ],
)
def test_pickle_loading_rejects_other_structures(tmp_path, content, message):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match=message):
        LabelledFile(tmp_path / "a.pkl")


def write_radioml_2018(path, row_count, seed=0):
    with h5py.File(path, "w") as file:
        file["X"] = np.random.default_rng(seed).normal(size=(row_count, 8, 2)).astype(np.float32)
        file["Y"] = np.eye(24, dtype=int)[np.arange(row_count) % 24]
        file["Z"] = np.arange(row_count)[:, None] % 5
    return path


def test_radioml_2018_scan_samples_rows_and_detects_changed_file(tmp_path, monkeypatch):
    read, rows_read = LabelledFile.read, []
    monkeypatch.setattr(
        LabelledFile, "read", lambda file, rows: rows_read.extend(rows) or read(file, rows)
    )
    dataset = build_frame_dataset(write_radioml_2018(tmp_path / "a.hdf5", 24_000))
    assert len(rows_read) == 1024
    assert (
        dataset.fingerprint
        != build_frame_dataset(write_radioml_2018(tmp_path / "b.hdf5", 24_000, 1)).fingerprint
    )
    assert dataset.classes == tuple(sorted(dataset.classes))


def test_radioml_2018_class_order_matches_signal_properties(shared):
    file = LabelledFile(shared / "formats" / "radioml_2018_slice.hdf5")
    clean = np.flatnonzero(file.snr_db == 30)
    signal, label = file.read(clean), file.label[clean]
    ripple = np.abs(signal).std(1) / np.abs(signal).mean(1)
    assert ripple[np.isin(label, ["FM", "GMSK"])].max() < 0.1 < ripple[label == "16QAM"].min()
    line = np.abs(np.fft.fft(signal**2)).max(1) / np.sum(np.abs(signal) ** 2, 1)
    assert line[label == "BPSK"].min() > 2 * line[label == "QPSK"].max()


def test_radioml_2018_rejects_labels_that_are_not_one_hot(tmp_path):
    with h5py.File(write_radioml_2018(tmp_path / "a.h5", 48), "r+") as file:
        file["Y"][7] = 0
    with pytest.raises(InputError, match="one-hot"):
        LabelledFile(tmp_path / "a.h5")


def test_radchar_loads_labels_snrs_and_samples(tmp_path):
    fields = ("index", "signal_type", "number_of_pulses", "signal_to_noise_ratio")
    records = np.zeros(10, [(name, "i8") for name in fields])
    records["signal_type"], records["signal_to_noise_ratio"] = np.arange(10) // 2, range(-5, 5)
    iq = RNG.normal(size=(10, 512)) + 1j * RNG.normal(size=(10, 512))
    with h5py.File(tmp_path / "RadChar-Tiny.h5", "w") as file:
        file["iq"], file["labels"] = iq, records
    file = LabelledFile(tmp_path / "RadChar-Tiny.h5")
    assert list(file.label[::2]) == ["PULSE_TRAIN", "BARKER", "POLYPHASE_BARKER", "FRANK", "LFM"]
    assert list(file.snr_db) == list(range(-5, 5))
    assert np.array_equal(file.read(np.array([7, 2, 7])), iq[[7, 2, 7]])
