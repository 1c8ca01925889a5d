"""A table that is independent of its output format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple


class Number(NamedTuple):
    """A numeric cell: its value and its formatted text."""

    value: float  # CSV output uses the value, and the other formats use the text.
    text: str


Cell = str | Number | None


@dataclass(frozen=True)
class Table:
    """A titled table whose cells are text, numbers or empty."""

    name: str  # The stem of the output file names.
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    # The indices of the rows that quote a paper's results.
    published_rows: frozenset[int] = frozenset()
    # Columns that LaTeX output converts to row-group headings, to save width.
    grouped_by: tuple[str, ...] = ()
    # Columns that only CSV output has, because the text of other cells includes their values.
    csv_only_columns: tuple[str, ...] = ()

    def drop_csv_only_columns(self) -> "Table":
        """Returns a copy of the table without `csv_only_columns`."""
        is_kept = [heading not in self.csv_only_columns for heading in self.header]
        rows = [[*compress(row, is_kept)] for row in self.rows]
        return replace(self, header=[*compress(self.header, is_kept)], rows=rows)

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it contains a number."""
        return [any(isinstance(c, Number) for c in cells) for cells in zip(*self.rows, strict=True)]

    def format_cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        """Returns the header and then the rows as strings, each passed through `escape`."""
        return [
            [escape(cell.text if isinstance(cell, Number) else cell or "") for cell in row]
            for row in (self.header, *self.rows)
        ]
