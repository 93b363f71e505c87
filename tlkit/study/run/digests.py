"""Digests of data and code. An outcome is reused only if all that shaped it has the same digest."""

import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

import attrs
import cloudpickle
import numpy as np

from tlkit.core.arrays import is_sparse
from tlkit.core.component import IMPORTED_AT, Component
from tlkit.registry import Registry
from tlkit.study.plan.splits import PlannedSplit

_IMPORT = re.compile(rb"^\s*(?:from|import)\s+([A-Za-z_]\w*)", re.MULTILINE)
_LIBRARIES = "numpy", "scipy", "scikit-learn"
_SAMPLED_ROWS = 100
_log = logging.getLogger(__name__)


def digest(*values: Any, code: Callable[[Any], str] | None = None) -> str:
    """Of arrays, scalars, and attrs instances, estimators, lists and dicts of those.

    `code` gives the digest of each class and function that is met.
    """
    hasher = hashlib.sha256()
    for chunk in _chunks(values, code):
        hasher.update(chunk)
    return hasher.hexdigest()[:32]


def fingerprint(split: PlannedSplit) -> str:
    """Of its rows' positions, its labels, its preprocessing and the size of its numbers.

    Rounding errors seldom change it, so it holds on other machines. Published scores are matched by
    it, so for the same split its terms must never change.
    """
    task, scored = split.inputs.task, split.scored
    parts = [rows for rows in (task.source, task.target, task.shots, scored) if rows is not None]
    arrays = [getattr(rows, name, None) for rows in parts for name in ("positions", "y", "X")]
    arrays += [task.pairs.source, task.pairs.target] if task.pairs else []
    terms, size = [[step.description for step in split.inputs.steps]], 0.0
    for array in (array for array in arrays if array is not None):
        if array.ndim == 1:
            terms.append(array.astype("<i8"))
        else:
            sample = array[:: array.shape[0] // _SAMPLED_ROWS + 1]
            cells = sample.data if is_sparse(sample) else sample
            size += np.nansum(np.arcsinh(np.abs(cells, dtype=float)))
            terms.append(list(array.shape))
    return digest(terms, f"{size:.4g}")[:16]


def _chunks(value: Any, code: Callable[[Any], str] | None) -> Iterator[Any]:
    cls = type(value)
    if value is None or isinstance(value, str | int | float):
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype.str}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif isinstance(value, list | tuple | Mapping):
        yield f"[{len(value)}".encode()
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _chunks(item, code)
    elif isinstance(value, type | FunctionType):
        yield code(value).encode() if code else _pickled(value)
    elif attrs.has(cls):
        fields = attrs.astuple(value, recurse=False)
        yield from _chunks((cls if code else cls.__qualname__, fields), code)
    elif is_sparse(value):
        rows = value.tocsr()
        yield from _chunks((rows.shape, rows.indptr, rows.indices, rows.data), code)
    elif hasattr(value, "get_params"):  # Its parameters, and all that it may have learned.
        yield from _chunks((cls, getattr(value, "__dict__", None) or value.get_params()), code)
    else:
        yield value if isinstance(value, bytes) else _pickled(value)
        yield code(cls).encode() if code else b""


def _pickled(value: Any) -> bytes:
    """What cannot be pickled equals nothing."""
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception:
        return os.urandom(16)


def versions(registry: Registry) -> dict[str, str]:
    plugins = {p.distribution: p.version for p in registry.plugins if p.distribution}
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": sys.version.split()[0], **plugins, **libraries}


class CodeDigests:
    """The code behind a class: its package, the user's modules that it imports, all of tlkit's own
    packages, which call on each other through the registry, and the versions of libraries."""

    def __init__(self, registry: Registry) -> None:
        self._files = {file.module: file.source for file in registry.files}
        self._package = functools.cache(self._read_package)
        classes = registry.components.items()
        self._registered = {  # A plugin may make its classes in a loop.
            cls: name
            for name, cls in classes
            if registry.origin(name).distribution or cls.__module__ in self._files
        }
        own = {_top(c) for name, c in classes if registry.origin(name).distribution == "tlkit"}
        self._shared = digest(
            [self._package(name)[0] for name in sorted({"tlkit", *own})],
            [importlib.metadata.version(name) for name in _LIBRARIES],
        )

    def of(self, code: Any) -> str:
        """Of a class or a function. One that no module holds by its name equals nothing."""
        module = None if code.__module__ == "__main__" else sys.modules.get(code.__module__)
        is_held = getattr(module, code.__name__, None) is code
        if not (is_held or code in self._registered or code.__module__ == "builtins"):
            _log.info("%s is in no module of its own, so its trials run again.", code.__name__)
            return os.urandom(16).hex()
        bases = getattr(code, "__mro__", [code])
        names = set(map(_top, bases))
        plugins = set(names) if Component in bases or hasattr(code, "description") else set()
        seen: dict[str, str] = {}
        while names:
            name = names.pop()
            seen[name], imports = self._package(name, is_plugin=name in plugins)
            names |= set() if name == "tlkit" else imports - seen.keys()
        return digest(
            self._shared, sorted(seen.items()), code.__qualname__, self._registered.get(code)
        )

    def _read_package(self, name: str, is_plugin: bool = True) -> tuple[str, set[str]]:
        """Its digest, and the names that it imports."""
        if name in self._files:
            return digest(self._files[name]), _imports([self._files[name]])
        files = [] if name in sys.stdlib_module_names else _files_of(name, is_plugin)
        if not files:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                return importlib.metadata.version(name), set()
        contents = [file.read_bytes() for file in files]
        sources = [text for f, text in zip(files, contents, strict=True) if f.suffix == ".py"]
        # A file that changed since its package could have been imported may not be what runs.
        stale = any(IMPORTED_AT < file.stat().st_mtime <= time.time() for file in files)
        return digest(contents, IMPORTED_AT if stale else None), _imports(sources)


def _top(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _imports(sources: list[bytes]) -> set[str]:
    return {name.decode() for source in sources for name in _IMPORT.findall(source)}


def _files_of(name: str, is_plugin: bool) -> list[Path]:
    """None for an installed library, whose version speaks for it."""
    origin = getattr(sys.modules.get(name), "__file__", None)
    with contextlib.suppress(ValueError, ImportError):
        origin = origin or getattr(importlib.util.find_spec(name), "origin", None)
    if not origin or not (path := Path(origin)).is_file():
        return []
    if not is_plugin and {"site-packages", "dist-packages"} & set(path.parts):
        return []
    if path.stem != "__init__":
        return [path]
    return sorted(f for f in path.parent.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
