import csv
import html
import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from radjax.reporting.latex import format_latex
from radjax.reporting.table import Number, Table
from radjax.reporting.table_formats import format_csv, format_html, format_markdown

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    " @SUM(A1)",
    'a;=b,"c"',
    "a|b *c* _d_ `e` ~~f~~ &amp;",
    "[g](https://example.org) www.example.org",
    r"\input{x} $y^2$ 5% #1 a--b",
    "*",
]
TABLE = Table("t", NAMES[0], ["Name", NAMES[1]], [[n, Number(-0.5, "-0.50")] for n in NAMES])


def extract_first_cells(page):
    cells = re.findall(r"<tr>\s*<td>(.*?)</td>", page)
    assert not any("<" in cell for cell in cells)
    return [html.unescape(cell).strip() for cell in cells]


def test_html_and_markdown_render_names_literally():
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(format_markdown(TABLE))
    assert (
        extract_first_cells(format_html(TABLE))
        == extract_first_cells(rendered)
        == [n.strip() for n in NAMES]
    )
    assert "<script" not in rendered


def test_csv_writes_numbers_and_escapes_formulas():
    header, *rows = csv.reader(io.StringIO(format_csv(TABLE)), quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["Name", "'=1+1"]
    assert [row[0] for row in rows] == [NAMES[0], "'=1+1", "' @SUM(A1)", *NAMES[3:]]
    assert {row[1] for row in rows} == {-0.5}


def test_csv_escapes_line_breaks():
    multiline_table = Table("t", "", ["Name"], [["a\n\n=b"]])
    assert format_csv(multiline_table).splitlines() == ['"Name"', r'"a\n\n=b"']


def test_latex_escapes_commands_in_names():
    expected = r"\textbackslash{}input\{x\} \$y\textasciicircum{}2\$ 5\% \#1 a-{}-b & $-$0.50 \\"
    assert expected in format_latex(TABLE).splitlines()


def test_latex_spans_two_columns_only_for_wide_table():
    wide = Table("t", "", list("abcde"), [[Number(0.5, "0.5000 ± 0.0100")] * 5])
    assert r"\begin{table}" in format_latex(TABLE)
    assert r"\begin{table*}" in format_latex(wide)
    assert r"0.5000 $\pm$ 0.0100" in format_latex(wide)


def test_latex_groups_rows_under_source_headings():
    rows = [["a", "Ours_1"], ["b", "Theirs"], ["c", "Ours_1"]]
    code = format_latex(Table("t", "", ["Name", "Source"], rows, grouped_by=("Source",)))
    actual = re.findall(r"(?<=emph{).*?(?=})|^\w(?= )", code, re.M)
    assert actual == [r"Ours\_1", "a", "c", "Theirs", "b"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_overflow(tmp_path):
    long = Table("long", "Long", ["Name", "Budget"], [["a", "many words " * 5]] * 50)
    wide = Table("wide", "Wide", ["Accuracy"] * 20, [[Number(0.5, "0.5000")] * 20] * 100)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        f"\n{format_latex(TABLE)}{format_latex(long)}{format_latex(wide)}\\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-500:]
    assert not re.search("Overfull|Float too large", process.stdout)
