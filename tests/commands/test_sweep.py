import gc
import json

import jax
import pytest

import radjax
from radjax import InputError, config, registry
from radjax.classification.network import Network
from radjax.classification.task import Task
from radjax.cli import runtime
from radjax.cli.main import main
from radjax.commands import sweep as sweep_command
from radjax.reporting.run_groups import collect_run_groups
from radjax.training import sweep_directory
from radjax.training.run_folder import TrainingResult

POINT_COUNTS = {
    ("cnn_transformer", "baselines"): 7,
    ("cnn_transformer", "encoders_heads"): 25,
    ("cnn_transformer", "batch_size"): 5,
    ("ascldnn", "baselines"): 12,
    ("radioml", "converged"): 13,
    ("ascldnn", "attention"): 2,
    ("ascldnn", "kernels"): 15,
    ("ascldnn", "conv_layers"): 5,
    ("ascldnn", "lstm_layers"): 3,
    ("dual_component", "ablation"): 6,
    ("dual_component", "fresh_data"): 2,
}
CONFIG_TEMPLATE = """
from radjax import config

def get_config():
    return config.load({tiny!r})

def sweep_baselines():
    yield {{"name": "Broken", "model.heads": 5}}
    yield config.points("cnn_transformer", "baselines")[1]
"""


@pytest.fixture
def trained_settings(monkeypatch):
    """Mocks training, and lists each job's settings. A job with `train.steps` of 13 raises."""
    recorded_settings = []

    def mock_train(settings, workdir):
        recorded_settings.append(settings)
        if settings.train.steps == 13:
            raise MemoryError("out of memory\nin detail")
        return TrainingResult(workdir, {}, settings.train.steps, 0.0, 0.0)

    monkeypatch.setattr(sweep_command, "train", mock_train)
    monkeypatch.setattr(jax, "clear_caches", lambda: None)
    monkeypatch.setattr(gc, "collect", lambda: None)
    return recorded_settings


@pytest.mark.parametrize(("name", "sweep"), POINT_COUNTS)
def test_shipped_sweep_points_are_distinct_and_use_registered_names(name, sweep):
    settings = [job.settings for job in sweep_command.list_jobs(name, sweep, "runs")]
    assert len({each.to_json() for each in settings}) == POINT_COUNTS[name, sweep]
    for each in settings:
        assert each.frontend.name in registry.frontends.names()
        Network({"name": "spectrum"}, each.model.to_dict(), Task(("a", "b"), each.task.coding))


def test_catalogue_lists_sweeps():
    listed = radjax.catalogue()["sweeps"]
    assert {(name, s) for name, sweeps in listed.items() for s in sweeps.split(", ")} >= {
        *POINT_COUNTS
    }


def test_sweep_continues_after_failure_and_skips_finished_jobs(
    tiny_config, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(runtime, "configure", lambda: None)
    (tmp_path / "custom.py").write_text(CONFIG_TEMPLATE.format(tiny=str(tiny_config)))
    argv = ["sweep", f"--config={tmp_path}/custom.py", "--sweep=baselines"]
    argv += [f"--workdir={tmp_path}/runs", "--config.train.steps=2"]
    assert main(argv) == 1
    broken, normal = capsys.readouterr().out.splitlines()
    assert "failed: 5 heads do not divide" in broken
    assert "test accuracy" in normal
    run = tmp_path / "runs/cnn-normal/seed0"
    assert json.loads((run / "run.json").read_text())["config"]["model"] == {"name": "cnn_normal"}
    modified_ns = (run / "result.json").stat().st_mtime_ns
    assert main([*argv, "--index=1"]) == 0
    assert (run / "result.json").stat().st_mtime_ns == modified_ns
    capsys.readouterr()
    for steps, status in {2: "  finished", 3: "train.steps is 2 there and 3 here"}.items():
        main([*argv[:-1], f"--config.train.steps={steps}", "--dry_run"])
        assert status in capsys.readouterr().out.splitlines()[1]
    (row,), (gap,) = collect_run_groups([tmp_path / "runs"])
    assert (row.name, row.mean_metrics["steps"], gap.name) == ("CNN-Normal", 2, "Broken")


def test_sweep_applies_overrides_last_and_orders_jobs_by_seed(trained_settings, tmp_path):
    points = [{"train.steps": 5}, {"config": "quick", "model": {"name": "vit", "heads": 2}}, {}]
    overrides = {"train.steps": "7", "seed": "3"}
    outcomes = radjax.sweep("cnn_transformer", points, tmp_path, overrides, seeds=2)
    assert [(s.train.steps, s.seed) for s in trained_settings] == [(7, 3)] * 3 + [(7, 4)] * 3
    assert trained_settings[1].frontend.name == "multi_resolution"
    assert [o.workdir.relative_to(tmp_path).as_posix() for o in outcomes[:3]] == [
        "train.steps=5/seed3",
        "config=quick_model=vit_model.heads=2/seed3",
        "default/seed3",
    ]


def test_sweep_keeps_failure_file_until_job_succeeds(trained_settings, tmp_path):
    points = [{"name": "a", "train.steps": 13}, {"name": "b", "model.depth": 1}, {"name": "c"}]
    crashed, mistyped, succeeded = radjax.sweep("quick", points, tmp_path)
    assert (crashed.error, succeeded.error) == ("MemoryError: out of memory", None)
    assert "no key 'model.depth'" in mistyped.error
    assert "Traceback" in (crashed.workdir / "failure.txt").read_text()
    radjax.sweep("quick", points, tmp_path, {"train.steps": 2}, index=0)
    assert not (crashed.workdir / "failure.txt").exists()
    assert len(trained_settings) == 3


def test_sweep_lists_pending_jobs_by_seed(trained_settings, tmp_path):
    points = [{"name": "a"}, {"name": "b", "model.depth": 1}]
    radjax.sweep("quick", points, tmp_path, {"seed": "3"}, seeds=2, index=0)
    listed = [(gap.name, gap.directory.name) for gap in collect_run_groups([tmp_path])[1]]
    assert listed == [("a", "seed3"), ("a", "seed4"), ("b", "seed3"), ("b", "seed4")]


def test_sweep_renames_point_only_after_success(trained_settings, tmp_path):
    def get_point_name_after_sweep(point):
        radjax.sweep("quick", [point], tmp_path)
        return sweep_directory.read_point(tmp_path / "snr_0").name

    assert get_point_name_after_sweep({"name": "SNR<0"}) == "SNR<0"
    assert get_point_name_after_sweep({"name": "SNR>0", "train.steps": 13}) == "SNR<0"
    assert get_point_name_after_sweep({"name": "SNR < 0"}) == "SNR < 0"


@pytest.mark.parametrize("name", ["../../up", "/", ".", "é" * 300, "a\nb"])
def test_sweep_keeps_any_point_name_inside_workdir(trained_settings, tmp_path, name):
    (outcome,) = radjax.sweep("quick", [{"name": name}], tmp_path)
    assert outcome.workdir.resolve().parents[1] == tmp_path
    assert [gap.name for gap in collect_run_groups([tmp_path])[1]] == [name]


@pytest.mark.parametrize(
    ("sweep", "options", "message"),
    [
        ("baseline", {}, "use one of baselines"),
        ("baselines", {"index": 7}, "from 0 to 6"),
        ("baselines", {"index": -1}, "from 0 to 6"),
        ("baselines", {"seeds": 0}, "1 or more"),
        ("baselines", {"overrides": {"train.step": 1}}, "the nearest is 'train.steps'"),
        ([], {}, "no points"),
        ([{"name": "A B"}, {"name": "a&b"}], {}, "map to the directory a_b"),
        ([{"train": {"steps": 5}}], {}, "train is a section"),
        ([{"model": "vit"}], {}, "a dict with name"),
    ],
)
def test_sweep_rejects_invalid_input_and_writes_no_files(tmp_path, sweep, options, message):
    with pytest.raises(InputError, match=message):
        radjax.sweep("cnn_transformer", sweep, tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_points_copies_reused_dict(tmp_path):
    source = "def sweep_s():\n p = {}\n for p['seed'] in (1, 2): yield p"
    (tmp_path / "custom.py").write_text(source)
    assert config.points(tmp_path / "custom.py", "s") == [{"seed": 1}, {"seed": 2}]


def test_sweep_interrupt_is_not_recorded_as_failure(monkeypatch, tmp_path):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sweep_command, "train", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        radjax.sweep("dual_component", "ablation", tmp_path)
    assert not list(tmp_path.rglob("failure.txt"))


@pytest.mark.parametrize(("run_format", "expected_split_version"), [(1, 1), (2, None)])
def test_pending_jobs_use_the_split_of_a_sweep_from_an_older_release(
    run_format, expected_split_version, tmp_path, trained_settings
):
    settings = config.load("radioml", {"data.path": "frames.npz"})
    stored = {"config": settings.to_dict(), "data_fingerprint": "", "devices": []}
    (tmp_path / "a/seed0").mkdir(parents=True)
    (tmp_path / "a/seed0/run.json").write_text(json.dumps(stored | {"format": run_format}))
    radjax.sweep(settings, [{"name": "a"}, {"name": "b"}], tmp_path, index=1)
    assert trained_settings[0].data.get("split_version") == expected_split_version
