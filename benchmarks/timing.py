"""Timing for the benchmarks."""

import statistics
import timeit
from collections.abc import Callable


def median_seconds(work: Callable[[], object]) -> float:
    """The median of nine calls, after one to warm up."""
    return statistics.median(timeit.repeat(work, number=1, repeat=10)[1:])
