"""Writes the report of runs and sweeps."""

import logging
from pathlib import Path

from radjax.errors import require
from radjax.reporting import report_directory, sections
from radjax.reporting.run_groups import collect_run_groups

_log = logging.getLogger(__name__)


def report(
    *folders: str | Path, output: str | Path | None = None, snr_db: float | None = None
) -> Path:
    """Writes an HTML report with its tables and figures, and returns the path of the page.

    Args:
      folders: run or sweep directories, or directories that contain them at any depth.
      output: the report's directory. The default is `report` in the first of `folders`.
      snr_db: a test SNR in dB at which to show additional confusion matrices.
    """
    require(folders, "no directory was given; pass the directory of a run or a sweep")
    roots = [Path(directory) for directory in folders]
    groups, incomplete_runs = collect_run_groups(roots, snr_db)
    levels = sorted({level for group in groups for level in group.get_breakdown("snr")})
    require(
        snr_db is None or snr_db in levels,
        f"no run was tested at snr_db={snr_db}; omit snr_db"
        + f", or use one of {', '.join(f'{level:g}' for level in levels)}" * bool(levels),
    )
    output_directory = Path(output or roots[0] / "report")
    report_directory.prepare_directory(output_directory)
    report_sections, warnings = sections.build_sections(groups, incomplete_runs, snr_db)
    title = ", ".join(root.resolve().name for root in roots)
    page_path = report_directory.write_report(output_directory, title, warnings, report_sections)
    for warning in warnings:
        _log.warning(warning)
    if incomplete_runs:
        _log.warning(
            "failed or unfinished runs: %d; the page lists them first", len(incomplete_runs)
        )
    return page_path
