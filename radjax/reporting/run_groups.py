"""Finds the runs under directories, and groups those that differ only in their seed."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radjax.data.dataset import TRAINING_ONLY_KEYS
from radjax.errors import InputError, require
from radjax.evaluation.confidence import ConfidenceSummary
from radjax.evaluation.score import Score
from radjax.reporting.breakdowns import Breakdown
from radjax.reporting.run import Run, load_run
from radjax.training import run_folder, sweep_directory

_RUN_MARKER_FILES = (run_folder.RUN_DESCRIPTION_FILE, sweep_directory.FAILURE_FILE)
# Keys of a config's `data` section that do not affect the test set. A file is identified by its
# fingerprint, not its path.
_NON_TEST_DATA_KEYS = (*TRAINING_ONLY_KEYS, "path")


@dataclass(frozen=True)
class RunGroup:
    """Runs that differ only in their seed. Its metrics are means over the scored runs."""

    name: str
    runs: list[Run]

    @property
    def config(self) -> dict[str, Any]:
        """The config of the first run."""
        return self.runs[0].config

    @property
    def scored_runs(self) -> list[Run]:
        """The runs that have test metrics."""
        return [run for run in self.runs if run.metrics]

    @property
    def score(self) -> Score:
        """The mean test accuracy, with the size of the test set."""
        return _average_scores(
            [Score(r.metrics["accuracy"], r.metrics["count"]) for r in self.scored_runs]
        )

    @property
    def mean_metrics(self) -> dict[str, float]:
        """The mean of each numeric metric that all the scored runs have."""
        run_metrics = [run.metrics for run in self.scored_runs]
        keys = [
            key
            for key in run_metrics[0]
            if all(type(m.get(key)) in (int, float) for m in run_metrics)
        ]
        return {key: float(np.mean([metrics[key] for metrics in run_metrics])) for key in keys}

    @property
    def data_description(self) -> str:
        """A short description of the test data: its source, class count and SNR range."""
        data, levels = self.config["data"], list(self.get_breakdown("snr"))
        source = Path(data["path"]).name if data.get("path") else f"radjax {data['name']}"
        if self.scored_runs and (classes := self.scored_runs[0].classes):
            source += f", {len(classes)} classes"
        return f"{source}, {levels[0]:g} to {levels[-1]:g} dB" if levels else source

    @property
    def test_set_key(self) -> str:
        """A string that is equal for groups that were scored on the same examples."""
        data = {k: v for k, v in self.config["data"].items() if k not in _NON_TEST_DATA_KEYS}
        count = max(run.metrics["count"] for run in self.scored_runs)
        return json.dumps([data, self.runs[0].fingerprint, count], sort_keys=True)

    def get_breakdown(self, breakdown_key: str) -> Breakdown:
        """Returns the mean score over seeds at each level of a breakdown.

        Args:
          breakdown_key: `snr`, `snr_weighted`, `class`, `power_ratio`, or a config key that
            `evaluate --vary` has varied.
        """
        run_breakdowns = [
            run.breakdowns[breakdown_key]
            for run in self.scored_runs
            if run.breakdowns.get(breakdown_key)
        ]
        levels = dict.fromkeys(level for scores in run_breakdowns for level in scores)
        return {
            level: _average_scores([s[level] for s in run_breakdowns if level in s])
            for level in levels
        }

    def get_confidence(self, data_name: str) -> list[ConfidenceSummary]:
        """Returns the summary of each seed that was scored on `data_name`."""
        return [run.confidence[data_name] for run in self.runs if data_name in run.confidence]

    def get_confusion(self, snr_db: float | None) -> tuple[tuple[str, ...], np.ndarray] | None:
        """Returns the class names and the confusion counts `[classes, classes + 1]` of all seeds.

        `snr_db` selects one SNR, or all if it is None. Returns None if no run has such a matrix.
        """
        runs = [run for run in self.scored_runs if snr_db in run.confusions]
        return (runs[0].classes, np.sum([r.confusions[snr_db] for r in runs], 0)) if runs else None


class IncompleteRun(NamedTuple):
    """A run or sweep point that has not finished, or whose latest attempt has failed."""

    name: str
    directory: Path
    reason: str


def collect_run_groups(
    directories: Sequence[Path], snr_db: float | None = None
) -> tuple[list[RunGroup], list[IncompleteRun]]:
    """Returns the run groups under `directories` in sweep order, and the incomplete runs.

    Args:
      directories: run or sweep directories, or directories that contain them.
      snr_db: a test SNR at which to compute an additional confusion matrix for each run.
    """
    groups: list[RunGroup] = []
    incomplete_runs, seen = [], set[Path]()
    for root in directories:
        require(root.is_dir(), f"{root} is not a directory; pass the directory of a run or a sweep")
        for directory, name in _find_runs(root, root, seen):
            failure = sweep_directory.read_failure(directory)
            if not (directory / run_folder.RUN_DESCRIPTION_FILE).exists():
                incomplete_runs.append(
                    IncompleteRun(
                        name, directory, f"Failed: {failure}" if failure else "Not started"
                    )
                )
                continue
            try:
                run = load_run(directory, snr_db)
            except InputError as error:
                incomplete_runs.append(IncompleteRun(name, directory, f"Unreadable: {error}"))
                continue
            if run.final_step is None:
                step = run.journal[-1]["step"] if run.journal else 0
                reason = f"Failed: {failure}" if failure else f"Unfinished, at step {step:,}"
                incomplete_runs.append(IncompleteRun(name, directory, reason))
            elif failure:
                incomplete_runs.append(
                    IncompleteRun(
                        name, directory, f"Shown from an earlier attempt. Failed: {failure}"
                    )
                )
            _add_to_group(groups, name, run)
    require(
        groups or incomplete_runs,
        f"there is no run in {', '.join(map(str, directories))}; "
        "pass the --workdir of `radjax train` or `radjax sweep`",
    )
    name_counts = Counter(group.name for group in groups)
    return [
        replace(group, name=f"{group.name} ({group.runs[0].directory})")
        if name_counts[group.name] > 1
        else group
        for group in groups
    ], incomplete_runs


def _find_runs(directory: Path, root: Path, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    """Yields the directory and name of each run, and of each sweep point that has not started.

    `seen` holds the resolved paths already visited, so that a symlink cannot add a run twice.
    """
    if (resolved := directory.resolve()) in seen:
        return
    seen.add(resolved)
    is_seed = sweep_directory.is_run_name(resolved.name)
    point = sweep_directory.read_point(resolved.parent)
    if any((directory / marker).exists() for marker in _RUN_MARKER_FILES) or (point and is_seed):
        yield (directory, point.name if point else _derive_name_from_path(directory, root, is_seed))
        return
    subdirectories = [path for path in directory.iterdir() if path.is_dir() and path.name[0] != "."]
    has_runs = any(sweep_directory.is_run_name(path.name) for path in subdirectories)
    if not has_runs and (point := sweep_directory.read_point(directory)):
        yield directory, point.name
    for path in sorted(subdirectories, key=_get_sort_key):
        yield from _find_runs(path, root, seen)


def _derive_name_from_path(directory: Path, root: Path, is_seed: bool) -> str:
    """Returns the name of a run outside a sweep. A seed directory takes its parent's name."""
    relative_path, absolute_path = directory.relative_to(root), directory.resolve()
    if is_seed:
        relative_path, absolute_path = relative_path.parent, absolute_path.parent
    return relative_path.as_posix() if relative_path.parts else absolute_path.name


def _get_sort_key(directory: Path) -> tuple[float, str]:
    point = sweep_directory.read_point(directory)
    # Zero-padding the numbers sorts "run2" before "run10".
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), directory.name)
    return point.position if point else math.inf, padded


def _add_to_group(groups: list[RunGroup], name: str, run: Run) -> None:
    """Adds `run` to the group from which it differs only in its seed, or else to a new group."""

    def get_group_key(run: Run) -> tuple:
        return run.directory.resolve().parent, run.config | {"seed": None}, run.fingerprint

    for i, group in enumerate(groups):
        seeds = [other.config["seed"] for other in group.runs]
        if get_group_key(group.runs[0]) == get_group_key(run) and run.config["seed"] not in seeds:
            groups[i] = RunGroup(
                name if name == group.name else f"{group.name}, {name}", [*group.runs, run]
            )
            return
    groups.append(RunGroup(name, [run]))


def _average_scores(scores: Sequence[Score]) -> Score:
    """Returns the mean accuracy over seeds, with the example count of one seed.

    All seeds are scored on the same examples, so more seeds do not narrow the confidence interval.
    """
    return Score(float(np.mean([s.accuracy for s in scores])), max(s.example_count for s in scores))
