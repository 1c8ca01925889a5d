"""Lists and runs the jobs of a sweep. A job is one point with one seed."""

import logging
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from radjax import config as configs
from radjax import hosts
from radjax.errors import InputError, require
from radjax.output import files
from radjax.training import run_folder, sweep_directory
from radjax.training.run_folder import TrainingResult

_log = logging.getLogger(__name__)


class Job(NamedTuple):
    """One point of a sweep with one seed."""

    name: str
    position: int  # The index of the point in its sweep.
    workdir: Path
    settings: ConfigDict | InputError  # The config, or the error that loading it raised.

    @property
    def status(self) -> str:
        """The status that is known without loading the data, or "" if it has not started."""
        if isinstance(self.settings, InputError):
            return f"will fail: {self.settings}"
        if not (self.workdir / run_folder.RUN_DESCRIPTION_FILE).exists():
            return ""
        try:
            run_folder.check_config(self.workdir, self.settings.to_dict())
        except InputError as error:
            return f"will fail: {error}"
        return "finished" if (self.workdir / run_folder.RESULT_FILE).exists() else "started"


class Outcome(NamedTuple):
    """The result of a job, or the one-line cause of its failure."""

    name: str
    workdir: Path
    result: TrainingResult | None
    error: str | None


def list_jobs(
    config: configs.Source,
    sweep: str | Iterable[Mapping[str, Any]],
    workdir: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
) -> list[Job]:
    """Returns the jobs of a sweep, ordered by seed and then by point.

    With this order, increasing `seeds` does not change the index of any job. The arguments are
    those of `radjax.sweep`.
    """
    files.require_local_path(workdir)
    configs.require_count("seeds", seeds or 0)
    if isinstance(sweep, str):
        require(
            isinstance(config, str | Path),
            f"sweep={sweep!r} needs a config name or file; with a ConfigDict, pass the points",
        )
        sweep = configs.points(str(config), sweep)
    base = configs.load(config)
    points_by_directory: dict[str, tuple[str, ConfigDict | InputError]] = {}
    for point in sweep:
        changes = {str(key): value for key, value in point.items() if key != "name"}
        name = str(point.get("name") or _format_point_name(changes))
        directory_name = sweep_directory.make_directory_name(name)
        require(
            directory_name not in points_by_directory,
            f'two points map to the directory {directory_name}; give {name!r} another "name"',
        )
        points_by_directory[directory_name] = (
            name,
            _load_point_config(changes.pop("config", base), changes, overrides),
        )
    require(points_by_directory, "the sweep has no points; yield a dict of overrides for each")
    errors = [each for _, each in points_by_directory.values() if isinstance(each, InputError)]
    # Every point failed, which suggests a mistyped override.
    if len(errors) == len(points_by_directory):
        raise errors[0]

    base_seed = configs.load(base, {"seed": (overrides or {}).get("seed", base.seed)}).seed
    has_legacy_split = _contains_legacy_run(Path(workdir))

    def make_job(point_index: int, directory_name: str, seed_offset: int) -> Job:
        name, settings = points_by_directory[directory_name]
        seed = base_seed + seed_offset
        if not isinstance(settings, InputError):
            seed = settings.seed + seed_offset
            settings = configs.load(settings, {"seed": seed})
        run_directory = Path(workdir, directory_name, sweep_directory.format_run_name(seed))
        has_started = (run_directory / run_folder.RUN_DESCRIPTION_FILE).exists()
        # A job that has started keeps its own stored split.
        if has_legacy_split and not has_started and not isinstance(settings, InputError):
            settings = ConfigDict(configs.migrate_config(settings.to_dict(), has_legacy_split=True))
        return Job(name, point_index, run_directory, settings)

    return [
        make_job(*point, seed_offset)
        for seed_offset in range(seeds)
        for point in enumerate(points_by_directory)
    ]


def _contains_legacy_run(workdir: Path) -> bool:
    """Returns True if radjax 0.3.0 or earlier started a run of the sweep in `workdir`.

    The remaining jobs then need that release's split, so that all runs share their test examples.
    """
    for path in workdir.glob(f"*/*/{run_folder.RUN_DESCRIPTION_FILE}"):
        with suppress(InputError):  # The job of a damaged run reports the error.
            if configs.read_json(path, format=int)["format"] < 2:
                return True
    return False


def _format_point_name(changes: Mapping[str, Any]) -> str:
    settings = configs.flatten_settings(changes)
    return ", ".join(f"{key.removesuffix('.name')}={value}" for key, value in settings) or "default"


def _load_point_config(
    source: configs.Source, changes: Mapping[str, Any], overrides: Mapping[str, Any] | None
) -> ConfigDict | InputError:
    try:
        return configs.load(configs.load(source, changes), overrides)
    except InputError as error:
        return error


def prepare_job_directory(job: Job, *, allow_rename: bool) -> None:
    """Creates the run directory of `job`, and writes the `point.json` of its point.

    The directory may contain the results of a point with another name. That name is replaced only
    if `allow_rename` is True.
    """
    if hosts.is_primary_host():
        stored_point = sweep_directory.read_point(job.workdir.parent)
        point = sweep_directory.Point(job.name, job.position)
        if point != stored_point and (
            allow_rename or not stored_point or stored_point.name == job.name
        ):
            sweep_directory.write_point(job.workdir.parent, point)
        job.workdir.mkdir(exist_ok=True)


def run_job(job: Job, train: Callable[[ConfigDict, Path], TrainingResult]) -> Outcome:
    """Calls `train` for `job`, and returns the outcome.

    An exception is logged and written to the job's failure file instead of being raised.
    """

    def record_failure(message: str | None) -> None:
        if hosts.is_primary_host():
            sweep_directory.write_failure(job.workdir, message)

    record_failure(None)
    try:
        if isinstance(job.settings, InputError):
            raise job.settings
        result = train(job.settings, job.workdir)
        prepare_job_directory(job, allow_rename=True)
        record_failure(None)  # A second process may have recorded that the run was locked.
        return Outcome(job.name, job.workdir, result, None)
    except InputError as error:
        cause = message = str(error)
    except Exception as error:  # A user's model or an out-of-memory device can raise any type.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        message = f"{cause}\n\n{traceback.format_exc()}"
    _log.error("failed: %s", message)
    record_failure(message)
    return Outcome(job.name, job.workdir, None, cause)
