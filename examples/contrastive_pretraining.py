"""Contrastive pre-training on unlabelled pulses, then fine-tuning on ten labels per class.

python examples/contrastive_pretraining.py runs/contrastive
"""

import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp

import radjax
from radjax import config, registry
from radjax.signals.channel import Channel, through

PULSES = {
    "data.pairs": False,
    "data.iq_share": 1.0,
    "data.length": (400, 512),
    "data.snr_db": (10,),
}
NETWORK = {
    "data.max_length": 512,
    "frontend": {"name": "spectrum", "size": 512},
    "model": {"name": "cnn_transformer", "encoders": 1, "heads": 2, "filters": (32, 64)},
    "optimizer": {"name": "adam"},
    "train.start_from": "random",
    "train.steps": 300,
}
# These augmentations change a pulse's carrier, multipath and noise, but not its class.
VIEWS = {"frequency_offset": {"most": 0.5}, "multipath": {}, "extra_noise": {}}


@registry.losses.register("info_nce")
def info_nce(temperature=0.2):
    """Returns the InfoNCE loss, with the augmented pulses of all devices as the negatives."""
    augment = jax.vmap(partial(through, Channel.of(VIEWS).effects))

    def compute_loss(outputs, batch, context):
        view_key, model_key = jax.random.split(context.key)
        # Effects expect unit power.
        x = batch.signal / jnp.std(batch.signal, axis=1, keepdims=True)
        augmented = augment(jax.random.split(view_key, len(batch)), x, batch.length)
        augmented_outputs = context.forward(model_key, augmented, batch.length)
        embeddings = outputs["embedding"], augmented_outputs["embedding"]
        anchors, positives = (z / jnp.linalg.norm(z, axis=1, keepdims=True) for z in embeddings)
        similarities = anchors @ context.gather(positives).T / temperature
        return jax.nn.logsumexp(similarities, axis=1) - (anchors * positives).sum(1) / temperature

    return compute_loss


def main(workdir, pretraining_steps=2000, overrides=None):
    train_split = radjax.dataset("cnn_transformer", PULSES, split="train")
    test = radjax.dataset("cnn_transformer", PULSES)[:]
    settings = config.load("own_data", NETWORK | (overrides or {}))

    pretraining = {"loss.name": "info_nce", "train.steps": pretraining_steps, "train.keep": "last"}
    unlabelled = {"signal": train_split[:].signal}
    pretrained = radjax.train(settings, Path(workdir, "pretrained"), pretraining, data=unlabelled)

    # The first examples are class-balanced.
    labelled_subset = train_split[: 10 * len(train_split.classes)]
    accuracies = {}
    for name, model in {"from_scratch": None, "fine_tuned": radjax.load(pretrained.model)}.items():
        result = radjax.train(settings, Path(workdir, name), data=labelled_subset, start_from=model)
        accuracies[name] = radjax.evaluate(result.model, test)["accuracy"]
    return accuracies


if __name__ == "__main__":
    print(main(sys.argv[1]))
