"""From matrices, domains and trained models to a validated task."""

import logging
import re
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, as_matrix, dense, is_sparse, require_finite, rng_for, stacked
from tlkit.core.columns import Columns, positions
from tlkit.core.domain import Domain, same_columns
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Classes, Response, Values, response_of
from tlkit.core.task import Labelled, Pairs, Pretrained, Task, Unlabelled
from tlkit.fitting import trained
from tlkit.fitting.model import AsItIs, Model
from tlkit.fitting.trained import NamedRows
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader, is_pair
from tlkit.tables.schema import Schema, schemas_for
from tlkit.tables.table import Column

_log = logging.getLogger(__name__)
_STAND_INS = 1000
_FEWEST_VALUES = 8  # Fewer distinct values have no range to lie beyond.


def joined(matrices: Sequence[Array]) -> Array:
    """One below the other. A single one is not copied."""
    return stacked(matrices) if len(matrices) > 1 else matrices[0]


def task_of(source: Any, target: Any, shots: Any, pairs: Any, response: Any, shares: Any) -> Task:
    pretrained = source if isinstance(source, Pretrained) else None
    if pretrained:
        found, columns = pretrained.response, pretrained.columns
        if response not in (None, found.kind):
            raise InputError(f"source: the model predicts {found.kind}, not {response}.")
    else:
        domain = _without_gaps(source, "source")
        found, columns = domain.response(response), domain.columns
    shots = None if shots is None else _without_gaps(shots, "shots").ordered_like(columns)
    if shots and isinstance(found, Classes):
        if pretrained and shots.y.dtype.kind == "f" and (shots.y % 1).any():
            raise InputError(
                "source: the model predicts classes, but the shots have values. Give their labels "
                "as it does, or a fitted regressor."
            )
        known, found = found.labels, found.including(shots.y)
        if len(found.labels) > len(known):
            new = np.setdiff1d(found.labels, known).tolist()
            _log.warning("shots: only they have the label %s", listing(map(repr, new)))
    if pretrained:
        no_labels = found.encode(np.empty(0), "source")[0]
        rows = Labelled(np.empty((0, source.n_features)), no_labels, columns=columns)
        if (own := pretrained.shares) is not None and isinstance(found, Classes):
            codes = found.encode(np.asarray(pretrained.classes), "source")[0][: len(own)]
            is_whole = len(own) == pretrained.response.size
            own = np.bincount(codes, own, found.size).astype(float) if is_whole else None
            pretrained = attrs.evolve(pretrained, shares=own)
    else:
        rows = domain.encoded(found, anonymous=True)[0]
    labelled = None if shots is None else shots.encoded(found, anonymous=True)[0]
    if shares is not None:
        if not isinstance(found, Classes):
            raise InputError("shares are for classes, but the labels are read as values.")
        in_source: Any = np.bincount(rows.y, rows.weights, found.size)
        if pretrained:
            in_source = np.zeros(found.size) if pretrained.shares is None else pretrained.shares
        shares = found.shares(shares, in_source)
    # Without unlabelled rows, the shots, the pairs or the source show what target rows look like.
    seen = {} if labelled is None else {"shots": labelled.unlabelled()}
    paired = None if pairs is None else _pairs(pairs, rows, _columns(seen, rows))
    seen |= {} if paired is None else {"pairs": paired[1]}
    if target is not None:
        seen["target"] = _unlabelled(target, "target", _columns(seen, rows))
    _require_alike(seen)
    like = next(iter(seen.values()), rows)
    X = seen["target"].X if target is not None else like.X[:0]
    columns = next((part.columns for part in seen.values() if part.columns), like.columns)
    both = None if paired is None else Pairs(dense(paired[0].X), dense(paired[1].X))
    target = Unlabelled(X, columns)
    return Task(rows, target, labelled, pretrained, response=found, pairs=both, shares=shares)


def without_missing_codes(task: Task) -> Task:
    """Without the labelled rows whose value is a code for "missing", such as −999. It warns."""
    parts = {name: rows for name in ("source", "shots") if (rows := getattr(task, name))}
    if task.response.kind != "values" or not parts:
        return task
    codes = [_missing_codes(y) for y in np.concatenate([rows.y for rows in parts.values()]).T]
    for name, rows in parts.items():
        is_code = np.column_stack([np.isin(y, own) for y, own in zip(rows.y.T, codes, strict=True)])
        if (gaps := is_code.any(axis=1)).any() and not gaps.all():
            found = listing(f"{value:g}" for value in np.unique(rows.y[is_code]))
            warnings.warn(
                f"{name}: {found} lies far from all other values, and is taken to mean missing. "
                f"{gaps.sum()} of {len(rows)} rows are left out.",
                stacklevel=3,
            )
            task = attrs.evolve(task, **{name: rows.take(~gaps)})
    return task


def _missing_codes(y: Array) -> list[float]:
    """Whole numbers beyond the others: by half their range if all nines, or else ten times it."""
    values, codes = np.unique(y).tolist(), list[float]()
    while len(values) > _FEWEST_VALUES:
        for end, rest in (values[0], values[1:]), (values[-1], values[:-1]):
            gap, span = min(abs(end - rest[0]), abs(end - rest[-1])), rest[-1] - rest[0]
            is_nines = re.fullmatch(r"-?99+(\.9+|\.0)", repr(end))
            if gap > span / 2 if is_nines else gap > 10 * span and not end % 1:
                break
        else:
            break
        values, codes = rest, [*codes, end]
    return codes


def _columns(seen: dict[str, Unlabelled], source: Labelled) -> Columns:
    return next((part.columns for part in seen.values() if part.columns), source.columns)


def _without_gaps(data: Any, name: str) -> Domain:
    domain = Domain.of(data, name)
    if not isinstance(data, tuple | list):  # Only a ready-made Domain may have let NaN through.
        require_finite(domain.X, domain.name, domain.columns)
    return domain


def _unlabelled(rows: Any, where: str, columns: Columns) -> Unlabelled:
    rows, names = (rows.X, rows.names) if isinstance(rows, NamedRows) else (rows, None)
    X = as_matrix(rows, where, names)
    order = same_columns(columns, names)
    if order is None:
        return Unlabelled(X, names)
    return Unlabelled(X if order == sorted(order) else X[:, order], columns)


def _pairs(pairs: Any, source: Labelled, columns: Columns) -> tuple[Unlabelled, Unlabelled]:
    ours = _unlabelled(pairs[0], "pairs on the source", source.columns)
    theirs = _unlabelled(pairs[1], "pairs on the target", columns)
    if len(ours) != len(theirs) or not len(ours):
        raise InputError(
            f"pairs: there are {len(ours)} rows on the source and {len(theirs)} on the target, but "
            "row i of each must be one sample."
        )
    _require_alike({"source": source.unlabelled(), "pairs on the source": ours}, "source")
    return ours, theirs


def _require_alike(parts: dict[str, Unlabelled], domain: str = "target") -> None:
    """All are rows of one domain, so they have the first one's features."""
    for first, rows in list(parts.items())[:1]:
        for other, more in parts.items():
            if rows.columns and more.columns and rows.columns != more.columns:
                positions(rows.columns, more.columns, other)
            if rows.X.shape[1] != more.X.shape[1]:
                raise InputError(
                    f"The {first} have {rows.X.shape[1]} features and the {other} has "
                    f"{more.X.shape[1]}, but both must be rows of the {domain} domain."
                )


def model_of_bare(
    estimator: Any, rows: Any, labelled: bool, kind: str | None, options: FileOptions
) -> Model:
    """The model of an estimator that came without its source, which other `rows` must describe."""
    kind = trained.kind_of(estimator, "source") or kind
    if rows is None:
        raise InputError("Adapting a model needs --shots or --target.")
    data, names = rows[0] if is_pair(rows) else rows, trained.names_of(estimator)
    if is_sparse(data):
        schema, known = Schema.of_numbers(None, data.shape[1]), NamedRows(data, None)
    else:
        options = attrs.evolve(options, ignore=(*options.ignore, *trained.unfit_columns(data)))
        view = ViewReader(options).view(rows, "target", labelled=labelled)
        if trained.takes_arrays(estimator) or not (names or view.table.named):
            width = getattr(estimator, "n_features_in_", len(view.features))
            schema = Schema.of_numbers(None, width).with_features()
            view = attrs.evolve(view, features=[*map(Column.named, view.features, schema.features)])
        else:
            names = names or [n for n in view.table.names if n not in view.layout.labels]
            view = trained.with_features(view, names)
            schema = schemas_for({"": view}, [], options)[1]
        if len(view.features) < len(schema.features):  # The target has features of its own.
            known = NamedRows(np.ones((1, schema.width)), None)
        else:
            schema = schema.filled_from(X := schema.encode(view))
            known = NamedRows.of(schema.filled(X, view), schema, [view], [data])
    adopted = trained.Adopted.of(estimator, schema, data, names)
    answers = known.ask(adopted.answers)
    labels = np.array(np.asarray(getattr(estimator, "classes_", answers)).tolist())
    if kind == "values":
        response: Response = Values.numbered(answers.size // len(answers))
    else:
        response = response_of(labels, "source: the model's answers", kind)
    adopted = known.take(slice(trained.PROBED)).ask(adopted.answering(response).with_codes_among)
    sizes = schema.width, schema.columns
    return Model(AsItIs(), response, *sizes, adopted, schema, schema, takes_originals=True)


def pretrained_of(model: Model) -> Pretrained:
    classes, known = getattr(model, "classes", None), model.familiarity
    shares = known.source.shares if known and known.source and classes is not None else None
    sizes = model.n_features, model.columns
    return Pretrained(model.fitted, classes, *sizes, response=model.response, shares=shares)


def with_stand_ins(task: Task, model: Model) -> Task:
    """With the model to adapt, in the task's codes, and with rows that stand in for its source."""
    given, response, rows = task.pretrained, task.response, task.source
    assert given is not None
    start = model.starts_for(len(task.shots or ()))[-1]
    own, summary = start.model, start.summary
    if summary:
        drawn = summary.draw(min(summary.n_rows, _STAND_INS), rng := rng_for(0, "stand-ins"))
        X = _with_one_category_each(drawn.X, model.input_schema, rng)
        y = own.predict(X) if start.unlabelled else drawn.y
        rows = Labelled(X, y, columns=given.columns)
    if isinstance(response, Classes):
        codes = response.encode(model.classes, "source")[0]
        own = attrs.evolve(own, codes=codes, n_classes=response.size)
        is_whole = len(np.unique(rows.y)) == len(codes)  # Every class has rows, or none has.
        rows = attrs.evolve(rows, y=codes[rows.y]) if is_whole else task.source
    n_rows = summary.n_rows if summary else 0
    given = attrs.evolve(given, model=own, n_rows=n_rows, held_out=start.held_out)
    return attrs.evolve(task, source=rows, pretrained=given)


def _with_one_category_each(X: Array, schema: Schema, rng: np.random.Generator) -> Array:
    """A row that was drawn may have none of a feature's categories, or several."""
    X = np.array(X)
    for name in schema.levels:
        own = np.equal(schema.origins, name)
        odds = X[:, own] + 1e-9 * X[:, own].mean(axis=0)
        X[:, own] = np.eye(own.sum())[(odds / rng.exponential(size=odds.shape)).argmax(axis=1)]
    return X
