"""Write docs/api.md from the docstrings of the public names."""

import importlib
import inspect
import itertools
import pkgutil
import re
import textwrap
from collections.abc import Container, Iterable, Iterator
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
    "Fitting and applying": (
        "fitting.fit",
        "fitting.model",
        "fitting.adopt",
        "core.domain",
        "core.errors",
    ),
    "Diagnosing": ("diagnosis.diagnose", "diagnosis"),
    "Comparing": ("study.comparison", "study.results", "study"),
    "The registry": ("registry", "fitting.inputs"),
    "Writing a solver": (
        *("core.solver", "core.task", "core.predictor"),
        *("core.response", "core.component", "core.stored", "fitting"),
    ),
    "Writing other plugins": ("core.interfaces", "core.reader"),
    "Utilities": ("",),
}
_INTRODUCTION = """\
<!-- Written by scripts/write_api_reference.py. Change the docstrings, and run it again. -->

# API reference

These are the public names, and all other modules are internal. `help()` says more of each, and
`tlkit show NAME` gives a method's own parameters."""
# Only tlkit makes these, so their constructors are not shown.
_RETURNED = {"Model", "Diagnosis", "Results", "Check", "Finding", "Problem", "File"}
# Records behind the tables of docs/statistics.md. Their fields and first paragraph are shown.
_RECORDS = {"Condition", "Contrast", "Summary", "TaskResult", "Trial"}
# Types that few programs name. They are only listed.
_MINOR = {
    "CloseUp",
    "Details",
    "Entry",
    "Metric",
    "PredictedValues",
    "Parameter",
    "ScikitEstimator",
}
# Arguments of `compare` that docs/cli.md describes.
_AS_IN_THE_SHELL = {
    *("baselines", "published", "against", "response", "label", "group", "domain", "ignore"),
    *("pair_by", "protocol", "tune", "scorer", "repeats", "seed", "jobs", "timeout", "engine"),
    *("scheduler", "out", "config"),
}
# Members that mainly serve tlkit itself, or few plugins. They are only named.
_ONLY_NAMED = {
    *("of", "of_shares", "among", "anonymous", "starts_for", "keeps_columns", "get_params"),
    *("set_params", "marked", "ordered_like", "outputs_like", "response", "encoded", "encode"),
    *("decode", "including", "shares", "code_of", "trivial", "relevant", "apply", "distinct"),
    *("unweighted", "without_repeats", "resampled", "shuffled", "claimants", "role", "with_files"),
    *("trials_run", "findings", "document", "entries_of", "place", "convert", "type", "summary"),
    *("pretrain", "standardisation", "space", "batches", "solvers_for", "describe", "origin"),
    *("components", "after", "plain_name", "require_cells", "require_unpacked", "require_depth"),
    *("pooled", "feature_mismatch", "row_scores", "for_task", "arranged", "add_file", "peers"),
    *("grid", "candidates", "has_own_estimator", "running", "takes_models"),
}


def reference() -> str:
    shown: set[Any] = set()
    blocks = [_INTRODUCTION, *_top_level(shown), *_subpackages(shown), *_building_blocks()]
    return "\n\n".join(blocks) + "\n"


def _top_level(shown: set[Any]) -> Iterator[str]:
    names = _public(tlkit) | {"Every component": Component}
    for title, prefixes in _SECTIONS.items():
        own = {}
        for prefix in prefixes:
            for name, value in list(names.items()):
                is_shown = _is_described(value) and name not in _MINOR
                if is_shown and value.__module__.startswith(f"tlkit.{prefix}"):
                    own[name] = names.pop(name)
        yield from _section(title, own, shown)
    yield textwrap.fill(f"Other types and markers: {_listed(names)}.", _WIDTH)


def _subpackages(shown: set[Any]) -> Iterator[str]:
    for module in tlkit.sklearn, tlkit.export, tlkit.testing:
        yield from _section(module.__name__, _public(module), shown)


def _section(title: str, names: dict[str, Any], shown: set[Any]) -> Iterator[str]:
    """A name has a heading if it takes several paragraphs or a list. The others make one list."""
    yield f"## {title}"
    short = []
    for name, value in names.items():
        signature = "" if name in _RETURNED else _signature(value)
        blocks = list(_description(name, value, shown))
        if len(blocks) < 2 and name not in ("diagnose", "suggest"):
            short.append(_bullet(": ".join([f"`{name}{signature}`", *blocks])))
            continue
        yield f"### {name}"
        if signature:
            yield f"```text\n{_filled(name + signature, subsequent_indent='    ')}\n```"
        yield from blocks
    if 0 < len(short) < len(names):
        yield "### Also"
    if short:
        yield "\n".join(short)


def _building_blocks() -> Iterator[str]:
    yield "## Building blocks"
    yield "The built-in methods are made of these, and yours can be too."
    adapt = [f"adapt.{found.name}" for found in pkgutil.iter_modules(tlkit.adapt.__path__)]
    yield "\n".join(filter(None, (_names_of(f"tlkit.{m}") for m in [*adapt, "preprocessing"])))
    for package in tlkit.parts, tlkit.numerics:
        yield f"### {package.__name__}"
        yield _filled(_listed(_public(package)))


def _names_of(module: str) -> str:
    names = _public(importlib.import_module(module))
    return _bullet(f"**{module}**: {_listed(names)}") if names else ""


def _description(name: str, value: Any, shown: set[Any]) -> Iterator[str]:
    text, _, arguments = inspect.cleandoc(value.__doc__ or "").partition("\n\nArgs:\n")
    summary, *paragraphs = text.split("\n\n")[: 1 if name in _RECORDS else None]
    meanings = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE))
    items = [f"`{argument}`: {meaning}" for argument, meaning in meanings.items()]
    if name == "compare":
        items = [item for item in items if item.split("`")[1] not in _AS_IN_THE_SHELL]
        items.append("The others are as [the shell's options](cli.md).")
    members, named = _members(value, shown, meanings) if inspect.isclass(value) else ([], [])
    items += members
    if paragraphs and not paragraphs[0].startswith("- "):
        summary += f" {paragraphs.pop(0)}"
    if named and items:
        items.append(_listed(named))
    elif named and not paragraphs:
        summary += f" Members: {_listed(named)}."
    yield from filter(None, [_filled(summary), *paragraphs, "\n".join(map(_bullet, items))])


def _members(cls: type, shown: set[Any], done: Container[str]) -> tuple[list[str], list[str]]:
    """Its own, and those of bases that have no entry: the described ones, and those only named."""
    own = itertools.takewhile(lambda base: base is cls or not _has_entry(base), cls.__mro__)
    members: dict[str, Any] = {}
    for base in filter(_is_described, own):
        members |= {name: member for name, member in vars(base).items() if name not in members}
    described, named = [], []
    for name, member in members.items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if name[0] == "_" or not inspect.isfunction(function) or name in done:
            continue
        is_named = name in _ONLY_NAMED and cls.__name__ != "Problem"  # Users call `Problem.of`.
        if function.__doc__ and function not in shown and not is_named:
            shown.add(function)
            call = name if isinstance(member, property) else name + _signature(function)
            described.append(f"`{call}`: {function.__doc__}")
        else:
            named.append(name)
    return described, named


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


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _filled(text: str, **indents: Any) -> str:
    return textwrap.fill(" ".join(text.split()), _WIDTH, break_on_hyphens=False, **indents)


def _bullet(text: str) -> str:
    return _filled(text, initial_indent="- ", subsequent_indent="  ")


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
