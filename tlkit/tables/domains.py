"""From sheets to the domains of a comparison or a fit, saying what was read."""

import itertools
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.component import ResponseKind
from tlkit.core.dataset import Suite
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.labels import Labels
from tlkit.tables.cells import names_in
from tlkit.tables.features import beside_wavelengths, schemas_for
from tlkit.tables.files import reader_for
from tlkit.tables.labels import read_labels
from tlkit.tables.locations import is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import Reader, is_pair, named_parts, needs_reading
from tlkit.tables.roles import Sheet
from tlkit.tables.schema import Schema, medians

_log = logging.getLogger(__name__)
_IDENTIFIES = re.compile(
    r"subject#?|patient|participant|session|domain|site|.*[ _.]id", re.IGNORECASE
)


@attrs.frozen
class FillMedians:
    description = "missing cells filled with their domain's median"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        fills = medians(X)
        return lambda rows: np.where(np.isnan(rows), fills, rows)


def read_suite(
    source: Any,
    target: Any = None,
    options: FileOptions | None = None,
    response: ResponseKind | None = None,
) -> Suite:
    """The domains of a comparison. Preprocessing fills their gaps, after splitting."""
    return read_domains(source, target, options, response)[0]


def read_domains(
    source: Any,
    target: Any = None,
    options: FileOptions | None = None,
    response: ResponseKind | None = None,
) -> tuple[Suite, dict[str, Schema]]:
    """As `read_suite`, with each domain's schema. Arrays need none."""
    options, schemas = options or FileOptions(), dict[str, Schema]()
    sources = named_parts(source, "source")
    is_alone = target is None and len(sources) == 1 and options.domain is None
    if is_alone:
        [target] = sources.values()  # One file of arrays may hold both domains.
        if not is_path(target) or reader_for(locations_of(target)[0], options).parts != "arrays":
            raise InputError("Give a target too, or name the source's domain column with --domain.")
    if needs_reading(source) or needs_reading(target):
        domains, schemas = _read(source, target, options, response)
    else:
        domains = {name: Domain.of(part, name) for name, part in sources.items()}
        if target is not None:
            domains[_target_name(domains)] = _target_of_arrays(target)
    *others, last = domains
    if is_alone and _have_same_rows(*domains.values()):
        raise InputError(f"{target} holds one domain. Give a target too.")
    has_gaps = any(
        not is_sparse(part.X) and np.isnan(part.X).any()
        for domain in domains.values()
        for part in filter(None, [domain, domain.spare])
    )
    steps = [FillMedians()] * (has_gaps and bool(schemas))
    suite = Suite(domains, preprocessing=steps, response=response)
    known = [name for name, domain in domains.items() if len(domain.y)]
    tasks = list(itertools.product(known, [name for name in domains if name not in known]))
    tasks = tasks if target is None else [("+".join(others), last)]
    return attrs.evolve(suite, tasks=tasks or suite.tasks), schemas


def _target_name(sources: Mapping[str, Any]) -> str:
    return next(name for n in itertools.count() if (name := "target" + "'" * n) not in sources)


def _target_of_arrays(target: Any) -> Domain:
    if isinstance(target, Domain) or is_pair(target):
        return Domain.of(target, "target")
    count = target.shape[0] if hasattr(target, "shape") else len(target)
    return Domain(target, [], labelled=np.zeros(count, bool), name="target")


def _have_same_rows(first: Domain, second: Domain) -> bool:
    if first.X.shape != second.X.shape:
        return False
    return bool(not (abs(first.X - second.X) > 0).sum())


def _read(
    source: Any, target: Any, options: FileOptions, response: str | None
) -> tuple[dict[str, Domain], dict[str, Schema]]:
    reader = Reader(options)
    pool = reader.sources(source)
    later = [] if target is None else [reader.sheet(target, "target")]
    first = next(iter(pool.values()))
    for sheet in (*pool.values(), *later):
        _require_labels_or_nothing_new(sheet, first)
    schemas, schema = schemas_for(pool, later, options)
    sheets = dict(pool)
    for sheet in later:
        sheets[name := _target_name(pool)], schemas[name] = sheet, schema
    labels = labels_of(list(sheets.values()), options, response)
    domains = {}
    for name, sheet in sheets.items():
        spare = "serve only as unlabelled target rows"
        report(sheet, schemas[name], labels.get(sheet), spare)
        domains[name] = domain_of(
            sheet, schemas[name], schemas[name].encode(sheet), labels.get(sheet)
        )
    return domains, schemas


def _require_labels_or_nothing_new(sheet: Sheet, first: Sheet) -> None:
    """A domain may lack labels, but not have a column that could be them under another name."""
    new = {column.name for column in sheet.features} - set(first.layout.features)
    if new and first.labels and not sheet.labels and sheet.table.y is None:
        raise InputError(
            f"{sheet.table.where} has no column {first.labels[0].name!r}. If its labels have "
            "another name, rename it. A domain without labels may have no columns but the "
            f"source's, so --ignore {listing(map(repr, sorted(new)))}."
        )


def labels_of(
    sheets: Sequence[Sheet], options: FileOptions, response: str | None, like: Labels | None = None
) -> dict[Sheet, Any]:
    """The labels of each sheet that has some: from its columns, or as they were given."""
    given = {sheet: sheet.table.y for sheet in sheets if sheet.table.y is not None}
    written = [sheet for sheet in sheets if sheet.labels and sheet.labelled.any()]
    if like is None and not given and not written:
        raise InputError(
            f"{sheets[0].table.where}: column {sheets[0].labels[0].name!r} has no labels."
        )
    if like is None and written and sheets[0] in given:
        y = given[sheets[0]]
        like = np.unique(y.y if isinstance(y, Domain) else np.asarray(y).tolist())
    found = read_labels(written, options, response, like) if written else []
    return given | dict(zip(written, found, strict=True))


def domain_of(sheet: Sheet, schema: Schema, X: Array, labels: Any) -> Domain:
    """`X` is the sheet's matrix, and may have gaps."""
    if isinstance(labels, Domain):
        if X.shape == labels.X.shape and labels.columns == schema.columns:
            return labels
        kept = {key: getattr(labels, key) for key in ("groups", "samples", "weights", "outputs")}
        domain = Domain(X, labels.y, columns=schema.columns, name=labels.name, gaps=True, **kept)
        return domain.marked(origins=labels.origins)
    weights = sheet.keys.get("weights")
    return Domain(
        X,
        [] if labels is None else labels,
        labelled=sheet.labelled,
        groups=groups_of(sheet),
        samples=names_in(sheet.keys["pair_by"]) if "pair_by" in sheet.keys else None,
        weights=None if weights is None else weights.numbers,
        outputs=[column.name for column in sheet.labels] or None,
        columns=schema.columns,
        name=sheet.table.where,
        gaps=True,
    )


def groups_of(sheet: Sheet) -> Labels | None:
    if (column := sheet.keys.get("group")) is None:
        return None
    if column.blank.any():
        raise sheet.table.refusal(column, column.blank, ". Every row needs a group.")
    names = names_in(column)
    are_numbers = not column.non_numeric.any() and len(np.unique(column.numbers)) == len(
        np.unique(names)
    )
    return column.numbers if are_numbers else names


def report(sheet: Sheet, schema: Schema, labels: Any, without_label: str) -> None:
    """Say what was read from one file, and what becomes of its rows `without_label`."""
    level = logging.WARNING if sheet.bookkeeping else logging.INFO  # Python shows only warnings.
    if not _log.isEnabledFor(level):
        return
    table, used = sheet.table, set(schema.features)
    facts = [f"{len(table.rows)} rows", f"{len(used) or schema.width} features"]
    notes = [without_label] if labels is None and sheet.labels and sheet.labelled.any() else []
    if labels is not None and sheet.labels:
        count = len(np.unique(labels))
        kind = "values" if labels.dtype.kind == "f" else f"{count} class{'es' * (count != 1)}"
        facts.append(f"{kind} in column {listing(repr(column.name) for column in sheet.labels)}")
        if blank := np.count_nonzero(~sheet.labelled):
            notes.append(f"{blank} rows without a label {without_label}")
    if group := sheet.keys.get("group"):
        facts.append(f"{len(group.words)} groups in column {group.name!r}")
    roles = {column.name for column in (*sheet.labels, *sheet.keys.values())}
    unused = [column.name for column in sheet.features if column.name not in used]
    left_out = len(table.names) > len(sheet.features) + len(roles)
    names = roles | {column.name for column in sheet.features}
    extras = set(beside_wavelengths(schema.features))
    lists = {
        "ignored": [*(name for name in table.names if left_out and name not in names), *unused],
        "categorical": list(schema.levels),
        "with missing cells": [c.name for c in sheet.features if c.name in used and c.n_blank],
        "features that may need --group or --ignore": [
            name for name in schema.features if name in extras or _IDENTIFIES.fullmatch(name)
        ],
    }
    listed = [f"{what}: {listing(map(repr, names))}" for what, names in lists.items() if names]
    _log.log(level, "%s: %s", table.where, "; ".join([", ".join(facts), *listed, *notes]))
