"""Choosing how linear algebra uses threads."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class _OneThread:
    """BLAS has one setting for a process, which the first user lowers and the last restores."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, contextlib.ExitStack()

    def enter(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_blas().limit(limits=1))
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_one_thread = _OneThread()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """A context or decorator for loops of small matrix operations.

    NumPy and SciPy each bring a pool of spinning BLAS threads. Code that alternates between them
    runs several times slower than on one thread.
    """
    _one_thread.enter()
    try:
        yield
    finally:
        _one_thread.leave()


def for_each_block(work: Callable[[slice], None], blocks: Iterable[slice]) -> None:
    """Share blocks of rows among as many threads as BLAS may use, for more than products."""
    blocks = list(blocks)
    allowed = [library["num_threads"] for library in _blas().info()] if len(blocks) > 1 else []
    if (threads := min(allowed, default=1)) == 1:
        for block in blocks:
            work(block)
        return
    with single_threaded(), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, blocks))


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module("scipy.linalg")  # Loads SciPy's BLAS, so that it is found.
    return ThreadpoolController().select(user_api="blas")
