"""Choosing when some target rows have labels: by Bayesian stacking.

Shots may have been picked, as confirmed cases or reviewed alarms are. So they inform the class
shares only as far as they look like a random sample, and every model is held to those shares.

Each learner gives cross-validated probabilities for the shots. The prior of the mixing weights is a
Dirichlet that leans on the evidence, and the likelihood falls exponentially with the mixture's
Brier score in the whole target. The weights are the posterior mean.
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
from tlkit.adapt.evidence import factors_towards
from tlkit.adapt.scaling import too_few_rows
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import folds_by_class, one_hot, sample_by_class, stays_sparse, unit_rows
from tlkit.parts import Adapted, Chain, Map, Scaler, Vote
from tlkit_auto.candidates import (
    LEAST_SOURCE_WEIGHT,
    WHOLE_EFFORT_FROM,
    Candidates,
    Choice,
    by_evidence,
    findings,
    listed,
    notable,
    on_shares,
)
from tlkit_auto.self_training import NO_ROWS
from tlkit_auto.shot_shares import ShotShares

_MOST_SOURCE_ROWS = 10_000  # For other solvers, and in cross-validation.
_OTHER_ROWS = 200  # Asked about beside the shots, to stand for the whole target.
# What the shots together weigh beside the source. Harmonised, the source is worth more.
_SHOTS_AS_THEY_ARE, _SHOTS_HARMONISED = 0.5, 0.25
_FOLDS, _ENOUGH_SHOTS = 4, 150  # To settle a handful of weights. Further folds are not fitted.
_DRAWS = 4000  # From the prior, which the likelihood then weighs.
_EVEN_PRIOR = 0.4  # The part of the prior that all learners share equally.
_LEAST_TYPICAL = 0.3
_CONCENTRATION = 4.0  # Of the Dirichlet: the prior counts like this many shots.
_PER_ERROR = 1.0  # The log likelihood that a unit of squared error costs.
_WITHOUT = "without the shots"
_POOLING = "pooled", "harmonised"
_FROM_SOURCE = _WITHOUT, *_POOLING


class Learner(NamedTuple):
    """`without` gives probabilities for the rows that are asked about, less some shots' labels.

    `fit` gives the final model. It is told that model's weight, to spend its time accordingly.
    """

    prior: float
    fit: Callable[[float], Any]
    without: Callable[[Codes], Array]

    @classmethod
    def ready(cls, prior: float, model: Any, asked: Array) -> Self:
        """A model that was fitted without any shot's label."""
        answers = cache(lambda: model.predict_proba(asked))
        return cls(prior, lambda _: model, lambda _: answers())


class Exam(NamedTuple):
    """The rows that learners are `asked` about: shots first, and then others.

    `members` is rows × classes, and each column weighs the rows that stand for its class. They are
    its shots, of which there are `sizes`, or else the other rows as far as they seem to belong.
    """

    asked: Array
    members: Array
    sizes: Array
    unlabelled: Codes

    @classmethod
    def set(cls, task: Task, n: int, held: Codes, found: ShotShares, rng: Rng) -> Self:
        """With n shots, of which those that are `held` out in some fold count."""
        assert task.shots is not None
        labels = one_hot(task.shots.y[:n], task.n_classes) * np.isin(np.arange(n), held)[:, None]
        sizes, source, rest, beliefs = labels.sum(axis=0), task.source, found.rows, found.beliefs
        if not len(beliefs) and source and not task.feature_mismatch():
            rows = sample_by_class(source.y, _OTHER_ROWS, rng)
            rest, beliefs = source.X[rows], one_hot(source.y[rows], task.n_classes)
        members = np.vstack([labels, beliefs * (sizes == 0)])
        members /= members.sum(axis=0) + 1e-9
        unlabelled = n + np.arange(len(found.beliefs))
        return cls(stacked([task.shots.X[:n], rest]), members, sizes, unlabelled)

    def population(self, shares: Array) -> Codes:
        """Rows that stand for the target: unlabelled ones, or else members in these shares."""
        if len(self.unlabelled):
            return self.unlabelled
        ends = (self.members @ shares).cumsum()
        return np.asarray(
            ends.searchsorted((np.arange(_OTHER_ROWS) + 0.5) / _OTHER_ROWS * ends[-1])
        )

    def errors(self, answers: Array, found: ShotShares) -> Array:
        """Their squares sum to the Brier score, in which picked shots are weighed to the shares."""
        sizes = found.random * self.sizes + (1 - found.random) * self.sizes.sum() * found.shares
        counts = self.members * sizes
        totals = counts.sum(axis=1, keepdims=True) + 1e-12
        return np.asarray(np.sqrt(totals) * (answers - counts / totals))


def stack(
    task: Task,
    candidates: Candidates | None,
    apart: Choice | None,
    solvers: Mapping[str, Solver],
    most_rows: int,
    rng: Rng,
) -> Choice:
    """Only `most_rows` shots and as many other rows are asked about.

    Without `candidates` the features differ. `apart` is what several sources give without shots.
    """
    assert task.shots is not None
    y = task.shots.y[:most_rows]
    folds = folds_by_class(y, _FOLDS, rng)[: math.ceil(_FOLDS * _ENOUGH_SHOTS / len(y))]
    folds = folds if len(y) > 1 else [NO_ROWS]  # A single shot cannot be spared.
    vote = (apart or by_evidence(candidates)).vote if candidates else None
    found = ShotShares.of(task, candidates, vote, min(_OTHER_ROWS, most_rows))
    exam = Exam.set(task, len(y), held := np.concatenate(folds), found, rng)
    offers = Learners(task, task.shots, exam.asked, rng)
    learners = offers.own(candidates.given(found.shares), vote) if candidates and vote else {}
    learners |= offers.of(solvers)
    if not len(exam.unlabelled) and found.shares[exam.sizes > 0].sum() < 0.5:
        # Pooling could take the target's look for that of the shots' classes, unnoticed.
        learners = {name: one for name, one in learners.items() if name not in _POOLING}
    answers = {}
    for name, learner in learners.items():
        with contextlib.suppress(UnsuitableTask):
            answers[name] = _cross_validated(learner, folds)
    if not answers:
        raise UnsuitableTask("For other features, auto needs em-slgmm, em-lvq or target-only.")

    # One that rules out the classes without shots takes part only if all do.
    answers = {name: P for name, P in answers.items() if P.max(axis=0).min() > 1e-6} or answers

    priors = np.array([learners[name].prior for name in answers])
    priors = (1 - _EVEN_PRIOR) * priors / (priors.sum() or 1) + _EVEN_PRIOR / len(priors)
    # What shots cannot show stays with the model that never saw them.
    unseen = (1 - max(found.typical, _LEAST_TYPICAL)) / max(found.typical, _LEAST_TYPICAL)
    priors += unseen * np.array([name == _WITHOUT for name in answers])
    found, factors, mixing = _weighed(np.array([*answers.values()]), priors, exam, found, rng)
    if candidates and _WITHOUT in answers and not len(exam.unlabelled):
        # Shots are a poor stand-in for the target, and this model's own priors are known.
        factors[0] = factors_towards(candidates.evidence.shares[None], found.shares)
    weights = notable(dict(zip(answers, mixing, strict=True)))
    members = {
        name: Vote({name: learners[name].fit(weights[name])}, {name: 1.0}, own)
        for name, own in zip(answers, factors, strict=True)
        if name in weights
    }
    right = {name: np.sum(P[held].argmax(axis=1) == y[held]) for name, P in answers.items()}
    evidence = candidates.evidence if candidates and len(found.beliefs) else None
    lines = (
        findings(evidence) if evidence and task.source else "",
        *(on_shares(evidence, task) if evidence else ()),
        found.explanation if task.shares is None else "",
        f"Weights of the models: {listed(weights)}.",
        f"Shots that each got right in cross-validation, of {len(held)}: {listed(right, '.0f')}."
        * bool(len(held)),
        apart.explanation if apart and _WITHOUT in weights else "",
    )
    sourced = sum(weights.get(name, 0) for name in _FROM_SOURCE)
    source_weight = LEAST_SOURCE_WEIGHT + (1 - LEAST_SOURCE_WEIGHT) * sourced
    explanation = "\n".join(filter(None, lines))
    return Choice(Vote(members, weights), explanation, found.shares, 1.0, source_weight)


class Learners:
    def __init__(self, task: Task, shots: Labelled, asked: Array, rng: Rng) -> None:
        self._task, self._shots, self._asked, self._rng = task, shots, asked, rng
        self._sample = task.source.take(sample_by_class(task.source.y, _MOST_SOURCE_ROWS, rng))

    def own(self, candidates: Candidates, vote: Vote) -> dict[str, Learner]:
        """The candidates, with their weights by the evidence as priors."""
        priors, task = candidates.evidence.votes, self._task
        half = priors["unadapted"] / 2
        found = {_WITHOUT: Learner.ready(half, vote, self._asked)}
        if task.source:
            found["pooled"] = self._pooled(half, (), _SHOTS_AS_THEY_ARE)
        if candidates.can_adapt and not candidates.is_sparse:
            steps = (candidates.harmoniser,)
            found["harmonised"] = self._pooled(priors["harmonised"], steps, _SHOTS_HARMONISED)
        if task.source and not too_few_rows(task.target.X, task.n_classes):
            found["self-trained"] = self._self_trained(priors["self-trained"], candidates)
        return found

    def of(self, solvers: Mapping[str, Solver]) -> dict[str, Learner]:
        """Those of the solvers that can take the task."""
        task = attrs.evolve(self._task, source=self._sample, pretrained=None, shares=None)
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

        return Learner(0, lambda _: fit(NO_ROWS), lambda held: fit(held).predict_proba(self._asked))

    def _pooled(self, prior: float, steps: tuple[Map, ...], part: float) -> Learner:
        """The source with the shots, which pass through `steps` and weigh `part` of it."""

        def fit(source: Labelled, shots: Labelled, weight: float) -> Adapted:
            X = stacked([source.X, Chain(steps)(shots.X).astype(source.X.dtype)])
            y, sizes = np.r_[source.y, shots.y], [len(source), len(shots)]
            weights = np.repeat([1, 1 + part * sizes[0] / sizes[1]], sizes)
            trees, count = min(weight / WHOLE_EFFORT_FROM, 1), self._task.n_classes
            model = fit_unadapted(X, y, count, self._rng, weights / weights.mean(), trees)
            return Adapted(steps, model)

        def without(held: Codes) -> Array:
            return fit(self._sample, _without(self._shots, held), 0).predict_proba(self._asked)

        return Learner(prior, partial(fit, self._task.source, self._shots), without)

    def _self_trained(self, prior: float, candidates: Candidates) -> Learner:
        training, y = candidates.training(), self._shots.y[: candidates.n_fixed]
        beliefs, alignment = training.consensus(np.arange(len(y)), y)

        def without(held: Codes) -> Array:
            known = np.delete(np.arange(len(y)), held)
            found = training.probabilities(training.label(alignment, known, y[known]))
            return found[: self._asked.shape[0]]

        return Learner(prior, lambda _: training.distilled(beliefs, alignment), without)


def _cross_validated(learner: Learner, folds: list[Codes]) -> Array:
    """For a shot, the answer of the fit that lacked its label. For other rows, the mean of all."""
    found = [learner.without(held) for held in folds]
    answers: Array = np.mean(found, axis=0)
    for held, P in zip(folds, found, strict=True):
        answers[held] = P[held]
    return answers


def _without(shots: Any, held: Codes) -> Labelled:
    others: Labelled = shots.take(np.delete(np.arange(len(shots)), held))
    return others


def _weighed(
    answers: Array, priors: Array, exam: Exam, found: ShotShares, rng: Rng
) -> tuple[ShotShares, Array, Array]:
    """The final shares, each learner's factors towards them, and the learners' weights."""
    if len(exam.unlabelled) and found.doubt:
        even = found._replace(shares=np.full(len(exam.sizes), 1 / len(exam.sizes)))
        mixed = np.tensordot(_posterior_mean(exam.errors(answers, even), priors, rng), answers, 1)
        found = found.counted(exam.members, mixed, mixed[exam.unlabelled].mean(axis=0))
    rows = exam.population(found.shares)
    factors = np.array([factors_towards(P[rows], found.shares) for P in answers])
    if found.doubt:  # Models that learnt from random shots know much of the shares already.
        factors **= 1 - found.random / 2
    held = np.array([unit_rows(P * own, order=1) for P, own in zip(answers, factors, strict=True)])
    return found, factors, _posterior_mean(exam.errors(held, found), priors, rng)


def _posterior_mean(errors: Array, priors: Array, rng: Rng) -> Array:
    """The mixing weights, from errors as models × rows × classes."""
    draws = rng.dirichlet(_CONCENTRATION * priors, _DRAWS)
    scores = np.sum(draws @ np.tensordot(errors, errors, ((1, 2), (1, 2))) * draws, axis=1)
    weights: Array = scipy.special.softmax(-_PER_ERROR * scores) @ draws
    return weights
