"""Sort pulses into emitters."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from radjax.analysis.records import Result
from radjax.analysis.trains.emitter import Emitter
from radjax.analysis.trains.table import SortedTable
from radjax.analysis.writers import emitter_lines, emitter_plot
from radjax.errors import require
from radjax.output import files
from radjax.readers import formats, pulse_tables
from radjax.readers.pulses import TIME_UNITS, Columns

Source = str | PathLike[str] | Iterable[Result | Mapping[str, Any]] | Mapping[str, Any]

_RECORDING_ONLY_FLAGS = ("sample_rate", "frequency", "detector", "time_range", "frequency_range")

_log = logging.getLogger(__name__)


def emitters(
    source: Source,
    *,
    time_unit: str | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    **flags: Any,
) -> list[Emitter]:
    """Sorts pulses into emitters, and describes each one's intervals, frequencies and widths.

    Args:
      source: the path of a recording or of a pulse table; the results of `classify`; or `[pulses]`
        columns by heading, such as `{"toa_us": times}` or a data frame.
      time_unit: the unit of a table's arrival times, if their heading names none: `s`, `ms`, `us`,
        `ns`, `ps` or `samples`.
      output: the path of a new CSV file, which receives the pulses with an `emitter` column.
      plot: the path of a new image file, which shows frequency and interval against time.
      **flags: arguments of `classify` for a recording, such as `model` and `sample_rate`.

    Returns:
      The emitters of each recording, in the order of their first pulses.
    """
    table = sort_pulses(source, time_unit=time_unit, output=output, plot=plot, **flags)
    if _log.isEnabledFor(logging.INFO) and (scores := table.compute_scores()):
        _log.info(emitter_lines.format_scores(scores))
    return table.emitters


def sort_pulses(
    source: Source,
    *,
    time_unit: str | None,
    output: str | Path | None,
    plot: str | Path | None,
    **flags: Any,
) -> SortedTable:
    """Returns the pulse table with its emitters. The arguments are those of `emitters`."""
    require(
        time_unit in (None, *TIME_UNITS),
        f"--time_unit must be one of {', '.join(TIME_UNITS)}, got {time_unit!r}",
    )
    if plot:
        files.check_plot_path(Path(plot))
    if output:
        require(
            Path(output).suffix.lower() in (".csv", ".tsv"),
            f"--output must end in .csv or .tsv, got {str(output)!r}",
        )
        files.check_new_path(Path(output))
    path = Path(source) if isinstance(source, str | PathLike) else None
    with formats.prefix_errors_with_path(path or "the pulses"):
        columns = _read_columns(path, flags) if path else _convert_to_columns(source)
        table = SortedTable.from_columns(columns, str(path) if path else None, time_unit)
        if plot:
            emitter_plot.write_plot(Path(plot), path.name if path else "", table)
            _log.info(f"wrote {plot}")
        if output:
            emitter_lines.write_pulses(Path(output), table)
            _log.info(f"wrote {output}")
    return table


def _read_columns(path: Path, flags: dict[str, Any]) -> Columns:
    is_recording = any(flags.get(name) for name in ("datatype", "variable", "layout"))
    if not is_recording and (columns := pulse_tables.read(path)) is not None:
        if unused := [name for name in _RECORDING_ONLY_FLAGS if flags.get(name)]:
            _log.warning(f"{path}: ignoring --{' and --'.join(unused)}, which a table cannot use")
        return columns
    # Import here, so that sorting a table does not pay for importing the models.
    from radjax.commands.classify import classify

    return _convert_to_columns(classify(path, **flags))


def _convert_to_columns(source: Any) -> Columns:
    if hasattr(source, "keys"):
        columns = {str(name): np.asarray(source[name]) for name in source}
        shapes = {column.shape for column in columns.values()}
        is_rectangular = len(shapes) <= 1 and all(len(shape) == 1 for shape in shapes)
        require(
            is_rectangular,
            f"the columns of source have the shapes {sorted(shapes)}; "
            "pass 1-D columns with one value per pulse",
        )
        return columns
    records = [record.known() if isinstance(record, Result) else record for record in source]
    invalid_types = {type(record).__name__ for record in records if not isinstance(record, Mapping)}
    require(
        not invalid_types,
        f"source must hold results or columns, got items of type {sorted(invalid_types)}; "
        'pass radjax.classify(...), or {"toa_s": times}',
    )
    return pulse_tables.convert_records_to_columns(records)
