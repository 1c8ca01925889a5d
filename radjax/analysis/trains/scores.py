"""The metrics of the Turing Deinterleaving Challenge, for pulses with known true emitters."""

import numpy as np
from sklearn import metrics


def compute_clustering_scores(
    true_labels: np.ndarray, predicted_labels: np.ndarray
) -> dict[str, float]:
    """Returns the challenge's metrics by name, for two `[pulses]` labellings of the same pulses.

    In each labelling, the clutter pulses count as one cluster.
    """
    _, true_labels = np.unique(true_labels, return_inverse=True)
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(
        true_labels, predicted_labels
    )
    return {
        "V-measure": v_measure,
        "homogeneity": homogeneity,
        "completeness": completeness,
        "adjusted Rand index": metrics.adjusted_rand_score(true_labels, predicted_labels),
        "adjusted mutual information": metrics.adjusted_mutual_info_score(
            true_labels, predicted_labels
        ),
    }
