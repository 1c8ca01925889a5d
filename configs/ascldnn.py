"""The RadioML paper: ASCLDNN on your RadioML file or, without one, on simulated frames.

radjax train --config=ascldnn --config.data.path=RML2016.10a_dict.pkl --workdir=runs/ascldnn

It has not been evaluated on that file. Expect a test accuracy of 0.61 on our subset of RadioML
2016.04C, after 3 epochs.
"""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import product

from ml_collections import ConfigDict

from radjax.config import load, merge_settings
from radjax.signals.channel import EFFECTS

DIGITAL_MODULATIONS = ("BPSK", "QPSK", "8PSK", "PAM4", "QAM16", "QAM64", "CPFSK", "GFSK")
RADIOML_CLASSES = tuple(sorted((*DIGITAL_MODULATIONS, "AM-DSB", "AM-SSB", "WBFM")))


def get_config() -> ConfigDict:
    config = load("cnn_transformer")
    channel = {name: asdict(effect(share=0.0)) for name, effect in EFFECTS.items()}
    config.data = {
        "name": "radio_frames",
        "seed": 0,
        # These settings apply to frames that are read from a file.
        "path": "",
        "validation_share": 0.07,  # This is a tenth of the paper's 70 % training split.
        "test_share": 0.3,
        # The paper splits by "rows", which leaks test data when frames overlap.
        "split_by": "samples",
        "augment": channel,
        # True rotates training frames by random phases. A file's frames are rotated only if their
        # phases are already random, since otherwise the phase may indicate the class.
        "any_phase": False,
        # Without a path, these settings simulate frames with the size and method of RadioML
        # 2016.10a.
        "modulations": RADIOML_CLASSES,
        "snr_db": tuple(range(-20, 20, 2)),
        # The example counts are per class and per SNR.
        "examples": {"train": 630, "validation": 70, "test": 300},
        "endless": False,
        "length": 128,
        "samples_per_symbol": (7.998, 8.002),  # The range models the symbol clock error.
        "settings": {},
        "channel": merge_settings(
            channel,
            {
                # Up to two echoes within two samples, which can be stronger than the direct path.
                "multipath": {"share": 1.0, "loss_db": (-2.0, 14.0), "delay": 0.0125},
                "frequency_offset": {"share": 1.0, "most": 0.0025},  # 500 Hz
            },
        ),
    }
    config.frontend = {"name": "iq", "size": None}  # None uses the data's frame length.
    config.model = {
        "name": "cldnn",
        "attention": True,
        "sums": 16,  # This value scores best in `sweep_readings`.
        "shortcuts": True,
        "filters": 200,
        "width": 8,
        "convolutions": 4,
        "lstms": 1,
        "dropout": 0.5,
    }
    config.task.coding = "softmax"
    config.train.steps = None
    config.train.epochs = 100
    config.train.patience = 5
    config.train.checkpoint_every = None  # None saves a checkpoint after each epoch.
    config.train.batch_size = 128
    config.train.schedule = ((0, 1), (1, 1))
    config.train.log_every = 50
    return config


def sweep_baselines() -> Iterator[dict]:
    """Yields the models of Table 3 and Figure 9, and then the field's standard baselines."""
    yield from sweep_attention()
    yield {"name": "CLDNN", "model.attention": False, "model.shortcuts": False}
    yield {"name": "DNN", "model": {"name": "dnn"}}
    yield {"name": "CNN-LSTM", "model": {"name": "cnn_lstm"}}
    # These two networks are large and have no normalisation, so they need a lower learning rate.
    yield {"name": "AlexNet", "model": {"name": "alexnet"}, "train.learning_rate": 3e-4}
    yield {"name": "GoogLeNet", "model": {"name": "googlenet"}, "train.learning_rate": 3e-4}
    yield {"name": "MCLDNN", "model": {"name": "mcldnn"}}
    yield {"name": "ResNet", "model": {"name": "resnet"}}
    yield {"name": "LSTM2", "model": {"name": "lstm2"}}
    yield {"name": "PET-CGDNN", "model": {"name": "pet_cgdnn"}}
    yield {"name": "MCformer", "model": {"name": "mcformer"}}


def sweep_attention() -> Iterator[dict]:
    """Yields the models of Table 1, with and without attention."""
    yield {"name": "ASCLDNN"}
    yield {"name": "SCLDNN", "model.attention": False}


def sweep_readings() -> Iterator[dict]:
    """Yields each interpretation of the sum in equation 3, and a baseline without attention."""
    yield {"name": "No attention", "model.attention": False}
    yield {"name": "Weights without a sum", "model.sums": 0}
    yield {"name": "Sums over 16 groups", "model.sums": 16}
    yield {"name": "8 learned queries", "model.sums": 8, "model.over": "queries"}
    yield {"name": "The whole sum", "model.sums": 1}


def sweep_kernels() -> Iterator[dict]:
    """Yields the kernel widths and filter counts of Figures 4 to 6."""
    for width, filters in product((6, 7, 8), (50, 100, 200, 500, 1000)):
        name = f"Width {width}, filters {filters}"
        yield {"name": name, "model.width": width, "model.filters": filters}


def sweep_conv_layers() -> Iterator[dict]:
    """Yields the convolutional layer counts of Figure 7."""
    for layer_count in range(1, 6):
        yield {"name": f"Convolutions {layer_count}", "model.convolutions": layer_count}


def sweep_lstm_layers() -> Iterator[dict]:
    """Yields the LSTM layer counts of Table 2 and Figure 8."""
    for layer_count in range(1, 4):
        yield {"name": f"LSTM layers {layer_count}", "model.lstms": layer_count}
