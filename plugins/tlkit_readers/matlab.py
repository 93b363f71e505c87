"""MATLAB files: version 5 through SciPy, and version 7.3, which is HDF5, through h5py."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

import tlkit

Found = Iterator[tuple[str, Any]]


def read_matlab(file: tlkit.File) -> dict[str, Any]:
    """Every array by name, in MATLAB's orientation. A struct's fields are `name.field`."""
    if scipy.io.matlab.matfile_version(path := str(file.path))[0] == 2:
        return _read_hdf5(file)
    declared = scipy.io.whosmat(path)
    file.require_cells(sum(math.prod(s) for _, s, kind in declared if kind != "sparse"))
    arrays = scipy.io.loadmat(path, spmatrix=False)
    return dict(found for name, _, _ in declared for found in _unpacked(name, arrays[name]))


def _unpacked(name: str, array: Any) -> Found:
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _unpacked(f"{name}.{field}", array[field])
    elif array.dtype != object:
        yield name, array
    elif array.size == 1:
        yield from _unpacked(name, array.item())
    else:
        yield from _cells(name, list(array.ravel()))


def _cells(name: str, cells: list[Any]) -> Found:
    """Labels, each in an array of its own, or else arrays named `name.1`, `name.2`, …"""
    if all(math.prod(cell.shape) <= 1 and cell.dtype.kind in "biufU" for cell in cells):
        yield name, np.array([cell.item() if cell.size else None for cell in cells], object)
    else:
        for number, cell in enumerate(cells, 1):
            yield from _unpacked(f"{name}.{number}", cell)


def _read_hdf5(file: tlkit.File) -> dict[str, Any]:
    with tlkit.optional_import("h5py", f"read the MATLAB 7.3 file {file}"):
        import h5py

    def read(item: Any) -> Any:
        file.require_cells(item.size)
        if item.attrs.get("MATLAB_empty"):
            return np.empty(0)
        if item.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)) for row in item[()].T])
        return item[()].T

    def members(group: Any, prefix: str) -> Found:
        for key, item in group.items():
            name = prefix + key
            if "MATLAB_sparse" in item.attrs:
                parts = tuple(read(item[part]) for part in ("data", "ir", "jc"))
                shape = int(item.attrs["MATLAB_sparse"]), len(parts[2]) - 1
                (matrix := scipy.sparse.csc_array(parts, shape)).check_format()
                yield name, matrix
            elif isinstance(item, h5py.Group):
                yield from () if key.startswith("#") else members(item, f"{name}.")
            elif h5py.check_ref_dtype(item.dtype):
                cells = [root[reference] for reference in read(item).ravel()]
                yield from _cells(name, [read(c) for c in cells if isinstance(c, h5py.Dataset)])
            elif item.dtype.kind in "biuf":
                yield name, read(item)

    with h5py.File(file.path, "r") as root:
        return dict(members(root, ""))
