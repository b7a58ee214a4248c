"""Ending a command on Ctrl-C or SIGTERM, with its outputs left whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_stops: list[KeyboardInterrupt] = []
_writing: list[None] = []


class Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C's, whose number is the argument."""


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Turn the signals that end a program into exceptions, unless they are ignored, as by nohup."""
    is_main = threading.current_thread() is threading.main_thread()
    handled = [
        s for s in _STOPPING if is_main and signal.getsignal(s) not in (signal.SIG_IGN, None)
    ]
    before = {number: signal.signal(number, _stop) for number in handled}
    try:
        yield
    finally:
        _stops.clear()
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the first such signal until this is done. A second one does not wait."""
    _writing.append(None)
    try:
        yield
    finally:
        _writing.pop()
    # This also repeats one that was raised where Python drops exceptions, as in a finaliser.
    if _stops and not _writing:
        raise _stops[0]


def _stop(number: int, _: object) -> None:
    _stops.append(KeyboardInterrupt() if number == signal.SIGINT else Terminated(number))
    if not _writing or len(_stops) > 1:
        raise _stops[-1]
