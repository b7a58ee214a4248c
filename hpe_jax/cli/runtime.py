"""Settings for the whole process, which a command may make and a library may not."""

import ctypes
import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec

import jax

from hpe_jax.data.devices import compile_together
from hpe_jax.io.cache import cache_folder, check_writable

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


@dataclass(frozen=True)
class Hosts:
    """Several hosts, each running the same command with one --out that all of them see."""

    distributed: bool = False
    """Join the other hosts of a Slurm job or a TPU slice, which JAX finds by itself."""
    coordinator: str | None = None
    """Elsewhere: HOST:PORT of the first host."""
    processes: int | None = None
    """With a coordinator: how many hosts there are."""
    process_id: int | None = None
    """With a coordinator: this host's number, from 0."""

    def join(self) -> None:
        if self == Hosts():
            return
        try:
            jax.distributed.initialize(self.coordinator, self.processes, self.process_id)
        except (ValueError, RuntimeError) as error:
            raise ValueError(
                f"cannot join the other hosts ({error}); outside Slurm and TPU slices, give "
                "--coordinator HOST:PORT, --processes N and --process-id I"
            ) from None
        compile_together()


def tune_process() -> None:
    """Keep compiled code between commands, and freed memory between steps."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        # Without a cache, a command only starts more slowly.
        with suppress(OSError):
            check_writable(folder := cache_folder() / "compiled")
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    # Otherwise glibc returns each step's buffers to the kernel, only to fault them in again.
    # A host with an accelerator has no such buffers, and many loading threads to keep apart.
    if platform.libc_ver()[0] == "glibc" and not any(map(find_spec, ("jax_plugins", "libtpu"))):
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)
