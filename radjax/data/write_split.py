"""Writes a split to a labelled file."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from radjax.data import labelled_file
from radjax.data.dataset import Dataset
from radjax.data.examples import IndexedSplit
from radjax.errors import require
from radjax.output.progress import create_progress_bar


def write_split(dataset: Dataset, split: str, output: Path, count: int | None) -> int:
    """Writes examples of `split` to the file `output`, and returns their number.

    Args:
      count: the number of examples, balanced over classes and SNRs. None writes the whole split.
    """
    examples = dataset.splits[split]
    # A simulator can generate any number of examples, whereas a file is limited to its rows.
    count = min(count or len(examples), len(examples) if dataset.fingerprint else 2**32)
    signal = jax.eval_shape(examples.render, examples.fetch(np.arange(1))).signal
    _require_disk_space(output, count * signal.size * signal.dtype.itemsize)
    indices = (
        examples.select_balanced_indices(count) if count <= len(examples) else np.arange(count)
    )

    def generate_blocks() -> Iterator[dict[str, np.ndarray]]:
        with create_progress_bar("generating", total=count, unit="examples") as progress_bar:
            for block in IndexedSplit(dataset, split).iterate_blocks(indices):
                columns = block.columns()
                for key, names in dataset.truth_names.items():
                    columns[key] = np.array(names)[columns[key]]
                yield columns
                progress_bar.update(len(block))

    labelled_file.write_labelled_file(output, count, generate_blocks())
    return count


def _require_disk_space(output: Path, byte_count: int) -> None:
    directory = next(parent for parent in output.resolve().parents if parent.exists())
    # An .npz file is first written as a temporary HDF5 file.
    required_bytes = byte_count * (2 if output.suffix == ".npz" else 1)
    require(
        required_bytes < shutil.disk_usage(directory).free,
        f"{output} needs {math.ceil(required_bytes / 1e9):,} GB of free disk space; lower --count",
    )
