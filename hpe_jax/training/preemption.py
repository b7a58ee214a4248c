"""Noticing SIGTERM, which schedulers send before they take a machine away."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import jax
from jax.experimental import multihost_utils

# JAX's service counts the checks of the whole process.
_CHECKS = count(1)


@contextmanager
def watch_for_preemption() -> Iterator[Callable[[], bool]]:
    """Gives a check that every host must call equally often. It turns true on all at once."""
    if jax.distributed.is_initialized():
        yield lambda: multihost_utils.reached_preemption_sync_point(next(_CHECKS))
    elif threading.current_thread() is threading.main_thread():
        received = threading.Event()
        before = signal.signal(signal.SIGTERM, lambda *_: received.set())
        try:
            yield received.is_set
        finally:
            signal.signal(signal.SIGTERM, before)
    else:
        yield lambda: False
