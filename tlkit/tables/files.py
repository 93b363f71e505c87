"""From a file to tables: the reader for its suffix, and each shape that readers return."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from tlkit.core.errors import InputError, require_table_size
from tlkit.core.reader import File, Reader
from tlkit.registry import installed
from tlkit.tables.arrays import table_of_arrays
from tlkit.tables.cells import Notation
from tlkit.tables.delimited import tables_of_text
from tlkit.tables.frames import is_frame, table_of_contents
from tlkit.tables.grid import Hints, table_of_grid, transposed
from tlkit.tables.options import FileOptions
from tlkit.tables.table import Table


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
    except RecursionError:
        file.require_depth(sys.getrecursionlimit())
    except UnicodeError:
        raise InputError(
            f"Cannot read {file}: its text is in another encoding. Name it, as in --set "
            "files.encoding=shift-jis."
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


def read_samples(file: File, hints: Hints, whole: bool) -> Iterator[Table]:
    """With a row for each sample. A later file that has the expected header is not transposed."""
    if not hints.options.transpose:
        yield from [read_whole(file, hints)] if whole else read_batches(file, hints)
        return
    options = attrs.evolve(hints.options, header=hints.options.header is not False)
    table = read_whole(file, attrs.evolve(hints, options=options, verbatim=(*hints.verbatim, "1")))
    is_turned = 2 * hints.known_names(table.names) > len(hints.columns) > 0
    yield table if is_turned or table.aside else transposed(table, Notation(options.decimal))


def reader_for(file: File, options: FileOptions) -> Reader:
    """The first that has the file's suffix, or else the one for delimited text."""
    suffix = f".{options.format.lstrip('.')}" if options.format else file.plain_name.suffix
    readers = options.readers or installed().readers.values()
    for wanted in suffix.lower(), ".csv":
        for reader in readers:
            if wanted in reader.suffixes or options.format == reader.name:
                return reader()
    raise InputError(f"{file.path}: no installed plugin reads it. See tlkit list plugins.")


def _read(file: File, hints: Hints, as_labels: bool) -> Iterator[Table]:
    reader, options = reader_for(file, hints.options), hints.options
    if file.part and not reader.parts:
        raise InputError(f"{file}: no such file, and {file.path} has no arrays or sheets.")
    part = file.part or (options.sheet if reader.parts == "sheets" else None)
    found = reader.read(file := File(file.path, part, options.encoding, hints.known_names))
    if isinstance(found, io.TextIOBase):
        return tables_of_text(str(file), found, hints)  # type: ignore[arg-type]
    if isinstance(found, Mapping):
        return iter([table_of_arrays(file, found, hints, as_labels, reader.first_class)])
    if isinstance(found, list) and not is_frame(found):
        return iter([table_of_grid(str(file), found, hints)])
    batches = found if isinstance(found, Iterator) else [found]
    return _numbered_on(str(file), batches, Notation(options.decimal))


def _numbered_on(where: str, batches: Iterable[Any], notation: Notation) -> Iterator[Table]:
    count = 0
    for batch in batches:
        table = table_of_contents(where, batch, notation)
        yield attrs.evolve(table, rows=count + table.rows)
        count += len(table.rows)
