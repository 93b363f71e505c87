"""The commands about plugins: `tlkit list`, `show`, `new` and `check`."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import typer

import tlkit
from tlkit.cli import shared
from tlkit.cli.shared import Format, argument, configure, option, output_to_stderr
from tlkit.core.component import Component, ResponseKind, spell
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.hooks import INTERFACES
from tlkit.core.interfaces import Evaluator
from tlkit.core.solver import Solver
from tlkit.registry import Registry
from tlkit.tables.options import DEFAULT_OPTIONS
from tlkit.tables.text import columns, printable

_KINDS = [interface.kind for interface in INTERFACES.values()]
_CHOICES = [f"{kind}s" for kind in (*_KINDS, "plugin")]
_NAME = argument("A solver, dataset or other component.", names="any")


def list_installed(
    registry: Registry,
    kind: str | None = argument(f"One of: {', '.join(_CHOICES)}.", None),
    output: Format = shared.FORMAT,
) -> None:
    """List the installed solvers, datasets and other components, or the plugins."""
    if kind is not None and kind not in _CHOICES:
        raise unknown("kind", kind, _CHOICES)
    found = sorted(_parts_of(None, registry), key=lambda c: (_KINDS.index(c.kind), c.name))
    found = [component for component in found if kind in (None, f"{component.kind}s")]
    keys, entries = ["kind", "name", "summary"], list[dict[str, Any]]()
    if kind == "plugins":
        keys, entries = ["name", "distribution", "version", "summary"], _plugins(registry)
    if output == "json":
        entries += [registry.describe(component.name) for component in found]
        typer.echo(json.dumps(entries, indent=2, default=repr))
    else:
        entries += [{"kind": c.kind, "name": c.name, "summary": c.summary()} for c in found]
        typer.echo("\n".join(columns([keys, *([entry[k] for k in keys] for entry in entries)])))


def _parts_of(benchmark: str | None, registry: Registry) -> list[type[Component]]:
    """A benchmark's collections, or all the components that are in none."""
    return [c for c in registry.components.values() if getattr(c, "part_of", None) == benchmark]


def _plugins(registry: Registry) -> list[dict[str, Any]]:
    entries = []
    for plugin in registry.plugins:
        names = [c.name for c in _parts_of(None, registry) if registry.origin(c.name) == plugin]
        state = "disabled" if plugin.disabled else ", ".join(names)
        summary = "; ".join(filter(None, [state, *plugin.problems]))
        entry = {"kind": "plugin", "plugin": plugin.name, "provides": names, "summary": summary}
        entries.append(entry | attrs.asdict(plugin))
    return entries


def show(registry: Registry, name: str = _NAME) -> None:
    """Describe one component: what it does and needs, its parameters and its paper.

    `tlkit show MODEL` describes a model file, and `tlkit show files` the options for reading yours.
    """
    if name == DEFAULT_OPTIONS.name:
        lines = [*_lines(DEFAULT_OPTIONS)]
    elif name not in registry.components and (Path(name).is_file() or Path(name).suffix):
        lines = [*map(printable, _model_lines(tlkit.load(name, registry)))]
    else:
        origin, component = registry.origin(name), registry.components[name]()
        lines = [f"{name}: {component.kind} from the plugin {origin}\n", *_lines(component)]
        if parts := [(f"  {part.name}", part.summary()) for part in _parts_of(name, registry)]:
            lines += ["\nCollections, each of which is also a dataset", *columns(parts)]
    typer.echo("\n".join(lines))


def _model_lines(model: "tlkit.Model") -> Iterator[str]:
    solver, schema, known = model.solver, model.input_schema, model.familiarity
    changed = [p.name for p in solver.parameters() if getattr(solver, p.name) != p.default]
    answers = getattr(model.response, "labels", getattr(model.response, "names", ()))
    features = [
        f"{name} ({listing(schema.levels[name], 5)})" if name in schema.levels else name
        for name in (schema.features if schema.columns else ())
    ]
    abilities = {"predict_proba": "--proba", "predict_interval": "--interval"}
    rows = [
        ("method", " ".join([solver.name, *(f"{n}={spell(getattr(solver, n))}" for n in changed)])),
        (model.response.kind, listing(answers, 20)),
        ("features", listing(features, 30) or f"{model.n_features}, by position"),
        ("target labels", "used" if model.had_shots else "none"),
    ]
    if source := known.source if known else None:
        shares = [f"{share:.0%}" for share in source.shares] if hasattr(model, "classes") else []
        ending = f"; shares {listing(shares, 20)}" if shares else ""
        rows.append(("source", f"{source.n_rows:,} rows{ending}"))
    flags = [flag for method, flag in abilities.items() if hasattr(model.fitted, method)]
    flags += ["--unfamiliar"] if known else []
    yield from columns([*rows, ("predict takes", listing(flags) or "no extras")])
    yield from ["", *model.explanation.splitlines()] if model.explanation else ()


def _lines(component: Component) -> Iterator[str]:
    yield component.description()
    if needs := _needs(component):
        yield "\nNeeds"
        yield from (f"  {line}" for line in columns(needs))
    if parameters := component.parameters():
        yield f"\nParameters (--set {component.name}.NAME=VALUE)"
        for parameter in parameters:
            default = spell(getattr(component, parameter.name)) or "(empty)"
            yield f"  {parameter.name}: {parameter.type} = {default}"
            yield from _indented(parameter.help, 6)
            if parameter.search:
                yield f"      --tune tries {', '.join(map(spell, parameter.search))}."
    if component.papers:
        yield "\nPapers" if len(component.papers) > 1 else "\nPaper"
        for paper in component.papers:
            yield from _indented(str(paper), 2)


def _needs(component: Component) -> list[tuple[str, str]]:
    responses = getattr(getattr(component, "needs", component), "responses", ())
    rows = [("response", " or ".join(sorted(responses)))] if responses else []
    if isinstance(component, Evaluator) and component.needs_probabilities:
        rows.append(("probabilities", "required"))
    if isinstance(component, Solver):
        needs = component.needs
        rows += [
            ("labelled target rows (shots)", needs.shots),
            ("unlabelled target rows", needs.unlabelled),
            ("samples measured in both domains (pairs)", needs.pairs),
            ("the same features in both domains", "required" if needs.same_features else "no"),
            ("the target's class shares", "optional" if needs.shares else "unused"),
            ("a trained model as the source", "optional" if component.takes_models else "no"),
            ("sparse rows", "stay sparse" if needs.sparse else "are made dense"),
        ]
    return rows


def _indented(text: str, depth: int) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=" " * depth, subsequent_indent=" " * depth)


def new(
    name: str = argument("Such as my-method. Also the new folder's name."),
    kind: str = option(
        None, "solver, dataset, protocol, evaluator, scorer or estimator.", default="solver"
    ),
    response: str = option(None, "What it is for: classes or values.", default="classes"),
) -> None:
    """Write an installable plugin package that works as it is."""
    from tlkit.scaffold import write_plugin

    if name in shared.load_registry().components or name == DEFAULT_OPTIONS.name:
        raise InputError(f"The name {name!r} is taken. Choose another.")
    write_plugin(Path(name), name, kind, response)
    typer.echo(f"Wrote ./{name}. Next: pip install -e ./{name} && tlkit check {name}")


def check(
    registry: Registry,
    settings: dict[str, Any],
    name: str = _NAME,
    source: list[Path] | None = shared.SOURCE,
    target: Path | None = shared.TARGET,
    shots: list[Path] | None = shared.SHOTS,
    response: ResponseKind | None = shared.RESPONSE,
) -> None:
    """Check that a solver, or any other kind of component, keeps tlkit's contracts.

    With --source, a solver is checked on your own rows, and not on made-up ones.
    Exit status: 0 if it does, even with advice, and 1 if a check failed.
    """
    from tlkit.testing import Problem, checks_for

    component, options = configure(settings, registry.resolve(name))
    if not source and (target or shots):
        raise InputError("--target and --shots need --source.")
    own = source and Problem.of(source, target, shots or None, files=options, response=response)
    counts: Counter[str] = Counter()
    for item in checks_for(component, own or None):
        with output_to_stderr():
            finding = item.run()
        counts[finding.status] += 1
        typer.echo(f"{finding.status:<9}{item.title}")
        for line in _indented(printable(finding.message), 11):
            typer.echo(line)
    typer.echo(f"\n{name}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    if counts.keys() == {"skipped"}:
        raise InputError(f"{name} declined every check. Give it rows that it takes, with --source.")
    if counts["failed"]:
        raise typer.Exit(1)
