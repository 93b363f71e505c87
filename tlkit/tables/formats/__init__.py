"""One reader for each format, chosen by the file's suffix."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from tlkit.core.errors import InputError
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Table

Role = Literal["source", "target"]

_COMPRESSED = ".gz", ".zst", ".bz2"


def read_tables(
    path: Path, options: FileOptions, role: Role, batched: bool = False, verbatim: str | None = None
) -> Iterator[Table]:
    """The file as one table or, if `batched` and the format allows, as several in bounded memory.

    `role` picks a domain from a file that holds both. The column `verbatim` keeps its spelling.
    """
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
    suffix = Path(path.stem).suffix if path.suffix.lower() in _COMPRESSED else path.suffix
    match suffix.lower():
        case ".npz" | ".mat":
            from tlkit.tables.formats.arrays import read_arrays

            yield read_arrays(path, options, role)
        case ".svm" | ".svmlight" | ".libsvm":
            from tlkit.tables.formats.svmlight import read_svmlight

            yield read_svmlight(path)
        case ".xlsx" | ".xlsm":
            from tlkit.tables.formats.xlsx import read_xlsx

            yield read_xlsx(path, options)
        case ".xls" | ".ods" | ".npy" | ".json" | ".pkl" | ".zip" | ".xz" | ".h5" | ".arff":
            raise InputError(
                f"{path}: tlkit does not read {suffix}. Save it as CSV, Parquet, xlsx, npz, "
                "svmlight or MATLAB."
            )
        case _ if path.suffix.lower() == ".bz2":
            raise InputError(f"{path}: tlkit reads text packed as .gz or .zst. Unpack it first.")
        case _:
            from tlkit.tables.formats.duck import read_with_duckdb

            is_parquet = suffix.lower() in (".parquet", ".pq")
            yield from read_with_duckdb(path, options, is_parquet, batched, verbatim)
