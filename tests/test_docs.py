"""Tests that the manual's commands, code examples, links and figures are valid."""

import importlib
import re
import shlex
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from absl import flags

import radjax
from radjax import config, registry
from radjax.classification import model_storage
from radjax.cli.arguments import parse_arguments
from radjax.cli.main import COMMANDS, main
from radjax.data.examples import Examples
from radjax.reporting.figures import Plot
from radjax.signals.channel import Channel
from radjax.training.experiment import Experiment
from radjax.training.losses import Context

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def make_anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def parse_commands(text):
    """Returns the argument list of each `radjax` command in `text`."""
    lines = re.findall(r"\bradjax ([a-z]+ [^`&\n]*(?:--|\.\w|/)[^`&\n]*)", text.replace("\\\n", ""))
    commands = (shlex.split(re.sub(r"\$\w+|'", "0", line), comments=True) for line in lines)
    return [argv for argv in commands if argv[0] in COMMANDS or "--" in "".join(argv)]


@pytest.mark.parametrize("path", [*PAGES, *sorted(ROOT.glob("configs/*.py"))], ids=lambda p: p.name)
def test_commands_use_existing_flags_configs_keys_sweeps_and_models(path):
    commands = parse_commands(path.read_text())
    assert commands or path.suffix == ".md"
    for name, *arguments in commands:
        values = flags.FlagValues()
        importlib.import_module(f"radjax.cli.{name}").define_flags(values)
        flags.DEFINE_multi_string("import", [], "", flag_values=values)
        overrides = parse_arguments(name, values, arguments).overrides
        set_flags = {flag: value for flag, value in values.flag_values_dict().items() if value}
        if set_flags.get("config", "").isidentifier() and set_flags["config"].islower():
            config.load(set_flags["config"], overrides)
            assert "sweep" not in set_flags or set_flags["sweep"] in config.sweeps(
                set_flags["config"]
            )
        if set_flags.get("model", "").isidentifier() and set_flags["model"].islower():
            assert model_storage.find_model_directory(set_flags["model"]).is_dir()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_paths_and_function_names_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in map(make_anchor, headings)
    for path in re.findall(r"`((?:\w+/)+\w+\.py)`", page.read_text()):
        assert (ROOT / path).exists() or (ROOT / "radjax" / path).exists()
    for code in read_code_blocks(page, "python"):
        compile(code, page.name, "exec")
        assert set(re.findall(r"\bradjax\.(\w+)\(", code)) <= set(radjax.__all__)


def read_section(link):
    """Returns the section that `link` points to, with its subsections, or else the whole page."""
    path, _, anchor = link.partition("#")
    text = re.sub(r"(?s)```.*?```", "", (ROOT / path).read_text())
    for heading in re.finditer(r"(?m)^(#+) (.*)", text):
        if make_anchor(heading[2]) == anchor:
            return re.split(rf"(?m)^#{{1,{len(heading[1])}}} ", text[heading.end() :])[0]
    assert not anchor
    return text


def find_figures(text):
    return set(re.findall(r"\d+\.\d+", text))


def test_readme_figures_appear_in_linked_sections():
    """A line without a link belongs to the last section that a line above it links to."""
    links, checked_count = [], 0
    for line in read_section("README.md#results").splitlines():
        line_links = re.findall(r"\]\((docs/[^)]*)\)", line)
        is_continuation = line.startswith("| |") or not line_links
        sources = line_links + links * is_continuation
        links = links if is_continuation else line_links
        figures = find_figures(line)
        assert figures <= find_figures(" ".join(map(read_section, sources))), line
        checked_count += len(figures)
    assert checked_count


@pytest.mark.parametrize(
    "page",
    [
        README,
        DOCS / "tutorials/capture.md",
        DOCS / "tutorials/band.md",
        DOCS / "parameters.md",
        DOCS / "emitters.md",
        DOCS / "detection.md",
    ],
    ids=lambda p: p.name,
)
def test_examples_print_documented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, namespace)
        for arguments in parse_commands(code) if language == "sh" else ():
            assert main(arguments) == 0

    printed, documented = capsys.readouterr().out, "".join(read_code_blocks(page, "text"))
    number = re.compile(r"-?\d+\.?\d*")  # The last digits may differ on another CPU.
    assert number.sub("0", printed).split() == number.sub("0", documented).split()
    expected = pytest.approx(list(map(float, number.findall(documented))), rel=0.02)
    assert list(map(float, number.findall(printed))) == expected


def test_model_tutorial_writes_comparison_table_and_export(isolated_registries, monkeypatch):
    save = Plot.save  # Drawing figures of 44 classes is slow, so save blank ones.
    monkeypatch.setattr(Plot, "save", lambda plot, to: save(replace(plot, draw=lambda _: None), to))
    page = DOCS / "tutorials/model.md"
    Path("mine.py").write_text(*read_code_blocks(page, "python"))
    overrides = [
        "--config.train.steps=1",
        "--config.train.batch_size=2",
        "--config.eval.examples=4",
    ]
    extra_flags = {"sweep": [*overrides, "--index=0"], "evaluate": ["--count=4"]}
    for arguments in parse_commands("".join(read_code_blocks(page, "sh"))):
        assert main([*arguments, *extra_flags.get(arguments[0], [])]) == 0

    table = Path(*re.findall(r"`(\S+\.tex)`", page.read_text())).read_text()
    assert "Three views" in table
    assert "0.9098" in table
    export_example = read_code_blocks(DOCS / "extending.md", "python")[-1]
    label = subprocess.check_output([sys.executable, "-c", export_example], text=True).strip()
    assert label in radjax.load("runs/views/three_views/seed0").classes


def test_extending_example_registers_working_parts(isolated_registries):
    Path("parts.py").write_text(read_code_blocks(DOCS / "extending.md", "python")[1])
    settings = config.load(
        "parts.py", {"model": {"name": "dnn"}, "frontend": {"name": "iq", "size": 256}}
    )
    settings.data.update(length=(200, 256), waveforms=("SCF", "LFM"))
    experiment = Experiment.from_config(settings)
    batch = Examples(None, None, np.zeros(2, int), np.array([-12, 0]), {}, ())
    task = experiment.initial_model.network.task
    logits = {"logits": np.zeros((2, len(task.outputs)))}
    low_snr_loss, high_snr_loss = experiment.loss(logits, batch, Context(task, None, None))
    assert low_snr_loss == 2 * high_snr_loss > 0


def test_waveform_example_generates_pairs(isolated_registries):
    page = DOCS / "extending.md"
    Path("vee.py").write_text(read_code_blocks(page, "python")[0])
    assert main(*parse_commands(read_code_blocks(page, "sh")[0])) == 0
    assert "LFM+VEE" in np.load("vee.npz")["label"]


def test_labelled_data_example_is_loaded_and_split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(read_code_blocks(DOCS / "data.md", "python")[0], {})
    test_split = radjax.dataset("own_data", {"data.path": "pulses.npz"}, split="test")
    assert (test_split.classes, len(test_split)) == (("SCF", "LFM"), 30)


def test_channel_effects_table_lists_all_effects_in_order_with_settings():
    section = read_section("docs/training.md#channel-effects")
    rows = re.findall(r"(?m)^\|[^|]*\| `(\w+)` \|.*\|(.*)\|$", section)
    effects = Channel.of({name: {} for name in registry.effects.names()}).effects
    assert [registry.effects[name] for name, _ in rows] == [type(effect) for effect in effects]
    for (_, settings), effect in zip(rows, effects, strict=True):
        assert ["share", *re.findall(r"\w+", settings)] == [field.name for field in fields(effect)]
