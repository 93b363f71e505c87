"""Options and helpers that several commands use."""

import contextlib
import enum
import errno
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from tlkit.core.component import Component, ResponseKind, by_owner
from tlkit.core.errors import InputError
from tlkit.registry import Registry
from tlkit.tables.options import DEFAULT_OPTIONS
from tlkit.tables.text import printable


class Format(enum.StrEnum):
    table = "table"
    json = "json"


class Commands(typer.core.TyperGroup):
    """No console, full disk, closed pipe or lack of memory ends in a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().main(*arguments, **options)
            finally:
                sys.stdout.flush()
        except (OSError, MemoryError) as error:
            with contextlib.suppress(OSError):
                if not _is_closed_pipe(error):
                    say(f"Error: {str(error) or 'there is not enough memory'}.")
                # Python flushes again as it exits, and would report the failure once more.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit(1) from None


def _is_closed_pipe(error: Exception) -> bool:
    """Windows reports one as an invalid argument."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_invalid and sys.platform == "win32")


def completer(kind: str | None = None) -> Callable[[str], list[str]]:
    """Shell completion for the names of one kind, or of all."""

    def complete(incomplete: str) -> list[str]:
        with contextlib.redirect_stdout(sys.stderr):
            found = Registry.discover().components.items()
        return [n for n, c in found if n.startswith(incomplete) and kind in (None, c.kind)]

    return complete


Name = Annotated[
    str,
    typer.Argument(help="A solver, dataset or other component.", autocompletion=completer()),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
PluginFiles = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Also load this plugin file. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME.PARAMETER=VALUE",
        help="Set a method's parameter, or a file option such as files.missing=-999. Repeatable.",
    ),
]
Sources = Annotated[
    list[Path] | None,
    typer.Option(
        "--source", metavar="FILE", help="Labelled source rows, or a folder of domains. Repeatable."
    ),
]
Target = Annotated[Path | None, typer.Option(metavar="FILE", help="Unlabelled target rows.")]
Shots = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Labelled target rows. Repeatable.")
]
Shares = Annotated[
    str | None,
    typer.Option(
        metavar="A=0.1,B=0.9", help="The target's class shares, roughly; or source, or equal."
    ),
]
Label = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="The labels: a name, a position from 1, or last. Repeat it for several values.",
    ),
]
PairBy = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Rows with one value here are one sample, measured twice."),
]
ResponseOption = Annotated[
    ResponseKind | None,
    typer.Option("--response", help="What the labels are. By default, fractions mean values."),
]
TaskOption = Annotated[
    str | None,
    typer.Option("--task", metavar="A+B:C", help="The source and target among several domains."),
]
Identifier = Annotated[
    str | None, typer.Option("--id", metavar="COLUMN", help="Copy this column to the output.")
]
Group = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Rows with one value here are never split up.")
]
DomainColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Split the --source file into domains.")
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. Repeatable.")
]
Tune = Annotated[
    str | None,
    typer.Option(
        metavar="SCORER",
        help="Choose parameters by this scorer, or by `default`.",
        autocompletion=completer("scorer"),
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
FILES = DEFAULT_OPTIONS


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


def load_registry(files: Sequence[Path] | None) -> Registry:
    with output_to_stderr():
        registry = Registry.discover()
        for plugin in registry.plugins:
            for problem in plugin.problems:
                say(f"Plugin {plugin}: {problem}")
        for file in files or ():
            registry.add_file(file)
    return registry


def parse_settings(assignments: Sequence[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME.PARAMETER=VALUE, not {assignment!r}.")
        settings[key.strip()] = value.strip()
    return settings


def file_settings(assignments: Sequence[str] | None, **shortcuts: object) -> dict[str, Any]:
    """The settings, with options such as --label written as `files.label`."""
    if isinstance(labels := shortcuts.get("label"), list) and len(labels) == 1:
        shortcuts["label"] = labels[0]
    given = {f"{FILES.name}.{key}": value for key, value in shortcuts.items() if value}
    return {**parse_settings(assignments), **given}


def configure(settings: Mapping[str, Any], *parts: Component) -> list[Any]:
    """The parts with their settings applied. A setting for anything else is refused."""
    grouped = by_owner(settings, [part.name for part in parts])
    return [part.configured(grouped.get(part.name, {})) for part in parts]
