"""Process-wide settings for the command line. None overrides a value that the user has set."""

import ctypes
import os
import platform
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_MAX_CPU_DEVICES = 8
# Use 512-bit vectors if the CPU supports them. XLA's default is 256 bits.
_VECTOR_WIDTH_FLAG = "--xla_cpu_prefer_vector_width=512"
_SINGLE_THREAD_FLAGS = (
    "--xla_disable_hlo_passes=cpu-parallel-task-assigner --xla_cpu_multi_thread_eigen=false"
)
_CORRUPT_ENTRY_PATTERN = r"Error reading persistent compilation cache entry for '([^']+)'"
# The delay before a dropped SIGTERM is raised again, so the finaliser can return.
_SIGNAL_RETRY_SECONDS = 0.01
_HEAP_BYTES = 2**30
_MADV_HUGEPAGE = 14  # This value is from sys/mman.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # These values are from malloc.h.


def configure() -> None:
    """Enables the compilation cache and, on a CPU, tunes the devices, XLA flags and allocator.

    Call it before importing JAX, which reads its environment variables only once.
    """
    _enable_compilation_cache()
    has_accelerator = find_spec("jax_plugins") or find_spec("libtpu")
    if os.environ.get("JAX_PLATFORMS") == "cpu" or not has_accelerator:
        has_spare_cores = not _set_cpu_device_count()
        flags = (
            _VECTOR_WIDTH_FLAG
            if has_spare_cores
            else f"{_VECTOR_WIDTH_FLAG} {_SINGLE_THREAD_FLAGS}"
        )
        os.environ.setdefault("XLA_FLAGS", flags)
        # NumPy's matrix products are small here, and idle OpenBLAS threads would busy-wait on the
        # cores that the detector uses.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        reuse_freed_memory()


def join_hosts(command: str) -> None:
    """Joins the hosts in `RADJAX_HOSTS` if `command` is `train` or `sweep`.

    Call it before any use of JAX, including by a user's module.
    """
    if command in ("train", "sweep") and os.environ.get("RADJAX_HOSTS"):
        from radjax import hosts

        hosts.join()


@contextmanager
def interrupt_on_sigterm(command: str) -> Iterator[None]:
    """Raises `KeyboardInterrupt` on SIGTERM, so that temporary files are removed.

    It does nothing if `command` is `train` or `sweep`, whose training loop handles the signal.
    """

    def raise_interrupt(*_: object) -> None:
        raise KeyboardInterrupt("terminated")

    def retry_signal(unraisable: Any) -> None:  # Python ignores exceptions in finalisers.
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_SIGNAL_RETRY_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            previous_hook(unraisable)

    if command in ("train", "sweep") or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, raise_interrupt)
    previous_hook, sys.unraisablehook = sys.unraisablehook, retry_signal
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        sys.unraisablehook = previous_hook


def _enable_compilation_cache() -> None:
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            cache_root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            (cache_directory := cache_root / "radjax" / "compiled").mkdir(
                parents=True, exist_ok=True
            )
        except (OSError, RuntimeError):  # Many containers have no writable home directory.
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache_directory)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    _delete_corrupt_entries_on_warning(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]))


def _delete_corrupt_entries_on_warning(cache_directory: Path) -> None:
    """Installs a warning handler that deletes unreadable compilation cache entries.

    JAX warns about such an entry and recompiles, but never overwrites the file.
    """
    previous_handler = warnings.showwarning

    def show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if match := re.match(_CORRUPT_ENTRY_PATTERN, str(message)):
            with suppress(OSError):  # The warning names the compiled program, but not the entry.
                for entry in cache_directory.iterdir():
                    if entry.name.startswith(f"{match[1]}-") and entry.name.endswith("-cache"):
                        entry.unlink(missing_ok=True)
                return
        previous_handler(message, *args, **kwargs)

    warnings.filterwarnings("always", _CORRUPT_ENTRY_PATTERN)
    warnings.showwarning = show_warning  # type: ignore[assignment]


def _set_cpu_device_count() -> bool:
    """Exposes CPU cores as JAX devices, and returns True if every core became a device.

    Devices that process separate examples synchronise less often than the threads of one device.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if "JAX_NUM_CPU_DEVICES" in os.environ or "xla_force_host_platform_device_count" in flags:
        return False
    core_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    # A power of two divides the common batch sizes.
    device_count = min(2 ** ((core_count or 1).bit_length() - 1), _MAX_CPU_DEVICES)
    os.environ["JAX_NUM_CPU_DEVICES"] = str(device_count)
    return device_count == core_count


def reuse_freed_memory() -> None:
    """Configures glibc's allocator to retain freed memory, unless the user has configured it.

    By default glibc returns large blocks to the kernel, which must map and zero them again at every
    step. Only the main arena can retain blocks as large as those of a training step.
    """
    is_user_configured = any(name.startswith("MALLOC_") for name in os.environ)
    if is_user_configured or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", ""):
        return
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _HEAP_BYTES - 1)
        # Later allocations reuse this region, and so get huge pages. It uses no physical memory
        # until then.
        libc.valloc.restype = ctypes.c_void_p
        if heap := ctypes.c_void_p(libc.valloc(_HEAP_BYTES)):
            libc.madvise(heap, _HEAP_BYTES, _MADV_HUGEPAGE)
            libc.free(heap)
