"""A plain Flax model with a second head that regresses the SNR, trained with a focal loss.

python examples/focal_loss_and_snr.py runs/focal
"""

import sys
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import radjax
from radjax import config, registry

SNR_UNIT_DB = 10  # The SNR head predicts in units of 10 dB, so that its target is of order 1.


@registry.models.register("two_heads")
class TwoHeads(nn.Module):
    outputs: int
    dtype: str

    @nn.compact
    def __call__(self, spectrum, *, train):
        x = spectrum[..., None]
        for filters in (16, 32, 64, 64):
            x = nn.Conv(filters, (9,), strides=3, dtype=self.dtype)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(x))
        x = nn.relu(nn.Dense(128)(jnp.hstack([x.mean(1), x.max(1)])))
        snr_db = SNR_UNIT_DB * nn.Dense(1)(x)[:, 0]
        return {"logits": nn.Dense(self.outputs, name="head")(x), "snr_db": snr_db}


@registry.losses.register("focal_and_snr")
@dataclass(frozen=True)
class FocalAndSnr:
    """The focal loss -(1 - p)^gamma log p (Lin and others, 2017) plus a Huber loss on the SNR.

    p is the predicted probability of the true class.
    """

    gamma: float = 2.0

    def __call__(self, outputs, batch, context):
        log_p = jax.nn.log_softmax(context.task.class_logits(outputs["logits"]))
        log_p = log_p[jnp.arange(len(batch)), batch.label]
        error = (outputs["snr_db"] - batch.snr_db) / SNR_UNIT_DB
        return {
            "focal": -((1 - jnp.exp(log_p)) ** self.gamma) * log_p,
            "snr": optax.huber_loss(error),
        }


def get_config():
    settings = config.load("cnn_transformer")
    settings.data.update(pairs=False, endless=True, length=(1000, 2048), snr_db=tuple(range(-8, 9)))
    settings.data.examples = {"train": 100, "validation": 5, "test": 10}
    settings.frontend.size = 2048
    settings.model = {"name": "two_heads"}
    settings.task.coding = "softmax"
    settings.loss = {"name": "focal_and_snr", "gamma": 2.0}
    settings.train.update(steps=1200, learning_rate=3e-3, checkpoint_every=400)
    return settings


def main(workdir, overrides=None):
    result = radjax.train(get_config(), workdir, overrides)
    batch = radjax.dataset(get_config(), overrides)[:512]
    estimate = radjax.load(result.model).outputs(batch.signal, batch.length)["snr_db"]
    error_db = jnp.sqrt(jnp.mean((estimate - batch.snr_db) ** 2))
    return {"accuracy": result.test["accuracy"], "snr_rms_error_db": float(error_db)}


if __name__ == "__main__":
    print(main(sys.argv[1]))
