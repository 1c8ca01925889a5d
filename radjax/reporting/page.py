"""Renders the report as one HTML page with embedded figures and CSS, and no scripts."""

import base64
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from radjax.reporting.figures import DPI, Plot
from radjax.reporting.sections import Section
from radjax.reporting.table import Table
from radjax.reporting.table_formats import FORMATTERS, escape_html, format_html

# These subdirectories are next to the page.
TABLES_DIRECTORY, FIGURES_DIRECTORY = "tables", "figures"
# The display resolution of figures, at which 8-point text matches the page's notes in size.
_PIXELS_PER_INCH = 128


def render_page(
    title: str, warnings: Sequence[str], sections: Sequence[Section], directory: Path
) -> str:
    """Returns the page's HTML. The figures must already have been saved under `directory`."""
    html_by_heading: dict[str, str] = {}
    details: list[str] = []
    for section in sections:
        content = "\n".join(_render_item(item, directory) for item in section.items)
        if section.is_detail:
            summary = f"<summary>{escape_html(section.heading)}</summary>"
            details.append(f"<details{' open' * (not details)}>{summary}\n{content}</details>")
        else:
            html_by_heading[section.heading] = content
    if details:
        html_by_heading["Errors"] = "\n".join(details)

    anchors = {heading: heading.lower().replace(" ", "-") for heading in html_by_heading}
    links = "".join(f'<a href="#{anchor}">{heading}</a>' for heading, anchor in anchors.items())
    body = "\n".join(
        [
            *(f'<p class="caution">{escape_html(warning)}</p>' for warning in warnings),
            *(
                f'<section id="{anchors[h]}"><h2>{h}</h2>\n{html_by_heading[h]}</section>'
                for h in html_by_heading
            ),
        ]
    )
    template, style = (Path(__file__).with_suffix(s).read_text("utf-8") for s in (".html", ".css"))
    return template.format(title=escape_html(title), style=style, links=links, body=body)


def _render_item(item: Table | Plot, directory: Path) -> str:
    if isinstance(item, Table):
        content, links = (
            format_html(item),
            _render_links(f"{TABLES_DIRECTORY}/{item.name}", FORMATTERS),
        )
    else:
        png = (directory / FIGURES_DIRECTORY / f"{item.name}.png").read_bytes()
        # Bytes 16 to 19 of a PNG file hold its width in pixels.
        width = struct.unpack_from(">I", png, 16)[0] * _PIXELS_PER_INCH // DPI
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        content = f'<img alt="{escape_html(item.title)}" width="{width}" src="{source}">'
        links = _render_links(f"{FIGURES_DIRECTORY}/{item.name}", ("png", "pdf", "tex"))
    note = f'<p class="note">{escape_html(item.note)}</p>' if item.note else ""
    return (
        f"<figure><figcaption><h3>{escape_html(item.title)}</h3><span>{links}</span></figcaption>"
        f'<div class="{type(item).__name__.lower()}" tabindex="0">{content}</div>{note}</figure>'
    )


def _render_links(stem: str, suffixes: Iterable[str]) -> str:
    return "".join(f'<a href="{stem}.{suffix}">{suffix.upper()}</a>' for suffix in suffixes)
