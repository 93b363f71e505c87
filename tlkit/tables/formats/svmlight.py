"""The svmlight format, through scikit-learn."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from tlkit.core.errors import InputError
from tlkit.core.limits import require_table_size
from tlkit.tables.table import Column, Table


def read_svmlight(path: Path) -> Table:
    """Columns are named by the file's own indices, so it does not matter where those start."""
    try:
        X, y = load_svmlight_file(str(path), zero_based=True)
    except (OSError, ValueError, EOFError, OverflowError) as error:
        raise InputError(f"Cannot read {path} as svmlight: {error}") from None
    if not X.shape[0]:
        raise InputError(f"{path}: there are no data rows.")
    used = np.unique(X.indices)
    require_table_size(X.shape[0] * len(used), path)
    dense = np.zeros((len(used), X.shape[0]))
    cells = X.tocoo()
    dense[np.searchsorted(used, cells.col), cells.row] = cells.data
    columns = [Column(f"index {index}", values) for index, values in zip(used, dense, strict=True)]
    return Table(str(path), [*columns, Column("label", y)], named=True, label="label", sparse=True)
