"""`tlkit.adopt`: the user's trained model as one of tlkit's, with a summary of its source."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from tlkit import numerics
from tlkit.core.arrays import Array, Rng, is_sparse, rng_for
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.response import Classes
from tlkit.core.task import Labelled
from tlkit.fitting import trained
from tlkit.fitting.inputs import Inputs, read_inputs
from tlkit.fitting.model import AsItIs, Model
from tlkit.fitting.trained import Adopted, NamedRows, StoredAnswers
from tlkit.parts import Regression
from tlkit.tables.reading import is_pair, named_parts, needs_reading
from tlkit.tables.schema import Schema

_MOST_TESTED = 5000  # Rows of the source on which a copy of the model is fitted and tested.


def adopt(fitted: Any, source: Any, **keywords: Any) -> Model:
    """Your trained model as it is, with a summary of its source that holds no rows.

    `fitted` is any object with `predict`. Or it names columns of stored answers: one of labels or
    values, a list with one for each output, or those of probabilities by label, as in
    `{"ill": "risk"}` or `"ill=risk"`. `source` and the keywords give labelled rows, as for `fit`.

    The result is a source for `fit`, `diagnose` and `suggest`. Your model is never changed.
    """
    if isinstance(fitted, Model):
        return fitted
    if isinstance(fitted, str) and "=" in fitted:
        fitted = dict(entry.partition("=")[::2] for entry in fitted.split(","))
    answers = _columns_of(fitted)
    keywords = {"response": None if answers else trained.kind_of(fitted, "adopt")} | keywords
    parts = [p[0] if is_pair(p) else p for p in named_parts(source, "source").values()]
    names = answers or trained.names_of(fitted)
    inputs, raw = _read(source, parts[0], names, bool(answers), keywords)
    task, schema, views = inputs.task, inputs.source_schema, inputs.views["source"]
    if not names and views and views[0].table.named and not trained.takes_arrays(fitted):
        others = {"", *(column.name for column in (*views[0].labels, *views[0].keys.values()))}
        names = [name for name in views[0].table.names if name not in others]
    rows, response, rng = task.source, task.response, rng_for(0, "adopt")
    estimator = _stored_answers(fitted, answers, inputs) if answers else fitted
    adopted = Adopted.of(estimator, schema, parts[0], names).answering(response)
    if answers:
        adopted = attrs.evolve(adopted, imitation=_imitation(rows, task.n_classes))
    else:
        given = NamedRows(rows.X if raw is None or names else raw, None)
        if views and not is_sparse(rows.X):
            X = np.vstack([schema.filled(schema.encode(view), view) for view in views])
            labelled = np.concatenate([view.labelled for view in views])
            data = parts if len(parts) == len(views) else parts * len(views)  # One, split up.
            if labelled.sum() == len(rows):  # Unless some have no weight.
                given = NamedRows.of(X, schema, views, data).take(labelled)
        some = given.take(rng.permutation(len(rows))[: trained.PROBED])
        adopted = some.ask(lambda X: _with_probabilities(adopted, X).with_codes_among(X))
        adopted = attrs.evolve(adopted, held_out=_held_out(adopted, rows, given, rng))
    return Model.of(AsItIs(), adopted, attrs.evolve(task, source=rows.distinct()), schema, schema)


def _columns_of(fitted: Any) -> list[str]:
    """Those that hold stored answers."""
    if isinstance(fitted, Mapping):
        return list(fitted.values())
    return [fitted] if isinstance(fitted, str) else fitted if isinstance(fitted, list) else []


def _read(
    source: Any, X: Any, names: list[str] | None, are_answers: bool, keywords: dict[str, Any]
) -> tuple[Inputs, Array | None]:
    """With only features that the model takes and tlkit can read; and an array with its gaps."""
    if is_pair(source) and not (needs_reading(source) or is_sparse(X) or are_answers):
        with contextlib.suppress(ValueError):  # Reading names the fault.
            X = np.asarray(X, float)
        if getattr(X, "dtype", None) == np.float64:
            schema = Schema.of_numbers(tuple(names or ()) or None, X.shape[1])
            schema = schema.with_features().filled_from(X)
            rows = Domain(np.where(np.isnan(X), schema.fills, X), source[1], columns=names)
            return attrs.evolve(read_inputs(rows, **keywords), source_schema=schema), X
    ignore = [*np.ravel(keywords.pop("ignore", None) or []).tolist()]
    roles = {str(keywords.get(role)) for role in ("label", "group", "domain", "weights")}
    ignore += [name for name in trained.unfit_columns(X) if name not in roles]
    inputs = read_inputs(source, ignore=ignore or None, **keywords)
    for view in inputs.views["source"][:1] if names else ():
        named = trained.with_features(view, names or ()).features
        if unwanted := [c.name for c in view.features if (c in named) == are_answers]:
            inputs = read_inputs(source, ignore=ignore + unwanted, **keywords)
    return inputs, None


def _stored_answers(given: Any, columns: list[str], inputs: Inputs) -> StoredAnswers:
    response, y = inputs.task.response, inputs.task.source.y
    if not isinstance(response, Classes):
        return StoredAnswers(tuple(columns))
    if not isinstance(given, Mapping):
        if len(columns) > 1:
            raise InputError('adopt: name the column of each class, as in {"ill": "risk"}.')
        found = [(view, view.table.find(columns[0])) for view in inputs.views["source"]]
        cells = np.hstack([[], *(c.numbers[view.labelled] for view, c in found if c)])
        if not (np.nan_to_num(cells) % 1).any() or len(cells) != len(y):
            return StoredAnswers(tuple(columns))
        # They are the probabilities of the class whose rows have the highest.
        means = np.bincount(y, np.nan_to_num(cells)) / np.bincount(y)
        given = response.labels[[means.argmax()]].tolist()
    codes = [response.code_of(label, "adopt") for label in given]
    rest = [code for code in range(response.size) if code not in codes]
    if len(rest) > 1:
        raise InputError("adopt: name a column of probabilities for all classes but one at most.")
    return StoredAnswers(tuple(columns), response.labels[codes + rest])


def _with_probabilities(adopted: Adopted, X: Array) -> Adopted:
    """Where `predict` gives them. A single one is the later class's, as 1 follows 0."""
    answers, response = adopted.answers(X), adopted.response
    if not (isinstance(response, Classes) and answers.dtype.kind == "f" and (answers % 1).any()):
        return adopted
    labels = response.labels[:: -1 if answers.size == len(answers) else 1]
    estimator = StoredAnswers((), labels, adopted.estimator)
    return attrs.evolve(adopted, estimator=estimator).answering(response)


def _imitation(rows: Labelled, n_classes: int) -> Any:
    if rows.y.ndim == 2:
        return Regression.fit("ridge", rows.X, rows.y, rows.weights, rows.groups)
    return numerics.fit_classifier("logistic", rows.X, rows.y, n_classes, rows.weights)


def _held_out(adopted: Adopted, rows: Labelled, given: NamedRows, rng: Rng) -> Array | None:
    """The model's accuracy, or RMSE in each output, on source rows that it has not seen.

    A clone is fitted to two thirds of the rows. If the model's score on the rest is nearer to the
    clone's on its own rows than on the rest, the model has seen them, and the clone's score counts.
    """
    some = np.sort(rng.permutation(len(rows))[:_MOST_TESTED])
    held = numerics.rows_to_hold_out(rows.take(some), 1 / 3, rng)

    def score(model: Adopted, at: Any) -> Array:
        answers = given.take(at).ask(model.predict)
        if rows.y.ndim == 1:
            return np.array([np.mean(answers == rows.y[at])])
        return np.asarray(np.sqrt(np.mean((answers - rows.y[at]) ** 2, axis=0)))

    tested, learnt = some[held] if held.any() else some, some[~held]
    own = score(adopted, tested)  # Which also refuses a model that does not go with the rows.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        from sklearn.base import clone

        if (twin := clone(adopted.estimator)) is not adopted.estimator:
            twin.fit(given.take(learnt).ask(adopted.input), adopted.response.decode(rows.y[learnt]))
            twin = attrs.evolve(adopted, estimator=twin)
            unseen, seen = score(twin, tested), score(twin, learnt)
            return np.where(abs(own - seen) < abs(own - unseen), unseen, own)
    return None
