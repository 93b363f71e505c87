"""The svmlight format, through scikit-learn."""

from pathlib import Path

from sklearn.datasets import load_svmlight_file

from tlkit.core.arrays import sealed
from tlkit.tables.formats.opening import open_bytes
from tlkit.tables.table import Column, Table


def read_svmlight(path: Path) -> Table:
    """Columns are the file's own indices, so it does not matter where those start."""
    with open_bytes(path) as file:
        X, y = load_svmlight_file(file, zero_based=True)
    table = Table(str(path), [], named=False, sparse=sealed(X), open_ended=True)
    return table.beside([Column("label", y)], ["label"])
