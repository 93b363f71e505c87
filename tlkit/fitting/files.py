"""Fitting a model on a user's files, and applying it to one."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, unknown
from tlkit.core.labels import Labels
from tlkit.core.solver import Solver
from tlkit.fitting.fit import fit
from tlkit.fitting.inputs import NamedRows
from tlkit.fitting.model import Model
from tlkit.tables.domains import read_domain_tables, read_table
from tlkit.tables.formats import read_tables
from tlkit.tables.labels import read_labels
from tlkit.tables.options import FileOptions
from tlkit.tables.pairing import check_references, mostly_missing, report, schema_for
from tlkit.tables.schema import Schema
from tlkit.tables.sheet import Layout, Sheet, sheet_of
from tlkit.tables.table import Table

_log = logging.getLogger(__name__)


def fit_files(
    solver: Solver,
    source: Path | Model,
    target: Path | None,
    shots: Path | None,
    options: FileOptions,
    *,
    task: str | None = None,
    **arguments: Any,
) -> Model:
    """Target labels come from `shots` only. The model keeps how its files were encoded.

    Further `arguments` go to `fit`.
    """
    old = source.source_schema if isinstance(source, Model) else None
    if old:
        options = old.completed(options)
    sheets = _sheets(
        _tables(source, target, shots, options, task), options, old.layout if old else None
    )
    check_references(list(sheets.values()), options)
    ours = [sheets[role] for role in ("source",) if role in sheets]
    theirs = [sheets[role] for role in ("shots", "target") if role in sheets]
    dropped = mostly_missing([ours, theirs])
    source_schema = old or _filled(schema_for(ours, options, dropped), ours)
    schema = source_schema
    if theirs:
        schema = _filled(schema_for(theirs, options, dropped, source_schema), theirs)

    labelled = {role: sheet for role, sheet in sheets.items() if role != "target"}
    labels = dict(zip(labelled, read_labels(list(labelled.values()), options), strict=True))
    rows: dict[str, Any] = {"source": source}
    for role, sheet in sheets.items():
        own_schema = source_schema if role == "source" else schema
        rows[role] = _rows(sheet, own_schema, labels.get(role))
    model = fit(solver, **rows, **arguments)
    return attrs.evolve(model, schema=schema, source_schema=source_schema)


def _tables(
    source: Path | Model,
    target: Path | None,
    shots: Path | None,
    options: FileOptions,
    task: str | None,
) -> Mapping[str, Table]:
    tables = {}
    if (task is None) != (options.domain is None) or (task and isinstance(source, Model)):
        raise InputError(
            "--domain and --task SOURCE:TARGET go together, to split the --source file."
        )
    if task and isinstance(source, Path):
        domains = read_domain_tables(source, target, options)
        for role, name in zip(("source", "target"), task.partition(":")[::2], strict=True):
            if name not in domains:
                raise unknown("domain", name, domains)
            tables[role] = domains[name]
    else:
        if isinstance(source, Path):
            tables["source"] = read_table(source, options, "source")
        if target:
            tables["target"] = read_table(target, options, "target")
    if shots:
        tables["shots"] = read_table(shots, options, "target")
    if not tables:
        raise InputError("Recalibrating a model needs --shots.")
    return tables


def _sheets(
    tables: Mapping[str, Table], options: FileOptions, like: Layout | None
) -> dict[str, Sheet]:
    """Each file is understood by the one before it."""
    sheets = {}
    for role in ("source", "shots", "target"):
        if role in tables:
            sheets[role] = sheet_of(tables[role], options, like, labelled=role != "target")
            like = _widened(sheets[role].layout, like)
    return sheets


def _widened(layout: Layout, earlier: Layout | None) -> Layout:
    """With the columns that were no features in an earlier file, though this one lacks them."""
    if earlier is None or not (layout.named and earlier.named):
        return layout
    unused = [name for name in earlier.names if name not in {*earlier.features, *layout.names}]
    return attrs.evolve(layout, names=(*layout.names, *unused))


def _filled(schema: Schema, sheets: Sequence[Sheet]) -> Schema:
    return schema.filled_from(np.vstack([schema.encode(sheet, keep_gaps=True) for sheet in sheets]))


def _rows(sheet: Sheet, schema: Schema, labels: Labels | None) -> Domain | NamedRows:
    X, where = schema.encode(sheet), sheet.table.where
    if labels is None or sheet.label is None:
        unread = "its labels are not used; only --shots gives target labels"
        report(sheet, schema, None, [unread] if sheet.label else [])
        return NamedRows(X, schema.columns)
    blank = sheet.label.blank
    report(
        sheet,
        schema,
        labels,
        [f"{blank.sum()} rows without a label are not used"] * blank.any().item(),
    )
    return Domain(X[~blank], labels, columns=schema.columns, name=where)


def read_batches(
    model: Model, path: Path, options: FileOptions, identifier: str | None
) -> Iterator[tuple[Array, list[str] | None]]:
    """A file's rows as the model takes them, a batch at a time, with the cells of an id column."""
    total, schema = 0, model.input_schema
    options = schema.completed(options)
    for table in read_tables(path, options, "target", batched=True, verbatim=identifier):
        ids = None
        if identifier is not None:
            column = table.get(identifier)
            ids = column.cells()
            if column.name not in schema.layout.names or not (table.named or schema.layout.label):
                table = attrs.evolve(table, columns=[c for c in table.columns if c is not column])
        yield schema.read(table, options), ids
        total += len(table.rows)
    _log.info("%s: %d rows, %d features", path, total, len(schema.features))
