"""Timing for the benchmarks."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any


def median_seconds(*works: Callable[[], object], seconds: float = 2, least: int = 5) -> list[float]:
    """The median time of each work. They take turns, so that a busy moment slows them alike."""
    for work in works:
        work()
    times, end = [[] for _ in works], time.perf_counter() + seconds
    while len(times[0]) < least or time.perf_counter() < end:
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [*map(statistics.median, times)]


def in_pytorch(function: str, *arguments: object, device: str = "cpu") -> Any:
    """The result of a function of `torch_peers`, in a process that our settings do not touch."""
    os.environ["HPE_PEER_DEVICE"] = device
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: object) -> Any:
    return getattr(import_module("torch_peers"), function)(*arguments)
