"""Models one pulse train among other pulses as a hidden Markov chain of intervals.

Each interval of a train has a state, which depends on the previous state and determines the
interval up to Gaussian noise. A single state models a constant or jittered pulse repetition
interval (PRI), a cycle of states a stagger or a ramp, persistent states a dwell, and transitions
between adjacent states a wobble. A pulse may be missed, and a train may be interrupted and resume
at any pulse.

A link is the hypothesis that two pulses are consecutive received pulses of the train. Times are in
units of the spacing, which is the mean gap between all pulses. Clutter is every pulse that does not
belong to the train.

The forward algorithm sums the likelihood Z over every path of links through the pulses. The
posterior probability that the path uses a factor x of that sum is d log Z / d log x, so
differentiation yields all the statistics that the Baum-Welch update needs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse.csgraph import connected_components

# Maximum number of interval states in a model.
STATE_COUNT = 12
# Number of pulses processed at a time. It is fixed, so one compiled function serves every table.
WINDOW_LENGTH = 512
# Number of preceding pulses that are searched for a pulse's predecessor in the train.
MAX_LAG = 20
# Maximum number of features, such as level, in which consecutive pulses of a train are similar.
FEATURE_COUNT = 5
# Maximum number of intervals that one link spans. All but the last end in a missed pulse.
_MAX_LINK_INTERVALS = 3
# Probability that a train is interrupted at a pulse, other than by a run of missed pulses.
_INTERRUPTION_PROBABILITY = 0.002
# Rate at which an interrupted train resumes, per spacing.
_RESUME_RATE = 0.02
# Standard deviation, in spacings, below which a state needs several matching pulses to resume.
_LOW_JITTER_DEVIATION = 0.05
# Bounds on the probability of a missed pulse. Below the lower bound, a model would replace missed
# pulses with those of other trains. Above the upper bound, a model could fit with half the true
# PRI.
_MISS_PROBABILITY_RANGE = (0.06, 0.55)
# Minimum standard deviation of an interval, in spacings. Finer timing separates no more trains.
_MIN_DEVIATION = 1e-3
# Minimum interval as a fraction of the mean PRI. Closer pulses come from two emitters.
_MIN_RELATIVE_INTERVAL = 0.2
# A state is dropped if its count is below this fraction of the most frequent state's count.
_MIN_RELATIVE_STATE_COUNT = 0.03
# Minimum pulse-to-pulse change of a feature, as a fraction of its standard deviation.
_MIN_FEATURE_SCALE = 0.02
# Affinity between two pulses whose features are completely different.
_AFFINITY_FLOOR = 3e-4


class PriModel(NamedTuple):
    """The Markov chain of one emitter's intervals, with times in spacings."""

    # `[STATE_COUNT]` mean interval of each state.
    levels: np.ndarray
    # `[STATE_COUNT]` standard deviation of each state's interval.
    deviations: np.ndarray
    # `[STATE_COUNT]` marginal probability of each state, which is 0 for an unused state.
    state_probabilities: np.ndarray
    # `[STATE_COUNT, STATE_COUNT]` transition probabilities, with one row per current state.
    transitions: np.ndarray
    # Scalar probability that a pulse is missed.
    miss_probability: np.ndarray
    # `[FEATURE_COUNT]` typical change of each feature between consecutive pulses.
    feature_scales: np.ndarray

    @property
    def pri(self) -> float:
        """The mean interval, in spacings."""
        return float(np.dot(self.state_probabilities, self.levels))


class PulseWindow(NamedTuple):
    """Differences between each pulse of a window and its `MAX_LAG` predecessors, zero-padded."""

    # `[WINDOW_LENGTH, MAX_LAG]` time differences, in spacings.
    gaps: np.ndarray
    # `[FEATURE_COUNT, WINDOW_LENGTH, MAX_LAG]` feature differences.
    feature_differences: np.ndarray


class EmResult(NamedTuple):
    """The result of one expectation-maximisation step."""

    # log Z of the model before the update.
    log_likelihood: float
    # `[pulses]` posterior probability that each pulse belongs to the train.
    membership: np.ndarray
    updated_model: PriModel


class _SufficientStatistics(NamedTuple):
    """Expected sums over the links of a train."""

    # `[_MAX_LINK_INTERVALS, STATE_COUNT]` number of links, by intervals spanned and final state.
    links: np.ndarray
    # `[STATE_COUNT]` sum of the differences between single intervals and their state's level.
    errors: np.ndarray
    # `[STATE_COUNT]` sum of the squares of those differences.
    squared_errors: np.ndarray
    # `[STATE_COUNT, STATE_COUNT]` number of state transitions.
    transitions: np.ndarray
    # `[FEATURE_COUNT]` sum of the absolute feature differences.
    feature_differences: np.ndarray


def split_into_windows(times: np.ndarray, features: np.ndarray) -> Iterator[PulseWindow]:
    """Yields one `PulseWindow` for every `WINDOW_LENGTH` pulses.

    Args:
      times: `[pulses]` ascending arrival times, in spacings.
      features: `[pulses, up to FEATURE_COUNT]`, each scaled to unit standard deviation.
    """
    for start in range(0, len(times), WINDOW_LENGTH):
        columns = np.vstack(
            [times[start : start + WINDOW_LENGTH], features[start : start + WINDOW_LENGTH].T]
        )
        padded = np.pad(columns, ((0, 0), (MAX_LAG, 0)), "edge")
        predecessors = sliding_window_view(padded[:, :-1], MAX_LAG, axis=1)[..., ::-1]
        differences = np.zeros((1 + FEATURE_COUNT, WINDOW_LENGTH, MAX_LAG), np.float32)
        differences[: len(columns), : columns.shape[1]] = columns[..., None] - predecessors
        yield PulseWindow(differences[0], differences[1:])


def run_em_step(
    model: PriModel, windows: Iterable[PulseWindow], clutter_rates: np.ndarray
) -> EmResult:
    """Returns the likelihood, memberships and new model of one expectation-maximisation step.

    Args:
      model: the current model of the train.
      windows: the pulses, from `split_into_windows`.
      clutter_rates: `[pulses]` rate of the other sources at each pulse, in pulses per spacing.
    """
    results = list(_map_windows(_run_e_step, model, windows, clutter_rates))
    log_likelihoods, memberships, statistics = zip(*results, strict=True)
    total = _SufficientStatistics(
        *(np.sum(field, axis=0, dtype=float) for field in zip(*statistics, strict=True))
    )
    return EmResult(
        float(sum(log_likelihoods)),
        _concatenate_memberships(memberships, len(clutter_rates)),
        _run_m_step(model, total),
    )


def compute_membership(
    model: PriModel, windows: Iterable[PulseWindow], clutter_rates: np.ndarray
) -> np.ndarray:
    """Returns only the `[pulses]` membership of `run_em_step`, in about half the time.

    The arguments are those of `run_em_step`.
    """
    return _concatenate_memberships(
        list(_map_windows(_compute_window_membership, model, windows, clutter_rates)),
        len(clutter_rates),
    )


def _map_windows(
    function: Callable, model: PriModel, windows: Iterable[PulseWindow], clutter_rates: np.ndarray
) -> Iterator:
    weights = (
        np.pad(1 / clutter_rates, (0, -len(clutter_rates) % WINDOW_LENGTH))
        .astype(np.float32)
        .reshape(-1, WINDOW_LENGTH)
    )
    device_model = jax.device_put(PriModel(*(np.asarray(field, np.float32) for field in model)))
    for window, weight in zip(windows, weights, strict=True):
        yield jax.device_get(function(device_model, window, weight))


def _concatenate_memberships(memberships: Sequence[np.ndarray], pulse_count: int) -> np.ndarray:
    return np.concatenate(memberships, dtype=float)[:pulse_count].clip(0, 1)


@jax.jit
def _compute_window_membership(
    model: PriModel, window: PulseWindow, weights: jax.Array
) -> jax.Array:
    arguments = model.transitions, model, window.gaps[:, 0]
    return weights * jax.grad(_compute_log_likelihood, 1)(
        _compute_link_densities(model, window), weights, *arguments
    )


@jax.jit
def _run_e_step(model: PriModel, window: PulseWindow, weights: jax.Array) -> tuple:
    """Returns the log-likelihood, the memberships and the sufficient statistics of one window."""
    links = _compute_link_densities(model, window)
    log_likelihood, (link_gradient, weight_gradient, transition_gradient) = jax.value_and_grad(
        _compute_log_likelihood, (0, 1, 2)
    )(links, weights, jnp.asarray(model.transitions), model, window.gaps[:, 0])
    posteriors = (links * link_gradient).reshape(
        WINDOW_LENGTH * MAX_LAG, _MAX_LINK_INTERVALS * STATE_COUNT
    )
    errors = window.gaps.reshape(-1, 1) - model.levels
    ones = jnp.ones(len(posteriors))
    statistics = (
        (ones @ posteriors).reshape(_MAX_LINK_INTERVALS, STATE_COUNT),
        ones @ (posteriors[:, :STATE_COUNT] * errors),
        ones @ (posteriors[:, :STATE_COUNT] * errors**2),
        model.transitions * transition_gradient,
        abs(window.feature_differences).reshape(FEATURE_COUNT, -1) @ posteriors.sum(axis=1),
    )
    return log_likelihood, weights * weight_gradient, statistics


def _compute_link_densities(model: PriModel, window: PulseWindow) -> jax.Array:
    """Returns the density of each gap, given the intervals that it spans and their last state.

    The shape is `[WINDOW_LENGTH, MAX_LAG, _MAX_LINK_INTERVALS * STATE_COUNT]`.
    """
    reverse_transitions = model.state_probabilities[:, None] * model.transitions
    # Each column holds the probabilities of the previous state, given the current state.
    reverse_transitions /= reverse_transitions.sum(axis=0) + 1e-12
    means, variances = [model.levels], [model.deviations**2]
    # A gap of several intervals is approximated by one Gaussian with the same mean and variance.
    for _ in range(_MAX_LINK_INTERVALS - 1):
        earlier_mean = means[-1] @ reverse_transitions
        earlier_variance = (
            reverse_transitions
            * (variances[-1][:, None] + (means[-1][:, None] - earlier_mean) ** 2)
        ).sum(0)
        means.append(model.levels + earlier_mean)
        variances.append(model.deviations**2 + earlier_variance)
    mean, deviation = jnp.concatenate(means), jnp.sqrt(jnp.concatenate(variances))
    timing = jnp.exp(-0.5 * ((window.gaps[..., None] - mean) / deviation) ** 2)

    # The affinity is p(features | predecessor's features) / p(features). The `MAX_LAG` preceding
    # pulses serve as a sample of all pulses.
    distance = ((window.feature_differences / model.feature_scales[:, None, None]) ** 2).sum(axis=0)
    affinity = jnp.exp(-0.5 * distance) + _AFFINITY_FLOOR
    affinity /= affinity.mean(axis=1, keepdims=True)
    return timing * affinity[..., None] / (deviation * np.sqrt(2 * np.pi))


def _compute_log_likelihood(
    links: jax.Array,
    weights: jax.Array,
    transitions: jax.Array,
    model: PriModel,
    elapsed: jax.Array,
) -> jax.Array:
    """Returns log Z by the forward algorithm, rescaled so that the interrupted state has weight 1.

    The rescaling is applied at every pulse.
    """
    transition_powers = [
        (1 - _INTERRUPTION_PROBABILITY) * (1 - model.miss_probability) * transitions
    ]
    for _ in range(_MAX_LINK_INTERVALS - 1):
        transition_powers.append(model.miss_probability * transition_powers[-1] @ transitions)
    link_transitions = jnp.concatenate(transition_powers, axis=1)
    # A low-jitter model gains so much likelihood per pulse that it would switch to a similar train
    # to avoid a missed pulse, so its resume rate is reduced.
    resume_rates = (
        _RESUME_RATE
        * model.state_probabilities
        * jnp.minimum(model.deviations / _LOW_JITTER_DEVIATION, 1) ** 4
    )

    def advance_pulse(messages: jax.Array, pulse: tuple) -> tuple[jax.Array, jax.Array]:
        link, weight, idle_probability = pulse
        incoming = (
            (messages * link).sum(axis=0).reshape(_MAX_LINK_INTERVALS, STATE_COUNT).sum(axis=0)
        )
        alpha = weight * (incoming + idle_probability * resume_rates)
        scale = (
            idle_probability
            + (_INTERRUPTION_PROBABILITY + model.miss_probability**_MAX_LINK_INTERVALS)
            * alpha.sum()
        )
        return jnp.concatenate([(alpha @ link_transitions)[None], messages[:-1]]) / scale, scale

    idle_probability = jnp.exp(-_RESUME_RATE * jnp.minimum(elapsed, MAX_LAG))
    _, scales = jax.lax.scan(
        advance_pulse, jnp.zeros_like(links[0]), (links, weights, idle_probability)
    )
    return jnp.log(scales).sum()


def _run_m_step(model: PriModel, statistics: _SufficientStatistics) -> PriModel:
    """Returns the re-estimated model. The old values count as one link, to prevent collapse."""
    single_counts, link_count = statistics.links[0], statistics.links.sum()
    shifts = statistics.errors / (single_counts + 1)
    variances = (statistics.squared_errors + model.deviations**2) / (single_counts + 1) - shifts**2
    levels = model.levels + shifts

    probabilities = single_counts + 1e-9 * model.state_probabilities
    probabilities *= (
        levels >= _MIN_RELATIVE_INTERVAL * np.average(levels, weights=probabilities)
    ) & (probabilities >= _MIN_RELATIVE_STATE_COUNT * probabilities.max())
    # States with no transitions between them belong to different emitters. Keep the most probable
    # connected component.
    _, components = connected_components(statistics.transitions > 0.7, directed=False)
    probabilities *= components == np.bincount(components, probabilities).argmax()
    probabilities /= probabilities.sum()
    # Pseudo-counts keep the probability of every transition to a used state above zero.
    transition_counts = (probabilities > 0) * statistics.transitions + 0.3 * probabilities
    missed_count = statistics.links.sum(axis=1) @ np.arange(_MAX_LINK_INTERVALS)
    return PriModel(
        levels=levels,
        deviations=np.sqrt(np.maximum(variances, _MIN_DEVIATION**2)),
        state_probabilities=probabilities,
        transitions=transition_counts / transition_counts.sum(axis=1, keepdims=True),
        miss_probability=np.clip(
            (missed_count + 0.5) / (missed_count + link_count + 5), *_MISS_PROBABILITY_RANGE
        ),
        feature_scales=np.maximum(
            1.5 * (statistics.feature_differences + model.feature_scales) / (link_count + 1),
            _MIN_FEATURE_SCALE,
        ),
    )
