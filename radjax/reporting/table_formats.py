"""Formats a table as CSV, Markdown, LaTeX or HTML, with its text escaped for that format."""

import csv
import html
import io
import re
from collections.abc import Sequence

from radjax.output.text import escape_control_characters, sanitize_csv_cell
from radjax.reporting.latex import format_latex
from radjax.reporting.table import Number, Table


def format_csv(table: Table) -> str:
    """Returns `table` as CSV, with the value of each number instead of its formatted text."""
    buffer = io.StringIO()
    # Quoting all text also prevents formulas in a spreadsheet that splits fields at semicolons.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in (table.header, *table.rows):
        writer.writerow(
            cell.value if isinstance(cell, Number) else sanitize_csv_cell(cell) for cell in row
        )
    return buffer.getvalue()


def format_markdown(table: Table) -> str:
    """Returns `table` as Markdown, with its title and note."""
    table = table.drop_csv_only_columns()
    header, *rows = table.format_cells(_escape_markdown)
    delimiter_row = ["--:" if is_numeric else "---" for is_numeric in table.is_numeric]
    body = "".join(f"| {' | '.join(row)} |\n" for row in (header, delimiter_row, *rows))
    return (
        f"**{_escape_markdown(table.title)}**\n\n{body}\n{_escape_markdown(table.note)}".rstrip()
        + "\n"
    )


def format_html(table: Table) -> str:
    """Returns `table` as an HTML `table` element."""
    table = table.drop_csv_only_columns()

    def format_row(tag: str, row: Sequence[str], is_published: bool = False) -> str:
        attributes = (' class="number"' * is_numeric for is_numeric in table.is_numeric)
        cells = "".join(
            f"<{tag}{attribute}>{c}</{tag}>" for attribute, c in zip(attributes, row, strict=True)
        )
        return f'<tr class="quoted">{cells}</tr>' if is_published else f"<tr>{cells}</tr>"

    header, *rows = table.format_cells(escape_html)
    body = "\n".join(format_row("td", row, i in table.published_rows) for i, row in enumerate(rows))
    return f"<table><thead>{format_row('th', header)}</thead>\n<tbody>{body}</tbody></table>"


FORMATTERS = {"csv": format_csv, "md": format_markdown, "tex": format_latex}


def escape_html(text: str) -> str:
    """Returns `text` escaped for HTML, with control characters as escape sequences."""
    return html.escape(escape_control_characters(text))


def _escape_markdown(text: str) -> str:
    """Returns `text` escaped for Markdown. Escaping ":" and "www." prevents automatic links."""
    return re.sub(
        r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", escape_control_characters(text)
    )
