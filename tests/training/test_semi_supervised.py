"""Tests the unlabelled batches, the pseudo-label loss and the frozen layers."""

import re
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy.special import log_softmax

from radjax import InputError, config, registry
from radjax.classification.batch import Batch
from radjax.classification.task import Task
from radjax.data import order
from radjax.data.augment import augment_example
from radjax.data.dataset import Split, render_unchanged
from radjax.data.examples import Examples
from radjax.models.normalization import BatchNorm, use_running_statistics
from radjax.signals.channel import FrequencyOffset
from radjax.training.experiment import Experiment
from radjax.training.frozen_layers import FrozenLayers
from radjax.training.losses import Context
from radjax.training.unlabelled_batches import attach_unlabelled, bind_unlabelled

TASK = Task(("A", "B"), "softmax")


def make_split(size):
    """Returns a split in which the signal of example i is `[i]`."""

    def fetch(index):
        return Batch(index[:, None], np.ones_like(index), index % 2, {"centre": index})

    return Split(np.arange(size) % 2, np.zeros(size), fetch, render_unchanged)


def test_few_labelled_examples_are_paired_with_every_unlabelled_one():
    split = attach_unlabelled(make_split(4), make_split(40), ratio=2, seed=0)
    loss = bind_unlabelled(lambda outputs, batch, context, unlabelled: (batch, unlabelled))
    indices = order.get_step_indices(split, 0, np.arange(10), 2).ravel()
    examples = Examples.from_batch(split.render(split.fetch(indices)), None, TASK.classes)
    batch, unlabelled = loss(None, examples, None)
    assert (sorted(batch.signal.ravel()), list(batch.parameters)) == (
        sorted(5 * [0, 1, 2, 3]),
        ["centre"],
    )
    assert sorted(unlabelled.signal.ravel()) == list(range(40))
    assert (set(unlabelled.label.tolist()), unlabelled.parameters) == ({-1}, {})


def evaluate_loss(loss, signal):
    """Returns the terms of `loss` for a model whose logits are its two input samples."""
    context = Context(TASK, jax.random.key(0), lambda key, x, length: {"logits": x.real})
    batch = Examples(None, None, np.array([1]), None, {}, TASK.classes)
    unlabelled = Examples(signal, np.full(len(signal), 2), -np.ones(len(signal)), None, {}, ())
    return jax.jit(lambda: loss({"logits": np.float32([[0, 2]])}, batch, context, unlabelled))()


def test_pseudo_label_loss_trains_the_augmented_copy_of_confident_examples(isolated_registries):
    @registry.effects.register("swap")
    class Swap(FrequencyOffset):
        def __call__(self, key, x, length):
            return x[::-1]

    loss = registry.losses.build(
        "pseudo_label", threshold=0.9, unlabelled_weight=3.0, effects={"swap": {}}
    )
    signal = np.complex64([[4, 1j], [1j, 5], [1, 1j]])  # The confidences are 0.98, 0.99 and 0.73.
    terms = evaluate_loss(loss, signal)
    swapped = (signal / np.sqrt(np.mean(abs(signal) ** 2, 1, keepdims=True))).real[:, ::-1]
    expected = -3 * log_softmax(swapped, 1)[[0, 1, 2], [0, 1, 0]] * [1, 1, 0]
    np.testing.assert_allclose(terms["pseudo_labels"], expected, rtol=1e-5)
    np.testing.assert_allclose(terms["labels"], np.log1p(np.exp(-2)), rtol=1e-5)


def test_documented_loss_returns_the_entropy(isolated_registries):
    page = (Path(__file__).parents[2] / "docs" / "experiments.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    terms = evaluate_loss(registry.losses.build("min_entropy"), np.ones((1, 2), np.float32))
    np.testing.assert_allclose(terms["entropy"], 0.1 * np.log(2), rtol=1e-5)


def test_loss_without_unlabelled_examples_is_refused():
    settings = config.load("ascldnn", {"loss.name": "pseudo_label"})
    arrays = {"signal": np.random.default_rng(0).normal(size=(30, 16)), "label": np.arange(30) % 2}
    with pytest.raises(InputError, match="pseudo_label needs unlabelled examples"):
        Experiment.from_config(settings, arrays)


def test_frequency_offset_keeps_a_real_tone_single():
    tone = np.float32(np.cos(2 * np.pi * 0.25 * np.arange(512)))
    shift = jax.jit(
        lambda x: augment_example((FrequencyOffset(most=0.2),), jax.random.key(1), x, 512)
    )
    power = abs(np.fft.rfft(shift(tone) * np.hanning(512))) ** 2
    peak = power.argmax()
    assert abs(peak - 128) > 5
    assert power[peak - 3 : peak + 4].sum() > 0.99 * power.sum()


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (("all_but_head",), [True, True, True, False]),
        (("Conv*",), [True, False, False, False]),
        (("encoder/Dense_0", "head/bias"), [False, True, False, True]),
    ],
)
def test_frozen_layer_patterns_select_paths(patterns, expected):
    paths = ["Conv_0/kernel", "encoder/Dense_0/bias", "encoder/head/bias", "head/bias"]
    assert [FrozenLayers(patterns).contains_path(path.split("/")) for path in paths] == expected


@pytest.mark.parametrize(("pattern", "message"), [("stem", "layers: body, head"), ("*", "nothing")])
def test_frozen_layers_must_match_some_but_not_all_layers(pattern, message):
    with pytest.raises(InputError, match=message):
        FrozenLayers((pattern,)).validate_patterns({"body": {"bias": 0}, "head": {"bias": 0}})


def test_frozen_batch_norm_uses_its_running_statistics():
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x):
            return (
                BatchNorm(name="frozen_a")(x, train=True),
                nn.BatchNorm(name="frozen_b")(x, False),
                nn.BatchNorm(use_running_average=False, name="trained")(x),
            )

    @jax.jit
    def apply_model(x):
        with use_running_statistics(FrozenLayers(("frozen_*",)).contains_path):
            return Model().apply(Model().init(jax.random.key(0), x), x, mutable="batch_stats")[0]

    outputs = np.ravel(apply_model(np.float32([[3], [5]])))
    np.testing.assert_allclose(outputs, [3, 5, 3, 5, -1, 1], rtol=1e-4)
