"""`tlkit check`."""

import textwrap
from collections import Counter

import typer

from tlkit.cli import shared
from tlkit.tables.text import printable


def check(
    name: shared.Name, settings: shared.Settings = None, plugin: shared.PluginFiles = None
) -> None:
    """Check that a solver, or any other kind of component, keeps tlkit's contracts.

    Exit status: 0 if it does, even with advice, and 1 if a check failed.
    """
    from tlkit.testing import checks_for

    given = shared.load_registry(plugin).resolve(name)
    [component] = shared.configure(shared.parse_settings(settings), given)
    counts: Counter[str] = Counter()
    for item in checks_for(component):
        with shared.output_to_stderr():
            finding = item.run()
        counts[finding.status] += 1
        typer.echo(f"{finding.status:<9}{item.title}")
        for line in textwrap.wrap(printable(finding.message), 88):
            typer.echo(" " * 11 + line)
    typer.echo(f"\n{name}: " + ", ".join(f"{count} {status}" for status, count in counts.items()))
    if counts["failed"]:
        raise typer.Exit(1)
