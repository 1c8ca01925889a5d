import hashlib
import json
import struct
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
from scipy.io import wavfile

from radjax.data.labelled_file import LabelledFile
from radjax.detection.segments import select_segmenter
from radjax.dsp.box import Box
from radjax.errors import InputError
from radjax.readers import formats, matlab, npy

SHARED_FORMATS_DIRECTORY = Path(__file__).parents[3] / "shared" / "data" / "formats"
WORDS = np.random.default_rng(0).integers(1, 100, size=(200, 2)) * [[1, -1]]
IQ = WORDS @ [1, 1j]
DATATYPES = [
    kind + word + order
    for kind in "cr"
    for word in ("f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8")
    for order in ([""] if word.endswith("8") else ["_le", "_be"])
]


def read_recordings(path, **options):
    """Returns a (recording, samples) pair for each recording in the file at `path`."""
    return [
        (recording, np.concatenate([*recording.iter_blocks()]))
        for recording in formats.read(Path(path), **options)
    ]


def assert_samples_equal(path, *expected, **options):
    actual = read_recordings(path, **options)
    assert len(actual) == len(expected)
    for (_, samples), values in zip(actual, expected, strict=True):
        assert np.iscomplexobj(samples) == np.iscomplexobj(values)
        np.testing.assert_allclose(samples, values, rtol=1e-6)
    return [recording for recording, _ in actual]


def write_sigmf(path, data, *, captures=({},), annotations=(), **fields):
    def add_core_prefix(values):
        return {f"core:{name}": value for name, value in values.items()}

    metadata = {
        "global": add_core_prefix({"datatype": "ci16_le", "version": "1.0.0"} | fields),
        "captures": [add_core_prefix({"sample_start": 0} | capture) for capture in captures],
        "annotations": [add_core_prefix(annotation) for annotation in annotations],
    }
    path.with_suffix(".sigmf-data").write_bytes(data)
    path.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    return path.with_suffix(".sigmf-meta")


def encode_ci16(words=WORDS):
    return words.astype("<i2").tobytes()


@pytest.mark.parametrize("datatype", DATATYPES)
def test_sigmf_reader_matches_library_for_every_datatype(tmp_path, datatype):
    word_dtype = sigmf.sigmffile.dtype_info(datatype)["component_dtype"]
    values = (np.abs(WORDS) if word_dtype.kind == "u" else WORDS) * 2.0 ** (
        8 * word_dtype.itemsize - 8
    )
    path = write_sigmf(
        tmp_path / "a",
        (WORDS if word_dtype.kind == "f" else values).astype(word_dtype).tobytes(),
        datatype=datatype,
    )
    scale = 1 if word_dtype.kind == "f" else 2 ** (8 * word_dtype.itemsize - 1)
    assert_samples_equal(path, sigmf.fromfile(path).read_samples() * scale)


def test_sigmf_reader_handles_capture_headers_offset_and_channels(tmp_path):
    two_channels = np.hstack([WORDS, -WORDS])
    captures = [
        {"sample_start": 1000, "header_bytes": 3, "frequency": 1e9},
        {"sample_start": 1050, "header_bytes": 5, "frequency": 1e9},
        {"sample_start": 1120, "frequency": 2e9},
    ]
    path = write_sigmf(
        tmp_path / "a",
        b"hhh" + encode_ci16(two_channels[:50]) + b"hhhhh" + encode_ci16(two_channels[50:]) + b"t",
        captures=captures,
        annotations=[{"sample_start": 1010, "sample_count": 40}, {"sample_start": 1150}],
        offset=1000,
        num_channels=2,
        trailing_bytes=1,
        sample_rate=2e6,
    )
    recordings = assert_samples_equal(path, IQ[:120], -IQ[:120], IQ[120:], -IQ[120:])
    assert [
        (
            recording.first_sample_index,
            recording.channel,
            recording.frequency,
            recording.sample_rate,
            recording.annotations,
        )
        for recording in recordings[::3]
    ] == [
        (0, 0, 1e9, 2e6, [Box(10, 40)]),
        (120, 1, 2e9, 2e6, [Box(30, 50)]),
    ]


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_sigmf_reader_yields_each_recording_in_archive(tmp_path, suffix):
    write_sigmf(tmp_path / "a", encode_ci16())
    write_sigmf(tmp_path / "b", IQ[:90].astype("<c8").tobytes(), datatype="cf32_le")
    members, path = sorted(tmp_path.iterdir()), tmp_path / f"all{suffix}"
    is_zip = suffix.endswith("zip")
    with zipfile.ZipFile(path, "w") if is_zip else tarfile.open(path, f"w:{suffix[7:]}") as archive:
        for member in members:
            (archive.write if is_zip else archive.add)(member, f"directory/{member.name}")
    assert [recording.member for recording in assert_samples_equal(path, IQ, IQ[:90])] == ["a", "b"]


def test_sigmf_reader_reads_archive_written_by_library(tmp_path):
    sigmf.fromarray(IQ.astype(np.complex64)).tofile(tmp_path / "a.sigmf")
    assert_samples_equal(tmp_path / "a.sigmf", IQ)


@pytest.mark.parametrize(
    ("name", "data", "datatype"),
    [
        ("a.cfile", WORDS.astype("<f4"), None),
        ("a.CS16", WORDS.astype("<i2"), None),
        ("a.cu8", (WORDS + 128).astype("u1"), None),
        ("a.bin", WORDS.astype(">i2"), "ci16_be"),
        ("a.sigmf-data", WORDS.astype("<i2"), "ci16"),
    ],
)
def test_raw_reader_uses_datatype_from_suffix_or_flag(tmp_path, name, data, datatype):
    data.tofile(tmp_path / name)
    [recording] = assert_samples_equal(tmp_path / name, IQ, datatype=datatype, sample_rate=5.0)
    assert recording.sample_rate == 5


def encode_wav(*chunks, bits=16, magic=b"RIFF"):
    format_chunk = struct.pack("<HHIIHH", 1, 2, 8000, 2000 * bits, bits // 4, bits)
    all_chunks = [(b"fmt ", format_chunk, 16), *chunks]
    body = b"".join(struct.pack("<4sI", name, size) + data for name, data, size in all_chunks)
    return struct.pack("<4sI4s", magic, len(body) + 4, b"WAVE") + body


def test_wav_reader_decodes_sample_types_and_chunk_layouts(tmp_path, caplog):
    path = tmp_path / "a.wav"
    for words in (WORDS.astype("i2"), WORDS.astype("f4"), (WORDS + 128).astype("u1")):
        wavfile.write(path, 48000, words)
        assert assert_samples_equal(path, IQ)[0].sample_rate == 48000
        wavfile.write(path, 48000, words[:, 0])
        assert_samples_equal(path, IQ.real)
    int24_bytes = WORDS.astype("<i4").view("u1").reshape(-1, 4)[:, :3].tobytes()
    path.write_bytes(encode_wav((b"data", int24_bytes, 1200), bits=24))
    assert_samples_equal(path, IQ * 256)
    path.write_bytes(
        encode_wav(
            (b"data", encode_ci16()[:400], 400),
            (b"kiwi", b"odd\0", 3),
            (b"data", encode_ci16()[400:], 400),
        )
    )
    assert_samples_equal(path, IQ)
    sizes = struct.pack("<QQQI", 0, 800, 200, 0)
    path.write_bytes(
        encode_wav((b"ds64", sizes, 28), (b"data", encode_ci16(), 2**32 - 1), magic=b"RF64")
    )
    assert_samples_equal(path, IQ)
    assert not caplog.text
    path.write_bytes(encode_wav((b"data", encode_ci16(), 0)))
    assert_samples_equal(path, IQ)
    assert "specifies no data size" in caplog.text


def save_arrays(path, **arrays):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update({name: array for name, array in arrays.items() if name != "label"})
    elif path.suffix == ".npy":
        np.save(path, *arrays.values())
    else:
        scipy.io.savemat(path, arrays) if path.suffix == ".mat" else np.savez(path, **arrays)
    return path


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5", ".mat"])
def test_array_reader_infers_layout_from_shape(tmp_path, suffix):
    path, rows = tmp_path / f"a{suffix}", IQ.reshape(4, 50)
    for array in (IQ, IQ[None], IQ[:, None], WORDS, np.asfortranarray(WORDS)):
        assert assert_samples_equal(save_arrays(path, x=array), IQ)[0].row is None
    for array in (rows, WORDS.reshape(4, 50, 2), WORDS.reshape(4, 50, 2).transpose(0, 2, 1)):
        assert [
            recording.row for recording in assert_samples_equal(save_arrays(path, x=array), *rows)
        ] == [0, 1, 2, 3]
    assert_samples_equal(save_arrays(path, x=rows.T), *rows, layout="columns")
    assert_samples_equal(save_arrays(path, x=WORDS.T), IQ, layout="iq")
    assert_samples_equal(path, IQ.real, IQ.imag, layout="rows")
    with pytest.raises(InputError, match="--layout=iq or --layout=rows"):
        read_recordings(path)


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".mat"])
def test_array_reader_selects_variable(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    assert (
        assert_samples_equal(save_arrays(path, x=IQ, Fs=2e6, gains=[1, 2]), IQ)[0].sample_rate
        == 2e6
    )
    assert_samples_equal(save_arrays(path, Q=IQ.imag, I=IQ.real), IQ)
    assert_samples_equal(save_arrays(path, a=IQ.real, b=IQ.imag), IQ.imag, variable="b")
    assert_samples_equal(path, IQ, variable="a,b")
    with pytest.raises(InputError, match=r"\(a, b\); pass --variable"):
        read_recordings(path)
    with pytest.raises(InputError, match="one of a, b"):
        read_recordings(path, variable="c")


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_array_reader_truncates_labelled_rows_to_length(tmp_path, suffix):
    path, rows = tmp_path / f"a{suffix}", IQ.real.reshape(2, 100)
    save_arrays(path, signal=rows, length=[40, 100], label=np.array(["A", "B"], object))
    assert_samples_equal(path, rows[0, :40], rows[1])


def test_array_reader_reads_iq_records_and_matlab_structs(tmp_path):
    records = WORDS.astype("i2").view([("real", "i2"), ("imag", "i2")])
    assert_samples_equal(save_arrays(tmp_path / "a.h5", x=records), IQ)
    assert_samples_equal(
        save_arrays(tmp_path / "a.mat", capture={"iq": IQ, "fs": 3.0, "note": "x"}), IQ
    )


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("", "{i},{q}\n"),
        ("\ufeff", "{i}.0,{q}.0\r\n"),
        ("I;Q\n", "{i},0;{q},0\n;\n\n"),
        ("Capture 3\n\n", "{i}\t{q}\t\n"),
        ("# re im\n", "  {i}e0   {q}e0\n"),
        ("t,Q (V),I (V),gain\n", '{n},"{q}",{i},1\n'),
        ("Rate,1e6\nwhen,I,Q,note\n", "12:00:{n},{i},{q},fine\n"),
        ("", "{n}e-6,{i},{q}\n"),
        ("", " ({i}{q:+}j)\n"),
        ("x\n", "{i} - {minus_q}i\n"),
    ],
)
def test_csv_reader_parses_delimiters_and_number_formats(tmp_path, header, row_format):
    lines = (row_format.format(n=n, i=i, q=q, minus_q=-q) for n, (i, q) in enumerate(WORDS))
    (tmp_path / "a.csv").write_bytes((header + "".join(lines)).encode())
    assert_samples_equal(tmp_path / "a.csv", IQ)


def test_csv_reader_rejects_empty_q_column(tmp_path):
    (tmp_path / "a.csv").write_text("I,Q\n" + "0.5,\n-0.25,\n" * 20)
    with pytest.raises(InputError, match="column 'Q' is empty"):
        assert_samples_equal(tmp_path / "a.csv", [])


def test_csv_reader_reads_decimal_commas_as_one_column(tmp_path):
    values = WORDS.ravel() / 100
    (tmp_path / "a.csv").write_text("\n".join(f"{value:g}".replace(".", ",") for value in values))
    assert_samples_equal(tmp_path / "a.csv", values)


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".h5"])
def test_read_excludes_time_column(tmp_path, suffix):
    path, rounded_times = tmp_path / f"a{suffix}", np.round(np.arange(200) * 0.4) - 30
    for columns, expected in (IQ.real, IQ.real), (WORDS, IQ), (IQ, IQ):
        table = np.c_[rounded_times, columns]
        np.savetxt(path, table, delimiter=",") if suffix == ".csv" else save_arrays(path, x=table)
        assert_samples_equal(path, expected)


def test_csv_reader_excludes_named_time_column_that_wraps(tmp_path):
    table = np.c_[np.arange(200) % 60, IQ.real]
    np.savetxt(tmp_path / "a.csv", table, delimiter=",", header="Time (s),volts")
    assert_samples_equal(tmp_path / "a.csv", IQ.real)


def test_array_reader_removes_offset_of_unsigned_iq(tmp_path):
    i, q = (WORDS + 128).astype(np.uint8).T
    assert_samples_equal(save_arrays(tmp_path / "a.npz", I=i, Q=q), IQ - IQ.mean())


@pytest.mark.parametrize("shape", [(40, 2000), (1000, 128)])
def test_array_reader_requires_layout_for_signals_in_columns(tmp_path, shape):
    rng, path = np.random.default_rng(0), tmp_path / "a.npy"
    phase_cycles = rng.uniform(0.05, 0.4, (shape[0], 1)) * np.arange(shape[1]) + rng.random(
        (shape[0], 1)
    )
    rows = 2**0.5 * np.cos(2 * np.pi * phase_cycles) + rng.normal(size=shape)
    assert_samples_equal(save_arrays(path, x=rows), *rows)
    assert_samples_equal(save_arrays(path, x=rows.T), *rows, layout="columns")
    with pytest.raises(InputError, match="--layout=columns"):
        read_recordings(path)
    assert len(read_recordings(save_arrays(path, x=rng.normal(size=shape).T))) == shape[1]


def test_read_warns_of_unsupported_flags(tmp_path, caplog):
    (tmp_path / "a.wav").write_bytes(encode_wav((b"data", encode_ci16(), 800)))
    read_recordings(tmp_path / "a.wav", variable="x", layout="rows")
    read_recordings(save_arrays(tmp_path / "a.npz", x=IQ), variable="x", layout="rows")
    [warning] = caplog.messages
    assert "a.wav: ignoring --variable and --layout" in warning


@pytest.mark.parametrize(
    ("name", "data", "expected_message"),
    [
        ("a.cf32", b"", "empty"),
        ("a.bin", encode_ci16(), "--datatype"),
        ("a.cs16", encode_ci16()[:3], "no samples"),
        ("a.cf32", np.array([1, 2, 3, np.nan, 5, 6], "f4").tobytes(), "sample 1 is NaN"),
        ("a.cf32", encode_ci16(WORDS * 20), "look like ci16_le"),
        ("a.cs16", encode_wav((b"data", encode_ci16(), 800)), "is a .wav file"),
        ("a.wav", encode_wav((b"data", encode_ci16(), 900)), "truncated"),
        ("a.wav", encode_ci16(), "no WAV header"),
        ("a.npy", encode_ci16(), "cannot be read as a NumPy array"),
        ("a.h5", encode_ci16(), "cannot be read as HDF5"),
        ("a.mat", encode_ci16(), "cannot be read as MATLAB"),
        ("a.sigmf-meta", b"{}", "core:datatype"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "cu8"}}', "a.sigmf-data is missing"),
        ("a.sigmf-data", encode_ci16(), "a.sigmf-meta is missing"),
        ("a.csv", b"1,2\n3,4\n5\n" + b"6,7\n" * 9, "line 3 has no value in column 2"),
        ("a.csv", b"1,2\n3,x\n" + b"6,7\n" * 9, "line 2 has 'x'"),
        ("a.csv", b"y,x\n" * 3, "no rows of numbers"),
        ("a.csv", "1,2\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_rejects_invalid_file(tmp_path, name, data, expected_message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=expected_message):
        read_recordings(tmp_path / name)


def test_npy_reader_rejects_truncated_file(tmp_path):
    path = save_arrays(tmp_path / "a.npy", x=IQ)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_recordings(path)


def test_sigmf_reader_reports_truncated_data(tmp_path, caplog):
    digest = hashlib.sha512(encode_ci16()).hexdigest()
    assert_samples_equal(write_sigmf(tmp_path / "a", encode_ci16(), sha512=digest), IQ)
    for fields in ({"sha512": digest}, {"captures": [{}, {"sample_start": 150}]}):
        with pytest.raises(InputError, match="truncated"):
            read_recordings(write_sigmf(tmp_path / "a", encode_ci16(WORDS[:100]), **fields))
    read_recordings(write_sigmf(tmp_path / "a", encode_ci16(), annotations=[{"sample_start": 300}]))
    assert "may be truncated" in caplog.text


def test_read_enforces_size_limit_of_in_memory_formats(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_BYTES", 1000)
    monkeypatch.setattr(npy, "MAX_EXPANSION_BYTES", 1000)
    np.savez_compressed(tmp_path / "a.npz", signal=np.ones((9, 999)), label=np.arange(9))
    with pytest.raises(InputError, match="save it as HDF5"):
        read_recordings(save_arrays(tmp_path / "a.mat", x=IQ))
    for reader in (read_recordings, LabelledFile):
        with pytest.raises(InputError, match="save it as HDF5"):
            reader(tmp_path / "a.npz")


@pytest.mark.parametrize("error_type", [ValueError, KeyError, TypeError])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        *(
            (f"a.{kind}", "readers.array_layouts.merge_iq")
            for kind in ("npy", "npz", "h5", "mat", "csv")
        ),
        ("a.csv", "readers.csv._parse_number"),
        ("a.mat", "readers.matlab._flatten_structs"),
        ("a.mat", "readers.matlab._check_matrix"),
        ("a.wav", "readers.interleaved._convert_to_float"),
        ("a.sigmf-meta", "readers.sigmf._find_segments"),
        ("a.sigmf", "readers.interleaved._convert_to_float"),
        ("labelled.npz", "data.labelled_file.merge_iq"),
    ],
)
def test_read_propagates_internal_errors_unchanged(
    tmp_path, monkeypatch, name, function, error_type
):
    path = tmp_path / name
    writers = {
        "a.csv": lambda: np.savetxt(path, WORDS),
        "a.wav": lambda: wavfile.write(path, 8000, WORDS.astype("i2")),
        "a.sigmf-meta": lambda: write_sigmf(path, encode_ci16()),
        "a.sigmf": lambda: sigmf.fromarray(IQ.astype(np.complex64)).tofile(path),
        "labelled.npz": lambda: save_arrays(path, signal=IQ.reshape(2, -1), label=["a", "b"]),
    }
    writers.get(name, lambda: save_arrays(path, x=IQ))()
    monkeypatch.setattr(f"radjax.{function}", Mock(side_effect=error_type))
    with pytest.raises(error_type) as error_info:
        LabelledFile(path) if name == "labelled.npz" else read_recordings(path)
    assert error_info.type is error_type


def test_read_yields_valid_pulses_or_input_error_for_corrupt_bytes(tmp_path):
    rng = np.random.default_rng(0)
    paths = [save_arrays(tmp_path / f"a{suffix}", x=IQ) for suffix in (".npy", ".npz", ".h5")]
    paths += [write_sigmf(tmp_path / "a", encode_ci16(), captures=[{}, {"sample_start": 99}])]
    csv = "\n".join(f"{i},{q}" for i, q in WORDS).encode()
    for name, data in (
        ("a.wav", encode_wav((b"data", encode_ci16(), 800))),
        ("a.cf32", encode_ci16()),
        ("a.csv", csv),
    ):
        paths.append(tmp_path / name)
        paths[-1].write_bytes(data)
    for path in paths:
        original = np.fromfile(path, np.uint8)
        for _ in range(40):
            data = original[: rng.choice([len(original), rng.integers(1, len(original))])].copy()
            corrupt_indices = rng.integers(min(len(data), 200), size=rng.choice([1, 3, 500]))
            data[corrupt_indices] = rng.integers(256, size=len(corrupt_indices))
            data.tofile(path)
            with suppress(InputError):
                for recording in formats.read(path):
                    for pulse in select_segmenter("auto")(recording.iter_blocks()):
                        assert 0 <= pulse.box.start < pulse.box.stop <= recording.length


@pytest.mark.skipif(
    not SHARED_FORMATS_DIRECTORY.exists(), reason="needs the third-party files in ../shared"
)
def test_read_decodes_third_party_files():
    for version in ("6", "7", "7.3"):
        values = np.array([1, -1, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j, 1j])
        assert_samples_equal(SHARED_FORMATS_DIRECTORY / f"complex_v{version}.mat", values)
    assert [
        recording.length
        for recording, _ in read_recordings(SHARED_FORMATS_DIRECTORY / "kiwisdr_iq.wav")
    ] == [687 * 512]
    logo = SHARED_FORMATS_DIRECTORY / "sigmf_logo.sigmf-meta"
    assert_samples_equal(logo, *sigmf.fromfile(logo).read_samples().T * 2**15)
    assert (
        len(read_recordings(SHARED_FORMATS_DIRECTORY / "radioml_2018_slice.hdf5", variable="X"))
        == 240
    )
