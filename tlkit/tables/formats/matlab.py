"""MATLAB files: version 5 through SciPy, and version 7.3, which is HDF5, through h5py."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from tlkit.core.errors import InputError
from tlkit.core.limits import require_table_size


def read_matlab(path: Path) -> dict[str, Any]:
    """Every array by name, in MATLAB's orientation."""
    try:
        is_hdf5 = scipy.io.matlab.matfile_version(str(path))[0] == 2
        return _read_hdf5(path) if is_hdf5 else _read_version_5(path)
    except InputError:
        raise
    except Exception as error:  # A damaged file raises almost any type.
        raise InputError(f"Cannot read {path} as a MATLAB file: {error}") from None


def _read_version_5(path: Path) -> dict[str, Any]:
    declared = scipy.io.whosmat(str(path))
    require_table_size(sum(math.prod(shape) for _, shape, _ in declared), path)
    arrays: dict[str, Any] = scipy.io.loadmat(str(path), spmatrix=False)
    for name, _, kind in declared:
        if kind == "cell":  # Text labels, each in an array of its own.
            arrays[name] = np.array(["".join(map(str, c.ravel())) for c in arrays[name].ravel()])
    return {name: arrays[name] for name, _, _ in declared}


def _read_hdf5(path: Path) -> dict[str, Any]:
    try:
        import h5py
    except ImportError:
        raise InputError(
            f"{path} is a MATLAB 7.3 file. To read it, run: pip install h5py"
        ) from None

    def read(dataset: Any) -> Any:
        require_table_size(dataset.size, path)
        return dataset[()]

    arrays = {}
    with h5py.File(path, "r") as file:
        for name, item in file.items():
            if "MATLAB_sparse" in item.attrs:
                parts = tuple(read(item[part]) for part in ("data", "ir", "jc"))
                shape = int(item.attrs["MATLAB_sparse"]), len(parts[2]) - 1
                arrays[name] = scipy.sparse.csc_array(parts, shape)
                arrays[name].check_format()
            elif isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf":
                arrays[name] = read(item).T
    return arrays
