import os
from pathlib import Path

import jax
import pytest

import radjax
from radjax import config, registry

SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure():
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_default_matmul_precision", "highest")  # This disables TF32 on a GPU.
    # Most tests take longer to compile than to run.
    xla_flags = "--xla_backend_optimization_level=1"
    # Setting the variable also stops a CLI test from leaking its XLA flags to the subprocesses of
    # later tests, where wider vectors would change the summation order.
    os.environ.setdefault("XLA_FLAGS", xla_flags)
    # Worker processes inherit this. Their idle OpenBLAS threads would otherwise busy-wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    cache_directory = tmp_path_factory.getbasetemp().parent / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(cache_directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    with pytest.MonkeyPatch.context() as patch:  # Subprocesses use the same cache.
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(cache_directory))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DATA_DIRECTORY.is_dir():
        pytest.skip("the third-party recordings are not beside the checkout")
    return SHARED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def tiny_config():
    """The path of a config that trains the radar paper's model on a small task in seconds."""
    return Path(__file__).with_name("tiny.py")


@pytest.fixture(scope="session")
def tiny_run(tiny_config, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("tiny")
    radjax.train(config.load(tiny_config), workdir)
    return workdir


@pytest.fixture
def isolated_registries(tmp_path, monkeypatch):
    """Changes to an empty directory, and undoes the test's registrations afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for factory_registry in (
        each for each in vars(registry).values() if isinstance(each, registry.Registry)
    ):
        factory_registry.names()
        monkeypatch.setattr(factory_registry, "_factories", dict(factory_registry._factories))
