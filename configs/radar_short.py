"""`radar` for pulses of up to 1,024 samples, with 0.38 of its operations.

    radjax train --config=radar_short --workdir=runs/short

`auto` routes such pulses to it. It is pruned and distilled from `radar`, in 90 minutes on one core.
"""

from ml_collections import ConfigDict

from radjax.config import load

MAX_LENGTH = 1024
FILTER_COUNTS = {"whole": (16, 32, 48, 80), "near": (24, 56, 96, 128), "middle": (16, 32, 56, 80)}


def get_config() -> ConfigDict:
    config = load("radar")
    config.data.length = (32, MAX_LENGTH)
    config.data.shortens = False
    training = config.data.training
    training.snr_db = tuple(snr for snr in training.snr_db if snr >= -4)
    training.length_exponent = 0.7  # Pairs, which are most of the classes, start at 200 samples.
    del training.shortest_weak

    frontend, stems = config.frontend, config.model.stems
    frontend.widths = (MAX_LENGTH,)
    frontend.close_ups.near.places, frontend.close_ups.middle.places = 2, 1
    # The "far" view is wider than the whole band of a short pulse.
    del frontend.close_ups.far, stems.far
    for view, counts in FILTER_COUNTS.items():
        layers = zip(counts, stems[view].layers, strict=True)
        stems[view].layers = tuple((count, *layer[1:]) for count, layer in layers)

    config.loss = {"name": "distillation", "teacher": "radar"}
    config.train.start_from = "radar"
    config.train.steps = 5000
    config.train.batch_size = 64
    config.train.learning_rate = 6e-4
    config.train.checkpoint_every = 1000
    return config
