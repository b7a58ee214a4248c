"""Spreading a builder's work over all cores, in order and with flat memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import jax
import loky

Job = TypeVar("Job")
Result = TypeVar("Result")

_ONE_CORE_EACH = {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1", "LP_NUM_THREADS": "0"}


def results_of(
    work: Callable[[Job], Iterable[Result]], jobs: Iterable[Job], processes: bool
) -> Iterator[Result]:
    """What each job yields. Processes take seconds to start, but also share out pure Python."""
    cores = loky.cpu_count()
    # Unlike multiprocessing, loky does not run the user's script again in each process.
    pool: Executor = (
        loky.ProcessPoolExecutor(cores, timeout=30, env=_ONE_CORE_EACH)
        if processes
        else ThreadPoolExecutor(cores)
    )
    pending: deque[Future[list[Result]]] = deque()
    with pool:
        for job in jobs:
            pending.append(pool.submit(_run, work, job))
            if len(pending) > 2 * cores:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


@contextmanager
def exact_labels() -> Iterator[None]:
    """Float64 on the CPU, so that labels round to the same float32 on any machine."""
    with jax.enable_x64(True), jax.default_device("cpu"):
        yield


def _run(work: Callable[[Job], Iterable[Result]], job: Job) -> list[Result]:
    with exact_labels():
        return list(work(job))
