"""`auto-values` and `gp-correction` from end to end: standardise, fit, correct and explain."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import attrs
import numpy as np
import scipy

from tlkit import Array, Labelled, Rng, Task, Unlabelled, dense, is_sparse, stacked
from tlkit.numerics import (
    fit_regressor,
    is_spectral,
    regression_scaler,
    single_threaded,
    stays_sparse,
    winsorised,
)
from tlkit.parts import Adapted, Affine, Chain, Map, Regression, Scaler, Sum
from tlkit_values.auto.correction import MOST_SHOTS, Average, Correction, correct
from tlkit_values.auto.members import (
    Posterior,
    Representation,
    SourceModel,
    bayesian_ridge,
    fitted_elsewhere,
    general_features,
    without_source,
)
from tlkit_values.auto.source_models import models_of_spectra, models_of_tables
from tlkit_values.standards import can_hold_out, standardise

_SOURCE_ROWS, _TARGET_ROWS = 10_000, 2000
_GRAM_SIDE = 1500  # Ridge decomposes a square matrix of the rows or of the columns.
FitRegressor: TypeAlias = Callable[..., Any]  # A solver's `fit_regressor`.

_SHOTS_FOR_THEIR_OWN_MODEL = 40  # Fewer cannot both fit a model and tell what it is worth.
_MOST_SOURCES, _LEAST_ROWS_OF_A_SOURCE = 12, 20
_STAND_IN_ROWS = 2000
_TRAINED_MODEL_VARIANCE = 0.03  # Of its error in the target, as a share of the values' variance.
_NOTHING_SHARED = (
    "The domains have different columns and no pairs, so the shots serve as the source."
)
_UNCHANGED = "The trained model stays as it is. A few labelled target rows would correct it."
_NOTABLE_BIAS = 0.2  # As a share of the RMSE.


@attrs.frozen(eq=False)
class Subsample:
    """A task in random order and of bounded size, whose `values` were standardised.

    `all_source` begins with the task's source. The task's target is never empty: it is the
    unlabelled rows and shots, or else the pairs' rows or the source's. `n_spectra` counts the first
    two, if they are spectra.
    """

    task: Task
    all_source: Labelled
    values: Scaler
    is_spectral: bool
    n_spectra: int

    @classmethod
    def of(cls, task: Task, values: Scaler, rng: Rng) -> Self:
        """The first rows of a task whose labelled rows are `shuffled`."""
        source = attrs.evolve(task.source, y=values(task.source.y))
        target = task.target.X[rng.permutation(len(task.target))[:_TARGET_ROWS]]
        if shots := task.shots:
            shots = _first(attrs.evolve(shots, y=values(shots.y)), MOST_SHOTS)
            target = stacked([target, shots.X])
        if not (n_target := target.shape[0]):
            target = task.pairs.target if task.pairs else source.X[:_TARGET_ROWS]
        some = _first(source, _SOURCE_ROWS if source.X.shape[1] <= _GRAM_SIDE else _GRAM_SIDE)
        small = attrs.evolve(task, source=some, target=Unlabelled(winsorised(target)), shots=shots)
        spectral = not is_sparse(some.X) and is_spectral(some.X)
        return cls(small, source, values, spectral, n_target * spectral)


def shuffled(task: Task, rng: Rng) -> Task:
    """With the source and the shots in random order, and without rows of no weight."""

    def reordered(rows: Labelled) -> Labelled:
        order = rng.permutation(len(rows))
        return rows.take(order if rows.weights is None else order[rows.weights[order] > 0])

    source = reordered(task.source)
    return attrs.evolve(task, source=source, shots=reordered(task.shots) if task.shots else None)


def _first(rows: Labelled, count: int) -> Labelled:
    return rows.take(np.arange(count)) if count < len(rows) else rows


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


def combine(models: list[SourceModel], sample: Subsample, rng: Rng) -> Ensemble:
    """All is linear in the models' features, so each set of features ends in one matrix."""
    values, outputs = sample.values, len(models[0])
    used = [f for first, *_ in models for f in (first.features, first.posterior.features)]
    matrices = {features: np.zeros((features.task.target.X.shape[1], outputs)) for features in used}
    averages = [Average.of(list(m), sample.n_spectra) for m in zip(*models, strict=True)]
    corrections = [_correction(a, sample, output, rng) for output, a in enumerate(averages)]
    offsets = np.array([found.intercept for found in corrections])
    for output, (average, found) in enumerate(zip(averages, corrections, strict=True)):
        for member, mean, share in zip(
            average.members, average.means, found.of_members, strict=True
        ):
            matrices[member.features][:, output] += share * member.coefficients
            offsets[output] += share * (member.offset - mean)
        for posterior, coefficients in found.of_features:
            matrices[posterior.features][posterior.columns, output] += coefficients
            offsets[output] -= posterior.centre @ coefficients
    offset = values.inverse()(offsets) / len(matrices)
    function = Sum([f.function(matrix * values.scale, offset) for f, matrix in matrices.items()])
    errors = np.column_stack([found.errors for found in corrections]) * values.scale
    weights = np.array([found.weights for found in corrections])
    return Ensemble(function, errors, weights, averages, values.scale)


def _correction(average: Average, sample: Subsample, output: int, rng: Rng) -> Correction:
    """Without shots it leaves the average as it is."""
    if not (shots := sample.task.shots):
        errors = average.weights @ [member.errors for member in average.members]
        return Correction(average.level, average.weights, [], errors, average.weights)
    y, zero = shots.y[:, output], sample.values.inverse().centre[output]
    is_positive = min(y.min(), sample.task.source.y[:, output].min()) >= zero
    return correct(average, y, zero if is_positive else None, rng)


@single_threaded()
def fit_values(task: Task, rng: Rng, regressor: FitRegressor | None) -> Adapted:
    """Without a `regressor` it chooses the source's models itself."""
    is_large = not task.pairs and stays_sparse(task.source.X, task.target.X)
    converted: Any = scipy.sparse.csr_array if is_large else dense
    task = task.map_rows(converted)
    steps: tuple[Map, ...] = ()
    sentences, on_intervals = [], [] if task.shots else [_explain_intervals(task)]
    if task.pairs:
        found = standardise(task)
        steps, sentences = found.steps, [found.sentence]
        held_out = found.pairs if can_hold_out(found.pairs) else None
        task = attrs.evolve(task.map_rows(lambda X: X, Chain(steps)), pairs=held_out)
    elif task.shots and task.feature_mismatch():
        task, sentences = _shots_as_source(task), [_NOTHING_SHARED]
    said: list[str] = []
    if task.pretrained and not (task.shots or _has_summary(task)):
        head, on_intervals = task.pretrained.model, []
    else:
        head, said = _fit_head(task, rng, regressor)
        head = head if steps or task.shots else head.widened_for_shift(task.source.X, task.target.X)
    sentences += (said or [_UNCHANGED] * bool(task.pretrained and not steps)) + on_intervals
    return Adapted(steps, head, explanation=" ".join(sentences), maps_to_source=bool(steps))


def _fit_head(task: Task, rng: Rng, regressor: FitRegressor | None) -> tuple[Regression, list[str]]:
    task = shuffled(task, rng)
    is_bare = task.pretrained and not _has_summary(task)
    fit = _around_bare_model(task, rng) if is_bare else _ensemble(task, rng, regressor)
    function, errors, sentences = fit.function, fit.errors, _explain_ensemble(fit, task)
    random = fit.scale**2 * [average.random_variance for average in fit.averages]
    if not task.shots:
        head, n = Regression.around(function, errors), len(task.pairs or ())
        return head.widened(random * (1 + 1 / n), n - 1) if n else head, sentences
    if len(task.shots) >= _SHOTS_FOR_THEIR_OWN_MODEL:
        function, errors, shares = _stack(fit, _ensemble(_shots_as_source(task), rng, regressor))
        sentences.append(_explain_stack(shares))
    # In the width of the intervals, the error that the source leads one to expect is one more shot.
    expected = fit.scale**2 * [average.loss for average in fit.averages] + random
    n = len(errors) + 1
    spread = np.sqrt((np.sum(errors**2, axis=0) + expected) / n)
    return Regression(function, spread, float(n)), sentences


def _has_summary(task: Task) -> bool:
    """Whether the trained model came with stand-ins for its source, and with its error there."""
    return bool(task.pretrained and task.pretrained.held_out is not None and len(task.source))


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
    if not (regressor or task.pretrained):
        task = attrs.evolve(task, source=_without_wild_cells(task.source))
    sample = Subsample.of(task, Scaler.fit(task.source.y), rng)
    if trained := task.pretrained:
        assert trained.held_out is not None
        function = Chain([trained.model, sample.values])
        spread = trained.held_out / sample.values.scale
        return combine([_users_model("the trained model", function, spread, sample)], sample, rng)
    if regressor:
        rows = sample.all_source
        head = regressor(rows.X, rows.y, rng, rows.weights, rows.groups)
        model = _users_model("the regressor", head.function, head.spread, sample)
        return combine([model], sample, rng)
    small, rows, models = sample.task, sample.all_source, []
    if sample.is_spectral:
        models = models_of_spectra(small)
    elif not is_sparse(rows.X):
        models = models_of_tables(small, rows, rng)
    if models and small.shots and len(small.sources) > 1:
        models += _of_each_source(models[0][0].features)
    if not models or len(rows) > len(small.source):
        fit = fit_regressor("ridge", rows.X, rows.y, rows.weights, rows.groups)
        features, errors = Representation.of(small, fit.function), fit.errors[: len(small.source)]
        models.append(fitted_elsewhere("a linear model of all rows", features, errors))
    return combine(models, sample, rng)


def _without_wild_cells(rows: Labelled) -> Labelled:
    """Winsorised, unless the values follow those cells, as they do in the long tail of incomes."""
    held = winsorised(rows.X)
    if held is rows.X or (is_wild := (held != rows.X).any(axis=1)).all():
        return attrs.evolve(rows, X=held)
    tame = rows.take(~is_wild)
    linear = fit_regressor("ridge", tame.X, tame.y).function
    raw, mended = (np.sum((linear(X[is_wild]) - rows.y[is_wild]) ** 2, 1) for X in (rows.X, held))
    followed = np.flatnonzero(is_wild)[raw < mended]
    held[followed] = rows.X[followed]
    return attrs.evolve(rows, X=held)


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


def _users_model(name: str, function: Map, spread: Array, sample: Subsample) -> SourceModel:
    """Its errors on the source have that `spread`. It is taken to be uncertain where ridge is."""
    small, like = sample.task, None
    if not is_sparse(small.source.X):
        like = bayesian_ridge("ridge", Representation.of(small, regression_scaler(small.source.X)))
    predictions = Representation.of(without_source(small), function)
    return fitted_elsewhere(name, predictions, np.tile(spread, (len(small.source), 1)), like)


def _around_bare_model(task: Task, rng: Rng) -> Ensemble:
    """The target's rows, with the model's own predictions, stand in for the source's.

    Since its source is unknown, the model may be wrong by any linear or smooth function.
    """
    assert task.pretrained is not None
    assert task.shots is not None
    model, shots = task.pretrained.model, task.shots
    X = np.r_[shots.X, task.target.X[:_STAND_IN_ROWS]]
    predicted = model(X)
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
    return combine([members], attrs.evolve(sample, n_spectra=0), rng)


def _explain_ensemble(fit: Ensemble, task: Task) -> list[str]:
    """Weights are means over the outputs."""
    names, weights = [member.name for member in fit.averages[0].members], fit.weights.mean(axis=0)
    sentences, rmse = [], np.sqrt(np.mean(fit.errors**2, axis=0))
    if len(names) > 1:
        leaders = " and ".join(
            f"{names[at]} ({weights[at]:.0%})" for at in np.argsort(-weights)[:2]
        )
        sentences.append(f"The model averages {len(names)} source models, led by {leaders}.")
    if task.shots:
        rows = f"{len(task.shots)} labelled target row{'s' * (len(task.shots) > 1)}"
        corrected = f"A Gaussian process corrects {'them' if sentences else names[0]} from {rows}"
        return [*sentences, f"{corrected}, on which the held-out RMSE is {_listed(rmse)}."]
    added = fit.scale * [a.level - a.weights @ a.means for a in fit.averages]
    notable = 1e-9 * fit.scale if task.pretrained else _NOTABLE_BIAS * rmse
    if (np.abs(added) > notable).any():
        sentences.append(
            f"The predictions get {_listed(added, '+')}, to undo their likeliest bias in the "
            "target; a few labelled target rows would settle that."
        )
    return sentences


def _explain_intervals(task: Task) -> str:
    widened = ", widened by how far the target's rows lie from it" if len(task.target) else ""
    widened = ", widened by the differences within pairs" if task.pairs else widened
    return f"Without labelled target rows, intervals describe the source{widened}."


def _explain_stack(shares: Array) -> str:
    return f"Models of the labelled target rows alone get {shares.mean():.0%} of the weight."


def _listed(values: Array, sign: str = "") -> str:
    return ", ".join(f"{value:{sign}.3g}" for value in values)
