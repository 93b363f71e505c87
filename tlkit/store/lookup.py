"""Finding the class that a model file names, among those of tlkit and of a plugin.

A file cannot make tlkit import anything outside those packages. It says in which module a class
was, but only as the first place to look, so classes may move freely.
"""

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import attrs

from tlkit.core.stored import name_of

Scope = tuple[str, ...]  # Modules and packages.
_PACKAGES = "parts", "numerics", "core", "adapt", "tables", "preprocessing", "fitting"
SHARED = tuple(f"tlkit.{name}" for name in _PACKAGES)


def package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def can_be_stored(cls: object) -> bool:
    return isinstance(cls, type) and (attrs.has(cls) or hasattr(cls, "from_stored"))


def scope_of(solver: type) -> Scope:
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
        for cls in filter(can_be_stored, list(vars(module).values())):
            word, version = name_of(cls) if self.version else (cls.__name__, None)
            is_in_scope = (scope == SHARED) == (package_of(cls) == "tlkit")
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
