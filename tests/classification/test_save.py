from dataclasses import replace

import jax
import numpy as np
import pytest

import radjax
from radjax import InputError


def test_save_replaces_another_model_only_with_overwrite(tmp_path):
    model, directory = radjax.load("comms"), str(tmp_path / "saved")
    other = replace(model, variables=jax.tree.map(np.zeros_like, model.variables))
    model.save(directory)
    model.save(directory)
    with pytest.raises(InputError, match="holds another model"):
        other.save(directory)
    assert jax.tree.all(
        jax.tree.map(np.array_equal, radjax.load(directory).variables, model.variables)
    )
    other.save(directory, overwrite=True)
    assert not any(map(np.any, jax.tree.leaves(radjax.load(directory).variables)))


@pytest.mark.parametrize(("target", "message"), [("run.json", "is a file"), ("", "is a run")])
def test_save_refuses_file_and_run_directory(tmp_path, target, message):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(InputError, match=message):
        radjax.load("comms").save(tmp_path / target)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]
