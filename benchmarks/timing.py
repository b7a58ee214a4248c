"""Timing for the benchmarks."""

import multiprocessing
import os
import statistics
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module


def median_seconds(work: Callable[[], object]) -> float:
    """The median of nine calls or more, after one to warm up."""
    work()
    repeats = min(max(9, round(0.2 / timeit.timeit(work, number=1))), 500)
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))


def in_fresh_process(module: str, function: str, *arguments: object) -> float:
    """A peer's rate, measured in a process that our settings do not touch."""
    import jax

    os.environ["HPE_PEER_DEVICE"] = "cuda" if jax.default_backend() == "gpu" else "cpu"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, module, function, *arguments).result()


def _call(module: str, function: str, *arguments: object) -> float:
    # DataLoader's workers start as they would in a user's script.
    multiprocessing.set_start_method("fork", force=True)
    return getattr(import_module(module), function)(*arguments)
