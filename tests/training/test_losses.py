import numpy as np
import pytest
from scipy.special import rel_entr, softmax

import radjax
from radjax import InputError, registry
from radjax.classification.task import Task
from radjax.training.losses import Context


def test_distillation_matches_hinton_loss(tiny_config, tiny_run):
    batch = next(radjax.dataset(tiny_config).batches(6))
    task = Task(batch.classes, "softmax")
    logits = np.random.default_rng(0).normal(size=(6, len(batch.classes)))
    loss = registry.losses.build("distillation", teacher=tiny_run, temperature=3.0, share=0.6)
    terms = loss({"logits": logits}, batch, Context(task, None, None))

    teacher_probabilities = softmax(
        np.array(radjax.load(tiny_run).logits(batch.signal, batch.length)) / 3, 1
    )
    divergence = rel_entr(teacher_probabilities, softmax(logits / 3, 1)).sum(1)
    np.testing.assert_allclose(terms["teacher"], 0.6 * 9 * divergence, rtol=1e-4)
    label_probabilities = softmax(logits, 1)[range(6), batch.label]
    np.testing.assert_allclose(terms["labels"], -0.4 * np.log(label_probabilities), rtol=1e-4)


def test_distillation_rejects_teacher_with_other_classes(tiny_config, tmp_path):
    overrides = {"loss.name": "distillation", "loss.teacher": "dual_component"}
    with pytest.raises(InputError, match="other classes"):
        radjax.train(tiny_config, tmp_path, overrides)
