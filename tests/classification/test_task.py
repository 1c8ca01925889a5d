import numpy as np
import pytest
import scipy.special
from sklearn.metrics import log_loss

from radjax import InputError, labels
from radjax.classification.task import INVALID, Task

CLASSES = labels.list_mixtures(labels.PAPER_WAVEFORMS)


def test_paper_id_matches_published_class_ids():
    ids = {"SCF": "SID1", "FRANK": "SID8", "SCF+SCF": "ID1", "LFM+SFM": "ID5", "EQFM+QFSK": "ID19"}
    assert {name: labels.get_paper_id(name) for name in ids} == ids
    assert labels.get_paper_id(" bpsk + Lfm") == "ID23"
    assert labels.get_paper_id(CLASSES[-1]) == "ID36"


def test_labels_ignore_component_order_case_and_spaces():
    spellings = ["bpsk + lfm", "LFM+BPSK", " lfm", "Radar B", "radar b"]
    classes = labels.collect_classes(spellings, labels.PAPER_WAVEFORMS)
    assert classes == ("LFM", "Radar B", "LFM+BPSK")
    assert labels.find_class_indices(classes, spellings) == [2, 2, 0, 1, 1]
    with pytest.raises(InputError, match="'OFDM' is not a class"):
        labels.find_class_indices(classes, ["OFDM"])


def test_task_bits_match_section_4_2_1():
    bits = dict(zip(CLASSES, Task(CLASSES, "multi_hot").bits.tolist(), strict=True))
    assert bits["SCF+SCF"] == [1, 0, 0, 0, 0, 0, 0, 0, 1]
    assert bits["LFM"] == [0, 1, 0, 0, 0, 0, 0, 0, 0]


def test_task_returns_invalid_when_bits_match_no_class():
    outputs = np.float32([[1, 1, 0, 0, 0, 0, 0, 0, b] for b in (1, 0)] + [[0.5] + [0] * 8])
    predicted = Task(CLASSES, "multi_hot").decode_logits(outputs - 0.5).label
    assert predicted.tolist() == [CLASSES.index("SCF+LFM"), INVALID, INVALID]


def test_task_loss_matches_scikit_learn():
    rng = np.random.default_rng(0)
    logits, label = np.float32(rng.normal(size=(50, 53))), rng.integers(44, size=50)
    bits = Task(CLASSES, "multi_hot").bits

    def compute_class_loss(x):
        return log_loss(label, scipy.special.softmax(x, 1), labels=range(44))

    bit_loss = 9 * log_loss(bits[label].ravel(), scipy.special.expit(logits[:, :9]).ravel())
    cases = {
        "multi_hot": (logits[:, :9], bit_loss),
        "softmax": (logits[:, 9:], compute_class_loss(logits[:, 9:])),
        "compositional": (
            logits,
            bit_loss + compute_class_loss(logits[:, 9:] + logits[:, :9] @ bits.T),
        ),
    }
    for coding, (outputs, expected) in cases.items():
        assert Task(CLASSES, coding).loss(outputs, label).mean() == pytest.approx(expected, 1e-5)


def test_task_counts_distinguish_three_component_classes():
    classes = labels.list_mixtures(labels.PAPER_WAVEFORMS, 3)
    task = Task(classes, "multi_hot", counts=True)
    assert task.bits.shape == (8 + 36 + 120, len(set(task.outputs))) == (164, 18)
    bits = dict(zip(classes, task.bits, strict=True))
    assert np.flatnonzero(bits["SCF+LFM+LFM"]).tolist() == [0, 1, 9, 16, 17]
    assert task.decode_logits(8 * task.bits - 4).label.tolist() == list(range(164))
