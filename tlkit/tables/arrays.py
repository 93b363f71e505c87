"""Arrays by name: which are the features, and which the labels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tlkit.core.arrays import dense, is_sparse
from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.reader import File
from tlkit.tables.cells import Notation
from tlkit.tables.frames import columns_of, table_of_contents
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
    arrays = {k: a for k, a in found.items() if a is not None and a.ndim and 0 not in a.shape}
    name = _chosen(file, arrays, hints.role, as_labels)
    X, notation = arrays.pop(name), Notation(hints.options.decimal)
    if as_labels:
        X, arrays = _simplest(X, first_class), {}
    if X.ndim == 1 and not X.dtype.names:
        X = X[:, None]
    arrays = _without_others(arrays, first_class)
    labels = _named_labels(name, X.shape, arrays, hints)
    if not labels and all(array is not None for array in found.values()):
        labels = _fitting_labels(name, X.shape, arrays, hints)
    return _with_vectors(str(file), X, arrays, labels, notation)


def _without_others(arrays: Mapping[str, Any], first_class: int) -> dict[str, Any]:
    """Without the labels of other matrices, and each as a vector if it can be one."""
    theirs = _among([_twin(other) for other in arrays if _twin(other) != other], arrays)
    return {key: _simplest(a, first_class) for key, a in arrays.items() if key not in theirs}


def _with_vectors(
    where: str, X: Any, arrays: Mapping[str, Any], labels: Sequence[str], notation: Notation
) -> Table:
    """Each array is turned so that its rows are those of the labels."""
    if labels and X.shape[0] not in (shape := arrays[labels[0]].shape):
        if X.shape[-1] not in shape:
            raise InputError(f"{where}: {X.shape[0]} rows, but {labels[0]!r} has shape {shape}.")
        X = X.T
    columns, names = [], []
    for key, array in arrays.items():
        if X.shape[0] in array.shape and (array.ndim == 1 or key in labels):
            values = np.asarray(array if array.shape[0] == X.shape[0] else array.T)
            columns += (own := columns_of([(key, values, None)], notation))
            names += [column.name for column in own if key in labels]
    return table_of_contents(where, X, notation).beside(columns, names)


def _named_labels(
    name: str, shape: Sequence[int], arrays: Mapping[str, Any], hints: Hints
) -> list[str]:
    """For the matrix `name`: the arrays that the options name, or the first with a usual name."""
    scope = name[: name.rfind(".") + 1]
    usual = [_twin(name), *(f"Y{ending}" for ending in _ENDINGS[hints.role]), *LABEL_NAMES, "gnd"]
    if scope:  # A struct's own `label` may name its axes.
        arrays = {key: array for key, array in arrays.items() if shape[0] in array.shape}
    return _among(hints.options.labels, arrays, scope) or _among(usual, arrays, scope)[:1]


def _fitting_labels(
    name: str, shape: Sequence[int], arrays: Mapping[str, Any], hints: Hints
) -> list[str]:
    """The only vector without another role that fits the matrix `name`."""
    options, scope = hints.options, name[: name.rfind(".") + 1]
    keys = _among([*options.keys, *options.ignore, *GROUP_NAMES, *SAMPLE_NAMES], arrays, scope)
    own = [k for k in arrays if arrays[k].ndim == 1 and k.startswith(scope) and k not in keys]
    found = [key for key in own if len(arrays[key]) == shape[0]]
    # Labels repeat, unlike wavelengths or the names of columns.
    found = found or [k for k in own if len({*arrays[k].tolist()}) < len(arrays[k]) == shape[-1]]
    return found if len(found) == 1 else []


def _chosen(file: File, arrays: Mapping[str, Any], role: str, as_labels: bool) -> str:
    """The array that is named, the one with a usual name, or the only matrix."""
    if file.part and (found := _among([file.part], arrays)):
        return found[0]
    scope = f"{file.part}." if file.part else ""
    if not (names := [name for name in arrays if name.startswith(scope)]):
        problem = unknown("array", file.part, arrays) if file.part else "there are no data rows."
        raise InputError(f"{file.path}: {problem}")
    usual = LABEL_NAMES if as_labels else [*(f"X{e}" for e in _ENDINGS[role]), *_FEATURES]
    return _only(file, {name: arrays[name] for name in names}, _among(usual, names, scope))


def _only(file: File, arrays: Mapping[str, Any], usual: Sequence[str]) -> str:
    matrices = [name for name, array in arrays.items() if not _is_vector(array)]
    features = [name for name in matrices if not _is_one_hot(arrays[name])]
    for choices in usual[:1], list(arrays), matrices, features:
        if len(choices) == 1:
            return choices[0]
    shapes = (f"{n} ({' × '.join(map(str, arrays[n].shape))})" for n in matrices or arrays)
    raise InputError(
        f"{file.path}: which array is meant? Write its name after the file's, as in "
        f"{file.path}:{(matrices or [*arrays])[0]}. Choose from: {listing(shapes, most=20)}."
    )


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
