"""From a user's files to the domains of a comparison."""

import itertools
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from tlkit.core.arrays import Array
from tlkit.core.dataset import Suite
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.tables.formats import Role, read_tables
from tlkit.tables.labels import names_in, read_labels
from tlkit.tables.options import FileOptions
from tlkit.tables.pairing import check_references, mostly_missing, report, schema_for
from tlkit.tables.schema import Schema, medians
from tlkit.tables.sheet import Sheet, sheet_of
from tlkit.tables.table import Column, Table

_MOST_DOMAINS = 100


@attrs.frozen
class FillMedians:
    description = "missing cells filled with their domain's median"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        fills = medians(X)
        return lambda rows: np.where(np.isnan(rows), fills, rows)


def read_table(path: Path, options: FileOptions, role: Role) -> Table:
    [table] = read_tables(path, options, role)
    return table


def read_domain_tables(source: Path, target: Path | None, options: FileOptions) -> dict[str, Table]:
    """`source` and `target`; or with a domain column, one table for each of its values."""
    if options.domain is None:
        if target is None and source.suffix.lower() not in (".mat", ".npz"):
            raise InputError("Give a target too, or name the source's domain column with --domain.")
        tables = {"source": read_table(source, options, "source")}
        tables["target"] = read_table(target or source, options, "target")
        if target is None and all(map(_same_cells, *(t.columns for t in tables.values()))):
            raise InputError(f"{source} holds one domain. Give a target too.")
        return tables
    if target not in (None, source):
        raise InputError("--domain splits one file. Choose its domains with --task, not --target.")
    table = read_table(source, options, "source")
    column = table.get(options.domain)
    if column.blank.any():
        raise table.refusal(column, int(column.blank.argmax()), ". Every row needs a domain.")
    cells = np.array(names_in(column))
    names = list(dict.fromkeys(cells.tolist()))
    if not 2 <= len(names) <= _MOST_DOMAINS:
        raise InputError(
            f"{source}: column {column.name!r} must name 2 to {_MOST_DOMAINS} domains, not "
            f"{len(names)}: {listing(names)}."
        )
    return {n: attrs.evolve(table.take(cells == n), where=f"{source} ({n})") for n in names}


def _same_cells(first: Column, second: Column) -> bool:
    return np.array_equal(first.numbers, second.numbers, equal_nan=True)


def read_suite(source: Path, target: Path | None, options: FileOptions) -> Suite:
    """Missing cells stay NaN until preprocessing fills them, after splitting."""
    tables = read_domain_tables(source, target, options)
    first, *others = tables.values()
    sheets = [sheet_of(first, options)]
    sheets += [_sheet_like(sheets[0], table, options) for table in others]
    check_references(sheets, options)
    dropped = mostly_missing([[sheet] for sheet in sheets])
    schemas = [schema_for(sheets[:1], options, dropped)]
    schemas += [schema_for([sheet], options, dropped, schemas[0]) for sheet in sheets[1:]]
    labelled = [sheet for sheet in sheets if sheet.label and not sheet.label.blank.all()]
    if not options.domain and sheets[0] not in labelled:
        raise InputError(f"{first.where}: the source has no labels.")
    labels = dict(zip(labelled, read_labels(labelled, options), strict=True))
    domains = list(map(_domain, sheets, schemas, map(labels.get, sheets)))
    has_gaps = any(np.isnan(d.X).any() or (d.spare and np.isnan(d.spare.X).any()) for d in domains)
    suite = Suite(dict(zip(tables, domains, strict=True)), preprocessing=[FillMedians()] * has_gaps)
    if not options.domain:
        return attrs.evolve(suite, tasks=[("source", "target")])
    known = [name for name, domain in suite.domains.items() if len(domain.y)]
    unknown = [name for name in suite.domains if name not in known]
    return attrs.evolve(suite, tasks=list(itertools.product(known, unknown)) or suite.tasks)


def _sheet_like(first: Sheet, table: Table, options: FileOptions) -> Sheet:
    """It may lack labels, but only if it has no column that could be them under another name."""
    try:
        return sheet_of(table, options, first.layout)
    except InputError:
        sheet = sheet_of(table, options, first.layout, labelled=False)
        if sheet.label or not set(sheet.layout.features) <= set(first.layout.features):
            raise
        return sheet


def _domain(sheet: Sheet, schema: Schema, labels: Labels | None) -> Domain:
    X, groups = schema.encode(sheet, keep_gaps=True), None
    blank = sheet.label.blank if sheet.label else np.ones(len(X), bool)
    if sheet.group is not None:
        if sheet.group.blank.any():
            problem = ". Every row needs a group."
            raise sheet.table.refusal(sheet.group, int(sheet.group.blank.argmax()), problem)
        groups = (
            sheet.group.numbers if sheet.group.texts is None else np.array(names_in(sheet.group))
        )
    unlabelled = f"{blank.sum()} rows without a label serve only as unlabelled target rows"
    report(sheet, schema, labels, [unlabelled] if blank.any() else [])
    return Domain(
        X,
        [] if labels is None else labels,
        labelled=~blank,
        groups=groups,
        columns=schema.columns,
        name=sheet.table.where,
        gaps=True,
    )
