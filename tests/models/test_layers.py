"""Tests that each optimised layer matches a reference in its output, VJP and JVP."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax.devices import AXIS
from radjax.models.attention import SelfAttention
from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.encoder import Encoder
from radjax.models.linear import Linear
from radjax.models.lstm import LSTM
from radjax.models.normalization import BatchNorm, sync_batch_statistics


def draw_normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def draw_variables(layer, x, **arguments):
    """Returns variables that are all random, because zero biases and unit scales can hide bugs."""
    shapes = jax.eval_shape(lambda: layer.init(jax.random.key(0), x, **arguments))
    return jax.tree.map(lambda leaf: draw_normal(*leaf.shape) / 4, shapes)


def assert_same_output_and_derivatives(tuned, reference, *inputs, tolerance=1e-4):
    def compute_output_and_derivatives(function, *inputs):
        y, vjp_function = jax.vjp(function, *inputs)
        input_tangents = jax.tree.map(lambda x: draw_normal(*x.shape)[::-1], inputs)
        tangent = jax.jvp(function, inputs, input_tangents)[1]
        return jax.tree.leaves((y, vjp_function(draw_normal(*y.shape)), tangent))

    with jax.default_matmul_precision("highest"):
        run = jax.jit(compute_output_and_derivatives, static_argnums=0)
        for actual, expected in zip(run(tuned, *inputs), run(reference, *inputs), strict=True):
            np.testing.assert_allclose(
                actual, expected, atol=tolerance * abs(expected).max(), strict=True
            )


@pytest.mark.parametrize(
    ("length", "channels", "features", "width", "stride"),
    [
        (256, 1, 16, 16, 4),
        (64, 16, 32, 16, 4),
        (61, 3, 4, 9, 4),
        (30, 2, 8, 4, 1),
        (32, 2, 5, 2, 3),
        (3, 2, 40, 16, 4),
        (37, 100, 101, 8, 1),  # This case and the next use overlap-save.
        (16, 100, 100, 19, 1),
    ],
)
def test_convolution_matches_flax_conv(length, channels, features, width, stride):
    layer, x = Convolution(features, width, stride), draw_normal(2, length, channels)
    assert_same_output_and_derivatives(
        layer.apply, nn.Conv(features, (width,), stride).apply, draw_variables(layer, x), x
    )


@pytest.mark.parametrize(("inputs", "features"), [(8, 4), (8, 24), (200, 201)])
def test_linear_matches_flax_dense(inputs, features):
    layer, x = Linear(features), draw_normal(2, 5, inputs)
    assert_same_output_and_derivatives(
        layer.apply, nn.Dense(features).apply, draw_variables(layer, x), x
    )


def test_custom_gradient_composes_with_jax_transformations():
    layer, x = Convolution(3, 4, 2), draw_normal(2, 1, 6, 2)
    variables = draw_variables(layer, x[0])

    def compute_derivatives(layer):
        def compute_loss(variables, x):
            return (layer.apply(variables, x) ** 3).sum()

        def compute_batch_loss(variables):
            return jax.vmap(compute_loss, (None, 0))(variables, x).sum()

        return (
            jax.grad(compute_batch_loss)(variables),
            jax.vmap(jax.grad(compute_loss), (None, 0))(variables, x),
            jax.hessian(compute_loss, 1)(variables, x[0]),
            jax.jacfwd(jax.jacfwd(compute_loss, 1), 1)(variables, x[0]),
            jax.jacrev(jax.jacfwd(compute_loss, 1), 0)(variables, x[0]),
        )

    results = (
        jax.jit(partial(compute_derivatives, module))() for module in (layer, nn.Conv(3, (4,), 2))
    )
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), *results)


def test_linear_in_bfloat16_approximates_flax_dense():
    layer, x = Linear(24, jnp.bfloat16), draw_normal(4, 6, 8)

    def apply_in_bfloat16(*inputs):
        return layer.apply(*inputs).astype(jnp.float32)

    assert_same_output_and_derivatives(
        apply_in_bfloat16, nn.Dense(24).apply, draw_variables(layer, x), x, tolerance=2e-2
    )


def test_lstm_matches_reference():
    def apply_reference(variables, x):
        params, output, cell, outputs = variables["params"], jnp.zeros((2, 3)), 0, []
        for step in x.swapaxes(0, 1):
            gates = (
                nn.Dense(12).apply({"params": params["input"]}, step) + output @ params["kernel"]
            )
            i, f, g, o = jnp.split(gates, 4, -1)
            cell = nn.sigmoid(f + 1) * cell + nn.sigmoid(i) * jnp.tanh(g)
            outputs.append(output := nn.sigmoid(o) * jnp.tanh(cell))
        return jnp.stack(outputs, 1)

    layer, x = LSTM(3), draw_normal(2, 5, 4)
    assert_same_output_and_derivatives(layer.apply, apply_reference, draw_variables(layer, x), x)


def test_dropout_keeps_and_doubles_independent_half_of_units():
    x, rngs = np.ones((40, 2000), np.float32), {"dropout": jax.random.key(0)}
    y = Dropout().apply({}, x, train=True, rngs=rngs)
    assert set(np.unique(y)) == {0, 2}
    assert abs(y.mean() - 1) < 0.015
    assert abs(np.corrcoef(y) - np.eye(40)).max() < 0.1
    np.testing.assert_array_equal(Dropout().apply({}, x, train=False), x)


class ReferenceEncoder(nn.Module):
    heads: int
    hidden: int

    @nn.compact
    def __call__(self, z):
        qkv = nn.Dense(3 * z.shape[-1], use_bias=False, name="qkv")
        x = qkv(nn.LayerNorm(name="attention_norm")(z)).reshape(*z.shape[:2], 3, self.heads, -1)
        z = z + nn.dot_product_attention(*jnp.unstack(x, axis=2)).reshape(z.shape)
        x = nn.relu(nn.Dense(self.hidden, name="expand")(nn.LayerNorm(name="mlp_norm")(z)))
        return z + nn.Dense(z.shape[-1], name="contract")(x)


@pytest.mark.parametrize(("heads", "first_only"), [(1, False), (4, False), (4, True)])
def test_encoder_matches_reference(heads, first_only):
    layer, z = Encoder(heads, hidden=24), draw_normal(2, 9, 16)
    assert_same_output_and_derivatives(
        lambda *inputs: layer.apply(*inputs, first_only=first_only),
        lambda *inputs: ReferenceEncoder(heads, 24).apply(*inputs)[:, : 1 if first_only else None],
        draw_variables(layer, z),
        z,
    )


def test_accelerator_code_paths_match_flax_layers(monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    test_convolution_matches_flax_conv(61, 3, 4, 9, 4)
    test_linear_matches_flax_dense(8, 4)


def test_attention_in_bfloat16_approximates_float32():
    """On a GPU, the bfloat16 case runs in cuDNN."""
    layer, x = SelfAttention(heads=2), draw_normal(2, 129, 32) / 2
    variables = draw_variables(layer, x)

    def compute_output_and_gradient(dtype):
        y, vjp_function = jax.vjp(lambda x: layer.apply(variables, x), jnp.asarray(x, dtype))
        return np.float32([y, *vjp_function(draw_normal(*y.shape).astype(dtype))])

    for actual, expected in zip(
        *map(compute_output_and_gradient, (jnp.bfloat16, jnp.float32)), strict=True
    ):
        assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)


def test_batch_norm_averages_statistics_across_devices():
    # Each device's shard has a different mean.
    x = draw_normal(4, 3, 5, 6) + draw_normal(4, 1, 1, 6)
    variables = draw_variables(BatchNorm(), x[0], train=False)

    def concatenate_with_statistics(y, updated_statistics):
        return jnp.hstack([y.ravel(), *map(jnp.ravel, jax.tree.leaves(updated_statistics))])

    def apply_sharded(variables, x):
        def apply_to_shard(x):
            with sync_batch_statistics(AXIS):
                return BatchNorm().apply(variables, x, train=True, mutable="batch_stats")

        return concatenate_with_statistics(
            *jax.vmap(apply_to_shard, axis_name=AXIS, out_axes=(0, None))(x)
        )

    def apply_reference(variables, x):
        layer = nn.BatchNorm(use_running_average=False, momentum=0.9)
        return concatenate_with_statistics(*layer.apply(variables, x, mutable="batch_stats"))

    def apply_unsharded(variables, x):
        return concatenate_with_statistics(
            *BatchNorm().apply(variables, x, train=True, mutable="batch_stats")
        )

    assert_same_output_and_derivatives(apply_sharded, apply_reference, variables, x)
    assert_same_output_and_derivatives(apply_unsharded, apply_reference, variables, x)


def test_batch_norm_uses_running_statistics_in_inference():
    x = draw_normal(3, 5, 6)
    variables = jax.tree.map(np.abs, draw_variables(BatchNorm(), x, train=False))
    reference = nn.BatchNorm(use_running_average=True)
    assert_same_output_and_derivatives(
        lambda *inputs: BatchNorm().apply(*inputs, train=False), reference.apply, variables, x
    )
