from itertools import combinations

import numpy as np
import pytest
from scipy.stats import norm

from radjax.analysis.trains import markov


def test_run_em_step_matches_brute_force_sum_over_paths():
    times = np.array([0.0, 0.7, 2.1, 2.9, 4.0, 6.3, 7.9, 8.2])
    level, deviation, miss_probability, clutter_rate = 2.0, 0.2, 0.2, 0.6
    first_state = np.eye(markov.STATE_COUNT)[0]
    model = markov.PriModel(
        levels=np.full(markov.STATE_COUNT, level),
        deviations=np.full(markov.STATE_COUNT, deviation),
        state_probabilities=first_state,
        transitions=np.outer(first_state, first_state),
        miss_probability=np.array(miss_probability),
        feature_scales=np.ones(markov.FEATURE_COUNT),
    )
    interruption, spans = markov._INTERRUPTION_PROBABILITY + miss_probability**3, np.arange(1, 4)

    def compute_path_weight(path):
        """Returns the likelihood ratio of `path` against clutter alone.

        Between two pulses, the train either continues, or is interrupted and resumes.
        """
        product = markov._RESUME_RATE * interruption / clutter_rate ** len(path)
        for gap in np.diff(times[list(path)]):
            probabilities = (
                (1 - markov._INTERRUPTION_PROBABILITY)
                * (1 - miss_probability)
                * miss_probability ** (spans - 1)
            )
            link_density = probabilities @ norm.pdf(gap, spans * level, np.sqrt(spans) * deviation)
            product *= (
                link_density * np.exp(markov._RESUME_RATE * gap)
                + interruption * markov._RESUME_RATE
            )
        return product

    paths = [indices for count in range(1, 9) for indices in combinations(range(8), count)]
    weights = np.array([compute_path_weight(indices) for indices in paths])
    windows = markov.split_into_windows(times, np.zeros((8, markov.FEATURE_COUNT)))
    result = markov.run_em_step(model, windows, np.full(8, clutter_rate))
    pulse_weights = [
        sum(w for w, indices in zip(weights, paths, strict=True) if i in indices) for i in range(8)
    ]
    total = 1 + weights.sum()
    assert result.membership == pytest.approx(np.array(pulse_weights) / total, rel=1e-3)
    assert result.log_likelihood == pytest.approx(
        np.log(total) - markov._RESUME_RATE * 8.2, abs=1e-4
    )
