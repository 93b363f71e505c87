"""What no protocol may let a method see: a scored row's sample or group, or the rows' order."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import numerics
from tlkit.core.arrays import Rng, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError
from tlkit.core.protocol import Split
from tlkit.core.rows import Labelled, Unlabelled
from tlkit.core.task import Task
from tlkit.study.plan.tasks import same_rows

LOST_SAMPLES = "The protocol lost track of the rows' samples. It must cut rows with `take`."


def without_leaks(split: Split, target: Labelled, domain: Domain, rng: Rng) -> Split:
    """The split as methods get it. `target` is the `domain`'s labelled rows, as the protocol had.

    Rows of a scored group or sample are shown unlabelled only if the scored rows themselves are.
    """
    task, scored = split.task, split.scored
    hidden = _related_rows(scored, target)
    if len(samples := _ids_of(target.samples, hidden)):
        task = _without_samples(task, samples, target, hidden)
    if task.shots is not None and (leaked := _leaked_shots(task.shots, hidden, scored)).any():
        if leaked.all():
            raise InputError("Every shot is a scored row, or of the group or sample of one.")
        task = attrs.evolve(task, shots=task.shots.take(~leaked))
    seen, is_transductive = task.target, _shows_scored_rows(task.target, scored, len(target))
    if not is_transductive and seen.positions is not None and hidden[seen.positions].any():
        seen = seen.take(~hidden[seen.positions])
    if (spare := domain.spare) is not None:
        keep = np.ones(spare.X.shape[0], bool)
        for own, theirs in (spare.groups, domain.groups), (spare.samples, domain.samples):
            if own is not None and not is_transductive:
                keep &= ~np.isin(own, _ids_of(theirs, hidden))
        more = np.flatnonzero(keep)
        places = None if seen.positions is None else np.r_[seen.positions, len(target) + more]
        seen = Unlabelled(stacked([seen.X, spare.X[more]]), seen.columns, positions=places)
    task = attrs.evolve(task, target=seen).shuffled(rng)
    return attrs.evolve(split, task=task, scored=scored.take(rng.permutation(len(scored))))


def _related_rows(scored: Labelled, target: Labelled) -> NDArray[np.bool_]:
    """A mask of the target's rows: those scored, and those that share a group or a sample."""
    hidden = np.zeros(len(target), bool)
    if scored.positions is not None:
        hidden[scored.positions] = True
    elif target.samples is not None:
        raise InputError(LOST_SAMPLES)
    elif scored.groups is not None and target.groups is not None:
        hidden = np.isin(target.groups, scored.groups)
    for ids in target.groups, target.samples:
        if ids is not None:
            hidden |= np.isin(ids, _ids_of(ids, hidden))
    return hidden


def _ids_of(ids: Any, rows: NDArray[np.bool_]) -> NDArray[Any]:
    """The groups or samples of some rows. An empty name is none."""
    found = np.empty(0) if ids is None else np.unique(ids[rows])
    return found[found != ""] if found.dtype.kind == "U" else found


def _leaked_shots(
    shots: Labelled, hidden: NDArray[np.bool_], scored: Labelled
) -> NDArray[np.bool_]:
    if shots.positions is not None:
        return hidden[shots.positions]
    if shots.groups is not None and scored.groups is not None:
        return np.isin(shots.groups, scored.groups)
    return np.zeros(len(shots), bool)


def _shows_scored_rows(seen: Unlabelled, scored: Labelled, count: int) -> bool:
    if seen.positions is None or scored.positions is None:
        return same_rows(seen.X, scored.X)
    return bool(np.bincount(seen.positions, minlength=count)[scored.positions].any())


def _without_samples(
    task: Task, samples: NDArray[Any], target: Labelled, hidden: NDArray[np.bool_]
) -> Task:
    source, pairs = task.source, task.pairs
    if source.samples is not None and (shared := np.isin(source.samples, samples)).any():
        if source.groups is not None:
            shared = np.isin(source.groups, source.groups[shared])
        kept = source.take(~shared)
        if len(kept) < 2 or (kept.y.ndim == 1 and len(np.setdiff1d(source.y, kept.y))):
            raise InputError(
                "The scored samples were measured in the source too, and without them it has too "
                "few rows, or lacks a class. Use a protocol that scores fewer, such as inductive."
            )
        task = attrs.evolve(task, source=kept)
    if pairs is not None:  # They carry no names, so they are known by their values.
        keep = numerics.equal_rows(pairs.target, target.X[hidden]) < 0
        task = attrs.evolve(task, pairs=pairs.take(keep) if keep.any() else None)
    return task
