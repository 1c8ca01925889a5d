import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import radjax
from benchmarks.emitters import SAMPLE_RATE, generate_three_radars, matches_radars
from radjax.analysis.records import Result
from radjax.analysis.writers import lines
from radjax.cli.main import main
from radjax.readers import pulse_tables

# Arrival times of a constant-PRI emitter and of a staggered emitter, in microseconds.
TIMES_US = np.concatenate([np.arange(40) * 250.5, np.cumsum(np.resize([300, 410], 30))])
TRUE_EMITTERS = np.repeat([0, 1], [40, 30])
FREQUENCIES_MHZ, WIDTHS_US = (
    np.array([9300.5, 9410])[TRUE_EMITTERS],
    np.array([1.5, 8])[TRUE_EMITTERS],
)


def write_table(
    path, header, delimiter=",", decimal_mark=".", columns=(TIMES_US, FREQUENCIES_MHZ, WIDTHS_US)
):
    rows = (
        delimiter.join(str(value).replace(".", decimal_mark) for value in row)
        for row in zip(*columns, strict=True)
    )
    path.write_text("\n".join([header, *rows]) + "\n", "utf-8")
    return path


def assert_expected_emitters(emitters):
    assert [(emitter.pri_type, emitter.pulses) for emitter in emitters] == [
        ("constant", tuple(range(40))),
        ("stagger", tuple(range(40, 70))),
    ]
    assert emitters[0].pri_s == pytest.approx(250.5e-6)
    assert emitters[1].levels_s == pytest.approx((300e-6, 410e-6))
    assert emitters[0].frequency_hz == pytest.approx((9300.5e6, 9300.5e6))
    assert emitters[1].width_s == pytest.approx((8e-6, 8e-6))


@pytest.mark.parametrize(
    ("header", "delimiter", "decimal_mark"),
    [
        ("toa_us,rf_mhz,pw_us", ",", "."),
        ('\ufeff"TOA (µs)","Centre Frequency [MHz]","Pulse Width (us)"', ",", "."),
        ("Site 4\nTime;12:00\n\nArrival time;Freq;Duration\n[us];[MHz];[us]", ";", ","),
        ("timeOfArrivalUs\tfreqMHz\tpulseWidthUs", "\t", "."),
        ("# ToA (us) CF (MHz) PW (us)", "  ", "."),
    ],
)
def test_emitters_parses_table_headings_and_units(tmp_path, header, delimiter, decimal_mark):
    assert_expected_emitters(
        radjax.emitters(write_table(tmp_path / "pulses.csv", header, delimiter, decimal_mark))
    )


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_emitters_prints_scores_for_turing_challenge_files(tmp_path, capsys, shape):
    with h5py.File(path := tmp_path / "train.h5", "w") as file:
        file["data"] = np.column_stack(
            [TIMES_US, FREQUENCIES_MHZ, WIDTHS_US, 30 * TRUE_EMITTERS, -90 + 0 * TRUE_EMITTERS]
        )
        file["labels"] = np.where(TIMES_US < 500, 7, TRUE_EMITTERS).reshape(shape)
    assert_expected_emitters(radjax.emitters(path))
    assert main(["emitters", str(path)]) == 0
    summary, _, first, _, scores = capsys.readouterr().out.splitlines()
    assert summary.endswith("70 pulses, 2 emitters, 0 strays")
    assert first.split()[:5] == ["0", "40", "constant", "250.5", "us"]
    # The expected completeness is 1 - 3/70 H(2/3, 1/3) / H(4/7, 3/7), where H is the entropy.
    assert "completeness 0.960" in scores


@pytest.mark.parametrize("header", ["toa", "time (min)", "times", ""])
def test_emitters_requires_time_unit_when_heading_has_none(tmp_path, header):
    path = write_table(tmp_path / "times.txt", header, columns=[TIMES_US[:40]])
    with pytest.raises(radjax.InputError, match="cannot be told; pass --time_unit"):
        radjax.emitters(path)
    (emitter,) = radjax.emitters(path, time_unit="ms")
    assert (emitter.pri, emitter.pri_s) == pytest.approx((250.5, 0.2505))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("toa_s,pw_s\n1,2\nsoon,2\n", "line 3 has 'soon' as 'toa_s'"),
        ('Site 4\ntoa,note\ns,\n\n1,"a\n# b"\n# remark\nsoon,c\n', "line 8 has 'soon'"),
        ('{"toa_s": 1}\n\n{"toa_s": "soon"}', "line 3 has 'soon'"),
        ('[{"toa_s": 1},\n{"toa_s": "soon"}]', "row 1 (counted from 0) has 'soon'"),
        ('[{"toa_s": 1},\n{"toa_s"]', "line 2 cannot be read as JSON"),
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ("toa_s,pw_s\n1,2\n#REF!,2\n", "line 3 has '#REF!'"),
        ("toa_s,pw_s\n1,2\n,2\n", "line 3 has no 'toa_s'"),
        ("toa_s,pw_s\n1,2\n2,5,2\n", "line 3 has more cells"),
        ("rf_hz,pw_s\n1,2\n", "no column of arrival times"),
        ('{"toa_s": 1}\n{"toa_s"', "line 2 cannot be read as JSON"),
    ],
)
def test_emitters_reports_invalid_table_and_processes_other_files(tmp_path, capsys, text, message):
    (invalid_path := tmp_path / "bad.csv").write_text(text)
    valid_path = write_table(tmp_path / "good.csv", "toa_us,rf_mhz,pw_us")
    assert main(["emitters", str(invalid_path), str(valid_path), "--json"]) == 1
    captured = capsys.readouterr()
    assert [json.loads(line)["count"] for line in captured.out.splitlines()] == [40, 30]
    assert captured.err.startswith(f"radjax: {invalid_path}")
    assert message in captured.err


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_emitters_distinguishes_rows_starting_with_hash_from_comments(tmp_path, delimiter):
    header = delimiter.join(["id", "toa_us", "rf_mhz", "pw_us"]) + '\n# scan 2 of\n# "a, b, c, d'
    columns = ([f"#{i}" for i in range(70)], TIMES_US, FREQUENCIES_MHZ, WIDTHS_US)
    assert_expected_emitters(
        radjax.emitters(write_table(tmp_path / "ids.csv", header, delimiter, columns=columns))
    )


def test_emitters_preserves_nanoseconds_of_unix_timestamps(tmp_path):
    times = 1_700_000_000_000_000_000 + 10_001 * np.arange(40)
    seconds = [f"{time // 10**9}.{time % 10**9:09}" for time in times]
    for source in (
        {"toa_ns": times},
        write_table(tmp_path / "ns.csv", "toa_ns", columns=[times]),
        write_table(tmp_path / "s.csv", "toa_s", columns=[seconds]),
    ):
        (emitter,) = radjax.emitters(source)
        assert (emitter.pri_type, emitter.pri_s) == (
            "constant",
            pytest.approx(10_001e-9, abs=1e-15),
        )


def test_emitters_rejects_time_unit_that_contradicts_heading():
    for name, unit in [("toa_us", "ms"), ("toa_us", "samples"), ("toa_samples", "us")]:
        with pytest.raises(radjax.InputError, match=f"'{name}' is not in {unit}; leave out"):
            radjax.emitters({name: TIMES_US[:40]}, time_unit=unit)
    assert radjax.emitters({"toa_us": TIMES_US[:40]}, time_unit="us")[0].pri == 250.5


def test_emitters_prints_sample_counts_as_integers(tmp_path, capsys):
    columns = (123_456 * np.arange(40), np.resize([999, 1000, 1001], 40))
    path = write_table(tmp_path / "in.csv", "start,length", columns=columns)
    assert main(["emitters", str(path)]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["123456", "999", "to", "1001"]


def test_emitters_handles_unsorted_duplicate_single_and_zero_rows(tmp_path):
    order = np.random.default_rng(0).permutation(140) % 70
    emitters = radjax.emitters({"toa_us": TIMES_US[order], "pw_us": WIDTHS_US[order]})
    assert [set(TRUE_EMITTERS[order][list(emitter.pulses)]) for emitter in emitters] == [{0}, {1}]
    assert [(emitter.count, emitter.pri_type) for emitter in emitters] == [
        (80, "constant"),
        (60, "stagger"),
    ]
    (emitter,) = radjax.emitters({"toa_s": [3.0], "rf_hz": [1e9]})
    assert (emitter.pulses, emitter.pri_type, emitter.pri) == ((0,), "unknown", None)
    assert radjax.emitters(write_table(tmp_path / "none.csv", "toa_s,pw_s", columns=[])) == []
    assert radjax.emitters([]) == []


def test_emitters_sorts_small_table_of_noisy_pulses():
    rows = np.r_[:6, 40:46]
    frequencies_mhz = np.random.default_rng(0).normal(FREQUENCIES_MHZ[rows], 1)
    emitters = radjax.emitters({"toa_us": TIMES_US[rows], "rf_mhz": frequencies_mhz})
    assert [emitter.pulses for emitter in emitters] == [tuple(range(6)), tuple(range(6, 12))]


@pytest.mark.parametrize("header", [",Time (s),Channel 1 (V)", "index,time,amplitude", "n,I,Q"])
def test_pulse_table_reader_returns_none_for_oscilloscope_csv(tmp_path, header):
    columns = (np.arange(70), np.arange(70) * 1e-6, np.sin(TIMES_US))
    assert pulse_tables.read(write_table(tmp_path / "scope.csv", header, columns=columns)) is None


def test_emitters_output_preserves_cells_and_does_not_overwrite(tmp_path):
    notes = np.where(TRUE_EMITTERS, "=1+1", "-2.50")
    columns = (TIMES_US, WIDTHS_US, notes, np.where(TRUE_EMITTERS, "b", "a"))
    path = write_table(tmp_path / "in.csv", "toa_us,pw_us,note,emitter", columns=columns)
    radjax.emitters(path, output=tmp_path / "out.csv", plot=tmp_path / "out.svg")
    header, first, *_, last = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["toa_us", "pw_us", "note", "true_emitter", "emitter"]
    assert (first, last[2:]) == (["0.0", "1.5", "-2.50", "a", "0"], ["'=1+1", "b", "1"])
    assert "1: stagger" in (tmp_path / "out.svg").read_text()
    with pytest.raises(radjax.InputError, match="already exists"):
        radjax.emitters(path, output=path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_emitters_output_preserves_bytes_of_other_columns(tmp_path, encoding):
    notes = ["café", "C:\\new\u00a0data", "a\tb", '"two\r\n# lines"', '"say ""hi"""']
    rows = ["toa_us,opérateur %", *(f"{100 * i},{note}" for i, note in enumerate(notes))]
    (tmp_path / "in.csv").write_bytes("\r\n".join(rows).encode(encoding))
    radjax.emitters(tmp_path / "in.csv", output=tmp_path / "out.csv")
    expected = f"{rows[0]},emitter\n" + "".join(f"{row},0\n" for row in rows[1:])
    assert (tmp_path / "out.csv").read_bytes() == expected.encode(encoding)


def test_emitters_output_escapes_lone_surrogate(tmp_path):
    radjax.emitters([{"toa_s": 1, "note": "a\ud83d"}], output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == r"1,a\ud83d,0"


def test_emitters_returns_empty_list_for_empty_stdin(monkeypatch):
    with Path(os.devnull).open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert radjax.emitters("-") == []


def test_emitters_identifies_three_radars_in_iq_recording(tmp_path):
    generate_three_radars(np.random.default_rng(0), 200_000)[0].tofile(
        path := tmp_path / "radars.cf32"
    )
    emitters = radjax.emitters(path, sample_rate=SAMPLE_RATE)
    assert matches_radars(emitters)
    assert all(emitter.pri_s == pytest.approx(emitter.pri / SAMPLE_RATE) for emitter in emitters)


def generate_results(rate):
    """Yields the results of `classify` for `TIMES_US` in a recording sampled at 10 MHz.

    `rate` is the sample rate in Hz for the fields in SI units, or None to leave them unset.
    """
    for time, truth in sorted(zip(TIMES_US, TRUE_EMITTERS.tolist(), strict=True)):
        start, length, frequency = int(10 * time), 150 + 650 * truth, 0.2 * truth - 0.1
        yield Result(
            file="my  capture.cf32",
            start=start,
            length=length,
            frequency=frequency,
            bandwidth=0.01,
            start_s=rate and start / rate,
            duration_s=rate and length / rate,
            frequency_hz=rate and frequency * rate,
            bandwidth_hz=rate and 0.01 * rate,
            snr_db=-3.0,
            label=["LFM", "SCF+BPSK"][truth],
            confidence=0.6,
            family="CHIRP",
            family_confidence=0.9,
        )


@pytest.mark.parametrize("rate", [10e6, None])
@pytest.mark.parametrize(
    "formatter", [lines.format_results_json, lines.format_results_csv, lines.format_results_table]
)
def test_emitters_gives_same_output_for_each_result_format(tmp_path, formatter, rate):
    (path := tmp_path / "results.txt").write_text("\n".join(formatter(generate_results(rate))))
    for first, second in (radjax.emitters(path), radjax.emitters(generate_results(rate))):
        assert (first.file, first.count, first.label) == ("my  capture.cf32", 40, "LFM")
        assert (second.count, second.pri_type, second.label) == (30, "stagger", "SCF+BPSK")
        assert (first.pri_s if rate else first.pri / 10e6) == pytest.approx(250.5e-6)


def test_result_table_suggests_emitters_command_only_when_long():
    results = list(generate_results(None))
    assert "`radjax emitters`" in list(lines.format_results_table(results))[-1]
    assert "emitters" not in "".join(lines.format_results_table(results[:10]))


def test_emitters_sorts_each_recording_separately():
    results = [
        {"file": file, "start": start, "length": 50, "label": "LFM", "confidence": 1}
        for file, first_start in [("a", 0), ("b", 300)]
        for start in range(first_start, 20_000, 1000)
    ]
    emitters = radjax.emitters(results)
    assert [(emitter.emitter, emitter.file, emitter.pri) for emitter in emitters] == [
        (0, "a", 1000),
        (1, "b", 1000),
    ]


def test_emitters_separates_radars_by_slope_alone():
    starts = np.cumsum(np.random.default_rng(0).uniform(700, 1300, (2, 20)), axis=1)
    common_fields = {"length": 50, "label": "LFM", "confidence": 1}
    results = [
        common_fields | {"start": start, "components": [{"label": "LFM", "slope": slope}]}
        for slope, radar_starts in zip((1e-4, -1e-4), starts, strict=True)
        for start in radar_starts
    ]
    pulse_sets = {emitter.pulses for emitter in radjax.emitters(results)}
    assert pulse_sets == {tuple(range(20)), tuple(range(20, 40))}


def test_command_modules_do_not_import_scikit_learn():
    code = "import sys, radjax.cli.classify, radjax.cli.emitters, radjax.commands.classify\n"
    subprocess.run([sys.executable, "-c", code + "assert 'sklearn' not in sys.modules"], check=True)
