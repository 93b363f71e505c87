"""Options and helpers that several commands use."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import typer

from tlkit.core.component import Component, by_owner
from tlkit.registry import Registry
from tlkit.tables.options import DEFAULT_OPTIONS
from tlkit.tables.text import printable

Format = Literal["table", "json"]


def _completer(kind: str) -> Callable[[str], list[str]] | None:
    """Shell completion for the names of one kind of component, or of `any`."""

    def complete(incomplete: str) -> list[str]:
        with contextlib.redirect_stdout(sys.stderr):
            found = Registry.discover().components.items()
        return [n for n, c in found if n.startswith(incomplete) and kind in ("any", c.kind)]

    return complete if kind else None


def argument(help: str, default: Any = ..., names: str = "") -> Any:
    return typer.Argument(default, help=help, autocompletion=_completer(names))


def option(metavar: Any, help: str, *flags: str, default: Any = None, names: str = "") -> Any:
    complete = _completer(names)
    return typer.Option(default, *flags, metavar=metavar, help=help, autocompletion=complete)


FORMAT = option("table|json", "How to print the result.", "--format", default="table")
SOURCE = option("FILE", "Labelled source rows, or a folder of domains. Repeatable.")
TARGET = option("FILE", "Unlabelled target rows.")
SHOTS = option("FILE", "Labelled target rows. Repeatable.")
SHARES = option("A=0.1,B=0.9", "The target's class shares, roughly; or source, or equal.")
RESPONSE = option("classes|values", "What the labels are. By default, fractions mean values.")
TASK = option("A+B:C", "The source and target among several domains.")
TUNE = option("SCORER", "Choose parameters by this scorer, or by `default`.", names="scorer")
SEED = option("N", "The same seed gives the same result.", default=0)
OUT_CSV = option("FILE.csv", "Write a new file instead of printing.")


def say(message: str) -> None:
    """Messages go to standard error, which leaves standard output to the results."""
    print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def output_to_stderr() -> Iterator[None]:
    """For running plugins, whose printing, even from C or a child process, would spoil results."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextlib.contextmanager
def warnings_said() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught, output_to_stderr():
        yield
    for warning in caught:
        say(f"Warning: {warning.message}")


def configure(settings: Mapping[str, Any], *parts: Component) -> list[Any]:
    """The parts and then the file options, with their settings. Any other setting is refused."""
    grouped = by_owner(settings, [part.name for part in (*parts, DEFAULT_OPTIONS)])
    return [part.configured(grouped.get(part.name, {})) for part in (*parts, DEFAULT_OPTIONS)]


def load_registry(files: Sequence[Path] | None = None) -> Registry:
    with output_to_stderr():
        registry = Registry.discover()
        for plugin in registry.plugins:
            for problem in plugin.problems:
                say(f"Plugin {plugin}: {problem}")
        for file in files or ():
            registry.add_file(file)
    return registry
