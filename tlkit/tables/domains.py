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
from tlkit.tables.features import beside_wavelengths, schemas_for
from tlkit.tables.files import reader_for
from tlkit.tables.labels import read_labels, require_not_measured
from tlkit.tables.locations import is_path, locations_of
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader, is_pair, named_parts, needs_reading
from tlkit.tables.roles import View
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
    if is_alone := target is None and len(sources) == 1 and options.domain is None:
        target = _both_domains(*sources.values(), options=options)
    if needs_reading(source) or needs_reading(target):
        domains, schemas = _read(source, target, options, response)
    else:
        domains = _of_arrays(sources, target)
    if is_alone and _have_same_rows(*domains.values()):
        raise InputError(f"{target} holds one domain. Give a target too.")
    steps = [FillMedians()] * (bool(schemas) and any(map(_has_gaps, domains.values())))
    suite = Suite(domains, preprocessing=steps, response=response)
    return attrs.evolve(suite, tasks=_tasks(domains, target is not None) or suite.tasks), schemas


def _both_domains(source: Any, *, options: FileOptions) -> Any:
    """One file of arrays may hold the target too."""
    if not is_path(source) or reader_for(locations_of(source)[0], options).parts != "arrays":
        raise InputError("Give a target too, or name the source's domain column with --domain.")
    return source


def _of_arrays(sources: Mapping[str, Any], target: Any) -> dict[str, Domain]:
    domains = {name: Domain.of(part, name) for name, part in sources.items()}
    return (
        domains if target is None else domains | {_target_name(domains): _target_of_arrays(target)}
    )


def _has_gaps(domain: Domain) -> bool:
    parts = filter(None, [domain, domain.spare])
    return any(not is_sparse(part.X) and np.isnan(part.X).any() for part in parts)


def _tasks(domains: Mapping[str, Domain], has_target: bool) -> list[tuple[str, str]]:
    """From all the sources to the target, or from each domain with labels to each without."""
    *others, last = domains
    if has_target:
        return [("+".join(others), last)]
    known = [name for name, domain in domains.items() if len(domain.y)]
    return list(itertools.product(known, [name for name in domains if name not in known]))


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
    reader = ViewReader(options)
    pool = reader.sources(source)
    later = [] if target is None else [reader.view(target, "target")]
    first = next(iter(pool.values()))
    for view in (*pool.values(), *later):
        if not options.shared_columns:
            _require_labels_or_nothing_new(view, first)
    schemas, schema = schemas_for(pool, later, options)
    views = dict(pool)
    for view in later:
        views[name := _target_name(pool)], schemas[name] = view, schema
    labels = labels_of(list(views.values()), options, response)
    domains = {}
    for name, view in views.items():
        spare = "serve only as unlabelled target rows"
        report(view, schemas[name], labels.get(view), spare)
        domains[name] = domain_of(view, schemas[name], schemas[name].encode(view), labels.get(view))
    return domains, schemas


def _require_labels_or_nothing_new(view: View, first: View) -> None:
    """A domain may lack labels, but not have a column that could be them under another name."""
    new = {column.name for column in view.features} - set(first.layout.features)
    if new and first.labels and not view.labels and view.table.y is None:
        raise InputError(
            f"{view.table.where} has no column {first.labels[0].name!r}. If its labels have "
            "another name, rename it. A domain without labels may have no columns but the "
            f"source's, so --ignore {listing(map(repr, sorted(new)))}, or give --set "
            "files.shared_columns=true."
        )


def labels_of(
    views: Sequence[View],
    options: FileOptions,
    response: str | None,
    like: Labels | None = None,
) -> dict[View, Any]:
    """The labels of each view that has some: from its columns, or as they were given."""
    given = {view: view.table.y for view in views if view.table.y is not None}
    written = [view for view in views if view.labels and view.labelled.any()]
    if response is None and views[0] in given:
        require_not_measured(views[0])
    if not written:
        return given or _no_labels(views[0], like)
    like = _distinct(given[views[0]]) if like is None and views[0] in given else like
    return given | dict(zip(written, read_labels(written, options, response, like), strict=True))


def _no_labels(view: View, like: Labels | None) -> dict[View, Any]:
    if like is None:
        raise InputError(f"{view.table.where}: column {view.labels[0].name!r} has no labels.")
    return {}


def _distinct(y: Any) -> Labels:
    return np.unique(y.y if isinstance(y, Domain) else np.asarray(y).tolist())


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
    names = names_in(column)
    are_numbers = not column.non_numeric.any() and len(np.unique(column.numbers)) == len(
        np.unique(names)
    )
    return column.numbers if are_numbers else names


def report(view: View, schema: Schema, labels: Any, without_label: str) -> None:
    """Say what was read from one file, and what becomes of its rows `without_label`."""
    level = logging.WARNING if view.bookkeeping else logging.INFO  # Python shows only warnings.
    if not _log.isEnabledFor(level):
        return
    facts = [f"{len(view.table.rows)} rows", f"{len(schema.features) or schema.width} features"]
    notes = [without_label] if labels is None and view.labels and view.labelled.any() else []
    if labels is not None and view.labels:
        facts.append(_label_fact(view, labels))
        if blank := np.count_nonzero(~view.labelled):
            notes.append(f"{blank} rows without a label {without_label}")
    if group := view.keys.get("group"):
        facts.append(f"{len(group.words)} groups in column {group.name!r}")
    parts = [", ".join(facts), *_column_facts(view, schema), *notes]
    _log.log(level, "%s: %s", view.table.where, "; ".join(parts))


def _label_fact(view: View, labels: Labels) -> str:
    count = len(np.unique(labels))
    kind = "values" if labels.dtype.kind == "f" else f"{count} class{'es' * (count != 1)}"
    return f"{kind} in column {listing(map(repr, view.layout.labels))}"


def _column_facts(view: View, schema: Schema) -> list[str]:
    features = set(schema.features)
    used = features | {column.name for column in (*view.labels, *view.keys.values())}
    lists = {
        "ignored": [name for name in view.table.names if name not in used],
        "categorical": list(schema.levels),
        "with missing cells": [c.name for c in view.features if c.n_blank and c.name in features],
        "features that may need --group or --ignore": _doubtful(schema.features),
    }
    return [f"{what}: {listing(map(repr, names))}" for what, names in lists.items() if names]


def _doubtful(features: Sequence[str]) -> list[str]:
    extras = set(beside_wavelengths(features))
    return [name for name in features if name in extras or _IDENTIFIES.fullmatch(name)]


def split_task(task: str | Sequence[str], names: Collection[str]) -> tuple[list[str], str]:
    """The sources and the target, among domains whose `names` may hold `+` or `:` themselves."""
    if isinstance(task, str):
        cuts = [(task[:n], task[n + 1 :]) for n, letter in enumerate(task) if letter == ":"]
        task = next((cut for cut in cuts if cut[1] in names), cuts[0] if cuts else [task])
    if len(task) != 2:
        raise InputError(
            f"A task is SOURCE:TARGET or A+B:C, not {':'.join(task)!r}. The domains are "
            f"{listing(names)}."
        )
    sources = [task[0]] if task[0] in names else list(dict.fromkeys(task[0].split("+")))
    for name in (*sources, task[1]):
        if name not in names:
            raise unknown("domain", name, names)
    if task[1] in sources:
        raise InputError(f"The domain {task[1]!r} cannot be both a source and the target.")
    return sources, task[1]
