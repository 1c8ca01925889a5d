"""The `radjax` program. It imports JAX only after the command and its flags are validated.

Each command is a module in this package with `USAGE`, `define_flags(flag_values)` and
`run_command(flag_values, arguments)`, which returns the exit code. `run_command` imports its
dependencies lazily, so that `runtime.configure` runs first.
"""

import difflib
import importlib
import importlib.util
import logging
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from radjax.cli import runtime
from radjax.cli.arguments import parse_arguments
from radjax.cli.streams import ignore_broken_pipes, print_error
from radjax.errors import InputError, require
from radjax.output.text import escape_control_characters
from radjax.registry import is_from_users_code

COMMANDS = {
    "classify": "Detect and classify the radar and radio signals in recordings.",
    "survey": "List the channels in a band, with their power, duty cycle and label.",
    "extract": "Write each signal to its own SigMF recording, and its audio to a WAV file.",
    "emitters": "Deinterleave pulses into emitters, and estimate their PRIs.",
    "enroll": "Teach a model new classes from a few labelled examples.",
    "train": "Train a config, or resume its run.",
    "sweep": "Train each point of a sweep, such as a paper's baselines.",
    "report": "Write the tables and figures of runs and sweeps.",
    "evaluate": "Score a model.",
    "generate": "Write a config's examples to a labelled file, or plot them.",
    "export": "Write a model as a jax.export artefact.",
    "list": "Show the configs, sweeps, models, waveforms and classes.",
}
_HELP_FLAGS = {"--help", "-h", "--helpfull", "--helpshort"}


@ignore_broken_pipes()
def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command in `argv`, and returns the exit code.

    Invalid input prints one line on standard error and returns 1. An interrupt returns 130.
    """
    try:
        return _dispatch_command(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        print_error(error)
        return 1
    except OSError as error:
        if is_from_users_code(error):
            raise
        print_error(f"{error}; check the path, its permissions and the free space")
        return 1
    except KeyboardInterrupt as interrupt:
        print_error(str(interrupt) or "interrupted")
        return 130


def _dispatch_command(argv: list[str]) -> int:
    if not argv or argv[0] in {"help", *_HELP_FLAGS}:
        rows = "".join(f"  {name:10}{summary}\n" for name, summary in COMMANDS.items())
        print(f"usage: radjax COMMAND [flags]\n\n{rows}\n`radjax COMMAND --help` lists its flags.")
        return 0
    name, *command_argv = argv
    nearest = difflib.get_close_matches(name, COMMANDS, n=1) or COMMANDS
    require(name in COMMANDS, f"unknown command {name!r}; use {' or '.join(nearest)}")
    command = importlib.import_module(f"radjax.cli.{name}")
    flag_values = flags.FlagValues()
    command.define_flags(flag_values)
    flags.DEFINE_multi_string(
        "import",
        [],
        "A module or .py file that registers custom components.",
        flag_values=flag_values,
    )
    if _HELP_FLAGS & set(command_argv):
        rows = "".join(_format_flag_help(flag_values[flag]) for flag in flag_values)
        print(f"usage: radjax {name} {command.USAGE}\n\n{COMMANDS[name]}\n\n{rows}", end="")
        return 0
    arguments = parse_arguments(name, flag_values, command_argv)
    runtime.configure()
    _log_to_stderr()
    runtime.join_hosts(name)
    for source in getattr(flag_values, "import"):
        if source.endswith(".py") and Path(source).is_file():
            _import_file(Path(source).resolve())
        else:
            _import_module(source.removesuffix(".py"))
    with runtime.interrupt_on_sigterm(name):
        return command.run_command(flag_values, arguments)


def _import_file(path: Path) -> None:
    """Imports a file, which may import modules in its own directory and in the current one."""
    sys.path.extend([str(path.parent), ""])
    is_importable = path.stem.isidentifier() and path.stem != "__main__"
    spec = importlib.util.find_spec(path.stem) if is_importable else None
    if spec and spec.origin and Path(spec.origin).resolve() == path:
        # A later `import` in a config file then does not execute it again.
        importlib.import_module(path.stem)
    else:  # The file name is not an identifier, or another module has that name.
        runpy.run_path(str(path))


def _import_module(module: str) -> None:
    """Imports `module`. Exceptions that it raises propagate, with their tracebacks."""
    sys.path.append("")  # The installed program does not search the current directory by default.
    remedy = "give the path of a .py file, or the name of an installed module"
    require(all(module.split(".")), f"there is no module {module!r}; {remedy}")
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        is_requested_module = f"{module}.".startswith(f"{error.name}.")
        require(not is_requested_module, f"there is no module {module!r}; {remedy}")
        raise


def _format_flag_help(flag: flags.Flag) -> str:
    default = f" Default: {flag.default}." if flag.default else ""
    return f"  --{flag.name:17}{flag.help}{default}\n"


class _EscapingFormatter(logging.Formatter):
    """Escapes the control characters in a message, which may quote a file name or a class name."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        message = super().formatMessage(record)
        if record.levelno >= logging.ERROR:  # An error may include a multi-line traceback.
            return "\n".join(map(escape_control_characters, message.split("\n")))
        return escape_control_characters(message)


def _log_to_stderr() -> None:
    log, handler = logging.getLogger("radjax"), logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.ERROR)  # This silences Orbax's log messages.
