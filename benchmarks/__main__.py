"""Times radjax and its peers, and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from benchmarks import commands, comparison, images, rates

COMPARISONS = rates.ROWS | images.ROWS
ROWS = (*COMPARISONS, *commands.ROWS)


def main() -> None:
    flags = _parse_flags()
    probe_command = [sys.executable, "-m", "benchmarks.radjax_workloads"]
    machine, has_accelerator, batch_size = json.loads(
        subprocess.check_output(probe_command, cwd=comparison.ROOT)
    )
    seconds = flags.seconds or (0.3 if has_accelerator else 2.0)
    setup = rates.Setup(
        has_accelerator, batch_size, flags.dtype, seconds, flags.peers, flags.recordings
    )
    print(f"{machine}, {flags.dtype}. Medians of {flags.turns} turns of {seconds:g} s.")

    if comparisons := [COMPARISONS[name](setup) for name in flags.rows if name in COMPARISONS]:
        # An accelerator's host has enough cores and memory to compile all the rows concurrently.
        groups = [comparisons] if has_accelerator else [[single] for single in comparisons]
        _print_table(
            comparison.HEADER,
            chain(*(comparison.run_comparisons(group, flags.turns) for group in groups)),
        )
    if benchmarks := [commands.ROWS[name] for name in flags.rows if name in commands.ROWS]:
        with tempfile.TemporaryDirectory() as directory:
            _print_table(commands.HEADER, chain(*(run(Path(directory)) for run in benchmarks)))


def _parse_flags() -> argparse.Namespace:
    peer_python = comparison.ROOT / ".venv-peers" / "bin" / "python"
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="default: all that can run")
    parser.add_argument("--recordings", help="a directory of SigMF files, for the row `analyse`")
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument(
        "--turns", type=int, default=5, help="timed rounds per implementation; default: 5"
    )
    parser.add_argument(
        "--seconds", type=float, help="duration of a round; default: 2, or 0.3 on a GPU"
    )
    parser.add_argument(
        "--peers",
        default=str(peer_python if peer_python.exists() else sys.executable),
        help="the interpreter for the peer libraries; default: that of .venv-peers, or this one",
    )
    flags = parser.parse_args()
    if flags.turns < 1 or (flags.seconds or 0) < 0:
        parser.error(
            f"--turns and --seconds must be positive, got {flags.turns} and {flags.seconds}"
        )
    flags.rows = flags.rows or [row for row in ROWS if row != "analyse" or flags.recordings]
    if "analyse" in flags.rows and not flags.recordings:
        parser.error("the row `analyse` needs --recordings")
    return flags


def _print_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print()
    for cells in chain([header, ["---"] * len(header)], lines):
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
