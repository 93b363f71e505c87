"""From tables with roles to the domains and tasks of a comparison or a fit."""

import itertools
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, is_sparse
from tlkit.core.component import ResponseKind
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.interfaces import Suite
from tlkit.core.response import Labels
from tlkit.tables.cells import names_in
from tlkit.tables.files import reader_for
from tlkit.tables.labels import labels_of
from tlkit.tables.locations import is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader, is_pair, named_parts, needs_reading
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema, beside_wavelengths, medians, schemas_for

_log = logging.getLogger(__name__)
_IDENTIFIES = re.compile(r"(?i)subject#?|patient|participant|session|domain|site|.*[ _.]id")


@attrs.frozen
class FillMedians:
    description = "missing cells filled with their domain's median"

    def fit(self, X: Array) -> Callable[[Array], Array]:
        fills = medians(X)
        return lambda rows: np.where(np.isnan(rows), fills, rows)


def read_suite(source: Any, target: Any = None, options: FileOptions | None = None) -> Suite:
    return read_domains(source, target, options, None)[0]


def read_domains(
    source: Any, target: Any, options: FileOptions | None, response: ResponseKind | None
) -> tuple[Suite, dict[str, Schema]]:
    """The domains of a comparison, with their schemas. Gaps are filled after splitting."""
    options, parts = options or FileOptions(), named_parts(source, "source")
    if is_alone := target is None and len(parts) == 1 and options.domain is None:
        [target] = parts.values()  # One file of arrays may hold both domains.
        if not is_path(target) or reader_for(locations_of(target)[0], options).parts != "arrays":
            raise InputError("Give a target too, or name the source's domain column with --domain.")
    if needs_reading(source) or needs_reading(target):
        domains, schemas = _read(source, target, options, response)
    else:
        domains, schemas = {name: Domain.of(part, name) for name, part in parts.items()}, {}
        domains |= {} if target is None else {_target_name(domains): _target_of_arrays(target)}
    (*others, last), rows = domains, [domain.X for domain in domains.values()]
    if is_alone and rows[0].shape == rows[1].shape and not (abs(rows[0] - rows[1]) > 0).sum():
        raise InputError(f"{target} holds one domain. Give a target too.")
    rows += [domain.spare.X for domain in domains.values() if domain.spare]
    has_gaps = bool(schemas) and any(not is_sparse(X) and np.isnan(X).any() for X in rows)
    suite = Suite(domains, preprocessing=[FillMedians()] * has_gaps, response=response)
    # From each domain with labels to each without, or from all the sources to the target.
    known = [name for name, domain in domains.items() if len(domain.y)]
    tasks = [(ours, theirs) for ours in known for theirs in domains if theirs not in known]
    tasks = tasks if target is None else [("+".join(others), last)]
    return attrs.evolve(suite, tasks=tasks or suite.tasks), schemas


def _target_name(sources: Mapping[str, Any]) -> str:
    return next(name for n in itertools.count() if (name := "target" + "'" * n) not in sources)


def _target_of_arrays(target: Any) -> Domain:
    if isinstance(target, Domain) or is_pair(target):
        return Domain.of(target, "target")
    count = target.shape[0] if hasattr(target, "shape") else len(target)
    return Domain(target, [], labelled=np.zeros(count, bool), name="target")


def _read(
    source: Any, target: Any, options: FileOptions, response: str | None
) -> tuple[dict[str, Domain], dict[str, Schema]]:
    pool = (reader := ViewReader(options)).sources(source)
    later = {} if target is None else {_target_name(pool): reader.view(target, "target")}
    views, first, domains = pool | later, next(iter(pool.values())), {}
    # A domain may lack labels, but not have a column that could be them under another name.
    for view in (view for view in views.values() if not view.labels and view.table.y is None):
        new = {column.name for column in view.features} - set(first.layout.features)
        if new and first.labels and not options.shared_columns:
            raise InputError(
                f"{view.table.where} has no column {first.labels[0].name!r}. If its labels have "
                "another name, rename it. A domain without labels may have no columns but the "
                f"source's, so --ignore {listing(map(repr, sorted(new)))}, or give --set "
                "files.shared_columns=true."
            )
    schemas, schema = schemas_for(pool, list(later.values()), options)
    schemas |= dict.fromkeys(later, schema)
    labels = labels_of(list(views.values()), options, response)
    for name, view in views.items():
        report(view, schemas[name], labels.get(view), "serve only as unlabelled target rows")
        domains[name] = domain_of(view, schemas[name], schemas[name].encode(view), labels.get(view))
    return domains, schemas


def domain_of(view: View, schema: Schema, X: Array, labels: Any) -> Domain:
    """`X` is the view's matrix, and may have gaps."""
    if isinstance(labels, Domain):
        if X.shape == labels.X.shape and labels.columns == schema.columns:
            return labels
        kept = {key: getattr(labels, key) for key in ("groups", "samples", "weights", "outputs")}
        domain = Domain(X, labels.y, columns=schema.columns, name=labels.name, gaps=True, **kept)
        return domain.marked(origins=labels.origins)
    weights = view.keys.get("weights")
    return Domain(
        X,
        [] if labels is None else labels,
        labelled=view.labelled,
        groups=groups_of(view),
        samples=names_in(view.keys["pair_by"]) if "pair_by" in view.keys else None,
        weights=None if weights is None else weights.numbers,
        outputs=[column.name for column in view.labels] or None,
        columns=schema.columns,
        name=view.table.where,
        gaps=True,
    )


def groups_of(view: View) -> Labels | None:
    if (column := view.keys.get("group")) is None:
        return None
    if column.blank.any():
        raise view.table.refusal(column, column.blank, ". Every row needs a group.")
    names, numbers = names_in(column), column.numbers
    stay_apart = len(np.unique(numbers)) == len(np.unique(names))
    return numbers if stay_apart and not column.non_numeric.any() else names


def report(view: View, schema: Schema, labels: Any, without_label: str) -> None:
    """Say what was read from one file, and what becomes of its rows `without_label`."""
    level = logging.WARNING if view.bookkeeping else logging.INFO  # Python shows only warnings.
    if not _log.isEnabledFor(level):
        return
    facts = f"{len(view.table.rows)} rows, {schema.n_features} features"
    notes = [without_label] if labels is None and view.labels and view.labelled.any() else []
    if labels is not None and view.labels:
        count, blank = len(np.unique(labels)), np.count_nonzero(~view.labelled)
        kind = "values" if labels.dtype.kind == "f" else f"{count} class{'es' * (count != 1)}"
        facts += f", {kind} in column {listing(map(repr, view.layout.labels))}"
        notes += [f"{blank} rows without a label {without_label}"] if blank else []
    if group := view.keys.get("group"):
        facts += f", {len(group.words)} groups in column {group.name!r}"
    features, extras = set(schema.features), set(beside_wavelengths(schema.features))
    used = features | {column.name for column in (*view.labels, *view.keys.values())}
    doubtful = [name for name in schema.features if name in extras or _IDENTIFIES.fullmatch(name)]
    lists = {
        "ignored": [name for name in view.table.names if name not in used],
        "categorical": list(schema.levels),
        "with missing cells": [c.name for c in view.features if c.n_blank and c.name in features],
        "features that may need --group or --ignore": doubtful,
    }
    named = [f"{what}: {listing(map(repr, names))}" for what, names in lists.items() if names]
    _log.log(level, "%s: %s", view.table.where, "; ".join([facts, *named, *notes]))


def split_task(task: str | Sequence[str], names: Collection[str]) -> tuple[list[str], str]:
    """The sources and the target, among domains whose `names` may hold `+` or `:` themselves."""
    if isinstance(task, str):
        cuts = [(task[:n], task[n + 1 :]) for n, letter in enumerate(task) if letter == ":"]
        task = next((cut for cut in cuts if cut[1] in names), cuts[0] if cuts else [task])
    if len(task) != 2:
        problem = f"A task is SOURCE:TARGET or A+B:C, not {':'.join(task)!r}."
        raise InputError(f"{problem} The domains are {listing(names)}.")
    sources = [task[0]] if task[0] in names else list(dict.fromkeys(task[0].split("+")))
    for name in (*sources, task[1]):
        if name not in names:
            raise unknown("domain", name, names)
    if task[1] in sources:
        raise InputError(f"The domain {task[1]!r} cannot be both a source and the target.")
    return sources, task[1]
