"""Writes a report directory, replacing only the files that the previous report wrote."""

import json
from collections.abc import Sequence
from pathlib import Path

from radjax.errors import JSON_ERRORS, require, translate_read_errors
from radjax.output import files
from radjax.output.progress import create_progress_bar
from radjax.reporting import page
from radjax.reporting.sections import Section
from radjax.reporting.table import Table
from radjax.reporting.table_formats import FORMATTERS

_PAGE_FILENAME = "index.html"
# The manifest lists the files that a report wrote, which the next report may replace.
_MANIFEST_FILENAME = ".contents.json"


def prepare_directory(output_directory: Path) -> None:
    """Creates `output_directory`, or checks that it is empty or holds a report."""
    files.require_local_path(output_directory)
    is_empty = not output_directory.exists() or (
        output_directory.is_dir() and not any(output_directory.iterdir())
    )
    require(
        is_empty or (output_directory / _MANIFEST_FILENAME).exists(),
        f"{output_directory} exists and is not a report directory; "
        "pass a new directory as --output",
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / _MANIFEST_FILENAME).touch()


def write_report(
    output_directory: Path, title: str, warnings: Sequence[str], sections: Sequence[Section]
) -> Path:
    """Writes the page, tables and figures, and returns the path of the page.

    `prepare_directory` must have been called on `output_directory`.
    """
    with files.create_temporary_directory(output_directory) as temporary_directory:
        staging_directory = Path(temporary_directory)
        _write_items(sections, staging_directory)
        (staging_directory / _PAGE_FILENAME).write_text(
            page.render_page(title, warnings, sections, staging_directory), "utf-8"
        )
        _replace_report_files(staging_directory, output_directory)
    return output_directory / _PAGE_FILENAME


def _write_items(sections: Sequence[Section], directory: Path) -> None:
    (directory / page.TABLES_DIRECTORY).mkdir()
    (directory / page.FIGURES_DIRECTORY).mkdir()
    items = [item for section in sections for item in section.items]
    with create_progress_bar("drawing", total=len(items), unit="items") as progress_bar:
        for item in items:
            if isinstance(item, Table):
                for suffix, format_table in FORMATTERS.items():
                    (directory / page.TABLES_DIRECTORY / f"{item.name}.{suffix}").write_text(
                        format_table(item), "utf-8"
                    )
            else:
                item.save(directory / page.FIGURES_DIRECTORY)
            progress_bar.update()


def _replace_report_files(staging_directory: Path, output_directory: Path) -> None:
    """Replaces the previous report's files with the staged ones, and keeps all other files."""
    with translate_read_errors(
        output_directory / _MANIFEST_FILENAME, "a report manifest", JSON_ERRORS
    ):
        manifest = json.loads((output_directory / _MANIFEST_FILENAME).read_bytes() or "[]")
    old_names = set(map(str, manifest)) if isinstance(manifest, list) else set()
    new_names = sorted(
        path.relative_to(staging_directory).as_posix() for path in staging_directory.rglob("*.*")
    )
    for name in new_names:
        require(
            name in old_names or not (output_directory / name).exists(),
            f"{output_directory / name} is not from a report, and would be replaced; "
            "move or rename it",
        )
    for path in list(output_directory.glob("*/*.*")):
        if path.relative_to(output_directory).as_posix() in old_names.difference(new_names):
            path.unlink()
    (output_directory / _MANIFEST_FILENAME).write_text(json.dumps(new_names), "utf-8")
    for name in new_names:
        (output_directory / name).parent.mkdir(exist_ok=True)
        (staging_directory / name).replace(output_directory / name)
