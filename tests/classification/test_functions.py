"""Tests the methods of a classifier that are pure functions of the samples."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

import radjax
from radjax import InputError, registry

LENGTH = np.array([200, 256, 231])
PULSES = np.float32(np.cos(np.arange(256) * [[0.7], [1.1], [0.4]] + np.arange(256) ** 2 / 900))


@pytest.fixture(scope="module")
def model(tiny_run):
    return radjax.load(tiny_run)


def test_logits_match_scores_under_vmap_and_ignore_padding(model):
    scores = model.scores([pulse[:n] for pulse, n in zip(PULSES, LENGTH, strict=True)])
    logits = jax.jit(jax.vmap(model.logits))(7 * PULSES, LENGTH)
    assert softmax(logits, 1) == pytest.approx(scores / scores.sum(1, keepdims=True), abs=1e-4)
    assert model.logits(PULSES[0, :200]) == pytest.approx(np.array(logits[0]), abs=1e-3)
    with pytest.raises(InputError, match="the network takes 256"):
        model.logits(np.ones(257))
    with pytest.raises(InputError, match="has iq samples"):
        model.logits(PULSES + 0j)


def test_logits_reject_rows_below_min_length(model):
    with pytest.raises(radjax.InputError, match=f"needs {model.min_length} or more"):
        model.logits(np.ones((model.min_length, 2), np.float32))


def test_logits_grad_and_jvp_match_finite_difference(model):
    @jax.jit
    def compute_margin(x):
        return jnp.diff(model.logits(x, LENGTH)[:, :2]).sum()

    rng = np.random.default_rng(0)
    x, direction = PULSES + rng.standard_normal((2, *PULSES.shape), np.float32) / 3
    gradient, slope = jax.grad(compute_margin)(x), jax.jvp(compute_margin, (x,), (direction,))[1]
    assert np.vdot(gradient, direction) == pytest.approx(float(slope), rel=1e-3)
    step = 1e-3 * gradient / np.linalg.norm(gradient)
    difference = float(compute_margin(x + step) - compute_margin(x - step)) / 2
    assert difference == pytest.approx(np.vdot(gradient, step), rel=0.05)
    assert not gradient[0, 200:].any()


def test_embed_returns_input_of_head(model):
    head, embedding = model.variables["params"]["head"], model.embed(PULSES)
    logits = np.array(model.outputs(PULSES)["logits"])
    assert embedding @ head["kernel"] + head["bias"] == pytest.approx(logits, abs=1e-3)


def test_attention_returns_weights_by_layer(model):
    [(layer, weights)] = model.attention(PULSES, LENGTH).items()
    assert (layer, weights.shape) == ("Encoder_0/qkv", (3, 2, 1, 17))  # the class token's row
    assert weights.sum(-1) == pytest.approx(1, abs=1e-5)


VIEW = {"frames": 4, "size": 16, "windows": (0.5,), "slopes": (0.2,)}
SETTINGS = {
    "multi_resolution": {"views": {"view": VIEW}},
    "zoom": {"whole": VIEW, "close_ups": {"near": VIEW | {"span": 96, "places": 3}}},
}


# Only a classifier exposes derivatives with respect to its samples, so a detector's front end is
# exempt.
DETECTOR_FRONTENDS = {"spectrogram_pyramid"}


@pytest.mark.parametrize(
    "name", sorted({*registry.frontends.names()} - {"spwvd", "excerpt"} - DETECTOR_FRONTENDS)
)
def test_frontend_has_finite_derivatives_at_exact_zeros(name):
    """`choi_williams` covers the code of `spwvd`, and `logits` does not support `excerpt`."""
    size = {} if name == "zoom" else {"size": 64}
    frontend = registry.frontends.build(name, **size, **SETTINGS.get(name, {}))
    # A constant real pulse and an impulse produce bins and frames that are exactly zero.
    signal = np.complex64([np.ones(64), (np.arange(64) == 0) * 1j, PULSES[0, :64]])

    def sum_features(x):
        return sum(leaf.sum() for leaf in jax.tree.leaves(frontend(x, jnp.array([64, 40, 64]))))

    @jax.jit
    def compute_derivatives(x):
        _, linear = jax.linearize(sum_features, x)
        return linear(x[::-1]), *jax.linear_transpose(linear, x)(1.0)

    slope, gradient = compute_derivatives(signal)
    assert np.isfinite(slope)
    assert np.isfinite(gradient).all()
    assert gradient.any()
