"""Putting a run's scores and its provenance together as findings."""

from collections.abc import Mapping
from typing import TypeVar

import attrs

from tlkit.core.errors import unknown
from tlkit.core.parameters import plain
from tlkit.registry import Registry
from tlkit.study.plan.defaults import ALL
from tlkit.study.plan.plan import Plan
from tlkit.study.plan.study import Study
from tlkit.study.records import Condition, Findings, Metric, Scores, TaskName
from tlkit.study.run import provenance
from tlkit.study.run.digests import versions
from tlkit.study.statistics.collector import Collector
from tlkit.study.statistics.jackknife import NoiseKey, RowNoise
from tlkit.study.statistics.ranking import Ranking
from tlkit.study.statistics.score_table import ScoreTable

F = TypeVar("F", bound=Findings)


def assemble(
    study: Study, plan: Plan, collector: Collector, registry: Registry, hashes: dict[str, str]
) -> Findings:
    metrics = [
        Metric(e.name, e.higher_is_better, e.percentage, e.has_units) for e in plan.evaluators
    ]
    benchmarks = [label for label, c in plan.components.items() if c.component.kind == "dataset"]
    names = (
        benchmarks if plan.data.collections else [t.dataset for t in plan.transfers if t.dataset]
    )
    names += [path.name for path in study.files]
    settings = {name: protocol.settings() for name, protocol in plan.conditions.items()}
    return Findings(
        data=", ".join(dict.fromkeys(names)) or "source, target",
        response=plan.response,
        protocol=next(iter(plan.conditions.values())).name,
        preprocessing=_preprocessing(plan),
        seeds=list(plan.seeds),
        metrics=[Metric(plan.ranker.name)] if plan.ranker else metrics,
        usual_metrics=[m.name for m in metrics] == registry.claimants(f"evaluator:{plan.response}"),
        estimated=plan.ranker is not None,
        against=study.against,
        baseline=plan.baseline,
        left_out=plan.data.missing,
        settings=provenance.settings(plan),
        entries=provenance.entries(plan),
        versions=versions(registry),
        data_hashes=hashes,
        conditions=[
            Condition(name=name, parameters={key: plain(v) for key, v in values.items()})
            for name, values in settings.items()
        ],
        agreement=collector.agreement,
        trials=collector.trials,
        close_up=collector.figure_data.close_up(),
        details=collector.figure_data.details(),
    )


def summarised(
    findings: F,
    noise: Mapping[NoiseKey, RowNoise],
    trivial: Mapping[str, Mapping[TaskName, Scores]] | None = None,
) -> F:
    """With all that follows from its trials. `trivial` is by condition and task."""
    if findings.against not in (None, ALL, *(methods := findings.by_method())):
        raise unknown("method", str(findings.against), methods)
    against = findings.against if findings.against in methods else findings.baseline
    conditions, rankings = [], []
    for condition in findings.conditions:
        table = ScoreTable(findings, condition.name, noise)
        if trivial and (scores := trivial.get(condition.name)):
            condition = attrs.evolve(condition, commonest_class=table.mean(scores, sorted(scores)))
        rankings.append(ranking := Ranking(table, against))
        conditions.append(ranking.condition(condition))
    return attrs.evolve(
        findings,
        conditions=conditions,
        summary=[summary for r in rankings for summary in r.summaries()],
        contrasts=[pair for r in rankings if not findings.estimated for pair in r.all_pairs()],
        datasets=[result for r in rankings for result in r.dataset_results()],
        tasks=[result for r in rankings for result in r.task_results()],
    )


def _preprocessing(plan: Plan) -> list[str]:
    """The steps in order; or, where datasets differ in them, one entry for each dataset."""
    steps = {t.dataset: [step.description for step in t.preprocessing] for t in plan.transfers}
    if len(set(map(tuple, steps.values()))) == 1:
        return next(iter(steps.values()))
    return [f"{name}: {', then '.join(texts) or 'none'}" for name, texts in steps.items()]
