"""Turning the values that a model holds into JSON and arrays, and back.

A file cannot make tlkit import anything outside its own packages and those of solvers. It says in
which module a class was, but only as the first place to look, so classes may move freely.
"""

import contextlib
import functools
import importlib
import itertools
import math
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import is_sparse, sealed
from tlkit.core.errors import InputError
from tlkit.core.stored import name_of
from tlkit.store import estimators

Scope = tuple[str, ...]  # Modules and packages.
_PACKAGES = "parts", "numerics", "core", "adapt", "tables", "preprocessing", "fitting"
_SHARED = tuple(f"tlkit.{name}" for name in _PACKAGES)
_MOST_OBJECTS = 100_000


def package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _can_be_stored(cls: object) -> bool:
    return isinstance(cls, type) and (attrs.has(cls) or hasattr(cls, "from_stored"))


def _scope_of(solver: type) -> Scope:
    """The solver's module and package, and those of the solvers that it extends."""
    packages = [p for p in map(package_of, solver.__mro__) if p not in ("tlkit", "abc", "builtins")]
    return tuple(dict.fromkeys([solver.__module__, *packages]))


@attrs.frozen
class Name:
    """What a file calls a class: its tag and version, or else its name; and its module's place."""

    word: str
    version: int | None
    place: str

    def find(self, scope: Scope, thoroughly: bool = False) -> type | None:
        """In the module at `place`, in those that are loaded, and if `thoroughly` in the rest."""
        inside, namesake = tuple(f"{root}." for root in scope), None
        hints = {f"{root.partition('.')[0]}.{self.place}" for root in scope}
        names = (name for name in (*hints, *scope, *sys.modules) if f"{name}.".startswith(inside))
        for module in _imported(names, below=thoroughly):
            for cls in self.among(module, scope):
                if self.version or not self.place or cls.__module__.endswith(f".{self.place}"):
                    return cls
                namesake = namesake or cls
        return namesake if thoroughly else None

    def among(self, module: ModuleType, scope: Scope) -> Iterator[type]:
        for cls in filter(_can_be_stored, list(vars(module).values())):
            word, version = name_of(cls) if self.version else (cls.__name__, None)
            is_in_scope = (scope == _SHARED) == (package_of(cls) == "tlkit")
            if is_in_scope and word == self.word and bool(version) == bool(self.version):
                yield cls

    def upgrade(self, scope: Scope) -> Any:
        """What builds today's object from the fields of a class that has changed or gone, if any.

        Each package lists these in `upgrades.UPGRADES`, by "tag@version" or by class name.
        """
        key = f"{self.word}@{self.version}" if self.version else self.word
        tables = (getattr(m, "UPGRADES", {}) for m in _imported(f"{r}.upgrades" for r in scope))
        return next((table[key] for table in tables if key in table), None)


def _imported(names: Iterable[str], below: bool = False) -> Iterator[ModuleType]:
    """Those that are no program or test, and need no extra that is not installed."""
    for name in names:
        inner = name.split(".")[1:]
        is_program = any(part.startswith(("__", "test", "conftest", "setup")) for part in inner)
        if sys.modules.get(name) or (all(map(str.isidentifier, inner)) and not is_program):
            with contextlib.suppress(ImportError):
                yield (module := importlib.import_module(name))
                if below:
                    found = pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}.")
                    yield from _imported((each.name for each in found), below)


@attrs.frozen
class Plugins:
    """What the model of the solver `owner` may hold.

    That is the classes of any of the `solvers`, and estimators made of the `trusted` packages.
    `convert` gives an estimator as parts, if it can. Those only predict, which is all that tlkit
    and its `own` solvers ask of them; another plugin's class gets its estimator back as it was.
    """

    owner: str
    solvers: Mapping[str, type]
    own: Collection[str]
    trusted: Collection[str]
    convert: Callable[[Any], Any]

    def only_predicts(self, node: Mapping[str, Any]) -> bool:
        return "solver" not in node or node["solver"] in self.own


class Encoder:
    """It collects the `arrays`, what they reveal of rows, and the `libraries` they need."""

    def __init__(self, plugins: Plugins) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.revealed: list[str] = []
        self.libraries: dict[str, str | None] = {}
        self.has_estimators = False
        self._plugins, self._ids = plugins, itertools.count()
        self._name = functools.cache(self._name_of)
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}

    def encode(self, value: Any, converts: bool = False) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (list, tuple):
            return {type(value).__name__: [self.encode(item, converts) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.encode(k), self.encode(v, converts)] for k, v in value.items()]}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, (node := self._object(value, converts))
            return node
        node = self._seen[id(value)][1]
        return node if "array" in node else {"same": node.setdefault("id", next(self._ids))}

    def _object(self, value: Any, converts: bool) -> dict[str, Any]:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.arrays[key := str(len(self.arrays))] = value
            return {"array": key}
        if _can_be_stored(type(value)):
            self.revealed.append(getattr(value, "reveals", ""))
            converts = self._plugins.only_predicts(name := self._name(value.__class__))
            if name.get("tag") == "booster" and converts:
                self.libraries[value.library] = estimators.version_of(value.library)
                self.has_estimators = True
            state = value.to_stored() if hasattr(value, "to_stored") else _fields(value)
            return name | {"fields": {k: self.encode(v, converts) for k, v in state.items()}}
        if is_sparse(value):
            rows = sealed(value)
            return {"sparse": self.encode((rows.data, rows.indices, rows.indptr, rows.shape))}  # type: ignore[attr-defined]
        parts = converts and self._plugins.convert(value)
        if not (parts or estimators.is_estimator(value)):
            raise _cannot_save(type(value))
        self.has_estimators = True
        if parts:
            return self._object(parts, converts)
        written = estimators.Written(data := estimators.to_bytes(value, self._plugins.trusted))
        self.revealed.append(written.reveals)
        self.libraries |= {name: estimators.version_of(name) for name in written.libraries}
        return {"estimator": self.encode(np.frombuffer(data, np.uint8))}

    def _name_of(self, cls: type) -> dict[str, Any]:
        """The words by which `Decoder` will find this very class."""
        (word, version), (home, _, place) = name_of(cls), cls.__module__.partition(".")
        words = {"tag": word, "version": version} if version else {"class": word}
        solvers = self._plugins.solvers.items()
        scopes = {"": _SHARED} if home == "tlkit" else {name: _scope_of(s) for name, s in solvers}
        for owner in sorted(scopes, key=lambda owner: home not in scopes[owner]):
            if Name(word, version, place).find(scopes[owner]) is cls:
                return words | {"in": place} | ({"solver": owner} if owner else {})
        raise _cannot_save(cls)


@attrs.define
class Decoder:
    """For a file of some `format`. Estimators of format 2 become parts, and all do if `eagerly`.

    It notes the `libraries` of those that stay as they were, with any version that they tell.
    """

    arrays: Mapping[str, NDArray[Any]]
    format: int
    plugins: Plugins
    eagerly: bool = False
    libraries: dict[str, str | None] = attrs.Factory(dict)
    _builders: dict[tuple[Name, str | None], Callable[..., Any]] = attrs.Factory(dict)
    _shared: dict[int, tuple[Any, int]] = attrs.Factory(dict)  # With the objects that each holds.
    _objects: int = 0

    def decode(self, node: Any, converts: bool = False) -> Any:
        match node:
            case {"id": number, **rest}:
                before, value = self._objects, self.decode(rest, converts)
                self._shared[number] = value, self._objects - before
                return value
            case {"same": number}:
                value, size = self._shared[number]
                self._objects += size
                if self._objects > _MOST_OBJECTS:  # Or predicting might never end.
                    raise ValueError(f"it stands for over {_MOST_OBJECTS:,} parts")
                return value
            case {"float": text}:
                return float(text)
            case {"array": key}:
                return self.arrays[key]
            case {"list": items}:
                return [self.decode(item, converts) for item in items]
            case {"tuple": items}:
                return tuple(self.decode(item, converts) for item in items)
            case {"dict": pairs}:
                return {self.decode(key): self.decode(value, converts) for key, value in pairs}
            case {"sparse": parts}:
                import scipy.sparse

                data, indices, starts, shape = self.decode(parts)
                matrix = scipy.sparse.csr_array((data, indices, starts), shape)
                matrix.check_format(full_check=True)
                return matrix
            case {"estimator": data}:
                written = estimators.Written(self.decode(data).tobytes())
                converts = self.eagerly or (converts and self.format == 2)
                if parts := converts and self.plugins.convert(written.plain):
                    return parts
                self.libraries |= written.libraries
                return written.built(self.plugins.trusted)
            case {"fields": fields}:
                converts = self.plugins.only_predicts(node)
                state = {name: self.decode(field, converts) for name, field in fields.items()}
                word = node["tag"] if "tag" in node else node["class"]
                key = Name(word, node.get("version"), node.get("in", "")), node.get("solver")
                if key not in self._builders:
                    self._builders[key] = self._builder(*key)
                self._objects += 1
                if hasattr(type(value := self._builders[key](**state)), "check_stored"):
                    value.check_stored()
                return value
            case _:
                return node

    def _builder(self, name: Name, owner: str | None) -> Any:
        """What makes an object from its fields. A class may have moved from a plugin into tlkit."""
        owner = owner or (self.plugins.owner if self.format == 1 else None)
        if owner and owner not in self.plugins.solvers:
            raise LookupError(f"it holds a model of {owner}, which is not available")
        scopes = [_scope_of(self.plugins.solvers[owner]), _SHARED] if owner else [_SHARED]
        if self.format == 1:  # It gave bare names, and the solver's module had first claim.
            is_own = any(name.among(importlib.import_module(scopes[0][0]), scopes[0]))
            if upgrade := name.upgrade(scopes[0]) or (not is_own and name.upgrade(_SHARED)):
                return upgrade
        for scope in scopes:
            cls = name.find(scope)
            is_current = cls and name.version in (None, name_of(cls)[1])
            if not is_current and (upgrade := name.upgrade(scope)):
                return upgrade
            if cls := cls or name.find(scope, thoroughly=True):
                return functools.partial(_instance, cls, name.version)
        raise LookupError(f"nothing installed is called {name.word}")


def _fields(value: Any) -> dict[str, Any]:
    return attrs.asdict(value, recurse=False, filter=lambda f, _: f.metadata.get("saved", True))


def _instance(cls: Any, version: int | None, /, **state: Any) -> Any:
    """No `__init__` runs. A field that is not in the file takes its default."""
    tag, current = name_of(cls)
    if version and current and version != current:
        if version > current or not hasattr(cls, "upgraded"):
            raise LookupError(f"it holds version {version} of {tag}, and {current} is installed")
        state = dict(cls.upgraded(version, state))
    if hasattr(cls, "from_stored"):
        return cls.from_stored(state)
    instance, fields = object.__new__(cls), attrs.fields(cls)
    saved = {field.name for field in fields if field.metadata.get("saved", True)}
    defaults = {field.name: field.default for field in fields if field.name not in state}
    if state.keys() - saved or any(default is attrs.NOTHING for default in defaults.values()):
        raise LookupError(f"the installed {cls.__name__} has other fields")
    for name, value in (state | defaults).items():
        if name in defaults and hasattr(value, "takes_self"):  # An `attrs.Factory`.
            value = value.factory(instance) if value.takes_self else value.factory()
        object.__setattr__(instance, name, value)
    return instance


def _cannot_save(cls: type) -> InputError:
    return InputError(
        f"This model cannot be saved, as it holds a {cls.__name__}. Arrays, scalars, lists, dicts "
        "and scikit-learn estimators can be, and so can classes at the top level of the solver's "
        "package that use attrs or have `to_stored` and `from_stored`."
    )
