"""From a trained model to a task: a bare estimator as a model, and stand-ins for its source."""

from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import Array, Rng, is_sparse, rng_for
from tlkit.core.errors import InputError
from tlkit.core.response import Classes, Response, Values, response_of
from tlkit.core.task import Labelled, Pretrained, Task
from tlkit.fitting import trained
from tlkit.fitting.model import AsItIs, Model
from tlkit.fitting.task import NamedRows
from tlkit.tables.features import schemas_for
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import ViewReader, is_pair
from tlkit.tables.schema import Schema
from tlkit.tables.table import Column

_STAND_INS = 1000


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


def _with_one_category_each(X: Array, schema: Schema, rng: Rng) -> Array:
    """A row that was drawn may have none of a feature's categories, or several."""
    X = np.array(X)
    for name in schema.levels:
        own = np.equal(schema.origins, name)
        odds = X[:, own] + 1e-9 * X[:, own].mean(axis=0)
        X[:, own] = np.eye(own.sum())[(odds / rng.exponential(size=odds.shape)).argmax(axis=1)]
    return X
