"""A study with its names resolved, its data loaded and its defaults filled in.

Whatever can be refused is refused here.
"""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from tlkit.core.arrays import rng_for
from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.interfaces import Evaluator, Protocol, Scorer
from tlkit.core.solver import Solver
from tlkit.fitting.fit import ORACLE, scorer_named
from tlkit.registry import Registry
from tlkit.study.merging import read_published
from tlkit.study.plan.components import (
    Configured,
    Resolver,
    as_table,
    methods_of,
    with_estimators_wrapped,
)
from tlkit.study.plan.splits import PlannedSplit, SkippedSplit, splits_of
from tlkit.study.plan.study import Study
from tlkit.study.plan.tasks import StudyData, Transfer, load_data, transfers_of
from tlkit.study.records import ALL, Findings
from tlkit.study.trial import Job, Method, SplitId

_log = logging.getLogger(__name__)


@attrs.frozen(eq=False, kw_only=True)
class Plan:
    """Everything that a comparison runs.

    `conditions` are the protocol's variants by name. If the targets have no labels, `ranker`
    stands in for the evaluators. `first_splits` has one for each task, under the last condition.
    """

    methods: Mapping[str, Method]
    transfers: Sequence[Transfer]
    response: ResponseKind
    conditions: Mapping[str, Protocol]
    seeds: Sequence[int]
    evaluators: Sequence[Evaluator]
    ranker: Scorer | None
    components: Mapping[str, Configured[Any]]
    first_splits: Sequence[SplitId]
    data: StudyData
    published: Sequence[Findings]

    @classmethod
    def of(cls, study: Study, registry: Registry) -> Self:
        study = attrs.evolve(study, methods=list(with_estimators_wrapped(study.methods, registry)))
        resolver, seeds = Resolver(study, registry), list(dict.fromkeys(study.seed)) or [0]
        for seed in seeds:
            rng_for(seed)  # Refuses what is no seed.
        named = () if study.methods == (ALL,) else study.methods
        solvers = [resolver.add(entry, Solver.kind) for entry in named]  # Before the slow loading.

        data = load_data(study, resolver)
        transfers, baseline = transfers_of(data.suites, study), data.declared("baseline")
        files = [file for dataset in data.datasets for file in dataset.published()]
        published = list(map(read_published, dict.fromkeys(files))) if study.published else []
        response, tuner = _response(transfers), study.tune
        if tuner not in (None, ORACLE):
            tuner = resolver.add(scorer_named(tuner, registry, response), Scorer.kind).component
        ranker = _ranker(study, transfers, tuner, resolver)
        if baseline and published and not study.methods:
            solvers = [resolver.add(baseline, Solver.kind)]
        if not solvers:
            names = _unnamed_methods(study, response, ranker is None, registry)
            solvers = [resolver.add(name, Solver.kind) for name in names]
        is_published = any(study.against in found.entries_of("solver") for found in published)
        solvers += resolver.add_missing_solvers([] if is_published else [study.against])
        protocol = _protocol(study, solvers, tuner, transfers, data, resolver)
        if not study.tasks:
            arranged = protocol.component.arranged
            suites = {label: (arranged(s), schemas) for label, (s, schemas) in data.suites.items()}
            transfers = transfers_of(suites, study)
        wanted = study.evaluators or _usual_evaluators(registry, response, protocol.component.name)
        evaluators = [] if ranker else [resolver.add(e, Evaluator.kind).component for e in wanted]
        for part in protocol.component, *evaluators:
            if response not in part.responses:
                raise InputError(f"The {part.kind} {part.name} does not take {response}.")

        conditions = protocol.variants()
        first_splits, has_shots = _first_splits(
            transfers, conditions, seeds, [tuner, ranker, *evaluators]
        )
        if study.baselines:
            baselines = _usual_baselines(registry, has_shots)
            solvers += resolver.add_missing_solvers([baseline] if baseline else baselines)
        resolver.refuse_unused_settings()
        methods: dict[str, Method] = {}
        for solver in solvers:
            methods |= methods_of(solver, tuner, response)
        if study.against not in (None, ALL, *methods) and not is_published:
            raise unknown("method", str(study.against), methods)
        return cls(
            methods=methods,
            transfers=transfers,
            response=response,
            conditions=conditions,
            seeds=list(map(int, seeds)),
            evaluators=evaluators,
            ranker=ranker,
            components=resolver.resolved,
            first_splits=first_splits,
            data=data,
            published=published,
        )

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
        return self.response == "classes" and list(self.first_splits) == [split_id]

    @property
    def expected_trials(self) -> int:
        """If each repeat has one fold."""
        repeats = sum(protocol.repeats for protocol in self.conditions.values())
        return len(self.transfers) * len(self.seeds) * repeats * len(self.methods)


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


def _unnamed_methods(
    study: Study, response: ResponseKind, has_labels: bool, registry: Registry
) -> Sequence[str]:
    """For `all` each solver that takes the response, and by default the usual ones."""
    if study.methods:
        return registry.solvers_for(response=response)
    protocol = study.protocol and as_table(study.protocol, Protocol.kind)["name"]
    name = getattr(protocol, "name", protocol)
    return _usual_methods(registry, response, name, has_labels)


def _ranker(
    study: Study, transfers: Sequence[Transfer], tuner: Any, resolver: Resolver
) -> Scorer | None:
    if all(len(transfer.target.y) for transfer in transfers):
        if study.scorer is not None:
            raise InputError(
                "--scorer ranks methods on a target without labels; this one has some."
            )
        return None
    if any(len(transfer.target.y) for transfer in transfers):
        raise InputError("Only some of the targets have labels. Choose one kind with --task.")
    if study.evaluators or tuner == ORACLE or study.against:
        raise InputError("The target has no labels, which evaluators, --against and oracle need.")
    if _response(transfers) == "values" and not (study.scorer or tuner):
        raise InputError("Comparing methods for values needs some labelled rows in the target.")
    scorer = scorer_named(study.scorer or tuner or "default", resolver.registry)
    ranker: Scorer = (
        resolver.resolved.get(scorer.name) or resolver.add(scorer, Scorer.kind)
    ).component
    return ranker


def _protocol(
    study: Study,
    solvers: Sequence[Configured[Solver]],
    tuner: Any,
    transfers: Sequence[Transfer],
    data: StudyData,
    resolver: Resolver,
) -> Configured[Protocol]:
    has_labels, entry, registry = len(transfers[0].target.y) > 0, study.protocol, resolver.registry
    if entry is None and has_labels:
        variants = [variant for solver in solvers for variant in solver.variants().values()]
        shares_samples = any(t.shares_samples for t in transfers)
        entry = _usual_protocol(registry, variants, tuner, shares_samples)
        entry = (data.declared("protocols") or {}).get(entry, entry)
    repeats = {} if study.repeats is None else {"repeats": study.repeats}
    protocol = resolver.add(
        entry or registry.role("protocol:unlabelled")[0], Protocol.kind, **repeats
    )
    if not has_labels and protocol.component.name not in registry.claimants("protocol:unlabelled"):
        raise InputError(f"The target has no labels, so {protocol.label} cannot split it.")
    return protocol


def _first_splits(
    transfers: Sequence[Transfer],
    conditions: Mapping[str, Protocol],
    seeds: Sequence[int],
    judges: Sequence[Any],
) -> tuple[list[SplitId], bool]:
    """The first split of each task under the last condition, and whether any split has shots.

    Making them shows most mistakes before any solver runs. A task that cannot be split is skipped,
    unless the user named it or no task can be.
    """
    has_shots = False
    for name, protocol in conditions.items():
        ids, refusals = [], []
        for transfer in transfers:
            first = next(splits_of(transfer, {name: protocol}, seeds))
            if isinstance(first, SkippedSplit):
                refusals.append(first.reason)
                if transfer.is_named or len(refusals) == len(transfers):
                    raise InputError(first.reason if transfer.is_named else refusals[0])
                continue
            ids.append(first.id)
            has_shots |= first.inputs.task.shots is not None
            for judge in judges:
                if isinstance(judge, Evaluator):
                    judge.for_task(first.inputs.task)
                elif isinstance(judge, Scorer) and (reason := judge.unmet(first.inputs.task)):
                    raise InputError(f"The scorer {judge.name} {reason}.")
            if name == next(iter(conditions)):
                _warn_of_unseen_labels(first)
    return ids, has_shots


def _warn_of_unseen_labels(split: PlannedSplit) -> None:
    transfer = split.transfer
    if split.classes is None or split.codes is None or split.scored is None:
        return
    codes = np.unique(split.codes[split.scored.y])
    if len(unseen := split.classes[codes[codes >= transfer.response.size]]):
        _log.warning(
            "%s has labels that %s lacks, and their rows count as errors: %s",
            *(transfer.target.name, transfer.name[1], listing(map(repr, unseen.tolist()))),
        )


def _usual_methods(
    registry: Registry, response: str, protocol: str | None, has_labels: bool
) -> Sequence[str]:
    if protocol in registry.claimants("protocol:pairs"):
        return registry.role("solver:pairs")
    shotless = registry.claimants("protocol:unlabelled") + registry.claimants("protocol:held-out")
    if not has_labels or (response == "values" and protocol in shotless):
        return registry.role(f"solver:{response}")
    return registry.role(f"solver:{response}-with-shots")


def _usual_baselines(registry: Registry, has_shots: bool) -> Sequence[str]:
    with_shots = registry.claimants("solver:shots-only")[:1] if has_shots else []
    return registry.claimants("solver:unadapted")[:1] + with_shots


def _usual_protocol(
    registry: Registry, solvers: Sequence[Solver], tuner: object, shares_samples: bool
) -> str:
    """The plainest that gives each method what it needs.

    If the source has measured the target's samples too, only some of them can be scored.
    """
    if shares_samples and any(solver.needs.pairs == "required" for solver in solvers):
        return registry.role("protocol:pairs")[0]
    if any(s.needs.shots == "required" for s in solvers) or getattr(tuner, "needs_shots", False):
        return registry.role("protocol:shots")[0]
    return registry.role("protocol:held-out" if shares_samples else "protocol:unlabelled")[0]


def _usual_evaluators(registry: Registry, response: str, protocol: str) -> Sequence[str]:
    is_open = protocol in registry.claimants("protocol:open-set")
    return registry.role("evaluator:open-set" if is_open else f"evaluator:{response}")
