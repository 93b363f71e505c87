"""The models that are stacked when there are shots: auto's own, and other solvers'."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from tlkit import Array, Codes, Labelled, Rng, Solver, Task, stacked
from tlkit.adapt.scaling import too_few_rows
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import sample_by_class, stays_sparse
from tlkit.parts import Adapted, Chain, Map, Scaler
from tlkit_auto.candidates import Candidates, forest_size
from tlkit_auto.self_training import NO_ROWS
from tlkit_auto.unlabelled import by_evidence

_MOST_SOURCE_ROWS = 10_000  # For other solvers, and in cross-validation.
# What the shots together weigh beside the source. Harmonised, the source is worth more.
_SHOTS_AS_THEY_ARE, _SHOTS_HARMONISED = 0.5, 0.25
# The unadapted model is fitted before its weight is known, which seldom exceeds this.
_UNADAPTED_WEIGHT = 0.2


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
