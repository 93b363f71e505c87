"""The `tlkit` command, and the options that give each command its `registry` and `settings`."""

import contextlib
import errno
import inspect
import io
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer.core

from tlkit.cli import adapting, comparing, plugins
from tlkit.cli.shared import load_registry, option, say
from tlkit.core.errors import InputError

_ONE, _SEVERAL = str | None, list[str] | None
_SET = "Set a method's parameter, or a file option such as files.missing=-999. Repeatable."
_LABEL = "The labels: a name, a position from 1, or last. Repeat it for several values."
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "label": (_SEVERAL, "COLUMN", _LABEL),
    "group": (_ONE, "COLUMN", "Rows with one value here are never split up."),
    "ignore": (_SEVERAL, "COLUMN", "Leave this column out. Repeatable."),
    "domain": (_ONE, "COLUMN", "Split the --source file into domains."),
    "pair_by": (_ONE, "COLUMN", "Rows with one value here are one sample, measured twice."),
    "set": (_SEVERAL, "NAME.PARAMETER=VALUE", _SET),
    "plugin": (list[Path] | None, "FILE.py", "Also load this plugin file. Repeatable."),
}


class _Commands(typer.core.TyperGroup):
    """No refused input, console, full disk, closed pipe or lack of memory ends in a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().main(*arguments, **options)
            finally:
                sys.stdout.flush()
        except InputError as error:
            say(f"Error: {error}")
            raise SystemExit(2) from None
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


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"tlkit {version('tlkit')}")
        raise typer.Exit


@app.callback()
def main(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version and exit."
    ),
) -> None:
    """Move a model to a new domain: see what changed, adapt, predict, and compare methods."""
    logger = logging.getLogger("tlkit")
    logger.handlers = [_ToStandardError()]
    logger.setLevel(logging.INFO)


def _register(command: Callable[..., None], columns: str = "") -> None:
    """Its `registry` comes from --plugin, and its `settings` from --set and the `columns`."""
    own = inspect.signature(command).parameters
    added = columns.split() + ["set"] * ("settings" in own) + ["plugin"] * ("registry" in own)
    parameters = [p for name, p in own.items() if name not in ("registry", "settings")]
    for name in added:
        annotation, metavar, help = _OPTIONS[name]
        kind, default = inspect.Parameter.KEYWORD_ONLY, option(metavar, help)
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))

    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in added}
        arguments |= {"registry": load_registry(given.pop("plugin"))} if "plugin" in given else {}
        arguments |= {"settings": _settings(given)} if "set" in given else {}
        command(**arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command(command.__name__.partition("_")[0], help=command.__doc__)(run)


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    """Those of --set, and then options such as --label written as `files.label`."""
    settings = {}
    for assignment in given.pop("set") or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME.PARAMETER=VALUE, not {assignment!r}.")
        settings[key.strip()] = value.strip()
    if len(given["label"] or ()) == 1:
        given["label"] = given["label"][0]
    return settings | {f"files.{name}": value for name, value in given.items() if value}


_register(adapting.diagnose, "label group ignore domain")
_register(adapting.suggest, "label group ignore domain")
_register(adapting.fit, "label group ignore domain pair_by")
_register(adapting.predict, "label ignore")
_register(adapting.transform, "label ignore")
_register(adapting.export)
_register(comparing.compare, "label group ignore domain pair_by")
_register(comparing.report)
_register(plugins.list_installed)
_register(plugins.show)
_register(plugins.new)
_register(plugins.check, "label ignore pair_by")
