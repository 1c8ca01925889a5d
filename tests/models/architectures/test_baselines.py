"""Tests the parameter counts, interface and layers of the baseline models of both papers."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radjax import devices, registry
from radjax.errors import InputError
from radjax.models.architectures.lstm2 import convert_to_polar
from radjax.models.architectures.resnet import apply_alpha_dropout
from radjax.models.architectures.skcnn import SelectiveKernel
from radjax.models.depthwise import convolve_depthwise, extract_patches
from radjax.models.lstm import LSTM
from radjax.models.pooling import max_pool

FRAME_SHAPE, SPECTRUM_SHAPE, IMAGE_SHAPE = (128, 2), (32768,), (224, 224)
RADIO_MODELS = ("mcldnn", "dnn", "cnn_lstm", "alexnet", "googlenet")
RADIO_MODELS += ("resnet", "lstm2", "pet_cgdnn", "mcformer")


def draw_normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def get_shapes(model, features):
    """Returns the shapes of the logits and the variables, for inputs of shape `features`."""
    init = partial(model.init_with_output, jax.random.key(0), train=False)
    return jax.eval_shape(init, jax.ShapeDtypeStruct((2, *features), jnp.float32))


def draw_like(shapes):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: np.float32(rng.normal(0, 0.1, leaf.shape)), shapes)


def assert_same_output_and_gradients(tuned, reference, *inputs):
    def compute_output_and_gradients(function, *inputs):
        y, vjp_function = jax.vjp(function, *inputs)
        return y, *vjp_function(jnp.asarray(draw_normal(*y.shape)))

    run = jax.jit(compute_output_and_gradients, static_argnums=0)
    for actual, expected in zip(run(tuned, *inputs), run(reference, *inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("name", "features", "outputs", "parameter_count"),
    [
        ("cnn_normal", SPECTRUM_SHAPE, 9, pytest.approx(2.80e6, abs=5e3)),  # Table 8
        ("skcnn", SPECTRUM_SHAPE, 9, pytest.approx(0.71e6, abs=5e3)),
        # CNN&Transformer without its convolutions, plus the patch embedding, the position embedding
        # and a final LayerNorm.
        ("vit", SPECTRUM_SHAPE, 9, 768_217 - 173_008 + 257 * 128 + 129 * 128 + 2 * 128),
        # The original has three input channels instead of one.
        ("efficientnet", IMAGE_SHAPE, 1000, 5_288_548 - 2 * 9 * 32),
        ("mcldnn", FRAME_SHAPE, 11, 405_175),
        ("dnn", FRAME_SHAPE, 11, 257 * 512 + 513 * 256 + 257 * 128 + 129 * 11),
        ("cnn_lstm", FRAME_SHAPE, 11, 166_987),
        ("alexnet", FRAME_SHAPE, 11, 26_377_643),
        ("googlenet", FRAME_SHAPE, 11, 3_432_699),
        # The published counts include cuDNN's redundant second bias of each gate.
        ("lstm2", FRAME_SHAPE, 11, 201_099 - 2 * 4 * 128),
        ("pet_cgdnn", FRAME_SHAPE, 11, 71_871 - 2 * 128),
        ("mcformer", FRAME_SHAPE, 10, 72_810),
        # The 1 x 1 convolutions, 24 convolutions of width 3, and the dense layers of the paper.
        ("resnet", (1024, 2), 24, (3 + 5 * 33 + 24 * 97) * 32 + (513 + 129) * 128 + 129 * 24),
        ("resnet", FRAME_SHAPE, 11, 106_123),
    ],
)
def test_baseline_has_expected_parameter_count_and_float32_results_in_bfloat16(
    name, features, outputs, parameter_count
):
    model = registry.models.build(name, outputs=outputs, dtype="bfloat16")

    def init_for_training(x):
        return model.init_with_output(jax.random.key(0), x, train=True)

    batch = jax.ShapeDtypeStruct((1, 2, *features), jnp.float32)
    logits, variables = jax.eval_shape(jax.vmap(init_for_training, axis_name=devices.AXIS), batch)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameter_count
    assert logits.shape == (1, 2, outputs)
    assert variables["params"]["head"]["bias"].size == outputs
    assert {leaf.dtype.name for leaf in jax.tree.leaves((logits, variables))} == {"float32"}


@pytest.mark.parametrize("samples", [33, 1024])
@pytest.mark.parametrize("name", RADIO_MODELS)
def test_radio_baseline_accepts_other_frame_lengths(name, samples):
    logits, _ = get_shapes(registry.models.build(name, outputs=5), (samples, 2))
    assert logits.shape == (2, 5)


@pytest.mark.parametrize(("name", "bins"), [("skcnn", 2048), ("vit", 1000)])
def test_radar_baseline_rejects_unsupported_bin_count(name, bins):
    with pytest.raises(InputError, match=r"frontend\.size"):
        get_shapes(registry.models.build(name, outputs=9), (bins,))


def test_mcldnn_matches_published_2d_architecture():
    model, frames = registry.models.build("mcldnn", outputs=11), draw_normal(2, 32, 2)
    params = draw_like(get_shapes(model, (32, 2))[1]["params"])

    def apply_convolution(name, x, rows, padding):
        kernel, bias = params[name]["kernel"], params[name]["bias"]
        kernel = kernel.reshape(len(kernel), rows, -1, len(bias)).swapaxes(0, 1)
        layout = ("NHWC", "HWIO", "NHWC")
        return nn.relu(
            jax.lax.conv_general_dilated(x, kernel, (1, 1), padding, None, None, layout) + bias
        )

    def apply_published_model(image):
        causal = ((0, 0), (7, 0))
        i = apply_convolution("i", image[:, :1], 1, causal)
        q = apply_convolution("q", image[:, 1:], 1, causal)
        separate = apply_convolution("apart", jnp.hstack([i, q]), 1, "SAME")
        x = jnp.concatenate([apply_convolution("joint", image, 2, "SAME"), separate], -1)
        x = apply_convolution("merge", x, 2, "VALID")[:, 0]
        for name in ("LSTM_0", "LSTM_1"):
            x = LSTM(128).apply({"params": params[name]}, x)
        x = x[:, -1]
        for name in ("Linear_0", "Linear_1"):
            x = nn.selu(x @ params[name]["kernel"] + params[name]["bias"])
        return x @ params["head"]["kernel"] + params["head"]["bias"]

    logits = jax.jit(partial(model.apply, train=False))({"params": params}, frames)
    np.testing.assert_allclose(
        logits, jax.jit(apply_published_model)(frames.mT[..., None]), atol=1e-3
    )


def test_lstm2_input_is_normalized_amplitude_and_phase():
    iq = draw_normal(2, 16, 2)
    iq[:, -1] = 0
    z = iq[..., 0] + 1j * iq[..., 1]
    expected = np.stack([abs(z) / np.linalg.norm(z, axis=1)[:, None], np.angle(z) / np.pi], -1)
    np.testing.assert_allclose(jax.jit(convert_to_polar)(iq), expected, atol=1e-6)
    assert np.isfinite(jax.jit(jax.grad(lambda x: convert_to_polar(x).sum()))(iq)).all()


def test_pet_cgdnn_removes_the_estimated_phase():
    model, frames = registry.models.build("pet_cgdnn", outputs=3, hidden=8), draw_normal(2, 16, 2)
    params = draw_like(get_shapes(model, (16, 2))[1]["params"])
    apply = jax.jit(partial(model.apply, train=False))

    def compute_logits(phase):
        estimator = {"kernel": np.zeros((32, 1), np.float32), "bias": np.float32([phase])}
        rotated = np.complex64(frames.view(np.complex64) * np.exp(1j * phase)).view(np.float32)
        return apply({"params": params | {"phase": estimator}}, rotated)

    np.testing.assert_allclose(compute_logits(1.0), compute_logits(0.0), atol=1e-5)


def test_alpha_dropout_preserves_mean_and_variance():
    y = np.asarray(apply_alpha_dropout(jax.random.key(0), draw_normal(100_000), 0.3))
    assert (y.mean(), y.var()) == pytest.approx((0, 1), abs=0.02)
    assert np.unique(y, return_counts=True)[1].max() == pytest.approx(30_000, rel=0.03)


@pytest.mark.parametrize(("odds", "wide_weight"), [(1e9, 1), (3, 0.75), (1e-9, 0)])
def test_selective_kernel_weights_branches_by_softmax(odds, wide_weight):
    layer, x = SelectiveKernel(4), draw_normal(2, 20, 3)
    params = draw_like(jax.eval_shape(layer.init, jax.random.key(0), x)["params"])
    params["select"] = {"kernel": np.zeros((2, 2)), "bias": np.log([odds, 1])}
    wide, narrow = (
        np.maximum(nn.Conv(4, (width,)).apply({"params": params[name]}, x), 0)
        for name, width in (("wide", 16), ("narrow", 9))
    )
    expected = wide_weight * wide + (1 - wide_weight) * narrow
    np.testing.assert_allclose(layer.apply({"params": params}, x), expected, atol=1e-5)


@pytest.mark.parametrize(("length", "stride"), [(8, 1), (8, 2), (9, 2), (1, 2)])
def test_max_pool_matches_flax(length, stride):
    reference = partial(nn.max_pool, window_shape=(3,), strides=(stride,), padding="SAME")
    assert_same_output_and_gradients(
        partial(max_pool, width=3, stride=stride), reference, draw_normal(2, length, 4)
    )


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 2)])
def test_convolve_depthwise_matches_flax(size, stride, monkeypatch):
    layer = nn.Conv(4, (size, size), stride, feature_group_count=4, use_bias=False)

    def apply_reference(x, kernel):
        return layer.apply({"params": {"kernel": kernel}}, x)

    inputs = draw_normal(2, 6, 7, 4), draw_normal(size, size, 1, 4)
    assert_same_output_and_gradients(
        partial(convolve_depthwise, stride=stride), apply_reference, *inputs
    )
    monkeypatch.setattr(devices, "is_on_accelerator", lambda: True)
    np.testing.assert_allclose(
        convolve_depthwise(*inputs, stride), apply_reference(*inputs), atol=1e-4
    )


@pytest.mark.parametrize("image_size", [7, 8])
def test_extract_patches_matches_xla(image_size):
    x = np.random.default_rng(0).normal(size=(2, image_size, image_size, 1)).astype(np.float32)
    layout = ("NHWC", "HWIO", "NHWC")
    patches = jax.lax.conv_general_dilated_patches(x, (3, 3), (2, 2), "SAME", None, None, layout)
    np.testing.assert_allclose(extract_patches(x, 3, 2), patches, atol=1e-6)
