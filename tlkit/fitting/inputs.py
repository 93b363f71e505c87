"""From whatever a user gives, such as paths, frames and arrays, to a task."""

import copy
import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import dense, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Labels
from tlkit.core.task import Pairs, Pretrained, Task
from tlkit.fitting.model import Model
from tlkit.fitting.task import joined, model_of_bare, pretrained_of, task_of, with_stand_ins
from tlkit.fitting.trained import NamedRows, Originals, in_hand
from tlkit.parts.heads import Sites
from tlkit.registry import Registry
from tlkit.tables.cells import names_in
from tlkit.tables.domains import domain_of, groups_of, report, split_task
from tlkit.tables.labels import labels_of, require_plain_marks
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions, file_options
from tlkit.tables.reading import ViewReader, is_pair, named_parts, needs_reading
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema, schemas_for

_log = logging.getLogger(__name__)


@attrs.frozen(eq=False)
class Inputs:
    """A task, and how its matrices were made: by `schema` for the target's rows.

    `views` holds the columns as they were read, for the `source`, the `shots` and the `target`.
    Arrays need no reading, and have none. If the source was a trained `model`, that is kept.
    """

    task: Task
    source_schema: Schema
    schema: Schema
    views: Mapping[str, Sequence[View]] = dict.fromkeys(("source", "shots", "target"), ())
    was_read: bool = False
    sites: Sites | None = None
    model: Model | None = None
    given: Mapping[str, NamedRows] = attrs.Factory(dict)

    def rows(self, role: Literal["target", "shots"]) -> NamedRows:
        """The task's, with their originals if the model takes those."""
        return self.given.get(role) or NamedRows(getattr(self.task, role).X, self.schema.columns)

    def in_hand(self) -> AbstractContextManager[None]:
        """Within this, the user's own model gets the user's own rows, for those of the task."""
        parts = [rows.originals for rows in self.given.values() if rows.originals]
        views = [each for part in parts for each in part.parts]
        return in_hand(Originals(views, stacked([part.X for part in parts])) if parts else None)

    @property
    def target_groups(self) -> Labels | None:
        return next(map(groups_of, self.views["target"]), None)


def make_task(source: Any, target: Any = None, shots: Any = None, **keywords: Any) -> Task:
    """The validated task that `fit` would give a solver for the same data and keywords."""
    return read_inputs(source, target, shots, **keywords).task


def read_inputs(
    source: Any,
    target: Any = None,
    shots: Any = None,
    *,
    pairs: Any = None,
    shares: Any = None,
    response: str | None = None,
    task: str | None = None,
    label: Any = None,
    group: Any = None,
    ignore: Any = None,
    pair_by: Any = None,
    domain: Any = None,
    weights: Any = None,
    files: FileOptions | Mapping[str, Any] | None = None,
    earlier: Model | None = None,
    like: Model | None = None,
    lenient: bool = False,
    registry: Registry | None = None,
) -> Inputs:
    """For the keywords of `fit`. Target labels come from `shots` only.

    The source may be any trained model. A `Pretrained` one may come from an `earlier` model. Rows
    are encoded as the model `like` does it, if one is given. `lenient` lets files disagree about a
    column.
    """
    names = {"label": label, "group": group, "ignore": ignore, "pair_by": pair_by}
    if isinstance(weights, str):  # Each of these names a column, or has an entry for each row.
        names["weights"], weights = weights, None
    if isinstance(domain, str | int):
        names["domain"], domain = domain, None
    options = file_options(files, **names).read_by(registry.readers.values() if registry else ())
    if isinstance(target, Domain) or (isinstance(target, tuple) and is_pair(target)):
        raise InputError("target takes rows without labels. Pass labelled rows as shots=(X, y).")
    pairs = None if pairs is None else _as_pairs(pairs)
    if is_model := not (isinstance(source, Pretrained) or is_rows(source)):
        if not isinstance(source, Model):
            shot = None if shots is None else next(iter(named_parts(shots, "shots").values()))
            rows = pairs[0] if pairs else shot if target is None else target
            source = model_of_bare(source, rows, rows is shot, response, options)
        earlier = source
        source = pretrained_of(earlier)
    trained, model = isinstance(source, Pretrained), like or earlier
    old = earlier.input_schema if is_model and earlier else _old_schema(source, model)
    is_plain = not (task or (old and old.fills is not None) or options != DEFAULT_OPTIONS)
    tables, given = None, {}
    if not is_plain or any(map(needs_reading, [source, target, shots, *(pairs or ())])):
        reader = ViewReader(old.completed(options) if old else options, old)
        tables = _Tables(reader, None if trained else source, target, shots, pairs, task)
        fixed = like.input_schema if like else old if is_model and tables.have_all(old) else None
        tables.encode(old, fixed, lenient)
        given = tables.originals(target, shots) if model and model.takes_originals else {}
        known = source.response if trained else like.response if like else None
        kind, classes = known.kind if known else response, getattr(known, "labels", None)
        rows, shots = tables.labelled(kind, classes)
        source, target, pairs = rows or source, tables.target_rows(), tables.paired_rows()
        weights, domain = map(tables.of_labelled_rows, (weights, domain))
    if weights is not None or domain is not None or isinstance(source, Domain):
        source = Domain.of(source, "source").marked(weights, domain)
    found = task_of(source, target, shots, pairs=pairs, response=response, shares=shares)
    ours = old or Schema.of_numbers(found.source.columns, found.source.X.shape[1])
    theirs = Schema.of_numbers(found.target.columns, found.target.X.shape[1])
    inputs = Inputs(found, ours, theirs, model=earlier)
    if tables:
        schemas = tables.ours.schema, tables.theirs.schema
        inputs = Inputs(found, *schemas, tables.by_role, True, tables.sites(), earlier, given)
    if not (earlier and is_model):
        return inputs
    with inputs.in_hand():
        return attrs.evolve(inputs, task=with_stand_ins(found, earlier))


def is_rows(source: Any) -> bool:
    """Labelled rows, or several sets of them by name; as opposed to a model or its parameters."""
    if not isinstance(source, Mapping):
        return not hasattr(source, "predict") and (
            isinstance(source, Domain | tuple | list) or needs_reading(source)
        )
    return all(is_pair(p) if isinstance(p, tuple | list) else is_rows(p) for p in source.values())


def _as_pairs(pairs: Any) -> tuple[Any, Any]:
    """Two pandas frames, by the samples that both name. Numbers name samples only if all agree."""
    pairs = (pairs.source, pairs.target) if isinstance(pairs, Pairs) else pairs
    if not isinstance(pairs, tuple | list) or len(pairs) != 2:
        raise InputError("pairs: expected (on_source, on_target), with a row for each sample.")
    ours, theirs = pairs
    if hasattr(ours, "iloc") and hasattr(theirs, "iloc") and not ours.index.equals(theirs.index):
        shared = np.r_[ours.index.isin(theirs.index), theirs.index.isin(ours.index)]
        are_names = ours.index.dtype.kind not in "iu" or (ours.index.name and theirs.index.name)
        if shared.any() if are_names else shared.all():
            ours, theirs = ours.align(theirs, join="inner", axis=0)
    return ours, theirs


def _old_schema(source: Any, model: Model | None) -> Schema | None:
    """That of the rows that a trained model takes."""
    if not isinstance(source, Pretrained):
        return model.source_schema if model else None
    for schema in (model.source_schema, model.input_schema) if model else ():
        if schema.width == source.n_features:
            return schema
    return Schema.of_numbers(source.columns, source.n_features)


class _Side:
    """The views of the source or of the target as `matrices`, with their gaps filled."""

    def __init__(self, views: list[View], schema: Schema, other: Schema | None, refill: bool):
        matrices = {view: schema.encode(view) for view in views}
        if matrices and (refill or schema.fills is None):
            schema = schema.filled_from(joined(list(matrices.values())), other)
        self.schema, self.matrices = schema, {v: schema.filled(X, v) for v, X in matrices.items()}

    def rows(self, view: View) -> NamedRows:
        return NamedRows(self.matrices[view], self.schema.columns)

    def pooled(self, views: Mapping[str, View], labels: Mapping[View, Any]) -> Domain | None:
        domains = {}
        for name, view in views.items():
            if view not in labels:
                raise InputError(f"{view.table.where} has no labels. Fill some in.")
            report(view, self.schema, labels[view], "are not used")
            domains[name] = domain_of(view, self.schema, self.matrices[view], labels[view])
        return Domain.pooled(domains) if domains else None

    def samples(self) -> Labels:
        """Each row's id for pairing, which is empty if it has none."""
        columns = ((view.keys.get("pair_by"), len(view.table.rows)) for view in self.matrices)
        ids = [names_in(column) if column else np.full(count, "") for column, count in columns]
        return np.concatenate([np.empty(0, str), *ids])

    def means(self, samples: Labels) -> NamedRows:
        """A row for each of these sorted samples. Several measurements of one are averaged."""
        chosen = np.isin(ids := self.samples(), samples)
        X = dense(joined(list(self.matrices.values()))[chosen])
        sums, codes = np.zeros((len(samples), X.shape[1])), samples.searchsorted(ids[chosen])
        np.add.at(sums, codes, X)
        return NamedRows(sums / np.bincount(codes)[:, None], self.schema.columns)


class _Tables:
    """The files and frames of one fit. The `pool` came as a source, before a task chose from it."""

    def __init__(
        self, reader: ViewReader, source: Any, target: Any, shots: Any, pairs: Any, task: str | None
    ) -> None:
        self.options, self.target = reader.options, list[View]()
        self.sources = self.pool = pool = {} if source is None else reader.sources(source)
        if task is not None:
            if len(pool) < 2 or target is not None:
                raise InputError(
                    "--task chooses among the domains of --source: the files of a folder, or the "
                    "values of a --domain column. It takes no --target."
                )
            names, name = split_task(task, pool)
            self.sources, self.target = {n: pool[n] for n in names}, [pool[name]]
        self.pairs = [copy.copy(reader).view(pairs[0], "pairs", "source")] if pairs else []
        parts = {} if shots is None else named_parts(shots, "shots")
        self.shots = [reader.view(part, name, labelled=True) for name, part in parts.items()]
        self.pairs += [reader.view(pairs[1], "pairs")] if pairs else []
        self.target += [] if target is None else [reader.view(target, "target")]
        if not (pool or self.shots or self.target or pairs):
            raise InputError("Recalibrating a model needs --shots or --target.")
        sources = list(self.sources.values())
        self.by_role = {"source": sources, "shots": self.shots, "target": self.target}

    def have_all(self, schema: Schema | None) -> bool:
        """Whether the target has all of a model's features, beside which others mean nothing."""
        if not (schema and schema.columns) or self.pairs:
            return False
        return all({*schema.features} <= {*view.table.names} for view in self.target + self.shots)

    def encode(self, old: Schema | None, fixed: Schema | None, lenient: bool) -> None:
        """Make `ours` and `theirs`. A model may bring an `old` schema, and fix the target's too."""
        ours = [*self.sources.values(), *self.pairs[:1]]
        theirs = [*self.shots, *self.target, *self.pairs[1:]]
        later = [view for view in theirs if view not in self.pool.values()]
        old = old.with_features() if old and [*ours, *theirs][0].features else old
        by_name, schema = schemas_for(self.pool, later, self.options, old, lenient)
        own = {self.pool[name]: found for name, found in by_name.items()}
        self.ours = _Side(ours, old or own[ours[0]], old, refill=bool(self.sources))
        if not later:
            schema = own[theirs[0]] if theirs else self.ours.schema
        self.theirs = _Side(theirs, fixed or schema, self.ours.schema, refill=not fixed)

    def labelled(self, kind: str | None, classes: Labels | None) -> tuple[Any, Any]:
        """The source and the shots. Labels are of the type of a model's `classes`."""
        # Of several rounds of labelling, one may be still empty.
        begun = [view for view in self.shots if view.labelled.any()] or self.shots
        for view in begun if kind == "values" and not self.sources else ():
            require_plain_marks(view, self.options)
        views = [*self.sources.values(), *begun]
        labels = labels_of(views, self.options, kind, classes) if views else {}
        source = self.ours.pooled(self.sources, labels)
        return source, self.theirs.pooled({view.table.where: view for view in begun}, labels)

    def target_rows(self) -> NamedRows | None:
        for view in self.target:
            unread = "its labels are not used; only --shots gives target labels"
            report(view, self.theirs.schema, None, unread)
        return self.theirs.rows(self.target[0]) if self.target else None

    def paired_rows(self) -> tuple[NamedRows, NamedRows] | None:
        if self.pairs:
            return self.ours.rows(self.pairs[0]), self.theirs.rows(self.pairs[1])
        if not (column := self.options.pair_by):
            return None
        offered = np.setdiff1d(self.theirs.samples(), [""])
        if not len(shared := np.intersect1d(self.ours.samples(), offered)):
            raise InputError(f"No value of the column {column!r} is in both domains.")
        alone = listing(map(repr, np.setdiff1d(offered, shared).tolist()))
        note = alone and f"; only in the target: {alone}"
        _log.info("%d samples are paired by column %r%s", len(shared), column, note)
        return self.ours.means(shared), self.theirs.means(shared)

    def originals(self, target: Any, shots: Any) -> dict[str, NamedRows]:
        given = {}
        for role in (role for role in ("target", "shots") if self.by_role[role]):
            parts = [target] if role == "target" else named_parts(shots, role).values()
            views, data = self.by_role[role], [p[0] if is_pair(p) else p for p in parts]
            X = joined([self.theirs.matrices[view] for view in views])
            rows = NamedRows.of(X, self.theirs.schema, views, data)
            labelled = np.concatenate([view.labelled for view in views])
            given[role] = rows if role == "target" else rows.take(labelled)
        return given

    def sites(self) -> Sites | None:
        if not (column := next((view.keys.get("domain") for view in self.sources.values()), None)):
            return None
        named = [view.keys["domain"] for view in self.target + self.shots if "domain" in view.keys]
        targets = tuple(sorted({name for c in named for name in names_in(c).tolist()} - {""}))
        # A site that is in both domains, as before and after a change, is the target's from now on.
        return Sites(column.name, tuple(n for n in self.sources if n not in targets), targets)

    def of_labelled_rows(self, values: Any) -> Any:
        """From an entry for each row as it was given. `Domain` refuses a wrong length."""
        sizes = [len(view.table.rows) for view in self.pool.values()]
        if values is None or np.asarray(values).shape[:1] != (sum(sizes),):
            return values
        offsets = np.cumsum([0, *sizes[:-1]]) * (not self.options.domain)  # One file counts on.
        starts = dict(zip(self.pool, offsets, strict=True))
        rows = [starts[name] + v.table.rows[v.labelled] - 1 for name, v in self.sources.items()]
        return np.asarray(values)[np.concatenate(rows)]
