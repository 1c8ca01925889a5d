"""Reader for CSV and other delimited text, which detects the delimiter, columns and preamble."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from radjax.errors import InputError, require, translate_read_errors
from radjax.readers import table_headers
from radjax.readers.recording import Recording

# The file size is limited because the text is loaded into memory and parsed in Python.
MAX_BYTES = 2**26
# The delimiter and the numeric columns are detected in at most this many lines, sampled from the
# second half of the file.
_MAX_SAMPLED_LINES = 500
# The approximate character limit of the sampled lines, so that fewer long lines are sampled.
_MAX_SAMPLED_CHARACTERS = 2**16
# The maximum number of rows above the samples that are searched for headers and settings.
_MAX_PREAMBLE_ROWS = 4096
_MAX_FOOTER_ROWS = 16  # The maximum number of text rows after the samples.
# The minimum number of lines from which digit statistics can identify a decimal comma.
_MIN_DECIMAL_COMMA_LINES = 50
# SCPI instruments export these values for +infinity, -infinity and NaN.
_SCPI_NON_FINITE_VALUES = (9.9e37, -9.9e37, 9.91e37)
_NO_NUMBERS_MESSAGE = (
    "the file has no rows of numbers; save it in UTF-8, with a column for each signal or I and Q"
)

Row = tuple[int, list[str]]  # A row is a line number and the cells of that line.

_log = logging.getLogger(__name__)


def read(path: Path, variable: str | None, layout: str | None) -> Iterator[Recording]:
    """Returns an iterator over the recordings in the delimited text file at `path`.

    Args:
      path: a UTF-8 file of at most `MAX_BYTES` bytes.
      variable: the column to read, or the I and Q columns as "I,Q". If None, the header decides.
      layout: "rows", "columns" or "iq", or None to infer the layout.
    """
    require(
        path.stat().st_size <= MAX_BYTES,
        f"the file has {path.stat().st_size:,} bytes, over the 64 MiB limit for text; save it as "
        ".npy",
    )
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-")
    with translate_read_errors(path, "CSV", (csv.Error,)):
        table = _parse_table(path, text.split("\n"), is_iq=layout == "iq")
    return table_headers.read_recordings(path, table, variable, layout)


def _parse_table(path: Path, lines: list[str], *, is_iq: bool) -> table_headers.ParsedTable:
    """Returns the numeric columns of `lines` and the preamble rows above them."""
    data_lines = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    require(data_lines, _NO_NUMBERS_MESSAGE)
    second_half = data_lines[len(data_lines) // 2 :]
    sampled_line_count = min(
        _MAX_SAMPLED_LINES,
        max(3, _MAX_SAMPLED_CHARACTERS // len(second_half[len(second_half) // 2])),
    )
    sampled_lines = second_half[:: -(-len(second_half) // sampled_line_count)]
    delimiter = _detect_delimiter(sampled_lines) or _resolve_ambiguous_comma(
        lines, data_lines, is_iq=is_iq
    )
    sampled_rows = [row for _, row in _parse_rows(sampled_lines, delimiter)]
    numeric_counts = Counter(
        column for row in sampled_rows for column in _find_numeric_columns(row)
    )
    max_count = max(numeric_counts.values(), default=0)
    columns = sorted(column for column, count in numeric_counts.items() if 2 * count >= max_count)
    require(columns, _NO_NUMBERS_MESSAGE)
    reject_ambiguous_separators(
        [[row[c] for row in sampled_rows if c < len(row)] for c in columns], delimiter
    )

    rows = _parse_rows(lines, delimiter)
    preamble, first_data_rows = _split_preamble(rows, columns, sampled_rows)
    column_count = max([columns[-1] + 1, *(len(row) for _, row in preamble[-2:])])
    flat_values = np.fromiter(
        _parse_values(path, chain(first_data_rows, rows), columns, column_count), complex
    )
    values = np.where(np.isin(flat_values, _SCPI_NON_FINITE_VALUES), np.nan, flat_values).reshape(
        -1, len(columns)
    )
    return table_headers.ParsedTable(
        values if values.imag.any() else values.real, columns, preamble
    )


def _parse_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    """Yields the line number and cells of each non-empty row, without trailing empty cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield reader.line_num, row


def _detect_delimiter(sampled_lines: list[str]) -> str | None:
    """Returns the column delimiter, or None if the commas could also be decimal separators."""

    def matches_majority(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in sampled_lines) > len(
            sampled_lines
        )

    if delimiter := next(
        (delimiter for delimiter in ";\t|" if matches_majority(re.escape(delimiter))), None
    ):
        return delimiter
    if not matches_majority(","):
        # MATLAB writes spaces inside a complex number, so the space is then not a delimiter.
        return ";" if matches_majority(r"\d [-+] \d") else " "
    if matches_majority(
        r'^[^."]*,\d[\deE+-]* +[-+]?\d+(,\d|\s*$)|^\s*[-+]?\d+ +[-+]?\d+,\d+(\s|$)'
    ):
        return " "
    may_be_decimal = all(
        re.fullmatch(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*", line) for line in sampled_lines[:-1]
    )
    return None if may_be_decimal else ","


def _resolve_ambiguous_comma(lines: list[str], data_lines: list[str], *, is_iq: bool) -> str:
    """Returns "," if lines such as `-5,575` are two integers, or ";" if the comma is decimal.

    Raises `InputError` if the digits suggest a decimal comma but nothing else confirms it.
    """
    text = "\n".join(data_lines[-_MAX_SAMPLED_LINES * 20 :])
    digit_groups = re.findall(r"(?m)^\s*[-+]?\d+,(\d+)", text)
    header_lines = [line for line in lines[:_MAX_PREAMBLE_ROWS] if re.search(r"[^\W\deE]", line)]
    if is_iq or re.search(r"\d,[-+]\d|(?m:^[-+]?0\d+,)", text):
        return ","
    if re.search(r"(?m)^\s*[-+]?\d+,(0\d|\d+[eE])", text) and not (
        header_lines and "," in header_lines[-1]
    ):
        return ";"
    if header_lines and len(header_lines[-1].split(",")) == 2:
        return ","
    # Decimal fractions either have a fixed number of digits or have no trailing zeros.
    is_one_digit = all(len(digits) == 1 for digits in digit_groups)
    has_no_trailing_zeros = len(set(digit_groups)) > 1 and not any(
        digits.endswith("0") for digits in digit_groups
    )
    if (
        len(digit_groups) < _MIN_DECIMAL_COMMA_LINES
        or not (is_one_digit or has_no_trailing_zeros)
        or set(digit_groups) == {"0"}
    ):
        return ","
    require(
        header_lines
        or re.search(r"(?m)^\s*-0,", text)
        or len(digit_groups) < 0.95 * len(text.split("\n")),
        f"{data_lines[-1].strip()[:40]!r} may be two integers, or one number with a decimal comma; "
        "pass --layout=iq for I and Q, or save it with decimal points",
    )
    return ";"


def reject_ambiguous_separators(columns: list[list[str]], delimiter: str) -> None:
    """Raises `InputError` if cells appear to use thousands separators or ambiguous commas.

    In a column that also holds `987`, the cell `1,230` means 1230, because a writer that omits the
    fraction of `987` would also omit the trailing zero of a decimal fraction.

    Args:
      columns: the text of the cells in each column.
      delimiter: the column delimiter of the file.
    """
    for cells in columns:
        cells = [cell.strip() for cell in cells]
        grouped = [cell for cell in cells if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell)]
        plain = [cell for cell in cells if re.fullmatch(r"[-+]?\d{1,3}", cell)]
        has_both_forms = plain and grouped and len(plain) + len(grouped) == len(cells)
        if has_both_forms and (
            any(cell[-1] == "0" for cell in grouped) or len(plain) > len(cells) / 4
        ):
            raise InputError(
                f"{grouped[0]!r} appears to have a thousands separator; save the file without "
                "digit grouping"
            )
    # If commas were both delimiters and decimal separators, integer parts and fractions would be
    # parsed as separate columns.
    if delimiter == "," and len(columns) > 2:
        are_integers = all(
            re.fullmatch(r"\s*[-+]?\d+([eE][-+]?\d+)?", cell) for cell in chain(*columns)
        )
        has_leading_zero = [any(re.match(r"0\d", cell) for cell in cells) for cells in columns]
        require(
            not (are_integers and has_leading_zero[-1] and not has_leading_zero[-2]),
            "the commas appear to be both delimiters and decimal separators; save the file with "
            "decimal points",
        )


def _split_preamble(
    rows: Iterator[Row], columns: list[int], sampled_rows: list[list[str]]
) -> tuple[list[Row], list[Row]]:
    """Returns the rows above the samples, and the data rows that were consumed from `rows`."""
    leading_rows = list(
        islice(rows, _MAX_PREAMBLE_ROWS if len(columns) < _MAX_FOOTER_ROWS else _MAX_FOOTER_ROWS)
    )
    cell_types = [_get_cell_types(row, columns) for _, row in leading_rows]
    start = next(
        (index for index, row_types in enumerate(cell_types) if row_types == {"number"}), None
    )
    if start is None:
        raise InputError(
            f"none of the first {len(leading_rows)} rows has a number in every data column; "
            "correct the file"
        )
    # A setting such as `Rate,1e6` can resemble a data row whose first cell is a text timestamp.
    for index in range(start, min(len(leading_rows), start + _MAX_FOOTER_ROWS * 4)):
        if cell_types[index] == {"text"} and {"number"} in cell_types[index : index + 4]:
            start = cell_types.index({"number"}, index)
        elif index >= start and (
            columns[0] == 0 or not re.match(r"\D+$", leading_rows[index][1][0])
        ):
            break
    # A setting may also have one value per channel, after a name in a column that is blank in the
    # data rows.
    if columns[0] == 1 and not any(row[0].strip() for row in sampled_rows):
        while start < len(leading_rows) - 1 and re.match(r"\s*[^\W\d]", leading_rows[start][1][0]):
            start += 1
    # pandas writes 0, 1, 2 and so on as the headers of unnamed columns.
    first_cells = [leading_rows[start][1][column].strip() for column in columns]
    has_integers = any(re.fullmatch(r"\s*[-+]?\d+", cell) for cell in chain(*sampled_rows))
    is_numbered = first_cells == [str(index) for index in range(len(columns))]
    if (
        is_numbered
        and not start
        and len(leading_rows) > 1
        and (len(columns) > 2 or not has_integers)
    ):
        start += 1
    while (
        start > 1
        and cell_types[start - 1] == {"number", "blank"}
        and leading_rows[start - 1][1][0].strip()
    ):
        start -= 1  # One channel starts later than the others.
    return leading_rows[:start], leading_rows[start:]


def _get_cell_types(row: list[str], columns: list[int]) -> set[str]:
    """Returns which of "blank", "text" and "number" occur in the `columns` of `row`."""
    if row[0].startswith("#"):
        return {"text"}
    cells = (row[column].strip() if column < len(row) else "" for column in columns)
    return {
        "blank" if not cell else "text" if _parse_number(cell) is None else "number"
        for cell in cells
    }


def _parse_values(
    path: Path, rows: Iterator[Row], columns: list[int], column_count: int
) -> Iterator[complex]:
    """Yields the numbers in row-major order, with NaN for an empty cell.

    Raises `InputError` if an empty cell lies between two numbers of its column.
    """
    started_columns: set[int] = set()
    # This maps each column that has ended to the line number of its first empty cell.
    first_empty_lines: dict[int, int] = {}
    for line_number, row in rows:
        if row[0].startswith("#"):
            continue
        numbers = [_parse_number(row[column]) if column < len(row) else None for column in columns]
        if len(row) > column_count and _find_numeric_columns(row[column_count:]):
            raise InputError(
                f"line {line_number} has more values than the expected {column_count}; correct "
                "the line"
            )
        if None in numbers or first_empty_lines or len(started_columns) < len(columns):
            for column, value in zip(columns, numbers, strict=True):
                if value is None and column < len(row) and row[column].strip():
                    _require_footer(path, (line_number, row), column, rows, columns)
                    return
                if value is None and column in started_columns:
                    first_empty_lines.setdefault(column, line_number)
                elif value is not None:
                    started_columns.add(column)
                    require(
                        column not in first_empty_lines,
                        f"line {first_empty_lines.get(column)} has no value in column "
                        f"{column + 1}, but later lines do; correct the line",
                    )
        yield from (np.nan if value is None else value for value in numbers)


def _require_footer(
    path: Path, first_row: Row, column: int, remaining_rows: Iterator[Row], columns: list[int]
) -> None:
    """Warns if the text in `first_row` starts a footer, and raises `InputError` otherwise."""
    line_number, row = first_row
    footer = list(islice(remaining_rows, _MAX_FOOTER_ROWS + 1))
    require(
        len(footer) <= _MAX_FOOTER_ROWS
        and all(_get_cell_types(cells, columns) != {"number"} for _, cells in footer),
        f"line {line_number} has {row[column][:40]!r}, not a number; correct it",
    )
    _log.warning(f"{path}: no samples are read from line {line_number} on")


def _find_numeric_columns(row: list[str]) -> list[int]:
    return [index for index, cell in enumerate(row) if _parse_number(cell) is not None]


def _parse_number(cell: str) -> complex | None:
    """Returns `cell` as a real number or a NumPy or MATLAB complex number, or None if invalid."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if not re.search(r"[\d.][ij]\)?\s*$", cell):
            return None
    try:
        return complex(cell.replace(" ", "").replace(",", ".").replace("i", "j").replace("+-", "-"))
    except ValueError:
        return None
