"""Reads the RadioML and RadChar formats as the arrays of a labelled file."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radjax.data import array_pickle
from radjax.errors import require, translate_read_errors

# The class of each column of `Y`. The data set's `classes.txt` lists them in a different order.
RADIOML_2018_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK"),
    *("16APSK", "32APSK", "64APSK", "128APSK", "16QAM", "32QAM", "64QAM", "128QAM", "256QAM"),
    *("AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC", "FM", "GMSK", "OQPSK"),
)
RADCHAR_CLASSES = ("PULSE_TRAIN", "BARKER", "POLYPHASE_BARKER", "FRANK", "LFM")
# The limit in characters, which bounds memory because the name is repeated for every frame.
_MAX_CLASS_NAME_LENGTH = 64
# The number of rows of `Y` that are read at once. The whole array takes half a gigabyte.
_BLOCK_ROWS = 2**16


def read_radioml_pickle(path: Path) -> dict[str, Any]:
    """Returns `signal`, `label` and `snr_db` from RadioML 2016.04C, 2016.10a, 2016.10b or RML22.

    The file is a pickle of `{(class, snr): [frames, 2, samples]}`.
    """
    with translate_read_errors(path, "a RadioML pickle", (pickle.UnpicklingError,)):
        items = array_pickle.load_arrays(path)
    require(
        items and all(_is_radioml_key(key) and frames.ndim >= 2 for key, frames in items),
        f"{path} is not in RadioML's format; save a dict from (class, SNR) to arrays of frames",
    )
    require(
        len({(frames.shape[1:], frames.dtype) for _, frames in items}) == 1
        and items[0][1][:1].size,
        f"{path} holds frames of several shapes or types, or none; use one shape and one dtype",
    )
    # Sort the keys, so that the rows and splits do not depend on the order in the file.
    entries = sorted(
        ((decode_label(name), snr, frames) for (name, snr), frames in items),
        key=lambda entry: entry[:2],
    )
    names, snr_db, blocks = zip(*entries, strict=True)
    counts = [len(block) for block in blocks]
    return {
        "signal": np.concatenate(blocks),
        "label": np.repeat(names, counts),
        "snr_db": np.repeat(snr_db, counts),
    }


def read_radioml_2018(path: Path, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `signal`, `label` and `snr_db` from the `arrays` of RadioML 2018.01A.

    The file has frames in `X`, one-hot classes in `Y` and SNRs in `Z`.
    """
    one_hot, label = arrays["Y"], []
    message = f"{path}: `Y` is not one-hot over the 24 classes of RadioML 2018.01A; "
    message += "save the frames as `signal` and their classes' names as `label`"
    is_table = one_hot.shape[1:] == (len(RADIOML_2018_CLASSES),) and one_hot.dtype.kind in "biuf"
    require(is_table and one_hot.shape[0], message)
    for start in range(0, one_hot.shape[0], _BLOCK_ROWS):
        is_set = one_hot[start : start + _BLOCK_ROWS] != 0
        require(np.all(is_set.sum(1) == 1), message)
        label.append(is_set.argmax(1))
    names = np.array(RADIOML_2018_CLASSES)[np.concatenate(label)]
    return {"signal": arrays["X"], "label": names, "snr_db": arrays["Z"]}


def read_radchar(path: Path, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `signal`, `label` and `snr_db` from the `arrays` of RadChar.

    The file has complex frames in `iq`, and a record for each frame in `labels`.
    """
    records = np.ravel(arrays["labels"][()])
    require(
        {"signal_type", "signal_to_noise_ratio"} <= set(records.dtype.names or ())
        and np.isin(records["signal_type"], range(len(RADCHAR_CLASSES))).all(),
        f"{path}: `labels` must hold RadChar's `signal_to_noise_ratio` and a `signal_type` from "
        "0 to 4; save other data as `signal` and `label`",
    )
    names = np.array(RADCHAR_CLASSES)[records["signal_type"].astype(int)]
    return {"signal": arrays["iq"], "label": names, "snr_db": records["signal_to_noise_ratio"]}


def _is_radioml_key(key: Any) -> bool:
    match key:
        case (str(name) | bytes(name), int() | float()):
            return len(name) <= _MAX_CLASS_NAME_LENGTH
    return False


def decode_label(label: object) -> str:
    """Returns `label` as a string, whether it was stored as text, UTF-8 bytes or a number."""
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
