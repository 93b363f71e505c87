"""`auto-values` and `gp-correction` from end to end: standardise, fit, correct and explain."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np
import scipy

from tlkit import Array, InputError, Labelled, Rng, Task, Unlabelled, dense, is_sparse
from tlkit.numerics import (
    fit_regressor,
    is_spectral,
    regression_scaler,
    single_threaded,
    stays_sparse,
    winsorised,
)
from tlkit.parts import Adapted, Affine, Chain, Map, Regression, Scaler, Sum
from tlkit_values.auto import explanation
from tlkit_values.auto.ensemble import Ensemble, Subsample, combine, shuffled
from tlkit_values.auto.features import Representation, general_features, without_source
from tlkit_values.auto.members import Posterior, SourceModel, bayesian_ridge, fitted_elsewhere
from tlkit_values.auto.spectra import models_of_spectra
from tlkit_values.auto.tables import models_of_tables
from tlkit_values.standards import can_hold_out, standardise

FitRegressor: TypeAlias = Callable[..., Any]  # A solver's `fit_regressor`.

_SHOTS_FOR_THEIR_OWN_MODEL = 40  # Fewer cannot both fit a model and tell what it is worth.
_MOST_SOURCES, _LEAST_ROWS_OF_A_SOURCE = 12, 20
_STAND_IN_ROWS = 2000
_TRAINED_MODEL_VARIANCE = 0.03  # Of its error in the target, as a share of the values' variance.


@single_threaded()
def fit_values(task: Task, rng: Rng, regressor: FitRegressor | None) -> Adapted:
    """Without a `regressor` it chooses the source's models itself."""
    is_large = not task.pairs and stays_sparse(task.source.X, task.target.X)
    converted: Any = scipy.sparse.csr_array if is_large else dense
    task = task.map_rows(converted)
    steps: tuple[Map, ...] = ()
    sentences, on_intervals = [], [] if task.shots else [explanation.of_intervals(task)]
    if task.pairs:
        found = standardise(task)
        steps, sentences = found.steps, [found.sentence]
        held_out = found.pairs if can_hold_out(found.pairs) else None
        task = attrs.evolve(task.map_rows(lambda X: X, Chain(steps)), pairs=held_out)
    elif task.shots and task.feature_mismatch():
        task, sentences = _shots_as_source(task), [explanation.NOTHING_SHARED]
    if task.pretrained and not task.shots:
        head = task.pretrained.model
    else:
        head, said = _fit_head(task, rng, regressor)
        head = head if steps or task.shots else head.widened_for_shift(task.source.X, task.target.X)
        sentences += said + on_intervals
    return Adapted(steps, head, explanation=" ".join(sentences), maps_to_source=bool(steps))


def _fit_head(task: Task, rng: Rng, regressor: FitRegressor | None) -> tuple[Regression, list[str]]:
    task = shuffled(task, rng)
    fit = _around_trained_model(task, rng) if task.pretrained else _ensemble(task, rng, regressor)
    function, errors, sentences = fit.function, fit.errors, explanation.of_ensemble(fit, task)
    random = fit.scale**2 * [average.random_variance for average in fit.averages]
    if not task.shots:
        head, n = Regression.around(function, errors), len(task.pairs or ())
        return head.widened(random * (1 + 1 / n), n - 1) if n else head, sentences
    if len(task.shots) >= _SHOTS_FOR_THEIR_OWN_MODEL:
        function, errors, shares = _stack(fit, _ensemble(_shots_as_source(task), rng, regressor))
        sentences.append(explanation.of_stack(shares))
    # In the width of the intervals, the error that the source leads one to expect is one more shot.
    expected, n = (
        fit.scale**2 * [average.loss for average in fit.averages] + random,
        len(errors) + 1,
    )
    spread = np.sqrt((np.sum(errors**2, axis=0) + expected) / n)
    return Regression(function, spread, float(n)), sentences


def _shots_as_source(task: Task) -> Task:
    assert task.shots is not None
    return Task(task.shots, Unlabelled(task.target.X[:0]), response=task.response)


def _stack(corrected: Ensemble, own: Ensemble) -> tuple[Map, Array, Array]:
    """The mixture with the least held-out error on the shots, and the share of `own` in it."""
    first = corrected.errors
    gaps = first - own.errors[: len(first)]
    shares = np.clip(np.sum(first * gaps, axis=0) / (np.sum(gaps**2, axis=0) + 1e-300), 0, 1)
    terms = (corrected.function, 1 - shares), (own.function, shares)
    function = Sum([Chain([f, Affine.linear(np.diag(share))]) for f, share in terms])
    return function, first - shares * gaps, shares


def _ensemble(task: Task, rng: Rng, regressor: FitRegressor | None) -> Ensemble:
    if not regressor:
        task = attrs.evolve(task, source=attrs.evolve(task.source, X=winsorised(task.source.X)))
    sample = Subsample.of(task, Scaler.fit(task.source.y), rng)
    if regressor:
        return combine([_users_model(regressor, sample, rng)], sample, rng)
    small, rows, models = sample.task, sample.all_source, []
    if not is_sparse(rows.X):
        spectral = is_spectral(small.source.X)
        models = models_of_spectra(small) if spectral else models_of_tables(small, rows, rng)
    if models and small.shots and len(small.sources) > 1:
        models += _of_each_source(models[0][0].features)
    if not models or len(rows) > len(small.source):
        fit = fit_regressor("ridge", rows.X, rows.y, rows.weights, rows.groups)
        features, errors = Representation.of(small, fit.function), fit.errors[: len(small.source)]
        models.append(fitted_elsewhere("a linear model of all rows", features, errors))
    return combine(models, sample, rng)


def _of_each_source(features: Representation) -> list[SourceModel]:
    """Ridge on each of several sources, so that shots can pick those that fit.

    Their errors are those within their own source, repeated to the length of the others'.
    """
    task, models = features.task, []
    sources = [item for item in task.sources.items() if len(item[1]) >= _LEAST_ROWS_OF_A_SOURCE]
    for name, rows in sorted(sources, key=lambda item: -len(item[1]))[:_MOST_SOURCES]:
        own, model = attrs.evolve(features, task=attrs.evolve(task, source=rows)), []
        for member in bayesian_ridge(f"a model of the source {name}", own):
            errors = np.resize(member.errors, len(task.source))
            posterior = attrs.evolve(member.posterior, features=features)
            model.append(
                attrs.evolve(member, features=features, errors=errors, posterior=posterior)
            )
        models.append(model)
    return models


def _users_model(regressor: FitRegressor, sample: Subsample, rng: Rng) -> SourceModel:
    """It is taken to be uncertain where ridge is."""
    small, rows, like = sample.task, sample.all_source, None
    head = regressor(rows.X, rows.y, rng, rows.weights, rows.groups)
    if not is_sparse(rows.X):
        like = bayesian_ridge("ridge", Representation.of(small, regression_scaler(small.source.X)))
    predictions = Representation.of(without_source(small), head.function)
    errors = np.tile(head.spread, (len(small.source), 1))
    return fitted_elsewhere("the regressor", predictions, errors, like)


def _around_trained_model(task: Task, rng: Rng) -> Ensemble:
    """The target's rows, with the model's own predictions, stand in for the source's.

    Since its source is unknown, the model may be wrong by any linear or smooth function.
    """
    assert task.pretrained is not None
    assert task.shots is not None
    model, shots = task.pretrained.model, task.shots
    X = np.r_[shots.X, task.target.X[:_STAND_IN_ROWS]]
    predicted = model(X)
    if not np.isfinite(predicted).all():
        raise InputError("source: the trained model gives no finite value for some target rows.")
    spread = np.hypot(Scaler.spread(predicted), Scaler.spread(shots.y)) / np.sqrt(2)
    values = Scaler(predicted.mean(axis=0), np.where(spread > 0, spread, 1.0))
    stand_in = Labelled(X, predicted).take(rng.permutation(len(predicted)))
    sample = Subsample.of(attrs.evolve(task, source=stand_in, pairs=None), values, rng)
    # Half of the shots' variance about their bias is taken for noise, with a little for safety.
    variance = np.var((shots.y - predicted[: len(shots)]) / values.scale, axis=0) + 0.1 / len(shots)
    errors = np.tile(np.sqrt(variance / 2), (len(sample.task.source), 1))
    predictions = Representation.of(without_source(sample.task), model, values)
    posterior = Posterior.isotropic(general_features(sample.task, rng), _TRAINED_MODEL_VARIANCE)
    members = fitted_elsewhere("the trained model", predictions, errors)
    members = [attrs.evolve(member, posterior=posterior) for member in members]
    return combine([members], attrs.evolve(sample, n_target=0), rng)
