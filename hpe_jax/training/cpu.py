"""Two settings that make a step on a CPU much quicker."""

import ctypes
import platform

import jax

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def compiler_options() -> dict[str, str]:
    """Leave convolutions to Eigen: XLA's default library is slower at their gradients."""
    if jax.default_backend() != "cpu":
        return {}
    kinds = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    return {"xla_cpu_experimental_ynn_fusion_type": kinds}


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the kernel, only to fault them in again.

    This holds for the whole process, so the command line calls it and the library does not.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)
