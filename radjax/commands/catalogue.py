"""Lists the shipped configs, sweeps and models, and the registered components."""

from radjax import config, labels, registry
from radjax.classification import model_storage


def catalogue() -> dict[str, dict[str, str]]:
    """Returns `{category: {name: description}}` for configs, models, waveforms and so on."""
    models = {}
    for name in model_storage.list_shipped_models():
        model = model_storage.read_migrated_description(model_storage.find_model_directory(name))
        limits = model["limits"]
        sample_type = {"real": "real", "iq": "IQ", "any": "real or IQ"}[limits["samples"]]
        min_length, max_length = limits["min_length"], limits["max_length"]
        input_description = f"pulses of {min_length:,} to {max_length:,} samples"
        if limits.get("pools"):
            input_description = f"frames of {max_length:,} samples, or longer bursts"
        elif limits.get("excerpts"):
            pulse_models = limits["pulse_model"]
            if short_pulse_model := limits.get("short_pulse_model"):
                pulse_models += f" or {short_pulse_model}"
            input_description = (
                f"signals of {min_length:,} samples or more; {pulse_models} names pulses"
            )
        models[name] = f"{len(model['task']['classes'])} classes; {sample_type} {input_description}"
    models[model_storage.SHIPPED_DETECTOR] = "finds signals on busy bands, as classify --detector"
    classes = labels.list_mixtures(labels.PAPER_WAVEFORMS)
    sweeps = {name: config.sweeps(name) for name in config.list_shipped_configs()}
    return {
        "configs": config.list_shipped_configs(),
        "sweeps": {name: ", ".join(names) for name, names in sweeps.items() if names},
        "shipped models": models,
        "waveforms": dict.fromkeys(registry.waveforms.names(), ""),
        "modulations": dict.fromkeys(registry.modulations.names(), ""),
        "transmissions": dict.fromkeys(registry.transmissions.names(), ""),
        "front ends": dict.fromkeys(registry.frontends.names(), ""),
        "architectures": dict.fromkeys(registry.models.names(), ""),
        "channel effects": dict.fromkeys(registry.effects.names(), ""),
        "losses": dict.fromkeys(registry.losses.names(), ""),
        "optimizers": dict.fromkeys(registry.optimizers.names(), ""),
        "data sets": dict.fromkeys(registry.datasets.names(), ""),
        "classes of the radar paper": {str(labels.get_paper_id(name)): name for name in classes},
    }
