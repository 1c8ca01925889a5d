"""Selects the tables and figures of a report, and orders them under headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from radjax import labels
from radjax.config import is_detection
from radjax.reporting import attention, confidence, costs, figures, tables
from radjax.reporting.figures import Plot
from radjax.reporting.run_groups import IncompleteRun, RunGroup
from radjax.reporting.table import Table
from radjax.training.sweep_directory import hash_name

# The limit on a file stem, in characters, which allows for a prefix and a hash in the file name.
_MAX_STEM_LENGTH = 80
_TEST_SET_WARNING = "These methods were not all scored on the same test examples."


class Section(NamedTuple):
    """A heading of the page, with its tables and figures."""

    heading: str
    items: list[Table | Plot]
    is_detail: bool = False  # True if the section is about one run group.


def build_sections(
    groups: Sequence[RunGroup], incomplete_runs: Sequence[IncompleteRun], snr_db: float | None
) -> tuple[list[Section], list[str]]:
    """Returns the report's non-empty sections, and the warnings to show above them.

    Args:
      groups: the run groups from `collect_run_groups`.
      incomplete_runs: the failed and unfinished runs from `collect_run_groups`.
      snr_db: a test SNR at which to add confusion matrices, or None.
    """
    # Scored groups come first, so that each has the same colour in every figure.
    scored_groups = [group for group in groups if group.scored_runs]
    logged_groups = scored_groups + [
        group
        for group in groups
        if not group.scored_runs and any(run.journal for run in group.runs)
    ]
    classifiers = [group for group in scored_groups if not is_detection(group.config)]
    detectors = [group for group in scored_groups if is_detection(group.config)]
    test_sections = list(_build_classifier_sections(classifiers)) if classifiers else []
    warnings = []
    test_sections += (
        [Section("Detection", [tables.tabulate_detectors(detectors)])] if detectors else []
    )
    if len({group.test_set_key for group in scored_groups}) > 1:
        test_sections = list(map(_add_test_set_warning, test_sections))
        warnings = [_TEST_SET_WARNING]
    if any(not run.classes for group in classifiers for run in group.scored_runs):
        warnings.append("Some runs have no stored predictions, and so appear only in part.")
    sections = [
        Section("Missing", [tables.tabulate_incomplete_runs(incomplete_runs)]),
        *test_sections,
        Section("Learning", list(_build_learning_plots(logged_groups))),
        Section("Runs", [tables.tabulate_runs(groups)]),
        *(
            Section(
                group.name,
                list(_build_detail_items(group, _make_file_stem(group, groups), snr_db)),
                is_detail=True,
            )
            for group in scored_groups
        ),
    ]
    for section in sections:
        section.items[:] = [item for item in section.items if isinstance(item, Plot) or item.rows]
    return [section for section in sections if section.items], warnings


def _add_test_set_warning(section: Section) -> Section:
    """Returns `section` with the warning in every note, since a table may be copied on its own."""
    items = [
        replace(item, note=f"{_TEST_SET_WARNING} {item.note}".strip()) for item in section.items
    ]
    return section._replace(items=items)


def _build_classifier_sections(groups: Sequence[RunGroup]) -> Iterator[Section]:
    measured_costs = costs.measure_costs([group.scored_runs[0] for group in groups])
    note = "Bars are 95 % Wilson intervals, and black ticks are single seeds."
    overview = Plot(
        "accuracy", "Test accuracy", partial(figures.draw_accuracy, groups=groups), note
    )
    comparison_plots = [overview] if sum(len(group.scored_runs) for group in groups) > 1 else []
    yield Section(
        "Accuracy",
        [tables.tabulate_accuracy(groups), *comparison_plots, tables.tabulate_metrics(groups)],
    )
    yield Section("Published", list(tables.tabulate_published(groups, measured_costs)))

    yield Section(
        "By SNR",
        [*_build_breakdown_items(groups, "snr"), *_build_breakdown_items(groups, "snr_weighted")],
    )
    by_class = tables.tabulate_breakdown(groups, "class")
    note = "Bars are 95 % Wilson intervals."
    plot = Plot(
        by_class.name, by_class.title, partial(figures.draw_class_accuracy, groups=groups), note
    )
    yield Section("By class", [plot, by_class])
    yield Section("By power ratio", _build_breakdown_items(groups, "power_ratio"))
    varied_keys = sorted(
        {
            breakdown_key
            for group in groups
            for run in group.scored_runs
            for breakdown_key in run.breakdowns
            if "." in breakdown_key
        }
    )
    yield Section(
        "By setting",
        [
            item
            for breakdown_key in varied_keys
            for item in _build_breakdown_items(groups, breakdown_key)
        ],
    )
    data_names = {name for group in groups for run in group.runs for name in run.confidence}
    yield Section(
        "Confidence",
        [
            item
            for name in sorted(data_names)
            for item in confidence.build_items(
                groups, name, f"_{_slugify_name(name)}-{hash_name(name)}" * bool(name)
            )
        ],
    )
    yield Section("Attention", [*attention.build_plots(groups)])
    yield Section("Costs", [tables.tabulate_costs(groups, measured_costs)])


def _build_breakdown_items(groups: Sequence[RunGroup], breakdown_key: str) -> list[Table | Plot]:
    table = replace(
        tables.tabulate_breakdown(groups, breakdown_key), name=f"by_{_slugify_name(breakdown_key)}"
    )
    draw = partial(
        figures.draw_breakdown_curves,
        groups=groups,
        breakdown_key=breakdown_key,
        xlabel=table.header[0],
    )
    note = (
        "The mean over the numbers of components."
        if "weighted" in breakdown_key
        else "Bands are 95 % Wilson intervals."
    )
    return [Plot(table.name, table.title, draw, note), table] if len(table.rows) > 1 else [table]


def _build_learning_plots(groups: Sequence[RunGroup]) -> Iterator[Table | Plot]:
    if any(run.journal for group in groups for run in group.runs):
        note = "A line for each seed. Losses can be compared only under the same task.coding."
        for axis in ("examples", "time") if len(groups) > 1 else ("examples",):
            draw = partial(figures.draw_learning_curves, groups=groups, by_time=axis == "time")
            yield Plot(f"learning_by_{axis}", f"Learning curves by {axis}", draw, note)


def _make_file_stem(group: RunGroup, groups: Sequence[RunGroup]) -> str:
    """Returns the stem of a group's file names, with a hash if another name has the same slug.

    A manuscript may include these files, so a stem must not be reassigned to another group.
    """
    if sum(_slugify_name(other.name) == _slugify_name(group.name) for other in groups) == 1:
        return _slugify_name(group.name)
    return f"{_slugify_name(group.name)}-{hash_name(group.name)}"


def _slugify_name(name: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:_MAX_STEM_LENGTH]


def _build_detail_items(group: RunGroup, stem: str, snr_db: float | None) -> Iterator[Table | Plot]:
    components, accuracies = _compute_pair_accuracies(group)
    if not np.isnan(accuracies[:, 1:]).all():
        table = tables.tabulate_pairs(f"pairs_{stem}", group, components, accuracies)
        draw = partial(figures.draw_pair_accuracy, components=components, accuracies=accuracies)
        yield from (Plot(table.name, table.title, draw), table)
    for level in dict.fromkeys([None, snr_db]):
        if confusion := group.get_confusion(level):
            classes, counts = confusion
            name_suffix, title_suffix = (
                ("", "") if level is None else (f"_at_{level:g}dB", f" at {level:g} dB")
            )
            draw = partial(figures.draw_confusion, names=classes, counts=counts)
            note = "Over all seeds, on a square-root colour scale."
            yield Plot(
                f"confusion_{stem}{name_suffix}",
                f"Confusion{title_suffix}: {group.name}",
                draw,
                note,
            )
            if level is None:
                yield tables.tabulate_errors(f"errors_{stem}", group, classes, counts)


def _compute_pair_accuracies(group: RunGroup) -> tuple[list[str], np.ndarray]:
    """Returns the components that occur in pairs, and accuracies `[components, 1 + components]`.

    Column 0 is for the row's component alone, and column 1 + j for its pair with component j. Only
    the lower triangle is filled, and the other entries are NaN.
    """
    scores = [
        (labels.split_components(name), score)
        for name, score in group.get_breakdown("class").items()
    ]
    paired = {part for parts, _ in scores if len(parts) == 2 for part in parts}
    names = [*dict.fromkeys(part for parts, _ in scores for part in parts if part in paired)]
    accuracies = np.full((len(names), len(names) + 1), np.nan)
    for parts, score in scores:
        if len(parts) <= 2 and paired.issuperset(parts):
            first, *second = sorted(map(names.index, parts), reverse=True)
            accuracies[first, second[0] + 1 if second else 0] = score.accuracy
    return names, accuracies
