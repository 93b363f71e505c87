"""MATLAB files: up to version 7 through SciPy, and version 7.3, which is HDF5, through h5py.

A `string`, `table`, `categorical` or `datetime` is stored as a few numbers that point elsewhere.
Such objects are passed over, and stand as None.
"""

import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from scipy.io import matlab

import tlkit

_log = logging.getLogger("tlkit.readers")
Found = Iterator[tuple[str, Any]]


def read_matlab(file: tlkit.File) -> dict[str, Any]:
    """Every array by name, in MATLAB's orientation. A struct's fields are `name.field`."""
    version = matlab.matfile_version(str(file.path))[0]
    arrays = dict(_read_hdf5(file) if version == 2 else _read_variables(file, version))
    if objects := [name for name, array in arrays.items() if array is None]:
        names = ", ".join(objects[:8]) + " and more" * (len(objects) > 8)
        remedy = "To use a string, categorical or table, save it as cellstr or as a matrix."
        _log.warning("%s: passed over %s. %s", file.path, names, remedy)
    return arrays


def _read_variables(file: tlkit.File, version: int) -> Found:
    """One at a time, since SciPy cannot list a file that holds an object."""
    cells = 0
    with file.path.open("rb") as stream:
        variables: Any = matlab.varmats_from_mat(stream) if version else [("", stream)]
        for name, variable in variables:
            if name != "None":
                declared = matlab.whosmat(variable)
                cells += sum(math.prod(shape) for _, shape, kind in declared if kind != "sparse")
                file.require_cells(cells)
            for key, array in matlab.loadmat(variable, spmatrix=False).items():
                if not key.startswith("__"):
                    own = array[0][0].decode() if key == "None" else key
                    yield from _unpacked(file, own, array, 1)


def _unpacked(file: tlkit.File, name: str, array: Any, depth: int) -> Found:
    file.require_depth(depth)
    if array is None or isinstance(array, matlab.MatlabOpaque | matlab.MatlabFunction):
        yield name, None
    elif array.dtype.names:
        for field in array.dtype.names:
            yield from _unpacked(file, f"{name}.{field}", array[field], depth + 1)
    elif array.dtype != object:
        yield name, array
    elif array.size == 1:
        yield from _unpacked(file, name, array.item(), depth)
    elif all(type(c) is np.ndarray and c.size <= 1 and c.dtype.kind in "biufU" for c in array.flat):
        yield name, np.array([cell.item() if cell.size else None for cell in array.ravel()], object)
    else:
        for number, cell in enumerate(array.ravel(), 1):
            yield from _unpacked(file, f"{name}.{number}", cell, depth + 1)


def _read_hdf5(file: tlkit.File) -> Found:
    with tlkit.optional_import("h5py", f"read the MATLAB 7.3 file {file}"):
        import h5py
    cells = 0

    def values(item: Any) -> Any:
        nonlocal cells
        file.require_cells(cells := cells + item.size)
        return item[()].T

    def read(item: Any, depth: int) -> Any:
        """As SciPy would give it."""
        file.require_depth(depth)
        if item.attrs.get("MATLAB_object_decode") in (1, 3):
            return None
        if "MATLAB_sparse" in item.attrs:
            return _sparse(int(item.attrs["MATLAB_sparse"]), {k: values(item[k]) for k in item})
        if isinstance(item, h5py.Group):
            fields = {key: read(item[key], depth + 1) for key in item}
            return np.array([tuple(fields.values())], [(key, object) for key in fields])
        if h5py.check_ref_dtype(item.dtype):
            return np.fromiter((read(root[r], depth + 1) for r in values(item).ravel()), object)
        if item.attrs.get("MATLAB_empty") or item.dtype.kind not in "biuf":
            return np.empty(0)
        if item.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row.flat)) for row in values(item)])
        return values(item)

    with h5py.File(file.path, "r") as root:
        for name in (name for name in root if not name.startswith("#")):
            yield from _unpacked(file, name, read(root[name], 1), 1)


def _sparse(height: int, parts: dict[str, Any]) -> Any:
    if "data" not in parts or parts["data"].dtype.names:  # It is all zeros, or complex.
        return np.empty(0)
    shape = height, len(parts["jc"]) - 1
    matrix = scipy.sparse.csc_array((parts["data"], parts["ir"], parts["jc"]), shape)
    matrix.check_format()
    return matrix
