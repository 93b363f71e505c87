"""Model files: a JSON document and its arrays in one npz archive, never a pickle.

The document names classes but no modules. A name is looked up among the attrs classes of the
solver's own package and of tlkit, so a file cannot make tlkit import anything. A solver whose
models hold those of other solvers returns their classes from a class method `delegates`. The file
then names the delegate beside each class of its package, and can name no other solver.
"""

import contextlib
import importlib
import json
import math
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.errors import InputError
from tlkit.store.archive import read_archive, write_archive

FORMAT = 1
_DOCUMENT = "tlkit-model"
_SHARED_PACKAGES = "tlkit.tables.schema", "tlkit.numerics"


class Codec:
    """Turns the values that one solver's models hold into JSON and `arrays`, and back."""

    def __init__(self, solver: type, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        self.arrays = dict(arrays or {})
        delegates: list[Any] = getattr(solver, "delegates", list)()
        self._scopes = {None: _Scope(solver)} | {other.name: _Scope(other) for other in delegates}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.arrays[key := str(len(self.arrays))] = value
            return {"array": key}
        if type(value) in (list, tuple):
            return {type(value).__name__: [self.encode(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        kind = type(value)
        for owner, scope in self._scopes.items():
            if scope.find(kind.__name__) is kind:
                node = {"class": kind.__name__} | ({"solver": owner} if owner else {})
                break
        else:
            raise InputError(
                f"This model cannot be saved, as it holds a {kind.__name__}. Only arrays, scalars, "
                "lists, dicts and attrs classes at the top level of the solver's package can be."
            )
        fields = {
            field.name: self.encode(getattr(value, field.name))
            for field in attrs.fields(kind)
            if field.metadata.get("saved", True)
        }
        return node | {"fields": fields}

    def decode(self, node: Any) -> Any:
        match node:
            case {"float": text}:
                return float(text)
            case {"array": key}:
                return self.arrays[key]
            case {"list": items}:
                return [self.decode(item) for item in items]
            case {"tuple": items}:
                return tuple(self.decode(item) for item in items)
            case {"dict": pairs}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"class": name, "fields": fields}:
                if (owner := node.get("solver")) not in self._scopes:
                    raise LookupError(f"it holds a model of {owner}, which is not available")
                kind = self._scopes[owner].find(name)
                # A field that was added since the file was written takes its default.
                values = {**_defaults(kind), **{k: self.decode(v) for k, v in fields.items()}}
                if kind is None or set(values) != set(attrs.fields_dict(kind)):
                    raise LookupError(f"the installed plugin has no class {name} with these fields")
                instance: Any = object.__new__(kind)
                for field, value in values.items():
                    object.__setattr__(instance, field, value)
                return instance
            case _:
                return node


class _Scope:
    """The attrs classes that one solver's models may hold. Modules are imported as needed."""

    def __init__(self, solver: type) -> None:
        self._classes: dict[str, type] = {}
        self._modules = _modules_for(solver)

    def find(self, name: str) -> type | None:
        while name not in self._classes and (module := next(self._modules, None)):
            for value in list(vars(module).values()):
                if isinstance(value, type) and attrs.has(value):
                    self._classes.setdefault(value.__name__, value)
        return self._classes.get(name)


def write_document(
    path: Path, document: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    text = json.dumps({"format": FORMAT, **document}).encode()
    write_archive(path, {_DOCUMENT: np.frombuffer(text, np.uint8), **arrays})


def read_document(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    arrays = read_archive(path, "a tlkit model file")
    try:
        document = json.loads(arrays.pop(_DOCUMENT).tobytes())
        is_newer = document["format"] > FORMAT
    except (KeyError, ValueError, TypeError, RecursionError):
        raise InputError(f"{path} is not a tlkit model file.") from None
    if is_newer:
        raise InputError(
            f"{path} has format {document['format']}, but this tlkit reads up to format {FORMAT}. "
            "Upgrade tlkit."
        )
    return document, arrays


def _defaults(kind: type | None) -> dict[str, Any]:
    fields = attrs.fields(kind) if kind else ()
    return {f.name: f.default for f in fields if isinstance(f.default, str | float | int | None)}


def _modules_for(solver: type) -> Iterator[ModuleType]:
    """The solver's module, tlkit's shared ones, and the rest of the solver's package."""
    yield sys.modules[solver.__module__]
    for name in (*_SHARED_PACKAGES, solver.__module__.partition(".")[0]):
        yield (package := sys.modules.get(name) or importlib.import_module(name))
        yield from _submodules(package)


def _submodules(package: ModuleType) -> Iterator[ModuleType]:
    for info in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not info.name.startswith(("__", "test", "conftest", "setup")):
            with contextlib.suppress(ImportError):  # It may need an extra that is not installed.
                yield (module := importlib.import_module(f"{package.__name__}.{info.name}"))
                yield from _submodules(module)
