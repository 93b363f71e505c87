"""From a task of classes to the model that the user asked for."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from tlkit import Array, ClassifyingSolver, Rng, Task, dense, is_sparse, stacked
from tlkit.adapt.scaling import too_few_rows
from tlkit.numerics import hedged, stays_sparse
from tlkit.parts import Adapted, Chain, Map, Scaler, Vote
from tlkit_auto import stacking, unlabelled
from tlkit_auto.sources import kept_apart
from tlkit_auto.unlabelled import Candidates, Choice, target_probabilities

_FROM_SHOTS = "em-slgmm", "em-lvq", "target-only"
_MOST_PSEUDO_LABELS = 10_000  # More would only repeat the vote, and slow the classifier.
_UNEVEN = 0.1  # Weights that differ less are not worth resampling for.


class Settings(NamedTuple):
    """Auto's own parameters, and the `solver` that has its peers and the user's classifier."""

    solver: ClassifyingSolver
    anchors: int
    balanced: bool


def fit_classes(auto: Settings, task: Task, rng: Rng) -> Adapted:
    """The model's steps take target rows to the source's columns, as far as auto knows how."""
    rows = [part.X for part in (task.source, task.target, task.shots) if part is not None]
    if any(map(is_sparse, rows)) and (task.pairs or not stays_sparse(*rows)):
        return fit_classes(auto, task.map_rows(dense), rng)
    if task.pairs:
        return _after_pairs(auto, task, rng)
    if task.shots and len(task.shots) > auto.anchors // 2:  # The first ones will stand for all.
        task = attrs.evolve(task, shots=task.shots.take(rng.permutation(len(task.shots))))
    candidates = None if task.feature_mismatch() else Candidates(task, auto.anchors, rng)
    choice = _choose(auto, task, candidates, rng)
    steps: tuple[Scaler, ...] = ()
    if candidates and not candidates.is_sparse:
        steps = (candidates.transform,)
    preferences = 1 / _expected_shares(task, choice.vote, rng) if auto.balanced else 1.0
    if auto.solver.classifier is not None:
        head = _taught(auto, task, choice, Chain(steps), preferences, rng)
    else:  # The vote's members take rows as they come.
        vote = attrs.evolve(choice.vote, preferences=preferences)
        head = Adapted(tuple(step.inverse() for step in steps), vote)
    source_steps = () if steps else None
    return Adapted(steps, head, source_steps, {}, choice.explanation, maps_to_source=bool(steps))


def _choose(auto: Settings, task: Task, candidates: Candidates | None, rng: Rng) -> Choice:
    origins, apart = task.source.origins, None
    several = origins is not None and (origins != origins[0]).any()
    if several and candidates and candidates.can_adapt:
        apart = kept_apart(task, candidates, auto.anchors, rng)
    if task.shots:
        peers = {name: peer for name in _FROM_SHOTS if (peer := auto.solver.peer(name))}
        return stacking.choose(task, candidates, apart, peers, auto.anchors // 2, rng)
    assert candidates
    return apart or unlabelled.choose(candidates)


def _after_pairs(auto: Settings, task: Task, rng: Rng) -> Adapted:
    """Standardise the target by the pairs, and then treat whatever shift is left."""
    step, sentence = auto.solver.peer("auto-values").standardisation(task.map_rows(dense))
    task = attrs.evolve(task, pairs=None).map_rows(lambda X: X, step)
    task = attrs.evolve(task, target=attrs.evolve(task.target, columns=task.source.columns))
    model = fit_classes(auto, task, rng)
    return attrs.evolve(
        model, steps=(step, *model.steps), explanation=f"{sentence}\n{model.explanation}"
    )


def _expected_shares(task: Task, vote: Vote, rng: Rng) -> Array:
    before = np.bincount(task.source.y) / len(task.source)
    if too_few_rows(task.target.X, task.n_classes):
        return before
    return hedged(target_probabilities(vote, task.target.X, rng).mean(axis=0), before)


def _taught(
    auto: Settings, task: Task, choice: Choice, transform: Map, preferences: Array | float, rng: Rng
) -> Any:
    """The user's classifier, trained on the source, the shots and the pseudo-labelled target."""
    source, target, shots = task.source, task.target.X, task.shots
    by_class = np.broadcast_to(choice.source_classes, task.n_classes)
    parts = [] if task.feature_mismatch() else [(source.X, source.y, by_class[source.y])]
    if shots:
        parts.append((transform(shots.X), shots.y, np.ones(len(shots))))
    if choice.pseudo_labels and len(task.target):
        rows = target[np.sort(rng.permutation(len(task.target))[:_MOST_PSEUDO_LABELS])]
        guesses = choice.vote.predict(rows)
        each = choice.pseudo_labels * len(task.target) / len(guesses)
        parts.append((transform(rows), guesses, np.full(len(guesses), each)))
    tables, labels, weights = zip(*parts, strict=True)
    X, y, weight = stacked(tables), np.concatenate(labels), np.concatenate(weights)

    def fit(weight: Array) -> Any:
        relative = weight / weight.mean()
        weights = relative if np.ptp(relative) > _UNEVEN else None
        return auto.solver.fit_classifier(X, y, task.n_classes, weights, rng=rng)

    head = fit(weight)
    if isinstance(preferences, float):
        return head
    if hasattr(head, "predict_proba"):
        return Vote({"classifier": head}, {"classifier": 1.0}, preferences=preferences)
    return fit(weight * preferences[y])
