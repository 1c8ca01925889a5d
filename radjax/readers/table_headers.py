"""Interpretation of a table's column headers as time, index, I and Q, or separate channels."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radjax.dsp import time_axis
from radjax.dsp.arrays import IQ_NAMES
from radjax.errors import InputError, require
from radjax.readers import array_layouts, settings
from radjax.readers.recording import Recording
from radjax.readers.settings import TIME_UNIT_SCALES

_MIN_WIDE_COLUMNS = 16  # A table with at least this many columns has one signal in each row.
_MAX_HEADER_LENGTH = 200  # A column header is truncated to this many characters.
_MAX_CHANNEL_NUMBER = 8  # This is the highest channel number of an oscilloscope.
_UNIT_PATTERN = re.compile(r"[(\[].*[)\]]|.?v|volts?|.?a|a\.u\.|sequence|counts?|lsb|adc|-?")
_TIME_NAMES = {"t", "time", "times", "timestamp", "zeit", "temps"}
# Plotting programs use these headers for time in seconds.
_X_AXIS_PATTERN = re.compile(r"(x([-_ ]?(axis|value))?)?")
_INDEX_PATTERN = re.compile(
    r"index|idx|sequence|unnamed: 0|(sample|row)[ _]?(no\.?|number|index|#)"
)
# This matches one header in a space-delimited line, such as `Channel A (V)`.
_SPACED_HEADER_PATTERN = re.compile(r"(?i)(?:channel )?\S+(?: [(\[]\S+)?")
_CHANNEL_PATTERN = re.compile(
    r"(^|[^a-z])(ch|chan|channel|kanal|ai|c(?=\d))[ _]?(\d+|[a-h](?![a-z]))"
)

_log = logging.getLogger(__name__)


class ParsedTable(NamedTuple):
    """The numeric values of a text file, and the rows above them."""

    values: np.ndarray  # The shape is [rows, columns].
    column_indices: list[int]  # This is the cell index in a line of each column of `values`.
    preamble: list[tuple[int, list[str]]]  # Each entry is a line number and that line's cells.


def read_recordings(
    path: Path, table: ParsedTable, variable: str | None, layout: str | None
) -> Iterator[Recording]:
    """Yields the recordings in `table`, selected by its headers or, without headers, its shape.

    Args:
      path: the file, for log messages.
      table: the parsed values and preamble.
      variable: the column to read, or the I and Q columns as "I,Q". If None, the header decides.
      layout: "rows", "columns" or "iq", or None to infer the layout.
    """
    header, units, preamble = _parse_header(table)
    named_settings = _parse_settings(header, units, preamble)
    if preamble and not (named_settings and header):
        _log.warning(f"{path}: no samples are read from the first {preamble[-1][0]} lines")
    values, names = table.values, [header[column] for column in table.column_indices if header]
    _report_empty_columns(path, header, table.column_indices, require_iq=not variable)
    is_complex = values.dtype.kind == "c"
    if not names or (not variable and names == [str(index) for index in range(len(names))]):
        require(
            not variable,
            f"--variable is {variable!r}, but the columns have no names; omit --variable",
        )
        has_two_signal_columns = (
            layout == "iq" or values.shape[1] - len(time_axis.find_time_columns(values)) == 2
        )
        fields = settings.get_recording_fields(
            named_settings, is_iq=is_complex or has_two_signal_columns
        )
        yield from array_layouts.read_recordings(path, values, layout, **fields)
        return

    iq_pairs = _find_iq_pairs(names)
    axis_columns, sample_rate = _find_axis_columns(
        path, values, names, [units[column] for column in table.column_indices], iq_pairs
    )
    sample_columns = [index for index in range(len(names)) if index not in axis_columns]
    # Keysight uses only the channel number as the header of a channel.
    is_keysight = names[0].lower() == "x-axis"
    channels = [[i] for i in sample_columns if is_keysight or _is_channel(names[i])]
    if variable:
        signals = [_find_variable_columns(variable, names)]
    elif len(sample_columns) >= _MIN_WIDE_COLUMNS and not channels:
        require(
            not iq_pairs,
            f"each row of {len(sample_columns)} values appears to hold I and Q; save the samples "
            "as a complex .npy array",
        )
        signals = []
    else:
        signals = iq_pairs or ([] if layout in ("iq", "rows") else channels)
    is_iq = len(signals[0]) == 2 if signals else layout == "iq"
    fields = settings.get_recording_fields(named_settings, is_iq=is_complex or is_iq)
    fields["sample_rate"] = sample_rate or fields["sample_rate"]
    if not signals:
        _require_layout([names[index] for index in sample_columns], layout)
        yield from array_layouts.split_by_layout(values[:, sample_columns], layout, **fields)
        return
    if signals is channels and (
        skipped_names := [names[i] for i in sorted(set(sample_columns).difference(*signals))]
    ):
        _log.warning(
            f"{path}: skipping columns that are not channels: {', '.join(map(repr, skipped_names))}"
        )
    for channel, signal in enumerate(signals):
        channel_fields: dict[str, Any] = {
            "channel": channel,
            "member": ",".join(names[i] for i in signal),
        }
        channel_fields = (
            channel_fields | {"sibling_count": len(signals)} if len(signals) > 1 else {}
        )
        samples = values[:, signal] if values[:, signal].imag.any() else values[:, signal].real
        require(
            len(signal) == 1 or samples.dtype.kind != "c",
            f"the I and Q columns {[names[i] for i in signal]} must be real; pass one column as "
            "--variable",
        )
        yield Recording.from_array(
            samples @ [1, 1j] if len(signal) == 2 else samples[:, 0], **channel_fields, **fields
        )


def _parse_header(table: ParsedTable) -> tuple[list[str], list[str], list[tuple[int, list[str]]]]:
    """Returns the column names, the column units and the remaining preamble rows.

    The names and units are empty if the table has no header.
    """
    column_count = table.column_indices[-1] + 1
    preamble = [
        (line_number, _align_header_cells(row, column_count)) for line_number, row in table.preamble
    ]
    # A setting or a corrupt data row is not a header, but may lie between header and samples.
    header_rows = [entry for entry in preamble if not _has_values(entry[1], table.column_indices)][
        -2:
    ]
    previous_row, last_row = (
        header_rows[-offset][1] if len(header_rows) >= offset else [] for offset in (2, 1)
    )
    units = last_row + [""] * (column_count - len(last_row))
    unit_cells = [units[column].lower() for column in table.column_indices]
    are_units = all(
        unit in TIME_UNIT_SCALES or _UNIT_PATTERN.fullmatch(unit) for unit in unit_cells
    )
    are_units |= _has_signal_names(previous_row) and not (
        _has_signal_names(last_row) or _has_time_name(last_row)
    )
    if are_units and len(previous_row) >= column_count:
        header, used_rows = previous_row, header_rows
    else:
        header, units, used_rows = last_row, [""] * len(last_row), header_rows[-1:]
    # Some oscilloscopes name their channels only in a table of settings earlier in the preamble.
    channel_rows = [
        entry for entry in preamble if _are_channels(entry[1][1:]) and len(entry[1]) == column_count
    ]
    if channel_rows and column_count > 2 and not _has_signal_names(header):
        header, units, used_rows = (
            ["", *channel_rows[-1][1][1:]],
            [""] * column_count,
            channel_rows[-1:],
        )
    if len(header) < column_count or (
        used_rows[-1] != preamble[-1] and not _has_signal_names(header)
    ):
        return [], [], preamble
    return header, units, [entry for entry in preamble if entry not in used_rows]


def _align_header_cells(row: list[str], column_count: int) -> list[str]:
    """Returns the cells of a preamble `row`, split again if needed to match `column_count`.

    A header may use a different delimiter from the data (`np.savetxt`), or omit the first column
    (R).
    """
    cells = [
        cell.strip("#% \t")[:_MAX_HEADER_LENGTH] for cell in row[row[0].strip() in ("#", "%") :]
    ]
    if len(cells) == column_count or column_count >= _MIN_WIDE_COLUMNS:
        return cells
    text = " ".join(cells[: 4 * _MIN_WIDE_COLUMNS])
    for names in (cells, re.split(r" *[,;\t] *", text), _SPACED_HEADER_PATTERN.findall(text)):
        paired = {index for pair in _find_iq_pairs(names) for index in pair}
        unpaired = [name for index, name in enumerate(names) if index not in paired]
        if len(names) == column_count - 1 > 1 and _are_channels(unpaired):
            return ["", *names]
        if (
            len(names) == column_count
            and _has_signal_names(names)
            and _are_channels(_remove_axis_names(unpaired))
        ):
            return names
    is_comment = row[0].startswith(("#", "%")) and not _has_signal_names(cells)
    return [text] if is_comment and len(cells) > column_count > 1 else cells


def _is_channel(name: str) -> bool:
    return bool(_CHANNEL_PATTERN.search(name.lower()))


def _are_channels(names: list[str]) -> bool:
    return all(map(_is_channel, names))


def _remove_axis_names(names: list[str]) -> list[str]:
    return [
        name
        for name in names
        if not (_has_time_name([name]) or _INDEX_PATTERN.fullmatch(name.lower()))
    ]


def _has_values(row: list[str], columns: list[int]) -> bool:
    """Returns True if `row` has a number in `columns` that is not a column or channel number."""
    cells = [row[column] for column in columns if column < len(row)]
    numbers = [cell for cell in cells if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)]
    column_numbers = set(map(str, range(max(_MAX_CHANNEL_NUMBER, len(row)) + 1)))
    return not column_numbers.issuperset(numbers) or bool(
        numbers and settings.normalize_name(row[0])
    )


def _has_signal_names(names: list[str]) -> bool:
    return bool(_find_iq_pairs(names) or any(map(_is_channel, names)))


def _parse_settings(
    header: list[str], units: list[str], preamble: list[tuple[int, list[str]]]
) -> list[tuple[str, float]]:
    """Returns the settings in the preamble, and those that Rigol writes in the header rows."""
    # `dict.fromkeys` removes a value that is repeated for each channel.
    lines = [" ".join(dict.fromkeys(row)) for _, row in preamble]
    lines += [f"{name} {value}" for name, value in zip(header, units, strict=False)]
    return settings.parse_lines(lines + header)


def _report_empty_columns(
    path: Path, header: list[str], columns: list[int], *, require_iq: bool
) -> None:
    """Warns of each empty I, Q or channel column. An empty I or Q is an error if `require_iq`."""
    iq_columns = {index for pair in _find_iq_pairs(header) for index in pair}
    for index in sorted(set(range(len(header))) - set(columns)):
        name = header[index]
        if index in iq_columns or _is_channel(name):
            message = f"column {name!r} is empty or has no numbers"
            require(
                index not in iq_columns or not require_iq,
                f"{message}; export it too, or select the other column with --variable",
            )
            _log.warning(f"{path}: {message}")


def _split_words(name: str) -> list[str]:
    """Returns the lower-case words of the header `name`, without any unit in brackets."""
    name = re.sub(r"(?i)in.phase", "inphase", re.sub(r"(?<=.)[(\[].*", "", name))
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def _has_time_name(names: list[str]) -> bool:
    return any(_TIME_NAMES & set(_split_words(name)) for name in names)


def _find_iq_pairs(names: list[str]) -> list[list[int]]:
    """Returns the `[I, Q]` column indices of each channel that has both."""
    words = [_split_words(name) for name in names]
    for spellings in IQ_NAMES:
        i, q = (
            [index for index, name_words in enumerate(words) if word in name_words]
            for word in spellings
        )
        if i and len(i) == len(q) and not set(i) & set(q):
            return [list(pair) for pair in zip(i, q, strict=True)]
    return []


def _find_axis_columns(
    path: Path, values: np.ndarray, names: list[str], units: list[str], iq_pairs: list[list[int]]
) -> tuple[list[int], float | None]:
    """Returns the indices of the time and index columns, and the sample rate in Hz or None."""
    increasing_columns = set(time_axis.find_time_columns(values)).difference(*iq_pairs)
    axis_columns: list[int] = []
    rates = []
    for index, (name, unit) in enumerate(zip(names, units, strict=True)):
        name, unit = name.lower(), unit.lower().strip("()[] -")
        if index and len(names) >= _MIN_WIDE_COLUMNS:
            break
        is_time = (
            _has_time_name([names[index]])
            or name in TIME_UNIT_SCALES.keys() - {"s"}
            or unit in TIME_UNIT_SCALES
        )
        is_index = _INDEX_PATTERN.fullmatch(name) or unit == "sequence"
        # pandas writes its index column without a header.
        is_index = is_index or (not name and len(names) >= _MIN_WIDE_COLUMNS)
        is_increasing = index in increasing_columns and not _is_channel(name)
        if len(axis_columns) == len(names) - 1 or not (is_time or is_index or is_increasing):
            continue
        require(
            not re.match(r"freq|hz$", name) and unit != "hz",
            f"the file holds a spectrum, since it is ordered by {names[index]!r}; save "
            "time-domain samples",
        )
        axis_columns.append(index)
        # The unit is in the row below the name, in brackets, or the last word of the name. An
        # unknown unit, such as minutes or a wrongly decoded micro sign, yields no sample rate.
        # This splits camel case, such as `timeMs`.
        spaced_name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", names[index]).lower()
        *_, last_word = re.findall(r"[^\s_/()\[\]]+", spaced_name) or [""]
        has_no_unit = (
            name in _TIME_NAMES or last_word in _TIME_NAMES or _X_AXIS_PATTERN.fullmatch(name)
        )
        unit = unit or ("" if has_no_unit else last_word)
        if is_time and not time_axis.is_uniformly_spaced(values[:, index].real):
            _log.warning(
                f"{path}: the times in {name!r} are not evenly spaced, so no sample rate is "
                "derived from them"
            )
        elif not is_index and (unit in TIME_UNIT_SCALES or not unit):
            rates.append(time_axis.infer_sample_rate(values, index, TIME_UNIT_SCALES.get(unit)))
    return axis_columns, next(filter(None, rates), None)


def _find_variable_columns(variable: str, names: list[str]) -> list[int]:
    """Returns the indices of the columns that `variable` names, with or without their units."""
    index_by_name = {re.sub(r"\s*[(\[].*", "", name): i for i, name in enumerate(names)}
    index_by_name |= {name: index for index, name in enumerate(names)}
    requested = [variable] if variable in index_by_name else variable.split(",", 1)
    if not set(requested) <= set(index_by_name):
        name_list = ", ".join(map(repr, names[:_MIN_WIDE_COLUMNS])) + ", ..." * (
            len(names) > _MIN_WIDE_COLUMNS
        )
        raise InputError(
            f"the file has no column {variable!r}; pass --variable as one or two of {name_list}"
        )
    return [index_by_name[name] for name in requested]


def _require_layout(names: list[str], layout: str | None) -> None:
    """Raises `InputError` if `layout` is unset and `names` are two non-numeric headers."""
    require(
        layout or len(names) != 2 or all(name.isdigit() or not name for name in names),
        f"columns {' and '.join(map(repr, names[:2]))} may be I and Q, or two signals; "
        "pass --layout=iq or --layout=columns, or select one with --variable",
    )
