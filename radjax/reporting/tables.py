"""Builds the report's tables from run groups."""

import math
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from radjax import devices
from radjax.evaluation.metrics import ACCURACY_THRESHOLDS, HIGH_SNR_DB
from radjax.evaluation.score import Score
from radjax.reporting import published
from radjax.reporting.run_groups import IncompleteRun, RunGroup
from radjax.reporting.table import Cell, Number, Table

NO_CLASS = "(no class)"
_SEEDS_NOTE = "Figures with ± are the mean and the standard deviation over seeds."
_MAX_LISTED_CONFUSIONS = 10  # The number of rows in a table of the most frequent errors.
# With more run groups than this, a breakdown table omits the confidence intervals.
_MAX_GROUPS_WITH_INTERVALS = 3

# Each `*_COLUMNS` dict maps a metric's key to its heading, its format spec, and the divisor that
# converts it to the heading's unit.
_ACCURACY_COLUMNS = {
    "accuracy": ("Accuracy", ".4f", 1),
    "single_accuracy": ("Single", ".4f", 1),
    "dual_accuracy": ("Dual", ".4f", 1),
    "triple_accuracy": ("Triple", ".4f", 1),
    "weighted_accuracy": ("Weighted", ".4f", 1),
    "high_snr_accuracy": ("High SNR", ".4f", 1),
    "peak_accuracy": ("Peak", ".4f", 1),
    "peak_snr_db": ("Peak at (dB)", "g", 1),
    "peak_low": ("Peak, low", ".4f", 1),
    "peak_high": ("Peak, high", ".4f", 1),
    "training_accuracy": ('"Training accuracy"', ".3f", 1),
}
_METRIC_COLUMNS = {
    "hamming_loss": ("Hamming loss", ".4f", 1),
    **{
        f"{name.lower()}_{mean}": (f"{name}, {mean}", ".4f", 1)
        for name in ("Recall", "Precision", "F1")
        for mean in ("micro", "macro")
    },
    **{
        f"below_{threshold}": (f"Classes under {threshold}", ".3g", 1)
        for threshold in ACCURACY_THRESHOLDS
    },
    "calibration_error": ("Calibration error", ".4f", 1),
    "loss": ("Loss", ".4f", 1),
}
_COST_COLUMNS = {
    "weights": ("Weights (M)", ",.3f", 1e6),
    "operations": ("Operations (M)", ",.3f", 1e6),
    "preprocessing": ("Preprocessing (s per 10,000)", ",.2f", 1e-4),
    "examples": ("Training examples", ",.0f", 1),
    "epochs": ("Epochs", ",.2f", 1),
    "seconds": ("Training time (s)", ",.0f", 1),
}
_DETECTION_COLUMNS = {
    "map": ("mAP", ".4f", 1),
    "map50": ("mAP at 0.5", ".4f", 1),
    "recall": ("Recall", ".4f", 1),
    "precision": ("Precision", ".4f", 1),
}
_OPEN_SET_COLUMNS = {
    "accuracy": "Closed-set accuracy",
    "open_set_auroc": "AUROC",
    "calibration_error": "Calibration error",
}
_COLUMNS = {**_ACCURACY_COLUMNS, **_METRIC_COLUMNS, **_DETECTION_COLUMNS, **_COST_COLUMNS}
# Maps a breakdown's key to its title, its first heading, and a function that formats a level.
_BREAKDOWNS: dict[str, tuple[str, str, Callable[[Any], Cell]]] = {
    "snr": ("Accuracy by SNR", "SNR (dB)", lambda snr: _format_number(snr, "g")),
    "snr_weighted": ("Weighted accuracy by SNR", "SNR (dB)", lambda snr: _format_number(snr, "g")),
    "class": ("Accuracy by class", "Class", str),
    "power_ratio": (
        "Accuracy by power ratio",
        "Power ratio, weak to strong",
        lambda bin_centre: f"{bin_centre - 0.05:.1f} to {bin_centre + 0.05:.1f}",
    ),
}


def tabulate_accuracy(groups: Sequence[RunGroup]) -> Table:
    """Returns the table of test accuracies, with confidence intervals and the spread over seeds."""

    def build_row(group: RunGroup) -> dict[str, Cell]:
        seed_values = [run.metrics["accuracy"] for run in group.scored_runs]
        cells = _format_group_metrics(group, _ACCURACY_COLUMNS)
        # Without dual-component classes, these two columns would repeat the accuracy.
        if "dual_accuracy" not in group.mean_metrics:
            cells |= {"Single": None, "Weighted": None}
        return {
            "Method": group.name,
            "Accuracy": cells.pop("Accuracy"),
            **_format_interval(group.score),
            "Seeds": _format_number(len(seed_values), "d"),
            "SD": _format_number(statistics.stdev(seed_values)) if len(seed_values) > 1 else None,
            **cells,
            "Test examples": _format_number(group.score.example_count, ",d"),
            "Training examples": _format_number(group.mean_metrics["examples"], ",.0f"),
        }

    notes = {
        "Low": "Low and high bound the 95 % Wilson interval for the test set's size.",
        "SD": _SEEDS_NOTE,
        "Weighted": "Weighted is the mean over the numbers of components.",
        "High SNR": f"High SNR is from {HIGH_SNR_DB} dB.",
        "Peak": "Peak is the largest of the noisy accuracies by SNR, so it is biased upwards.",
    }
    table = _build_table("accuracy", "Test accuracy", list(map(build_row, groups)))
    note = " ".join(notes[heading] for heading in table.header if heading in notes)
    return replace(table, note=note, csv_only_columns=("SD",))


def tabulate_metrics(groups: Sequence[RunGroup]) -> Table:
    """Returns the table of each group's multi-label metrics, calibration error and loss."""
    rows = [
        {"Method": group.name, **_format_group_metrics(group, _METRIC_COLUMNS)} for group in groups
    ]
    note = "Hamming loss, recall, precision and F1 are over the labels' bits, one per component."
    return _build_table("measures", "Further measures", rows, note + _format_seeds_note(groups))


def tabulate_costs(
    groups: Sequence[RunGroup], measured_costs: Sequence[Mapping[str, float]]
) -> Table:
    """Returns the table of model sizes and times. `measured_costs` is from `measure_costs`."""
    rows = [
        {
            "Method": group.name,
            **_format_metrics(group.mean_metrics | dict(cost), _COST_COLUMNS),
            "On": _describe_hardware(group),
        }
        for group, cost in zip(groups, measured_costs, strict=True)
    ]
    note = (
        "Operations are twice the multiply-adds in the model's matrix products and convolutions, "
        "for one example, without the front end. A transformer's last encoder counts for the "
        f"class token alone. {_format_timing_note()} Training time includes preprocessing, "
        "any simulation and validation, but not the first compilation."
    )
    return _build_table("costs", "Size and time", rows, note)


def tabulate_published(
    groups: Sequence[RunGroup], measured_costs: Sequence[Mapping[str, float]]
) -> Iterator[Table]:
    """Yields tables that compare each group's results with those that its paper publishes.

    `measured_costs` has one dict for each group, from `measure_costs`.
    """
    costs_by_name = {
        group.name: dict(cost) for group, cost in zip(groups, measured_costs, strict=True)
    }
    for paper_name, paper in {"radar": published.RADAR, "radio": published.RADIO}.items():
        paper_groups = [group for group in groups if published.find_paper(group) is paper]
        if not paper_groups:
            continue
        interleaved = list(published.interleave_results(paper_groups, paper))
        entries = [
            _make_measured_result(e, costs_by_name[e.name]) if isinstance(e, RunGroup) else e
            for e in interleaved
        ]
        published_rows = frozenset(
            i for i, item in enumerate(interleaved) if not isinstance(item, RunGroup)
        )
        for topic, title, keys in [
            ("accuracy", "Accuracy", list(_ACCURACY_COLUMNS)),
            ("measures", "Further measures", list(_METRIC_COLUMNS)),
            ("costs", "Size and time", list(_COST_COLUMNS)),
        ]:
            published_keys = [
                key for key in keys if any(key in entries[i].metrics for i in published_rows)
            ]
            if not published_keys:
                continue
            column_keys = dict.fromkeys(["accuracy"] * (topic == "accuracy") + published_keys)
            rows = [
                {"Method": e.name, "Source": e.source, "Data": e.data, "Budget": e.budget}
                | _format_metrics(e.metrics, column_keys)
                for e in entries
            ]
            note = f"{paper.remarks['all']} {paper.remarks.get(topic, '')}".strip()
            note += f" {_format_timing_note()}" * ("preprocessing" in published_keys)
            name = f"published_{paper_name}_{topic}"
            table = _build_table(name, f"{title}, measured and published", rows, note)
            yield replace(table, published_rows=published_rows, grouped_by=("Source", "Data"))


def tabulate_breakdown(groups: Sequence[RunGroup], breakdown_key: str) -> Table:
    """Returns the table of one breakdown, with a row for each level and a column for each group."""
    title, heading, format_level = _BREAKDOWNS.get(breakdown_key) or (
        f"Accuracy by {breakdown_key}",
        breakdown_key,
        _format_setting,
    )
    scores = [group.get_breakdown(breakdown_key) for group in groups]
    levels = list(dict.fromkeys(level for breakdown in scores for level in breakdown))
    has_intervals = len(groups) <= _MAX_GROUPS_WITH_INTERVALS and any(
        s.example_count for breakdown in scores for s in breakdown.values()
    )
    header = [
        heading,
        *(h for group in groups for h in [group.name, *["Low", "High"] * has_intervals]),
    ]

    def build_cells(group: RunGroup, scores: Mapping[Any, Score], level: Any) -> list[Cell]:
        score = scores.get(level, Score(math.nan, 0))
        seed_scores = [
            run.breakdowns.get(breakdown_key, {}).get(level) for run in group.scored_runs
        ]
        mean = _append_standard_deviation(
            _format_number(score.accuracy), [s.accuracy for s in seed_scores if s], ".4f"
        )
        return [mean, *(_format_interval(score).values() if has_intervals else ())]

    rows = [
        [
            format_level(level),
            *(c for pair in zip(groups, scores, strict=True) for c in build_cells(*pair, level)),
        ]
        for level in (levels if str in map(type, levels) else sorted(levels))
    ]
    note = "Low and high bound the 95 % Wilson interval." * has_intervals
    return Table(
        f"by_{breakdown_key}", title, header, rows, (note + _format_seeds_note(groups)).strip()
    )


def _format_setting(value: float | str) -> Cell:
    return value if isinstance(value, str) else _format_number(value, "g")


def tabulate_pairs(
    name: str, group: RunGroup, components: Sequence[str], accuracies: np.ndarray
) -> Table:
    """Returns the table of `accuracies`, of shape `[components, 1 + components]`.

    Column 0 is for the row's component alone, and column 1 + j for its pair with component j.
    `name` is the stem of the table's file names.
    """
    rows = [
        [component, *map(_format_number, row)]
        for component, row in zip(components, accuracies, strict=True)
    ]
    title = f"Accuracy by component pair: {group.name}"
    return Table(name, title, ["Component", "Alone", *components], rows)


def tabulate_errors(
    name: str, group: RunGroup, classes: Sequence[str], counts: np.ndarray
) -> Table:
    """Returns the table of the most frequent errors in `counts`, `[classes, classes + 1]`.

    `name` is the stem of the table's file names.
    """
    error_counts = counts.copy()
    np.fill_diagonal(error_counts, 0)
    top_indices = np.unravel_index(
        np.argsort(-error_counts, None, kind="stable")[:_MAX_LISTED_CONFUSIONS], error_counts.shape
    )
    rows = [
        {
            "True class": classes[true_index],
            "Predicted": (*classes, NO_CLASS)[predicted_index],
            "Examples": _format_number(int(error_counts[true_index, predicted_index]), ",d"),
            "Share of the class": _format_number(
                error_counts[true_index, predicted_index] / counts[true_index].sum()
            ),
            "Share of all errors": _format_number(
                error_counts[true_index, predicted_index] / error_counts.sum()
            ),
        }
        for true_index, predicted_index in zip(*top_indices, strict=True)
        if error_counts[true_index, predicted_index]
    ]
    note = f"Summed over {len(group.scored_runs)} seeds." * (len(group.scored_runs) > 1)
    return _build_table(name, f"Commonest errors: {group.name}", rows, note)


def tabulate_open_set(groups: Sequence[RunGroup], data_name: str) -> Table:
    """Returns the table of the groups that lack some classes of the data `data_name`."""
    rows = []
    for group in groups:
        seeds = [summary["metrics"] for summary in group.get_confidence(data_name)]
        if seeds := [metrics for metrics in seeds if metrics.get("open_set_auroc") is not None]:
            row: dict[str, Cell] = {"Method": group.name}
            for key, heading in _OPEN_SET_COLUMNS.items():
                values = [metrics[key] for metrics in seeds]
                mean = _format_number(statistics.fmean(values))
                row[heading] = _append_standard_deviation(mean, values, ".4f")
            row["Seeds"] = _format_number(len(seeds), "d")
            row["Known examples"] = _format_number(seeds[0]["count"], ",d")
            row["Unknown examples"] = _format_number(seeds[0]["unknown_count"], ",d")
            rows.append(row)
    note = "AUROC measures how well the highest class probability separates known from unknown."
    return _build_table("open_set", "Open-set metrics", rows, note + _format_seeds_note(groups))


def tabulate_detectors(groups: Sequence[RunGroup]) -> Table:
    """Returns the table of each detector's test metrics, with their spread over seeds."""
    rows = [
        {
            "Method": group.name,
            **_format_group_metrics(group, _DETECTION_COLUMNS),
            "Seeds": _format_number(len(group.scored_runs), "d"),
            "Test scenes": _format_number(group.mean_metrics["count"], ",.0f"),
            **_format_metrics(group.mean_metrics, ("examples", "seconds")),
        }
        for group in groups
    ]
    note = "mAP is the mean over IoU thresholds of 0.5 to 0.95. Recall and precision are at 0.5."
    return _build_table(
        "detection", "Test metrics of detectors", rows, note + _format_seeds_note(groups)
    )


def tabulate_runs(groups: Sequence[RunGroup]) -> Table:
    """Returns the table of each finished run's settings, and its accuracy or mAP if it has one."""
    rows = [
        {
            "Method": group.name,
            "Seed": _format_number(run.config["seed"], "d"),
            **_format_metrics(run.metrics, ("accuracy", "map")),
            "Model": run.config["model"]["name"],
            "Front end": run.config["frontend"]["name"],
            "Optimiser": run.config["optimizer"]["name"],
            "Batch": _format_number(run.config["train"]["batch_size"], ",d"),
            "Learning rate": _format_number(run.config["train"]["learning_rate"], "g"),
            "Steps": _format_number(run.final_step, ",d"),
            "Data": group.data_description,
            "Folder": str(run.directory),
        }
        for group in groups
        for run in group.runs
        if run.final_step is not None
    ]
    return _build_table("runs", "Finished runs", rows)


def tabulate_incomplete_runs(incomplete_runs: Sequence[IncompleteRun]) -> Table:
    """Returns the table of the runs that failed or have not finished."""
    rows = [
        [incomplete_run.name, incomplete_run.reason, str(incomplete_run.directory)]
        for incomplete_run in incomplete_runs
    ]
    return Table("missing", "Failed and unfinished runs", ["Method", "State", "Folder"], rows)


def _make_measured_result(group: RunGroup, cost: dict[str, float]) -> published.MethodResult:
    metrics: dict = group.mean_metrics | cost
    minutes = metrics["seconds"] / 60
    budget = (
        f"{metrics['examples']:,.0f} examples, {minutes:,.1f} min on {_describe_hardware(group)}"
    )
    return published.MethodResult(
        group.name, "Measured", group.data_description, budget, metrics, group.config["model"]
    )


def _format_timing_note() -> str:
    machine = f"{devices.get_local_device_count()} x {jax.local_devices()[0].device_kind}"
    return f"Our preprocessing is the front end's time, measured for this report on {machine}."


def _describe_hardware(group: RunGroup) -> str:
    return "; ".join(dict.fromkeys(run.hardware for run in group.scored_runs))


def _build_table(
    name: str, title: str, rows: Sequence[Mapping[str, Cell]], note: str = ""
) -> Table:
    """Returns a table of `rows`, which are keyed by heading, without the columns that are empty."""
    header = [h for h in (rows[0] if rows else ()) if any(row[h] for row in rows)]
    return Table(name, title, header, [[row[h] for h in header] for row in rows], note)


def _format_metrics(metrics: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Cell]:
    def format_cell(value: Any, format_spec: str, divisor: float) -> Cell:
        return (
            value if isinstance(value, str | None) else _format_number(value / divisor, format_spec)
        )

    return {_COLUMNS[key][0]: format_cell(metrics.get(key), *_COLUMNS[key][1:]) for key in keys}


def _format_group_metrics(group: RunGroup, keys: Collection[str]) -> dict[str, Cell]:
    """Returns cells by heading: each metric's mean and, with several seeds, standard deviation."""
    means = _format_metrics(group.mean_metrics, keys)
    for key in set(keys) & group.mean_metrics.keys() - {"peak_snr_db", "peak_low", "peak_high"}:
        heading, format_spec, _ = _COLUMNS[key]
        seed_values = [run.metrics[key] for run in group.scored_runs]
        means[heading] = _append_standard_deviation(means[heading], seed_values, format_spec)
    return means


def _append_standard_deviation(mean: Cell, seed_values: Sequence[float], format_spec: str) -> Cell:
    if not isinstance(mean, Number) or len(seed_values) < 2 or not np.isfinite(seed_values).all():
        return mean
    return mean._replace(text=f"{mean.text} ± {statistics.stdev(seed_values):{format_spec}}")


def _format_seeds_note(groups: Sequence[RunGroup]) -> str:
    return f" {_SEEDS_NOTE}" * any(len(group.scored_runs) > 1 for group in groups)


def _format_interval(score: Score) -> dict[str, Cell]:
    return dict(zip(("Low", "High"), map(_format_number, score.interval), strict=True))


def _format_number(value: float, format_spec: str = ".4f") -> Number | None:
    if math.isnan(value):
        return None
    return Number(
        value if isinstance(value, int) else float(f"{value:.10g}"), format(value, format_spec)
    )
