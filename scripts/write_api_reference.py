"""Write docs/api.md and docs/building-blocks.md from the docstrings of the public names."""

import importlib
import inspect
import pkgutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

import tlkit

DOCS = Path(__file__).parents[1] / "docs"
# A top-level name goes under the first title that has a prefix of its module.
SECTIONS = {
    "Fitting and applying": ("fitting.fit", "fitting.model", "core.domain", "core.errors"),
    "Diagnosing": ("diagnosis",),
    "Comparing": ("study",),
    "The registry": ("registry", "fitting.inputs", "core.hooks"),
    "Writing a plugin": ("",),
}


def references() -> dict[Path, str]:
    pages = {"api.md": _api(), "building-blocks.md": _building_blocks()}
    return {DOCS / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


def _api() -> Iterator[str]:
    yield "# API reference"
    yield (
        "These are the public names, with the [building blocks](building-blocks.md) for plugins. "
        "Other modules are\ninternal. `tlkit show NAME` gives a method's own parameters."
    )
    names = _public(tlkit)
    for title, prefixes in SECTIONS.items():
        yield f"## {title}"
        for prefix in prefixes:
            for name, value in list(names.items()):
                if _is_described(value) and value.__module__.startswith(f"tlkit.{prefix}"):
                    yield from _entry(name, names.pop(name))
    yield f"Also: {', '.join(f'`{name}`' for name in names)}."
    for module in tlkit.sklearn, tlkit.export, tlkit.testing:
        yield f"## {module.__name__}"
        for name, value in _public(module).items():
            yield from _entry(name, value)


def _building_blocks() -> Iterator[str]:
    yield "# Building blocks"
    yield (
        "What the built-in methods are made of, for [your own](plugins.md). "
        "`help()` on a name gives the details."
    )
    adapt = [f"adapt.{module.name}" for module in pkgutil.iter_modules(tlkit.adapt.__path__)]
    for name in *adapt, "parts", "numerics", "preprocessing":
        module = importlib.import_module(f"tlkit.{name}")
        yield f"## {module.__name__}"
        yield _summary(module)
        rows = [
            f"| `{name}{_signature(value)}` | {_summary(value).replace('|', '&#124;')} |"
            if _is_described(value)
            else f"| `{name}` | A constant or type |"
            for name, value in _public(module).items()
        ]
        yield "\n".join(["| Name | What it is |", "|---|---|", *rows])


def _public(module: ModuleType) -> dict[str, Any]:
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    found = {name: getattr(module, name) for name in getattr(module, "__all__", own)}
    return {n: v for n, v in found.items() if n[0] != "_" and not inspect.ismodule(v)}


def _is_described(value: Any) -> bool:
    is_code = inspect.isclass(value) or inspect.isfunction(value)
    return is_code and value.__module__.startswith("tlkit")


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if signature := _signature(value):
        lines = textwrap.wrap(name + signature, 100, subsequent_indent="    ")
        yield "\n".join(["```text", *lines, "```"])
    if value.__doc__:
        yield inspect.cleandoc(value.__doc__)
    if members := list(_members(value)) if inspect.isclass(value) else []:
        yield "\n".join(members)


def _members(cls: type) -> Iterator[str]:
    """Its own, and those of bases that have no entry."""
    bases = [b for b in cls.__mro__ if b is cls or b.__name__ not in dir(tlkit)]
    seen = set()
    for name, member in (item for b in bases if _is_described(b) for item in vars(b).items()):
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if name[0] != "_" and name not in seen and inspect.isfunction(function):
            seen.add(name)
            call = "" if isinstance(member, property) else _signature(function)
            text = " ".join((function.__doc__ or "").split())
            yield textwrap.fill(
                f"- `{name}{call}`{': ' * bool(text)}{text}", 110, subsequent_indent="  "
            )


def _signature(value: Any) -> str:
    """Without annotations. An exception or an interface has none."""
    if inspect.isclass(value) and (inspect.isabstract(value) or issubclass(value, Exception)):
        return ""
    if getattr(value, "_is_protocol", False):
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


def _summary(value: Any) -> str:
    return " ".join(inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0].split())


if __name__ == "__main__":
    for page, text in references().items():
        page.write_text(text, "utf-8")
