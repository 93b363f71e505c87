"""Arrays by name: which are the features, and which the labels."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tlkit.core.arrays import dense, is_sparse
from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.reader import File
from tlkit.tables.cells import Notation
from tlkit.tables.frames import columns_of, table_of_matrix
from tlkit.tables.grid import Hints
from tlkit.tables.table import GROUP_NAMES, LABEL_NAMES, SAMPLE_NAMES, Table

_FEATURES = "X", "fts", "feas", "fea", "features", "data"
_ENDINGS = {
    "source": ("_src", "s", "_source", "_s"),
    "target": ("_tar", "t", "_target", "_t", "_tgt"),
}


def table_of_arrays(
    file: File, found: Mapping[str, Any], hints: Hints, as_labels: bool, first_class: int
) -> Table:
    """The features, and beside them each vector that has an entry for every row."""
    arrays = {name: a for name, a in found.items() if a.ndim and 0 not in a.shape}
    where, notation = str(file), Notation(hints.options.decimal)
    name = _chosen(file.path, arrays, file.part, hints.role, as_labels)
    X = arrays.pop(name)
    if as_labels:
        X = _simplest(X, first_class)
    if X.ndim == 1 and not X.dtype.names:
        X = X[:, None]
    theirs = _among([_twin(other) for other in arrays if _twin(other) != other], arrays)
    others = [] if as_labels else [key for key in arrays if key not in theirs]
    arrays = {key: _simplest(arrays[key], first_class) for key in others}
    labels = _labels(name, X.shape, arrays, hints)
    if labels and X.shape[0] not in (shape := arrays[labels[0]].shape):
        if X.shape[-1] not in shape:
            raise InputError(f"{where}: {X.shape[0]} rows, but {labels[0]!r} has shape {shape}.")
        X = X.T
    beside = {
        key: array if array.shape[0] == X.shape[0] else array.T
        for key, array in arrays.items()
        if X.shape[0] in array.shape and (array.ndim == 1 or key in labels)
    }
    columns = columns_of(beside.items(), notation)
    names = [c.name for c in columns if c.name in labels or c.name.rpartition("[")[0] in labels]
    return table_of_matrix(where, X, notation).beside(columns, names)


def _labels(name: str, shape: Sequence[int], arrays: Mapping[str, Any], hints: Hints) -> list[str]:
    """For the matrix `name`: those that are named, have a usual name, or alone fit its shape."""
    options, scope = hints.options, name[: name.rfind(".") + 1]
    usual = [_twin(name), *(f"Y{ending}" for ending in _ENDINGS[hints.role]), *LABEL_NAMES, "gnd"]
    if scope:  # A struct's own `label` may name its axes.
        arrays = {key: array for key, array in arrays.items() if shape[0] in array.shape}
    if found := _among(options.labels, arrays, scope) or _among(usual, arrays, scope)[:1]:
        return found
    given = [*options.keys, *options.ignore, *GROUP_NAMES, *SAMPLE_NAMES]
    keys = _among(given, arrays, scope)
    vectors = {
        k: a for k, a in arrays.items() if a.ndim == 1 and k.startswith(scope) and k not in keys
    }
    found = [key for key, vector in vectors.items() if len(vector) == shape[0]]
    # Labels repeat, unlike wavelengths or the names of columns.
    found = found or [k for k, v in vectors.items() if len(set(v.tolist())) < len(v) == shape[-1]]
    return found if len(found) == 1 else []


def _chosen(
    path: Path, arrays: Mapping[str, Any], part: str | None, role: str, as_labels: bool
) -> str:
    """The array that is named, the one with a usual name, or the only matrix."""
    scope = ""
    if part:
        if found := _among([part], arrays):
            return found[0]
        if not (within := {n: a for n, a in arrays.items() if n.startswith(f"{part}.")}):
            raise InputError(f"{path}: {unknown('array', part, arrays)}")
        arrays, scope = within, f"{part}."
    usual = LABEL_NAMES if as_labels else [*(f"X{e}" for e in _ENDINGS[role]), *_FEATURES]
    matrices = [name for name, array in arrays.items() if not _is_vector(array)]
    features = [name for name in matrices if not _is_one_hot(arrays[name])]
    for choices in _among(usual, arrays, scope)[:1], list(arrays), matrices, features:
        if len(choices) == 1:
            return choices[0]
    if not arrays:
        raise InputError(f"{path}: there are no data rows.")
    shapes = (f"{n} ({' × '.join(map(str, arrays[n].shape))})" for n in matrices or arrays)
    raise InputError(
        f"{path}: which array holds the {'labels' if as_labels else 'features'}? Write its name "
        f"after the file's, as in {path}:{(matrices or [*arrays])[0]}. Choose from: "
        f"{listing(shapes, most=20)}."
    )


def _among(wanted: Sequence[str], arrays: Mapping[str, Any], scope: str = "") -> list[str]:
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
