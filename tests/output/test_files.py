import resource

import numpy as np
import pytest

import radjax
from radjax import InputError
from radjax.data import labelled_file


@pytest.mark.parametrize("name", ["made.h5", "made.npz"])
def test_write_raises_input_error_and_leaves_no_files_when_disk_is_full(tmp_path, name):
    block = {"signal": np.ones((50, 1000), np.float32), "label": np.array(["LFM"] * 50)}
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**8, original_limits[1]))
    try:
        with pytest.raises(InputError, match="not enough space"):
            labelled_file.write_labelled_file(tmp_path / "new" / name, 25_000, [block] * 500)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert not list(tmp_path.iterdir())


def test_commands_reject_bucket_url_without_creating_local_directory(
    tiny_config, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for command in (
        lambda: radjax.train(tiny_config, "gs://made-up-bucket/run"),
        lambda: radjax.sweep(tiny_config, [{}], "gs://made-up-bucket/runs"),
        lambda: radjax.generate(tiny_config, plot="s3://made-up-bucket/a.png"),
        lambda: labelled_file.write_labelled_file(
            tmp_path.joinpath("gs://b/a.h5").relative_to(tmp_path), 1, []
        ),
    ):
        with pytest.raises(InputError, match=r"cannot write to (gs|s3)://.* mounted directory"):
            command()
    assert not list(tmp_path.iterdir())
