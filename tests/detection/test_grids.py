"""Targets, suppression and metrics, against boxes whose answers are known."""

import jax
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from radjax.detection import grids
from radjax.detection.suppression import suppress_duplicates
from radjax.detection.task import DetectionTask
from radjax.evaluation.detection_metrics import compute_detection_metrics

WINDOW = 2**18
TASK = DetectionTask(WINDOW)
SHAPES = [(2048, 4), (128, 32), (16, 256), (2, 2048), (128, 4), (16, 32), (2, 256), (2, 4)]


def test_every_box_has_positive_cells_that_lie_near_it():
    rng = np.random.default_rng(0)
    length, bandwidth = np.exp(rng.uniform(np.log([10, 1e-5]), np.log([WINDOW, 0.9]), (200, 2))).T
    middle = rng.uniform(length / 2, WINDOW - length / 2)
    boxes = np.stack([middle, rng.uniform(-0.5, 0.5, 200) * (1 - bandwidth), length, bandwidth], -1)
    assign = jax.jit(jax.vmap(lambda box: grids.assign_targets(SHAPES, WINDOW, box, np.ones(1))))
    weights = np.asarray(assign(boxes[:, None]).weight)
    empty = [np.zeros((1, *shape, 5), np.float32) for shape in SHAPES]
    cells = np.asarray(grids.decode_grids(empty, WINDOW)[1][0])
    for box, weight in zip(boxes, weights, strict=True):
        positives = cells[weight > 0]
        assert len(positives)
        assert (abs(positives[:, :2] - box[:2]) <= box[2:] / 2 + positives[:, 2:]).all()


@pytest.mark.parametrize(
    ("inner", "inner_score", "expected_count"),
    [
        pytest.param([5100, 0.1, 4000, 0.1], 0.9, 1, id="duplicate"),
        pytest.param([5000, 0.1, 300, 0.05], 0.5, 1, id="fragment"),
        pytest.param([5000, 0.1, 300, 0.05], 0.9, 2, id="pulse inside a signal"),
        pytest.param([5000, 0.22, 4000, 0.1], 0.5, 2, id="neighbour"),
    ],
)
def test_suppression_keeps_only_distinct_signals(inner, inner_score, expected_count):
    scores, boxes = np.array([0.95, inner_score]), np.array([[5000, 0.1, 4000, 0.1], inner])
    assert len(suppress_duplicates(scores, boxes, TASK, 0.4)[0]) == expected_count


def test_average_precision_agrees_with_scikit_learn():
    rng, count = np.random.default_rng(0), 300
    true_boxes = np.column_stack([1000 * np.arange(count), np.tile([0.1, 500, 0.1], (count, 1))])
    is_hit = rng.random(count) < 0.6
    scores = rng.uniform(0.1, 0.7, count) + 0.3 * is_hit
    # A hit covers 0.72 of its box, so it matches at five of the ten IoU thresholds.
    boxes = true_boxes * [1, 1, 0.72, 1] + np.outer(~is_hit, [0, -0.4, 0, 0])
    metrics = compute_detection_metrics(
        TASK,
        {
            "scores": scores[None],
            "boxes": boxes[None],
            "true_boxes": true_boxes[None],
            "true_weights": np.ones((1, count)),
            "loss": np.zeros(1),
        },
    )
    uninterpolated = average_precision_score(is_hit, scores) * is_hit.mean()
    assert uninterpolated <= metrics["map50"] < uninterpolated + 0.01
    assert metrics["map"] == pytest.approx(metrics["map50"] / 2)
    is_reported = scores >= TASK.score_threshold
    assert metrics["recall"] == pytest.approx((is_hit & is_reported).mean())
    assert metrics["precision"] == pytest.approx(is_hit[is_reported].mean())
