import csv
import json
import os
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pytest
import sigmf
from matplotlib.image import imread

from radjax.analysis.writers.lines import format_results_table
from radjax.classification.classifier import Prediction
from radjax.classification.limits import Limits
from radjax.cli.main import main
from radjax.commands.classify import classify
from radjax.dsp.padding import mirror_to_length
from radjax.errors import InputError

RATE, TUNED = 2e6, 1e9


class Slopes:
    """Stands in for a model: it says which way a sweep goes."""

    def __init__(self, shortens=True, names=("UP", "DOWN")):
        self.limits = Limits(32, 8192, "any", shortens)
        self.min_length, self.max_length, self.names = 32, 8192, names
        self.data = {}

    def has_shortened(self, length, label):
        return length > self.max_length

    def predict(self, inputs):
        predictions = []
        for [pulse] in inputs:
            first, second = np.array_split(pulse, 2)
            frequencies = [np.angle(np.vdot(half[:-1], half[1:])) for half in (first, second)]
            label, other = self.names if frequencies[1] > frequencies[0] else self.names[::-1]
            predictions.append(Prediction(label, 0.75, ((other, 0.25),), label, 1.0))
        return predictions


def generate_sweep(length, low=0.1, high=0.2):
    return 10 * np.exp(2j * np.pi * np.cumsum(np.linspace(low, high, length)))


def generate_noise(length):
    return np.random.default_rng(0).normal(size=2 * length).view(complex) / 2**0.5


@pytest.fixture
def run(monkeypatch, capsys):
    def run_classify(*words, model=None):
        monkeypatch.setattr("radjax.classification.classifier.load", lambda name: model or Slopes())
        code = main(["classify", *map(str, words)])
        return code, *(text.splitlines() for text in capsys.readouterr())

    return run_classify


@pytest.fixture
def capture(tmp_path):
    samples = generate_noise(60_000)
    samples[10_000:12_000] += generate_sweep(2000)
    samples[40_000:50_000] += generate_sweep(10_000, -0.1, -0.3)
    samples.astype(np.complex64).tofile(tmp_path / "a.sigmf-data")
    metadata = {
        "global": {
            "core:datatype": "cf32_le",
            "core:version": "1.0.0",
            "core:sample_rate": RATE,
            "core:offset": 500,
            "core:extensions": [{"name": "lab", "version": "1.0.0", "optional": True}],
            "lab:notes": {"who": "Zoë"},
        },
        "captures": [{"core:sample_start": 500, "core:frequency": TUNED}],
        "annotations": [{"core:sample_start": 10_600, "core:sample_count": 700, "lab:seen": 1}],
    }
    (tmp_path / "a.sigmf-meta").write_text(json.dumps(metadata))
    return tmp_path / "a.sigmf-meta"


def test_json(run, capture):
    code, out, err = run(capture, "--json")
    first, second = map(json.loads, out)
    assert (code, err) == (0, [])
    assert first == {
        "file": str(capture),
        "start": 10_000,
        "length": 2000,
        "start_s": 0.005,
        "duration_s": 0.001,
        "frequency": pytest.approx(0.15, abs=0.002),
        "bandwidth": pytest.approx(0.1, rel=0.05),
        "frequency_hz": pytest.approx(TUNED + 0.15 * RATE, abs=4000),
        "bandwidth_hz": pytest.approx(0.1 * RATE, rel=0.05),
        "snr_db": pytest.approx(20, abs=0.3),
        "band_snr_db": pytest.approx(30, abs=0.5),
        "power_dbfs": pytest.approx(20, abs=0.1),
        "label": "UP",
        "confidence": 0.75,
        "runners_up": [{"label": "DOWN", "confidence": 0.25}],
        "shortened": False,
        "family": "UP",
        "family_confidence": 1.0,
    }
    assert (second["label"], second["shortened"]) == ("DOWN", True)


def test_parameters_are_in_every_output(run, capture):
    model = Slopes(names=("LFM", "LFM+SCF"))
    [component], pair = (
        each.components for each in classify(capture, model=model, parameters=True)
    )
    truth = {"carrier": 0.15, "sweep": 0.1, "slope": 5e-5, "explained": 1}
    truth |= {"carrier_hz": TUNED + 0.15 * RATE, "sweep_hz": 2e5, "slope_hz_per_s": 2e8}
    assert component == {"label": "LFM"} | {k: pytest.approx(v, 0.005) for k, v in truth.items()}
    assert pair[1] == {"label": "SCF", "explained": pytest.approx(0, abs=0.01)}

    def print_lines(*flags):
        return run(capture, "--parameters", *flags, model=model)[1]

    assert json.loads(print_lines("--json")[0])["components"] == [component]
    first, second = csv.DictReader(print_lines("--csv"))
    assert (float(first["slope_hz_per_s"]), first["explained_2"]) == (
        component["slope_hz_per_s"],
        "",
    )
    assert float(second["explained_2"]) == pair[1]["explained"]
    described = "LFM: carrier 1.0003 GHz, sweep 200.1 kHz, slope 200.1 Hz/us, explained 100 %"
    assert print_lines()[3].strip() == described

    run(capture, "--annotate", model=model)
    print_lines("--annotate")  # The annotations that are there gain their components.
    sigmf.fromfile(str(capture)).validate()
    marks = json.loads(capture.read_text())["annotations"]
    assert [mark.get("radjax:components") for mark in marks] == [[component], None, pair]


def test_table(run, capture):
    _, (title, header, first, second), _ = run(capture)
    assert title == str(capture)
    assert " ".join(header.split()) == "start duration centre bandwidth band SNR label confidence"
    assert first.split()[:6] == ["5", "ms", "1", "ms", "1.0003", "GHz"]
    assert second.endswith("0.750  (shortened)")


def test_the_table_adds_a_family_that_is_sure_where_the_label_is_not(capture):
    [sure, *_] = classify(capture, model=Slopes())
    unsure = replace(sure, confidence=0.4, family="PSK", family_confidence=0.97)
    _, first, second = format_results_table([sure, unsure])
    assert "family" not in first
    assert second.endswith("0.400  (family PSK 0.970)")


def test_csv_keeps_names_as_text(run, capture):
    _, out, _ = run(capture, "--csv", model=Slopes(names=("=1+1", 'a,"b"')))
    rows = list(csv.DictReader(out))
    assert [(row["start"], row["label"]) for row in rows] == [
        ("10000", "'=1+1"),
        ("40000", 'a,"b"'),
    ]
    assert float(rows[1]["frequency"]) < 0


def test_segments(capture):
    def classify_spans(how):
        return [(r.start, r.length) for r in classify(capture, model=Slopes(), segments=how)]

    assert classify_spans("whole") == [(0, 60_000)]
    assert classify_spans("annotations") == [(10_100, 700)]
    assert classify_spans("detect") == classify_spans("auto") == [(10_000, 2000), (40_000, 10_000)]


@pytest.mark.parametrize("margins", [(1000, 1000), (0, 2000), (9000, 9000)])
def test_rows_with_noise_around_a_pulse_are_searched_unless_labelled(tmp_path, margins):
    pulse = np.pad(generate_sweep(2000), margins)
    rows = pulse + generate_noise(3 * len(pulse)).reshape(3, -1)
    np.save(tmp_path / "bare.npy", rows)
    found = classify(tmp_path / "bare.npy", model=Slopes())
    assert [r.row for r in found] == [0, 1, 2]
    np.testing.assert_allclose(
        [(r.start, r.length) for r in found], [(margins[0], 2000)] * 3, atol=4
    )
    np.savez(tmp_path / "cut.npz", signal=rows, label=["UP"] * 3)
    assert [r.length for r in classify(tmp_path / "cut.npz", model=Slopes())] == [len(pulse)] * 3


@pytest.mark.parametrize("gain", [0.02, 0.1, 3])
def test_cut_rows_stay_whole_even_if_they_beat(tmp_path, gain):
    pairs = [
        generate_sweep(4000) - generate_sweep(4000, 0.1 + gap, 0.2 + gap)
        for gap in np.arange(1, 12) / 8000
    ]
    np.save(tmp_path / "a.npy", gain * np.stack(pairs) + generate_noise(44_000).reshape(11, -1))
    assert [r.length for r in classify(tmp_path / "a.npy", model=Slopes())] == [4000] * 11


def test_rows_without_pulses_are_counted(run, tmp_path):
    np.save(tmp_path / "a.npy", generate_noise(120_000).reshape(3, -1))
    assert run(tmp_path / "a.npy")[2][0].endswith("--segments=whole (3 times)")


def test_a_slightly_short_pulse_is_continued():
    tone = generate_sweep(32, 0.1, 0.1)
    np.testing.assert_allclose(mirror_to_length(tone[:24], 32), tone)


def test_a_signal_too_short_for_the_model_is_unknown(capture):
    model = Slopes()
    model.limits = Limits(5000, 30_000, "any")
    short, long = classify(capture, model=model)
    assert (short.start, short.length, short.label, short.confidence) == (
        10_000,
        2000,
        "unknown",
        0,
    )
    assert long.label == "DOWN"


def test_an_array_in_memory_is_classified_as_its_npy_file_is(tmp_path):
    rng, n = np.random.default_rng(0), np.arange(1200)
    samples = 0.05 * (rng.normal(size=4000) + 1j * rng.normal(size=4000))
    samples[1000:2200] += np.exp(2j * np.pi * (0.075 * n + n**2 / 16000))
    np.save(tmp_path / "a.npy", samples)
    flags = {"sample_rate": 2e6, "frequency": 1e9}
    [stored] = classify(tmp_path / "a.npy", **flags)
    assert stored.frequency_hz == pytest.approx(1e9 + 0.15 * 2e6, abs=1e4)
    for array in (samples, list(samples), np.c_[samples.real, samples.imag]):
        [held] = classify(array, **flags)
        assert vars(held) == vars(stored) | {"file": "<array>"}
    with pytest.raises(InputError, match="no metadata"):
        classify(samples, annotate=True, **flags)


def test_annotating_loses_nothing_and_repeats_nothing(run, capture):
    before = json.loads(capture.read_text())
    capture.chmod(0o640)
    for _ in range(2):
        assert run(capture, "--annotate")[0] == 0
    after = json.loads(capture.read_text())
    up, user_annotation, down = after["annotations"]
    assert after["global"]["core:extensions"].pop()["name"] == "radjax"
    assert after | {"annotations": [user_annotation]} == before
    assert (up["core:sample_start"], up["core:sample_count"]) == (10_500, 2000)
    assert down["core:freq_lower_edge"] == pytest.approx(TUNED - 0.3 * RATE, abs=1e4)
    assert capture.stat().st_mode & 0o777 == 0o640
    sigmf.fromfile(capture).validate()


def test_annotating_bare_samples_makes_their_metadata(run, capture):
    bare = capture.with_suffix(".sigmf-data").rename(capture.with_name("b.cfile"))
    assert run(bare, "--annotate", "--sample_rate=1e6")[0] == 0
    made = sigmf.fromfile(bare.with_suffix(".sigmf-meta"))
    made.validate()
    assert [mark["core:label"] for mark in made.get_annotations()] == ["UP", "DOWN"]
    assert len(classify(bare.with_suffix(".sigmf-meta"), model=Slopes())) == 2
    before = bare.with_suffix(".sigmf-meta").read_text()
    code, out, _ = run(bare, "--annotate", "--sample_rate=1e6", "--json")
    assert (code, len(out), bare.with_suffix(".sigmf-meta").read_text()) == (0, 2, before)
    assert "describes other samples" in run(bare, "--annotate", "--datatype=ci16_le")[2][0]


@pytest.mark.parametrize("first_segments", ["annotations", "detect"])
def test_annotating_annotated_segments_is_idempotent(run, capture, first_segments):
    run(capture, "--annotate", f"--segments={first_segments}")
    first_output = run(capture, "--annotate", "--segments=annotations")[1]
    first_text = capture.read_text()
    assert run(capture, "--annotate", "--segments=annotations")[1] == first_output
    assert capture.read_text() == first_text
    expected_count = {"annotations": 2, "detect": 4}[first_segments]
    assert len(json.loads(first_text)["annotations"]) == expected_count


def test_plot(run, capture, tmp_path):
    plot = tmp_path / "a.png"
    assert run(capture, f"--plot={plot}", model=Slopes(names=(r"$\bad{$", "_b")))[0] == 0
    red, _, blue, _ = imread(plot).T
    assert (blue - red > 0.3).any() and (red - blue > 0.3).any()  # A box of each label's colour.
    assert "already exists" in run(capture, f"--plot={plot}")[2][0]


def test_a_closed_pipe_stops_classify_only_if_no_file_was_requested(run, capture, tmp_path):
    def run_into_closed_pipe(*words):
        read_end, write_end = os.pipe()
        os.close(read_end)
        with os.fdopen(write_end, "w") as pipe, redirect_stdout(pipe):
            return run(*words)[0]

    assert run_into_closed_pipe(capture, "--annotate", f"--plot={tmp_path / 'a.svg'}") == 0
    assert len(json.loads(capture.read_text())["annotations"]) == 3
    assert "DOWN" in (tmp_path / "a.svg").read_text()
    assert run_into_closed_pipe(capture, tmp_path / "missing.wav") == 0
    assert run_into_closed_pipe(capture, tmp_path / "missing.wav", "--annotate") == 1


def test_a_bad_file_or_row_does_not_lose_the_others(run, capture, tmp_path):
    rows = np.stack([generate_sweep(100)] * 4)
    rows[1, 7], rows[2] = np.nan, 0
    np.save(tmp_path / "rows.npy", rows)
    code, out, err = run(tmp_path / "no.wav", tmp_path / "rows.npy", capture, "--json")
    assert code == 1
    assert [json.loads(line).get("row") for line in out] == [0, 3, None, None]
    assert "no.wav does not exist" in err[0]
    assert "rows.npy: row 1, sample 7 is NaN" in err[1] and err[1].endswith("(and 1 more)")
    assert len(err) == 2


def test_a_pulse_too_long_for_the_model_is_an_error(run, capture):
    code, out, [error] = run(capture, "--json", model=Slopes(shortens=False))
    assert (code, len(out)) == (1, 1)
    assert "the signal at sample 40000 has 10,000 samples" in error


def test_finding_nothing_is_said(run, tmp_path):
    np.save(tmp_path / "a.npy", generate_noise(50_000))
    code, out, [note] = run(tmp_path / "a.npy")
    assert (code, out) == (0, [])
    assert "no signals found" in note


@pytest.mark.parametrize(
    ("samples", "flags", "cause"),
    [
        (generate_sweep(10), {}, "has 10 samples"),
        (np.zeros(100), {}, "all zeros"),
        (generate_sweep(100), {"segments": "annotations"}, "only SigMF has annotations"),
        (generate_sweep(100), {"segments": "some"}, "--segments must be"),
        (generate_sweep(100), {"annotate": True}, "only SigMF pairs and raw samples"),
        (generate_sweep(100), {"sample_rate": -1}, "positive"),
        (generate_sweep(100), {"sample_rate": 1e-320}, "--sample_rate is 1e-320"),
        (generate_sweep(100), {"sample_rate": 1e300}, "from 1e-09 to 1e"),
        (generate_sweep(100), {"datatype": "int16"}, "not a datatype"),
        (generate_sweep(100), {"plot": "a.doc"}, "must end in"),
    ],
)
def test_refusals(tmp_path, samples, flags, cause):
    np.save(tmp_path / "a.npy", samples)
    with pytest.raises(InputError, match=cause):
        classify(tmp_path / "a.npy", model=Slopes(), **flags)
