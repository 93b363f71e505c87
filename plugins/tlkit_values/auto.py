"""`auto-values` and `gp-correction` from end to end.

Pairs standardise the target's rows. Then source models, the `members`, are averaged, the shots give
the `correction`, and all is folded into one map.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np
import scipy

from tlkit import Array, Labelled, Rng, Task, Unlabelled, dense, is_sparse, numerics, stacked
from tlkit.parts import Adapted, Affine, Chain, Map, Regression, Scaler, Sum
from tlkit_values import members
from tlkit_values.correction import MOST_SHOTS, Average, correct
from tlkit_values.members import Representation, SourceModel, bayesian_ridge, fitted_elsewhere
from tlkit_values.standards import pair_folds, standardise

FitRegressor: TypeAlias = Callable[..., Any]  # A solver's `fit_regressor`.

_SOURCE_ROWS, _TARGET_ROWS = 10_000, 2000
_GRAM_SIDE = 1500  # Ridge decomposes a square matrix of the rows or of the columns.
_SHOTS_FOR_THEIR_OWN_MODEL = 40  # Fewer cannot both fit a model and tell what it is worth.
_MOST_SOURCES, _LEAST_ROWS_OF_A_SOURCE = 12, 20
_TRAINED_MODEL_VARIANCE = 0.03  # Of its error in the target, as a share of the values' variance.
_NEGLIGIBLE = 1e-6  # A model leaves out features whose coefficients are this share of the largest.
_NOTABLE = 0.2  # A change of the predictions, as a share of the RMSE.
_UNSHARED = "The domains have different columns and no pairs, so the shots serve as the source."
_UNCHANGED = "The trained model stays as it is. A few labelled target rows would correct it."


@attrs.frozen(eq=False)
class Ensemble:
    """A map from rows to values, with held-out errors on the first shots or else on the source.

    `weights` are outputs × models. Each output has an average, in units of its `scale`.
    """

    function: Map
    errors: Array
    weights: Array
    averages: list[Average]
    scale: Array


@numerics.single_threaded()
def fit_values(task: Task, rng: Rng, regressor: FitRegressor | None) -> Adapted:
    """Without a `regressor` it chooses the source's models itself."""
    is_large = not task.pairs and numerics.stays_sparse(task.source.X, task.target.X)
    converted: Any = scipy.sparse.csr_array if is_large else dense
    task = task.map_rows(converted)
    steps: tuple[Map, ...] = ()
    sentences, on_intervals = [], [] if task.shots else [_explain_intervals(task)]
    if task.pairs:
        steps, pairs, sentence = standardise(task)
        task, sentences = task.map_rows(lambda X: X, Chain(steps)), [sentence]
        task = attrs.evolve(task, pairs=pairs if pair_folds(pairs) else None)
    elif task.shots and task.feature_mismatch():
        task, sentences = _shots_as_source(task), [_UNSHARED]
    said: list[str] = []
    if task.pretrained and not (task.shots or _has_summary(task)):
        head, on_intervals = task.pretrained.model, []
    else:
        head, said = _fit_head(task, rng, regressor)
        head = head if steps or task.shots else head.widened_for_shift(task.source.X, task.target.X)
    sentences += (said or [_UNCHANGED] * bool(task.pretrained and not steps)) + on_intervals
    return Adapted(steps, head, explanation=" ".join(sentences), maps_to_source=bool(steps))


def _fit_head(task: Task, rng: Rng, regressor: FitRegressor | None) -> tuple[Regression, list[str]]:
    shots = _shuffled(task.shots, rng) if task.shots else None
    task = attrs.evolve(task, source=_shuffled(task.source, rng), shots=shots)
    is_bare = task.pretrained and not _has_summary(task)
    fit = _around_bare_model(task, rng) if is_bare else _ensemble(task, rng, regressor)
    function, errors, sentences = fit.function, fit.errors, _explain(fit, task)
    random = fit.scale**2 * [average.random_variance for average in fit.averages]
    if not shots:
        head, n = Regression.around(function, errors), len(task.pairs or ())
        return head.widened(random * (1 + 1 / n), n - 1) if n else head, sentences
    if len(shots) >= _SHOTS_FOR_THEIR_OWN_MODEL:  # The mixture with the least held-out error.
        own = _ensemble(_shots_as_source(task), rng, regressor)
        gaps = errors - own.errors[: len(errors)]
        shares = np.clip(np.sum(errors * gaps, axis=0) / (np.sum(gaps**2, axis=0) + 1e-300), 0, 1)
        terms = (function, 1 - shares), (own.function, shares)
        function = Sum([Chain([f, Affine.linear(np.diag(share))]) for f, share in terms])
        errors, share = errors - shares * gaps, f"{shares.mean():.0%}"
        sentences.append(f"Models of the labelled target rows alone get {share} of the weight.")
    # In the width of the intervals, the error that the source leads one to expect is one more shot.
    losses = fit.scale**2 * [a.weights @ a.error_products @ a.weights for a in fit.averages]
    return Regression.around(function, np.vstack([errors, np.sqrt(losses + random)])), sentences


def _shuffled(rows: Labelled, rng: Rng) -> Labelled:
    """In random order, and without rows of no weight."""
    order = rng.permutation(len(rows))
    return rows.take(order if rows.weights is None else order[rows.weights[order] > 0])


def _has_summary(task: Task) -> bool:
    """Whether the trained model came with stand-ins for its source, and with its error there."""
    return bool(task.pretrained and task.pretrained.held_out is not None and len(task.source))


def _shots_as_source(task: Task) -> Task:
    assert task.shots is not None
    return Task(task.shots, Unlabelled(task.target.X[:0]), response=task.response)


def _ensemble(task: Task, rng: Rng, regressor: FitRegressor | None) -> Ensemble:
    if not (regressor or task.pretrained):
        task = attrs.evolve(task, source=_without_wild_cells(task.source))
    values = Scaler.fit(task.source.y)
    small, rows = _sample(task, values, rng), attrs.evolve(task.source, y=values(task.source.y))
    is_spectral = not is_sparse(rows.X) and numerics.is_spectral(small.source.X)
    if trained := task.pretrained:
        assert trained.held_out is not None
        function, spread = Chain([trained.model, values]), trained.held_out / values.scale
        models = [_users_model("the trained model", function, spread, small)]
    elif regressor:
        head = regressor(rows.X, rows.y, rng, rows.weights, rows.groups)
        models = [_users_model("the regressor", head.function, head.spread, small)]
    else:
        models = _own_models(small, rows, is_spectral, rng)
    n_spectra = len(small.target) if is_spectral and (len(task.target) or task.shots) else 0
    return _combine(models, small, values, n_spectra, rng)


def _sample(task: Task, values: Scaler, rng: Rng) -> Task:
    """The first labelled rows, with standardised `values`, and a target that is never empty.

    That is some unlabelled rows and the shots, or else the pairs' rows or the source's.
    """

    def first(rows: Labelled, count: int) -> Labelled:
        rows = rows.take(np.arange(count)) if count < len(rows) else rows
        return attrs.evolve(rows, y=values(rows.y))

    is_wide = task.source.X.shape[1] > _GRAM_SIDE
    source = first(task.source, _GRAM_SIDE if is_wide else _SOURCE_ROWS)
    target = task.target.X[rng.permutation(len(task.target))[:_TARGET_ROWS]]
    if shots := task.shots:
        shots = first(shots, MOST_SHOTS)
        target = stacked([target, shots.X])
    if not target.shape[0]:
        target = task.pairs.target if task.pairs else task.source.X[:_TARGET_ROWS]
    unlabelled = Unlabelled(numerics.winsorised(target))
    return attrs.evolve(task, source=source, target=unlabelled, shots=shots)


def _without_wild_cells(rows: Labelled) -> Labelled:
    """Winsorised, unless the values follow those cells, as they do in the long tail of incomes."""
    held = numerics.winsorised(rows.X)
    if held is rows.X or (is_wild := (held != rows.X).any(axis=1)).all():
        return attrs.evolve(rows, X=held)
    linear = numerics.fit_regressor("ridge", rows.X[~is_wild], rows.y[~is_wild]).function
    raw, mended = (np.sum((linear(X[is_wild]) - rows.y[is_wild]) ** 2, 1) for X in (rows.X, held))
    followed = np.flatnonzero(is_wild)[raw < mended]
    held[followed] = rows.X[followed]
    return attrs.evolve(rows, X=held)


def _own_models(task: Task, rows: Labelled, is_spectral: bool, rng: Rng) -> list[SourceModel]:
    """The task's source is the first of all `rows`."""
    models: list[SourceModel] = []
    if is_spectral:
        models += members.models_of_spectra(task, rng)
    elif not is_sparse(rows.X):
        models += members.models_of_tables(task, rows, rng)
    if models and task.shots and len(task.sources) > 1:  # The shots can pick the sources that fit.
        features = models[0][0].features
        largest = sorted(features.task.sources.items(), key=lambda item: -len(item[1]))
        for name, own in largest[:_MOST_SOURCES]:
            if len(own) >= _LEAST_ROWS_OF_A_SOURCE:
                models.append(bayesian_ridge(f"a model of the source {name}", features, source=own))
    if not models or len(rows) > len(task.source):
        fit = numerics.fit_regressor("ridge", rows.X, rows.y, rows.weights, rows.groups)
        errors = fit.errors[: len(task.source)]
        models.append(fitted_elsewhere("a linear model of all rows", fit.function, task, errors))
    return models


def _users_model(name: str, function: Map, spread: Array, task: Task) -> SourceModel:
    """Its errors on the source have that `spread`. It is taken to be uncertain where ridge is."""
    X, like = task.source.X, None
    if not is_sparse(X):
        like = bayesian_ridge("ridge", Representation(task).then(numerics.regression_scaler(X)))
    return fitted_elsewhere(name, function, task, np.tile(spread, (len(task.source), 1)), like)


def _around_bare_model(task: Task, rng: Rng) -> Ensemble:
    """The target's rows, with the model's own predictions, stand in for the source's.

    Since its source is unknown, the model may be wrong by any linear or smooth function: the scaled
    columns and a Gaussian kernel get about equal variance.
    """
    assert task.pretrained is not None
    assert task.shots is not None
    model, shots = task.pretrained.model, task.shots
    X = np.r_[shots.X, task.target.X[:_TARGET_ROWS]]
    predicted = model(X)
    spread = np.hypot(Scaler.spread(predicted), Scaler.spread(shots.y)) / np.sqrt(2)
    values = Scaler(predicted.mean(axis=0), np.where(spread > 0, spread, 1.0))
    stand_in = _shuffled(Labelled(X, predicted), rng)
    small = _sample(attrs.evolve(task, source=stand_in, pairs=None), values, rng)
    # Half of the shots' variance about their bias is taken for noise, with a little for safety.
    variance = np.var((shots.y - predicted[: len(shots)]) / values.scale, axis=0) + 0.1 / len(shots)
    errors = np.tile(np.sqrt(variance / 2), (len(small.source), 1))
    scaler = numerics.regression_scaler(small.source.X).then(Scaler.times(X.shape[1] ** -0.5))
    features = Representation(small).then(scaler).with_kernel(np.sqrt(0.5), 1.0, rng)
    covariance = members.isotropic(features, _TRAINED_MODEL_VARIANCE)
    found = fitted_elsewhere("the trained model", Chain([model, values]), small, errors)
    found = [attrs.evolve(m, uncertain_in=features, covariance=covariance) for m in found]
    return _combine([found], small, values, 0, rng)


def _combine(
    models: list[SourceModel], task: Task, values: Scaler, n_spectra: int, rng: Rng
) -> Ensemble:
    """All is linear in the models' features, so each set of features ends in one matrix."""
    averages = [Average.of(list(same), n_spectra) for same in zip(*models, strict=True)]
    found, matrices = [], dict[Representation, Array]()
    for output, (average, zero) in enumerate(zip(averages, values.inverse().centre, strict=True)):
        if task.shots:
            y = task.shots.y[:, output]
            is_positive = min(y.min(), task.source.y[:, output].min()) >= zero
            found.append(correct(average, y, zero if is_positive else None, rng))
        else:
            found.append(average.uncorrected())
        for features, coefficients in found[-1].terms:
            matrix = matrices.setdefault(features, np.zeros((len(coefficients), len(averages))))
            matrix[:, output] += coefficients
    least = _NEGLIGIBLE * max(np.abs(matrix).max() for matrix in matrices.values())
    matrices = {f: M * values.scale for f, M in matrices.items() if np.abs(M).max() >= least}
    offset = values.inverse()(np.array([each.intercept for each in found])) / len(matrices)
    function = Sum([features.function(matrix, offset) for features, matrix in matrices.items()])
    errors = np.column_stack([each.errors for each in found]) * values.scale
    weights = np.array([each.weights for each in found])
    return Ensemble(function, errors, weights, averages, values.scale)


def _explain(fit: Ensemble, task: Task) -> list[str]:
    """Weights are means over the outputs."""
    names, weights = [member.name for member in fit.averages[0].members], fit.weights.mean(axis=0)
    sentences, rmse = [], np.sqrt(np.mean(fit.errors**2, axis=0))
    if len(names) > 1:
        first, second = (f"{names[at]} ({weights[at]:.0%})" for at in np.argsort(-weights)[:2])
        sentences = [f"The model averages {len(names)} source models, led by {first} and {second}."]
    if task.shots:
        rows = f"{len(task.shots)} labelled target row{'s' * (len(task.shots) > 1)}"
        corrected = f"A Gaussian process corrects {'them' if sentences else names[0]} from {rows}"
        return [*sentences, f"{corrected}, on which the held-out RMSE is {_listed(rmse)}."]
    added = fit.scale * [a.level - a.weights @ [m.mean for m in a.members] for a in fit.averages]
    slopes = np.array([average.slope for average in fit.averages])
    notable = 1e-9 * fit.scale if task.pretrained else _NOTABLE * rmse
    if (np.abs(added) > notable).any():
        sentences.append(
            f"The predictions get {_listed(added, '+')}, to undo their likeliest bias in the "
            "target; a few labelled target rows would settle that."
        )
    if (np.abs(slopes - 1) * fit.scale > notable).any():
        sentences.append(f"The predictions' spread is multiplied by {_listed(slopes)}.")
    return sentences


def _explain_intervals(task: Task) -> str:
    widened = ", widened by how far the target's rows lie from it" if len(task.target) else ""
    widened = ", widened by the differences within pairs" if task.pairs else widened
    return f"Without labelled target rows, intervals describe the source{widened}."


def _listed(values: Array, sign: str = "") -> str:
    return ", ".join(f"{value:{sign}.3g}" for value in values)
