"""Formats emitters as a text table or as JSON, and writes their pulses as CSV."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from radjax.analysis.trains.emitter import Emitter
from radjax.analysis.trains.table import SortedTable
from radjax.analysis.writers.lines import format_si_value
from radjax.output.files import write_atomically
from radjax.output.text import escape_control_characters, escape_formula

# Matches a numeric cell, whose leading sign must not be escaped as a spreadsheet formula.
_NUMBER_PATTERN = re.compile(r"\s*[-+]?[\d.,]*([eE][-+]?\d+)?\s*")
# Matches the surrogates that the "surrogateescape" error handler cannot encode as a byte.
_UNENCODABLE_PATTERN = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def format_emitter_table(name: str, table: SortedTable) -> Iterator[str]:
    """Yields a summary line that starts with `name`, and then one table row per emitter.

    A column is omitted if no emitter of the recording has a value in it.
    """
    counts = {"pulse": len(table.emitter_indices), "emitter": len(table.emitters)}
    counts["stray"] = int(np.sum(table.emitter_indices < 0))
    summary = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    yield f"{escape_control_characters(name)}: {summary}"
    for location, emitters in groupby(
        table.emitters, lambda item: [item.file, *item.location.items()]
    ):
        if len(table.recordings) > 1:
            yield escape_control_characters(
                ", ".join([str(location[0]), *(f"{key} {value}" for key, value in location[1:])])
            )
        rows = [_format_table_row(emitter) for emitter in emitters]
        headings = [name for name in rows[0] if any(row[name] for row in rows)]
        widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in headings}
        for row in [dict(zip(headings, headings, strict=True)), *rows]:
            yield "  ".join(f"{row[name]:{widths[name]}}" for name in headings).rstrip()


def format_emitter_json(emitters: Iterable[Emitter]) -> Iterator[str]:
    """Returns an iterator over one line of JSON per emitter."""
    return (json.dumps(emitter.known()) for emitter in emitters)


def format_scores(scores: dict[str, float]) -> str:
    """Returns the clustering metrics `scores` as one line of text."""
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items())


def write_pulses(path: Path, table: SortedTable) -> None:
    """Writes the rows of `table` to the CSV or TSV file `path`, with an added `emitter` column.

    An existing `emitter` column is renamed to `true_emitter`.
    """
    headings = list(table.columns)
    renamed_heading = "true_emitter"
    while renamed_heading in headings:
        renamed_heading = f"former_{renamed_heading}"
    headings = [
        renamed_heading if heading.lower() == "emitter" else heading for heading in headings
    ]
    cells = [map(_format_csv_cell, column.tolist()) for column in table.columns.values()]
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        writer = csv.writer(
            file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow([*map(_format_csv_cell, headings), "emitter"])
        writer.writerows(zip(*cells, table.emitter_indices.tolist(), strict=True))


def _format_csv_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    if not isinstance(value, str) or _NUMBER_PATTERN.fullmatch(value):
        return value
    return escape_formula(
        _UNENCODABLE_PATTERN.sub(lambda match: escape_control_characters(match[0]), value)
    )


def _format_table_row(emitter: Emitter) -> dict[str, str]:
    return {
        "emitter": str(emitter.emitter),
        "pulses": f"{emitter.count:,}",
        "type": emitter.pri_type,
        "interval": "".join(_format_numbers(emitter.pri, emitter.pri_s, "s", 5)),
        "frequency": " to ".join(
            dict.fromkeys(_format_numbers(emitter.frequency, emitter.frequency_hz, "Hz", 5))
        ),
        "width": " to ".join(
            dict.fromkeys(_format_numbers(emitter.width, emitter.width_s, "s", 3))
        ),
        "angle": "" if emitter.angle_deg is None else f"{emitter.angle_deg:.1f} deg",
        "scan": "".join(_format_numbers(emitter.scan_period, emitter.scan_period_s, "s", 3)),
        "label": escape_control_characters(emitter.label or ""),
        "levels": ", ".join(_format_numbers(emitter.levels, emitter.levels_s, "s", 5)),
    }


def _format_numbers(
    unitless: ArrayLike | None, si_values: ArrayLike | None, unit: str, digits: int
) -> list[str]:
    if si_values is not None:
        return [format_si_value(value, unit, digits) for value in np.ravel(si_values)]
    return (
        []
        if unitless is None
        else [_format_unitless(value, digits) for value in np.ravel(unitless)]
    )


def _format_unitless(value: float, digits: int) -> str:
    """Returns `value` with `digits` significant digits, or all its integer digits if it has more.

    Values of 1e15 or more use exponent notation.
    """
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"
