"""Putting a run's tally and its provenance together as findings."""

from collections.abc import Mapping
from typing import TypeVar

import attrs

from tlkit.core.parameters import plain
from tlkit.registry import Registry
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.study import Study
from tlkit.study.records import Condition, Findings, Metric, Scores, TaskName
from tlkit.study.run import provenance
from tlkit.study.run.fingerprints import versions
from tlkit.study.statistics.jackknife import Spread
from tlkit.study.statistics.scoreboard import Scoreboard, SpreadKey
from tlkit.study.statistics.standings import Standings
from tlkit.study.statistics.tally import Tally

F = TypeVar("F", bound=Findings)


def assemble(
    study: Study, plan: Plan, tally: Tally, registry: Registry, hashes: dict[str, str]
) -> Findings:
    metrics = [
        Metric(e.name, e.higher_is_better, e.percentage, e.has_units) for e in plan.evaluators
    ]
    names = [transfer.dataset for transfer in plan.transfers if transfer.dataset]
    names += [path.name for path in study.files]
    settings = {name: protocol.settings() for name, protocol in plan.conditions.items()}
    findings = Findings(
        data=", ".join(dict.fromkeys(names)) or "source, target",
        response=plan.response,
        protocol=next(iter(plan.conditions.values())).name,
        preprocessing=_preprocessing(plan),
        seeds=list(map(int, plan.seeds)),
        metrics=[Metric(plan.ranker.name)] if plan.ranker else metrics,
        estimated=plan.ranker is not None,
        against=study.against,
        settings=provenance.settings(plan),
        entries=provenance.entries(plan),
        versions=versions(registry),
        data_hashes=hashes,
        conditions=[
            Condition(name=name, parameters={key: plain(v) for key, v in values.items()})
            for name, values in settings.items()
        ],
        agreement=tally.agreement,
        trials=tally.trials,
        close_up=tally.pictures.close_up(),
        details=tally.pictures.details(),
    )
    return summarised(findings, tally.spreads, tally.trivial_scores)


def summarised(
    findings: F,
    spreads: Mapping[SpreadKey, Spread],
    trivial: Mapping[str, Mapping[TaskName, Scores]] | None = None,
) -> F:
    """With all that follows from its trials. `trivial` is by condition and task."""
    conditions, all_standings = [], []
    for condition in findings.conditions:
        board = Scoreboard(findings, condition.name, spreads)
        if trivial and (scores := trivial.get(condition.name)):
            condition = attrs.evolve(condition, commonest_class=board.mean(scores, sorted(scores)))
        all_standings.append(standings := Standings(board, findings.against))
        conditions.append(standings.condition(condition))
    return attrs.evolve(
        findings,
        conditions=conditions,
        summary=[summary for s in all_standings for summary in s.summaries()],
        contrasts=[pair for s in all_standings if not findings.estimated for pair in s.all_pairs()],
        datasets=[result for s in all_standings for result in s.dataset_results()],
        tasks=[result for s in all_standings for result in s.task_results()],
    )


def _preprocessing(plan: Plan) -> list[str]:
    """The steps in order; or, where datasets differ in them, one entry for each dataset."""
    steps = {t.dataset: [step.description for step in t.preprocessing] for t in plan.transfers}
    if len(set(map(tuple, steps.values()))) == 1:
        return next(iter(steps.values()))
    return [f"{name}: {', then '.join(texts) or 'none'}" for name, texts in steps.items()]
