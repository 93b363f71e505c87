"""The model that is evaluated, and those that a diagnosis fits to judge it by."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.adapt.scaling import harmoniser
from tlkit.core.arrays import Array, Codes, is_sparse, rng_for
from tlkit.core.errors import InputError, listing
from tlkit.core.response import Classes, Response
from tlkit.core.task import Labelled, RowMap, Task
from tlkit.diagnosis.estimates import Observations, Predicted
from tlkit.diagnosis.sampled import SampledTask, is_adapted, some_of, strata
from tlkit.fitting.model import AsItIs, Model
from tlkit.fitting.trained import NamedRows
from tlkit.numerics import one_hot, rows_to_hold_out, sample_by_class
from tlkit.parts import Chain
from tlkit.registry import Registry

ADAPTED, UNADAPTED = "solver:adapted", "solver:unadapted"
_ADAPTED_ROWS, _ROWS_PER_CLASS = 1000, 10  # That the reference is fitted on.
_FEWEST_ROWS, _MOST_ROWS, _MOST_PROBABILITIES = 200, 2000, 8000  # That labels are drawn for.


@attrs.frozen(eq=False)
class Asked:
    """A model whose answers are given in the codes of a task's `response`."""

    model: Model
    response: Response

    def __attrs_post_init__(self) -> None:
        if self.model.response.kind != self.response.kind:
            raise InputError(
                f"The model predicts {self.model.response.kind}, but the source's labels are read "
                f"as {self.response.kind}."
            )

    @classmethod
    def fit(cls, role: str, task: Task, registry: Registry, seed: int) -> Self:
        """Of the solver in a role, for the classes that the task's source has."""
        solver = registry.resolve(registry.role(role)[0], "solver")
        response, source = task.response, task.source
        if task.pretrained and solver.unmet(task):  # The stand-in rows must do.
            task = attrs.evolve(task, pretrained=None)
        if isinstance(response, Classes) and not task.pretrained:
            present, y = np.unique(source.y, return_inverse=True)
            known = Classes(response.labels[present])
            task = attrs.evolve(task, source=attrs.evolve(source, y=y), response=known)
        fitted = solver.fit(solver.needs.visible(task), rng_for(seed, "fit"))
        return cls(Model.of(solver, fitted, task), response)

    def answers(self, rows: NamedRows) -> NDArray[Any]:
        """Codes, or rows × outputs."""
        return self._codes(self.model.predict(rows))

    def opinion(self, rows: NamedRows) -> Array:
        """Rows × classes of probabilities, or rows × outputs of values."""
        if not isinstance(self.response, Classes):
            return self.answers(rows)
        if not hasattr(self.model.fitted, "predict_proba"):
            return one_hot(self.answers(rows), self.response.size)
        probabilities = np.zeros((rows.X.shape[0], self.response.size))
        probabilities[:, self._codes(self.model.classes)] = self.model.predict_proba(rows)
        return probabilities

    def score(self, tested: Labelled) -> tuple[Array, float]:
        """The accuracy and how far it exceeds the confidence, or each output's RMSE and 0."""
        answers = self.answers(rows := NamedRows(tested.X, None))
        if tested.y.ndim == 2:
            return np.sqrt(np.average((answers - tested.y) ** 2, 0, tested.weights)), 0
        accuracy = np.average(answers == tested.y, weights=tested.weights)
        return np.array([accuracy]), accuracy - self.opinion(rows).max(axis=1).mean()

    def unseen(self, shots: Array) -> NDArray[np.bool_]:
        """A mask of the shots that it was not fitted on, which alone can test it."""
        if self.model.familiarity:
            return ~self.model.familiarity.were_shots(shots)
        return np.full(shots.shape[0], self.model.solver.needs.shots == "unused")

    def _codes(self, labels: Any) -> NDArray[Any]:
        codes, unknown = self.response.encode(labels, "model")
        if unknown:
            raise InputError(
                f"The model answers {listing(map(repr, unknown))}, but the source has no such "
                "label. Give the source that it was fitted on."
            )
        return codes


def reference_for(data: SampledTask, registry: Registry) -> Asked:
    """The best guess at the target's labels: the user's model if it is adapted, or one that is."""
    task, rng, model = data.sample, data.rng("adapted rows"), data.inputs.model
    if model and (
        model.solver.name in registry.claimants(ADAPTED)
        or (data.has_stand_ins and (is_adapted(model) or not len(task.source)))
    ):
        return Asked(model, task.response)
    most = max(_ADAPTED_ROWS, _ROWS_PER_CLASS * task.response.size)
    source = task.source.take(sample_by_class(strata(task.source.y), most, rng))
    target = task.target.take(some_of(np.arange(len(task.target)), most, rng))
    with data.inputs.in_hand():
        task = attrs.evolve(task, source=source, target=target)
        return Asked.fit(ADAPTED, task, registry, data.seed)


@attrs.frozen(eq=False)
class Panel:
    """The `evaluated` model, and an `unadapted` one that is fitted to the source.

    `held_out` is a score on source rows that were left out: the evaluated model's if `is_own`.
    """

    evaluated: Asked
    unadapted: Asked | None
    held_out: Array | None
    is_own: bool
    registry: Registry
    underconfidence: float = 0.0

    @classmethod
    def fit(cls, data: SampledTask, registry: Registry) -> Self:
        """Without a model of the user's, the unadapted solver is evaluated."""
        task, source = attrs.evolve(data.sample, pretrained=None), data.distinct[0]
        model, seed = data.inputs.model, data.seed
        own = getattr(model.fitted, "held_out", None) if model else None
        asked = Asked(model, task.response) if model else Asked.fit(UNADAPTED, task, registry, seed)
        if not len(source):
            return cls(asked, None, own, own is not None, registry)
        held = rows_to_hold_out(source, 1 / 3, data.rng("control"))
        plain = Asked.fit(UNADAPTED, attrs.evolve(task, source=source.take(~held)), registry, seed)
        score, excess = plain.score(source.take(held if held.any() else ~held))
        score, is_own = score if own is None else own, own is not None or not model
        return cls(asked, plain, score, is_own, registry, excess)

    @property
    def name(self) -> str:
        model = self.evaluated.model
        return str(model.fitted.name if isinstance(model.solver, AsItIs) else model.solver.name)

    def unfamiliar(self, data: SampledTask) -> float | None:
        """The share of the target that is new to the user's model, if it can tell."""
        familiarity, rows = getattr(data.inputs.model, "familiarity", None), data.sample.target
        some = rows.X[:: len(rows) // _MOST_ROWS + 1]
        return float(familiarity.unfamiliar(some).mean()) if familiarity else None

    def observe(self, data: SampledTask, shift: float, lost: RowMap) -> Observations:
        """`lost` gives the part of each row's information that is gone, as its cells are empty."""
        task, rng, model = data.task, data.rng("observations"), self.evaluated
        reference = reference_for(data, self.registry)
        is_reference = reference.model is model.model
        source, target = data.sample.source, data.sample.target
        is_dense = len(source) and not (is_sparse(source.X) or is_sparse(target.X))
        harmonise = harmoniser(source.X, target.X) if is_dense else Chain(())
        labels = task.shots.y if task.shots else task.source.y[:0]

        def predicted(side: Any, rows: Codes, y: NDArray[Any] | None) -> Predicted:
            if not len(rows):
                none = np.empty((0, task.response.size, 4))
                return Predicted(none, labels[:0], labels[:0], np.empty(0, bool))
            given = data.inputs.rows(side).take(rows)
            X, answers, own = given.X, model.answers(given), model.opinion(given)
            best = own if is_reference else reference.opinion(given)
            if self.unadapted:
                plain = [self.unadapted.opinion(NamedRows(Z, None)) for Z in (X, harmonise(X))]
                opinions = np.dstack([best, *plain, own])
                usual = source.y if source.y.ndim == 2 else one_hot(source.y, task.response.size)
                gone = lost(X)[:, None, None]
                opinions[:, :, :3] += gone * (usual.mean(axis=0)[:, None] - opinions[:, :, :3])
            else:  # Nothing is known of the source, so the rows may tell nothing at all.
                blind = np.broadcast_to(best.mean(axis=0), best.shape)
                opinions = np.dstack([best, best, blind, own])
            unseen = model.unseen(X) if side == "shots" else np.ones(len(rows), bool)
            return Predicted(opinions, answers, answers if y is None else y, unseen)

        most = int(np.clip(_MOST_PROBABILITIES // task.response.size, _FEWEST_ROWS, _MOST_ROWS))
        rows, twins = data.rows["target"], data.twins[data.rows["target"]]
        unknown = predicted("target", some_of(others := rows[twins < 0], most, rng), None)
        known = predicted("target", rows[twins >= 0], labels[twins[twins >= 0]])
        at = data.rows["shots"]
        if task.shots and len(at):
            different = attrs.evolve(task.shots.take(at), positions=at).without_repeats()
            at = np.asarray(different.positions)
        shots = predicted("shots", at := some_of(at, _MOST_ROWS, rng), labels[at])
        shots = shots.take(shots.unseen) if is_reference else shots
        shift = max(shift, float(lost(target.X).mean()))
        seen = Observations(unknown, len(others), known, shots, shift, self.underconfidence)
        if labels.ndim == 2:
            some = data.inputs.rows("target").take(data.sampled["target"][:_MOST_ROWS])
            return attrs.evolve(seen, in_source=self._error(reference, some, shots))
        is_whole_source = len(data.rows["source"]) == len(task.source)
        if self.is_own and self.held_out is not None and is_whole_source:
            return attrs.evolve(seen, in_source=self.held_out[0], n_source=len(source) // 3)
        return seen

    def _error(self, reference: Asked, X: NamedRows, shots: Predicted) -> Array:
        """The reference's, where nothing changed: no more than its own intervals allow for."""
        errors = [] if self.held_out is None else [self.held_out]
        if hasattr(reference.model.fitted, "predict_interval"):
            low, high = reference.model.predict_interval(X, 0.9)
            errors.append(np.median(high - low, axis=0).reshape(-1) / 3.29)
        if not errors and len(shots.y):
            errors.append(np.sqrt(np.mean((shots.y - shots.reference) ** 2, axis=0)))
        if not errors:
            raise InputError(
                "Nothing shows how large this model's errors are. Adopt it together with its "
                "source, or give some labelled rows as shots."
            )
        return np.asarray(np.min(errors, axis=0))
