"""Turning the values that a model holds into JSON and arrays, and back."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import is_sparse, sealed
from tlkit.core.errors import InputError
from tlkit.core.stored import tag_of
from tlkit.store import estimators
from tlkit.store.lookup import Scope, can_be_stored, package_of


class Encoder:
    """For a model of the first of `solvers`, which may hold the models of the others.

    Its estimators may be made of the classes of the `trusted` packages.
    """

    def __init__(self, solvers: Mapping[str, type], trusted: Collection[str]) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._scopes = {name: Scope.of(solver) for name, solver in solvers.items()}
        self._trusted = trusted
        self._names: dict[type, dict[str, Any]] = {}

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
        if can_be_stored(type(value)):
            state = {name: self.encode(field) for name, field in _state(value).items()}
            return self._name(type(value)) | {"fields": state}
        if is_sparse(value):
            rows = sealed(value)
            return {"sparse": self.encode((rows.data, rows.indices, rows.indptr, rows.shape))}  # type: ignore[attr-defined]
        if estimators.is_estimator(value):
            data = estimators.to_bytes(value, self._trusted)
            return {"estimator": self.encode(np.frombuffer(data, np.uint8))}
        raise _cannot_save(type(value))

    def _name(self, cls: type) -> dict[str, Any]:
        if cls not in self._names:
            self._names[cls] = self._find(cls)
        return self._names[cls]

    def _find(self, cls: type) -> dict[str, Any]:
        """The words by which `Decoder` will find this very class."""
        tag, within = tag_of(cls), cls.__module__.partition(".")[2].rpartition(".")[2]
        words: dict[str, Any] = {"class": cls.__name__} | ({"in": within} if within else {})
        words = {"tag": tag.name, "version": tag.version} if tag else words
        scopes: dict[str | None, Scope] = {None: Scope(), **self._scopes}  # type: ignore[dict-item]
        home = package_of(cls)
        for owner in sorted(scopes, key=lambda o: not scopes[o].roots[0].startswith(home)):
            if _lookup(scopes[owner], words) is cls:
                return words | ({"solver": owner} if owner else {})
        raise _cannot_save(cls)


@attrs.frozen
class Decoder:
    """For a file of some `format`, with a model of the solver `owner`, one of `solvers`."""

    arrays: Mapping[str, NDArray[Any]]
    format: int
    owner: str
    solvers: Mapping[str, type]
    trusted: Collection[str]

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
            case {"sparse": parts}:
                import scipy.sparse

                data, indices, starts, shape = self.decode(parts)
                matrix = scipy.sparse.csr_array((data, indices, starts), shape)
                matrix.check_format()
                return matrix
            case {"estimator": data}:
                return estimators.from_bytes(self.decode(data).tobytes(), self.trusted)
            case {"fields": fields}:
                state = {name: self.decode(field) for name, field in fields.items()}
                return self._upgraded(node, state) if self.format == 1 else self._built(node, state)
            case _:
                return node

    def _scope(self, owner: str) -> Scope:
        if owner not in self.solvers:
            raise LookupError(f"it holds a model of {owner}, which is not available")
        return Scope.of(self.solvers[owner])

    def _built(self, node: dict[str, Any], state: dict[str, Any]) -> Any:
        """A class may have moved from a plugin into tlkit since it was saved."""
        own = [self._scope(node["solver"])] if "solver" in node else []
        for scope in *own, Scope():
            if cls := _lookup(scope, node):
                return _instance(cls, _current(cls, node.get("version"), state))
        raise LookupError(f"nothing installed is called {node.get('tag') or node['class']}")

    def _upgraded(self, node: dict[str, Any], state: dict[str, Any]) -> Any:
        """Format 1 gave bare class names, and looked in the solver's module before tlkit's."""
        name, own = node["class"], self._scope(node.get("solver", self.owner))
        build = own.format_1(name) or (None if own.shows(name) else Scope().format_1(name))
        if build:
            return build(**state)
        if cls := own.named(name) or Scope().named(name):
            return _instance(cls, state)
        raise LookupError(f"the installed plugin has no class {name}")


def _lookup(scope: Scope, words: Mapping[str, Any]) -> type | None:
    if "tag" in words:
        return scope.tagged(words["tag"])
    return scope.named(words["class"], words.get("in"))


def _state(value: Any) -> Mapping[str, Any]:
    if hasattr(value, "to_stored"):
        return dict(value.to_stored())
    saved = [f.name for f in attrs.fields(type(value)) if f.metadata.get("saved", True)]
    return {name: getattr(value, name) for name in saved}


def _current(cls: Any, version: int | None, state: dict[str, Any]) -> dict[str, Any]:
    tag = tag_of(cls)
    if tag is None or version in (None, tag.version):
        return state
    if version is not None and version < tag.version and hasattr(cls, "upgraded"):
        return dict(cls.upgraded(version, state))
    raise LookupError(f"it holds version {version} of {tag.name}, and {tag.version} is installed")


def _instance(cls: Any, state: dict[str, Any]) -> Any:
    """No `__init__` runs. A field that is not in the file takes its default."""
    if hasattr(cls, "from_stored"):
        return cls.from_stored(state)
    instance, fields = object.__new__(cls), attrs.fields_dict(cls)
    missing = [f for name, f in fields.items() if name not in state]
    if state.keys() - fields.keys() or any(f.default is attrs.NOTHING for f in missing):
        raise LookupError(f"the installed {cls.__name__} has other fields")
    for name, value in state.items():
        object.__setattr__(instance, name, value)
    for field in missing:
        default: Any = field.default
        if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
            default = default.factory(instance) if default.takes_self else default.factory()
        object.__setattr__(instance, field.name, default)
    return instance


def _cannot_save(cls: type) -> InputError:
    return InputError(
        f"This model cannot be saved, as it holds a {cls.__name__}. Arrays, scalars, lists, dicts "
        "and scikit-learn estimators can be, and so can classes at the top level of the solver's "
        "package that use attrs or have `to_stored` and `from_stored`."
    )
