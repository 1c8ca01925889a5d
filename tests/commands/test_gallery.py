import numpy as np
import pytest

import radjax
from radjax import config, registry
from radjax.cli.main import main
from radjax.evaluation import gallery as gallery_module
from radjax.evaluation.gallery import draw_gallery

# The normalised frequencies of real and IQ tones, under names that mathtext would reject or alter.
TONES = {r"$\nonsense$": 0.1, "$a_b$ <i>": -0.3, "x" * 60 + "7": 0.4}


@pytest.fixture(scope="module")
def overrides(tmp_path_factory):
    frequency = np.repeat(list(TONES.values()), 20)[:, None]
    signal = np.exp(2j * np.pi * frequency * np.arange(128))
    # Without noise, the rows of a class would be duplicates.
    signal += np.random.default_rng(0).normal(0, 0.05, signal.shape)
    signal[:20] = signal[:20].real
    snr_db = np.tile([0, 10], 30) + np.repeat([0, 0, np.nan], 20)
    path = tmp_path_factory.mktemp("tones") / "tones.npz"
    np.savez(path, signal=signal, label=np.repeat(list(TONES), 20), snr_db=snr_db)
    return {"data.path": path}


def draw_panels(overrides):
    dataset = registry.datasets.build(**config.load("own_data", overrides).data.to_dict())
    return draw_gallery(dataset.splits["test"], dataset.classes).axes


def test_gallery_draws_each_class_at_its_frequency_and_highest_snr(overrides):
    actual = {}
    for axes in draw_panels(overrides):
        name, subtitle = (text.get_text() for text in axes.texts)
        [image], [spectrum] = axes.images, axes.collections
        ridge = np.interp(
            image.get_array()[:, 112].argmax() + 0.5, (0, 224), image.get_extent()[2:]
        )
        outline = spectrum.get_paths()[0].vertices
        assert outline[outline[:, 0].argmax(), 1] == pytest.approx(ridge, abs=0.004)
        actual[name] = round(ridge, 2), axes.get_ylim(), subtitle
    assert actual == {
        r"$\nonsense$": (0.1, (0, 0.5), "128 samples, 10 dB"),
        "$a_b$ <i>": (-0.3, (-0.5, 0.5), "128 samples, 10 dB"),
        "x" * 14 + "…" + "x" * 14 + "7": (0.4, (-0.5, 0.5), "128 samples"),
    }


def test_gallery_truncates_to_max_classes(overrides, monkeypatch):
    monkeypatch.setattr(gallery_module, "MAX_CLASSES", 2)
    assert len(draw_panels(overrides)) == 2


def test_generate_writes_plot_without_labelled_file(overrides, tmp_path, capsys):
    plot, path = tmp_path / "classes.svg", overrides["data.path"]
    assert not main(
        ["generate", "--config=own_data", f"--config.data.path={path}", f"--plot={plot}"]
    )
    assert capsys.readouterr().out == f"drew the classes in {plot}\n"
    assert "$a_b$ &lt;i&gt;" in plot.read_text()
    assert list(tmp_path.iterdir()) == [plot]


def test_generate_writes_both_outputs_or_neither(overrides, tmp_path):
    plot = tmp_path / "classes.png"
    with pytest.raises(radjax.InputError, match="end its name"):
        radjax.generate("own_data", tmp_path / "pulses.txt", plot=plot, overrides=overrides)
    assert not list(tmp_path.iterdir())
    count = radjax.generate("own_data", tmp_path / "pulses.npz", plot=plot, overrides=overrides)
    assert len(np.load(tmp_path / "pulses.npz")["label"]) == count
    assert plot.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(radjax.InputError, match="already exists"):
        radjax.generate("own_data", tmp_path / "more.npz", plot=plot, overrides=overrides)
    assert not (tmp_path / "more.npz").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to write"),
        ({"plot": "classes.gif"}, "--plot must end in"),
        ({"plot": "classes.png", "count": 5}, "--count needs --output"),
    ],
)
def test_generate_rejects_invalid_options(options, message):
    with pytest.raises(radjax.InputError, match=message):
        radjax.generate("quick", **options)
