"""Formats the rows of a survey as a table, JSON or CSV."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields

from radjax.analysis.survey import SurveyRow
from radjax.analysis.writers.lines import format_csv_row, format_si_value
from radjax.output.text import escape_control_characters

_TEXT_COLUMNS = ("label", "family")


def format_survey_table(rows: Sequence[SurveyRow]) -> Iterator[str]:
    """Yields a heading and a line for each row. A column without values is omitted."""
    if not (cells := list(map(_format_cells, rows))):
        yield "no channels"
        return
    headings = [name for name in cells[0] if any(row[name] for row in cells)]
    widths = {name: max(len(name), *(len(row[name]) for row in cells)) for name in headings}
    for row in [dict(zip(headings, headings, strict=True)), *cells]:
        aligned = (f"{row[n]:{'<' if n in _TEXT_COLUMNS else '>'}{widths[n]}}" for n in headings)
        yield "  ".join(aligned).rstrip()


def format_survey_json(rows: Sequence[SurveyRow]) -> Iterator[str]:
    """Yields one line of JSON for each row, without the fields that are None."""
    for row in rows:
        yield json.dumps({name: value for name, value in vars(row).items() if value is not None})


def format_survey_csv(rows: Sequence[SurveyRow]) -> Iterator[str]:
    """Yields a CSV header line, and then one line for each row."""
    yield ",".join(field.name for field in fields(SurveyRow))
    yield from (format_csv_row(vars(row).values()) for row in rows)


def format_frequency(row: SurveyRow) -> str:
    """Returns the frequency of `row`, rounded to about a hundredth of its bandwidth."""
    if row.frequency_hz is None or row.bandwidth_hz is None:
        return f"{row.frequency:.5f}"
    digit_count = 3 - len(str(round(row.bandwidth_hz)))
    return format_si_value(round(row.frequency_hz, min(digit_count, 1)) + 0.0, "Hz", 12)


def _format_cells(row: SurveyRow) -> dict[str, str]:
    def format_time(time_s: float | None) -> str:
        return "" if time_s is None else format_si_value(time_s, "s", 4 + (time_s >= 1000) * 3)

    has_rate = row.bandwidth_hz is not None
    return {
        "frequency": format_frequency(row),
        "bandwidth": format_si_value(row.bandwidth_hz, "Hz", 3)
        if has_rate
        else f"{row.bandwidth:.5f}",
        "power": "" if row.power_dbfs is None else f"{row.power_dbfs:.1f} dBFS",
        "band SNR": f"{row.band_snr_db:.1f} dB",
        "duty": f"{row.duty_cycle:.2f}" if row.duty_cycle >= 0.01 else f"{row.duty_cycle:.1g}",
        "signals": f"{row.signal_count:,}",
        "first": format_time(row.first_start_s),
        "last": format_time(row.last_stop_s),
        "label": f"{escape_control_characters(row.label)} {row.confidence:.2f}",
        "family": f"{escape_control_characters(row.family)} {row.family_confidence:.2f}",
    }
