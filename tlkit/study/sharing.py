"""Large tables that a comparison holds once, however many processes read them."""

import contextlib
import ctypes
import mmap
import os
import pickle
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from tlkit.core.arrays import Array

_LARGE_BYTES = 2**22
_paths: dict[int, str] = {}  # Of the tables that are in files, by their ids.
_mappings = weakref.WeakSet[mmap.mmap]()


def borrowed(X: Any) -> Any:
    """A user's large array as a read-only view, which `sealed` does not copy."""
    if not (_is_large(X) and X.base is None and X.flags.c_contiguous):
        return X
    return np.frombuffer(X.data.toreadonly(), X.dtype).reshape(X.shape)


def in_file(X: Array) -> Array:
    """A large table, mapped from a file without a name, which not even a crash leaves behind.

    Only Linux lets workers open such a file. Elsewhere, or if the disk is full, they get copies.
    """
    if sys.platform == "linux" and _is_large(X):
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            X.tofile(file)
            descriptors = Path("/proc/self/fd").resolve()
            X = _mapped(f"{descriptors}/{file.fileno()}", X.dtype, X.shape)
            kept = os.dup(file.fileno())
            _paths[id(X)] = f"{descriptors}/{kept}"
            weakref.finalize(X, os.close, kept)
            weakref.finalize(X, _paths.pop, id(X))
    return X


class SharingPickler(pickle.Pickler):
    """It sends a table that is `in_file` as its path."""

    def reducer_override(self, value: Any) -> Any:
        path = _paths.get(id(value))
        return (_mapped, (path, value.dtype, value.shape)) if path else NotImplemented


def return_unused_memory() -> None:
    """Give back what was freed, and the pages of mapped tables, which return when they are read."""
    if sys.platform == "linux":
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)
        with contextlib.suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)


def _mapped(path: str, dtype: Any, shape: tuple[int, ...]) -> Array:
    with Path(path).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _mappings.add(mapping)
    return np.frombuffer(memoryview(mapping), dtype).reshape(shape)


def _is_large(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.nbytes >= _LARGE_BYTES
