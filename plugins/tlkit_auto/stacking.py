"""Choosing when some target rows have labels: by Bayesian stacking.

Each base learner gives cross-validated probabilities for the shots. The prior of their mixing
weights is a Dirichlet that leans on the evidence, and the likelihood falls exponentially with the
mixture's Brier score. The weights are the posterior mean.
"""

import contextlib
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import scipy

from tlkit import Array, Codes, Labelled, Rng, Solver, Task, UnsuitableTask, stacked
from tlkit.adapt.scaling import too_few_rows
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import folds_by_class, one_hot, sample_by_class, stays_sparse
from tlkit.parts import Adapted, Chain, Map, Scaler, Vote
from tlkit_auto.self_training import NO_ROWS
from tlkit_auto.unlabelled import (
    LEAST_SOURCE_WEIGHT,
    Candidates,
    Choice,
    by_evidence,
    findings,
    forest_size,
    listed,
    notable,
)

_MOST_SOURCE_ROWS = 10_000  # For other solvers, and in cross-validation.
# What the shots together weigh beside the source. Harmonised, the source is worth more.
_SHOTS_AS_THEY_ARE, _SHOTS_HARMONISED = 0.5, 0.25
# The unadapted model is fitted before its weight is known, which seldom exceeds this.
_UNADAPTED_WEIGHT = 0.2
_FOLDS = 4
_ENOUGH_SHOTS = 150  # To settle a handful of weights. Further folds are not fitted.
# With few shots the luck of the folds sways the weights. Where the source has few cells, so that
# fits are quick, cross-validation is repeated until it has given about this many answers.
_FEW_CELLS, _ANSWERS, _MOST_REPEATS = 2**17, 60, 3
_DRAWS = 4000  # From the prior, which the likelihood then weighs.
_EVEN_PRIOR = 0.6  # The part of the prior that all learners share equally.
_CONCENTRATION = 2.0  # Of the Dirichlet: the prior counts like this many shots.
_PER_ERROR = 1.25  # The log likelihood that a unit of squared error costs.
_APART, _APART_PRIOR = "sources apart", 0.5
_FROM_SOURCE = "unadapted", "pooled", "harmonised", _APART


class Learner(NamedTuple):
    """`held_out` gives the probabilities of some shots, without having seen their labels.

    `fit` gives the final model. It is told that model's weight, to spend its time accordingly.
    """

    prior: float
    fit: Callable[[float], Any]
    held_out: Callable[[Codes], Array]

    @classmethod
    def ready(cls, prior: float, model: Any, shots: Labelled) -> Self:
        """A model that was fitted without any shot's label."""
        return cls(prior, lambda _: model, lambda held: model.predict_proba(shots.X[held]))


class Learners:
    def __init__(self, task: Task, shots: Labelled, rng: Rng) -> None:
        self._task, self._shots, self._rng = task, shots, rng
        self._sample = task.source.take(sample_by_class(task.source.y, _MOST_SOURCE_ROWS, rng))

    def own(self, candidates: Candidates) -> dict[str, Learner]:
        """The candidates, with their weights by the evidence as priors."""
        priors = by_evidence(candidates.evidence)
        half = priors["unadapted"] / 2
        candidates.trees = forest_size(_UNADAPTED_WEIGHT)
        found = {"unadapted": Learner.ready(half, candidates.unadapted(), self._shots)}
        found["pooled"] = self._pooled(half, (), _SHOTS_AS_THEY_ARE)
        if candidates.can_adapt and not candidates.is_sparse:
            steps = (candidates.harmoniser,)
            found["harmonised"] = self._pooled(priors["harmonised"], steps, _SHOTS_HARMONISED)
        if not too_few_rows(self._task.target.X, self._task.n_classes):
            found["self-trained"] = self._self_trained(priors["self-trained"], candidates)
        return found

    def of(self, solvers: Mapping[str, Solver]) -> dict[str, Learner]:
        """Those of the solvers that can take the task."""
        task = attrs.evolve(self._task, source=self._sample)
        is_sparse = stays_sparse(self._task.source.X, task.target.X)
        return {
            name: self._solved(solver, task)
            for name, solver in solvers.items()
            if (solver.needs.sparse or not is_sparse)
            and not solver.unmet(solver.needs.relevant(task))
        }

    def _solved(self, solver: Solver, whole: Task) -> Learner:
        @cache
        def task() -> Task:
            return solver.pretrain(solver.needs.visible(whole), self._rng)

        def fit(held: Codes) -> Any:
            shots = _without(task().shots, held)
            model = solver.fit(attrs.evolve(task(), shots=shots), self._rng)
            # A step in front gives the model dense rows, whatever auto is given.
            return model if solver.needs.sparse else Adapted((Scaler.times(1.0),), model)

        return Learner(
            0.0, lambda _: fit(NO_ROWS), lambda held: fit(held).predict_proba(self._shots.X[held])
        )

    def _pooled(self, prior: float, steps: tuple[Map, ...], part: float) -> Learner:
        """The source with the shots, which pass through `steps` and weigh `part` of it."""

        def fit(source: Labelled, shots: Labelled, weight: float) -> Adapted:
            X = stacked([source.X, Chain(steps)(shots.X).astype(source.X.dtype)])
            y, sizes = np.r_[source.y, shots.y], [len(source), len(shots)]
            weights = np.repeat([1, 1 + part * sizes[0] / sizes[1]], sizes)
            weights /= weights.mean()
            model = fit_unadapted(X, y, y.max() + 1, self._rng, weights, forest_size(weight))
            return Adapted(steps, model)

        def held_out(held: Codes) -> Array:
            model = fit(self._sample, _without(self._shots, held), weight=0)
            return model.predict_proba(self._shots.X[held])

        return Learner(prior, partial(fit, self._task.source, self._shots), held_out)

    def _self_trained(self, prior: float, candidates: Candidates) -> Learner:
        training, y = candidates.training, self._shots.y[: candidates.fixed]
        beliefs, alignment = training.consensus(np.arange(len(y)), y)

        def held_out(held: Codes) -> Array:
            known = np.delete(np.arange(len(y)), held)
            return training.probabilities(training.label(alignment, known, y[known]))[held]

        return Learner(prior, lambda _: training.distilled(beliefs, alignment), held_out)


def _without(shots: Any, held: Codes) -> Labelled:
    others: Labelled = shots.take(np.delete(np.arange(len(shots)), held))
    return others


def choose(
    task: Task,
    candidates: Candidates | None,
    apart: Choice | None,
    solvers: Mapping[str, Solver],
    most_shots: int,
    rng: Rng,
) -> Choice:
    """Only the first `most_shots` are held out. Without `candidates` the features differ.

    `apart` is what several sources give without the shots.
    """
    assert task.shots is not None
    offers = Learners(task, task.shots, rng)
    learners = (offers.own(candidates) if candidates else {}) | offers.of(solvers)
    if apart:
        learners[_APART] = Learner.ready(_APART_PRIOR, apart.vote, task.shots)
    if candidates and len(np.unique(task.shots.y)) < task.n_classes:
        learners.pop("target-only", None)  # It would rule out every class that has no shot.
    folds = _folds(task.shots.y[:most_shots], math.prod(task.source.X.shape), rng)
    answers = {}
    for name, learner in learners.items():
        with contextlib.suppress(UnsuitableTask):
            found = map(learner.held_out, folds)
            answers[name] = np.vstack([np.empty((0, task.n_classes)), *found])
    if not answers:
        raise UnsuitableTask("For other features, auto needs em-slgmm, em-lvq or target-only.")

    held = np.concatenate([NO_ROWS, *folds])
    y, count = task.shots.y[held], len(np.unique(held))
    repeats = len(held) // count if count else 1
    errors = (np.array(list(answers.values())) - one_hot(y, task.n_classes)) / np.sqrt(repeats)
    priors = np.array([learners[name].prior for name in answers])
    weights = notable(dict(zip(answers, _posterior_mean(errors, priors, rng), strict=True)))
    right = {name: np.sum(P.argmax(axis=1) == y) / repeats for name, P in answers.items()}
    lines = (
        findings(candidates.evidence) if candidates and candidates.can_adapt else "",
        f"Weights of the models: {listed(weights)}.",
        f"Shots that each got right in cross-validation, of {count}: {listed(right, '.0f')}."
        if count
        else "",
        apart.explanation if apart and _APART in weights else "",
    )
    vote = Vote({name: learners[name].fit(weight) for name, weight in weights.items()}, weights)
    sourced = sum(weights.get(name, 0) for name in _FROM_SOURCE)
    source_weight = LEAST_SOURCE_WEIGHT + (1 - LEAST_SOURCE_WEIGHT) * sourced
    return Choice(vote, "\n".join(filter(None, lines)), 1.0, source_weight)


def _posterior_mean(errors: Array, priors: Array, rng: Rng) -> Array:
    """The mixing weights, from errors as models × shots × classes."""
    priors = (1 - _EVEN_PRIOR) * priors / (priors.sum() or 1) + _EVEN_PRIOR / len(priors)
    draws = rng.dirichlet(_CONCENTRATION * priors, _DRAWS)
    scores = np.sum(draws @ np.tensordot(errors, errors, ((1, 2), (1, 2))) * draws, axis=1)
    weights: Array = scipy.special.softmax(-_PER_ERROR * scores) @ draws
    return weights


def _folds(y: Codes, cells: int, rng: Rng) -> list[Codes]:
    """The shots to hold out in turn. A single shot cannot be spared, and so tells nothing."""
    if len(y) < 2:
        return []
    repeats = min(max(_ANSWERS // len(y), 1), _MOST_REPEATS) if cells <= _FEW_CELLS else 1
    folds = [fold for _ in range(repeats) for fold in folds_by_class(y, _FOLDS, rng)]
    return folds[: math.ceil(_FOLDS * _ENOUGH_SHOTS / len(y))]
