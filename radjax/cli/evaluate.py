"""The `radjax evaluate` command."""

import json
from typing import Any

from absl import flags

from radjax import labels
from radjax.cli.arguments import Arguments, validate_arguments
from radjax.output.text import escape_control_characters

USAGE = "--model=NAME|DIR [FILE...] [--json] [--vary=KEY] [--config.data.KEY=VALUE ...]"
# Suffixes of the metrics that are redundant with the accuracy unless the data has mixtures.
_MIXTURE_METRIC_SUFFIXES = ("single_accuracy", "weighted_accuracy", "hamming_loss", "_micro")


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("model", None, "A shipped model, or a model or run directory.", flag_values)
    flags.DEFINE_string(
        "split",
        None,
        "train, validation, test or all. Default: test, or all for a file without splits.",
        flag_values,
    )
    flags.DEFINE_integer(
        "count",
        None,
        "The maximum number of examples, stratified by class and SNR.",
        flag_values=flag_values,
    )
    flags.DEFINE_bool("confusion", False, "Add the confusion matrix, over all SNRs.", flag_values)
    flags.DEFINE_float(
        "confusion_snr",
        None,
        "Add the confusion matrix at this SNR in dB.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "vary", None, "A key of the model's data, such as data.length.", flag_values
    )
    flags.DEFINE_string(
        "values", None, "The values of the --vary key to score: A,B,C.", flag_values
    )
    flags.DEFINE_bool("json", False, "Print one JSON object.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    validate_arguments(flag_values, arguments, "model", max_files=len(arguments.files))
    from radjax.commands.evaluate import evaluate

    metrics = evaluate(
        flag_values.model,
        list(arguments.files) if len(arguments.files) > 1 else next(iter(arguments.files), None),
        split=flag_values.split,
        count=flag_values.count,
        confusion=flag_values.confusion,
        confusion_snr=flag_values.confusion_snr,
        overrides=arguments.overrides,
        vary=flag_values.vary,
        values=flag_values["values"].value or (),
    )
    print(
        json.dumps(metrics)
        if flag_values.json
        else (_format_curve if flag_values.vary else _format_tables)(metrics)
    )
    if "confusion" in metrics and not flag_values.json:
        print(f"\n{_format_confusion_matrix(metrics['confusion'], flag_values.confusion_snr)}")
    return 0


def _format_tables(metrics: dict[str, Any]) -> str:
    has_pairs = metrics.get("dual_accuracy") is not None
    summary = {
        name.replace("_", " "): value
        for name, value in metrics.items()
        if isinstance(value, float) and (has_pairs or not name.endswith(_MIXTURE_METRIC_SUFFIXES))
    }
    title = f"{metrics['count']:,} examples"
    if unknown_count := metrics.get("unknown_count"):
        title += f", and {unknown_count:,} of classes that the model lacks"
    sections = {
        title: summary,
        "accuracy by coverage": metrics.get("accuracy_by_coverage"),
        "classes with an accuracy below": metrics.get("classes_below"),
        "accuracy by SNR": {f"{snr} dB": value for snr, value in metrics.get("by_snr", {}).items()},
        "accuracy by class": {
            f"{labels.get_paper_id(name) or '':5}{name}" if has_pairs else name: value
            for name, value in metrics.get("by_class", {}).items()
        },
    }
    return "\n\n".join(
        "\n".join([title, *(_format_row(name, value) for name, value in rows.items())])
        for title, rows in sections.items()
        if rows
    )


def _format_row(name: object, value: float) -> str:
    return f"  {escape_control_characters(str(name)):22} {_format_number(value)}"


def _format_curve(metrics: dict[str, Any]) -> str:
    width = max(len(str(point["value"])) for point in metrics["curve"])
    line = "  {value!s:>{width}}  {accuracy:.4f}  {low:.4f} to {high:.4f}  {count:,} examples"
    lines = (line.format(**point, width=width) for point in metrics["curve"])
    return "\n".join(
        map(
            escape_control_characters,
            [f"accuracy and its 95 % interval by {metrics['vary']}", *lines],
        )
    )


def _format_confusion_matrix(confusion: dict[str, dict[str, int]], snr_db: float | None) -> str:
    rows = [["", *map(escape_control_characters, next(iter(confusion.values())))]]
    rows += [
        [escape_control_characters(name), *map(str, counts.values())]
        for name, counts in confusion.items()
    ]
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join(["", name.ljust(label_width), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    ]
    snr_description = "over all SNRs" if snr_db is None else f"at {snr_db:g} dB"
    return "\n".join([f"confusion {snr_description}: a row for each true class", *lines])


def _format_number(value: float) -> str:
    return f"{value:.4f}" if isinstance(value, float) else str(value)
