"""Writes a config's examples to a labelled file, or plots them."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from radjax import config as configs
from radjax.data.dataset import Dataset, validate_split_and_count
from radjax.data.write_split import write_split
from radjax.errors import require
from radjax.evaluation.gallery import draw_gallery
from radjax.output import files


def generate(
    config: configs.Source,
    output: str | Path | None = None,
    *,
    split: str = "test",
    count: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    plot: str | Path | None = None,
) -> int:
    """Writes a split to a labelled file, and returns the number of examples written.

    Args:
      config: the config whose `data` section describes the examples.
      output: the labelled file to write. If it is None, only `plot` is written and the result is 0.
      split: `train`, `validation` or `test`.
      count: the maximum number of examples, which are spread evenly over classes and SNRs.
      overrides: changes to the config, by dotted key.
      plot: an image file for a gallery with one example of each class.
    """
    require(output or plot, "there is nothing to write; give --output=FILE, --plot=FILE or both")
    validate_split_and_count(split, count)
    require(
        count is None or output,
        f"--count needs --output, got --count={count} with only --plot, "
        "which draws one example per class",
    )
    if plot:
        files.check_plot_path(Path(plot))
    dataset = Dataset.from_config(configs.load(config, overrides))
    # The plot is kept only if the labelled file is written successfully.
    with ExitStack() as stack:
        if plot:
            temporary_path = stack.enter_context(files.write_atomically(Path(plot)))
            is_radio_data = dataset.limits.pools and dataset.limits.samples == "iq"
            draw_gallery(
                dataset.splits[split], dataset.classes, show_constellations=is_radio_data
            ).savefig(temporary_path)
        return write_split(dataset, split, Path(output), count) if output else 0
