"""Measures how the `auto` recipe classifies a family that is absent from its training data.

    python -m benchmarks.left_out OFDM CSS FM --workdir=runs/left_out

For each family, a model is trained briefly from random weights without that family. It then
classifies independently generated bursts at in-band SNRs of 10 to 30 dB. The other families are
also scored, because a model whose confidence is always low would make no confident errors.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from radjax.cli import runtime

runtime.configure()

import numpy as np  # noqa: E402

import radjax  # noqa: E402
from benchmarks import families, scenes  # noqa: E402
from radjax.classification.classifier import Classifier  # noqa: E402
from radjax.classification.families import get_families  # noqa: E402

# The number of bursts of the excluded family, and also of all the other families together.
BURST_COUNT = 200
TRAINING_STEPS = 1200


def train_without_family(family: str, workdir: Path) -> Classifier:
    all_transmissions = radjax.config.load("auto").data.transmissions
    transmissions = tuple(name for name in all_transmissions if get_families([name]) != (family,))
    overrides = {
        "data.transmissions": transmissions,
        "train.steps": TRAINING_STEPS,
        "train.checkpoint_every": TRAINING_STEPS,
    }
    return radjax.load(radjax.train("auto", workdir, overrides | {"eval.examples": 1024}).model)


def generate_trials(model: Classifier, family: str) -> Iterator[families.Trial]:
    rng = np.random.default_rng(0)
    other_kinds = [kind for kind in scenes.RADIO_MODULATIONS if kind != family]
    for kind in [family] * BURST_COUNT + list(rng.choice(other_kinds, BURST_COUNT)):
        length = int(scenes.draw_log_uniform(rng, 16_000, 64_000))
        span = scenes.draw_log_uniform(rng, 800 / length, 0.12)
        x = scenes.generate_radio_burst(rng, kind, length, span) * scenes.cis(
            rng.uniform(-0.4, 0.4) * np.arange(length)
        )
        x = np.pad(x * np.sqrt(10 ** rng.uniform(1, 3) * span / np.mean(abs(x) ** 2)), 12_000)
        results = radjax.classify(x + scenes.generate_complex_noise(rng, len(x)), model=model)
        [truth] = get_families([kind.replace("2PSK", "BPSK")])
        group = "left out" if kind == family else "trained on"
        yield families.Trial(group, "", truth, *families.select_dominant_family(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", choices=("OFDM", "CSS", "FM"))
    parser.add_argument("--workdir", type=Path, required=True)
    flags = parser.parse_args()
    for family in flags.families:
        model = train_without_family(family, flags.workdir / family)
        print(f"without {family}", flush=True)
        families.print_report(list(generate_trials(model, family)))


if __name__ == "__main__":
    main()
