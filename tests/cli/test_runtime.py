import os
import signal
import subprocess
import sys
import time
from functools import partial
from unittest import mock

import pytest

from radjax import InputError, hosts
from radjax.cli import runtime
from radjax.output import files


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """A function that calls `runtime.configure` in a mocked environment.

    It returns the resulting environment variables, and whether `mallopt` was called.
    """

    def run_configure(core_count=4, plugin=None, **environment):
        libc = mock.Mock(**{"valloc.return_value": 4096})
        monkeypatch.setattr(runtime.ctypes, "CDLL", lambda _: libc)
        monkeypatch.setattr(runtime.platform, "libc_ver", lambda: ("glibc", "2.36"))
        monkeypatch.setattr(runtime, "find_spec", lambda name: name == plugin)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(core_count), raising=False)
        environment = {"XDG_CACHE_HOME": str(tmp_path), **environment}
        with mock.patch.dict(os.environ, environment, clear=True):
            runtime.configure()
            return dict(os.environ), libc.mallopt.called

    return run_configure


@pytest.mark.parametrize(("core_count", "device_count"), [(1, "1"), (2, "2"), (6, "4"), (96, "8")])
def test_configure_sets_device_count_to_power_of_two(configure, tmp_path, core_count, device_count):
    environment, is_malloc_configured = configure(core_count)
    assert environment["JAX_NUM_CPU_DEVICES"] == device_count
    assert environment["JAX_COMPILATION_CACHE_DIR"] == str(tmp_path / "radjax" / "compiled")
    assert "vector_width=512" in environment["XLA_FLAGS"]
    assert ("eigen=false" in environment["XLA_FLAGS"]) == (str(core_count) == device_count)
    assert is_malloc_configured


def test_configure_preserves_user_settings(configure):
    user_settings = {
        "JAX_NUM_CPU_DEVICES": "3",
        "JAX_COMPILATION_CACHE_DIR": "c",
        "MALLOC_ARENA_MAX": "2",
    }
    environment, is_malloc_configured = configure(**user_settings)
    assert user_settings.items() <= environment.items()
    assert not is_malloc_configured
    environment, _ = configure(XLA_FLAGS="--xla_force_host_platform_device_count=3")
    assert "JAX_NUM_CPU_DEVICES" not in environment
    assert configure(XLA_FLAGS="--xla_dump_to=d")[0]["XLA_FLAGS"] == "--xla_dump_to=d"


@pytest.mark.parametrize("plugin", ["jax_plugins", "libtpu"])
def test_configure_skips_cpu_tuning_with_accelerator(configure, plugin):
    environment, is_malloc_configured = configure(plugin=plugin)
    assert "JAX_NUM_CPU_DEVICES" not in environment
    assert not is_malloc_configured
    assert "JAX_NUM_CPU_DEVICES" in configure(plugin=plugin, JAX_PLATFORMS="cpu")[0]


@pytest.mark.parametrize(("command", "join_count"), [("train", 1), ("sweep", 1), ("report", 0)])
def test_join_hosts_joins_only_for_training_commands(monkeypatch, command, join_count):
    monkeypatch.setattr(hosts, "join", mock.Mock())
    monkeypatch.setenv("RADJAX_HOSTS", "slurm")
    runtime.join_hosts(command)
    assert hosts.join.call_count == join_count


def test_configure_skips_cache_when_directory_creation_fails(configure, tmp_path):
    (tmp_path / "file").touch()
    assert "JAX_COMPILATION_CACHE_DIR" not in configure(XDG_CACHE_HOME=str(tmp_path / "file"))[0]


def test_configure_replaces_corrupt_cache_entry(tmp_path):
    program = "from radjax.cli import runtime; runtime.configure(); import jax; jax.jit(abs)(1.0)"
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    del environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"]  # conftest.py sets this variable.
    run_program = partial(
        subprocess.run, [sys.executable, "-c", program], env=environment, check=True
    )
    run_program()
    [entry] = tmp_path.glob("*abs*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    assert not run_program(capture_output=True).stderr
    assert entry.stat().st_size > 20


@pytest.mark.parametrize("is_in_finaliser", [False, True])
def test_sigterm_removes_temporary_files(tmp_path, is_in_finaliser):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    previous_handler = signal.getsignal(signal.SIGTERM)
    with (
        pytest.raises(KeyboardInterrupt, match="terminated"),
        runtime.interrupt_on_sigterm("generate"),
        files.write_atomically(tmp_path / "new" / "made.h5") as temporary_path,
    ):
        temporary_path.touch()
        Finalised() if is_in_finaliser else signal.raise_signal(signal.SIGTERM)
        for _ in range(3000):
            time.sleep(0.01)
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == previous_handler


@pytest.mark.parametrize(("cluster", "prefix"), [("slurm", "SLURM_"), ("ompi", "OMPI_")])
def test_join_names_missing_scheduler_variable(monkeypatch, cluster, prefix):
    for name in [name for name in os.environ if name.startswith(prefix)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RADJAX_HOSTS", cluster)
    monkeypatch.setattr("jax._src.xla_bridge.backends_are_initialized", lambda: False)
    with pytest.raises(InputError, match=f"variable '{prefix}"):
        hosts.join()


def test_join_names_missing_mpi4py_with_open_mpi_5(monkeypatch):
    monkeypatch.setenv("RADJAX_HOSTS", "ompi")
    monkeypatch.setenv("OMPI_VERSION", "5.0.8")
    for name, value in {"SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}.items():
        monkeypatch.setenv(f"OMPI_COMM_WORLD_{name}", value)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setattr("jax._src.xla_bridge.backends_are_initialized", lambda: False)
    with pytest.raises(InputError, match="requires mpi4py"):
        hosts.join()
