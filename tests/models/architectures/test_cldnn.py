import jax
import numpy as np
import pytest

from radjax.models.architectures.cldnn import CLDNN, StepAttention


def count_parameters(**settings):
    model, frames = CLDNN(11, **settings), np.zeros((1, 128, 2), np.float32)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), frames, train=False))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes))


def count_lstm_parameters(inputs, units):
    return 4 * units * (inputs + units + 1)


CONVOLUTION_PARAMETERS = (2 * 8 + 1) * 200 + 3 * (200 * 8 + 1) * 200
DENSE_PARAMETERS = 251 * 256 + 257 * 11


@pytest.mark.parametrize(
    ("settings", "expected_count"),
    [
        (
            {"attention": False, "shortcuts": False},
            CONVOLUTION_PARAMETERS + count_lstm_parameters(200, 250) + DENSE_PARAMETERS,
        ),
        (
            {"attention": False},
            CONVOLUTION_PARAMETERS + count_lstm_parameters(800, 250) + DENSE_PARAMETERS,
        ),
        (
            {},
            CONVOLUTION_PARAMETERS
            + 2 * 801 * 32
            + 33
            + count_lstm_parameters(800, 250)
            + DENSE_PARAMETERS,
        ),
        (
            {"attention": False, "filters": 50, "width": 6, "convolutions": 1, "lstms": 2},
            13 * 50
            + count_lstm_parameters(50, 250)
            + count_lstm_parameters(250, 128)
            + 129 * 256
            + 257 * 11,
        ),
    ],
)
def test_cldnn_settings_give_expected_parameter_count(settings, expected_count):
    assert count_parameters(**settings) == expected_count


@pytest.mark.parametrize(("sums", "over"), [(1, "groups"), (3, "groups"), (2, "queries")])
def test_attention_sums_over_groups_or_all_steps(sums, over):
    # With one-hot steps, each weighted sum equals its vector of weights.
    steps = np.eye(6, dtype=np.float32)[None]
    [weights], _ = StepAttention(sums, over).init_with_output(jax.random.key(0), steps)
    np.testing.assert_allclose(weights.sum(1), np.ones(sums), rtol=1e-5)
    groups = np.eye(sums).repeat(6 // sums, 1)
    assert np.array_equal(weights > 0, groups if over == "groups" else np.ones((sums, 6)))
    assert sums == 1 or not np.allclose(weights[0], weights[1])


def test_attention_weights_depend_on_key_and_query():
    x = np.random.default_rng(0).uniform(1, 3, (1, 6, 4)).astype(np.float32)
    layer = StepAttention()
    variables = jax.jit(layer.init)(jax.random.key(0), x)
    compute_weights = jax.jit(lambda x: layer.apply(variables, x) / x)
    before = compute_weights(x)
    np.testing.assert_allclose(before, np.broadcast_to(before[..., :1], x.shape), rtol=1e-5)
    assert before.mean() == pytest.approx(1, abs=1e-5)
    # Changing the last step changes the query but not the first two keys, so a change in the ratio
    # of their weights is due to the query.
    x[0, -1] *= -5
    after = compute_weights(x)
    assert abs(after[0, 0, 0] / after[0, 1, 0] - before[0, 0, 0] / before[0, 1, 0]) > 0.01
