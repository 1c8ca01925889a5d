from itertools import pairwise

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import binomtest

from radjax import config, labels
from radjax.classification.classifier import Classifier
from radjax.classification.limits import Limits
from radjax.classification.network import Network
from radjax.classification.task import Task
from radjax.evaluation.score import Score
from radjax.reporting import costs, published, tables
from radjax.reporting.run import Run
from radjax.reporting.run_groups import RunGroup
from radjax.training.sweep_jobs import list_jobs

RADAR_CLASSES = labels.list_mixtures(labels.PAPER_WAVEFORMS)
RADIO_CLASSES = ("8PSK", "AM-DSB", "AM-SSB", "PAM4", "QAM16", "QAM64", "QPSK", "WBFM")


@pytest.mark.parametrize(("correct_count", "count"), [(0, 5), (5, 5), (81, 263), (6623, 7040)])
def test_score_interval_matches_scipy_wilson_interval(correct_count, count):
    expected = binomtest(correct_count, count).proportion_ci(method="wilson")
    assert Score(correct_count / count, count).interval == pytest.approx(expected)


def test_operation_count_matches_xla_without_loops():
    model, x = nn.Conv(6, (3, 3), 2, "VALID", feature_group_count=2, use_bias=False), (1, 9, 9, 4)
    weights = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros(x))
    analysis = jax.jit(model.apply).lower(weights, jnp.zeros(x)).cost_analysis()
    assert costs.count_operations(model.apply, weights, jnp.zeros(x)) == analysis["flops"]


def count_network_operations(frontend, settings):
    network = Network(frontend, settings, Task(RADIO_CLASSES, "softmax"))
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), np.complex64))
    variables = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    return costs.count_model_operations(
        Classifier(network, variables, Limits(128, 128, "iq"), {}), 128
    )


def test_operation_count_matches_convolution_and_lstm_definitions():
    settings = {"name": "cldnn", "attention": False, "shortcuts": False, "convolutions": 2}
    multiply_adds_per_step = 8 * 2 * 200 + 8 * 200 * 200 + 4 * 250 * (200 + 250)
    assert count_network_operations({"name": "iq"}, settings) == 2 * (
        128 * multiply_adds_per_step + 250 * 256 + 256 * 8
    )


def test_efficientnet_operation_count_matches_radar_paper_table_8():
    operation_count = count_network_operations({"name": "stft"}, {"name": "efficientnet"})
    # Depthwise convolutions are 9 % of the operations.
    assert operation_count == pytest.approx(779.5e6, rel=0.04)


def make_group(name, settings, classes):
    metrics = {"accuracy": 0.5, "count": 10, "examples": 100, "seconds": 1.0}
    run = Run(None, settings.to_dict(), "", "1 x cpu", [], 1, metrics, {"snr": {}}, classes)
    return RunGroup(name, [run])


@pytest.mark.parametrize(
    ("name", "sweep", "classes", "unpublished"),
    [
        ("cnn_transformer", "baselines", RADAR_CLASSES, {"ViT"}),
        ("cnn_transformer", "encoders_heads", RADAR_CLASSES, {"Encoders 4, heads 8"}),
        (
            "ascldnn",
            "baselines",
            RADIO_CLASSES,
            {"CLDNN", "ResNet", "LSTM2", "PET-CGDNN", "MCformer"},
        ),
    ],
)
def test_interleave_results_puts_published_result_after_its_group(
    name, sweep, classes, unpublished
):
    groups = [make_group(job.name, job.settings, classes) for job in list_jobs(name, sweep, "runs")]
    interleaved = list(published.interleave_results(groups, published.find_paper(groups[0])))
    matched_names = {a.name for a, b in pairwise(interleaved) if a.name == b.name}
    assert {group.name for group in groups} - matched_names == unpublished


@pytest.mark.parametrize(
    ("name", "classes", "methods"),
    [
        ("cnn_transformer", RADAR_CLASSES, {"CNN&Transformer"}),
        ("ascldnn", RADIO_CLASSES, {"ASCLDNN", "SCLDNN"}),
    ],
)
def test_interleave_results_matches_every_interpretation_of_paper(name, classes, methods):
    for job in list_jobs(name, "readings", "runs"):
        group = make_group(job.name, job.settings, classes)
        paper = published.find_paper(group)
        first, second, *_ = published.interleave_results(
            [group, make_group("Last", config.load("radioml"), ())], paper
        )
        assert (first, second.name in methods) == (group, True), job.name


def test_tabulate_published_lists_new_method_with_its_data():
    settings = config.load("ascldnn", {"data.path": "data/2016.04C.pkl", "model.filters": 7})
    table, _ = tables.tabulate_published([make_group("Mine", settings, RADIO_CLASSES)], [{}])
    measured, ascldnn, *_ = (dict(zip(table.header, line, strict=True)) for line in table.rows)
    assert (measured["Source"], measured["Data"]) == ("Measured", "2016.04C.pkl, 8 classes")
    assert (ascldnn["Data"], ascldnn["Accuracy"]) == ("RadioML 2016.10a, 11 classes", None)
    assert ascldnn['"Training accuracy"'].value == 0.642
    assert published.find_paper(make_group("Other", settings, ("a", "b"))) is None


def test_published_radar_results_match_paper_text(shared):
    lines = (shared.parent / "papers/dual_component_radar.txt").read_text().splitlines()
    for entry in published.RADAR.methods + published.RADAR.variants:
        values = list(entry.metrics.values())[: 11 if entry in published.RADAR.methods else 4]
        first_cell = entry.model.get("heads", entry.name)
        expected_text = "\t".join([str(first_cell), *(f"{value:.4f}" for value in values)])
        assert any(expected_text in line for line in lines), entry.name
