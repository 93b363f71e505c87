"""Finding the class that a model file names, in the tables of tags of tlkit and of a plugin.

A file cannot make tlkit import anything outside those packages. It says in which module a class
was, but only as the first place to look, so classes may move freely.
"""

import contextlib
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import attrs

from tlkit.core.stored import tag_of

_SHARED = tuple(
    f"tlkit.{name}"
    for name in (
        "parts",
        "numerics",
        "core",
        "adapt",
        "tables",
        "preprocessing",
        "fitting",
    )
)


def package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def can_be_stored(cls: type) -> bool:
    return attrs.has(cls) or hasattr(cls, "from_stored")


@attrs.frozen
class Name:
    """What a file calls a class: its tag, or else its name, and its module within its package."""

    word: str
    version: int | None
    place: str = ""

    @classmethod
    def of(cls, stored: type) -> "Name":
        tag, place = tag_of(stored), stored.__module__.partition(".")[2]
        return cls(tag.name, tag.version, place) if tag else cls(stored.__name__, None, place)

    def __str__(self) -> str:
        return self.word if self.version is None else f"{self.word}@{self.version}"


@attrs.frozen
class Scope:
    """The classes of some modules and packages."""

    roots: Sequence[str] = _SHARED

    @classmethod
    def of(cls, solver: type) -> "Scope":
        """The solver's module and package, and those of the solvers that it extends."""
        packages = [
            p for p in map(package_of, solver.__mro__) if p not in ("tlkit", "abc", "builtins")
        ]
        return cls(tuple(dict.fromkeys([solver.__module__, *packages])))

    def find(self, name: Name, thoroughly: bool = True) -> type | None:
        """Only a thorough search imports modules that the name does not point to."""
        namesake = None
        for module in self._modules(name.place, thoroughly):
            if cls := self._table(module).get((name.word, name.version is not None)):
                if name.version or not name.place or cls.__module__.endswith(f".{name.place}"):
                    return cls
                namesake = namesake or cls
        return namesake if thoroughly else None

    def upgrade(self, name: Name) -> Callable[..., Any] | None:
        """What builds today's object from the fields of a class that has changed or gone.

        Each package lists these in `upgrades.UPGRADES`, by "tag@version" or by class name.
        """
        tables = (getattr(module, "UPGRADES", {}) for module in self._submodules("upgrades"))
        return next((table[str(name)] for table in tables if str(name) in table), None)

    def shows(self, name: str) -> bool:
        """Whether the first module has a class of this name that is not tlkit's."""
        return (name, False) in self._table(_imported(self.roots[0]))

    def _table(self, module: ModuleType) -> dict[tuple[str, bool], type]:
        """By a word, and whether that is a tag."""
        table: dict[tuple[str, bool], type] = {}
        for cls in list(vars(module).values()):
            is_stored = isinstance(cls, type) and can_be_stored(cls)
            if is_stored and (self.roots == _SHARED) == (package_of(cls) == "tlkit"):
                table[cls.__name__, False] = cls
                if tag := tag_of(cls):
                    table[tag.name, True] = cls
        return table

    def _modules(self, place: str, thoroughly: bool) -> Iterator[ModuleType]:
        """The one at `place`, those that are loaded, and then the rest."""
        inside = tuple(f"{root}." for root in self.roots)
        for name in {f"{root.partition('.')[0]}.{place}" for root in self.roots if place}:
            if f"{name}.".startswith(inside):
                yield from _importable(name)
        yield from map(_imported, self.roots)
        yield from [m for name, m in list(sys.modules.items()) if name.startswith(inside) and m]
        for root in self.roots if thoroughly else ():
            yield from _below(_imported(root))

    def _submodules(self, name: str) -> Iterator[ModuleType]:
        for root in self.roots:
            if hasattr(_imported(root), "__path__") and importlib.util.find_spec(f"{root}.{name}"):
                yield _imported(f"{root}.{name}")


def _imported(name: str) -> ModuleType:
    return sys.modules.get(name) or importlib.import_module(name)


def _importable(name: str) -> Iterator[ModuleType]:
    """The module, unless it is a program or a test, or needs an extra that is not installed."""
    below = name.split(".")[1:]
    if all(
        p.isidentifier() and not p.startswith(("__", "test", "conftest", "setup")) for p in below
    ):
        with contextlib.suppress(ImportError):
            yield _imported(name)


def _below(package: ModuleType) -> Iterator[ModuleType]:
    for found in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
        for module in _importable(found.name):
            yield module
            yield from _below(module)
