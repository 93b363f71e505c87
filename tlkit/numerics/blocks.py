"""Working through many rows in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tlkit.core.arrays import Array, is_sparse

_CELLS = 2**19  # 4 MiB of float64, which stays in the processor's cache.
_SPARSE_FROM_CELLS = 2**23
_SINGLE_FROM_CELLS = 50_000
_FEWEST_ROWS = 256  # A model of a few shots will be asked about more rows than it was fitted on.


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
