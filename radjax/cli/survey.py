"""The `radjax survey` command."""

import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from absl import flags

from radjax.cli import input_flags
from radjax.cli.arguments import Arguments
from radjax.cli.streams import is_stdout_broken, print_line
from radjax.errors import require

USAGE = "FILE...|- [--json|--csv] [--plot=FILE] [--frequency_range=HZ,HZ] [--time_range=S,S]"


def define_flags(flag_values: flags.FlagValues) -> None:
    input_flags.define_input_flags(flag_values, "A run or model directory, in place of `detector`.")
    input_flags.define_format_flags(flag_values, "channel")
    flags.DEFINE_string("plot", None, "A new .png, .pdf or .svg of the spectrum.", flag_values)
    flags.DEFINE_float(
        "interval", 10.0, "The seconds between a stream's tables.", flag_values=flag_values
    )


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    output_format = input_flags.get_output_format(flag_values)
    values, interval_s = input_flags.get_input_flags(flag_values, arguments), flag_values.interval
    require(0 < interval_s < math.inf, f"--interval must be a positive time, got {interval_s}")
    from radjax.analysis.writers import survey_lines
    from radjax.commands.survey import SurveyRunner
    from radjax.readers.raw import is_stream

    paths, failed_files = list(map(Path, arguments.files)), list[str]()
    runner = SurveyRunner(
        paths, flag_values.plot, flag_values.model, flag_values.detector, **values
    )
    format_rows = {
        "table": survey_lines.format_survey_table,
        "json": survey_lines.format_survey_json,
        "csv": survey_lines.format_survey_csv,
    }[output_format]

    closed_event = threading.Event()

    def print_interim_table() -> None:
        # A program that reads JSON or CSV gets each channel once, at the end.
        text = "\n".join([*survey_lines.format_survey_table(runner.survey.get_rows()), ""])
        print(text, file=sys.stdout if output_format == "table" else sys.stderr, flush=True)
        if is_stdout_broken() and not flag_values.plot and not closed_event.is_set():
            closed_event.set()
            signal.raise_signal(signal.SIGINT)  # It ends the stream, as Ctrl-C does.

    for path in paths:
        timer = (
            _call_periodically(print_interim_table, interval_s)
            if is_stream(path)
            else nullcontext()
        )
        with input_flags.report_file_errors(str(path), failed_files), timer:
            runner.add_source(path)
    if (rows := runner.survey.get_rows()) or len(failed_files) < len(paths):
        for line in format_rows(rows):
            print_line(line)
        runner.write_plot()
    return 1 if failed_files else 0


@contextmanager
def _call_periodically(function: Callable[[], None], interval_s: float) -> Iterator[None]:
    stop_event = threading.Event()

    def call_until_stopped() -> None:
        while not stop_event.wait(min(interval_s, threading.TIMEOUT_MAX)):
            function()

    (thread := threading.Thread(target=call_until_stopped, daemon=True)).start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
