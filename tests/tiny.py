from radjax.config import load


def get_config():
    config = load("cnn_transformer")
    config.data.waveforms = ("SCF", "LFM")
    config.data.length = (200, 256)
    config.data.snr_db = (10, 20)
    config.data.band.bandwidth = (0.1, 0.2)
    config.data.examples = {"train": 100, "validation": 8, "test": 8}
    config.frontend.size = 256
    config.model = {"name": "cnn_transformer", "encoders": 1, "heads": 2, "filters": (8, 16)}
    config.model.hidden = 32
    config.train.steps = 300
    config.train.learning_rate = 5e-3
    config.train.checkpoint_every = 50
    config.train.log_every = 25
    config.train.steps_per_dispatch = 5
    return config
