"""The `auto` model, fine-tuned on your own labelled file of radio signals and its classes.

    radjax train --config=own_radio --config.data.path=bursts.npz --workdir=runs/mine

The rows may have any length, carrier and symbol rate.
"""

from ml_collections import ConfigDict

from radjax.config import load
from radjax.dsp.excerpt import EXCERPT_LENGTH


def get_config() -> ConfigDict:
    auto_config, config = load("auto").to_dict(), load("own_data").to_dict()
    config |= {section: auto_config[section] for section in ("frontend", "model", "task")}
    config["data"] |= {"max_length": EXCERPT_LENGTH, "excerpts": True}
    config["train"]["start_from"] = "auto"
    return ConfigDict(config)
