from itertools import combinations

import jax
import numpy as np
import pytest

import radjax
from radjax import config
from radjax.classification.network import Network
from radjax.data.dataset import Dataset
from radjax.models.architectures.multi_view import Stem
from radjax.training.experiment import build_classifier
from radjax.training.pruning import is_narrower, select_channels


def fit_kernel(x, kernel, kept_channels):
    """Returns the least-squares kernel for `kept_channels`, and its squared error."""
    fitted = np.stack([np.linalg.lstsq(x[:, kept_channels], x @ tap)[0] for tap in kernel])
    return fitted, np.square(x[:, kept_channels] @ fitted - x @ kernel).sum()


@pytest.mark.parametrize("seed", range(3))
def test_select_channels_matches_least_squares(seed):
    rng = np.random.default_rng(seed)
    x, kernel = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)), rng.normal(size=(2, 6, 3))
    best = min(
        combinations(range(6), 5), key=lambda kept_channels: fit_kernel(x, kernel, kept_channels)[1]
    )
    assert tuple(select_channels(x.T @ x, kernel, 5)[0]) == best
    kept_channels, corrected = select_channels(x.T @ x, kernel, 3)
    np.testing.assert_allclose(corrected, fit_kernel(x, kernel, kept_channels)[0], atol=1e-3)


def make_filter_config(tiny_config, *counts):
    layers = ((counts[0], (2, 3), (1, 1), (1, 2)), (counts[1], (3, 2), (2, 2)))
    view = {"frames": 8, "size": 32, "windows": (0.1,), "slopes": ()}
    stems = {"sweeps": {"patches": {"sweeps": (1, 2)}, "layers": layers}}
    stems["unfed"] = {"patches": {"tones": (1, 2)}, "layers": layers}
    changes = {
        "frontend": {"name": "multi_resolution", "without": (), "views": {"sweeps": view}},
        "model": {"name": "multi_view", "stems": stems, "encoders": 0, "width": 8, "hidden": 8},
    }
    settings = config.load(tiny_config, changes)
    return settings, Dataset.from_config(settings)


def test_pruning_preserves_weights_of_remaining_stems_and_positions(tiny_config):
    def make_close_up_config(**position_counts):
        image = {"frames": 4, "size": 8, "windows": (0.5,)}
        close_ups = {
            name: {"span": 16, "places": n, **image} for name, n in position_counts.items()
        }
        stems = {
            name: {"patches": {name: (4, 4)}, "layers": ((2, (1, 1)),)} for name in position_counts
        }
        changes = {
            "frontend": {"name": "zoom", "whole": image, "close_ups": close_ups},
            "model": {"name": "multi_view", "stems": stems, "encoders": 0, "width": 8},
        }
        settings = config.load(tiny_config, changes)
        return settings, Dataset.from_config(settings)

    wide = build_classifier(*make_close_up_config(near=2, far=1))
    narrow = build_classifier(*make_close_up_config(near=1), wide)
    assert set(wide.variables["params"]) - set(narrow.variables["params"]) == {"far"}

    def compute_tokens(model):
        signal = np.cos(np.arange(256.0))[None] + 0.3 * np.cos(2 * np.arange(256.0))
        views = jax.jit(model.network.compute_features)(signal, np.array([256]))
        stem = Stem(**model.network.settings["model"]["stems"]["near"], width=8, dtype=np.float32)
        return jax.jit(stem.apply)({"params": model.variables["params"]["near"]}, views)

    np.testing.assert_allclose(compute_tokens(narrow), compute_tokens(wide)[:, :2], atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"frontend.close_ups.near.places": 4},
        {"frontend.close_ups.near.span": 128},
        {"frontend.close_ups.near.places": 0},
        {"model.encoders": 2},
    ],
)
def test_is_narrower_rejects_incompatible_settings(change):
    pretrained, settings = radjax.load("radar").network, config.load("radar_short")
    networks = [
        Network(each.frontend.to_dict(), each.model.to_dict(), pretrained.task)
        for each in (settings, config.load("radar_short", change))
    ]
    assert [is_narrower(each, pretrained) for each in networks] == [True, False]


def test_pruning_duplicate_filters_preserves_logits(tiny_config):
    wide = build_classifier(*make_filter_config(tiny_config, 6, 5))
    for name in ("Convolution_0", "Convolution_1"):
        layer = wide.variables["params"]["sweeps"][name]
        layer["kernel"] = layer["kernel"][..., [0, 1, 0, 2, 3, 1][: len(layer["bias"])]]
    settings, dataset = make_filter_config(tiny_config, 4, 4)
    narrow = build_classifier(settings, dataset, wide)

    assert narrow.variables["params"]["sweeps"]["Convolution_1"]["kernel"].shape == (2, 3 * 4, 4)
    batch = next(radjax.dataset(tiny_config).batches(4))
    logits = [model.logits(batch.signal, batch.length) for model in (narrow, wide)]
    np.testing.assert_allclose(*logits, atol=2e-3)
    with pytest.raises(radjax.InputError, match="another architecture"):
        build_classifier(*make_filter_config(tiny_config, 6, 4), narrow)
    with pytest.raises(radjax.InputError, match="needs a filter"):
        build_classifier(*make_filter_config(tiny_config, 0, 4), narrow)
