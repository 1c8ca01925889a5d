"""Class labels: `LFM`, or `LFM+BPSK` for a mixture.

Comparisons ignore case, the order of the components and the spaces around them.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement

from radjax.errors import require

NOISE = "noise"
UNKNOWN = "unknown"
PULSE = "pulse"  # The class of any radar pulse, which a second model then classifies.
UNLABELLED_INDEX = -1  # The label of an example that has no class.
PAPER_WAVEFORMS = ("SCF", "LFM", "SFM", "EQFM", "BFSK", "QFSK", "BPSK", "FRANK")


def split_components(label: str) -> list[str]:
    """Returns the waveform names in `label`, such as `["LFM", "BPSK"]` for `LFM+BPSK`."""
    return [part.strip() for part in label.split("+")]


def normalize_label(label: str) -> tuple[str, ...]:
    """Returns the canonical form of `label`: its component names, case-folded and sorted."""
    return tuple(sorted(part.casefold() for part in split_components(label)))


def list_mixtures(waveforms: Sequence[str], max_components: int = 2) -> tuple[str, ...]:
    """Returns the label of every combination of 1 to `max_components` of `waveforms`.

    A waveform may repeat. The order is that of Tables 2 and 3 of the radar paper.
    """
    counts = range(1, max_components + 1)
    parts = (p for n in counts for p in combinations_with_replacement(range(len(waveforms)), n))
    return _format_class_names(parts, waveforms)


def _format_class_names(
    classes: Iterable[tuple[int, ...]], names: Sequence[str]
) -> tuple[str, ...]:
    ordered = sorted(classes, key=lambda parts: (len(parts), parts[::-1]))
    return tuple("+".join(names[i] for i in parts) for parts in ordered)


def get_paper_id(label: str) -> str | None:
    """Returns the radar paper's ID of `label` (SID1 to SID8, ID1 to ID36), or else None."""
    return _PAPER_IDS.get(normalize_label(label))


def collect_classes(labels: Iterable[str], known_names: Sequence[str]) -> tuple[str, ...]:
    """Returns the distinct classes in `labels`, spelled and ordered as in `known_names`."""
    labels = sorted(set(labels))
    spelling = {name.casefold(): name for name in known_names}
    for label in labels:
        require(
            all(split_components(label)),
            f"the label {label!r} is incomplete: a component is empty; use LFM or LFM+BPSK",
        )
        for part in split_components(label):
            spelling.setdefault(part.casefold(), part)
    names, rank = list(spelling.values()), {name: i for i, name in enumerate(spelling)}
    classes = {tuple(sorted(rank[part] for part in normalize_label(label))) for label in labels}
    return _format_class_names(classes, names)


def find_class_indices(classes: Sequence[str], labels: Iterable[str]) -> list[int]:
    """Returns each label's index in `classes`, where `16QAM` also matches `QAM16`, and so on."""
    indices, labels = _index_classes(classes), list(labels)
    component_names = ", ".join(
        dict.fromkeys(part for name in classes for part in split_components(name))
    )
    for label in labels:
        require(
            normalize_label(label) in indices,
            f"the label {label!r} is not a class of this model, whose components are "
            f"{component_names}; correct the label, or train on this file with --config=own_data "
            "or radioml",
        )
    return [indices[normalize_label(label)] for label in labels]


def find_missing_labels(classes: Sequence[str], labels: Iterable[str]) -> list[str]:
    """Returns the `labels` that `find_class_indices` would not find in `classes`."""
    indices = _index_classes(classes)
    return [label for label in labels if normalize_label(label) not in indices]


def _index_classes(classes: Sequence[str]) -> dict[tuple[str, ...], int]:
    synonyms = {normalize_label(_swap_modulation_order(name)): i for i, name in enumerate(classes)}
    return synonyms | {normalize_label(name): i for i, name in enumerate(classes)}


def _swap_modulation_order(label: str) -> str:
    """Returns `label` with each modulation order moved across its name: `16QAM` is `QAM16`."""
    pattern = r"(?i)\b(?:(\d+)({0})|({0})(\d+))\b".format("A?PSK|ASK|FSK|PAM|QAM")
    return re.sub(pattern, r"\2\1\4\3", label)


_PAPER_IDS = {
    normalize_label(label): f"SID{i + 1}" if i < 8 else f"ID{i - 7}"
    for i, label in enumerate(list_mixtures(PAPER_WAVEFORMS))
}
