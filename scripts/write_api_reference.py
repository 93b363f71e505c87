"""Write docs/api.md from the docstrings of the public names."""

import importlib
import inspect
import itertools
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

import tlkit
from tlkit.core.component import Component

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
_WIDTH = 100
# A top-level name goes under the first title that has a prefix of its module.
_SECTIONS = {
    "Fitting and applying": ("fitting.fit", "fitting.model", "core.domain", "core.errors"),
    "Diagnosing": ("diagnosis.diagnose", "diagnosis"),
    "Comparing": ("study.comparison", "study.results", "study"),
    "The registry": ("registry", "fitting.inputs"),
    "Writing a solver": (
        *("core.solver", "core.task", "core.predictor"),
        *("core.response", "core.parameters", "core.component", "core.stored", "fitting"),
    ),
    "Writing other plugins": ("core.interfaces", "core.reader"),
    "Utilities": ("",),
}
_INTRODUCTION = """\
<!-- Written by scripts/write_api_reference.py. Change the docstrings, and run it again. -->

# API reference

These are the public names, and all other modules are internal. `tlkit show NAME` gives a method's
own parameters."""


def reference() -> str:
    shown: set[Any] = set()
    blocks = [_INTRODUCTION, *_top_level(shown), *_subpackages(shown), *_building_blocks()]
    return "\n\n".join(blocks) + "\n"


def _top_level(shown: set[Any]) -> Iterator[str]:
    names = _public(tlkit) | {"Every component": Component}
    for title, prefixes in _SECTIONS.items():
        yield f"## {title}"
        for prefix in prefixes:
            for name, value in list(names.items()):
                if _is_described(value) and value.__module__.startswith(f"tlkit.{prefix}"):
                    yield from _entry(name, names.pop(name), shown)
    yield textwrap.fill(f"Types and markers: {_listed(names)}.", _WIDTH)


def _subpackages(shown: set[Any]) -> Iterator[str]:
    for module in tlkit.sklearn, tlkit.export, tlkit.testing:
        yield f"## {module.__name__}"
        for name, value in _public(module).items():
            yield from _entry(name, value, shown)


def _building_blocks() -> Iterator[str]:
    yield "## Building blocks"
    yield "The built-in methods are made of these, and yours can be too. `help()` describes each."
    adapt = [f"adapt.{found.name}" for found in pkgutil.iter_modules(tlkit.adapt.__path__)]
    yield "\n".join(_names_of(f"tlkit.{name}") for name in [*adapt, "preprocessing"])
    for package in tlkit.parts, tlkit.numerics:
        yield f"### {package.__name__}"
        homes: dict[str, list[str]] = {}
        for name, value in _public(package).items():
            homes.setdefault(value.__module__ if _is_described(value) else "", []).append(name)
        yield "\n".join(
            _bullet(f"{_listed(names)}: {_summary(home) if home else 'Types and constants.'}")
            for home, names in homes.items()
        )


def _names_of(module: str) -> str:
    names = _public(importlib.import_module(module))
    return _bullet(f"**{module}**: {_summary(module)} {_listed(names)}")


def _entry(name: str, value: Any, shown: set[Any]) -> Iterator[str]:
    yield f"### {name}"
    if signature := _signature(value):
        lines = textwrap.wrap(name + signature, _WIDTH, subsequent_indent="    ")
        yield "\n".join(["```text", *lines, "```"])
    text, _, arguments = inspect.cleandoc(value.__doc__ or "").partition("\n\nArgs:\n")
    if text:
        yield text
    if described := re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE):
        yield "\n".join(_bullet(f"`{argument}`: {meaning}") for argument, meaning in described)
    if members := list(_members(value, shown)) if inspect.isclass(value) else []:
        yield "\n".join(members)


def _members(cls: type, shown: set[Any]) -> Iterator[str]:
    """Its own, and those of bases that have no entry. Those already `shown` are only named."""
    own = itertools.takewhile(lambda base: base is cls or not _has_entry(base), cls.__mro__)
    members: dict[str, Any] = {}
    for base in filter(_is_described, own):
        members |= {name: member for name, member in vars(base).items() if name not in members}
    plain = []
    for name, member in members.items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if name[0] != "_" and inspect.isfunction(function):
            call = name if isinstance(member, property) else name + _signature(function)
            if function.__doc__ and function not in shown:
                shown.add(function)
                yield _bullet(f"`{call}`: {function.__doc__}")
            else:
                plain.append(name if function in shown else call)
    if plain:
        yield _bullet(_listed(plain))


def _has_entry(cls: type) -> bool:
    return cls is Component or cls.__name__ in dir(tlkit)


def _public(module: ModuleType) -> dict[str, Any]:
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    found = {name: getattr(module, name) for name in getattr(module, "__all__", own)}
    return {n: v for n, v in found.items() if n[0] != "_" and not inspect.ismodule(v)}


def _is_described(value: Any) -> bool:
    is_code = inspect.isclass(value) or inspect.isfunction(value)
    return is_code and value.__module__.startswith("tlkit")


def _signature(value: Any) -> str:
    """Without annotations. An exception or an interface has none."""
    if inspect.isclass(value) and (inspect.isabstract(value) or issubclass(value, Exception)):
        return ""
    if value is Component or getattr(value, "_is_protocol", False):
        return ""
    parameters = []
    for name, parameter in inspect.signature(value).parameters.items():
        if name not in ("self", "cls") and name[0] != "_":
            is_made = parameter.default is attrs.NOTHING or " at 0x" in repr(parameter.default)
            default = _Ellipsis() if is_made else parameter.default
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


class _Ellipsis:
    def __repr__(self) -> str:
        return "..."


def _summary(module: str) -> str:
    return (importlib.import_module(module).__doc__ or "").partition("\n\n")[0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _bullet(text: str) -> str:
    words = " ".join(text.split())
    return textwrap.fill(
        words, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
    )


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
