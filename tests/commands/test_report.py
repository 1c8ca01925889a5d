import csv
import json
import re
import shutil

import numpy as np
import pytest

import radjax
from radjax import InputError
from radjax.reporting.run_groups import collect_run_groups
from radjax.reporting.sections import build_sections
from radjax.training import sweep_directory

MARKUP_NAME = r"=<img src=x> $\no$"
STEM = "twice_img_src_x_no"


def copy_run(run, directory, *, seed=0, error_count=0, excluded=()):
    """Copies `run` to `directory` with another seed, and returns the copy's predictions.

    The first `error_count` examples are predicted as no class and the rest correctly. The class SCF
    is renamed to `MARKUP_NAME`, and the files in `excluded` are not copied.
    """
    shutil.copytree(run, directory, ignore=shutil.ignore_patterns("checkpoints", *excluded))
    description = json.loads((directory / "run.json").read_text())
    description["config"]["seed"] = seed
    (directory / "run.json").write_text(json.dumps(description))
    predictions = dict(np.load(run / "predictions.npz"))
    predictions["decided"] = np.where(np.arange(80) < error_count, -1, predictions["label"])
    predictions["classes"] = np.char.replace(
        predictions["classes"].astype("U60"), "SCF", MARKUP_NAME
    )
    if "predictions.npz" not in excluded:
        np.savez(directory / "predictions.npz", **predictions)
    return predictions


@pytest.fixture(scope="module")
def sweep(tiny_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    for position, name in enumerate(["twice", "stopped", "failed", "waiting", "damaged"]):
        sweep_directory.write_point(
            directory / name, sweep_directory.Point(f"{name} {MARKUP_NAME}", position)
        )
    predictions = [
        copy_run(tiny_run, directory / f"twice/seed{s}", seed=s, error_count=8 + 16 * s)
        for s in (0, 1)
    ]
    copy_run(tiny_run, directory / "stopped/seed0", excluded=["result.json", "predictions.npz"])
    with (directory / "stopped/seed0/metrics.jsonl").open("a") as journal:
        journal.write('{"step": 3')
    sweep_directory.write_failure(directory / "failed/seed0", "no memory\ntraceback")
    copy_run(tiny_run, directory / "damaged/seed0")
    (directory / "damaged/seed0/predictions.npz").write_text("cut short")
    return radjax.report(directory, snr_db=10), predictions


def read_table(page, name):
    with (page.parent / "tables" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_accuracy_table_has_mean_and_standard_deviation_over_seeds(sweep):
    (row,) = read_table(sweep[0], "accuracy")
    assert (float(row["Accuracy"]), row["Seeds"], row["Test examples"]) == (0.8, "2", "80")
    assert float(row["SD"]) == pytest.approx(np.std([0.9, 0.7], ddof=1))
    # The interval is for 64 correct of 80 examples, not for 128 of 160 pooled over seeds.
    assert float(row["Low"]) == pytest.approx(0.6995, abs=1e-4)
    markdown = (sweep[0].parent / "tables" / "accuracy.md").read_text("utf-8")
    assert "| 0.8000 ± 0.1414 |" in markdown
    assert "| SD |" not in markdown


def test_figures_have_column_or_page_width(sweep):
    pdfs = {path.stem: path.read_bytes() for path in sweep[0].parent.glob("figures/*.pdf")}
    widths = {
        name: float(re.search(rb"MediaBox \[ 0 0 (\S+)", pdf)[1]) / 72 for name, pdf in pdfs.items()
    }
    assert {round(width, 2) for width in widths.values()} == {3.5, 7.16}
    assert "attention" in widths


def test_breakdowns_match_predictions(sweep):
    page, (predictions, other_predictions) = sweep
    accuracy = np.mean(
        [each["decided"] == each["label"] for each in (predictions, other_predictions)], 0
    )
    is_dual, is_high_snr, ratio = (
        predictions["label"] >= 2,
        predictions["snr_db"] == 20,
        predictions["power_ratio"],
    )

    def read_last_value(name):
        return float(read_table(page, name)[-1][f"twice {MARKUP_NAME}"])

    assert read_last_value("by_snr") == pytest.approx(accuracy[is_high_snr].mean())
    weighted = (
        accuracy[is_high_snr & is_dual].mean() + accuracy[is_high_snr & ~is_dual].mean()
    ) / 2
    assert read_last_value("by_snr_weighted") == pytest.approx(weighted)
    assert read_last_value("by_class") == pytest.approx(accuracy[predictions["label"] == 4].mean())
    assert read_last_value("by_power_ratio") == pytest.approx(accuracy[ratio > 0.9].mean())
    pair_accuracy = read_table(page, f"pairs_{STEM}")[1][f"'{MARKUP_NAME}"]
    assert float(pair_accuracy) == pytest.approx(accuracy[predictions["label"] == 3].mean())
    errors = read_table(page, f"errors_{STEM}")
    assert {error["Predicted"] for error in errors} == {"(no class)"}
    assert sum(int(error["Examples"]) for error in errors) == 8 + 24


def test_costs_table_has_measured_values(sweep, tiny_run):
    (row,) = read_table(sweep[0], "costs")
    weights = radjax.load(tiny_run).variables["params"]
    assert float(row["Weights (M)"]) == pytest.approx(count_parameters(weights) / 1e6)
    assert float(row["Operations (M)"]) > 2 * float(row["Weights (M)"])
    assert float(row["Preprocessing (s per 10,000)"]) > 0
    assert float(row["Training examples"]) == 300 * 32


def count_parameters(tree):
    return sum(map(count_parameters, tree.values())) if isinstance(tree, dict) else tree.size


def test_missing_table_lists_state_of_each_incomplete_run(sweep):
    states = [row["State"] for row in read_table(sweep[0], "missing")]
    assert states[:3] == ["Unfinished, at step 300", "Failed: no memory", "Not started"]
    assert states[3].startswith("Unreadable")


def test_finished_run_without_test_metrics_is_not_listed_as_missing(tiny_run, tmp_path):
    for name in ("scored", "unscored"):
        copy_run(tiny_run, tmp_path / name, excluded=["model", "predictions.npz"])
    result_path = tmp_path / "unscored/result.json"
    result_path.write_text(json.dumps(json.loads(result_path.read_text()) | {"test": {}}))
    groups, incomplete_runs = collect_run_groups([tmp_path])
    assert not incomplete_runs
    sections = {section.heading: section for section in build_sections(groups, [], None)[0]}
    (table,) = sections["Runs"].items
    _, unscored = (dict(zip(table.header, row, strict=True)) for row in table.rows)
    assert (unscored["Method"], unscored["Steps"].text) == ("unscored", "300")
    assert unscored["Accuracy"] is None


def test_page_is_self_contained_and_links_every_file(sweep):
    page = sweep[0].read_text()
    assert "<img src=x>" not in page
    assert set(re.findall(r'src="(.{14})', page)) == {"data:image/png"}
    written = {p.relative_to(sweep[0].parent).as_posix() for p in sweep[0].parent.glob("*/*")}
    assert set(re.findall(r'href="([^#].*?)"', page)) == written
    assert {f"figures/confusion_{STEM}_at_10dB.pdf", "figures/learning_by_time.png"} <= written


def test_report_replaces_only_files_of_previous_report(sweep, tmp_path):
    output = shutil.copytree(sweep[0].parent, tmp_path / "report")
    (output / "tables/mine.csv").write_text("mine")
    radjax.report(sweep[0].parents[1] / "failed", output=output)
    remaining = {path.name for path in output.glob("*/*")}
    assert remaining == {"mine.csv", "missing.csv", "missing.md", "missing.tex"}


def test_report_does_not_overwrite_user_file(sweep, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / ".contents.json").write_text("[]")
    (tmp_path / "tables/missing.tex").write_text("mine")
    with pytest.raises(InputError, match="is not from a report"):
        radjax.report(sweep[0].parents[1] / "failed", output=tmp_path)
    assert (tmp_path / "tables/missing.tex").read_text() == "mine"


def test_run_collection_flags_metrics_of_earlier_attempt(tiny_run, tmp_path):
    copy_run(tiny_run, tmp_path / "run")
    sweep_directory.write_failure(tmp_path / "run", "another config")
    (group,), (incomplete_run,) = collect_run_groups([tmp_path])
    assert group.scored_runs
    assert incomplete_run.reason == "Shown from an earlier attempt. Failed: another config"


@pytest.mark.parametrize("relative_path", [".", "mine", "mine/seed0"])
def test_run_group_is_named_after_parent_of_seed_directories(tiny_run, tmp_path, relative_path):
    for seed in (0, 1):
        copy_run(tiny_run, tmp_path / f"mine/seed{seed}", seed=seed)
    assert [group.name for group in collect_run_groups([tmp_path / relative_path])[0]] == ["mine"]


def test_file_stems_are_unique_when_slugs_collide(tiny_run, tmp_path):
    for name in ("SNR<0", "SNR>0", "Mine"):
        copy_run(tiny_run, tmp_path / name, excluded=["model"])
    details = [
        section
        for section in build_sections(*collect_run_groups([tmp_path]), None)[0]
        if section.is_detail
    ]
    names = [section.items[0].name for section in details]
    assert (len(set(names)), names[0]) == (3, "pairs_mine")


def test_sections_warn_only_when_test_sets_differ(tiny_run, tmp_path):
    def has_warning(**changes):
        description = json.loads((tiny_run / "run.json").read_text())
        description["config"]["data"] |= changes
        (tmp_path / "other/run.json").write_text(json.dumps(description))
        accuracy = build_sections(*collect_run_groups([tiny_run, tmp_path]), None)[0][0].items[0]
        return "same test examples" in accuracy.note

    copy_run(tiny_run, tmp_path / "other", excluded=["model"])
    assert (has_warning(any_phase=True), has_warning(seed=9)) == (False, True)


def test_snr_breakdown_bins_measured_snrs_like_metrics(tiny_run, tmp_path):
    predictions = copy_run(tiny_run, tmp_path / "run", error_count=2)
    np.savez(tmp_path / "run/predictions.npz", **predictions | {"snr_db": np.arange(80) / 2})
    (group,), _ = collect_run_groups([tmp_path])
    by_snr = {f"{level:g}": score.accuracy for level, score in group.get_breakdown("snr").items()}
    assert by_snr == group.runs[0].metrics["by_snr"]


def test_run_collection_finds_runs_outside_sweeps(tiny_run, tmp_path):
    copy_run(tiny_run, tmp_path / "a/run10", excluded=["predictions.npz", "model"])
    copy_run(tiny_run, tmp_path / "a/run2")
    copy_run(tiny_run, tmp_path / "b/run2")
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    groups, incomplete_runs = collect_run_groups(
        [tmp_path / "a", tmp_path / "b", tmp_path / "a/run2"]
    )
    names = [f"run2 ({tmp_path}/a/run2)", "run10", f"run2 ({tmp_path}/b/run2)"]
    assert ([group.name for group in groups], incomplete_runs) == (names, [])
    test_metrics = json.loads((tiny_run / "result.json").read_text())["test"]
    assert groups[1].score == (test_metrics["accuracy"], 80)


def test_report_rejects_invalid_arguments_without_writing(tiny_run, tmp_path):
    (tmp_path / "notes.txt").touch()
    for directories, options, message in [
        ([], {}, "no directory"),
        ([tmp_path], {}, "there is no run"),
        ([tmp_path / "absent"], {}, "not a directory"),
        ([tiny_run], {"output": tmp_path}, "is not a report directory"),
        ([tiny_run], {"output": tmp_path / "new", "snr_db": 3}, "one of 10, 20"),
    ]:
        with pytest.raises(InputError, match=message):
            radjax.report(*directories, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_sections_omit_snr_and_pairs_when_data_has_none(tiny_run, tmp_path):
    predictions = copy_run(tiny_run, tmp_path / "run", excluded=["model"])
    del predictions["power_ratio"]
    predictions |= {"snr_db": np.full(80, np.nan), "classes": np.array([*"abcde"])}
    np.savez(tmp_path / "run/predictions.npz", **predictions)
    headings = [
        section.heading for section in build_sections(*collect_run_groups([tmp_path]), None)[0]
    ]
    assert headings == ["Accuracy", "By class", "Confidence", "Costs", "Learning", "Runs", "run"]


def test_curve_is_measured_saved_and_tabulated(tiny_run, tmp_path):
    copy_run(tiny_run, run := tmp_path / "run")
    curve = radjax.evaluate(run, vary="snr_db", values="20,-40")["curve"]
    assert curve[0]["low"] > curve[1]["high"]
    [group], incomplete_runs = collect_run_groups([run])
    sections = {
        section.heading: section.items
        for section in build_sections([group], incomplete_runs, None)[0]
    }
    plot, table = sections["By setting"]
    assert [(row[0].value, row[1].value) for row in table.rows] == [
        (point["value"], point["accuracy"]) for point in curve[::-1]
    ]
    plot.save(tmp_path)
    assert (tmp_path / "by_data_snr_db.png").exists()
    with pytest.raises(InputError, match="the nearest is 'data\\.length'"):
        radjax.evaluate(run, vary="data.lenght", values=[1])
    with pytest.raises(InputError, match="give both"):
        radjax.evaluate(run, vary="data.length")
