"""`enroll`, on packets of devices that the shipped models have never seen."""

import numpy as np
import pytest

import radjax
from benchmarks.devices import Device, generate_recording
from benchmarks.enroll import write_annotated_recording
from benchmarks.scenes import cis, generate_complex_noise, generate_crowded_scene
from radjax.cli.main import main

HEADER = np.tile([1, 0, 1, 1], 5)
DEVICES = {
    "door": Device("pwm", 30, HEADER, 20, 0),
    "gate": Device("pwm", 45, HEADER, 20, 0),  # It differs from `door` by its rate alone.
    "meter": Device("fsk", 40, HEADER, 60, 2),
}


def write_examples(path, names):
    samples, boxes = generate_recording(
        np.random.default_rng(len(names)), [DEVICES[n] for n in names]
    )
    return write_annotated_recording(path, samples, boxes, names)


def classify_devices(model, sample_rate=1e6, rate_ratio=1):
    devices = [
        each._replace(chip_length=each.chip_length * rate_ratio) for each in DEVICES.values()
    ]
    samples, _ = generate_recording(np.random.default_rng(100), devices * 2)
    return [each.label for each in radjax.classify(samples, model=model, sample_rate=sample_rate)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("enroll")
    return radjax.enroll(write_examples(directory / "a", ["door", "meter"] * 8))


def test_enrolled_devices_are_recognised_at_any_sample_rate(model):
    assert classify_devices(model) == ["door", "OOK", "meter"] * 2
    assert classify_devices(model, 1.5e6, 1.5) == ["door", "OOK", "meter"] * 2


def test_other_signals_keep_their_answers(model):
    samples, *_ = generate_crowded_scene(np.random.default_rng(0))
    results, expected = (radjax.classify(samples, model=each) for each in (model, "auto"))
    assert model.classes == (*radjax.load("auto").classes, "door", "meter")
    assert [each.label for each in results] == [each.label for each in expected]
    assert [r.confidence for r in results] == pytest.approx(
        [r.confidence for r in expected], abs=1e-3
    )


def test_examples_are_added_to_a_saved_model_once(model, tmp_path, capsys):
    model.save(output := tmp_path / "model")
    arguments = ["enroll", str(write_examples(tmp_path / "b", ["gate"] * 4)), f"--output={output}"]
    assert main(arguments) == main(arguments) == 0
    assert capsys.readouterr().err.splitlines()[-3:] == [
        "door: 8 examples",
        "meter: 8 examples",
        "gate: 4 examples",
    ]
    assert classify_devices(output) == list(DEVICES) * 2

    assert main([*arguments, "--model=radar"]) == 1
    assert "holds another model" in capsys.readouterr().err
    (output / "examples.safetensors").write_bytes(b"truncated")
    with pytest.raises(radjax.InputError, match="enrolled examples"):
        radjax.load(output)


def test_labelled_rows_teach_a_waveform_of_varying_rate():
    rng, time = np.random.default_rng(0), np.arange(4096)

    def generate_combs(count):
        spacings = rng.uniform(0.004, 0.03, (count, 1))
        combs = sum(cis(k * spacings * time + rng.random((count, 1))) for k in range(-3, 4))
        return combs + generate_complex_noise(rng, combs.size).reshape(combs.shape)

    enrolled = radjax.enroll({"signal": generate_combs(32), "label": ["comb"] * 32})
    assert np.mean([each.label == "comb" for each in enrolled.classify(generate_combs(20))]) >= 0.8
    sweep = 3 * cis(2e-5 * time**2) + generate_complex_noise(rng, len(time))
    assert enrolled.classify(sweep)[0].family == "CHIRP"


def test_data_without_labels_and_contradictions_are_refused(tmp_path):
    samples, boxes = generate_recording(np.random.default_rng(0), [DEVICES["door"]])
    with pytest.raises(radjax.InputError, match="no labelled example"):
        radjax.enroll(
            write_annotated_recording(tmp_path / "a", samples, boxes, [""]), tmp_path / "m"
        )
    assert not (tmp_path / "m").exists()
    with pytest.raises(radjax.InputError, match="labelled both a and b"):
        radjax.enroll({"signal": [samples[:500]] * 2, "label": ["a", "b"]})
