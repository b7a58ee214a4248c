"""Working ahead of the caller."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import TypeVar

T = TypeVar("T")

PICTURE_THREADS = min((os.cpu_count() or 1) + 1, 6)
"""A picture for each core, and one to fill the gaps. More would wait for Python's lock."""


def work_ahead(jobs: Iterable[Callable[[], T]], threads: int) -> Generator[Future[T]]:
    """Each job's future, in order. Only a few are under way at a time."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[T]]()
    try:
        for job in jobs:
            pending.append(pool.submit(job))
            if len(pending) > threads + 1:
                yield pending.popleft()
        yield from pending
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which may be None, and the same error if there is one."""
    ready, room = SimpleQueue[T | BaseException | None](), Semaphore(2)
    is_wanted = True

    def read() -> None:
        try:
            for item in items:
                ready.put(item)
                room.acquire()
                if not is_wanted:
                    break
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    # A daemon, because a stream that has stalled must not keep the program from ending.
    (thread := Thread(target=read, daemon=True)).start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            room.release()
            yield item
    finally:
        is_wanted = False
        room.release()
        if not sys.is_finalizing():
            thread.join(1)


def delayed(items: Iterable[T], count: int) -> Iterator[T]:
    """Each item once `count` more have been made. An error comes after all that were."""
    held = deque[T]()
    try:
        for item in items:
            held.append(item)
            if len(held) > count:
                yield held.popleft()
    except Exception:
        yield from held
        raise
    yield from held
