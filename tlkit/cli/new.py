"""`tlkit new`."""

from pathlib import Path
from typing import Annotated

import typer

from tlkit.cli import shared
from tlkit.core.errors import InputError


def new(
    name: Annotated[str, typer.Argument(help="Such as my-method. Also the new folder's name.")],
    kind: Annotated[
        str, typer.Option(help="solver, dataset, protocol, evaluator, scorer or estimator.")
    ] = "solver",
    response: Annotated[str, typer.Option(help="What it is for: classes or values.")] = "classes",
) -> None:
    """Write an installable plugin package that works as it is."""
    from tlkit.scaffold import write_plugin

    registry = shared.load_registry(None)
    if name in registry.components or name == shared.FILES.name:
        raise InputError(f"The name {name!r} is taken. Choose another.")
    write_plugin(Path(name), name, kind, response)
    typer.echo(f"Wrote ./{name}. Next: pip install -e ./{name} && tlkit check {name}")
