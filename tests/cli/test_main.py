import json
import subprocess
import sys
from pathlib import Path

import pytest

import radjax
from radjax import registry
from radjax.cli import runtime
from radjax.cli.main import main

LAUNCH_SCRIPT = Path(__file__).parents[2] / "launch.py"
TRAIN_COMMAND = "train --config={config} --workdir={tmp}/run"


@pytest.fixture
def run_cli(capsys, monkeypatch, tiny_config, tiny_run, tmp_path):
    monkeypatch.setattr(runtime, "configure", lambda: None)

    def run_command_line(line):
        argv = [w.format(config=tiny_config, run=tiny_run, tmp=tmp_path) for w in line.split()]
        return main(argv), *capsys.readouterr()

    return run_command_line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "use train"),
        ("train --config=quick", "--workdir is missing"),
        ("train --conifg=quick", "Unknown command line flag 'conifg'"),
        ("train --config=quik --workdir={tmp}/run", "unknown config 'quik'"),
        ("train --config=own_data --workdir={tmp}/run", "--config.data.path=FILE"),
        (TRAIN_COMMAND + " --config.train.step=5", "the nearest is 'train.steps'"),
        (TRAIN_COMMAND + " --config.train.steps=many", "give a value like 300"),
        (TRAIN_COMMAND + " --config.train.steps=0", "1 or more"),
        (TRAIN_COMMAND + " --config.train.minutes=-1", "positive number"),
        (TRAIN_COMMAND + " --config.train.dtype=int8", "float32 or bfloat16"),
        (TRAIN_COMMAND + " --config.model.heads=5", "do not divide"),
        (TRAIN_COMMAND + " --config.model.name=absent", "unknown model 'absent'"),
        (TRAIN_COMMAND + " --config.data.waveforms=SCF,OFDM", "unknown waveform 'OFDM'"),
        (TRAIN_COMMAND + " --config.data.length=200,300", "the front end takes 256"),
        (TRAIN_COMMAND + " --config.data.length=200", "data.length"),
        (TRAIN_COMMAND + " --config.data.power_ratio=1,3", "data.power_ratio"),
        (TRAIN_COMMAND + " --config.data.seed=None", "data.seed"),
        (TRAIN_COMMAND + " --config.train.schedule=(0,1),(1,)", "(progress, factor) pairs"),
        ("train --config=quick --workdir={tmp}/run --config.frontend.without=chirp", "of spectrum"),
        ("evaluate --model={tmp}", "there is no model at"),
        ("evaluate --model={run} {tmp}/missing.npz", "does not exist"),
        ("evaluate --model={run} {config}", "cannot be read as a labelled"),
        ("generate --config={config} --output={tmp}/x.txt", "end its name in .npz"),
        ("generate --config=quick --output={tmp}/x.h5 --count=4000000000", "free disk"),
        ("evaluate --model={run} --split=all", "unknown split 'all'"),
        ("evaluate --model={run} --config.data.examples.train=5", "does not change the test split"),
        ("evaluate --model={run} --config.data.channel.tilt.most_db=5", "tilt.share is 0"),
        ("export --model={run} --output={tmp}/m.onnx", "not the .onnx format"),
        ("list --import=no_such_module", "no_such_module"),
        ("list --import={tmp}/missing.py", "give the path of a .py file"),
    ],
)
def test_main_reports_invalid_input_in_one_line_and_writes_no_files(
    run_cli, tmp_path, line, message
):
    code, out, err = run_cli(line)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_commands_print_results(run_cli):
    code, out, err = run_cli("train --config={config} --workdir={run}")
    assert code == 0
    assert "already finished" in err
    metrics = json.loads(run_cli("evaluate --model={run} --json")[1])
    assert f"test accuracy {metrics['accuracy']:.4f} on 80 examples" in out
    assert "ID2  SCF+LFM" in run_cli("evaluate --model={run}")[1]
    high_snr_output = run_cli("evaluate --model={run} --json --count=10 --config.data.snr_db 30")[1]
    assert (json.loads(high_snr_output)["count"], list(json.loads(high_snr_output)["by_snr"])) == (
        10,
        ["30"],
    )
    assert "ID36  FRANK+FRANK" in run_cli("list")[1]


@pytest.mark.parametrize("argv", [["--help"], ["trian"], ["train", "--help"], ["classify", "-h"]])
def test_help_and_unknown_command_do_not_import_jax(argv):
    command = [sys.executable, "-X", "importtime", LAUNCH_SCRIPT, *argv]
    imported = subprocess.run(command, capture_output=True, text=True).stderr.split()
    assert "radjax.cli.main" in imported
    assert "jax" not in imported


def test_import_does_not_change_process_settings():
    script = """
import os, jax
before = dict(os.environ), dict(jax.config.values)
import radjax
assert dict(os.environ) == before[0]
radjax.train, radjax.classify, radjax.load("radar")
changed = [name for name, value in os.environ.items() if before[0].get(name) != value]
assert not [name for name in changed if name.startswith(("JAX", "XLA", "MALLOC", "GLIBC"))]
assert all(jax.config.values[name] == value for name, value in before[1].items())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_print_config_shows_overrides_and_needs_no_workdir(run_cli):
    code, out, _ = run_cli("train --config=quick --print_config --config.data.snr_db=0,5")
    assert code == 0
    assert {"data.snr_db = (0, 5)", "loss.name = 'cross_entropy'"} <= set(out.splitlines())


@pytest.mark.parametrize(
    ("code", "command"),
    [
        ("import no_such_library", "list --import=buggy"),
        ("def get_config(): return no_such_name", "train --config=buggy.py --print_config"),
        ("open('no_such_file')", "list --import=buggy"),
        ("def get_config(): open('no_such_file')", "train --config=buggy.py --print_config"),
    ],
)
def test_error_in_user_file_keeps_traceback(run_cli, isolated_registries, code, command):
    Path("buggy.py").write_text(code)
    with pytest.raises((ModuleNotFoundError, NameError, FileNotFoundError)) as raised:
        run_cli(command)
    assert raised.traceback[-1].path.name == "buggy.py"


@pytest.mark.parametrize("name", ["imported_by_path.py", "my-losses.py", "json.py"])
def test_import_accepts_file_path(run_cli, isolated_registries, name):
    Path("parts").mkdir()
    Path("parts", name).write_text(
        "from radjax import registry\nregistry.losses.register('from_file')(lambda: None)"
    )
    assert run_cli(f"list --import=parts/{name}")[0] == 0
    assert "from_file" in registry.losses.names()
    assert sys.modules["json"] is json


def test_dir_lists_commands():
    assert {"classify", "evaluate", "load", "train", "InputError"} <= set(dir(radjax))


CONTROL_NAME, ESCAPED_NAME = "a\x1b[2J\n\x9bb", r"a\x1b[2J\n\x9bb"


@pytest.mark.parametrize(
    "argv",
    [
        ["classify", f"{CONTROL_NAME}.wav"],
        ["emitters", f"{CONTROL_NAME}.csv"],
        ["emitters", "pulses.csv", f"--output={CONTROL_NAME}.tsv"],
        ["evaluate", f"--model={CONTROL_NAME}"],
        ["report", CONTROL_NAME],
    ],
    ids=lambda argv: argv[0],
)
def test_file_names_are_escaped_on_standard_error(run_cli, capsys, monkeypatch, tmp_path, argv):
    monkeypatch.chdir(tmp_path)
    Path("pulses.csv").write_text("toa_s\n1\n2\n")
    main(argv)
    [line] = capsys.readouterr().err.splitlines()
    assert ESCAPED_NAME in line


def test_evaluate_escapes_class_names(run_cli, monkeypatch):
    metrics = json.loads(run_cli("evaluate --model={run} --json --count=10")[1])
    metrics |= {"by_class": {CONTROL_NAME: 1.0}, "confusion": {CONTROL_NAME: {CONTROL_NAME: 1}}}
    monkeypatch.setattr("radjax.commands.evaluate.evaluate", lambda *_, **__: metrics)
    assert run_cli("evaluate --model={run} --confusion")[1].count(ESCAPED_NAME) == 3
