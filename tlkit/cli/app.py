"""The `tlkit` command."""

import functools
import logging
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tlkit.cli.compare import compare
from tlkit.cli.diagnose import diagnose
from tlkit.cli.models import export, fit, predict, transform
from tlkit.cli.plugins import check, list_installed, new, show
from tlkit.cli.report import report
from tlkit.cli.shared import Commands, say
from tlkit.cli.suggest import suggest
from tlkit.core.errors import InputError

app = typer.Typer(
    cls=Commands, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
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
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Move a model to a new domain: see what changed, adapt, predict, and compare methods."""
    logger = logging.getLogger("tlkit")
    logger.handlers = [_ToStandardError()]
    logger.setLevel(logging.INFO)


def _register(name: str, command: Callable[..., None]) -> None:
    """Add a command, whose refused input ends in a message and exit status 2."""

    @app.command(name)
    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except InputError as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None


_register("diagnose", diagnose)
_register("suggest", suggest)
_register("fit", fit)
_register("predict", predict)
_register("transform", transform)
_register("export", export)
_register("compare", compare)
_register("report", report)
_register("list", list_installed)
_register("show", show)
_register("new", new)
_register("check", check)
