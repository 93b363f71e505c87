"""`tlkit predict` and `tlkit transform`, which differ only in the columns that they write."""

from __future__ import annotations

import csv
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import attrs
import typer

import tlkit
from tlkit.cli import shared
from tlkit.tables.text import spreadsheet_cell

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")]
RowsFile = Annotated[Path, typer.Argument(metavar="FILE", help="Target rows.")]
Identifier = Annotated[
    str | None, typer.Option("--id", metavar="COLUMN", help="Copy this column to the output.")
]
Output = Iterable[tuple[str, list[Any]]]


def predict(
    model: ModelFile,
    file: RowsFile,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    identifier: Identifier = None,
    label: shared.Label = None,
    ignore: shared.Ignore = None,
    settings: shared.Settings = None,
    plugin: shared.PluginFiles = None,
) -> None:
    """Write CSV with a label for each row of a file, in order."""

    def columns(model: tlkit.Model, X: tlkit.Array) -> Output:
        spelled = {c: spreadsheet_cell(str(c)) for c in model.classes.tolist()}
        yield "prediction", [spelled[c] for c in model.predict(X).tolist()]
        if proba:
            names = (f"probability_{c}" for c in spelled)
            yield from zip(names, model.predict_proba(X).T.tolist(), strict=True)

    given = shared.file_settings(settings, label=label, ignore=ignore)
    _write(tlkit.load(model, shared.load_registry(plugin)), file, given, identifier, columns)


def transform(
    model: ModelFile,
    file: RowsFile,
    identifier: Identifier = None,
    label: shared.Label = None,
    ignore: shared.Ignore = None,
    settings: shared.Settings = None,
    plugin: shared.PluginFiles = None,
) -> None:
    """Write CSV with each row as the model sees it: for EM transfer, as a source row."""

    def columns(model: tlkit.Model, X: tlkit.Array) -> Output:
        values = model.transform(X).T.tolist()
        in_source_space = getattr(model.fitted, "maps_to_source", False)
        names = model.source_schema.columns if in_source_space else None
        return zip(names or (f"x{n + 1}" for n in range(len(values))), values, strict=True)

    given = shared.file_settings(settings, label=label, ignore=ignore)
    _write(tlkit.load(model, shared.load_registry(plugin)), file, given, identifier, columns)


def _write(
    model: tlkit.Model,
    file: Path,
    settings: dict[str, Any],
    identifier: str | None,
    columns: Callable[[tlkit.Model, tlkit.Array], Output],
) -> None:
    """The output waits in a temporary file, so that a refusal far down leaves none behind."""
    from tlkit.fitting.files import read_batches

    [options] = shared.configure(settings, shared.FILES)
    on_matrices = attrs.evolve(model, schema=None)
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
        writer = csv.writer(spool, lineterminator="\n")
        with shared.output_to_stderr():
            for index, (X, ids) in enumerate(read_batches(model, file, options, identifier)):
                output = (
                    [] if ids is None else [(str(identifier), list(map(spreadsheet_cell, ids)))]
                )
                names, values = zip(*output, *columns(on_matrices, X), strict=True)
                if index == 0:
                    writer.writerow(map(spreadsheet_cell, names))
                writer.writerows(zip(*values, strict=True))
        spool.seek(0)
        while text := spool.read(2**20):
            typer.echo(text.encode(), nl=False)
