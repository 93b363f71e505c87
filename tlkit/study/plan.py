"""A study with its names resolved and its data loaded. Whatever can be refused is refused here."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import attrs

from tlkit.core.errors import InputError
from tlkit.core.evaluator import Evaluator
from tlkit.core.protocol import Protocol
from tlkit.core.scorer import Scorer
from tlkit.core.seeds import rng_for
from tlkit.core.solver import Solver
from tlkit.fitting.tuning import ORACLE, scorer_named
from tlkit.registry import Registry
from tlkit.study.attempt import Method
from tlkit.study.data import Pair, load_suites, pairs_of
from tlkit.study.parts import Part, Parts
from tlkit.study.splitting import Round, rounds_of
from tlkit.study.study import Study

DEFAULT_METHODS = (
    *("rtl", "em-slgmm", "em-lgmm", "em-lvq", "em-local-lvq"),
    *("source-only", "target-only", "pooled"),
)
METHODS_WITHOUT_LABELS = "auto", "rtl", "meda", "jda", "coral", "source-only"
DEFAULT_EVALUATORS = "accuracy", "balanced-accuracy", "macro-f1", "roc-auc", "brier"


@attrs.frozen(eq=False)
class Plan:
    """Everything that a comparison runs.

    `conditions` are the protocol's variants by name. If the targets have no labels, `ranker`
    stands in for the evaluators.
    """

    methods: Mapping[str, Method]
    pairs: Sequence[Pair]
    conditions: Mapping[str, Protocol]
    seeds: Sequence[int]
    evaluators: Sequence[Evaluator]
    ranker: Scorer | None
    parts: Mapping[str, Part[Any]]

    @classmethod
    def of(cls, study: Study, registry: Registry) -> Self:
        parts, seeds = Parts(study, registry), list(dict.fromkeys(study.seed)) or [0]
        for seed in seeds:
            rng_for(seed)
        solvers = [parts.add(entry, Solver.kind) for entry in study.methods]
        tuner = study.tune
        if tuner not in (None, ORACLE):
            tuner = parts.add(scorer_named(tuner, registry), Scorer.kind).component
        pairs = pairs_of(load_suites(study, parts), study)
        ranker = _ranker(study, pairs, tuner, parts, registry)
        if not solvers:
            usual = METHODS_WITHOUT_LABELS if ranker else DEFAULT_METHODS
            names = [name for name in usual if name in registry.solvers] or usual
            solvers = [parts.add(name, Solver.kind) for name in names]
        conditions = _protocol(study, solvers, tuner, parts, bool(ranker)).variants()
        wanted = () if ranker else study.evaluators or DEFAULT_EVALUATORS
        evaluators = [parts.add(entry, Evaluator.kind).component for entry in wanted]

        has_shots = False
        # The first round of each task and condition shows most mistakes before any solver runs.
        for pair, (name, protocol) in itertools.product(pairs, conditions.items()):
            task = next(rounds_of(pair, {name: protocol}, seeds)).inputs.task
            has_shots |= task.shots is not None
            for scorer in tuner, ranker:
                if isinstance(scorer, Scorer) and (reason := scorer.unmet(task)):
                    raise InputError(f"The scorer {scorer.name} {reason}.")
        if study.baselines:
            for name in ("source-only", "target-only")[: 1 + has_shots]:
                if name in registry.solvers and name not in parts.resolved:
                    solvers.append(parts.add(name, Solver.kind))
        parts.refuse_unused_settings()
        methods = {label: m for part in solvers for label, m in _methods(part, tuner).items()}
        return cls(methods, pairs, conditions, seeds, evaluators, ranker, parts.resolved)

    def rounds(self) -> Iterator[Round]:
        for pair in self.pairs:
            yield from rounds_of(pair, self.conditions, self.seeds)

    def opens(self, round_: Round) -> bool:
        """Whether it is the first round of its task and condition."""
        return (round_.place.seed, round_.place.repeat, round_.place.fold) == (self.seeds[0], 0, 0)

    @property
    def expected_trials(self) -> int:
        """If each repeat has one fold."""
        repeats = sum(protocol.repeats for protocol in self.conditions.values())
        return len(self.pairs) * len(self.seeds) * repeats * len(self.methods)


def _ranker(
    study: Study, pairs: Sequence[Pair], tuner: Any, parts: Parts, registry: Registry
) -> Scorer | None:
    if all(len(pair.target.y) for pair in pairs):
        if study.scorer is not None:
            raise InputError(
                "--scorer ranks methods on a target without labels; this one has some."
            )
        return None
    if any(len(pair.target.y) for pair in pairs):
        raise InputError("Only some of the targets have labels. Choose one kind with --task.")
    if study.evaluators or tuner == ORACLE:
        raise InputError("The target has no labels, which evaluators and oracle need.")
    scorer = scorer_named(study.scorer or tuner or "default", registry)
    part = parts.resolved.get(scorer.name) or parts.add(scorer, Scorer.kind)
    ranker: Scorer = part.component
    return ranker


def _protocol(
    study: Study, solvers: Sequence[Part[Solver]], tuner: Any, parts: Parts, unlabelled: bool
) -> Part[Protocol]:
    variants = [solver for part in solvers for solver in part.variants().values()]
    needs_shots = any(solver.needs.shots == "required" for solver in variants)
    needs_shots |= getattr(tuner, "needs_shots", False)
    entry = study.protocol
    if entry is None:
        entry = "few-shot" if needs_shots and not unlabelled else "transductive"
    repeats = {} if study.repeats is None else {"repeats": study.repeats}
    part = parts.add(entry, Protocol.kind, **repeats)
    if unlabelled and part.component.name != "transductive":
        raise InputError(f"The target has no labels, so {part.label} cannot split it.")
    return part


def _methods(part: Part[Solver], tuner: Any) -> dict[str, Method]:
    """Swept values are separate methods, unless they are there to be searched."""
    if tuner is None:
        return {label: Method(solver) for label, solver in part.labelled_variants().items()}
    space = {**part.component.space(fixed=part.given), **part.swept}
    part.component.grid(space)  # Refuses values that do not go together.
    return {part.label: Method(part.component, space, tuner if space else None)}
