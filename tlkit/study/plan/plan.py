"""A study with its names resolved and its data loaded. Whatever can be refused is refused here."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import attrs

from tlkit.core.component import ResponseKind
from tlkit.core.errors import InputError, listing, unknown
from tlkit.core.evaluator import Evaluator
from tlkit.core.protocol import Protocol
from tlkit.core.scorer import Scorer
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.fitting.tuning import ORACLE, scorer_named
from tlkit.registry import Registry
from tlkit.study.plan import defaults
from tlkit.study.plan.components import Part, Parts, as_table
from tlkit.study.plan.estimators import wrapped
from tlkit.study.plan.methods import Method, methods_of
from tlkit.study.plan.rounds import Place, Round, Skipped, rounds_of
from tlkit.study.plan.study import Study
from tlkit.study.plan.suites import FolderOfDomains, load_suites
from tlkit.study.plan.tasks import Transfer, transfers_of

_log = logging.getLogger(__name__)


@attrs.frozen(eq=False)
class Plan:
    """Everything that a comparison runs.

    `conditions` are the protocol's variants by name. If the targets have no labels, `ranker`
    stands in for the evaluators. `opening` holds the first round of each task that has one.
    """

    methods: Mapping[str, Method]
    transfers: Sequence[Transfer]
    response: ResponseKind
    conditions: Mapping[str, Protocol]
    seeds: Sequence[int]
    evaluators: Sequence[Evaluator]
    ranker: Scorer | None
    parts: Mapping[str, Part[Any]]
    opening: Sequence[Place]

    @classmethod
    def of(cls, study: Study, registry: Registry) -> Self:
        study = attrs.evolve(study, methods=list(wrapped(study.methods)))
        parts, seeds = Parts(study, registry), list(dict.fromkeys(study.seed)) or [0]
        for seed in seeds:
            rng_for(seed)
        wants_all = tuple(study.methods) == (defaults.ALL,)
        solvers = [parts.add(entry, Solver.kind) for entry in study.methods if not wants_all]
        transfers = transfers_of(load_suites(study, parts, registry), study)
        response, tuner = _response(transfers), study.tune
        if tuner not in (None, ORACLE):
            tuner = parts.add(scorer_named(tuner, registry, response), Scorer.kind).component
        ranker = _ranker(study, transfers, tuner, parts, registry)
        if not solvers:
            named = study.protocol and as_table(study.protocol, Protocol.kind)["name"]
            names = defaults.usual_methods(
                response, getattr(named, "name", named), not ranker, registry
            )
            names = defaults.solvers_of(response, registry) if wants_all else names
            solvers = [parts.add(name, Solver.kind) for name in names]
        if study.against in registry.solvers and study.against not in parts.resolved:
            solvers.append(parts.add(study.against, Solver.kind))
        protocol = _protocol(study, solvers, tuner, transfers, parts)
        wanted = study.evaluators or defaults.usual_evaluators(response, protocol.component.name)
        evaluators = [parts.add(entry, Evaluator.kind).component for entry in wanted if not ranker]
        for component in protocol.component, *evaluators:
            _require_response(component, response)

        conditions = protocol.variants()
        opening, has_shots = _rehearse(transfers, conditions, seeds, [tuner, ranker])
        if study.baselines:
            for name in ("source-only", "target-only")[: 1 + has_shots]:
                if name in registry.solvers and name not in parts.resolved:
                    solvers.append(parts.add(name, Solver.kind))
        parts.refuse_unused_settings()
        methods = {
            label: m for part in solvers for label, m in methods_of(part, tuner, response).items()
        }
        if study.against not in (None, defaults.ALL, *methods):
            raise unknown("method", str(study.against), methods)
        found = conditions, seeds, evaluators, ranker, parts.resolved, opening
        return cls(methods, transfers, response, *found)

    def rounds(self) -> Iterator[Round | Skipped]:
        for transfer in self.transfers:
            yield from rounds_of(transfer, self.conditions, self.seeds)

    def pictures(self, place: Place) -> bool:
        """Whether this is the round whose rows the report shows, which needs a single task."""
        return self.response == "classes" and list(self.opening) == [place]

    @property
    def folders(self) -> list[Path]:
        """Those that are datasets."""
        components = (part.component for part in self.parts.values())
        return [c.path for c in components if isinstance(c, FolderOfDomains)]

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


def _require_response(component: Protocol | Evaluator, response: str) -> None:
    if response not in component.responses:
        raise InputError(f"The {component.kind} {component.name} does not take {response}.")


def _ranker(
    study: Study, transfers: Sequence[Transfer], tuner: Any, parts: Parts, registry: Registry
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
    scorer = scorer_named(study.scorer or tuner or "default", registry)
    part = parts.resolved.get(scorer.name) or parts.add(scorer, Scorer.kind)
    ranker: Scorer = part.component
    return ranker


def _protocol(
    study: Study,
    solvers: Sequence[Part[Solver]],
    tuner: Any,
    transfers: Sequence[Transfer],
    parts: Parts,
) -> Part[Protocol]:
    has_labels, entry = len(transfers[0].target.y) > 0, study.protocol
    if entry is None:
        variants = [solver for part in solvers for solver in part.variants().values()]
        has_twins = any(transfer.has_twins for transfer in transfers)
        entry = (
            defaults.usual_protocol(variants, tuner, has_twins) if has_labels else "transductive"
        )
    repeats = {} if study.repeats is None else {"repeats": study.repeats}
    part = parts.add(entry, Protocol.kind, **repeats)
    if not has_labels and part.component.name != "transductive":
        raise InputError(f"The target has no labels, so {part.label} cannot split it.")
    return part


def _rehearse(
    transfers: Sequence[Transfer],
    conditions: Mapping[str, Protocol],
    seeds: Sequence[int],
    scorers: Sequence[Any],
) -> tuple[list[Place], bool]:
    """The first round of each task under the last condition, and whether any round has shots.

    These show most mistakes before any solver runs. A task that cannot be split is skipped, unless
    the user named it or no task can be.
    """
    has_shots = False
    for name, protocol in conditions.items():
        opening, refusals = [], []
        for transfer in transfers:
            first = next(rounds_of(transfer, {name: protocol}, seeds))
            if isinstance(first, Skipped):
                refusals.append(InputError(first.reason))
                if transfer.is_named or len(refusals) == len(transfers):
                    raise refusals[-1 if transfer.is_named else 0]
                continue
            opening.append(first.place)
            has_shots |= first.inputs.task.shots is not None
            for scorer in scorers:
                if isinstance(scorer, Scorer) and (reason := scorer.unmet(first.inputs.task)):
                    raise InputError(f"The scorer {scorer.name} {reason}.")
            if name == next(iter(conditions)):
                _warn_of_unseen_labels(first)
    return opening, has_shots


def _warn_of_unseen_labels(round_: Round) -> None:
    transfer = round_.transfer
    if round_.classes is not None and len(unseen := round_.classes[transfer.response.size :]):
        _log.warning(
            "%s has labels that %s lacks, and their rows count as errors: %s",
            *(transfer.target.name, transfer.name[1], listing(map(repr, unseen.tolist()))),
        )
