"""Combines the scores of two models.

A router model detects radar pulses, which a pulse model then classifies:

  P(label) = P_router(label) + P_router(pulse) * P_pulse_model(label)

Alternatively, a check model detects that a burst belongs to none of another model's classes.
"""

from collections.abc import Callable, Sequence

import numpy as np

from radjax.classification import evidence
from radjax.classification.families import get_families
from radjax.classification.long_input import Excerpts
from radjax.labels import NOISE, PULSE, UNKNOWN

# A lower probability of `pulse` cannot change the predicted label, and is assigned to `unknown`.
_MIN_PULSE_PROBABILITY = 0.01
# From this probability of a family, the check model does not reduce the family's scores.
_MIN_AGREEMENT_PROBABILITY = 0.15


def merge_classes(router_classes: Sequence[str], pulse_classes: Sequence[str]) -> tuple[str, ...]:
    """Returns the labels of both models, without duplicates and without `pulse`."""
    return tuple(name for name in dict.fromkeys((*router_classes, *pulse_classes)) if name != PULSE)


def compute_joint_scores(
    inputs: Sequence[Excerpts],
    scores: np.ndarray,
    columns: evidence.Columns,
    router_classes: Sequence[str],
    pulse_classes: Sequence[str],
    score_pulses: Callable[[list[np.ndarray]], np.ndarray],
) -> np.ndarray:
    """Returns the joint probabilities `[inputs, labels]` of the router and the pulse model.

    Args:
      inputs: the excerpts of each signal.
      scores: the router's probabilities `[inputs, router_classes]`.
      columns: the column index of each label of `merge_classes` in the result.
      score_pulses: returns the pulse model's probabilities `[signals, pulse_classes]` for a list of
        whole signals.
    """
    joint = np.zeros((len(scores), len(columns)), np.float32)
    for name, class_scores in zip(router_classes, scores.T, strict=True):
        if name != PULSE:
            joint[:, columns[name]] = class_scores
    evidence.credit_prefixes(inputs, joint, columns)
    evidence.doubt_missing_clocks(inputs, joint, columns)
    evidence.doubt_missing_prefixes(inputs, joint, columns)

    deferred_probability = _take_deferred_probability(inputs, joint, columns)
    pulse_probability = scores[:, router_classes.index(PULSE)] + deferred_probability
    joint[:, columns[UNKNOWN]] += pulse_probability * (pulse_probability < _MIN_PULSE_PROBABILITY)
    if routed_rows := np.flatnonzero(pulse_probability >= _MIN_PULSE_PROBABILITY).tolist():
        pulse_scores = score_pulses([inputs[i].raw_samples for i in routed_rows])
        joint[np.ix_(routed_rows, [columns[name] for name in pulse_classes])] += (
            pulse_probability[routed_rows, None] * pulse_scores
        )

    evidence.discount_drift(inputs, joint, columns, pulse_classes)
    evidence.doubt_brief_signals(inputs, joint, columns)
    evidence.rule_out_noise(inputs, joint, columns)
    return joint


def _take_deferred_probability(
    inputs: Sequence[Excerpts], joint: np.ndarray, columns: dict
) -> np.ndarray:
    """Returns the probability `[inputs]` that is deferred to the pulse model.

    The corresponding entries of `joint` are set to zero in place.
    """
    deferred = np.zeros(len(inputs), joint.dtype)
    for i, excerpts in enumerate(inputs):
        indices = []
        # A detected signal may be too weak to be visible in an excerpt.
        if excerpts.was_detected and not excerpts.is_strong:
            indices.append(columns[NOISE])
        is_weak_pulse = (
            excerpts.was_detected and excerpts.is_under_noise and not excerpts.is_steady_line
        )
        # A weak second component beside a carrier may also be invisible in an excerpt.
        if is_weak_pulse and "SCF" in columns:
            indices.append(columns["SCF"])
        deferred[i], joint[i, indices] = joint[i, indices].sum(), 0
    return deferred


def compute_agreement_weights(
    scores: np.ndarray,
    check_classes: Sequence[str],
    in_set_labels: Sequence[str],
    classes: Sequence[str],
) -> np.ndarray:
    """Returns the factor `[inputs, classes]` by which a check model scales each probability.

    The factor is 1 unless the summed `scores` of the `in_set_labels` in the class's family are
    below `_MIN_AGREEMENT_PROBABILITY`. A family without such a label is not checked.

    Args:
      scores: the check model's probabilities `[inputs, check_classes]`.
      in_set_labels: the check model's labels that correspond to `classes`.
    """
    is_same_family = np.equal.outer(get_families(check_classes), get_families(classes))
    is_same_family &= np.isin(check_classes, in_set_labels)[:, None]
    return np.where(
        is_same_family.any(0), (scores @ is_same_family / _MIN_AGREEMENT_PROBABILITY).clip(max=1), 1
    )
