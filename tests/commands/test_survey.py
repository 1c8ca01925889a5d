"""`survey`, on channels whose power, times and kind are known."""

import json
import os
import signal
import threading
import tracemalloc
from copy import deepcopy
from time import sleep

import numpy as np
import pytest

import radjax
from benchmarks.scenes import cis, generate_complex_noise
from radjax.analysis.channel_statistics import ChannelStatistics, Measurements
from radjax.analysis.records import Result
from radjax.cli.main import main
from tests.stub_models import EnvelopeClassifier, build_channel_detector, build_steady_detector

RATE, LENGTH = 1e6, 600_000
FLAGS = {
    "model": EnvelopeClassifier(),
    "detector": build_channel_detector([(0.1, 0.01), (-0.2, 0.01)]),
}


def generate_band(intervals):
    """Returns unit noise with a signal of power 100 in each (family, frequency, start, stop)."""
    samples = generate_complex_noise(np.random.default_rng(0), LENGTH)
    for family, frequency, start, stop in intervals:
        tone = np.cos(2 * np.pi * 0.003 * (time := np.arange(start, stop)))
        modulated = cis(0.15 * tone) if family == "FM" else (1 + 0.6 * tone) / 1.18**0.5
        samples[start:stop] += 10 * modulated * cis(frequency * time)
    return samples.astype(np.complex64)


def test_rows_give_power_duty_cycle_count_and_times(tmp_path):
    bursts = [("AM", 0.1, start, start + 60_000) for start in (50_000, 200_000, 430_000)]
    generate_band([("FM", -0.2, 0, LENGTH), *bursts]).tofile(path := tmp_path / "a.cf32")
    fm, am = radjax.survey(path, sample_rate=RATE, frequency=1e8, plot=tmp_path / "a.svg", **FLAGS)
    assert (fm.family, fm.signal_count, fm.duty_cycle) == ("FM", 1, pytest.approx(1))
    assert (am.label, am.signal_count, am.family_confidence) == ("AM-DSB", 3, pytest.approx(0.9))
    assert (am.duty_cycle, am.first_start_s, am.last_stop_s) == pytest.approx(
        (0.3, 0.05, 0.49), abs=1e-3
    )
    assert (am.frequency_hz, am.bandwidth_hz) == pytest.approx((100.1e6, 6000), abs=200)
    for row in (fm, am):
        assert row.power_dbfs == pytest.approx(20, abs=0.2)
        assert row.band_snr_db == pytest.approx(10 * np.log10(100 / row.bandwidth), abs=1)
    assert "100.1 MHz AM-DSB" in (tmp_path / "a.svg").read_text()


def test_two_kinds_on_one_frequency_are_two_rows():
    starts = range(20_000, 560_000, 90_000)
    bursts = [
        (("AM", "FM")[i % 2], 0.1, start, start + 30_000 * (1 + i % 2))
        for i, start in enumerate(starts)
    ]
    rows = sorted(radjax.survey(generate_band(bursts), **FLAGS), key=lambda row: row.family)
    assert [(row.family, row.signal_count) for row in rows] == [("AM", 3), ("FM", 3)]
    assert [row.duty_cycle for row in rows] == pytest.approx([0.15, 0.3], abs=0.005)


@pytest.mark.parametrize(
    ("names", "times_s"),
    [(("a", "b"), (0, 0.9)), (("20260301_120010Z", "20260301_120000Z"), (0, 10.6))],
)
def test_files_of_one_band_are_one_survey(tmp_path, names, times_s):
    paths = [tmp_path / f"{name}.cf32" for name in names]
    for path, stop in zip(paths, (LENGTH, LENGTH // 2), strict=True):
        generate_band([("FM", 0.1, 0, stop)]).tofile(path)
    [row] = radjax.survey(paths, sample_rate=RATE, **FLAGS)
    assert (row.duty_cycle, row.signal_count) == pytest.approx((0.75, 2), abs=0.005)
    assert (row.first_start_s, row.last_stop_s) == pytest.approx(times_s, abs=1e-3)


@pytest.mark.parametrize("output_flag", ["--nojson", "--json"])
def test_stalled_stream_prints_tables_and_ends_on_interrupt(
    output_flag, tmp_path, monkeypatch, capsys
):
    detector, finished_event = build_steady_detector([(0.1, 0.01)]), threading.Event()
    monkeypatch.setattr("radjax.commands.survey.resolve_classifier", lambda _: FLAGS["model"])
    monkeypatch.setattr("radjax.commands.survey.resolve_band_detector", lambda *_: detector)
    os.mkfifo(pipe := tmp_path / "pipe")

    def write_then_interrupt():
        with pipe.open("wb") as file:
            file.write(generate_band([("FM", 0.1, 0, LENGTH)]).tobytes() * 4)
            file.flush()
            sleep(0.5)
            os.kill(os.getpid(), signal.SIGINT)
            finished_event.wait(60)

    threading.Thread(target=write_then_interrupt, daemon=True).start()
    flags = ["--datatype=cf32_le", "--sample_rate=1e6", "--interval=0.1", output_flag]
    assert main(["survey", str(pipe), *flags]) == 0
    finished_event.set()
    printed = capsys.readouterr()
    if output_flag == "--json":
        row = json.loads(printed.out)
        assert (row["duty_cycle"], row["signal_count"]) == pytest.approx((1, 1))
        assert "FM 0.90" in printed.err
    else:
        rows = [line for line in printed.out.splitlines() if "FM" in line]
        assert len(rows) > 1 and all(" 1.00 " in row for row in rows)


def test_statistics_take_constant_memory_and_stay_exact():
    fields = {"file": "", "start": 0, "length": 1, "frequency": 0, "bandwidth": 1, "snr_db": 0}
    result = Result(**fields, label="FM", confidence=1, family="FM", family_confidence=1)
    statistics, allocated_bytes = ChannelStatistics(), []
    tracemalloc.start()
    for index in range(2000):
        statistics.add_result(result, Measurements(0, 1, 0, 0, 0), (index, index + 0.25), index)
        if index in (500, 1999):
            allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[1] < allocated_bytes[0] + 10_000
    assert (statistics.get_signal_count(), statistics.get_airtime()) == (2000, 500)
    statistics.merge_from(deepcopy(statistics))  # Duplicates count once.
    assert (statistics.get_signal_count(), statistics.get_airtime()) == (2000, 500)


def test_channels_are_simultaneous_and_distant_tunings_have_separate_axes(tmp_path):
    samples = generate_band([("FM", 0.1, 100_000, 200_000), ("AM", -0.2, 400_000, 550_000)])
    samples.repeat(2).tofile(tmp_path / "a.sigmf-data")
    fields = {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:num_channels": 2}
    captures = [{"core:sample_start": i * 300_000, "core:frequency": 1e8 + i * 3e8} for i in (0, 1)]
    (tmp_path / "a.sigmf-meta").write_text(json.dumps({"global": fields, "captures": captures}))
    rows = radjax.survey(tmp_path / "a.sigmf-meta", plot=tmp_path / "a.svg", **FLAGS)
    assert [row.signal_count for row in rows] == [1, 1]
    assert [row.duty_cycle for row in rows] == pytest.approx([1 / 3, 1 / 2], abs=0.01)
    assert (tmp_path / "a.svg").read_text().count('id="axes_') == 4
