"""Tests of the file names, headers and discontinuities of receiver and analyser recordings."""

import gzip
import io
import json
import logging
import os
import struct
import tarfile
import threading
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf

from radjax import InputError, classify
from radjax.analysis.records import Result
from radjax.analysis.writers.annotations import annotate_recording
from radjax.cli.main import main
from radjax.readers import formats
from radjax.readers.file_names import SampleParameters

WORDS = np.round(20 * np.random.default_rng(0).normal(size=(600, 2))).astype("<i2")
IQ = WORDS @ [1, 1j]
BYTES_BY_DATATYPE = {
    "cf32": WORDS.astype("<f4").tobytes(),
    "ci16": WORDS.tobytes(),
    "cu16": (WORDS.astype(int) + 2**15).astype("<u2").tobytes(),
    "ci8": WORDS.astype("i1").tobytes(),
    "cu8": (WORDS + 128).astype("u1").tobytes(),
}
RESULT_FIELDS = {"start": 5, "length": 90, "frequency": 0.15, "bandwidth": 0.1, "snr_db": 9.0}
RESULT_FIELDS |= {"label": "LFM", "confidence": 1.0, "family": "CHIRP", "family_confidence": 1.0}


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("radjax"), "propagate", True)
    caplog.set_level(logging.INFO, "radjax")


def read_and_check(name, data=None, *expected, **flags):
    """Returns the recordings in the file `name`, after writing `data` to it unless that is None.

    Asserts that their samples equal `expected`, which defaults to `IQ`.
    """
    if data is not None:
        Path(name).write_bytes(data)
    actual = [
        (recording, np.hstack([*recording.iter_blocks()]))
        for recording in formats.read(Path(name), **flags)
    ]
    for (_, samples), values in zip(actual, expected or [IQ], strict=True):
        assert np.iscomplexobj(samples) == np.iscomplexobj(values)
        assert samples == pytest.approx(values, abs=1e-4)
    return [recording for recording, _ in actual]


def get_tuning(recordings):
    """Returns the sample rate and the centre frequency of the first recording, in Hz."""
    return recordings[0].sample_rate, recordings[0].frequency


def encode_wav(data, *chunks, size=None, bits=16, magic=b"RIFF"):
    format_chunk = struct.pack("<HHIIHH", 1, 2, 8000, 2000 * bits, bits // 4, bits)
    header = b"".join(
        name + struct.pack("<I", len(body)) + body
        for name, body in [(b"fmt ", format_chunk), *chunks]
    )
    size = struct.pack("<I", len(data) if size is None else size)
    return magic + bytes(4) + b"WAVE" + header + b"data" + size + data


@pytest.mark.parametrize(
    ("name", "datatype", "sample_rate", "frequency"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("g012_868M_1024k.cs16", "ci16", 1024e3, 868e6),
        ("door_315MHz_2.4Msps.cs8", "ci8", 2.4e6, 315e6),
        ("gqrx_20240101_120000_433920000_2000000_fc.raw", "cf32", 2e6, 433.92e6),
        ("sigdigger_20240101_120000Z_2560000_433500000_float32_iq.raw", "cf32", 2.56e6, 433.5e6),
        ("sigdigger_250000_145800000_float32_iq.raw", "cf32", 250e3, 145.8e6),
        ("HackRF-20240101_120000-433_920MHz-2MSps-2MHz.complex16s", "ci8", 2e6, 433.92e6),
        ("door_433,92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("2024-01-11_19-43-10_1024000SPS_1544500000Hz.s16", "ci16", 1024e3, 1544.5e6),
        ("2024-01-11_19-43-10_1024000SPS_1544500000Hz.cf32", "cf32", 1024e3, 1544.5e6),
        ("2024-01-11_19-43-10-123_1024000SPS_1544500000Hz.f32", "cf32", 1024e3, 1544.5e6),
        ("g001_433.92M-250k.cf32", "cf32", 250e3, 433.92e6),
        ("g001_250k_433.92M.cf32", "cf32", 250e3, 433.92e6),
        ("433.92MHz door 10k 2Msps.cf32", "cf32", 2e6, 433.92e6),
        ("bw_5MHz_433.92M_250k.cf32", "cf32", 250e3, 433.92e6),
        ("2Msps_5MHz_433MHz.cf32", "cf32", 2e6, None),
        ("a.complex", "cf32", None, None),
        ("a.complex16u", "cu8", None, None),
        ("a.complex32s", "ci16", None, None),
        ("a.complex32u", "cu16", None, None),
        ("a.sc16q11", "ci16", None, None),
        ("BBD_0001.C16", "ci16", 500e3, 433.92e6),
        ("BBD_0001.C8", "ci8", 500e3, 433.92e6),
        ("BBD_0002.C8", "ci8", None, None),
        ("SDRSharp_20240101_120000Z_1090000000Hz_IQ.wav", "wav", 8000, 1090e6),
        ("HDSDR_20240101_120000Z_7255kHz_RF.wav", "wav", 8000, 7255e3),
        ("baseband_14074662Hz_12-04-14_17-02-2024.wav", "wav", 8000, 14074662),
    ],
)
def test_read_infers_parameters_from_file_name_unless_flags_are_set(
    caplog, name, datatype, sample_rate, frequency
):
    Path("BBD_0001.TXT").write_text("sample_rate=500000\r\ncenter_frequency=433920000\r\n")
    data = BYTES_BY_DATATYPE.get(datatype) or encode_wav(BYTES_BY_DATATYPE["ci16"])
    assert get_tuning(read_and_check(name, data)) == (sample_rate, frequency)
    assert "from the file name" in caplog.text
    caplog.clear()
    flags = {} if datatype == "wav" else {"datatype": datatype}
    assert get_tuning(read_and_check(name, sample_rate=5, frequency=7, **flags)) == (5, 7)
    assert not caplog.text


@pytest.mark.parametrize(
    "name",
    ["lfm_20M.cs16", "bw_5MHz.cs16", "10k.cs16", "SDRSharp_20240101_120000Z_7255kHz_AF.wav"],
)
def test_read_ignores_ambiguous_numbers_in_file_name(caplog, name):
    is_wav = name.endswith("wav")
    recordings = read_and_check(
        name, encode_wav(BYTES_BY_DATATYPE["ci16"]) if is_wav else BYTES_BY_DATATYPE["ci16"]
    )
    assert (*get_tuning(recordings), caplog.text) == (8000 if is_wav else None, None, "")


def test_wav_reader_prefers_auxi_frequency_to_file_name():
    record = bytes(32) + struct.pack("<II", 3_000_000_000, 8000) + bytes(124)
    xml = '<?xml version="1.0"?><Definition RadioCenterFreq="3000000000"/>'.encode("utf-16-le")
    for auxi in (record, xml):
        data = encode_wav(BYTES_BY_DATATYPE["ci16"], (b"auxi", auxi))
        assert get_tuning(read_and_check("SDRuno_20240101_120000Z_5kHz.wav", data)) == (8000, 3e9)


def test_wav_reader_uses_file_name_when_auxi_frequency_overflows():
    auxi = bytes(32) + struct.pack("<I", 5_800_000_000 % 2**32) + bytes(128)
    data = encode_wav(BYTES_BY_DATATYPE["ci16"], (b"auxi", auxi))
    assert get_tuning(read_and_check("baseband_5800000000Hz_12-04-14.wav", data)) == (8000, 5.8e9)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("SamplingFrequency,1000000\nFrequency,2400000000", (1e6, 2.4e9)),
        ("Ch1_Clock[Hz],3.2E+007\nCh1_CenterFrequency[Hz],1.325E+010\nA_I,A_Q", (32e6, 13.25e9)),
        ("Clock,10 MHz\nFrequency,1 kHz\nSample Rate,5\nCenter Frequency,7", (5, 7)),
    ],
)
def test_csv_reader_parses_tuning_from_analyser_header(header, expected):
    np.savetxt("a.csv", WORDS, "%.1f", ",", header=header, comments="")
    assert get_tuning(read_and_check("a.csv")) == expected


def test_csv_reader_ignores_centre_frequency_of_real_signal():
    table = np.c_[np.arange(600) * 1e-6, IQ.real]
    np.savetxt("a.csv", table, delimiter=",", header="Frequency,1000", comments="")
    assert get_tuning(read_and_check("a.csv", None, IQ.real)) == (1e6, None)


def test_raw_reader_rejects_inline_file_meta_sink_headers():
    header = b"\x09\x07\x02\0\x04strt\x0b" + bytes(8) + b"\x09\x07\x02\0\x07rx_rate\x04"
    with pytest.raises(InputError, match="File Meta Sink"):
        read_and_check("a.cfile", header + BYTES_BY_DATATYPE["cf32"])


@pytest.mark.parametrize("factor", [1, 1 + 1j])
def test_read_drops_q_that_is_zero_or_equal_to_i(monkeypatch, factor):
    passband = (900 * np.cos(np.arange(600)) + IQ.real).astype("f4")
    read_and_check("a.cf32", (factor * passband).astype("c8").tobytes(), passband)
    baseband = factor * np.sin(0.02 * np.arange(600)).astype("c8")
    read_and_check("a.cf32", baseband.tobytes(), baseband)
    monkeypatch.setattr("radjax.readers.interleaved.BLOCK_LENGTH", 600)
    with pytest.raises(InputError, match="but not later"):
        read_and_check("a.cf32", np.r_[factor * passband, IQ].astype("c8").tobytes())


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFEFFC, 0x7FFFFFFF, 2**31, 2**32 - 1])
def test_wav_reader_reads_to_end_of_file_with_placeholder_size(caplog, size):
    read_and_check("a.wav", encode_wav(BYTES_BY_DATATYPE["ci16"] + b"\1", size=size))
    assert "specifies no data size" in caplog.text


def test_wav_reader_warns_of_trailing_bytes_that_resemble_chunk(caplog):
    read_and_check("a.wav", encode_wav(BYTES_BY_DATATYPE["ci16"]) + b"abcdefgh" * 10)
    assert "last 80 bytes are not a valid chunk" in caplog.text


def test_raw_reader_rejects_text():
    with pytest.raises(InputError, match="the file is text"):
        read_and_check("a.cu8", b"I,Q\n" + b"-0.25,1.5e-3\n" * 100)


def test_read_array_excludes_time_row():
    time, values = np.arange(600) * 1e-6, np.random.default_rng(0).normal(size=(2, 600))
    [recording] = formats.read_array(np.array([time, values[0]]))
    assert (recording.sample_rate, list(next(recording.iter_blocks()))) == (1e6, list(values[0]))
    with pytest.raises(InputError, match="first row is time"):
        list(formats.read_array(np.array([time, *values])))


# These header fields are the row count, the column count and the name length.
@pytest.mark.parametrize("field", [1, 2, 4])
def test_matlab_reader_reads_version_4_and_rejects_oversized_header_field(field):
    samples = np.exp(1j * np.arange(600))
    scipy.io.savemat("a.mat", {"x": samples, "fs": 1e6, "note": "text"}, format="4")
    [recording] = formats.read(Path("a.mat"))
    assert (recording.sample_rate, list(next(recording.iter_blocks()))) == (1e6, list(samples))
    data = bytearray(Path("a.mat").read_bytes())
    struct.pack_into("<I", data, 4 * field, 2**30)
    with pytest.raises(InputError, match="the file cannot be read as MATLAB data;"):
        read_and_check("a.mat", data)


def test_wav_reader_reads_duplicate_channels_as_real():
    mono = np.random.default_rng(0).normal(0, 900, 600).astype("<i2")
    Path("a.wav").write_bytes(encode_wav(np.repeat(mono, 2).tobytes()))
    assert [list(next(recording.iter_blocks())) for recording in formats.read(Path("a.wav"))] == [
        list(mono)
    ] * 2


def test_wav_reader_reads_bw64():
    sizes = b"ds64", struct.pack("<QQQI", 0, WORDS.nbytes, 0, 0)
    read_and_check(
        "a.wav",
        encode_wav(BYTES_BY_DATATYPE["ci16"], sizes, size=2**32 - 1, magic=b"BW64")
        + b"axml\2\0\0\0<>",
    )


def test_wav_reader_requires_datatype_for_signed_bytes():
    with pytest.raises(InputError, match=r"signed bytes.*--datatype=ci8"):
        read_and_check("a.wav", encode_wav(BYTES_BY_DATATYPE["ci8"], bits=8))
    read_and_check("a.wav", datatype="ci8")


def test_read_array_rejects_wrong_signedness():
    with pytest.raises(InputError, match="look like ci8"):
        next(formats.read_array(WORDS.astype("u1")))


@pytest.mark.parametrize(("bits", "dtype"), [(16, "<i2"), (24, "<i4")])
def test_sdriq_reader_parses_and_validates_header(bits, dtype):
    header = struct.pack("<IQQII", 2_000_000, 5_800_000_000, 1704110400000, bits, 0)
    data = header + struct.pack("<I", zlib.crc32(header)) + WORDS.astype(dtype).tobytes()
    assert get_tuning(read_and_check("a.sdriq", data)) == (2e6, 5.8e9)
    with pytest.raises(InputError, match="header is corrupt"):
        read_and_check("a.sdriq", b"\1" + data[1:])


def encode_iq_tar(values, sample_format, channel_count=1, length=600, writer="FSW"):
    xml = f"""<?xml version="1.0" encoding="UTF-8"?><RS_IQ_TAR_FileFormat fileFormatVersion="2">
        <Samples>{length}</Samples><Clock unit="Hz">6.5e+006</Clock><Format>{sample_format}</Format>
        <DataType>{values.dtype}</DataType><NumberOfChannels>{channel_count}</NumberOfChannels>
        <Name>{writer}</Name><DataFilename>a.bin</DataFilename><UserData><RohdeSchwarz><SpectrumAnalyzer>
        <CenterFrequency unit="Hz">3.1e9</CenterFrequency>
        </SpectrumAnalyzer></RohdeSchwarz></UserData></RS_IQ_TAR_FileFormat>"""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in {"a.bin": values.tobytes(), "a.xml": xml.encode(), "a.xslt": b""}.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def test_iq_tar_reader_decodes_formats_and_rejects_invalid_archives():
    assert get_tuning(read_and_check("a.iq.tar", encode_iq_tar(WORDS.astype("f4"), "complex"))) == (
        6.5e6,
        3.1e9,
    )
    read_and_check("a.iq.tar", encode_iq_tar(np.c_[WORDS, -WORDS], "complex", 2), IQ, -IQ)
    read_and_check("a.iq.tar", encode_iq_tar(np.c_[np.abs(IQ), np.angle(IQ)], "polar"))
    assert get_tuning(read_and_check("a.iq.tar", encode_iq_tar(IQ.real, "real"), IQ.real)) == (
        6.5e6,
        None,
    )
    read_and_check("a.iq.tar", encode_iq_tar(WORDS, "complex", writer="Python iq.tar Writer"))
    with pytest.raises(InputError, match="consecutively"):
        read_and_check(
            "a.iq.tar",
            encode_iq_tar(np.r_[WORDS, WORDS], "complex", 2, writer="Python iq.tar Writer"),
        )
    with pytest.raises(InputError, match="fewer samples"):
        read_and_check("a.iq.tar", encode_iq_tar(WORDS, "complex", length=601))
    with pytest.raises(InputError, match="tar archive"):
        read_and_check("a.tar", encode_iq_tar(WORDS, "complex"), datatype="ci16")


def test_matlab_reader_parses_keysight_settings():
    header = {"XDelta": 7.8125e-8, "InputCenter": 3e9, "InputZoom": 1, "XDomain": 2}
    scipy.io.savemat("a.mat", header | {"Y": IQ[:, None], "TimeString": np.arange(30)})
    assert get_tuning(read_and_check("a.mat")) == (12.8e6, 3e9)
    scipy.io.savemat("a.mat", header | {"Y1": IQ.real, "Y2": IQ.imag, "InputZoom": 0})
    assert get_tuning(read_and_check("a.mat", None, IQ.real, IQ.imag)) == (12.8e6, None)


def test_matlab_reader_reads_version_7_3_complex_integers_in_struct():
    records = WORDS.view([("real", "<i2"), ("imag", "<i2")])
    variables = {
        "capture/iq": (records.T, "int16"),
        "capture/fs": ([[2e7]], "double"),
        "note": (np.full((40, 1), 65, "u2"), "char"),
    }
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for name, (values, matlab_class) in variables.items():
            file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_(matlab_class)
    with Path("a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert get_tuning(read_and_check("a.mat")) == (2e7, None)
    with h5py.File("a.mat", "r+") as file:
        file.create_dataset("rows", data=IQ.real.reshape(3, 200).T)
        file["rows"].attrs["MATLAB_class"] = np.bytes_("double")
    read_and_check("a.mat", None, *IQ.real.reshape(3, 200), variable="rows")


@pytest.mark.parametrize(("dtype", "fill"), [("<f4", np.nan), ("<i2", -(2**15))])
def test_digital_rf_reader_splits_at_fill_and_gaps(caplog, dtype, fill):
    words = np.stack([WORDS, -WORDS], axis=1).astype(dtype)
    words[:50] = words[200:230] = words[580:] = fill
    with h5py.File("rf@1.000.h5", "w") as file:
        file["rf_data"] = words.view([("r", dtype), ("i", dtype)])[..., 0]
        file["rf_data"].attrs.update(sample_rate_numerator=10**6, sample_rate_denominator=4)
        file["rf_data_index"] = np.array([[10**15, 0], [10**15 + 900, 400]], "u8")
    expected_segments = [
        IQ[50:200],
        IQ[230:400],
        -IQ[50:200],
        -IQ[230:400],
        IQ[400:580],
        -IQ[400:580],
    ]
    recordings = read_and_check("rf@1.000.h5", None, *expected_segments)
    assert [
        (recording.first_sample_index, recording.get_sample_time_s(0) * 250e3)
        for recording in recordings
        if not recording.channel
    ] == [pytest.approx(pair) for pair in [(50, 50), (230, 230), (400, 900)]]
    assert "100 missing samples" in caplog.text


@pytest.mark.parametrize("block_length", [2**20, 64, 7])
def test_read_trims_nan_at_ends_and_rejects_interior_nan(monkeypatch, caplog, block_length):
    monkeypatch.setattr("radjax.readers.interleaved.BLOCK_LENGTH", block_length)
    samples = np.r_[[np.nan] * 128, IQ, [np.nan] * 72].astype(np.complex64)
    assert read_and_check("a.cf32", samples.tobytes())[0].first_sample_index == 128
    assert "200 missing samples" in caplog.text
    samples[320:448] = np.nan
    with pytest.raises(InputError, match="sample 320 is NaN"):
        read_and_check("a.cf32", samples.tobytes())
    with pytest.raises(InputError, match="sample 0 is NaN"):
        read_and_check("a.cf32", samples[:128].tobytes())


def test_raw_reader_skips_incomplete_last_sample(caplog):
    read_and_check("a.cs16", BYTES_BY_DATATYPE["ci16"] + b"ab")
    assert "last 2 bytes" in caplog.text


def test_read_decompresses_gzip_or_reports_it():
    compressed = gzip.compress(BYTES_BY_DATATYPE["cu8"])
    assert get_tuning(read_and_check("g1_315M_250k.cu8.gz", compressed)) == (250e3, 315e6)
    for name, data in ("a.cu8", compressed), ("a.gz", compressed), ("a.csv.gz", compressed):
        with pytest.raises(InputError, match="gzip"):
            read_and_check(name, data)
    with pytest.raises(InputError, match="cannot be read as gzip"):
        read_and_check("a.cu8.gz", compressed[:-20])


@pytest.mark.parametrize("name", ["-", "pipe"])
def test_raw_reader_yields_stream_samples_before_end_of_stream(monkeypatch, name):
    os.mkfifo("pipe")
    first_block_received = threading.Event()

    def write_to_pipe():
        with Path("pipe").open("wb", buffering=0) as pipe:
            pipe.write(BYTES_BY_DATATYPE["ci16"][:402])  # This write ends within a sample.
            if first_block_received.wait(60):
                pipe.write(BYTES_BY_DATATYPE["ci16"][402:])

    (sender := threading.Thread(target=write_to_pipe, daemon=True)).start()
    with Path("pipe" if name == "-" else os.devnull).open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        for recording in formats.read(Path(name), datatype="ci16"):
            first_block = next(blocks := recording.iter_blocks())
            first_block_received.set()
            samples = np.hstack([first_block, *blocks])
    sender.join()
    assert (recording.length, len(first_block), list(samples)) == (None, 100, list(IQ))


def write_sigmf_pair(name="a", *, captures=({},), annotations=(), **fields):
    def add_core_prefix(values):
        return {f"core:{key}": value for key, value in values.items()}

    metadata = {
        "global": add_core_prefix(
            {"datatype": "ci16_le", "version": "1.2.0", "sample_rate": 1e6} | fields
        ),
        "captures": [
            add_core_prefix({"sample_start": 0, "frequency": 915e6} | capture)
            for capture in captures
        ],
        "annotations": [
            add_core_prefix({"sample_start": 10, "sample_count": 50} | annotation)
            for annotation in annotations
        ],
    }
    Path(f"{name}.sigmf-data").write_bytes(BYTES_BY_DATATYPE["ci16"])
    Path(f"{name}.sigmf-meta").write_text(json.dumps(metadata))
    return Path(f"{name}.sigmf-meta")


@pytest.mark.parametrize(
    ("seconds", "is_merged"),
    [
        (("00.000000", "00.000200", "00.000400"), True),
        (("00", "00.0002", "00.0004"), True),
        (("00.999", "01.000", "01.000"), True),
        (("00.000000000", "00.000200003", "00.000399998"), True),
        (("00.000000", "00.000250", "00.000500"), False),
        (("00", "01", "02"), False),
        (("xx", "xx", "xx"), False),
    ],
)
def test_sigmf_reader_merges_captures_with_contiguous_timestamps(seconds, is_merged):
    timestamps = [f"2024-01-01T12:00:{second}Z" for second in seconds]
    captures = [
        {"sample_start": 200 * n, "datetime": timestamp} for n, timestamp in enumerate(timestamps)
    ]
    read_and_check(
        write_sigmf_pair(captures=captures), None, *([IQ] if is_merged else IQ.reshape(3, 200))
    )


def test_sigmf_reader_includes_dropped_samples_in_time():
    captures = [
        {"global_index": 7000},
        {"sample_start": 100, "global_index": 7100},
        {"sample_start": 200, "global_index": 507_200},
        {"sample_start": 400},
    ]
    recordings = read_and_check(write_sigmf_pair(captures=captures), None, IQ[:200], IQ[200:])
    assert [
        (recording.first_sample_index, recording.get_sample_time_s(5)) for recording in recordings
    ] == [
        (0, 5e-6),
        (200, 0.500205),
    ]


def test_classify_finds_no_pulse_in_noise_split_by_dropped_samples():
    assert not classify(
        write_sigmf_pair(captures=[{}, {"sample_start": 300, "global_index": 9000}])
    )
    assert len(classify(write_sigmf_pair())) == 1


def test_sigmf_reader_splits_annotations_among_captures():
    Path("a.sigmf-data").write_bytes(bytes(8 * 600))
    metadata = {
        "global": {"core:datatype": "cf32_le"},
        "captures": [{"core:sample_start": n, "core:frequency": n} for n in (0, 200, 400)],
        "annotations": [
            {"core:sample_start": 150, "core:sample_count": 300},
            {"core:sample_start": 200, "core:sample_count": 10},
            {"core:sample_start": 350},
        ],
    }
    Path("a.sigmf-meta").write_text(json.dumps(metadata))
    actual = [
        [box[:2] for box in recording.annotations]
        for recording in formats.read(Path("a.sigmf-meta"))
    ]
    assert actual == [[(150, 50)], [(0, 10), (0, 200), (150, 50)], [(0, 50)]]


def test_sigmf_reader_extends_annotation_without_count_to_end_of_capture():
    path = write_sigmf_pair(
        captures=[{}, {"sample_start": 200}], annotations=[{"sample_count": None}]
    )
    assert [box[:2] for box in read_and_check(path)[0].annotations] == [(10, 190)]


@pytest.mark.parametrize("fields", [{}, {"dataset": "a.sigmf-data"}])
def test_sigmf_reader_ignores_metadata_only_when_data_exists(fields):
    assert len(read_and_check(write_sigmf_pair(metadata_only=True, **fields))) == 1


def test_sigmf_reader_uses_sample_rate_of_capture():
    path = write_sigmf_pair(captures=[{}, {"sample_start": 200}, {"sample_start": 400}])
    metadata = json.loads(path.read_text())
    metadata["captures"][1]["sdrangel:sample_rate"] = 2e6
    path.write_text(json.dumps(metadata))
    recordings = read_and_check(path, None, *IQ.reshape(3, 200))
    assert [recording.sample_rate for recording in recordings] == [1e6, 2e6, 1e6]
    assert all(recording.is_fragment for recording in recordings)
    assert [recording.get_sample_time_s(0) for recording in recordings] == pytest.approx(
        [0, 200e-6, 300e-6]
    )
    recordings = read_and_check(path, None, *IQ.reshape(3, 200), sample_rate=100)
    assert [recording.get_sample_time_s(0) for recording in recordings] == [0, 2, 4]


def test_sigmf_reader_normalises_annotation_bands():
    edges = [(914.65e6, 914.85e6), (100e3, 300e3), (915.4e6, 917e6), (1e9, 2e9)]
    annotations = [{"freq_lower_edge": low, "freq_upper_edge": high} for low, high in edges]
    [recording] = read_and_check(write_sigmf_pair(annotations=annotations))
    expected_bands = [(-0.25, 0.2), (0, 1), (0.2, 0.2), (0.45, 0.1)]
    assert recording.annotations == [pytest.approx((10, 50, *band)) for band in expected_bands]


def test_sigmf_reader_reads_collection_written_by_library():
    paths = [str(write_sigmf_pair(name)) for name in ("left", "right")]
    sigmf.SigMFCollection(paths).tofile("both")
    assert [
        recording.member for recording in read_and_check("both.sigmf-collection", None, IQ, IQ)
    ] == ["left", "right"]
    Path("right.sigmf-meta").unlink()
    with pytest.raises(InputError, match=r"right\.sigmf-meta is missing"):
        read_and_check("both.sigmf-collection")


def test_sigmf_reader_reports_unsupported_or_invalid_metadata():
    extension = {"name": "acme-packing", "version": "1.0.0", "optional": False}
    read_and_check(
        write_sigmf_pair(
            extensions=[extension | {"optional": True}, extension | {"name": "antenna"}]
        )
    )
    for fields, expected_message in (
        ({"extensions": [extension]}, "acme-packing"),
        ({"metadata_only": True, "dataset": "absent.bin"}, "absent.bin.*core:metadata_only"),
        ({"sample_rate": 1e-320}, "the sample rate is 1e-320"),
        ({"sample_rate": -1}, "the sample rate is -1"),
        ({"datatype": "cu16_le"}, "set core:datatype to ci16_le"),
    ):
        with pytest.raises(InputError, match=expected_message):
            read_and_check(write_sigmf_pair(**fields))


def annotate_and_load(path, overrides):
    result = Result(file=str(path), **RESULT_FIELDS)
    metadata = json.loads(annotate_recording(path, [result], overrides).read_text())
    [annotation] = metadata["annotations"]
    return metadata, (annotation["core:freq_lower_edge"], annotation["core:freq_upper_edge"])


def test_annotate_uses_tuning_of_existing_metadata_and_preserves_text():
    metadata, edges = annotate_and_load(
        write_sigmf_pair(description="roof \ud83d"), SampleParameters(None, 2e6, 1e9)
    )
    assert metadata["global"]["core:description"] == "roof \ud83d"
    assert edges == pytest.approx((915.1e6, 915.2e6), abs=1)


def test_annotate_stores_parameters_from_file_name():
    (path := Path("g001_315M_250k.cu8")).write_bytes(BYTES_BY_DATATYPE["cu8"])
    assert annotate_and_load(path, SampleParameters())[1] == pytest.approx(
        (315.025e6, 315.05e6), abs=1
    )
    assert get_tuning(read_and_check(path.with_suffix(".sigmf-meta"))) == (250e3, 315e6)


def test_classify_continues_after_internal_error_in_one_file(monkeypatch, capsys):
    def classify_file(path, *_):
        yield Result(file=f"{path} {1 / len(path.stem[1:])}", **RESULT_FIELDS)

    monkeypatch.setattr("radjax.analysis.files.classify_file", classify_file)
    assert main(["classify", "a.cu8", "caf\udce9.cu8"]) == 1
    printed = capsys.readouterr()
    assert "ZeroDivisionError" in printed.err
    assert "caf\\udce9.cu8" in printed.out
