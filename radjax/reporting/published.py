"""Loads the two papers' published results from `papers/`, and matches them to run groups."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from radjax import labels, registry
from radjax.reporting.run_groups import RunGroup

_PAPERS_DIRECTORY = Path(__file__).with_name("papers")
_RADIOML_CLASSES = "8PSK AM-DSB AM-SSB BPSK CPFSK GFSK PAM4 QAM16 QAM64 QPSK WBFM"
_RADAR_CLASSES = set(map(labels.normalize_label, labels.list_mixtures(labels.PAPER_WAVEFORMS)))


class MethodResult(NamedTuple):
    """One method's results, as a row of a comparison table."""

    name: str
    source: str
    data: str
    budget: str
    metrics: dict[str, float | str]  # The keys are radjax's metric names.
    model: dict[str, Any]  # The `model` section of a config that builds the method.
    frontend: str | None = None  # The front end's name, if the method specifies one.


class Paper(NamedTuple):
    """A paper's published results, with notes on how to interpret them."""

    methods: list[MethodResult]  # The rows of the paper's main table.
    variants: list[MethodResult]
    remarks: dict[str, str]  # Table notes, keyed by topic or by `all` for every table.
    # Model settings that the paper does not specify, which are ignored when matching a method.
    unspecified_settings: list[str]


def find_paper(group: RunGroup) -> Paper | None:
    """Returns the paper whose classes `group` was tested on, or None."""
    classes = set(
        map(labels.normalize_label, group.scored_runs[0].classes or group.get_breakdown("class"))
    )
    if classes == _RADAR_CLASSES:
        return RADAR
    radio_classes = set(map(labels.normalize_label, _RADIOML_CLASSES.split()))
    return RADIO if len(classes & radio_classes) > len(radio_classes) / 2 else None


def interleave_results(
    groups: Sequence[RunGroup], paper: Paper
) -> Iterator[RunGroup | MethodResult]:
    """Yields `groups` in order, each followed by the published results of the same method.

    A result that matches several groups follows the last of them. The unmatched rows of the paper's
    main table come at the end.
    """
    entries = [*paper.methods, *paper.variants]
    matches = [
        [entry for entry in entries if _matches_method(group, entry, paper)] for group in groups
    ]
    for i, group in enumerate(groups):
        yield group
        yield from (
            entry
            for entry in matches[i]
            if not any(entry in later_matches for later_matches in matches[i + 1 :])
        )
    yield from (
        entry
        for entry in paper.methods
        if not any(entry in group_matches for group_matches in matches)
    )


def _matches_method(group: RunGroup, entry: MethodResult, paper: Paper) -> bool:
    # Building a model fills in its defaults, so that equivalent settings compare equal.
    def build_model(settings: Mapping[str, Any]) -> Any:
        specified = {
            key: value for key, value in settings.items() if key not in paper.unspecified_settings
        }
        return registry.models.build(**specified, outputs=1)

    return (
        group.config["model"]["name"] == entry.model.get("name")
        and entry.frontend in (None, group.config["frontend"]["name"])
        and build_model(group.config["model"]) == build_model(entry.model)
    )


def _load_paper(name: str) -> Paper:
    paper = tomllib.loads((_PAPERS_DIRECTORY / f"{name}.toml").read_text("utf-8"))
    methods, variants = (
        [MethodResult(data=paper["data"], **entry) for entry in paper[kind]]
        for kind in ("methods", "variants")
    )
    return Paper(methods, variants, paper["remarks"], paper["unspecified_settings"])


RADAR, RADIO = _load_paper("radar"), _load_paper("radio")
