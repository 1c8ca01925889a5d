import json
import subprocess
import sys

import numpy as np
import pytest

import radjax
from radjax.cli.main import main
from radjax.dsp.padding import stack_zero_padded

STANDALONE_SCRIPT = """
import json, pathlib, sys
import jax, numpy as np

model = jax.export.deserialize(bytearray(pathlib.Path("model.jax").read_bytes()))
signal, length = np.load("pulses.npz").values()
outputs = [model.call(signal[:count], length[:count]) for count in (1, 3)]
assert "radjax" not in sys.modules and "flax" not in sys.modules
print(json.dumps(jax.tree.map(lambda scores: scores.tolist(), outputs)))
"""


@pytest.mark.parametrize("name", ["tiny_run", "comms"])
def test_export_reproduces_scores_without_radjax(name, request, tmp_path):
    name = request.getfixturevalue(name) if name == "tiny_run" else name
    assert main(["export", f"--model={name}", f"--output={tmp_path / 'model.jax'}"]) == 0
    model, rng = radjax.load(name), np.random.default_rng(0)
    lengths = np.linspace(model.min_length, model.max_length, 3, dtype=int)
    pulses = [1e-6 * np.exp(1j * np.cumsum(rng.normal(1, 0.5, n))) for n in lengths]
    pulses = [pulse.real if model.limits.samples == "real" else pulse for pulse in pulses]
    np.savez(
        tmp_path / "pulses.npz", *stack_zero_padded(pulses, model.max_length, model.limits.dtype)
    )

    single_scores, batch_scores = json.loads(
        subprocess.check_output([sys.executable, "-c", STANDALONE_SCRIPT], cwd=tmp_path)
    )
    expected = model.scores(pulses)
    assert sorted(batch_scores) == sorted(model.classes)
    np.testing.assert_allclose(
        [batch_scores[label] for label in model.classes], expected.T, atol=1e-4
    )
    np.testing.assert_allclose(
        [single_scores[label] for label in model.classes], expected[:1].T, atol=1e-4
    )


def test_export_does_not_overwrite_existing_file(tiny_run, tmp_path):
    (tmp_path / "mine").write_text("notes")
    with pytest.raises(radjax.InputError, match="already exists"):
        radjax.export(tiny_run, tmp_path / "mine")
    assert (tmp_path / "mine").read_text() == "notes"
