"""A replication of the radar paper: its data, its CNN&Transformer and its 60 epochs.

    radjax train --config=cnn_transformer --workdir=runs/cnn_transformer

Expect a test accuracy of 0.87, whereas the paper reports 0.9098 on pulses from its own generator.
With `--config.data.snr_of=stronger`, which defines a pair's SNR by its stronger component, expect
0.93. Every other config derives from this one.
"""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import product

from ml_collections import ConfigDict

from radjax.labels import PAPER_WAVEFORMS
from radjax.signals.channel import EFFECTS

STEPS_PER_EPOCH = 140_800 // 32


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0  # This seeds the initial weights and the order of the examples.
    config.data = {
        "name": "radar_pulses",
        "seed": 0,
        "waveforms": PAPER_WAVEFORMS,
        "pairs": True,
        "snr_db": (-14, -12, -10, -8, -6, -4, -2, 0),
        # The example counts are per class and per SNR.
        "examples": {"train": 400, "validation": 100, "test": 200},
        "endless": False,
        "length": (5000, 30000),
        "power_ratio": (1 / 3, 1.0),
        "iq_share": 0.0,
        "timing_error": 0.0,
        "rise": 0.0,
        "band": {
            "name": "paper",
            "edges": (0.05, 0.45),
            "bandwidth": (0.005, 0.25),
            "tone_gap": 0.005,
        },
        "settings": {
            "SFM": {"periods": (1.0, 3.0)},
            "BFSK": {"chips": (5, 7, 11, 13)},
            "BPSK": {"chips": (5, 7, 11, 13)},
            "FRANK": {"orders": (6, 7, 8)},
        },
        # Every effect is listed but disabled, so that `--config.data.channel.multipath.share=1` can
        # enable one.
        "channel": {
            name: asdict(effect(share=0.0))
            for name, effect in EFFECTS.items()
            if name != "channel_filter"  # This effect applies only to baseband signals.
        },
    }
    config.frontend = {"name": "spectrum", "size": 32768}
    config.model = {"name": "cnn_transformer", "encoders": 4, "heads": 8}
    config.task = {"coding": "multi_hot"}
    config.loss = {"name": "cross_entropy"}
    config.optimizer = {"name": "adam", "weight_decay": 0.0}
    config.train = {
        "steps": 60 * STEPS_PER_EPOCH,
        "epochs": None,  # The number of passes over the training split, if `steps` is None.
        "minutes": None,  # A wall-clock limit that overrides `steps` and `epochs`.
        "patience": None,  # Training stops after this many validations without a lower loss.
        "batch_size": 32,
        "learning_rate": 1e-3,
        # Each breakpoint is (progress, factor): the rate is divided by 10 for the last 10 epochs.
        "schedule": ((0, 1), (5 / 6, 1), (5 / 6, 0.1), (1, 0.1)),
        "checkpoint_every": STEPS_PER_EPOCH,  # Each checkpoint is validated.
        "log_every": 100,
        # None means 1 on a CPU, and enough steps for 1,024 examples on an accelerator.
        "steps_per_dispatch": None,
        "dtype": "float32",  # With "bfloat16", the weights, phases and FFTs remain float32.
        "start_from": "random",  # The name or path of a trained model fine-tunes that model.
        # "best" keeps the checkpoint with the best validation accuracy, and "last" the final one.
        "keep": "best",
        "frozen_layers": (),  # Patterns of the layers that are not trained, or "all_but_head".
        "unlabelled_ratio": 1,  # Unlabelled examples per labelled one, for a loss that takes them.
    }
    config.eval = {"examples": None}  # The maximum number of validation and test examples.
    return config


def sweep_baselines() -> Iterator[dict]:
    """Yields the models of Table 5, and the plain transformer of the appendix."""
    yield {"name": "CNN&Transformer"}
    # CNN-Normal's dense layer has 8,192 inputs. At the default learning rate, its accuracy is slow
    # to rise above chance level.
    yield {"name": "CNN-Normal", "model": {"name": "cnn_normal"}, "train.learning_rate": 2e-4}
    yield {"name": "1-D SKCNN", "model": {"name": "skcnn"}}
    yield {"name": "ViT", "model": {"name": "vit"}}
    image_frontends = {"CNN-STFT": "stft", "CNN-CWD": "choi_williams", "CNN-SPWVD": "spwvd"}
    for name, frontend in image_frontends.items():
        yield {"name": name, "frontend": {"name": frontend}, "model": {"name": "efficientnet"}}


def sweep_readings() -> Iterator[dict]:
    """Yields one alternative interpretation of the paper at a time, trained for two epochs.

    An interpretation of the data also changes the test pulses, as it would have in the paper.
    """
    interpretations: dict[str, dict] = {
        "Our reading": {},
        "SNR of the stronger component": {"data.snr_of": "stronger"},
        "A sweep's edges first": {"data.band.name": "edges_first"},
        "SFM of whole periods": {"data.settings.SFM.whole": True},
        "SFM of 1 to 1.5 periods": {"data.settings.SFM.periods": (1.0, 1.5)},
        "Keras's initialisers": {"model.initialiser": "glorot"},
        "Keras's momentum": {"model.momentum": 0.99},
        "GELU in the MLP": {"model.activation": "gelu"},
    }
    for name, overrides in interpretations.items():
        yield {
            "name": name,
            "train.steps": 2 * STEPS_PER_EPOCH,
            "eval.examples": 14_080,
        } | overrides


def sweep_encoders_heads() -> Iterator[dict]:
    """Yields the encoder and head counts of Table 9."""
    for encoders, heads in product((1, 2, 4, 8, 12), (1, 2, 4, 8, 16)):
        name = f"Encoders {encoders}, heads {heads}"
        yield {"name": name, "model.encoders": encoders, "model.heads": heads}


def sweep_batch_size() -> Iterator[dict]:
    """Yields the batch sizes of Appendix A.2."""
    for batch_size in (16, 32, 64, 128, 256):
        yield {
            "name": f"Batch {batch_size}",
            "train.batch_size": batch_size,
            "train.steps": None,
            "train.epochs": 60,
            "train.checkpoint_every": STEPS_PER_EPOCH * 32 // batch_size,
        }
