import math

import pytest

from radjax import InputError, config, registry


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("train.steps", "1_000", 1000),
        ("train.learning_rate", "1", 1.0),
        ("train.minutes", "0.5", 0.5),
        ("data.endless", "true", True),
        ("data.snr_db", "[0, 2.5]", (0, 2.5)),
        ("data.snr_db", "-14", (-14,)),
        ("data.snr_db", "10,inf", (10, math.inf)),
        ("data.waveforms", "SCF,LFM", ("SCF", "LFM")),
        ("data.channel.multipath.share", "0.5", 0.5),
    ],
)
def test_load_parses_text_overrides(key, text, expected):
    assert (
        dict(config.flatten_settings(config.load("cnn_transformer", {key: text})))[key] == expected
    )


def test_factory_default_argument_is_listed_and_overridable(isolated_registries):
    registry.losses.register("focal")(lambda weight, gamma=2.0: None)
    settings = config.load("quick", {"loss.name": "focal", "loss.weight": "3"})
    assert config.add_default_arguments(settings)["loss"] == {
        "name": "focal",
        "weight": 3,
        "gamma": 2.0,
    }
    assert config.load(settings, {"loss.gamma": "1"}).loss.gamma == 1.0
    with pytest.raises(InputError, match=r"the nearest is 'loss\.gamma'"):
        config.load(settings, {"loss.gama": "1"})
    with pytest.raises(InputError, match=r"no key 'optimizer\.learning_rate'"):
        config.load(settings, {"optimizer.learning_rate": "1"})


def test_load_does_not_modify_source_config():
    original = config.load("quick")
    assert config.load(original, {"train.steps": 7}).train.steps == 7 != original.train.steps


@pytest.mark.parametrize("name", config.list_shipped_configs())
def test_every_config_has_the_common_keys(name):
    common = {"seed", "train.steps", "train.batch_size", "train.checkpoint_every", "eval.examples"}
    assert common <= dict(config.flatten_settings(config.load(name))).keys()
    config.require_known_keys(config.load(name))


def test_load_supplies_omitted_later_keys():
    legacy = config.load("quick")
    del legacy["loss"], legacy.train["keep"], legacy.train["epochs"]
    del legacy.train["patience"], legacy.train["effort"]
    assert config.load(legacy).to_dict() == config.load("quick").to_dict()


@pytest.mark.parametrize("path", ["", "frames.npz"])
def test_shipped_config_has_common_keys(path):
    settings = config.load("ascldnn", {"data.path": path}).to_dict()
    stored = config.load("ascldnn", {"data.path": path}).to_dict()
    del stored["loss"], stored["train"]["keep"], stored["data"]["split_by"], stored["model"]["sums"]
    stored = config.migrate_config(stored, has_legacy_split=True)
    assert stored["data"].get("split_by") == ("rows" if path else None)
    assert config.migrate_config(settings, resumed_config=stored) == stored
    settings["model"]["sums"] = 8
    assert config.migrate_config(settings, resumed_config=stored) != stored


def test_load_names_file_without_get_config(tmp_path):
    (tmp_path / "custom.py").write_text("x = 1")
    with pytest.raises(InputError, match=r"custom\.py returns no config"):
        config.load(tmp_path / "custom.py")
