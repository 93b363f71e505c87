"""Choosing the features of several files together, and saying what was read."""

import logging
import re
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from tlkit.core.columns import locate
from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.tables.options import FileOptions
from tlkit.tables.schema import Feature, Schema
from tlkit.tables.sheet import Sheet
from tlkit.tables.table import Column

_log = logging.getLogger(__name__)
_IDENTIFIES = re.compile(
    r"subject|patient|participant|session|domain|site|.*[ _.]id", re.IGNORECASE
)


def check_references(sheets: Sequence[Sheet], options: FileOptions) -> None:
    """A column that an option names must be in some file."""
    for reference in (*options.ignore, *options.categorical):
        if not any(sheet.table.find(reference) for sheet in sheets):
            sheets[0].table.get(reference)


def mostly_missing(domains: Sequence[Sequence[Sheet]]) -> set[str]:
    """The columns that are over half missing in some domain. A domain is one or more sheets."""
    names = set()
    for sheets in domains:
        blanks: dict[str, list[np.ndarray]] = {}
        for column in (column for sheet in sheets for column in sheet.features):
            blanks.setdefault(column.name, []).append(column.blank)
        names |= {name for name, masks in blanks.items() if np.concatenate(masks).mean() > 0.5}
    if names:
        _log.info("Left out, as mostly missing: %s", listing(map(repr, sorted(names)), most=30))
    return names


def schema_for(
    sheets: Sequence[Sheet], options: FileOptions, dropped: set[str], source: Schema | None = None
) -> Schema:
    """For one domain. A feature that the `source` has is encoded as it is there."""
    first = sheets[0]
    columns = {column.name: column for column in first.features}
    if first.table.sparse:  # Each file mentions only the columns that it needs.
        columns = {c.name: c for sheet in sheets for c in sheet.features}
        if source:
            return source
    declared = {column.name for column in map(first.table.find, options.categorical) if column}
    declared |= set(locate(options.categorical, list(columns)))
    related = source and (first.named or len(columns) == len(source.layout.features))
    theirs = {feature.name: feature for feature in source.features} if source and related else {}
    if source and related:
        dropped = dropped | (set(source.layout.features) - set(theirs))
        if set(theirs) <= set(columns):  # Remarks beside the source's features are no features.
            dropped |= {n for n, c in columns.items() if n not in theirs and _is_text(c)} - declared
    names = [name for name in dict.fromkeys([*theirs, *columns]) if name in columns]
    features = tuple(
        theirs.get(name) or Feature.fit(first.table, columns[name], name in declared)
        for name in names
        if name not in dropped
    )
    if not features:
        raise InputError(f"{first.table.where}: no feature column is left.")
    layout = attrs.evolve(first.layout, features=tuple(columns))
    return Schema(layout, features, options.missing, options.positive_from, options.decimal)


def _is_text(column: Column) -> bool:
    return not np.isfinite(column.numbers).any()


def report(sheet: Sheet, schema: Schema, labels: Labels | None, notes: Sequence[str] = ()) -> None:
    """Say what was read from one file."""
    used = {feature.name: feature for feature in schema.features}
    facts = [f"{len(sheet.table.rows)} rows", f"{len(used)} features"]
    if labels is not None and sheet.label is not None:
        facts.append(f"{len(np.unique(labels))} classes in column {sheet.label.name!r}")
    if sheet.group is not None:
        facts.append(f"{len(set(sheet.group.cells()))} groups in column {sheet.group.name!r}")
    unused = [column.name for column in sheet.features if column.name not in used]
    lists: Mapping[str, Sequence[str]] = {
        "ignored": [*sheet.left_out, *([] if sheet.table.sparse else unused)],
        "categorical": [name for name, feature in used.items() if feature.levels is not None],
        "with missing cells": [c.name for c in sheet.features if c.name in used and c.blank.any()],
        "features that may need --group or --ignore": list(filter(_IDENTIFIES.fullmatch, used)),
    }
    listed = [f"{what}: {listing(map(repr, names))}" for what, names in lists.items() if names]
    _log.info("%s: %s", sheet.table.where, "; ".join([", ".join(facts), *listed, *notes]))
