import numpy as np
import pytest

import radjax
from radjax import InputError, config
from radjax.evaluation import open_set
from radjax.training.experiment import Experiment


def make_predictions(classes, scores, label):
    scores = np.array(scores)
    arrays = {"scores": scores, "decided": scores.argmax(1), "label": np.array(label)}
    return arrays | {"classes": np.array(classes)}


def test_metrics_match_a_count_by_hand():
    # In order of confidence: correct, unknown, wrong, correct, unknown.
    scores = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6], [0.55, 0.45]]
    metrics = open_set.compute_open_set_metrics(
        make_predictions(["A", "B"], scores, [0, 2, 0, 1, 3])
    )
    assert (metrics["unknown_count"], metrics["open_set_auroc"]) == (2, pytest.approx(4 / 6))
    curve = [metrics["accuracy_by_coverage"][key] for key in ("0.2", "0.4", "0.6", "0.8", "1")]
    assert curve == pytest.approx([1, 1 / 2, 1 / 3, 2 / 4, 2 / 5])


def test_equal_confidences_give_a_flat_curve_in_any_order():
    predictions = make_predictions(["A", "B"], [[1.0, 0.0]] * 4, [0, 0, 0, 2])
    curve = open_set.compute_accuracy_by_coverage(predictions, np.array([0.25, 1]))
    assert curve == pytest.approx([0.75, 0.75])


def test_predicting_the_class_unknown_is_a_rejection():
    predictions = make_predictions(["A", "unknown"], [[0.7, 0.3], [0.01, 0.99]], [0, 2])
    assert open_set.compute_open_set_metrics(predictions)["open_set_auroc"] == 1


def test_evaluate_separates_known_unknown_and_unlabelled_rows():
    arrays = {"signal": np.random.default_rng(0).normal(size=(30, 32)).view(complex)}
    arrays["label"] = np.tile(["A", "B"], 15)
    settings = config.load("ascldnn", {"model": {"name": "dnn"}})
    model = Experiment.from_config(settings, arrays).initial_model
    arrays["signal"] = arrays["signal"].conj()  # Other data than the model's own is scored in full.
    label = np.array([*arrays["label"][:20], *["OFDM"] * 6, *["-1"] * 4])
    metrics = radjax.evaluate(model, arrays | {"label": label}, confusion=True)
    closed = radjax.evaluate(model, {name: x[:20] for name, x in arrays.items()}, confusion=True)
    assert metrics["confusion"] == closed["confusion"]
    assert metrics["loss"] == pytest.approx(closed["loss"])
    assert (metrics["count"], metrics["unknown_count"]) == (20, 6)
    assert "open_set_auroc" not in closed
    with pytest.raises(InputError, match="'OFDM' is not a class"):
        radjax.evaluate(model, arrays | {"label": ["OFDM"] * 30})
