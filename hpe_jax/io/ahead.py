"""Working ahead in threads, while the caller computes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import repeat
from typing import TypeVar

T = TypeVar("T")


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
    with closing(work_ahead(repeat(partial(next, items, None)), 1)) as futures:
        while (item := next(futures).result()) is not None:
            yield item
