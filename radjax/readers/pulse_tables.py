"""Readers for pulse tables: CSV, JSON, the output of `classify`, and Turing challenge HDF5."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from radjax.dsp import time_axis
from radjax.errors import JSON_ERRORS, InputError, require, translate_read_errors
from radjax.readers import hdf5, raw
from radjax.readers.csv import Row
from radjax.readers.pulses import VARIANT_PARAMETERS, Columns, TextColumns, parse_column_header
from radjax.readers.settings import FREQUENCY_UNIT_SCALES, TIME_UNIT_SCALES

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".pdw", ".log", ".out", "")
_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_TURING_COLUMNS = ("toa_us", "frequency_mhz", "width_us", "angle_deg", "amplitude_db")
_HEADER_SEARCH_LINES = 200  # The header is searched for in this many leading lines.
# The maximum number of characters per line in the header search, since binary samples may contain
# no line break.
_MAX_LINE_LENGTH = 2**16
# A comment starts with `#`, but a spreadsheet error such as #REF! is not a comment.
_COMMENT_PATTERN = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
_CLASSIFY_HEADER_PATTERN = re.compile(
    r"\bstart {2,}(duration|samples) {2,}.* {2,}label {2,}confidence"
)
_CLASSIFY_COLUMN_NAMES = {
    "samples": "length",
    "cycles/sample": "frequency",
    "centre": "frequency",
    "SNR": "snr",
    "band SNR": "snr",
}


def read(path: Path) -> Columns | None:
    """Returns the `[pulses]` columns of the table at `path` by header, or None for a recording."""
    with translate_read_errors(path, "a table of pulses", (csv.Error,)):
        if path.suffix.lower() in _HDF5_SUFFIXES:
            return _parse_turing_table(hdf5.load(path))
        if path.suffix.lower() not in _TEXT_SUFFIXES:
            return None
        require(not path.is_dir(), "the path is a directory; pass the files in it")
        source = sys.stdin.fileno() if path == raw.STANDARD_INPUT else path
        # With these arguments, `--output` can write back each cell's bytes, in any encoding.
        with open(
            source,
            encoding="utf-8-sig",
            errors="surrogateescape",
            newline="",
            closefd=source is path,
        ) as file:
            columns = _parse_text_table(file)
    # `classify` prints nothing if it finds no signal, so an empty pipe is a table without rows.
    require(
        columns is None or columns or raw.is_stream(path),
        "expected a pulse table, but it is empty; export or copy it again",
    )
    require(
        columns is not None or not raw.is_stream(path),
        "the stream is not a pulse table; for a stream of samples, pass --datatype",
    )
    return columns


def convert_records_to_columns(records: Iterable[Mapping[str, Any]]) -> Columns:
    """Returns `[pulses]` object arrays by field name, from one mapping per pulse in `records`.

    A field that a record lacks is None.
    """
    records = [_add_variant_fields(record) for record in records]
    names = dict.fromkeys(chain.from_iterable(records))
    return {name: np.fromiter((record.get(name) for record in records), object) for name in names}


def _add_variant_fields(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns `record` with its first component's variant parameters at top level, as in CSV."""
    components = record.get("components")
    first_component = (
        components[0]
        if isinstance(components, list) and components and isinstance(components[0], dict)
        else {}
    )
    return {
        **record,
        **{name: first_component[name] for name in VARIANT_PARAMETERS if name in first_component},
    }


def _parse_turing_table(arrays: Mapping[str, Any]) -> Columns | None:
    """Returns the columns of a Turing challenge file, or None if `arrays` has another layout."""
    data = arrays.get("data")
    if data is None or data.shape[1:] != (len(_TURING_COLUMNS),) or data.dtype.kind not in "fiu":
        return None
    columns = dict(zip(_TURING_COLUMNS, data[:].T, strict=True))
    if (labels := arrays.get("labels")) is not None:
        require(
            labels.shape in (data.shape[:1], (data.shape[0], 1)),
            f"the file has {data.shape[0]} pulses, but `labels` has shape {labels.shape}; provide "
            "one label per pulse",
        )
        columns["labels"] = labels[:].reshape(-1)
    return columns


def _parse_text_table(file: TextIO) -> Columns | None:
    """Returns the columns of a text file in any supported format, or None for a recording."""
    leading_lines = list(
        islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _HEADER_SEARCH_LINES)
    )
    lines, leading_text = chain(leading_lines, file), "".join(leading_lines).lstrip()
    if not leading_text:
        return {}
    if "\0" in leading_lines[0]:
        require(
            "t\0o\0a" not in leading_text.lower(), "the file is not UTF-8 text; save it in UTF-8"
        )
        return None
    if re.match(r'\[?\s*\{\s*"', leading_text):
        return _parse_json(lines, is_list=leading_text.startswith("["))
    if _CLASSIFY_HEADER_PATTERN.search(leading_text):
        records = dict(_parse_classify_output(lines))
        return TextColumns(convert_records_to_columns(records.values()), list(records))
    return _parse_delimited_table(leading_lines, file)


def _parse_json(lines: Iterable[str], *, is_list: bool) -> Columns:
    """Returns the columns of JSON that has one object per line, or a single list of objects."""
    records, line_numbers = [], []
    for line_number, text in enumerate(["".join(lines)] if is_list else lines, 1):
        if text.strip():
            try:
                records.append(json.loads(text))
            except JSON_ERRORS as error:
                line_number += getattr(error, "lineno", 1) - 1 if is_list else 0
                cause = getattr(error, "msg", error)
                raise InputError(
                    f"line {line_number} cannot be read as JSON ({cause}); correct it"
                ) from error
            line_numbers.append(line_number)
    records = records[0] if is_list else records
    require(
        all(isinstance(record, dict) for record in records),
        "the JSON must have an object for each pulse",
    )
    return (
        convert_records_to_columns(records)
        if is_list
        else TextColumns(convert_records_to_columns(records), line_numbers)
    )


def _parse_classify_output(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the line number and the fields of each row of the table that `classify` prints."""
    names: list[str] = []
    title = previous_line = ""
    for line_number, line in enumerate(lines, 1):
        cells = re.split(r" {2,}", line.strip())
        if _CLASSIFY_HEADER_PATTERN.search(line):
            names, title = (
                [_CLASSIFY_COLUMN_NAMES.get(cell, cell) for cell in cells],
                previous_line.strip(),
            )
        elif names and len(cells) >= len(names):  # Titles and parameter lines have fewer cells.
            yield line_number, {"file": title} | dict(map(_convert_to_si_unit, names, cells))
        previous_line = line


def _convert_to_si_unit(name: str, cell: str) -> tuple[str, Any]:
    """Returns a field name and value in SI units: `start` and `200 us` give `start_s`, 0.0002."""
    if match := re.fullmatch(r"(-?[\d.]+(?:e[-+]\d+)?) (\w+)", cell.lower()):
        for unit, scales in (
            ("s", TIME_UNIT_SCALES),
            ("hz", FREQUENCY_UNIT_SCALES),
            ("db", {"db": 1.0}),
        ):
            if match[2] in scales:
                return f"{name}_{unit}", float(match[1]) * scales[match[2]]
    return name, cell


def _parse_delimited_table(
    leading_lines: list[str], remaining_lines: Iterable[str]
) -> Columns | None:
    """Returns the columns of delimited text, or None if it is not a pulse table.

    The header is the line that names the most known quantities. A row of units may follow it.
    """
    candidates: list[tuple[int, str, list[str]]] = [(-1, "", [])]
    for index, line in enumerate(leading_lines):
        if re.search(r"[^\W\deE]", line):
            candidates += [
                (index, delimiter, _split_header(line.lstrip("#% ").rstrip(" \r\n"), delimiter))
                for delimiter in ";\t|, "
            ]
    # Ties go to the last line and the first delimiter. That is ";", so commas in a single column
    # are read as decimal separators.
    index, delimiter, names = max(
        candidates, key=lambda candidate: (len(_find_quantities(candidate[2])), candidate[0])
    )
    if not _find_quantities(names):
        return _parse_headerless_times(leading_lines, remaining_lines)
    rows = _parse_rows(
        chain(leading_lines[index + 1 :], remaining_lines),
        delimiter,
        len(names),
        first_line_number=index + 2,
    )
    first_rows = list(islice(rows, _HEADER_SEARCH_LINES))
    if first_rows and not any(re.search(r"\d", cell) for cell in first_rows[0][1]):
        units = [unit.strip("()[] ") for unit in first_rows.pop(0)[1]]
        names = [
            f"{name} ({unit})" if unit else name
            for name, unit in zip_longest(names, units, fillvalue="")
        ]
    first_cells = [row for _, row in first_rows]
    if _is_sample_table(names, first_cells):
        return None
    if first_cells and all(len(row) == len(names) + 1 and row[-1].strip() for row in first_cells):
        names.insert(0, "")  # R writes no header for its column of row names.
    rows_by_line = {
        line_number: row for line_number, row in chain(first_rows, rows) if row != names
    }
    for line_number, row in rows_by_line.items():
        if len(row) > len(names) and "".join(row[len(names) :]).strip():
            raise InputError(
                f"line {line_number} has more cells ({len(row)}) than the header ({len(names)}); "
                "correct it"
            )
        row[len(names) :] = []
        row += [""] * (len(names) - len(row))
    table = np.array(list(rows_by_line.values()), object).reshape(-1, len(names))
    return TextColumns(
        dict(zip(_deduplicate_names(names), table.T, strict=True)), list(rows_by_line)
    )


def _split_header(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":  # A unit in brackets belongs to the preceding header.
        words = re.findall(r"[^\s#%\"]+(?: [(\[]\S+)?", line)
        # A line in which under a third of the words are quantities is a sentence.
        return words if 3 * len(_find_quantities(words)) >= len(words) else []
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _parse_rows(
    lines: Iterable[str], delimiter: str, column_count: int, first_line_number: int = 1
) -> Iterator[Row]:
    """Yields the line number and the cells of each row. A quoted cell may span several lines."""
    source = (line.strip() for line in lines) if delimiter == " " else iter(lines)
    line_number = first_line_number
    for line in source:
        if _is_comment(line, delimiter, column_count):
            line_number += 1
            continue
        reader = csv.reader(chain([line], source), delimiter=delimiter, skipinitialspace=True)
        if any(row := next(reader)):
            yield line_number, row
        line_number += reader.line_num


def _is_comment(line: str, delimiter: str, column_count: int) -> bool:
    """Returns True if `line` is a comment, and not a row that starts with an ID such as `#1`."""
    if not _COMMENT_PATTERN.match(line):
        return False
    first_cell, *other_cells = next(
        csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True)
    )
    has_number = column_count > 1 and any(re.match(r"[-+.]*\d", cell) for cell in other_cells)
    has_all_columns = 1 + len(other_cells) == column_count and (first_cell, delimiter) != ("#", " ")
    return not (has_number and (has_all_columns or re.fullmatch(r"#\S*\d\S*", first_cell)))


def _find_quantities(names: Sequence[str]) -> set[str]:
    return {header.quantity for name in names[:100] if (header := parse_column_header(name))}


def _is_sample_table(names: list[str], rows: list[list[str]]) -> bool:
    """Returns True if the table holds samples, as from an oscilloscope, rather than pulses.

    Such a table has evenly spaced times or no times, and no column that is specific to pulses.
    """
    if _find_quantities(names) - {"time", "level"} or re.search("(?i)toa|arrival", "".join(names)):
        return False
    column = next((i for i, name in enumerate(names) if _find_quantities([name]) == {"time"}), None)
    with suppress(ValueError, IndexError):
        if column is not None:
            times = np.array([float(row[column].replace(",", ".")) for row in rows])
            return len(names) > 1 and len(times) > 2 and time_axis.is_uniformly_spaced(times)
    return len(names) > 1 or column is None


def _parse_headerless_times(
    leading_lines: list[str], remaining_lines: Iterable[str]
) -> Columns | None:
    """Returns a single headerless column as arrival times, or None if its first values decrease.

    The samples of a signal are not monotonic for long.
    """
    with suppress(ValueError):
        leading_values = [
            float(row[0]) for _, row in _parse_rows(leading_lines, "\t", 1) if len(row) == 1
        ]
        if leading_values and leading_values == sorted(leading_values):
            cells = {
                line_number: row[0]
                for line_number, row in _parse_rows(chain(leading_lines, remaining_lines), "\t", 1)
            }
            return TextColumns({"toa": np.array(list(cells.values()), object)}, list(cells))
    return None


def _deduplicate_names(names: list[str]) -> list[str]:
    return [f"{name} #{i + 1}" if name in names[:i] else name for i, name in enumerate(names)]
