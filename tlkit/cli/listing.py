"""`tlkit list`."""

import json
from typing import Annotated, Any

import attrs
import typer

from tlkit.cli.shared import Format, FormatOption, PluginFiles, load_registry
from tlkit.core.errors import unknown
from tlkit.core.hooks import INTERFACES
from tlkit.registry import Registry
from tlkit.tables.text import columns

_KINDS = [interface.kind for interface in INTERFACES.values()]
_CHOICES = [f"{kind}s" for kind in (*_KINDS, "plugin")]


def list_installed(
    kind: Annotated[str | None, typer.Argument(help=f"One of: {', '.join(_CHOICES)}.")] = None,
    output: FormatOption = Format.table,
    plugin: PluginFiles = None,
) -> None:
    """List the installed solvers, datasets and other components, or the plugins."""
    if kind is not None and kind not in _CHOICES:
        raise unknown("kind", kind, _CHOICES)
    registry = load_registry(plugin)
    kinds = _KINDS if kind is None else [kind.removesuffix("s")]
    entries = _plugins(registry) if kind == "plugins" else _components(registry, kinds)
    if output is Format.json:
        typer.echo(json.dumps(entries, indent=2, default=repr))
        return
    keys = ["name", "distribution", "version"] if kind == "plugins" else ["kind", "name"]
    keys.append("summary")
    typer.echo("\n".join(columns([keys, *([entry[key] for key in keys] for entry in entries)])))


def _components(registry: Registry, kinds: list[str]) -> list[dict[str, Any]]:
    return [
        registry.describe(name)
        for kind in kinds
        for name, c in sorted(registry.components.items())
        if c.kind == kind
    ]


def _plugins(registry: Registry) -> list[dict[str, Any]]:
    entries = []
    for plugin in registry.plugins:
        names = [n for n in registry.components if registry.origin(n) == plugin]
        summary = "; ".join(
            filter(None, ["disabled" if plugin.disabled else ", ".join(names), *plugin.problems])
        )
        entry = {"kind": "plugin", "plugin": plugin.name, "provides": names, "summary": summary}
        entries.append(entry | attrs.asdict(plugin))
    return entries
