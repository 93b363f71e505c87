"""From whatever a user gives, such as paths, frames and arrays, to a task."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal

import attrs
import numpy as np

from tlkit.core.arrays import stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.response import Labels
from tlkit.core.task import Pairs, Pretrained, Task
from tlkit.fitting.matrices import GivenRows, Matrices, rows_of
from tlkit.fitting.model import Model
from tlkit.fitting.starting import model_of_bare, pretrained_of, with_stand_ins
from tlkit.fitting.task import NamedRows, joined, task_of
from tlkit.fitting.trained import (
    Originals,
    in_hand,
)
from tlkit.parts.sites import Sites
from tlkit.registry import Registry
from tlkit.tables.cells import names_in
from tlkit.tables.domains import groups_of
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions, file_options
from tlkit.tables.reading import ViewReader, is_pair, named_parts, needs_reading
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class Inputs:
    """A task, and how its matrices were made: by `schema` for the target's rows.

    `views` holds the columns as they were read, for the `source`, the `shots` and the `target`.
    Arrays need no reading, and have none. If the source was a trained `model`, that is kept.
    """

    task: Task
    source_schema: Schema
    schema: Schema
    views: Mapping[str, Sequence[View]]
    was_read: bool
    sites: Sites | None = None
    model: Model | None = None
    given: Mapping[str, NamedRows] = attrs.Factory(dict)

    def rows(self, role: Literal["target", "shots"]) -> NamedRows:
        """The task's, with their originals if the model takes those."""
        return self.given.get(role) or NamedRows(getattr(self.task, role).X, self.schema.columns)

    def in_hand(self) -> AbstractContextManager[None]:
        """Within this, the user's own model gets the user's own rows, for those of the task."""
        parts = [rows.originals for rows in self.given.values() if rows.originals]
        if not parts:
            return in_hand(None)
        X = stacked([part.X for part in parts])
        return in_hand(Originals([each for part in parts for each in part.parts], X))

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
    pairs = (pairs.source, pairs.target) if isinstance(pairs, Pairs) else pairs
    if pairs is not None and (not isinstance(pairs, tuple | list) or len(pairs) != 2):
        raise InputError("pairs: expected (on_source, on_target), with a row for each sample.")
    pairs = pairs and _matched_by_index(*pairs)
    if is_model := not (isinstance(source, Pretrained) or is_rows(source)):
        if not isinstance(source, Model):
            shot = None if shots is None else next(iter(named_parts(shots, "shots").values()))
            rows = pairs[0] if pairs else shot if target is None else target
            source = model_of_bare(source, rows, rows is shot, response, options)
        earlier = source
        source = pretrained_of(earlier)
    trained, model = isinstance(source, Pretrained), like or earlier
    old = earlier.input_schema if is_model and earlier else _old_schema(source, model)
    views, encoded, given = GivenRows(), None, {}
    is_encoded = old is not None and old.fills is not None
    is_plain = not (task or is_encoded or options != DEFAULT_OPTIONS)
    if not is_plain or any(map(needs_reading, [source, target, shots, *(pairs or ())])):
        options = old.completed(options) if old else options
        reader = ViewReader.after(old, options)
        views = GivenRows.read(reader, None if trained else source, target, shots, pairs, task)
        fixed = like.input_schema if like else old if is_model and _has_all(views, old) else None
        encoded = views.encoded(options, old, fixed, lenient)
        if model and model.takes_originals:
            given = _originals(views, encoded[1], target, shots)
        known = source.response if trained else like.response if like else None
        kind, classes = known.kind if known else response, getattr(known, "labels", None)
        rows, target, shots, pairs = rows_of(views, encoded, options, kind, classes)
        source = rows or source
    if weights is not None or domain is not None:
        marks = (_of_labelled_rows(values, views, options) for values in (weights, domain))
        source = Domain.of(source, "source").marked(*marks)
    elif isinstance(source, Domain) and source.weights is not None:
        source = source.marked()
    found = task_of(source, target, shots, pairs=pairs, response=response, shares=shares)
    by_role = {"source": [*views.sources.values()], "shots": views.shots, "target": views.target}
    ours = old or Schema.of_numbers(found.source.columns, found.source.X.shape[1])
    theirs = Schema.of_numbers(found.target.columns, found.target.X.shape[1])
    if encoded:
        ours, theirs = encoded[0].schema, encoded[1].schema
    inputs = Inputs(found, ours, theirs, by_role, bool(encoded), _sites(views), earlier, given)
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


def _has_all(views: GivenRows, schema: Schema | None) -> bool:
    """Whether the target has all of a model's features, beside which other columns mean nothing."""
    tables = [view.table for view in (*views.target, *views.shots)]
    is_named = schema is not None and schema.columns and not views.pairs
    return bool(schema and is_named and all({*schema.features} <= {*t.names} for t in tables))


def _originals(
    views: GivenRows, matrices: Matrices, target: Any, shots: Any
) -> dict[str, NamedRows]:
    given = {}
    for role, own in ("target", views.target), ("shots", views.shots):
        if own:
            parts = [target] if role == "target" else named_parts(shots, role).values()
            X = joined([matrices.matrices[view] for view in own])
            rows = NamedRows.of(X, matrices.schema, own, [p[0] if is_pair(p) else p for p in parts])
            labelled = np.concatenate([view.labelled for view in own])
            given[role] = rows if role == "target" else rows.take(labelled)
    return given


def _sites(views: GivenRows) -> Sites | None:
    if not (column := next((v.keys.get("domain") for v in views.sources.values()), None)):
        return None
    named = [view.keys["domain"] for view in (*views.target, *views.shots) if "domain" in view.keys]
    targets = sorted({name for cells in named for name in names_in(cells).tolist()} - {""})
    # A site that is in both domains, as before and after a change, is the target's from now on.
    return Sites(column.name, tuple(n for n in views.sources if n not in targets), tuple(targets))


def _matched_by_index(ours: Any, theirs: Any) -> tuple[Any, Any]:
    """Two pandas frames, by the samples that both name. Numbers name samples only if all agree."""
    if not (hasattr(ours, "iloc") and hasattr(theirs, "iloc")) or ours.index.equals(theirs.index):
        return ours, theirs
    shared = np.r_[ours.index.isin(theirs.index), theirs.index.isin(ours.index)]
    are_names = ours.index.dtype.kind not in "iu" or (ours.index.name and theirs.index.name)
    if not (shared.any() if are_names else shared.all()):
        return ours, theirs
    return tuple(ours.align(theirs, join="inner", axis=0))


def _old_schema(source: Any, model: Model | None) -> Schema | None:
    """That of the rows that a trained model takes."""
    if not isinstance(source, Pretrained):
        return model.source_schema if model else None
    for schema in (model.source_schema, model.input_schema) if model else ():
        if schema.width == source.n_features:
            return schema
    return Schema.of_numbers(source.columns, source.n_features)


def _of_labelled_rows(values: Any, views: GivenRows, options: FileOptions) -> Any:
    """From an entry for each row as it was given. A wrong length is left for `Domain` to refuse."""
    sizes = [len(view.table.rows) for view in views.pool.values()]
    if values is None or np.asarray(values).shape[:1] != (sum(sizes),):
        return values
    starts = dict(zip(views.pool, np.cumsum([0, *sizes]) * (not options.domain), strict=False))
    rows = [starts[name] + s.table.rows[s.labelled] - 1 for name, s in views.sources.items()]
    return np.asarray(values)[np.concatenate(rows)]
