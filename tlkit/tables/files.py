"""From a file to tables: the reader for its suffix, and each shape that readers return."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import dense, is_sparse
from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.reader import File, Reader
from tlkit.registry import installed
from tlkit.tables.cells import Notation
from tlkit.tables.delimited import tables_of_text
from tlkit.tables.frames import columns_of, is_frame, table_of_contents
from tlkit.tables.grid import Hints, table_of_grid, transposed
from tlkit.tables.options import FileOptions
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, SAMPLE_NAMES, Column, Table

_FEATURES = "X", "fts", "feas", "fea", "features", "data"
_ENDINGS = {
    "source": ("_src", "s", "_source", "_s"),
    "target": ("_tar", "t", "_target", "_t", "_tgt"),
}


def read_batches(file: File, hints: Hints) -> Iterator[Table]:
    """The file as one table or, where the format allows, as several in bounded memory."""
    is_empty = True
    try:
        for table in _read(file, hints):
            if len(table.rows):
                is_empty = False
                yield table
    except (InputError, MemoryError):
        raise
    except RecursionError:
        file.require_depth(sys.getrecursionlimit())
    except UnicodeError:
        remedy = "Name it, as in --set files.encoding=shift-jis."
        raise InputError(f"Cannot read {file}: its text is in another encoding. {remedy}") from None
    except Exception as error:  # A damaged file makes each library raise almost any type.
        raise InputError(f"Cannot read {file}: {error or type(error).__name__}") from error
    if is_empty:
        raise InputError(f"{file}: there are no data rows.")


def read_whole(file: File, hints: Hints) -> Table:
    """With a row for each sample, even if the file has a column for each."""
    if hints.options.transpose:
        hints = hints.given(header=hints.options.header is not False)
        hints = attrs.evolve(hints, verbatim=(*hints.verbatim, "1"))
    batches = []
    for table in read_batches(file, hints):
        file.require_cells(int(table.rows[-1]) * len(table.columns))
        batches.append(table)
    if len(batches) > 1:
        columns = list(map(Column.joined, zip(*(b.columns for b in batches), strict=True)))
        table = attrs.evolve(batches[0], columns=columns, rows=np.hstack([b.rows for b in batches]))
    if not hints.options.transpose or table.aside or hints.is_earlier_header(table.names):
        return table
    return transposed(table, Notation(hints.options.decimal))


def reader_for(file: File, options: FileOptions) -> Reader:
    """The first that has the file's suffix, or else the one for delimited text."""
    suffix = f".{options.format.lstrip('.')}" if options.format else file.plain_name.suffix
    for wanted in suffix.lower(), ".csv":
        for reader in options.readers or installed().readers.values():
            if wanted in reader.suffixes or options.format == reader.name:
                return reader()
    raise InputError(f"{file.path}: no installed plugin reads it. See tlkit list plugins.")


def _read(file: File, hints: Hints) -> Iterator[Table]:
    reader, options = reader_for(file, hints.options), hints.options
    if file.part and not reader.parts:
        raise InputError(f"{file}: no such file, and {file.path} has no arrays or sheets.")
    part = file.part or (options.sheet if reader.parts == "sheets" else None)
    found = reader.read(file := File(file.path, part, options.encoding, hints.known_names))
    if isinstance(found, io.TextIOBase):
        yield from tables_of_text(str(file), found, hints)
    elif isinstance(found, Mapping):
        yield _table_of_arrays(file, found, hints, reader.first_class)
    elif isinstance(found, list) and not is_frame(found):
        yield table_of_grid(str(file), found, hints)
    else:
        count, notation = 0, Notation(options.decimal)
        for batch in found if isinstance(found, Iterator) else [found]:
            table = table_of_contents(str(file), batch, notation)
            yield attrs.evolve(table, rows=count + table.rows)
            count += len(table.rows)


def _table_of_arrays(file: File, found: Mapping[str, Any], hints: Hints, first_class: int) -> Table:
    """The features, and beside them each vector that has an entry for every row."""
    arrays = {k: a for k, a in found.items() if a is not None and a.ndim and 0 not in a.shape}
    X, notation = arrays.pop(name := _chosen(file, arrays, hints)), Notation(hints.options.decimal)
    if hints.as_labels:
        X, arrays = _simplest(X, first_class), {}
    if X.ndim == 1 and not X.dtype.names:
        X = X[:, None]
    theirs = _among([_twin(other) for other in arrays if _twin(other) != other], arrays)
    arrays = {key: _simplest(a, first_class) for key, a in arrays.items() if key not in theirs}
    labels = _labels(name, X.shape, arrays, hints, all(a is not None for a in found.values()))
    if labels and X.shape[0] not in (shape := arrays[labels[0]].shape):
        if X.shape[-1] not in shape:
            raise InputError(f"{file}: {X.shape[0]} rows, but {labels[0]!r} has shape {shape}.")
        X = X.T
    columns, names = [], []
    for key, array in arrays.items():
        if X.shape[0] in array.shape and (array.ndim == 1 or key in labels):
            values = np.asarray(array if array.shape[0] == X.shape[0] else array.T)
            columns += (own := columns_of(str(file), [(key, values, None)], notation))
            names += [column.name for column in own if key in labels]
    return table_of_contents(str(file), X, notation).beside(columns, names)


def _chosen(file: File, arrays: Mapping[str, Any], hints: Hints) -> str:
    """The array that is named, the one with a usual name, or the only matrix."""
    if file.part and (found := _among([file.part], arrays)):
        return found[0]
    scope = f"{file.part}." if file.part else ""
    if not (names := [name for name in arrays if name.startswith(scope)]):
        problem = unknown("array", file.part, arrays) if file.part else "there are no data rows."
        raise InputError(f"{file.path}: {problem}")
    of_role = [f"X{ending}" for ending in _ENDINGS[hints.role]]
    usual = LABEL_NAMES if hints.as_labels else [*of_role, *_FEATURES]
    matrices = [name for name in names if not _is_vector(arrays[name])]
    features = [name for name in matrices if not _is_one_hot(arrays[name])]
    for choices in _among(usual, names, scope)[:1], names, matrices, features:
        if len(choices) == 1:
            return choices[0]
    shapes = (f"{n} ({' × '.join(map(str, arrays[n].shape))})" for n in matrices or names)
    raise InputError(
        f"{file.path}: which array is meant? Write its name after the file's, as in "
        f"{file.path}:{(matrices or names)[0]}. Choose from: {listing(shapes, most=20)}."
    )


def _labels(
    name: str, shape: Sequence[int], arrays: Mapping[str, Any], hints: Hints, may_guess: bool
) -> list[str]:
    """For the matrix `name`: by the options, by a usual name, or the only vector that fits."""
    options, scope = hints.options, name[: name.rfind(".") + 1]
    usual = [_twin(name), *(f"Y{ending}" for ending in _ENDINGS[hints.role]), *LABEL_NAMES, "gnd"]
    # A struct's own `label` may name its axes.
    fitting = [key for key in arrays if not scope or shape[0] in arrays[key].shape]
    found = _among(options.labels, fitting, scope) or _among(usual, fitting, scope)[:1]
    if found or not may_guess:
        return found
    keys = _among([*options.keys, *options.ignore, *GROUP_NAMES, *SAMPLE_NAMES], arrays, scope)
    own = [k for k in arrays if arrays[k].ndim == 1 and k.startswith(scope) and k not in keys]
    found = [key for key in own if len(arrays[key]) == shape[0]]
    # Labels repeat, unlike wavelengths or the names of columns.
    found = found or [k for k in own if len({*arrays[k].tolist()}) < len(arrays[k]) == shape[-1]]
    return found if len(found) == 1 else []


def _among(wanted: Sequence[str], arrays: Iterable[str], scope: str = "") -> list[str]:
    """The arrays with these names, also within the struct `scope`."""
    names = list(arrays)
    found = locate([*(scope + name for name in wanted), *wanted], names)
    return [names[position] for position in found.values()]


def _twin(name: str) -> str:
    """The labels of Xcal are Ycal, and of no other matrix."""
    return re.sub("[xX](?=[^.xX]*$)", "Y", name)


def _is_vector(array: Any) -> bool:
    return (array.ndim == 1 and not array.dtype.names) or (array.ndim == 2 and 1 in array.shape)


def _is_one_hot(array: Any) -> bool:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or _is_vector(array):
        return False
    array = array if is_sparse(array) else np.asarray(array)
    ones = array == 1
    is_binary = ones.sum() == (array != 0).sum()
    return bool(is_binary and any((ones.sum(axis=axis) == 1).all() for axis in (0, 1)))


def _simplest(array: Any, first_class: int) -> Any:
    """A vector where it can be one. One-hot rows give the number of their class."""
    if _is_one_hot(array):
        return np.ravel(array.argmax(axis=int((array.sum(axis=1) == 1).all()))) + first_class
    if not _is_vector(array):
        return array
    return (dense(array) if is_sparse(array) else array).ravel()
