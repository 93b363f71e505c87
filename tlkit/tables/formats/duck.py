"""Delimited text and Parquet, through DuckDB, which finds the dialect and parses the cells."""

import contextlib
import functools
import glob
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import ConstantExpression

from tlkit.core.errors import InputError
from tlkit.core.limits import MOST_CELLS, require_table_size, table_fits
from tlkit.tables.formats.decimals import decimal_mark, with_mark
from tlkit.tables.formats.fetching import Relation, fetch_columns, fetch_numbers, scan_numbers
from tlkit.tables.formats.grid import assemble, find_start, head_rows
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Column, Table

Connection = duckdb.DuckDBPyConnection

# Without null_padding and the empty comment, DuckDB would skip rows that it takes for a preamble.
# Its lenient mode would accept mixed line ends, but it also drops stray cells without a word.
_CSV = "all_varchar = true, null_padding = true, comment = '', quote = '\"'"
_BATCH_CELLS = 4_000_000
_LARGE_BYTES = 2**24  # Smaller files are read in the plainest way.


def read_with_duckdb(
    path: Path, options: FileOptions, is_parquet: bool, batched: bool, verbatim: str | None
) -> Iterator[Table]:
    read = functools.partial(_read, path, options, is_parquet, batched, verbatim)
    try:
        try:
            yield from read(parallel=path.stat().st_size > _LARGE_BYTES)
        except duckdb.Error as error:
            # The parallel scanner cannot pad rows in a file that has line breaks within quotes.
            # The whole file is scanned before the first table is given, so none is given twice.
            if "parallel scanner" not in str(error):
                raise
            yield from read(parallel=False)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {_cause(str(error))}") from None


def _read(
    path: Path,
    options: FileOptions,
    is_parquet: bool,
    batched: bool,
    verbatim: str | None,
    parallel: bool,
) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder, _connect(Path(folder), batched) as database:
        open_text = functools.partial(_open_text, database, path, options, parallel)
        header: list[str] | None
        if is_parquet:
            file = database.read_parquet(_pattern(path), hive_partitioning=False)
            head, start, header = [], 0, list(file.columns)
        else:
            file = open_text()
            head = file.limit(head_rows(len(file.columns))).fetchall()
            start, header = find_start(str(path), head, options)
        may_scan = parallel and not (is_parquet or batched) and start <= 1
        exact = _position(verbatim, header, len(file.columns))
        mark, count = None if is_parquet else options.decimal, 0
        for part in _batches(database, file) if batched else _whole(file, path, is_parquet):
            numbers = None
            if may_scan:
                numbers = scan_numbers(functools.partial(open_text, start == 1), head[start:])
            numbers = numbers or fetch_numbers(part, start)
            columns = fetch_columns(part, start, numbers, exact, every_text=mark == "comma")
            table = assemble(str(path), columns, header, count, spacers=not is_parquet)
            if mark is None and not is_parquet and (mark := decimal_mark(table)) == "comma":
                # Every column needs its text, since 1.250 is 1250 here.
                columns = fetch_columns(part, start, numbers, exact, every_text=True)
                table = assemble(str(path), columns, header, count)
            start, count = 0, count + len(table.rows)
            if len(table.rows):
                yield with_mark(table, mark) if mark else table
        if not count:
            raise InputError(f"{path}: there are no data rows.")


@contextlib.contextmanager
def _connect(folder: Path, on_disk: bool) -> Iterator[Connection]:
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(folder)}
    with duckdb.connect(folder / "cells.db" if on_disk else ":memory:", config=config) as database:
        database.execute("SET enable_progress_bar = false")
        # Its cost grows with the square of the number of columns.
        database.execute("SET disabled_optimizers = 'common_subexpressions'")
        yield database


def _pattern(path: Path) -> str:
    return glob.escape(str(path.absolute()))


def _open_text(
    database: Connection,
    path: Path,
    options: FileOptions,
    parallel: bool,
    header: bool = False,
    types: list[str] | None = None,
) -> Relation:
    """By default every row, with every cell as text."""
    delimiter = {"space": " ", "tab": "\t"}.get(options.delimiter or "", options.delimiter)
    given: dict[str, Any] = {"encoding": options.encoding, "hive_partitioning": False}
    given |= {"header": header, "parallel": parallel}
    given |= {key: value for key, value in (("delim", delimiter), ("types", types)) if value}
    # As quoted constants, since a query with bound parameters would read the whole file at once.
    arguments = ", ".join(f"{key} = {ConstantExpression(value)}" for key, value in given.items())
    return database.sql(f"FROM read_csv({ConstantExpression(_pattern(path))}, {_CSV}, {arguments})")


def _whole(file: Relation, path: Path, is_parquet: bool) -> list[Relation]:
    """Plain text has at most a cell for every two bytes; anything else has to be counted."""
    is_packed = is_parquet or path.suffix.lower() in (".gz", ".zst")
    if is_packed or not table_fits(path.stat().st_size / 2):
        width = len(file.columns)
        [(count,)] = file.limit(MOST_CELLS // width + 1).count("*").fetchall()
        require_table_size(count * width, path)
    return [file]


def _batches(database: Connection, file: Relation) -> Iterator[Relation]:
    """The rows wait on disk, since DuckDB hands NumPy nothing less than a whole result."""
    width = len(file.columns)
    database.execute(f"SET memory_limit = '{300 + 2 * width}MB'")
    database.execute("SET force_compression = 'uncompressed'")
    file.to_table("cells")
    [(count,)] = database.table("cells").count("*").fetchall()
    step = max(_BATCH_CELLS // width, 2 * head_rows(width))
    for first in range(0, count, step):
        yield database.sql(f"FROM cells WHERE rowid >= {first} AND rowid < {first + step}")


def _position(reference: str | None, header: Sequence[str] | None, width: int) -> int | None:
    names = Table("", [Column(name, np.empty(0)) for name in header or [""] * width], named=True)
    column = names.find(reference) if reference else None
    return None if column is None else names.columns.index(column)


def _cause(message: str) -> str:
    """DuckDB's message, without its advice on options that tlkit does not have."""
    if "unicode" in message or "encoded" in message:
        return "it is in another encoding. Try --set files.encoding=latin-1, or utf-16."
    if "sniffing" in message:
        return (
            "its separators, quotes or line ends are inconsistent, or it is not UTF-8 text. "
            "Save it again as CSV, or see `tlkit show files`."
        )
    return ". ".join(message.partition("Possible")[0].strip().splitlines()[:3]) + "."
