"""Fuzz tests: any input must produce a result or an `InputError`, in bounded time and memory."""

import gzip
import io
import json
import pickle
import signal
import struct
import tarfile
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
import scipy.io
from scipy.io import wavfile

from radjax import InputError, labels
from radjax.analysis.estimation.power import measure_channel
from radjax.data.labelled import build_labelled_dataset
from radjax.detection.segments import select_segmenter
from radjax.readers import formats

CASE_COUNT = 60
WORDS = np.random.default_rng(0).integers(-99, 100, size=(12, 2, 16)).astype("<i2")
IQ = np.complex64(WORDS[:, 0] + 1j * WORDS[:, 1])
PAIRS = WORDS.reshape(-1, 2)
COLUMNS = {"signal": IQ, "label": np.array([b"LFM", b"a+b"] * 6), "length": np.arange(5, 17)}
RADIOML_ARRAYS = {("BPSK", 0): np.float32(WORDS[:6]), ("QPSK", -2): np.float32(WORDS[6:])}
RADCHAR_LABELS = np.rec.fromarrays(
    [np.arange(12) % 2] * 2, names="signal_type,signal_to_noise_ratio"
)
SIGMF_METADATA = {
    "global": {
        **{"core:datatype": "ci16_le", "core:num_channels": 1, "core:sample_rate": 1e6},
        **{"core:offset": 0, "core:trailing_bytes": 0, "core:dataset": "a.bin"},
        "core:extensions": [{"name": "antenna", "optional": False}],
    },
    "captures": [
        {"core:sample_start": 0, "core:datetime": "2024-01-01T12:00:00Z", "core:header_bytes": 0},
        {"core:sample_start": 50, "core:datetime": "2024-01-01T12:00:00.00005Z"},
        {"core:sample_start": 99, "core:frequency": 1e9, "core:global_index": 999},
    ],
    "annotations": [
        {"core:sample_start": 10, "core:sample_count": 50},
        {"core:sample_start": 90, "core:freq_lower_edge": -1e5, "core:freq_upper_edge": 2e5},
    ],
}
COLLECTION = {"collection": {"core:streams": [{"name": "a", "hash": "0"}, ["a", "0"]]}}
IQ_TAR_MEMBERS = {
    "a.xml": b"<RS><Samples>96</Samples><Clock>1e6</Clock><Format>complex</Format>"
    b"<DataType>int16</DataType><NumberOfChannels>2</NumberOfChannels>"
    b"<DataFilename>a</DataFilename><CenterFrequency>1e9</CenterFrequency></RS>",
    "a": PAIRS.tobytes(),
}
SDRIQ_HEADER = struct.pack("<IQQII", 10**6, 10**9, 0, 16, 0)
OSCILLOSCOPE_CSV = b"XDelta,1e-9\nx-axis,1,2\nsecond,Volt,Volt\n" + b"".join(
    b"%de-9,%d.5,%d\n" % (n, *pair) for n, pair in enumerate(PAIRS[:40])
)
SIGMF_FILES = {"a.sigmf-meta": json.dumps(SIGMF_METADATA).encode(), "a.bin": PAIRS.tobytes()}
EXTREME_WORDS = (
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"9999",
    b"-1e9",
    b"\0\0\x80\x7f",
)


def write_to_bytes(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def encode_hdf5(**arrays):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.update(arrays)
    return buffer.getvalue()


def encode_matlab_7_3():
    with h5py.File(buffer := io.BytesIO(), "w", userblock_size=512) as file:
        file["s/x"] = PAIRS.view([("real", "<i2"), ("imag", "<i2")])
        file["s/x"].attrs["MATLAB_class"] = np.bytes_("int16")
    return b"MATLAB 7.3".ljust(124) + b"\0\2IM" + buffer.getvalue()[128:]


def encode_digital_rf():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["rf_data"] = np.r_[[np.nan] * 8, IQ.ravel()].astype("c8").reshape(-1, 2)
        file["rf_data"].attrs.update(sample_rate_numerator=10**6, sample_rate_denominator=1)
        file["rf_data_index"] = np.array([[500, 0], [900, 50]], "u8")
    return buffer.getvalue()


def insert_auxi_chunk(wav_bytes):
    return wav_bytes[:36] + b"auxi" + struct.pack("<I32xII", 40, 10**9, 8000) + wav_bytes[36:]


def write_tar(buffer, members=SIGMF_FILES):
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def write_zip(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in SIGMF_FILES.items():
            archive.writestr(zipfile.ZipInfo(name), data)


RECORDING_FILES = {
    "a.npy": write_to_bytes(lambda file: np.save(file, IQ.ravel())),
    "a.npz": write_to_bytes(lambda file: np.savez(file, **COLUMNS)),
    "a.h5": encode_hdf5(x=PAIRS, fs=1e6),
    "a.mat": b" " * 116
    + write_to_bytes(lambda file: scipy.io.savemat(file, {"x": IQ.ravel()}))[116:],
    "a.wav": insert_auxi_chunk(write_to_bytes(lambda file: wavfile.write(file, 8000, PAIRS))),
    "a.cf32": IQ.tobytes(),
    "a.csv": b"I,Q\n" + write_to_bytes(lambda file: np.savetxt(file, PAIRS, "%d", ",")),
    "a.sigmf-meta": SIGMF_FILES["a.sigmf-meta"],
    "a.sigmf": write_to_bytes(write_tar),
    "a.sigmf.zip": write_to_bytes(write_zip),
    "a.sigmf-collection": json.dumps(COLLECTION).encode(),
    "a.iq.tar": write_to_bytes(lambda file: write_tar(file, IQ_TAR_MEMBERS)),
    "a.sdriq": SDRIQ_HEADER + struct.pack("<I", zlib.crc32(SDRIQ_HEADER)) + PAIRS.tobytes(),
    "a.cs16.gz": gzip.compress(PAIRS.tobytes(), mtime=0),
    "scope.csv": OSCILLOSCOPE_CSV,
    "7.3.mat": encode_matlab_7_3(),
    "rf@1.h5": encode_digital_rf(),
}
LABELLED_FILES = {
    "a.npz": write_to_bytes(lambda file: np.savez(file, **COLUMNS)),
    "packed.npz": write_to_bytes(lambda file: np.savez_compressed(file, **COLUMNS)),
    "a.h5": encode_hdf5(**COLUMNS, radjax_format=1),
    "2018.h5": encode_hdf5(
        X=WORDS, Y=np.eye(24, dtype="i1")[np.arange(12) % 2], Z=np.zeros((12, 1))
    ),
    "radchar.h5": encode_hdf5(iq=IQ, labels=RADCHAR_LABELS),
    **{f"{protocol}.pkl": pickle.dumps(RADIOML_ARRAYS, protocol) for protocol in (0, 2, 5)},
}


def mutate_bytes(original, rng):
    """Returns `original` with random truncations, overwrites, insertions or a random tail."""
    data = bytearray(original)
    # HDF5 and tar files are mostly zeros, so mutations target the other bytes.
    nonzero_offsets = np.flatnonzero(np.frombuffer(original, np.uint8))
    for _ in range(rng.choice([1, 1, 2, 8])):
        offset = int(rng.choice(nonzero_offsets[: rng.choice([200, len(nonzero_offsets)])]))
        match rng.integers(8):
            case 0:
                del data[offset:]
            case 1:
                data[offset:] = rng.bytes(300)
            case 2:
                data[offset:offset] = data[rng.choice(nonzero_offsets) :][: rng.integers(1, 40)]
            case 3 | 4:
                data[offset : offset + 4] = EXTREME_WORDS[rng.integers(len(EXTREME_WORDS))]
            case _:
                data[offset : offset + 1] = rng.bytes(1)
    return bytes(data)


@contextmanager
def assert_bounded_resources(seed):
    """Asserts that the block uses under 512 MiB and raises at most a one-line `InputError`.

    A timeout of 30 s of CPU time fails the test if the block does not terminate.
    """
    previous_handler = signal.signal(
        signal.SIGPROF, lambda *_: pytest.fail(f"seed {seed} timed out")
    )
    signal.setitimer(signal.ITIMER_PROF, 30)
    tracemalloc.start()
    try:
        yield
    except InputError as error:
        assert "\n" not in str(error), seed
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
    assert peak_bytes < 2**29, seed


def detect_pulse_starts(samples):
    """Returns the start of each detection."""
    starts = []
    for pulse in select_segmenter("auto")([samples]):
        assert 0 <= pulse.box.start < pulse.box.stop <= len(samples)
        assert np.isfinite(pulse.channel.samples).all()
        starts.append(pulse.box.start)
        assert np.isfinite(measure_channel(pulse.channel)).all() or not pulse.channel.samples.any()
    return starts


def read_recordings(path):
    for recording in formats.read(path):
        samples = np.concatenate(list(recording.iter_blocks()))
        assert samples.ndim == 1
        assert recording.length in (len(samples), None)
        assert recording.sample_rate is None or 0 < recording.sample_rate < np.inf
        assert np.isfinite(recording.frequency or 0)
        assert all(0 <= box.start < box.stop for box in recording.annotations or ())


def read_labelled(path):
    for max_length in (None, 32):
        split_fractions = {"validation_share": 0.2, "test_share": 0.2}
        dataset = build_labelled_dataset(
            path=str(path), seed=0, **split_fractions, max_length=max_length, augment={}
        )
        batch = dataset.splits["train"].fetch(np.arange(4))
        assert np.abs(batch.signal).max() < 1.001
        assert batch.label.max() < len(dataset.classes)


@pytest.mark.parametrize(
    ("name", "original", "read"),
    [
        pytest.param(name, original, read, id=f"{read.__name__}-{name}")
        for originals, read in ((RECORDING_FILES, read_recordings), (LABELLED_FILES, read_labelled))
        for name, original in originals.items()
    ],
)
def test_readers_handle_corrupt_files(tmp_path, name, original, read):
    for file_name, data in SIGMF_FILES.items():
        (tmp_path / file_name).write_bytes(data)
    (path := tmp_path / name).write_bytes(original)
    read(path)
    for seed in range(CASE_COUNT):
        path.unlink()  # Otherwise HDF5 would reuse the file that it still has open.
        path.write_bytes(mutate_bytes(original, np.random.default_rng(seed)))
        with assert_bounded_resources(seed):
            read(path)


def replace_random_value(content, rng):
    """Returns a copy of the JSON `content` with one value, at any depth, set to an edge case."""
    edge_values = [
        None,
        True,
        -1,
        0,
        0.5,
        1e308,
        10**400,
        float("nan"),
        "",
        "7",
        "\0/\n\ud83d",
        [],
        {},
        [[]],
    ]
    if not isinstance(content, dict | list) or not content or rng.random() < 0.1:
        return edge_values[rng.integers(len(edge_values))]
    content = content.copy()
    key = (list(content) if isinstance(content, dict) else range(len(content)))[
        rng.integers(len(content))
    ]
    content[key] = replace_random_value(content[key], rng)
    return content


@pytest.mark.parametrize(
    ("name", "content"), [("meta", SIGMF_METADATA), ("collection", COLLECTION)]
)
def test_sigmf_reader_handles_arbitrary_json_values(tmp_path, name, content):
    for file_name, data in SIGMF_FILES.items():
        (tmp_path / file_name).write_bytes(data)
    for seed in range(5 * CASE_COUNT):
        text = json.dumps(replace_random_value(content, np.random.default_rng(seed)))
        (tmp_path / f"a.sigmf-{name}").write_text(text)
        with assert_bounded_resources(seed):
            read_recordings(tmp_path / f"a.sigmf-{name}")


def test_csv_reader_handles_arbitrary_cells(tmp_path):
    cells = [
        "",
        "I",
        "Q",
        "time",
        "CH1",
        "s",
        "V",
        "fs",
        "#",
        '"',
        "nan",
        "inf",
        "1e999",
        "1j",
        "0",
    ]
    cells += ["1", "-0,5", "1e-320", "x-axis", "XDelta", "1 2"]
    for seed in range(5 * CASE_COUNT):
        rng = np.random.default_rng(seed)
        rows = [[str(n), "0.5", str(n % 3)][: seed % 3 + 1] for n in range(rng.choice([1, 2, 20]))]
        for _ in range(rng.integers(4)):
            rows.insert(rng.choice([0, 0, 1, len(rows)]), rng.choice(cells, rng.integers(1, 5)))
        (tmp_path / "a.csv").write_text("\n".join(map(rng.choice([*",,; "]).join, rows)))
        with assert_bounded_resources(seed):
            read_recordings(tmp_path / "a.csv")


def test_raw_reader_handles_arbitrary_file_names(tmp_path):
    tokens = [
        "433.92M",
        "250k",
        "0",
        "9" * 99,
        "1Msps",
        "Hz",
        "20240101_120000Z",
        "baseband",
        *"_-.",
    ]
    for seed in range(5 * CASE_COUNT):
        rng = np.random.default_rng(seed)
        name = "a_" + "".join(token + rng.choice(["", "_"]) for token in rng.choice(tokens, 6))
        (path := tmp_path / f"{name[:200]}.cs16").write_bytes(PAIRS.tobytes())
        with assert_bounded_resources(seed):
            read_recordings(path)


@pytest.mark.parametrize("read", [read_recordings, read_labelled])
def test_hdf5_reader_rejects_huge_unallocated_dataset(tmp_path, read):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("signal", (10**12, 64), "f4", chunks=True, fillvalue=1)
        file.create_dataset("label", (10**12,), "i1", chunks=True)
    with (
        assert_bounded_resources(0),
        pytest.raises(InputError, match="almost none of its data is stored"),
    ):
        read(tmp_path / "a.h5")


def test_hdf5_reader_rejects_corrupt_string_heap(tmp_path, monkeypatch):
    data = bytearray(encode_hdf5(signal=IQ, label=["a", "b"] * 6))
    first_object = data.index(b"GCOL") + 16
    # This declares a free-space object of size 0, on which HDF5 loops forever.
    data[first_object : first_object + 16] = bytes(16)
    (tmp_path / "a.h5").write_bytes(data)
    monkeypatch.setattr("radjax.readers.hdf5._PROBE_TIMEOUT_S", 1.5)
    with pytest.raises(InputError, match="strings in 'label' are corrupt"):
        read_labelled(tmp_path / "a.h5")


@pytest.mark.parametrize("element_type", [0, 8, 14, 200])
def test_matlab_reader_rejects_element_type_that_crashes_scipy(tmp_path, element_type):
    data = bytearray(RECORDING_FILES["a.mat"])
    data[data.index(IQ.real.tobytes()) - 8] = element_type
    (tmp_path / "a.mat").write_bytes(data)
    with pytest.raises(InputError):
        read_recordings(tmp_path / "a.mat")


def test_labelled_dataset_scales_subnormal_floats_without_overflow(tmp_path):
    np.savez(tmp_path / "a.npz", **COLUMNS | {"signal": IQ * np.float32(1e-43)})
    read_labelled(tmp_path / "a.npz")


def test_labels_handle_arbitrary_text():
    tokens = ["LFM", "lfm", "16QAM", "QAM16", "ß", "SS", "İ", *"++ \n\0\\{(1"]
    for seed in range(500):
        rng = np.random.default_rng(seed)
        token_indices = [rng.integers(len(tokens), size=rng.integers(1, 5)) for _ in range(3)]
        texts = ["".join(tokens[i] for i in indices) for indices in token_indices]
        with assert_bounded_resources(seed):
            labels.find_class_indices(["LFM", "QAM16"], texts)
        with assert_bounded_resources(seed):
            classes = labels.collect_classes(texts, ["LFM"])
            assert len(set(map(labels.normalize_label, classes))) == len(classes)
            matched_classes = [classes[i] for i in labels.find_class_indices(classes, texts)]
            assert list(map(labels.normalize_label, matched_classes)) == list(
                map(labels.normalize_label, texts)
            )


def make_extreme_samples(rng):
    """Returns segments of noise, tones, constants, impulses and zeros at random scales."""
    dtype = rng.choice(["f4", "c8", "f8", "c16"])
    max_exponent = rng.choice([1, 8, 37 if dtype in ("f4", "c8") else 300])
    segments = []
    for size in np.int32(np.exp(rng.uniform(0, 8, rng.integers(1, 6)))):
        n, noise = np.arange(size), rng.normal(size=size) + 1j * rng.normal(size=size)
        waveforms = (
            noise,
            np.round(noise),
            np.exp(1j * rng.random() * n),
            n * 0 + 1,
            n == 0,
            n * 0,
        )
        segments.append(
            waveforms[rng.integers(len(waveforms))] * 10 ** rng.uniform(-max_exponent, max_exponent)
        )
    samples = np.concatenate(segments)
    return (samples if dtype[0] == "c" else samples.real).astype(dtype)


def test_detection_yields_sorted_pulses_for_arbitrary_samples():
    multi_pulse_case_count = 0
    for seed in range(2 * CASE_COUNT):
        samples = make_extreme_samples(np.random.default_rng(seed))
        with assert_bounded_resources(seed):
            starts = detect_pulse_starts(samples)
            assert starts == sorted(starts), seed
            multi_pulse_case_count += len(set(starts)) > 1
    # The order is tested only by cases that have at least two distinct starts.
    assert multi_pulse_case_count >= 5
