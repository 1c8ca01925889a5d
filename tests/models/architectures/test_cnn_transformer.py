from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax.devices import AXIS
from radjax.errors import InputError
from radjax.models.architectures.cnn_transformer import CNNTransformer


def count_parameters(**settings):
    def init_variables():
        model = CNNTransformer(outputs=9, **settings)
        return model.init(jax.random.key(0), jnp.zeros((1, 32768)), train=False)

    return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(init_variables)["params"]))


def test_cnn_transformer_default_has_parameter_count_of_paper():
    assert count_parameters() == 768_217


@pytest.mark.parametrize(
    ("encoders", "millions"), [(1, 0.32), (2, 0.47), (4, 0.77), (8, 1.36), (12, 1.96)]
)
def test_cnn_transformer_parameter_counts_match_table_9(encoders, millions):
    assert round(count_parameters(encoders=encoders) / 1e6, 2) == millions


@pytest.mark.parametrize("settings", [{"heads": 3}, {"heads": 0}, {"encoders": 0}, {"filters": ()}])
def test_cnn_transformer_rejects_invalid_settings(settings):
    with pytest.raises(InputError):
        count_parameters(**settings)


def test_cnn_transformer_in_bfloat16_approximates_float32_logits_and_gradients():
    spectra = jax.random.uniform(jax.random.key(0), (1, 4, 2048))

    @partial(jax.jit, static_argnums=0)
    def compute_logits_and_gradient(dtype):
        model = CNNTransformer(outputs=9, encoders=2, filters=(16, 32), hidden=32, dtype=dtype)
        variables = model.init(jax.random.key(1), spectra[0], train=False)

        def compute_loss(params):
            train = partial(model.apply, train=True, mutable="batch_stats")
            logits, _ = jax.vmap(train, (None, 0), axis_name=AXIS)(variables | params, spectra)
            return jnp.mean(logits**2), logits

        gradient, logits = jax.grad(compute_loss, has_aux=True)({"params": variables["params"]})
        return logits, jax.tree.leaves(gradient)

    (expected_logits, expected_gradient), (actual_logits, actual_gradient) = map(
        compute_logits_and_gradient, ("float32", "bfloat16")
    )
    assert {array.dtype.name for array in (actual_logits, *actual_gradient)} == {"float32"}
    np.testing.assert_allclose(actual_logits, expected_logits, atol=0.05)
    actual_gradient, expected_gradient = (
        np.hstack([leaf.ravel() for leaf in leaves])
        for leaves in (actual_gradient, expected_gradient)
    )
    assert np.corrcoef(actual_gradient, expected_gradient)[0, 1] > 0.99
