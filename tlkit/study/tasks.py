"""A study's data, its domains paired as tasks, and their splits, which all methods share.

No protocol may let a method see a scored row's sample or group, or the rows' order.
"""

import functools
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit import numerics, preprocessing
from tlkit.core.arrays import Codes, Rng, dense, is_sparse, rng_for, sealed, stacked
from tlkit.core.domain import Domain
from tlkit.core.errors import InputError, Unavailable, listing
from tlkit.core.interfaces import Dataset, Preprocessing, Protocol, Split, Suite
from tlkit.core.response import Classes, Labels, Response
from tlkit.core.task import Labelled, Task, Unlabelled
from tlkit.study.records import TaskName
from tlkit.study.request import Configured, Resolver, as_table
from tlkit.study.trial import SplitId, SplitInputs
from tlkit.study.workers import borrowed
from tlkit.tables.domains import read_domains, read_suite, split_task
from tlkit.tables.locations import is_path
from tlkit.tables.options import FileOptions
from tlkit.tables.reading import needs_reading
from tlkit.tables.schema import Schema

ALL_PAIRS, LEAVE_ONE_OUT = "all-pairs", "leave-one-out"
LOST_SAMPLES = "The protocol lost track of the rows' samples. It must cut rows with `take`."
_log = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class FolderOfDomains(Dataset):
    """A folder whose files are its domains."""

    name = "folder"

    path: Path = attrs.field(metadata={"parameter": False})

    def load(self) -> Suite:
        return read_suite(self.path)


class StudyData:
    """The `datasets` that a study names, their `collections`, and why some of those are `missing`.

    `suites` are by label, which is empty for the data in `source` and `target`. Only those from
    files and frames have `schemas`.
    """

    def __init__(self, resolver: Resolver) -> None:
        self._resolver, study = resolver, resolver.study
        self.suites: dict[str, Suite] = {}
        self.schemas: dict[str, Mapping[str, Schema]] = defaultdict(dict)
        self.datasets: list[Dataset] = []
        self.collections: dict[str, Dataset] = {}
        self.missing: dict[str, str] = {}
        if study.source is None and study.target is None:
            for entry in study.dataset or resolver.registry.role("dataset:default")[:1]:
                self._load(resolver.add(_with_folder(entry, resolver), Dataset.kind))
        elif study.dataset:
            raise InputError("Give either a dataset, or a source and a target, not both.")
        elif study.source is None:
            raise InputError("Give both a source and a target.")
        else:
            self._read("", borrowed(study.source), borrowed(study.target))

    def declared(self, what: str) -> Any:
        """The `baseline` or the `protocols` of the datasets, if they agree."""
        found = [getattr(dataset, what) for dataset in self.datasets]
        return found[0] if found and found.count(found[0]) == len(found) else None

    def transfers(self) -> list["Transfer"]:
        """A task that names domains applies to each dataset that has them."""
        study, transfers = self._resolver.study, {}
        shared = [preprocessing.named(s) if isinstance(s, str) else s for s in study.preprocessing]
        for wanted in study.tasks or [None]:
            refusals = []
            for label, suite in self.suites.items():
                try:
                    tasks = _tasks(wanted, suite)
                except InputError as refusal:
                    refusals.append(refusal)
                    continue
                for names, target in tasks:
                    sources = {name: suite.domains[name] for name in names}
                    columns = next((d.columns for d in sources.values() if d.columns), None)
                    domains = sources, target, suite.domains[target].ordered_like(columns)
                    steps, kind = (*suite.preprocessing, *shared), study.response or suite.response
                    is_named = wanted not in (None, ALL_PAIRS, LEAVE_ONE_OUT)
                    transfer = Transfer(label, *domains, steps, kind, is_named)
                    transfers[transfer.name] = transfer
            if len(refusals) == len(self.suites):
                raise refusals[0]
        if not transfers:
            raise InputError("There are no tasks: they need two domains, one of them with labels.")
        return list(transfers.values())

    def _load(self, configured: Configured) -> None:
        for label, dataset in configured.labelled_variants().items():
            self.datasets.append(dataset)
            if isinstance(dataset, FolderOfDomains):
                self._read(label, dataset.path)
            elif members := dataset.collections():
                point = label.removeprefix(configured.label)  # Of a sweep, as in [size=9].
                self._load_collections({member.name + point: member for member in members})
            else:
                self.suites[label] = dataset.load()

    def _load_collections(self, collections: Mapping[str, Dataset]) -> None:
        for label, collection in collections.items():
            try:
                self.suites[label], self.collections[label] = collection.load(), collection
            except Unavailable as reason:
                _log.warning("Leaving out %s: %s", label, reason)
                self.missing[label] = str(reason)
        if collections.keys() <= self.missing.keys():
            raise Unavailable(f"No collection can be had. {next(iter(self.missing.values()))}")

    def _read(self, label: str, source: Any, target: Any = None) -> None:
        resolver, options = self._resolver, None
        if needs_reading(source) or needs_reading(target):
            options = resolver.once(FileOptions()).read_by(resolver.registry.readers.values())
        found = read_domains(source, target, options, resolver.study.response)
        self.suites[label], self.schemas[label] = found


def _with_folder(entry: Any, resolver: Resolver) -> Any:
    """A registered name wins over a folder of that name, which `./name` gives."""
    table = as_table(entry, Dataset.kind)
    name = table["name"]
    if not is_path(name) or name in resolver.registry.components:
        return entry
    if not (path := Path(name)).is_dir():
        if path.name == name and not path.exists():
            return entry  # A mistyped name, which the registry explains.
        raise InputError(f"The dataset {name} is no folder. For a file, use --source.")
    is_taken = path.resolve().name in (*resolver.resolved, *resolver.registry.components)
    label = "/".join(path.resolve().parts[-2:]) if is_taken else path.resolve().name
    return {"label": label, **table, "name": FolderOfDomains(path=path)}


def _tasks(wanted: Any, suite: Suite) -> Sequence[tuple[Sequence[str], str]]:
    if wanted == LEAVE_ONE_OUT:
        labelled = [name for name, domain in suite.domains.items() if len(domain.y)]
        tasks = (([name for name in labelled if name != left], left) for left in suite.domains)
        return [task for task in tasks if task[0]]
    if wanted == ALL_PAIRS:
        return [([one], other) for one, other in itertools.permutations(suite.domains, 2)]
    return [split_task(t, suite.domains) for t in (suite.tasks if wanted is None else [wanted])]


@attrs.frozen(eq=False, slots=False)
class Transfer:
    """One task before it is split. It `is_named` if the user asked for it in particular."""

    dataset: str
    sources: Mapping[str, Domain]
    target_name: str
    target: Domain
    preprocessing: Sequence[Preprocessing]
    kind: str | None  # Of the response, where the labels need not show it.
    is_named: bool

    @property
    def name(self) -> TaskName:
        return self.dataset, "+".join(self.sources), self.target_name

    @property
    def source(self) -> Domain:
        """All sources together. It is not kept, as every task of a study would hold a copy."""
        return Domain.pooled(self.sources)

    @functools.cached_property
    def response(self) -> Response:
        return self.source.response(self.kind)

    @property
    def shares_samples(self) -> bool:
        """Whether some sample was measured in a source and in the target."""
        if (theirs := self.target.samples) is None:
            return False
        ours = [domain.samples for domain in self.sources.values() if domain.samples is not None]
        return any(np.isin(theirs[theirs != ""], samples).any() for samples in ours)


def _same_rows(first: Any, second: Any) -> bool:
    if first.shape != second.shape or is_sparse(first) != is_sparse(second):
        return False
    if is_sparse(first):
        return not (first != second).nnz
    return all(np.array_equal(first[:n], second[:n], equal_nan=True) for n in (1, None))


@attrs.frozen(eq=False)
class PlannedSplit:
    """One split, and what scoring it needs. Only `inputs` leaves this process.

    `scored` is None if the target has no labels. `positions` says where the rows to predict are
    among the target's labelled rows and then its spare ones, unless the protocol lost track.
    `classes` holds the source's labels and then those that only the target has, and `codes` gives
    the position there of each of the split's own codes. Values leave both empty.
    """

    id: SplitId
    transfer: Transfer
    inputs: SplitInputs
    scored: Labelled | None
    positions: Codes | None
    classes: Labels
    codes: Codes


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
        rng, codes = split_id.rng("shuffle"), np.arange(len(classes))
        if proposed is None:
            X = spare.X if (spare := transfer.target.spare) else transfer.target.X[:0]
            whole = Unlabelled(X, transfer.target.columns, positions=np.arange(X.shape[0]))
            task, scored = Task(source, whole, response=transfer.response).shuffled(rng), None
        else:
            split = _without_leaks(self._checked(proposed), target, transfer.target, rng)
            task, scored = split.task, split.scored
            codes = codes if split.codes is None else split.codes
        rows = task.target if scored is None else scored
        inputs = SplitInputs(task, rows.X, transfer.preprocessing)
        return PlannedSplit(split_id, transfer, inputs, scored, rows.positions, classes, codes)

    @functools.cached_property
    def _encoded(self) -> tuple[Labelled, Labelled, Labels]:
        transfer = self._transfer
        for name, domain in transfer.sources.items():
            if len(transfer.target.y) and _same_rows(domain.X, transfer.target.X):
                raise InputError(
                    f"{name} and {transfer.target_name} hold the same rows, so every method would "
                    "be scored on what it learned from."
                )
        response, pooled = transfer.response, transfer.source
        source, (target, unseen) = pooled.encoded(response)[0], transfer.target.encoded(response)
        if len(target) == 1:
            raise InputError(f"{transfer.target.name} has one labelled row, too few to score on.")
        joint = [s.description for s in transfer.preprocessing if getattr(s, "joint", False)]
        if joint and source.X.shape[1] != target.X.shape[1]:
            raise InputError(f"Preprocessing ({joint[0]}) needs the same features in both domains.")
        if not isinstance(response, Classes):
            return source, target, np.empty(0)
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
        if isinstance(response, Classes):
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


def _without_leaks(split: Split, target: Labelled, domain: Domain, rng: Rng) -> Split:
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


def _leaked_shots(shots: Labelled, hidden: NDArray[np.bool_], scored: Labelled) -> NDArray[Any]:
    if shots.positions is not None:
        return hidden[shots.positions]
    if shots.groups is not None and scored.groups is not None:
        return np.isin(shots.groups, scored.groups)
    return np.zeros(len(shots), bool)


def _shows_scored_rows(seen: Unlabelled, scored: Labelled, count: int) -> bool:
    if seen.positions is None or scored.positions is None:
        return _same_rows(seen.X, scored.X)
    return bool(np.bincount(seen.positions, minlength=count)[scored.positions].any())


def _without_samples(task: Task, samples: NDArray[Any], target: Labelled, hidden: Any) -> Task:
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
