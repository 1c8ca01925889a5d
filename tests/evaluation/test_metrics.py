import numpy as np
import pytest
import scipy.stats
from sklearn import metrics as sklearn

from radjax import InputError, labels
from radjax.classification.task import Task
from radjax.evaluation.metrics import compute_calibration_error, compute_confusion, compute_metrics

TASK = Task(labels.list_mixtures(labels.PAPER_WAVEFORMS), "multi_hot")


def make_predictions(class_count, levels=(-14.0, 0.0)):
    rng = np.random.default_rng(0)
    label, snr_db = rng.integers(class_count, size=3000), rng.choice(levels, 3000)
    logits = np.float32(4 * TASK.bits[label] - 2 + rng.normal(size=TASK.bits[label].shape))
    scores, predicted, bits = map(np.asarray, TASK.decode_logits(logits))
    return logits, {
        "classes": np.array(TASK.classes),
        "class_bits": TASK.bits.astype(bool),
        "label": label,
        "snr_db": snr_db,
        "scores": scores,
        "decided": predicted,
        "decided_bits": bits,
        "loss": np.zeros(3000),
    }


@pytest.mark.parametrize("class_count", [44, 5])
def test_metrics_match_scikit_learn(class_count):
    logits, predictions = make_predictions(class_count)
    label, snr_db, predicted = (predictions[name] for name in ("label", "snr_db", "decided"))
    true_bits, actual = TASK.bits[label].astype(bool), compute_metrics(predictions)

    def compute_expected_accuracy(rows):
        return sklearn.accuracy_score(true_bits[rows], logits[rows] > 0)

    assert actual["accuracy"] == compute_expected_accuracy(label >= 0)
    assert actual["single_accuracy"] == compute_expected_accuracy(label < 8)
    assert actual["by_snr"] == {
        "-14": compute_expected_accuracy(snr_db < 0),
        "0": compute_expected_accuracy(snr_db == 0),
    }
    assert actual["hamming_loss"] == pytest.approx(sklearn.hamming_loss(true_bits, logits > 0))
    for average in ("micro", "macro"):
        expected = sklearn.precision_recall_fscore_support(
            true_bits, logits > 0, average=average, zero_division=0
        )
        names = ("precision", "recall", "f1")
        assert [actual[f"{name}_{average}"] for name in names] == pytest.approx(expected[:3])
    recalls = sklearn.recall_score(label, predicted, labels=range(class_count), average=None)
    assert list(actual["by_class"].values()) == pytest.approx(recalls)
    assert actual["classes_below"] == {f"{t}": np.sum(recalls < t) for t in (0.8, 0.825, 0.85)}
    if class_count == 44:
        assert (
            actual["weighted_accuracy"]
            == (compute_expected_accuracy(label < 8) + compute_expected_accuracy(label >= 8)) / 2
        )
    else:
        assert actual["dual_accuracy"] is None


def test_hamming_loss_counts_two_bits_per_error_without_pairs():
    task, label = Task(tuple("abcd"), "softmax"), np.arange(8) % 4
    scores, predicted, bits = map(np.asarray, task.decode_logits(np.eye(4)[[0] * 8]))
    actual = compute_metrics(
        {"classes": np.array(task.classes), "class_bits": task.bits.astype(bool), "label": label}
        | {"scores": scores, "decided": predicted, "decided_bits": bits}
        | {"snr_db": np.zeros(8), "loss": np.zeros(8)}
    )
    assert actual["hamming_loss"] == 2 * 0.75 / 4


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    scores = np.array([[0.9, 0.1]] * 10 + [[0.45, 0.55]] * 10)
    label = np.array([0] * 7 + [1] * 3 + [1] * 8 + [0] * 2)
    assert compute_calibration_error(scores, label) == pytest.approx((0.2 + 0.25) / 2)


def test_metrics_use_0_db_for_high_snr_and_best_level_for_peak():
    _, predictions = make_predictions(44)
    predictions["snr_db"] = np.repeat([-2, 0, 10], 1000)
    is_correct = np.arange(3000) % 1000 < np.repeat([100, 900, 700], 1000)
    predictions["decided"] = np.where(is_correct, predictions["label"], -1)
    actual = compute_metrics(predictions)
    assert (actual["high_snr_accuracy"], actual["peak_accuracy"]) == (0.8, 0.9)
    interval = scipy.stats.binomtest(900, 1000).proportion_ci(method="wilson")
    assert (actual["peak_snr_db"], actual["peak_low"], actual["peak_high"]) == pytest.approx(
        (0, *interval)
    )
    metrics_without_snr = compute_metrics(predictions | {"snr_db": np.full(3000, np.nan)})
    assert (metrics_without_snr["high_snr_accuracy"], metrics_without_snr["peak_accuracy"]) == (
        None,
        None,
    )


@pytest.mark.parametrize("snr_db", [None, -2.1, 0])
def test_confusion_matches_scikit_learn(snr_db):
    _, predictions = make_predictions(44, np.float32([-2.1, 0]))
    rows = slice(None) if snr_db is None else predictions["snr_db"] == np.float32(snr_db)
    expected = sklearn.confusion_matrix(
        predictions["label"][rows], predictions["decided"][rows], labels=[*range(44), -1]
    )
    assert expected[:, -1].any()
    assert np.array_equal(compute_confusion(predictions, snr_db), expected[:-1])


def test_confusion_error_lists_available_snrs():
    with pytest.raises(InputError, match="one of -14, 0"):
        compute_confusion(make_predictions(44)[1], 3)


def test_weighted_accuracy_averages_single_dual_and_triple_accuracy():
    task = Task(labels.list_mixtures(["SCF"], 3), "softmax", counts=True)
    label, predicted = np.array([0, 1, 1, 2, 2, 2, 2]), np.array([0, 1, 0, 2, 1, 1, 1])
    bits = task.bits.astype(bool)
    class_arrays = {
        "classes": np.array(task.classes),
        "class_bits": bits,
        "decided_bits": bits[predicted],
    }
    example_arrays = {"scores": np.eye(3)[predicted], "snr_db": np.zeros(7), "loss": np.zeros(7)}
    actual = compute_metrics(class_arrays | example_arrays | {"label": label, "decided": predicted})
    accuracies = [actual[f"{kind}_accuracy"] for kind in ("single", "dual", "triple", "weighted")]
    assert accuracies == pytest.approx([1, 0.5, 0.25, 1.75 / 3])
