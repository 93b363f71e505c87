"""Working through many rows: in blocks, on threads, and in the cheapest form that serves."""

import contextlib
import functools
import importlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from tlkit.core.arrays import Array, is_sparse

_CELLS = 2**19  # 4 MiB of float64, which stays in the processor's cache.
_SPARSE_FROM_CELLS = 2**23
_SINGLE_FROM_CELLS = 50_000
_FEWEST_ROWS = 256  # A model of a few shots will be asked about more rows than it was fitted on.

# BLAS has one setting for a process, which the first user lowers and the last restores.
_lock = threading.Lock()
_users: list[None] = []  # An entry for each context that is open.
_lowered: dict[Any, int] = {}  # The threads that each library had before.


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Slices that cover the rows, sized for work that needs `width` numbers per row."""
    step = max(_CELLS // max(width, 1), 16)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def small_blocks(X: Array) -> Iterator[slice]:
    """Slices of rows that stay in the nearest cache through several passes."""
    return row_blocks(len(X), 16 * X.shape[1])


def stays_sparse(*tables: Array) -> bool:
    """Whether some are sparse, and all too large to be worked on as dense rows."""
    cells = max(sum(X.shape[0] for X in tables), _FEWEST_ROWS) * max(X.shape[1] for X in tables)
    return cells >= _SPARSE_FROM_CELLS and any(map(is_sparse, tables))


def working_precision(cells: int) -> Any:
    """The type for products over so many numbers, in a method that tolerates errors of 1e-6.

    Single precision halves the time, once the table is large enough to repay the conversion.
    """
    return np.float32 if cells >= _SINGLE_FROM_CELLS else np.float64


@contextlib.contextmanager
def single_threaded(with_scipy: bool = True) -> Iterator[None]:
    """A context or decorator for loops of small matrix operations.

    NumPy and SciPy each bring a pool of spinning BLAS threads. Code that alternates between them
    runs several times slower than on one thread. Code that uses NumPy alone is spared an import by
    turning off `with_scipy`.
    """
    if with_scipy and "scipy.linalg" not in sys.modules:
        importlib.import_module("scipy.linalg")  # Loads its BLAS, so that it is limited too.
    with _lock:
        _users.append(None)
        for library in _blas():  # SciPy's may have come since the first user.
            if (threads := library.get_num_threads()) != 1:
                _lowered.setdefault(library, threads)
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            while _lowered and not _users:
                library, threads = _lowered.popitem()
                library.set_num_threads(threads)


def for_each_block(work: Callable[[slice], None], blocks: Iterable[slice]) -> None:
    """Share blocks of rows among as many threads as BLAS may use, for more than products."""
    blocks = list(blocks)
    with _lock:  # One block is spared the search for the libraries.
        libraries = _blas() if len(blocks) > 1 else []
        threads = min((_lowered.get(lib) or lib.get_num_threads() for lib in libraries), default=1)
    if threads == 1:
        for block in blocks:
            work(block)
        return
    with single_threaded(with_scipy=False), ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, blocks))


def _blas() -> Any:
    return _loaded_blas("scipy.linalg" in sys.modules)


@functools.cache
def _loaded_blas(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds, so it is done again only once SciPy's is there."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
