"""Draws accuracy against SNR for finished runs, as in docs/results.md.

python -m benchmarks.plot docs/accuracy.png dual_component=runs/dual quick=runs/quick
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure


def main(output_path: str, *runs: str) -> None:
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, _, run_directory in (run.partition("=") for run in runs):
        by_snr = json.loads(Path(run_directory, "result.json").read_text())["test"]["by_snr"]
        axes.plot([*map(float, by_snr)], [*by_snr.values()], marker="o", label=name)
    axes.set(xlabel="SNR (dB)", ylabel="Test accuracy")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(output_path, dpi=120)


if __name__ == "__main__":
    main(*sys.argv[1:])
