"""Where a run's time goes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jax

from hpe_jax.kinds.kind import Batch

# Steps that are left out of a trace, since they include compiling, and steps that are traced.
_SKIPPED, _TRACED = 5, 10


class DataWaits:
    """Adds up the waits for a batch by whose end the devices had nothing left to do."""

    def __init__(self) -> None:
        self.pending: Any = None
        """A result of the newest step."""
        self._seconds = 0.0

    def timed(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        start = time.monotonic()
        for batch in batches:
            if all(leaf.is_ready() for leaf in jax.tree.leaves(self.pending)):
                self._seconds += time.monotonic() - start
            yield batch
            start = time.monotonic()

    def take(self) -> float:
        seconds, self._seconds = self._seconds, 0.0
        return seconds


class Profile(ExitStack):
    """If wanted, writes a JAX trace of a few steps beside the run's TensorBoard events."""

    def __init__(self, run: Path, first_step: int, is_wanted: bool) -> None:
        super().__init__()
        self._folder, self._first, self._is_due = run / "tensorboard", first_step, is_wanted
        self._last: int | None = None

    def before(self, step: int, state: Any) -> None:
        if self._is_due and step >= self._first + _SKIPPED:
            jax.block_until_ready(state)
            self.enter_context(jax.profiler.trace(self._folder))
            self._is_due, self._last = False, step + _TRACED
        elif self._last is not None and step >= self._last:
            jax.block_until_ready(state)
            self.close()
            self._last = None
