"""The models that compete for the shots' trust: auto's own, and other solvers'."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from tlkit import Array, Codes, Labelled, Rng, Solver, Task, stacked
from tlkit.adapt.scaling import too_few_rows
from tlkit.adapt.unadapted import fit_unadapted
from tlkit.numerics import sample_by_class, stays_sparse
from tlkit.parts import Adapted, Chain, Map
from tlkit_auto.candidates import Candidates
from tlkit_auto.harmonising import identity
from tlkit_auto.unlabelled import by_evidence

_MOST_SOURCE_ROWS = 10_000  # For other solvers, and in cross-validation.


class Entrant(NamedTuple):
    """`held_out` gives the probabilities of some shots, without having seen their labels."""

    prior: float
    fit: Callable[[], Any]
    held_out: Callable[[Codes], Array]

    @classmethod
    def ready(cls, prior: float, model: Any, shots: Labelled) -> Self:
        """A model that was fitted without any shot's label."""
        return cls(prior, lambda: model, lambda held: model.predict_proba(shots.X[held]))


class Entrants:
    def __init__(self, task: Task, shots: Labelled, rng: Rng) -> None:
        self._task, self._shots, self._rng = task, shots, rng
        self._sample = task.source.take(sample_by_class(task.source.y, _MOST_SOURCE_ROWS, rng))

    def own(self, candidates: Candidates) -> dict[str, Entrant]:
        """The candidates, with their weights by the evidence as priors."""
        priors = by_evidence(candidates.evidence)
        half = priors["unadapted"] / 2
        found = {"unadapted": Entrant.ready(half, candidates.unadapted(), self._shots)}
        found["pooled"] = self._pooled(half, (), 0.5)
        if candidates.can_adapt and not candidates.is_sparse:
            found["harmonised"] = self._pooled(priors["harmonised"], (candidates.harmoniser,), 0.25)
        if not too_few_rows(self._task.target.X, self._task.n_classes):
            found["self-trained"] = self._self_trained(priors["self-trained"], candidates)
        return found

    def of(self, solvers: Mapping[str, Solver]) -> dict[str, Entrant]:
        """Those of the solvers that can take the task."""
        task = attrs.evolve(self._task, source=self._sample)
        is_sparse = stays_sparse(self._task.source.X, task.target.X)

        def fit(solver: Solver, shots: Labelled) -> Any:
            model = solver.fit(solver.needs.visible(attrs.evolve(task, shots=shots)), self._rng)
            # A step in front gives the model dense rows, whatever auto is given.
            return model if solver.needs.sparse else Adapted((identity(shots.X),), model)

        def held_out(solver: Solver, held: Codes) -> Any:
            return fit(solver, self._others(held)).predict_proba(self._shots.X[held])

        return {
            name: Entrant(0.0, partial(fit, solver, self._shots), partial(held_out, solver))
            for name, solver in solvers.items()
            if (solver.needs.sparse or not is_sparse)
            and not solver.unmet(solver.needs.relevant(task))
        }

    def _pooled(self, prior: float, steps: tuple[Map, ...], part: float) -> Entrant:
        """The source with the shots, which pass through `steps` and weigh `part` of it."""

        def fit(source: Labelled, shots: Labelled, trees: bool) -> Adapted:
            X = stacked([source.X, Chain(steps)(shots.X).astype(source.X.dtype)])
            y, sizes = np.r_[source.y, shots.y], [len(source), len(shots)]
            weights = np.repeat([1, 1 + part * sizes[0] / sizes[1]], sizes)
            weights /= weights.mean()
            return Adapted(steps, fit_unadapted(X, y, y.max() + 1, self._rng, weights, trees))

        def held_out(held: Codes) -> Array:
            model = fit(self._sample, self._others(held), trees=False)
            return model.predict_proba(self._shots.X[held])

        return Entrant(prior, partial(fit, self._task.source, self._shots, True), held_out)

    def _self_trained(self, prior: float, candidates: Candidates) -> Entrant:
        training, y = candidates.training, self._shots.y[: candidates.fixed]
        model, alignment = training.fit(np.arange(len(y)), y)

        def held_out(held: Codes) -> Array:
            known = np.delete(np.arange(len(y)), held)
            return training.probabilities(training.label(alignment, known, y[known]))[held]

        return Entrant(prior, lambda: model, held_out)

    def _others(self, held: Codes) -> Labelled:
        return self._shots.take(np.delete(np.arange(len(self._shots)), held))
