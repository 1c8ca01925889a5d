"""Formats tables and figures as LaTeX floats that fit within the page."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import compress, groupby, product
from typing import NamedTuple

from radjax.output.text import escape_control_characters
from radjax.reporting.table import Table

_MAX_LINES_PER_PAGE = 48
_HEADING_WIDTH, _CELL_WIDTH = 10, 22  # Headings and cells wrap at these widths, in characters.
# The widths of a text column, a page and a cell's padding, in `\footnotesize` characters.
_COLUMN_WIDTH, _PAGE_WIDTH, _PADDING = 60, 126, 2
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # Braces stop LaTeX from parsing a row's first character as an argument of the preceding `\\`.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "±": r"$\pm$",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
}


class _LatexCell(NamedTuple):
    code: str
    height: int  # The height is in lines of text.
    width: int  # The width is in characters.


class _LatexRow(NamedTuple):
    cells: list[_LatexCell]
    group: str = ""

    def format_columns(self, columns: Sequence[int]) -> str:
        return " & ".join(self.cells[i].code for i in columns) + r" \\"


def format_latex(table: Table) -> str:
    """Returns LaTeX floats that show `table` without scaling in a two-column article.

    A table that is wider than one column spans both. One that is wider or longer than the page
    continues in further floats.
    """
    table = table.drop_csv_only_columns()
    is_group_column = [heading in table.grouped_by for heading in table.header]
    is_body_column = [not is_group for is_group in is_group_column]
    alignments = [
        "r" if is_numeric else "l" for is_numeric in compress(table.is_numeric, is_body_column)
    ]
    headings, *texts = table.format_cells(escape_control_characters)
    header = _LatexRow(
        _format_cells([*compress(headings, is_body_column)], alignments, _HEADING_WIDTH, "b")
    )
    groups = [": ".join(compress(row, is_group_column)) for row in texts]
    rows = [
        _LatexRow(
            _format_cells([*compress(row, is_body_column)], alignments, _CELL_WIDTH, "t"), group
        )
        for row, group in zip(texts, groups, strict=True)
    ]
    rows.sort(key=lambda row: groups.index(row.group))
    by_column = zip(*(line.cells for line in (header, *rows)), strict=True)
    widths = [_PADDING + max(cell.width for cell in cells) for cells in by_column]

    max_rows = max(1, _MAX_LINES_PER_PAGE // max(cell.height for row in rows for cell in row.cells))
    rows_per_float = math.ceil(len(rows) / math.ceil(len(rows) / max_rows))
    caption = _format_caption(table.title, table.note, f"tab:{table.name}")
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for columns, start in product(_partition_columns(widths), range(0, len(rows), rows_per_float)):
        environment = "table*" if sum(widths[i] for i in columns) > _COLUMN_WIDTH else "table"
        lines += [
            *[rf"\begin{{{environment}}}", r"\centering", caption],
            r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(alignments[i] for i in columns)}}}",
            *[
                r"\toprule",
                header.format_columns(columns),
                *_format_row_groups(rows[start : start + rows_per_float], columns),
            ],
            *[r"\bottomrule", r"\end{tabular}}", rf"\end{{{environment}}}"],
        ]
        caption = rf"\caption{{{_escape_latex(table.title)}, continued.}}"
    return "\n".join(lines) + "\n"


def format_latex_figure(name: str, title: str, note: str, *, is_wide: bool) -> str:
    """Returns a LaTeX float for `figures/<name>.pdf`, which spans both columns if `is_wide`."""
    environment = "figure*" if is_wide else "figure"
    graphic = rf"\includegraphics{{figures/{name}.pdf}}"
    lines = [
        *[r"% Needs \usepackage{graphicx}", rf"\begin{{{environment}}}", r"\centering"],
        rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{graphic}}}",
        *[_format_caption(title, note, f"fig:{name}"), rf"\end{{{environment}}}"],
    ]
    return "\n".join(lines) + "\n"


def _format_caption(title: str, note: str, label: str) -> str:
    return rf"\caption{{{_escape_latex(f'{title}. {note}'.strip())}}}\label{{{label}}}"


def _partition_columns(widths: Sequence[int]) -> list[list[int]]:
    """Returns lists of column indices that each fit across a page and start with column 0."""
    partitions = [[0]]
    for column in range(1, len(widths)):
        if (
            len(partitions[-1]) > 1
            and sum(widths[i] for i in (*partitions[-1], column)) > _PAGE_WIDTH
        ):
            partitions.append([0])
        partitions[-1].append(column)
    return partitions


def _format_cells(
    row: Sequence[str], alignments: Sequence[str], width: int, anchor: str
) -> list[_LatexCell]:
    """Returns a row's cells, with all but the first wrapped at `width` characters.

    Without wrapping, one long cell would make LaTeX scale down the whole table.
    """
    cells = [_LatexCell(_escape_latex(row[0]), 1, len(row[0]))]
    for text, alignment in zip(row[1:], alignments[1:], strict=True):
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        code = r"\\".join(map(_escape_latex, lines))
        nested_table = rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{code}\end{{tabular}}"
        max_width = max(map(len, lines), default=0)
        cells.append(_LatexCell(nested_table if len(lines) > 1 else code, len(lines), max_width))
    return cells


def _format_row_groups(rows: Sequence[_LatexRow], columns: Sequence[int]) -> Iterator[str]:
    for group, members in groupby(rows, lambda row: row.group):
        yield r"\midrule"
        if group:
            yield rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{_escape_latex(group)}}}}} \\"
        yield from (row.format_columns(columns) for row in members)


def _escape_latex(text: str) -> str:
    escaped = escape_control_characters(text).translate(str.maketrans(_ESCAPES))
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped))
