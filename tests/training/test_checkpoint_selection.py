"""Checkpoint selection in a run that has nothing to classify."""

from pathlib import Path

import flax.linen as nn
import numpy as np
import optax
import pytest

import radjax
from radjax import registry
from tests.training.flax_models import make_config, make_frames
from tests.training.runs import read_split_rows


class ScalarModel(nn.Module):
    """A model whose `error` is 0 at `weight` = 0 in training, and at 0.81 in inference."""

    outputs: int

    @nn.compact
    def __call__(self, x, *, train):
        weight = self.param("weight", nn.initializers.ones, ())
        logits = nn.Dense(self.outputs)(x.reshape(len(x), -1))
        return {"logits": logits, "error": weight - (0.0 if train else 0.81)}


@pytest.mark.usefixtures("isolated_registries")
@pytest.mark.parametrize("is_unlabelled", [True, False], ids=["unlabelled", "one_class"])
def test_train_without_classes_selects_by_loss_and_omits_accuracy(tiny_config, is_unlabelled):
    registry.models.register("scalar")(ScalarModel)
    registry.losses.register("squared")(lambda: lambda outputs, *_: outputs["error"] ** 2)
    registry.optimizers.register("sgd")(optax.sgd)
    overrides = {
        "model": {"name": "scalar"},
        "loss.name": "squared",
        "optimizer": {"name": "sgd"},
        "train.learning_rate": 0.05,
        "train.schedule": ((0, 1), (1, 1)),
        "train.steps": 5,
        "train.checkpoint_every": 1,
    }
    if is_unlabelled:
        data = {"signal": make_frames()["signal"]}
        result = radjax.train(make_config(), "run", overrides, data=data)
    else:
        overrides |= {"data.waveforms": ("LFM",), "data.pairs": False}
        result = radjax.train(tiny_config, "run", overrides)

    # Each step multiplies the weight by 0.9, so the validation loss is lowest after step 2.
    expected_losses = (0.9 ** np.arange(1, 6) - 0.81) ** 2
    losses = [row["loss"] for row in read_split_rows(Path("run"), "validation")]
    assert losses == pytest.approx(expected_losses, abs=1e-6)
    assert radjax.load(result.model).variables["params"]["weight"] == pytest.approx(0.81)
    for name in ("metrics.jsonl", "result.json"):
        assert "accuracy" not in Path("run", name).read_text()
    assert "accuracy" not in result.format_test_score()
    assert radjax.report("run").is_file()
