"""Finding the class that a model file names.

A file names tags, classes and solvers, but no modules. They are looked for in the solver's own
package and in tlkit, so a file cannot make tlkit import anything else.
"""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from tlkit.core.stored import tag_of

_SHARED = tuple(
    f"tlkit.{name}" for name in ("core", "parts", "numerics", "adapt", "tables", "preprocessing")
)


def package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def can_be_stored(cls: type) -> bool:
    return attrs.has(cls) or hasattr(cls, "from_stored")


@attrs.frozen
class Scope:
    """The classes of some modules and packages."""

    roots: Sequence[str] = _SHARED

    @classmethod
    def of(cls, solver: type) -> "Scope":
        """The solver's module and package, and those of the solvers that it extends."""
        own = [
            base for base in solver.__mro__ if package_of(base) not in ("tlkit", "abc", "builtins")
        ]
        roots = [solver.__module__, *map(package_of, own)]
        return cls(tuple(dict.fromkeys(roots)))

    def tagged(self, tag: str) -> type | None:
        found = self._classes(f'"{tag}"')
        return next((c for c in found if getattr(tag_of(c), "name", None) == tag), None)

    def named(self, name: str, within: str | None = None) -> type | None:
        """`within`, the last part of a module's name, chooses among namesakes."""
        first = None
        for cls in self._classes(f"class {name}"):
            if cls.__name__ == name:
                if within in (None, cls.__module__.rpartition(".")[2]):
                    return cls
                first = first or cls
        return first

    def shows(self, name: str) -> bool:
        """Whether the first module has a class of this name that is not tlkit's."""
        value = vars(_imported(self.roots[0])).get(name)
        return isinstance(value, type) and can_be_stored(value) and package_of(value) != "tlkit"

    def format_1(self, name: str) -> Callable[..., Any] | None:
        """What builds today's object from the fields that a class had in format 1."""
        for root in self.roots:
            is_package = hasattr(_imported(root), "__path__")
            if is_package and importlib.util.find_spec(f"{root}.format_1"):
                upgrades = getattr(_imported(f"{root}.format_1"), "CLASSES", {})
                if name in upgrades:
                    return upgrades[name]  # type: ignore[no-any-return]
        return None

    def _classes(self, clue: str) -> Iterator[type]:
        is_shared = self.roots == _SHARED
        for module in self._modules(clue):
            for value in list(vars(module).values()):
                is_class = isinstance(value, type) and can_be_stored(value)
                if is_class and is_shared == (package_of(value) == "tlkit"):
                    yield value

    def _modules(self, clue: str) -> Iterator[ModuleType]:
        """Those that are loaded come first, and then those whose text holds the clue."""
        packages = [_imported(root) for root in self.roots]
        inside = tuple(f"{root}." for root in self.roots)
        yield from packages
        yield from [m for name, m in list(sys.modules.items()) if name.startswith(inside) and m]
        files = {name: file for package in packages for name, file in _files(package)}
        for name in sorted(files, key=lambda name: clue.encode() not in files[name].read_bytes()):
            with contextlib.suppress(ImportError):  # It may need an extra that is not installed.
                yield _imported(name)


def _imported(name: str) -> ModuleType:
    return sys.modules.get(name) or importlib.import_module(name)


def _files(package: ModuleType) -> Iterator[tuple[str, Path]]:
    for folder in getattr(package, "__path__", []):
        for file in sorted(Path(folder).rglob("*.py")):
            parts = file.relative_to(folder).with_suffix("").parts
            parts = parts[:-1] if parts[-1] == "__init__" else parts
            if not any(part.startswith(("__", "test", "conftest", "setup")) for part in parts):
                yield ".".join([package.__name__, *parts]), file
