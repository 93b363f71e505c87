"""From a file to tables: the reader for its suffix, and each shape that a reader may return."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from tlkit.core.errors import InputError, require_table_size
from tlkit.core.reader import Contents, File, Reader
from tlkit.registry import installed
from tlkit.tables.arrays import table_of_arrays
from tlkit.tables.cells import Notation
from tlkit.tables.delimited import tables_of_text
from tlkit.tables.frames import is_frame, table_of_frame, table_of_matrix, table_of_records
from tlkit.tables.grid import Hints, table_of_grid
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Table

_OTHERS = ".pkl", ".pickle", ".h5", ".hdf5", ".rda", ".rds", ".rdata", ".sav", ".dta", ".sas7bdat"


def read_batches(file: File, hints: Hints, as_labels: bool = False) -> Iterator[Table]:
    """The file as one table or, where the format allows, as several in bounded memory."""
    is_empty = True
    try:
        for table in _read(file, hints, as_labels):
            if len(table.rows):
                is_empty = False
                yield table
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        raise InputError(
            f"Cannot read {file}: it is in another encoding, or is no text. Name the encoding, "
            "as in --set files.encoding=shift-jis, or the format, as in files.format=xlsx."
        ) from None
    except Exception as error:  # A damaged file makes each library raise almost any type.
        raise InputError(f"Cannot read {file}: {error or type(error).__name__}") from error
    if is_empty:
        raise InputError(f"{file}: there are no data rows.")


def read_whole(file: File, hints: Hints, as_labels: bool = False) -> Table:
    batches = []
    for batch in read_batches(file, hints, as_labels):
        require_table_size(int(batch.rows[-1]) * len(batch.columns), file)
        batches.append(batch)
    return Table.joined(batches)


def reader_for(file: File, options: FileOptions) -> Reader:
    """The first that has the file's suffix, or else the one for delimited text."""
    suffix = f".{options.format.lstrip('.')}" if options.format else file.plain_name.suffix
    readers = options.readers or installed().readers.values()
    for wanted in suffix.lower(), None if suffix.lower() in _OTHERS else ".csv":
        for reader in readers:
            if wanted in reader.suffixes or options.format == reader.name:
                return reader()
    raise InputError(f"{file.path}: no installed plugin reads {suffix}. Save it as CSV or Parquet.")


def _read(file: File, hints: Hints, as_labels: bool) -> Iterator[Table]:
    reader, options, where = reader_for(file, hints.options), hints.options, str(file)
    if file.part and not reader.parts:
        raise InputError(f"{file}: no such file, and {file.path} has no arrays or sheets.")
    part = file.part or (options.sheet if reader.parts == "sheets" else None)
    found = reader.read(file := File(file.path, part, options.encoding, hints.known_names))
    if isinstance(found, io.TextIOBase):
        yield from tables_of_text(where, found, hints)  # type: ignore[arg-type]
    elif isinstance(found, Mapping):
        yield table_of_arrays(file, found, hints, as_labels, reader.first_class)
    elif isinstance(found, list) and not any(isinstance(row, Mapping) for row in found[:1]):
        yield table_of_grid(str(file), found, hints)
    else:
        count, notation = 0, Notation(options.decimal)
        for batch in found if isinstance(found, Iterator) else [found]:
            table = table_of_contents(where, batch, notation)
            yield attrs.evolve(table, rows=count + table.rows)
            count += len(table.rows)


def table_of_contents(where: str, data: Any, notation: Notation) -> Table:
    """For a frame, a matrix or records, with whatever is declared about them."""
    if is_frame(data):
        return table_of_frame(where, data, notation)
    if isinstance(data, list):
        return table_of_records(where, data, notation)
    if not isinstance(data, Contents):
        return table_of_matrix(where, data, notation)
    table = table_of_contents(where, data.table, notation)
    if data.names is not None:
        table = attrs.evolve(table.renamed(data.names), named=True)
    columns = [
        attrs.evolve(column, style="nominal") if column.name in data.categorical else column
        for column in table.columns
    ]
    beside = [] if data.beside is None else table_of_contents(where, data.beside, notation).columns
    table = attrs.evolve(table, columns=columns, open_ended=data.open_ended)
    return table.beside(beside, [data.label] if data.label else [])
