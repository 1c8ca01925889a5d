"""Separates pulses with similar features into pulse trains, by their arrival times.

Models of the pulse repetition interval (PRI) are learned one at a time, each from the pulses that
are still unassigned. Belief propagation then reassigns the pulses: each model treats the rates of
the other models as clutter. The spacing is the mean gap between consecutive pulses.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from radjax.analysis.trains import initialization, markov
from radjax.analysis.trains.markov import WINDOW_LENGTH, PriModel, PulseWindow

# Maximum number of pulses from which a new model is learned.
_SAMPLE_SIZE = 4 * WINDOW_LENGTH
# Minimum size of a train, as a number of pulses and as a fraction of all the pulses.
_MIN_TRAIN_LENGTH, _MIN_TRAIN_FRACTION = 8, 0.01
# Maximum number of trains in one cluster.
_MAX_TRAIN_COUNT = 32
# Offset, in spacings, that separates equal arrival times.
_TIE_OFFSET = 0.004
# For each stage, the number of expectation-maximisation steps and the number of candidates kept.
_PRUNING_STAGES = ((2, 5), (4, 2), (10, 1))
# Relative change of the evidence below which the iteration stops.
_CONVERGENCE_TOLERANCE = 0.003
# Evidence, in nats, that each state of a model can gain by overfitting random pulses.
_STATE_PENALTY = 8.0
# Evidence, in nats per pulse of a train, above which no more pulses need to be examined.
_SUFFICIENT_EVIDENCE = 1.0
# Maximum ratio of the pulses that a model is run on to the pulses of its train. Up to this ratio,
# its links can still span missed pulses.
_MAX_CANDIDATE_RATIO = 6
# Minimum clutter rate, as a fraction of the total pulse rate.
_MIN_CLUTTER_RATE = 0.01
# Maximum number of rounds of belief propagation.
_MAX_ROUND_COUNT = 8
# Maximum number of pulses that belief propagation processes, over all rounds and models.
_MAX_PROCESSED_PULSES = 2**18
# Number of windows at the start of a long table on which a model is updated.
_TRAINING_WINDOW_COUNT = 12


class _Candidate(NamedTuple):
    model: PriModel
    # The fraction of the pulses that belong to the train.
    pulse_fraction: float
    # Log-likelihood ratio against a Poisson process, minus the penalty on the states, in nats.
    evidence: float = 0.0


@dataclass
class _Track:
    """A detected train: its model and its association with each pulse."""

    model: PriModel
    # The time unit of the model's intervals.
    spacing: float
    # `[pulses]` probability that each pulse belongs to the train.
    membership: np.ndarray
    # `[pulses]` rate at which the train produces a pulse at each arrival time.
    rates: np.ndarray


def deinterleave_pulses(times: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Returns the `[pulses]` train index of each pulse, from 0, or -1 for an unassigned pulse.

    Args:
      times: `[pulses]` ascending arrival times, in any unit.
      features: `[pulses, up to markov.FEATURE_COUNT]` values in any unit, such as level, that
        change little between consecutive pulses of a train.
    """
    if not (spacing := _estimate_spacing(times)):
        return np.full(len(times), -1)
    # Separate equal times slightly. Otherwise two trains would each get half of both pulses.
    times = np.sort(times / spacing + _TIE_OFFSET * (np.diff(times, prepend=np.nan) == 0))
    features = features / np.where(np.ptp(features, axis=0), features.std(axis=0), 1)
    tracks: list[_Track] = []
    remaining = np.arange(len(times))
    while len(tracks) < _MAX_TRAIN_COUNT and (
        track := _find_next_track(times, features, remaining)
    ):
        tracks.append(track)
        remaining = remaining[track.membership[remaining] < 0.5]
    return _propagate_beliefs(times, features, tracks) if tracks else np.full(len(times), -1)


def _estimate_spacing(times: np.ndarray) -> float:
    """Returns the mean gap between consecutive pulses, excluding long gaps without activity."""
    gaps = np.diff(times)
    return float(gaps[gaps <= 10 * np.quantile(gaps, 0.8)].mean())


def _find_next_track(
    times: np.ndarray, features: np.ndarray, remaining: np.ndarray
) -> _Track | None:
    """Returns a track among the `remaining` pulses, or None if none is found.

    The search uses the middle of the table, and then both ends if the table is long.
    """
    min_length = max(_MIN_TRAIN_LENGTH, _MIN_TRAIN_FRACTION * len(times))
    if len(remaining) < min_length:
        return None
    surplus = max(0, len(remaining) - _SAMPLE_SIZE)
    has_large_surplus = surplus > max(_SAMPLE_SIZE, len(times) / 8)
    for start in [surplus // 2, 0, surplus] if has_large_surplus else [surplus // 2]:
        sample = remaining[start : start + _SAMPLE_SIZE]
        spacing = _estimate_spacing(times[sample])
        if spacing and (best := _learn_model(times[sample] / spacing, features[sample])):
            clutter_rates = np.full(len(remaining), max(1 - best.pulse_fraction, _MIN_CLUTTER_RATE))
            membership = np.zeros(len(times))
            membership[remaining] = _estimate_membership(
                best.model, times[remaining] / spacing, features[remaining], clutter_rates
            )[0]
            if np.sum(membership > 0.5) >= min_length:
                return _Track(
                    best.model,
                    spacing,
                    membership,
                    _compute_odds(membership) * clutter_rates[0] / spacing,
                )
    return None


def _learn_model(times: np.ndarray, features: np.ndarray) -> _Candidate | None:
    """Returns the best candidate, or None if none has positive evidence.

    The proposals are trained and pruned in the stages of `_PRUNING_STAGES`.
    """
    windows = list(markov.split_into_windows(times, features))
    pulse_count = min(len(times), WINDOW_LENGTH)

    # Try constant PRIs first. Otherwise trains with related PRIs would be learned as one stagger.
    constant_pri: list[_Candidate] = []
    frame_candidates: list[_Candidate] = []
    for model, pair_count in initialization.propose_constant_pri_models(
        times[np.diff(times, prepend=-np.inf) > 2 * _TIE_OFFSET]
    ):
        candidate = _train_candidate(
            _initialize_candidate(model), windows[:1], pulse_count, step_count=4
        )
        fraction = candidate.pulse_fraction
        detection_probability = 1 - candidate.model.miss_probability
        # One level of a dwell is active only part of the time, so it fails this test.
        is_continuous = fraction * candidate.model.pri > 0.75 * detection_probability
        if is_continuous and candidate.evidence > _SUFFICIENT_EVIDENCE * fraction * pulse_count:
            # Other trains with the same PRI may be the other positions in the frame of a stagger.
            is_only_train = pair_count < 1.4 * fraction * len(times) * detection_probability
            (constant_pri if is_only_train else frame_candidates).append(candidate)
    # Prefer the shortest PRI, unless it misses many more pulses than a longer one does.
    if constant_pri:
        min_miss = min(float(candidate.model.miss_probability) for candidate in constant_pri)
        return next(
            candidate
            for candidate in constant_pri
            if candidate.model.miss_probability < min_miss + 0.15
        )

    candidates = [
        _initialize_candidate(model) for model in initialization.propose_patterned_pri_models(times)
    ]
    for step_count, kept_count in _PRUNING_STAGES:
        candidates = [
            _train_candidate(
                candidate, windows[: -(-pulse_count // WINDOW_LENGTH)], pulse_count, step_count
            )
            for candidate in candidates
        ]
        candidates = sorted(candidates, key=lambda candidate: -candidate.evidence)[:kept_count]
        best = candidates[0]
        if best.evidence < _SUFFICIENT_EVIDENCE * best.pulse_fraction * pulse_count:
            pulse_count = min(2 * pulse_count, len(times))
    simpler = (
        candidate
        for candidate in frame_candidates
        if candidate.pulse_fraction > 0.7 * best.pulse_fraction or best.evidence < 0
    )
    return next(simpler, best if best.evidence > 0 else None)


def _initialize_candidate(model: PriModel) -> _Candidate:
    return _Candidate(model, 0.9 / max(model.pri, 1))


def _train_candidate(
    candidate: _Candidate, windows: list[PulseWindow], pulse_count: int, step_count: int
) -> _Candidate:
    """Returns `candidate` after at most `step_count` expectation-maximisation steps."""
    for _ in range(step_count):
        clutter_rate = max(1 - candidate.pulse_fraction, _MIN_CLUTTER_RATE)
        result = markov.run_em_step(candidate.model, windows, np.full(pulse_count, clutter_rate))
        # The clutter is a Poisson process at `clutter_rate`, and the null hypothesis has rate 1.
        evidence = result.log_likelihood + pulse_count * (np.log(clutter_rate) + 1 - clutter_rate)
        evidence -= _STATE_PENALTY * (1 + np.count_nonzero(candidate.model.state_probabilities))
        has_converged = abs(evidence - candidate.evidence) < _CONVERGENCE_TOLERANCE * abs(evidence)
        candidate = _Candidate(result.updated_model, result.membership.mean(), evidence)
        if has_converged:
            break
    return candidate


def _propagate_beliefs(times: np.ndarray, features: np.ndarray, tracks: list[_Track]) -> np.ndarray:
    """Returns each pulse's train index, or -1, after belief propagation among `tracks`."""
    subsets = [_select_candidate_pulses(track, tracks) for track in tracks]
    background_rate = max(1 - sum(track.membership.mean() for track in tracks), _MIN_CLUTTER_RATE)
    for _ in range(min(_MAX_PROCESSED_PULSES // sum(map(len, subsets)), _MAX_ROUND_COUNT)):
        background_rate = max(
            1 - sum(track.membership.mean() for track in tracks), _MIN_CLUTTER_RATE
        )
        for track, subset in zip(tracks, subsets, strict=True):
            other_rates = [other.rates[subset] for other in tracks if other is not track]
            clutter_rates = sum(other_rates, np.full(len(subset), background_rate))
            membership, track.model = _estimate_membership(
                track.model,
                times[subset] / track.spacing,
                features[subset],
                clutter_rates * track.spacing,
            )
            track.membership[subset], track.rates[subset] = (
                membership,
                _compute_odds(membership) * clutter_rates,
            )
    rates = np.array([np.full(len(times), background_rate), *(track.rates for track in tracks)])
    return rates.argmax(axis=0) - 1


def _estimate_membership(
    model: PriModel, times: np.ndarray, features: np.ndarray, clutter_rates: np.ndarray
) -> tuple[np.ndarray, PriModel]:
    """Returns each pulse's membership, and `model` updated on the first windows of the pulses."""
    windows = markov.split_into_windows(times, features)
    result = markov.run_em_step(
        model,
        islice(windows, _TRAINING_WINDOW_COUNT),
        clutter_rates[: _TRAINING_WINDOW_COUNT * WINDOW_LENGTH],
    )
    if len(times) <= _TRAINING_WINDOW_COUNT * WINDOW_LENGTH:
        return result.membership, result.updated_model
    tail_membership = markov.compute_membership(
        model, windows, clutter_rates[_TRAINING_WINDOW_COUNT * WINDOW_LENGTH :]
    )
    # If the train starts after the training windows, the update is meaningless and is discarded.
    is_active = result.membership.mean() > tail_membership.mean() / 2
    membership = np.append(result.membership, tail_membership)
    return membership, result.updated_model if is_active else model


def _select_candidate_pulses(track: _Track, tracks: list[_Track]) -> np.ndarray:
    """Returns the indices of the pulses of `track`, and of those least associated with others."""
    other_membership = sum(other.membership for other in tracks) - 2 * track.membership
    return np.sort(
        np.argsort(other_membership)[: int(_MAX_CANDIDATE_RATIO * track.membership.sum())]
    )


def _compute_odds(probability: np.ndarray) -> np.ndarray:
    # float32 cannot resolve probabilities that are closer to 1 than this limit.
    return probability / np.maximum(1 - probability, 1e-4)
