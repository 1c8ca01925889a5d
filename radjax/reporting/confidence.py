"""Builds the report's open-set table, accuracy-coverage curves and reliability diagrams."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from radjax.reporting import figures, tables
from radjax.reporting.figures import Plot
from radjax.reporting.run_groups import RunGroup
from radjax.reporting.table import Table

_COVERAGE_NOTE = (
    "The accuracy on the most confident fraction of the examples, averaged over seeds. An accepted "
    "example of a class that the model lacks is an error."
)
_RELIABILITY_NOTE = (
    "The examples of the model's classes from all seeds, in 15 confidence bins. Bins with under "
    f"{figures.MIN_RELIABILITY_BIN_COUNT} examples are omitted. A calibrated model follows the "
    "diagonal."
)


def build_items(groups: Sequence[RunGroup], data_name: str, stem: str) -> list[Table | Plot]:
    """Returns the figures for one data set, preceded by a table if it has unknown classes.

    Args:
      data_name: a key of `Run.confidence`.
      stem: the suffix of the items' file names.
    """
    if not (scored_groups := [group for group in groups if group.get_confidence(data_name)]):
        return []
    title_suffix = f" on {data_name}" if data_name else ""
    table = tables.tabulate_open_set(scored_groups, data_name)
    return [
        replace(table, name=table.name + stem, title=table.title + title_suffix),
        Plot(
            f"coverage{stem}",
            f"Accuracy against coverage{title_suffix}",
            partial(figures.draw_coverage_curves, groups=groups, data_name=data_name),
            _COVERAGE_NOTE,
        ),
        Plot(
            f"reliability{stem}",
            f"Reliability{title_suffix}",
            partial(figures.draw_reliability, groups=groups, data_name=data_name),
            _RELIABILITY_NOTE,
        ),
    ]
