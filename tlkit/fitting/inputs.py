"""From whatever a user gives, such as paths, frames and arrays, to a task."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.response import Labels
from tlkit.core.task import Pairs, Pretrained, Task
from tlkit.fitting.matrices import GivenRows, rows_of
from tlkit.fitting.model import Model
from tlkit.fitting.task import task_of
from tlkit.parts.sites import Sites
from tlkit.registry import Registry
from tlkit.tables.cells import names_in
from tlkit.tables.domains import groups_of
from tlkit.tables.options import DEFAULT_OPTIONS, FileOptions, file_options
from tlkit.tables.reading import ViewReader, is_pair, needs_reading
from tlkit.tables.roles import View
from tlkit.tables.schema import Schema


@attrs.frozen(eq=False)
class Inputs:
    """A task, and how its matrices were made: by `schema` for the target's rows.

    `views` holds the columns as they were read, for the `source`, the `shots` and the `target`.
    Arrays need no reading, and have none.
    """

    task: Task
    source_schema: Schema
    schema: Schema
    views: Mapping[str, Sequence[View]]
    was_read: bool
    sites: Sites | None = None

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

    A `Pretrained` source may come from an `earlier` model. Rows are encoded as the model `like`
    does it, if one is given. `lenient` lets files disagree about a column.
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
    trained = isinstance(source, Pretrained)
    old = _old_schema(source, like or earlier)
    views, encoded = GivenRows(), None
    is_encoded = old is not None and old.fills is not None
    is_plain = not (task or is_encoded or options != DEFAULT_OPTIONS)
    if not is_plain or any(map(needs_reading, [source, target, shots, *(pairs or ())])):
        options = old.completed(options) if old else options
        reader = ViewReader.after(old, options)
        views = GivenRows.read(reader, None if trained else source, target, shots, pairs, task)
        encoded = views.encoded(options, old, like.input_schema if like else None, lenient)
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
    if encoded:
        return Inputs(found, encoded[0].schema, encoded[1].schema, by_role, True, _sites(views))
    ours = old or Schema.of_numbers(found.source.columns, found.source.X.shape[1])
    theirs = Schema.of_numbers(found.target.columns, found.target.X.shape[1])
    return Inputs(found, ours, theirs, by_role, was_read=False)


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
