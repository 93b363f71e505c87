"""A study with its names resolved, its data loaded and its defaults filled in.

Whatever can be refused is refused here.
"""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from tlkit.core.arrays import rng_for
from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.interfaces import Evaluator, Protocol, Scorer
from tlkit.core.solver import Solver
from tlkit.fitting.fit import ORACLE, scorer_named, search_space
from tlkit.registry import Registry, installed
from tlkit.study.records import ALL, read_published
from tlkit.study.request import Configured, Resolver, Study, as_table
from tlkit.study.tasks import PlannedSplit, SkippedSplit, StudyData, Transfer, splits_of
from tlkit.study.trial import Job, Method, SplitId

_log = logging.getLogger(__name__)


class Plan(Resolver):
    """Everything that a comparison runs.

    `conditions` are the protocol's variants by name. If the targets have no labels, `ranker`
    stands in for the evaluators. `first_splits` has one for each task, under the last condition.
    """

    def __init__(self, study: Study, registry: Registry | None = None) -> None:
        super().__init__(study, (registry or installed()).with_files(study.plugins))
        self.folder = None if study.out is None else Path(study.out)
        for seed in study.seed:
            rng_for(seed)  # Refuses what is no seed.
        self.seeds = list(dict.fromkeys(map(int, study.seed))) or [0]
        for entry in () if self.solver_entries == [ALL] else self.solver_entries:
            self.add(entry, Solver.kind)  # Before the slow loading.

        self.data = data = StudyData(self)
        self.transfers, self.baseline = data.transfers(), data.declared("baseline")
        files = dict.fromkeys(file for dataset in data.datasets for file in dataset.published())
        self.published = list(map(read_published, files)) if study.published else []
        self.response, self._tuner = _response(self.transfers), study.tune
        if study.tune not in (None, ORACLE):
            scorer = scorer_named(study.tune, self.registry, self.response)
            self._tuner = self.add(scorer, Scorer.kind).component
        self.ranker = self._ranker()
        for name in () if self.of_kind(Solver.kind) else self._unnamed_methods():
            self.add(name, Solver.kind)
        is_published = any(study.against in found.entries_of("solver") for found in self.published)
        self._add_missing_solvers([] if is_published else [study.against])

        protocol = self._protocol()
        self.protocol: Protocol = protocol.component
        self.conditions: dict[str, Protocol] = protocol.variants()
        if not study.tasks:
            data.suites = {label: self.protocol.arranged(s) for label, s in data.suites.items()}
            if not any(suite.tasks for suite in data.suites.values()):
                raise InputError(f"None of these tasks suits the protocol {self.protocol.name}.")
            self.transfers = data.transfers()
        self.evaluators = [] if self.ranker else self._evaluators()
        for part in [self.protocol, *self.evaluators]:
            if self.response not in part.responses:
                raise InputError(f"The {part.kind} {part.name} does not take {self.response}.")
        self.first_splits, has_shots = self._first_splits()

        if study.baselines:
            usual = self.registry.claimants("solver:unadapted")[:1]
            usual += self.registry.claimants("solver:shots-only")[:1] if has_shots else []
            self._add_missing_solvers([self.baseline] if self.baseline else usual)
        self.refuse_unused_settings()
        self.methods = dict(item for s in self.of_kind(Solver.kind) for item in self._methods(s))
        if study.against not in (None, ALL, *self.methods) and not is_published:
            raise unknown("method", str(study.against), self.methods)

    def splits(self) -> Iterator[PlannedSplit | SkippedSplit]:
        for transfer in self.transfers:
            yield from splits_of(transfer, self.conditions, self.seeds)

    def jobs(self, split_id: SplitId) -> dict[str, Job]:
        """By method. Their ids hold only what seeds them, so a sweep's points share outcomes."""
        seeding = attrs.evolve(split_id, dataset="", condition="")
        embed, open_set = self.embeds(split_id), any(e.open_set for e in self.evaluators)
        return {
            label: Job(method, seeding, self.ranker, embed, open_set)
            for label, method in self.methods.items()
        }

    def embeds(self, split_id: SplitId) -> bool:
        """Whether the report draws this split's rows, which it does for a single task."""
        return self.response == "classes" and self.first_splits == [split_id]

    def _add_missing_solvers(self, names: Sequence[str | None]) -> None:
        """Those that are installed, and not in the study yet."""
        for name in names:
            if name in self.registry.solvers and name not in self.resolved:
                self.add(name, Solver.kind)

    def _unnamed_methods(self) -> Sequence[str]:
        """For `all` each solver that takes the response, and by default the usual ones."""
        study, registry, response = self.study, self.registry, self.response
        if study.methods:
            return registry.solvers_for(response=response)
        if self.baseline and self.published:
            return [self.baseline]
        protocol = study.protocol and as_table(study.protocol, Protocol.kind)["name"]
        name = getattr(protocol, "name", protocol)
        if name in registry.claimants("protocol:pairs"):
            return registry.role("solver:pairs")
        plain = registry.claimants("protocol:unlabelled") + registry.claimants("protocol:held-out")
        has_no_shots = self.ranker or (response == "values" and name in plain)
        return registry.role(f"solver:{response}" + ("" if has_no_shots else "-with-shots"))

    def _methods(self, solver: Configured) -> list[tuple[str, Method]]:
        """Swept values are separate methods, unless they are there to be searched."""
        if self._tuner is None:
            return [(label, Method(point)) for label, point in solver.labelled_variants().items()]
        space = {**search_space(solver.component, self.response, solver.given), **solver.swept}
        solver.component.grid(space)  # Refuses values that do not go together.
        return [(solver.label, Method(solver.component, space, self._tuner if space else None))]

    def _ranker(self) -> Any:
        study, tuner = self.study, self._tuner
        labelled = [len(transfer.target.y) > 0 for transfer in self.transfers]
        if all(labelled) and study.scorer is None:
            return None
        if all(labelled):
            raise InputError(
                "--scorer ranks methods on a target without labels; this one has some."
            )
        if any(labelled):
            raise InputError("Only some of the targets have labels. Choose one kind with --task.")
        if study.evaluators or tuner == ORACLE or study.against:
            raise InputError(
                "The target has no labels, which evaluators, --against and oracle need."
            )
        if self.response == "values" and not (study.scorer or tuner):
            raise InputError("Comparing methods for values needs some labelled rows in the target.")
        return self.once(scorer_named(study.scorer or tuner or "default", self.registry))

    def _protocol(self) -> Configured:
        """By default the plainest that gives each method what it needs."""
        study, registry = self.study, self.registry
        if (entry := study.protocol) is None and not self.ranker:
            needs = [v.needs for s in self.of_kind(Solver.kind) for v in s.variants().values()]
            # If the source has measured the target's samples too, only some of them can be scored.
            shares_samples = any(transfer.shares_samples for transfer in self.transfers)
            tunes_by_shots = getattr(self._tuner, "needs_shots", False)
            if shares_samples and any(need.pairs == "required" for need in needs):
                role = "pairs"
            elif tunes_by_shots or any(need.shots == "required" for need in needs):
                role = "shots"
            else:
                role = "held-out" if shares_samples else "unlabelled"
            entry = registry.role(f"protocol:{role}")[0]
            entry = (self.data.declared("protocols") or {}).get(entry, entry)
        repeats = {} if study.repeats is None else {"repeats": study.repeats}
        found = self.add(entry or registry.role("protocol:unlabelled")[0], Protocol.kind, **repeats)
        if self.ranker and found.component.name not in registry.claimants("protocol:unlabelled"):
            raise InputError(f"The target has no labels, so {found.label} cannot split it.")
        return found

    def _evaluators(self) -> list[Evaluator]:
        is_open = self.protocol.name in self.registry.claimants("protocol:open-set")
        role = "evaluator:open-set" if is_open else f"evaluator:{self.response}"
        entries = self.study.evaluators or self.registry.role(role)
        return [self.add(entry, Evaluator.kind).component for entry in entries]

    def _first_splits(self) -> tuple[list[SplitId], bool]:
        """The first split of each task under the last condition, and whether any has shots.

        Making them shows most mistakes before any solver runs. A task that cannot be split is
        skipped, unless the user named it or no task can be.
        """
        has_shots, scorers = False, [s.component for s in self.of_kind(Scorer.kind)]
        for name, protocol in self.conditions.items():
            ids, refusals = [], []
            for transfer in self.transfers:
                first = next(splits_of(transfer, {name: protocol}, self.seeds))
                if isinstance(first, SkippedSplit):
                    refusals.append(first.reason)
                    if transfer.is_named or len(refusals) == len(self.transfers):
                        raise InputError(first.reason if transfer.is_named else refusals[0])
                    continue
                ids.append(first.id)
                has_shots |= first.inputs.task.shots is not None
                for scorer in scorers:
                    if reason := scorer.unmet(first.inputs.task):
                        raise InputError(f"The scorer {scorer.name} {reason}.")
                for evaluator in self.evaluators:
                    evaluator.for_task(first.inputs.task)
                if name == next(iter(self.conditions)):
                    _warn_of_unseen_labels(first)
        return ids, has_shots


def _response(transfers: Sequence[Transfer]) -> ResponseKind:
    kinds = set()
    for transfer in transfers:
        with contextlib.suppress(InputError):  # That task will be skipped.
            kinds.add(transfer.response.kind)
    if len(kinds) > 1:
        raise InputError(
            "Some tasks have classes and others values. Say which with --response, or compare "
            "them apart."
        )
    return kinds.pop() if kinds else transfers[0].response.kind


def _warn_of_unseen_labels(split: PlannedSplit) -> None:
    transfer = split.transfer
    if split.scored is None or not len(split.classes):
        return
    codes = np.unique(split.codes[split.scored.y])
    if len(unseen := split.classes[codes[codes >= transfer.response.size]]):
        _log.warning(
            "%s has labels that %s lacks, and their rows count as errors: %s",
            *(transfer.target.name, transfer.name[1], listing(map(repr, unseen.tolist()))),
        )
