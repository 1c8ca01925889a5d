"""A MkDocs hook that inserts each command's `--help` text into the reference."""

import io
from contextlib import redirect_stdout

from radjax.cli.main import COMMANDS, main


def on_page_markdown(markdown: str, **_: object) -> str:
    """Returns `markdown` with `<!-- commands -->` replaced by a section for each command."""
    sections = "\n".join(map(_render_command_section, COMMANDS))
    return markdown.replace("<!-- commands -->", sections)


def _render_command_section(command: str) -> str:
    with redirect_stdout(io.StringIO()) as text:
        main([command, "--help"])
    return f"## {command}\n\n```text\n{text.getvalue()}```\n"
