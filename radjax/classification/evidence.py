"""What a whole signal shows that its excerpts do not, as changes to their probabilities.

Each function changes `joint [inputs, classes]` in place.
"""

from collections.abc import Callable, Container, Sequence

import numpy as np

from radjax.classification.long_input import Excerpts
from radjax.dsp.cyclic_prefix import has_cyclic_prefix, is_gaussian_with_cyclic_prefix
from radjax.dsp.noise import compute_kurtosis
from radjax.dsp.symbol_clock import has_symbol_clock
from radjax.labels import NOISE, UNKNOWN

_KEYED = ("ASK", "FSK", "PSK", "QAM")
_UNSHOWN = 0.8  # the most without a clock or a prefix, which noise or jitter can hide
_LONG_ENOUGH = 1024  # normalised samples, or about 300 symbols
_FEWEST_SAMPLES = 32  # of the pulses on which `radar` has trained
_STEADIER = 1.6  # a kurtosis four standard errors under that of noise which is `_LONG_ENOUGH`
_LIKE_NOISE = (UNKNOWN, NOISE, "AM-SSB")
_WORTH_TESTING = 0.15  # a chance of those, under which a test would change little


class Columns(dict[str, int]):
    """The place of each label in `joint`, with its family in `family_of`."""

    def __init__(self, labels: Sequence[str], families: Sequence[str]) -> None:
        super().__init__({label: i for i, label in enumerate(labels)})
        self.family_of = dict(zip(labels, families, strict=True))


def credit_prefixes(inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns) -> None:
    """OFDM that fills its band, or has long symbols, looks like noise but for its prefix."""
    like_noise = [column[name] for name in _LIKE_NOISE if name in column]
    doubted = np.flatnonzero(joint[:, like_noise].sum(1) > _WORTH_TESTING).tolist()
    if "OFDM" in column:
        rows = [i for i in doubted if is_gaussian_with_cyclic_prefix(inputs[i].baseband)]
        _move(joint, rows, like_noise, column["OFDM"])


def doubt_missing_clocks(inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns) -> None:
    """A network is as sure of what only resembles keying, so a long signal must show its clock."""

    def is_shown(each: Excerpts) -> bool:
        return len(each.baseband) < _LONG_ENOUGH or has_symbol_clock(each.baseband)

    _doubt(inputs, joint, column, _KEYED, is_shown)


def doubt_missing_prefixes(inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns) -> None:
    """OFDM is the commonest signal with the look of noise, but only its prefix makes it sure."""
    _doubt(inputs, joint, column, ("OFDM",), lambda each: has_cyclic_prefix(each.baseband))


def doubt_brief_signals(inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns) -> None:
    """A pulse must be padded to reach the `_FEWEST_SAMPLES`, and its joint may pass for a code."""
    named = set(column.family_of.values()) - {UNKNOWN, NOISE}
    _doubt(inputs, joint, column, named, lambda each: len(each.raw_samples) >= _FEWEST_SAMPLES)


def rule_out_noise(inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns) -> None:
    """A signal that is strong, or steadier than Gaussian, is something, whatever it looks like."""

    def is_something(each: Excerpts, chance_of_noise: float) -> bool:
        is_tested = chance_of_noise > _WORTH_TESTING and len(each.baseband) >= _LONG_ENOUGH
        return each.is_strong or (is_tested and compute_kurtosis(each.baseband) < _STEADIER)

    rows = [i for i, each in enumerate(inputs) if is_something(each, joint[i, column[NOISE]])]
    _move(joint, rows, [column[NOISE]], column[UNKNOWN])


def discount_drift(
    inputs: Sequence[Excerpts], joint: np.ndarray, column: Columns, of_pulses: Sequence[str]
) -> None:
    """A line with no start and no end is no pulse, so its slow sweep is a carrier's drift."""
    if (rows := [i for i, each in enumerate(inputs) if each.is_steady_line]) and "SCF" in column:
        sweeps = [column[name] for name in of_pulses if "CHIRP" in column.family_of[name]]
        _move(joint, rows, sweeps, column["SCF"])


def _doubt(
    inputs: Sequence[Excerpts],
    joint: np.ndarray,
    column: Columns,
    families: Container[str],
    is_shown: Callable[[Excerpts], bool],
) -> None:
    """What the families have over `_UNSHOWN` goes to `unknown`, unless the signal `is_shown`."""
    own = [column[name] for name in column if column.family_of[name] in families]
    for i in np.flatnonzero(joint[:, own].sum(1) > _UNSHOWN).tolist():
        if not is_shown(inputs[i]):
            doubt = joint[i, own] * (1 - _UNSHOWN / joint[i, own].sum())
            joint[i, own] -= doubt
            joint[i, column[UNKNOWN]] += doubt.sum()


def _move(joint: np.ndarray, rows: list[int], sources: list[int], target: int) -> None:
    cells = np.ix_(np.array(rows, int), np.array(sources, int))
    joint[rows, target] += joint[cells].sum(1)
    joint[cells] = 0
