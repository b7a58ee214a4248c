"""Refusing to compute in a forked process, where JAX would wait for ever on its lost threads."""

import os

from jax._src.xla_bridge import backends_are_initialized

_lost_threads = False


def check_not_forked() -> None:
    if _lost_threads:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX had started. Start workers with "
            'the method "spawn", as in multiprocessing.get_context("spawn").Pool() or '
            'DataLoader(..., multiprocessing_context="spawn"), and load the model in each'
        )


def _note_fork() -> None:
    global _lost_threads
    _lost_threads = backends_are_initialized()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
