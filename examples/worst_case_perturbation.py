"""Compares accuracy under a small adversarial perturbation and under noise of the same power.

    python examples/worst_case_perturbation.py

The attack is projected gradient ascent on the loss (Madry and others, 2018), differentiated through
the front end to the samples. It may not find the optimal perturbation, so the result is an upper
bound on the worst-case accuracy.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import radjax

STEPS = 10


def outcomes(model, batch, key, ratio_db):
    """Returns whether each pulse is classified correctly when clean, noisy and under attack."""
    is_valid = jnp.arange(batch.signal.shape[1]) < batch.length[:, None]
    radius = 10 ** (ratio_db / 20) * jnp.linalg.norm(batch.signal, axis=1, keepdims=True)

    def scale_to_radius(x):
        return radius * x / (jnp.linalg.norm(x, axis=1, keepdims=True) + 1e-30)

    def compute_loss(perturbation):
        logits = model.logits(batch.signal + perturbation, batch.length)
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch.label).sum()

    def check_predictions(perturbation):
        return model.logits(batch.signal + perturbation, batch.length).argmax(1) == batch.label

    gradient = jax.jit(jax.grad(compute_loss))
    noise = adversarial = scale_to_radius(
        is_valid * jax.random.normal(key, is_valid.shape, batch.signal.dtype)
    )
    for _ in range(STEPS):  # For IQ samples, the steepest ascent is the gradient's conjugate.
        adversarial = scale_to_radius(
            adversarial + scale_to_radius(gradient(adversarial).conj()) / 2
        )
    return [
        check_predictions(perturbation)
        for perturbation in (jnp.zeros_like(noise), noise, adversarial)
    ]


def main(model="dual_component", config="dual_component", count=88, ratio_db=-40):
    """Returns the three accuracies for the first `count` test examples.

    `ratio_db` is the power of the perturbation relative to the received pulse, including its noise.
    """
    model, data = radjax.load(model), radjax.dataset(config)
    assert model.classes == data.classes
    is_correct = outcomes(model, data[:count], jax.random.key(0), ratio_db)
    return dict(zip(("clean", "noise", "worst_case"), np.mean(is_correct, 1).tolist(), strict=True))


if __name__ == "__main__":
    print(main())
