"""The `radjax sweep` command."""

import sys

from absl import flags

from radjax.cli.arguments import Arguments, validate_arguments
from radjax.output.text import escape_control_characters

USAGE = (
    "--config=NAME|PATH --sweep=NAME --workdir=DIR [--seeds=N] [--index=I] [--config.KEY=VALUE ...]"
)


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("config", None, "A name from `radjax list`, or a config file.", flag_values)
    flags.DEFINE_string("sweep", None, "A name from `radjax list`, or from your file.", flag_values)
    flags.DEFINE_string("workdir", None, "The directory that contains the runs.", flag_values)
    flags.DEFINE_integer("seeds", 1, "The number of seeds for each point.", flag_values=flag_values)
    flags.DEFINE_integer(
        "index", None, "Run only the job with this zero-based index.", flag_values=flag_values
    )
    flags.DEFINE_bool("dry_run", False, "List the jobs without training.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    validate_arguments(flag_values, arguments, "config", "sweep", "workdir")
    from radjax import hosts
    from radjax.commands.sweep import sweep
    from radjax.training.sweep_jobs import list_jobs

    sweep_arguments = (
        flag_values.config,
        flag_values.sweep,
        flag_values.workdir,
        arguments.overrides,
    )
    if flag_values.dry_run:
        for index, job in enumerate(list_jobs(*sweep_arguments, seeds=flag_values.seeds)):
            print(escape_control_characters(f"{index:<4}{job.workdir}  {job.status}".rstrip()))
        return 0

    outcomes = sweep(*sweep_arguments, seeds=flag_values.seeds, index=flag_values.index)
    failure_count = sum(outcome.result is None for outcome in outcomes)
    if not hosts.is_primary_host():
        return int(failure_count > 0)
    width = max(len(outcome.name) for outcome in outcomes)
    for name, workdir, result, error in outcomes:
        summary = result.format_test_score() if result else f"failed: {error}"
        print(escape_control_characters(f"{name:{width}}  {workdir.name}  {summary}"))
    print(
        f"for means and tables: radjax report {escape_control_characters(flag_values.workdir)}",
        file=sys.stderr,
    )
    if failure_count:
        print(
            f"radjax: {failure_count} of {len(outcomes)} failed; rerun to retry them",
            file=sys.stderr,
        )
    return int(failure_count > 0)
