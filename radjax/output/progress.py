"""Progress reporting on standard error: a bar on a terminal, and plain lines otherwise."""

import sys

from tqdm import tqdm

from radjax.output.text import escape_control_characters


class _LineProgressBar(tqdm):
    """A tqdm progress bar that prints each update on a new line, for log files."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)

    def close(self) -> None:
        self.disable = True


def create_progress_bar(
    description: str, *, total: int | None, unit: str, initial: int = 0, enabled: bool = True
) -> tqdm:
    """Returns a tqdm progress bar that shows the rate and the remaining time.

    The bar appears after 1 s on a terminal and after 10 s otherwise, so short jobs print nothing.

    Args:
      description: the text before the bar. Control characters are escaped.
      total: the number of items, or None if it is unknown.
      unit: the name of the items, such as "samples".
      initial: the number of items that are already complete.
      enabled: if False, the bar is disabled.
    """
    options = {
        "desc": escape_control_characters(description),
        "total": total,
        "initial": initial,
        "unit": f" {unit}",
    }
    if not enabled:
        return tqdm(**options, disable=True)
    if sys.stderr.isatty():
        return tqdm(**options, unit_scale=True, delay=1, leave=False, dynamic_ncols=True)
    line_format = (
        "{desc}: {percentage:.0f}% of {total_fmt}, {rate_noinv_fmt}, {remaining} left{postfix}"
    )
    if total is None:
        line_format = "{desc}: {n_fmt}{unit}, {rate_noinv_fmt}"
    return _LineProgressBar(
        **options, unit_scale=True, delay=10, mininterval=10, miniters=1, bar_format=line_format
    )
