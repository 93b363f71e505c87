"""From a task of classes to the model that the user asked for."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np

from tlkit import Array, ClassifyingSolver, Labelled, Rng, Task, dense, is_sparse, stacked
from tlkit.adapt.rings import find_turn
from tlkit.numerics import stays_sparse
from tlkit.parts import Adapted, Chain, Map, Vote
from tlkit_auto.candidates import Candidates, Choice, by_evidence, on_shares
from tlkit_auto.shots import stack
from tlkit_auto.sources import kept_apart

_FROM_SHOTS = "em-slgmm", "em-lvq", "target-only"
_MOST_PSEUDO_LABELS = 10_000  # More would only repeat the vote, and slow the classifier.
_UNEVEN = 0.1  # Weights that differ less are not worth resampling for.


class Settings(NamedTuple):
    """Auto's own parameters, and the `solver` that has its peers and the user's classifier."""

    solver: ClassifyingSolver
    anchors: int
    balanced: bool
    ring: int | None
    has_moved: bool = False  # The measurement is known to have changed.


def fit_classes(auto: Settings, task: Task, rng: Rng) -> Adapted:
    """The model's transformation takes target rows to the source's columns, as far as auto can."""
    rows = [part.X for part in (task.source, task.target, task.shots) if part is not None]
    if any(map(is_sparse, rows)) and (task.pairs or auto.ring or not stays_sparse(*rows)):
        return fit_classes(auto, task.map_rows(dense), rng)
    if task.pairs:
        step, sentence = auto.solver.peer("auto-values").standardisation(task.map_rows(dense))
        return _after(step, sentence, auto, attrs.evolve(task, pairs=None), rng)
    task = _with_every_class(task)
    if auto.ring and (turn := find_turn(task, auto.ring)):
        turned = auto._replace(ring=None, has_moved=True)
        return _after(turn.map, turn.explanation, turned, task, rng)
    if task.shots and len(task.shots) > auto.anchors // 2:  # The first ones will stand for all.
        task = attrs.evolve(task, shots=task.shots.take(rng.permutation(len(task.shots))))
    candidates = None if task.feature_mismatch() else Candidates(task, auto.anchors, rng)
    if candidates and auto.has_moved and candidates.evidence.changed:
        candidates.evidence = attrs.evolve(candidates.evidence, changed=1, adapting=1, clustering=1)
    choice = _choose(auto, task, candidates, rng)
    if candidates and candidates.evidence.contradicts_known:
        warnings.warn(on_shares(candidates.evidence, task)[0], stacklevel=2)
    steps: tuple[Map, ...] = ()
    if candidates and not candidates.is_sparse:
        steps = (candidates.harmonisation,)
    preferences = 1 / (choice.shares + 0.01 / task.n_classes) if auto.balanced else 1.0
    head = attrs.evolve(choice.vote, preferences=preferences)
    model = Adapted((), head, () if steps else None, {}, choice.explanation, bool(steps))
    if auto.solver.classifier is None:  # The vote's members take rows as they come.
        return attrs.evolve(model, harmonisation=steps)
    head = _taught(auto, task, choice, Chain(steps), preferences, rng)
    return attrs.evolve(model, steps=steps, head=head)


def _choose(auto: Settings, task: Task, candidates: Candidates | None, rng: Rng) -> Choice:
    apart = None
    if candidates and candidates.can_adapt and len(task.sources) > 1:
        apart = kept_apart(task, candidates, auto.anchors, rng)
    if task.shots:
        names = _FROM_SHOTS if task.source else _FROM_SHOTS[-1:]
        peers = {name: peer for name in names if (peer := auto.solver.peer(name))}
        return stack(task, candidates, apart, peers, auto.anchors // 2, rng)
    assert candidates
    return apart or by_evidence(candidates)


def _after(
    step: Callable[[Array], Array], sentence: str, auto: Settings, task: Task, rng: Rng
) -> Adapted:
    """Map the target's rows by a step that pairs or a ring give, and treat what shift is left."""
    task = task.map_rows(lambda X: X, step)
    task = attrs.evolve(task, target=attrs.evolve(task.target, columns=task.source.columns))
    model = fit_classes(auto, task, rng)
    return attrs.evolve(
        model, steps=(step, *model.steps), explanation=f"{sentence}\n{model.explanation}"
    )


def _with_every_class(task: Task) -> Task:
    """Shots of a class that the source lacks are its source rows too."""
    source, shots = task.source, task.shots
    if not (source and shots and len(task.new_classes)) or task.feature_mismatch():
        return task
    new = shots.take(np.isin(shots.y, task.new_classes))
    X, y = stacked([source.X, new.X.astype(source.X.dtype)]), np.r_[source.y, new.y]
    return attrs.evolve(task, source=Labelled(X, y, columns=source.columns))


def _taught(
    auto: Settings, task: Task, choice: Choice, transform: Map, preferences: Array | float, rng: Rng
) -> Any:
    """The user's classifier, trained on the source, the shots and the pseudo-labelled target."""
    source, target, shots = task.source, task.target.X, task.shots
    by_class = np.broadcast_to(choice.source_classes, task.n_classes)
    parts = [] if task.feature_mismatch() else [(source.X, source.y, by_class[source.y])]
    if shots:  # No class weighs more among them than in the target.
        room = len(shots) * choice.shares[shots.y] / np.bincount(shots.y)[shots.y]
        parts.append((transform(shots.X), shots.y, room.clip(0.01, 1)))
    if choice.pseudo_labels and len(task.target):
        rows = target[np.sort(rng.permutation(len(task.target))[:_MOST_PSEUDO_LABELS])]
        # Drawn, since the likeliest label would hardly ever be that of a rare class.
        guesses = rng.multinomial(1, choice.vote.predict_proba(rows)).argmax(axis=1)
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
