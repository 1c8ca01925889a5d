"""Tests of CSV tables as written by oscilloscopes, data loggers, spreadsheets and scripts."""

import numpy as np
import pytest

from radjax import InputError
from radjax.readers import formats

RNG = np.random.default_rng(0)
SIGNAL_A, SIGNAL_B = np.round(RNG.normal(size=(2, 300)), 4)
IQ = SIGNAL_A + 1j * SIGNAL_B


def write_and_read_table(tmp_path, header, row_format, footer="", **flags):
    """Writes both signals as a 250 MS/s CSV table, and returns its (recording, samples) pairs."""
    values = (
        {"n": n, "t": (n - 99) * 4e-9, "ns": 4 * n, "a": SIGNAL_A[n], "b": SIGNAL_B[n]}
        for n in range(300)
    )
    lines = [
        row_format(**fields) if callable(row_format) else row_format.format(**fields)
        for fields in values
    ]
    (tmp_path / "a.csv").write_text(header + "\n".join(lines) + "\n" + footer, "utf-8")
    return [
        (recording, np.hstack([*recording.iter_blocks()]))
        for recording in formats.read(tmp_path / "a.csv", **flags)
    ]


def make_decimal_comma_formatter(template):
    return lambda **values: template.format(**values).replace(".", ",")


@pytest.mark.parametrize(
    ("header", "row_format", "expected_signals", "has_sample_rate"),
    [
        (
            "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-2e-05,4e-09,\n",
            "{n},{a},{b},",
            [SIGNAL_A, SIGNAL_B],
            1,
        ),
        ("X,CH3,Start,Increment,\nSequence,Volt,-2e-05,4e-09,\n", "{n},{a},", [SIGNAL_A], 1),
        ("Scale,0.2\nSource,CH1,CH2\nSecond,Volt,Volt\n", "{t},{a},{b}", [SIGNAL_A, SIGNAL_B], 1),
        ("x-axis,1,2\nsecond,Volt,Volt\n", "{t:+E},{a:+E},{b:+E}", [SIGNAL_A, SIGNAL_B], 1),
        ("x-axis,2\nsecond,Volt\n", "{t},{a}", [SIGNAL_A], 1),
        ("x-axis,1,3\n", "{t},{a},{b}", [SIGNAL_A, SIGNAL_B], 1),
        (
            "Model,MSO54\nSample Interval,4e-9\n\nTIME,CH1,CH3\n",
            "{t},{a},{b}",
            [SIGNAL_A, SIGNAL_B],
            1,
        ),
        (
            "Time;Channel A;Channel B\n(ns);(V);(mV)\n\n",
            make_decimal_comma_formatter("{ns};{a};{b}"),
            [SIGNAL_A, SIGNAL_B],
            1,
        ),
        ("CH1,CH2\n", "{a},{b}", [SIGNAL_A, SIGNAL_B], None),
        ("Time (s),Dev1/ai0,Dev1/ai1\n", "{t},{a},{b}", [SIGNAL_A, SIGNAL_B], 1),
        ("XDelta, 4e-9\nXDomain, 2\nY, \n", "{a},{b}", [IQ], 1),
        ("XDelta\t4e-9\nY\n", "{a}", [SIGNAL_A], 1),
        (
            "",
            lambda n, t, a, **_: f"{['Points,300', 'Source,CH1', ','][min(n, 2)]},,{t},{a},",
            [SIGNAL_A],
            1,
        ),
        ("", "{a},{t}", [SIGNAL_A], 1),
        ("", "{a},{t},{b}", [IQ], 1),
        ("", "{n},{t},{a}", [SIGNAL_A], 1),
        ("", ",,,{t},{a},,,,,{t},{b}", [SIGNAL_A, SIGNAL_B], 1),
        ("", "{a},{n}", [SIGNAL_A], None),
        (",Time (s),Channel 1 (V)\n", "{n},{t},{a}", [SIGNAL_A], 1),
        (",0,1\n", "{n},{a},{b}", [IQ], None),
        ("0,1\n", "{a},{b}", [IQ], None),
        (",0\n", "{n},{a}", [SIGNAL_A], None),
        ("value,time_ns\n", "{a},{ns}", [SIGNAL_A], 1),
        ("volts,Time [\N{MICRO SIGN}s]\n", lambda a, ns, **_: f"{a},{ns / 1000}", [SIGNAL_A], 1),
        ("Time (min),volts\n", "{t},{a}", [SIGNAL_A], None),
        ("Time (\ufffds),volts\n", "{t},{a}", [SIGNAL_A], None),
        ("Elapsed Time,volts\n", "{t},{a}", [SIGNAL_A], 1),
        ("time,volts\n", "{n},{a}", [SIGNAL_A], None),
        ("sample,amplitude\n", "{n},{a}", [SIGNAL_A], None),
        ("Time,Q,I\ns,V,V\n", "{t},{b},{a}", [IQ], 1),
        ("Time,Q,I\nsec,FS,FS\n", "{t},{b},{a}", [IQ], 1),
        ("time,Q,I\n-,-,-\n", "{t},{b},{a}", [IQ], 1),
        ("rx_q,rx_i\n", "{b},{a}", [IQ], None),
        ("Imaginary part,Real part\n", "{b},{a}", [IQ], None),
        ("QData,IData\n", "{b},{a}", [IQ], None),
        ("I1,Q1,I2,Q2\n", "{a},{b},{b},{a}", [IQ, 1j * IQ.conj()], None),
        ("Rate,1e6\nwhen,volts\n", "12:00:{n},{a}", [SIGNAL_A], None),
        ("I,Q\n", lambda a, b, **_: f'"{a}","{b}"'.replace(".", ","), [IQ], None),
        ("", make_decimal_comma_formatter("{a} {b}"), [IQ], None),
        ("volts\n", make_decimal_comma_formatter("{a}"), [SIGNAL_A], None),
        ("", make_decimal_comma_formatter("{a:e}"), [SIGNAL_A], None),
        ("Points,300\n", "{a},{b}", [IQ], None),
        (",0.5\n", "{a},{b}", [IQ], None),
        ("time,Q,I\nn/a,0.5,0.5\n", "{t},{b},{a}", [IQ], 1),
        ("fs,2.5e8\n", "{a},{b}", [IQ], 1),
        ("I|Q\n", "{a}|{b}", [IQ], None),
        ("# Q I\n", "{b} {a}", [IQ], None),
        ("time,x\n", "{t},({a}{b:+}j)", [IQ], 1),
        ("# Q,I\n", "{b} {a}", [IQ], None),
        ("# Q I\n", "{b},{a}", [IQ], None),
        ("# time,CH1,CH2\n", "{t} {a} {b}", [SIGNAL_A, SIGNAL_B], 1),
        ("Time (ns)  Channel A (V)  Channel B (V)\n", "{ns} {a} {b}", [SIGNAL_A, SIGNAL_B], 1),
        ('"Q" "I"\n', '"{n}" {b} {a}', [IQ], None),
        ("CH1,CH2\n", "{t},{a},{b}", [SIGNAL_A, SIGNAL_B], 1),
        ("# Samples from the bench\n", "{a} {b}", [IQ], None),
        ("CH1 capture\n", "{a},{b}", [IQ], None),
        (
            "Name:,Channel 1,Channel 2\nType:,raw,raw\nUnits:,V,V\nData:\n",
            "{t},{a},{b}",
            [SIGNAL_A, SIGNAL_B],
            1,
        ),
        (
            "Trace,CH1,CH2\nUnit,V,V\nSampleRate,2.5e8,2.5e8\nOffset,-1,-1\n",
            ",{a},{b}",
            [SIGNAL_A, SIGNAL_B],
            1,
        ),
        ("CH1V,CH2V,t0 =-1e-05,tInc = 4e-09,\n", "{a},{b},,", [SIGNAL_A, SIGNAL_B], 1),
        ("Sample Rate,250,MS/s\nI,Q\n", "{a},{b}", [IQ], 1),
        ("Sample Rate (GHz);0,25\nI;Q\n", "{a};{b}", [IQ], 1),
        ("Time interval:,0.004uS\nCH1\n", "{a}", [SIGNAL_A], 1),
        ("Sample Rate,250,furlongs\nI,Q\n", "{a},{b}", [IQ], None),
        ("timeNs,volts\n", "{ns},{a}", [SIGNAL_A], 1),
        ("distance,volts\n", "{t},{a}", [SIGNAL_A], None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_csv_reader_infers_signals_and_sample_rate_from_columns(
    tmp_path, header, row_format, expected_signals, has_sample_rate
):
    actual = write_and_read_table(tmp_path, header, row_format)
    assert len(actual) == len(expected_signals)
    for (recording, samples), expected in zip(actual, expected_signals, strict=True):
        assert np.iscomplexobj(samples) == np.iscomplexobj(expected)
        assert samples == pytest.approx(expected)
        assert recording.sample_rate == (has_sample_rate and pytest.approx(250e6))


def test_csv_reader_names_channels_and_combines_them_as_iq_on_request(tmp_path):
    table = "Time (s),CH1 (V),CH3 (V)\n", "{t},{a},{b}"
    assert [recording.member for recording, _ in write_and_read_table(tmp_path, *table)] == [
        "CH1 (V)",
        "CH3 (V)",
    ]
    for flags in ({"variable": "CH1,CH3"}, {"layout": "iq"}):
        [(recording, samples)] = write_and_read_table(tmp_path, *table, **flags)
        assert (recording.sample_rate, list(samples)) == (250e6, list(IQ))


@pytest.mark.parametrize("offset", [0, 60, 600])
@pytest.mark.parametrize("header", ["", "I,Q\n", "Capture 3\n"])
def test_csv_reader_reads_comma_separated_integers_as_columns(tmp_path, header, offset):
    [(_, samples)] = write_and_read_table(
        tmp_path, header, lambda a, b, **_: f"{30 * a:.0f},{30 * b + offset:.0f}"
    )
    assert list(samples) == list(np.round(30 * IQ + 1j * offset))


@pytest.mark.parametrize("header", ["", "I,Q\n"])
def test_csv_reader_keeps_monotonic_i_column(tmp_path, header):
    pulse = -np.exp(-0.01j * np.arange(300))
    [(_, samples)] = write_and_read_table(
        tmp_path, header, lambda n, **_: f"{pulse[n].real},{pulse[n].imag}"
    )
    assert samples == pytest.approx(pulse)


def test_csv_reader_reads_column_pairs_as_channels_with_iq_layout(tmp_path):
    with pytest.raises(InputError, match="--layout=iq if they are I, Q, I, Q"):
        write_and_read_table(tmp_path, "", "{a}, {b}, {b}, {a}")
    [(_, first), (recording, second)] = write_and_read_table(
        tmp_path, "", "{a}, {b}, {b}, {a}", layout="iq"
    )
    assert (list(first), list(second), recording.channel) == (
        list(IQ),
        list(SIGNAL_B + 1j * SIGNAL_A),
        1,
    )


def test_csv_reader_reads_wide_pandas_table_by_row(tmp_path):
    rows = SIGNAL_A.reshape(3, 100)
    lines = [["", *range(100)], *([n, *row] for n, row in enumerate(rows))]
    for first_column in (0, 1):  # The table is written with and without its index column.
        (tmp_path / "a.csv").write_text(
            "\n".join(",".join(map(str, cells[first_column:])) for cells in lines)
        )
        assert np.array_equal(
            [next(recording.iter_blocks()) for recording in formats.read(tmp_path / "a.csv")], rows
        )


@pytest.mark.parametrize(
    ("header", "row_format", "footer", "expected_warning", "expected_lengths"),
    [
        ("time,CH1,CH2\n", "{t},{a},", "", "'CH2' is empty", [300]),
        ("time,CH1,MATH\n", "{t},{a},{b}", "", "not channels: 'MATH'", [300]),
        ("time,x\n", lambda n, a, **_: f"{n**2 * 1e-9},{a}", "", "not evenly spaced", [300]),
        ("I,Q\n", "{a},{b}", "End,of data\n", "from line 302 on", [300]),
        ("I,Q\n", "{a},{b}", "0.5", "1 missing samples", [300]),
        (
            "CH1,CH2\n",
            lambda n, a, b, **_: f"{a},{b if 4 < n < 280 else ''}",
            "",
            "25 m",
            [300, 275],
        ),
    ],
)
def test_csv_reader_warns_of_skipped_data(
    tmp_path, caplog, header, row_format, footer, expected_warning, expected_lengths
):
    assert [
        len(samples) for _, samples in write_and_read_table(tmp_path, header, row_format, footer)
    ] == expected_lengths
    assert expected_warning in caplog.text


@pytest.mark.parametrize(
    ("header", "row_format", "expected_message"),
    [
        ("time,I,Q\n", "{t},{a},", "'Q' is empty"),
        ("time,I,Q\n", "{t},,{b}", "'I' is empty"),
        ("Magnitude,Phase\n", "{a},{b}", "may be I and Q, or two signals"),
        ("Second,Volt,Volt\n", "{t},{a},{b}", "may be I and Q, or two signals"),
        ("", lambda a, **_: f"{a + 9:.1f}".replace(".", ","), "two integers, or one number"),
        (
            "",
            make_decimal_comma_formatter("{a:.4f},{b:.4f}"),
            "both delimiters and decimal separators",
        ),
        ("I;Q\n", lambda a, b, **_: f"{2000 * a:,.0f};{2000 * b:,.0f}", "thousands separator"),
        ("I,Q\n", lambda n, a, b, **_: f"{a},{b if n != 50 else ''}", "line 52 has"),
        ("CH1\n", lambda n, a, **_: f"{a if n != 50 else 9.9e37}", "sample 50 is NaN"),
        ("Frequency (Hz),Level (dBm)\n", "{ns},{a}", "a spectrum"),
        ("XDelta,10\nXDomain,1\nY\n", "{a},{b}", "a spectrum"),
    ],
)
def test_csv_reader_rejects_ambiguous_or_invalid_table(
    tmp_path, header, row_format, expected_message
):
    with pytest.raises(InputError, match=expected_message):
        write_and_read_table(tmp_path, header, row_format)
