"""Noticing SIGTERM, which schedulers send before they take a machine away."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
from jax.experimental import multihost_utils


@contextmanager
def watch_for_preemption() -> Iterator[Callable[[range], bool]]:
    """Gives a check of the steps just taken, which turns true on all hosts at once."""
    if jax.distributed.is_initialized():
        # The hosts agree on one step's number, and Orbax reports those too as it saves.
        yield lambda steps: any(map(multihost_utils.reached_preemption_sync_point, steps))
    elif threading.current_thread() is threading.main_thread():
        received = threading.Event()
        before = signal.signal(signal.SIGTERM, lambda *_: received.set())
        try:
            yield lambda _: received.is_set()
        finally:
            signal.signal(signal.SIGTERM, before)
    else:
        yield lambda _: False
