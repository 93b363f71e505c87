"""From a task's domains to its splits, which are the same for every method.

No protocol may let a method see a scored row's sample or group, or the rows' order.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import numerics
from tlkit.core.arrays import Codes, Rng, dense, rng_for, sealed, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, listing
from tlkit.core.interfaces import Protocol, Split
from tlkit.core.response import Classes, Labels
from tlkit.core.task import Labelled, Task, Unlabelled
from tlkit.study.plan.tasks import Transfer, same_rows
from tlkit.study.trial import SplitId, SplitInputs

LOST_SAMPLES = "The protocol lost track of the rows' samples. It must cut rows with `take`."


@attrs.frozen(eq=False)
class PlannedSplit:
    """One split, and what scoring it needs. Only `inputs` leaves this process.

    `scored` is None if the target has no labels. `positions` says where the rows to predict are
    among the target's labelled rows and then its spare ones, unless the protocol lost track.
    `classes` holds the source's labels and then those that only the target has, and `codes` gives
    the position there of each of the split's own codes. Values have neither.
    """

    id: SplitId
    transfer: Transfer
    inputs: SplitInputs
    scored: Labelled | None
    positions: Codes | None
    classes: Labels | None
    codes: Codes | None


@attrs.frozen
class SkippedSplit:
    """A split that could not be made."""

    id: SplitId
    reason: str


def splits_of(
    transfer: Transfer, conditions: Mapping[str, Protocol], seeds: Sequence[int]
) -> Iterator[PlannedSplit | SkippedSplit]:
    splitter = _Splitter(transfer)
    for condition, protocol in conditions.items():
        for seed, repeat in itertools.product(seeds, range(protocol.repeats)):
            split_id = SplitId(*transfer.name, condition, seed, repeat)
            try:
                for proposed in _released(splitter.proposals(protocol, split_id)):
                    yield splitter.planned(proposed.pop(), split_id)
                    split_id = attrs.evolve(split_id, fold=split_id.fold + 1)
                if not split_id.fold:
                    raise InputError(f"{protocol.name} gave no split of {transfer.target.name}.")
            except InputError as refusal:
                yield SkippedSplit(split_id, str(refusal))


def _released(splits: Iterable[Split | None]) -> Iterator[list[Split | None]]:
    """Each in a list to take it from, after the protocol has let go of its rows."""
    rest = iter(splits)
    ahead = list(itertools.islice(rest, 1))
    while ahead:
        try:
            ahead += itertools.islice(rest, 1)
        finally:  # A refusal of the next split leaves this one standing.
            yield [ahead.pop(0)]


class _Splitter:
    """Makes the splits of one task. Where it cannot, it raises `InputError`."""

    def __init__(self, transfer: Transfer) -> None:
        self._transfer = transfer

    def proposals(self, protocol: Protocol, split_id: SplitId) -> Iterable[Split | None]:
        """The protocol's folds of one repeat. None stands for a whole target without labels."""
        source, target, _ = self._encoded
        if not len(target):
            return [None]
        rng = rng_for(split_id.seed, "split", split_id.source, split_id.target, split_id.repeat)
        return protocol.splits(*((source, target) if protocol.sparse else self._dense), rng)

    def planned(self, proposed: Split | None, split_id: SplitId) -> PlannedSplit:
        transfer, (source, target, classes) = self._transfer, self._encoded
        rng, codes = split_id.rng("shuffle"), None if classes is None else np.arange(len(classes))
        if proposed is None:
            X = spare.X if (spare := transfer.target.spare) else transfer.target.X[:0]
            whole = Unlabelled(X, transfer.target.columns, positions=np.arange(X.shape[0]))
            task, scored = Task(source, whole, response=transfer.response).shuffled(rng), None
        else:
            split = without_leaks(self._checked(proposed), target, transfer.target, rng)
            task, scored = split.task, split.scored
            codes = codes if split.codes is None else split.codes
        rows = task.target if scored is None else scored
        inputs = SplitInputs(task, rows.X, transfer.preprocessing)
        return PlannedSplit(split_id, transfer, inputs, scored, rows.positions, classes, codes)

    @functools.cached_property
    def _encoded(self) -> tuple[Labelled, Labelled, Labels | None]:
        transfer = self._transfer
        transfer.require_two_domains()
        response, pooled = transfer.response, transfer.source
        source, (target, unseen) = pooled.encoded(response)[0], transfer.target.encoded(response)
        if len(target) == 1:
            raise InputError(f"{transfer.target.name} has one labelled row, too few to score on.")
        joint = [s.description for s in transfer.preprocessing if getattr(s, "joint", False)]
        if joint and source.X.shape[1] != target.X.shape[1]:
            raise InputError(f"Preprocessing ({joint[0]}) needs the same features in both domains.")
        if not isinstance(response, Classes):
            return source, target, None
        if len(target) and (target.y >= response.size).all():
            raise InputError(
                f"No label of {transfer.target.name} ({listing(map(repr, unseen))}) occurs in "
                f"{pooled.name} ({listing(map(repr, response.labels.tolist()))})."
            )
        return source, target, np.array([*response.labels.tolist(), *unseen])

    @functools.cached_property
    def _dense(self) -> tuple[Labelled, Labelled]:
        source, target = (attrs.evolve(rows, X=dense(rows.X)) for rows in self._encoded[:2])
        return source, target

    def _checked(self, split: Split) -> Split:
        """With the task's response, which a protocol need not pass on, and no stale positions."""
        task, (source, target, classes) = split.task, self._encoded
        response = self._transfer.response
        if classes is not None:
            labels = classes if split.codes is None else classes[split.codes]
            response = Classes(sealed(labels[: task.n_classes]))  # A view would show the others.
        rows = {"source": None, "target": None, "shots": target}
        tracked = {n: _tracked(getattr(task, n), whole, split.codes) for n, whole in rows.items()}
        if source.samples is not None and tracked["source"].samples is None:
            raise InputError(LOST_SAMPLES)
        scored = _tracked(split.scored, target, split.codes)
        if not len(scored):
            raise InputError("The protocol left no row to score.")
        task = attrs.evolve(task, response=response, **tracked)
        return attrs.evolve(split, task=task, scored=scored)


def _tracked(rows: Any, whole: Labelled | None, codes: Codes | None) -> Any:
    """Without positions if they are not its own in the `whole`, as after cutting it by hand."""
    if rows is None or rows.positions is None:
        return rows
    if len(rows.positions) != len(rows):
        names = "origins", "weights", "samples", "positions"
        found = {name: getattr(rows, name, None) for name in names}
        stale = [name for name, v in found.items() if v is not None and len(v) != len(rows)]
        return attrs.evolve(rows, **dict.fromkeys(stale))
    if whole is None:
        return rows
    y = rows.y if codes is None else codes[rows.y]
    return rows if np.array_equal(y, whole.y[rows.positions]) else rows.anonymous()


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
