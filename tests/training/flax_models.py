"""Models built from standard Flax layers. As a script, it trains each under `sys.argv[1]`."""

import sys
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

import radjax
from radjax import config, registry


class LinenModel(nn.Module):
    outputs: int
    dtype: str

    @nn.compact
    def __call__(self, x, *, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.5)(nn.Conv(4, (3,))(x))
        x = nn.BatchNorm(not train, axis_name="batch")(nn.relu(x).mean(1))
        return nn.Dense(self.outputs, name="head")(x)


class NnxModel(nnx.Module):
    def __init__(self, outputs, rngs):
        self.layers = nnx.List([nnx.Linear(2, 4, rngs=rngs), nnx.Linear(4, 4, rngs=rngs)])
        self.norm = nnx.BatchNorm(4, momentum=0.0, rngs=rngs)
        self.head = nnx.Linear(4, outputs, rngs=rngs)

    def __call__(self, x, *, train):
        for layer in self.layers:
            x = nnx.tanh(layer(x))
        x = self.norm(x.mean(1), use_running_average=not train)
        return {"logits": self.head(x), "embedding": x}


def build_nnx_model(outputs, dtype):
    return nnx.bridge.to_linen(NnxModel, outputs)


def build_contrastive_loss():
    """Returns a loss that also contrasts each example with the batch of all devices."""

    def compute_loss(outputs, batch, context):
        z = outputs["embedding"]
        contrast = nn.logsumexp(z @ context.gather(z).T, axis=1) - jnp.sum(z * z, 1)
        return contrast + context.task.loss(outputs["logits"], batch.label)

    return compute_loss


MODELS = {"linen": LinenModel, "nnx": build_nnx_model}


def make_frames(seed=0):
    """Returns 64 labelled frames of two classes that differ in the sign of their mean."""
    sign = np.resize([1, -1], 64)
    noise = np.random.default_rng(seed).standard_normal((64, 32), np.float32).view(np.complex64)
    return {"signal": noise + sign[:, None], "label": np.where(sign > 0, "up", "down")}


def make_config(model="custom"):
    train = {"steps": 4, "batch_size": 8, "log_every": 1, "checkpoint_every": 4}
    changes = {f"train.{key}": value for key, value in train.items()}
    return config.load("ascldnn", changes | {"model": {"name": model}, "train.learning_rate": 0.01})


if __name__ == "__main__":
    registry.losses.register("contrast")(build_contrastive_loss)
    registry.optimizers.register("sgd")(optax.sgd)  # Adam would hide a wrongly scaled gradient.
    changes = {"loss.name": "contrast", "optimizer": {"name": "sgd"}, "train.learning_rate": 0.1}
    for name, model in MODELS.items():
        registry.models.register(name)(model)
        radjax.train(make_config(name), Path(sys.argv[1], name), changes, data=make_frames())
