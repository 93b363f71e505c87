"""What a reader must know to read the tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tlkit.core.parameters import spell
from tlkit.study.records import Condition, Findings, Summary
from tlkit.study.statistics.significance import ENOUGH_UNITS
from tlkit.study.views.wording import count, in_ratios, p_value


def heading(results: Findings) -> Iterator[str]:
    parameters = results.settings.get(results.protocol, {}).items()
    terms = ", ".join(f"{k}={spell(v)}" for k, v in parameters)
    seeds = f"seed{'s' * (len(results.seeds) > 1)} {', '.join(map(str, results.seeds))}"
    joint = "; " if any(": " in step for step in results.preprocessing) else ", then "
    yield f"Data: {results.data}, {count(results.conditions[0].tasks, 'task')}"
    yield f"Protocol: {results.protocol} ({terms}), {seeds}"
    yield f"Preprocessing: {joint.join(results.preprocessing) or 'none'}"
    for tuning in {summary.tuning for summary in results.summary} - {""}:
        caveat = ", which chose by the scored labels: these scores cannot be had in practice"
        yield f"Tuning: {tuning}{caveat * (tuning == 'oracle')}"
    if results.estimated:
        yield "The target has no labels. This ranking is an estimate, and no score is an accuracy."


def method_notes(
    results: Findings, condition: Condition, summaries: Sequence[Summary]
) -> Iterator[str]:
    """What each method was given, which form of it ran, and which were not tuned like the rest."""
    trials = [trial for trial in results.trials if trial.condition == condition.name]
    for field, text in (
        ("shots", "* used target labels ({} rows)"),
        ("pairs", "(pairs) used samples measured in both domains ({})"),
    ):
        if sizes := sorted({getattr(trial, field) for trial in trials} - {0}):
            yield text.format(f"{sizes[0]}{f' to {sizes[-1]}' * (len(sizes) > 1)}")
    yield from (f"{s.method}: {s.form}" for s in summaries if s.form)
    untuned = [summary.method for summary in summaries if not summary.tuning]
    if 0 < len(untuned) < len(summaries):
        yield f"Not tuned, as no parameter was left to search: {', '.join(untuned)}."


def ratio_notes(results: Findings, condition: Condition) -> Iterator[str]:
    if condition.relative_to:
        yield (
            f"ratio: to {condition.relative_to} on each task, as a geometric mean, since tasks may "
            "differ in their units."
        )


def ranking_notes(
    results: Findings, condition: Condition, summaries: Sequence[Summary]
) -> Iterator[str]:
    yield from method_notes(results, condition, summaries)
    if any(summary.tuning and summary.candidates for summary in summaries):
        yield "tried: the settings that each method chose among, on each split."
    if results.estimated:
        yield "agreement: the share of target rows that the other methods label the same."
        return
    yield from ratio_notes(results, condition)
    if any(summary.paired_interval for summary in summaries):
        yield (
            f"Intervals are 95%, over {condition.unit}s. A score's leaves out how hard each "
            f"{condition.unit} is, so it shows whether methods differ."
        )
    elif any(summary.interval for summary in summaries):
        over = f"{condition.unit}s" if condition.tested else "scored rows or groups, and repeats"
        yield f"Intervals are 95%, over {over}."
    baselines = {s.used_target_labels: s.baseline for s in summaries if s.baseline}
    if baselines:
        names = ", or with * over ".join(dict.fromkeys(baselines[key] for key in sorted(baselines)))
        share = ", in percent of its score" * in_ratios(results.metrics[0], condition)
        harm = f" harm: {condition.unit}s with a loss." * (condition.units > 1)
        yield f"gain: over {names}{share}.{harm}"
    if len(summaries) > 1:
        yield from test_notes(results, condition, sum(s.p is not None for s in summaries))
    if condition.friedman_p is not None:
        yield f"Friedman's test that all methods rank alike: p {p_value(condition.friedman_p)}."


def test_notes(results: Findings, condition: Condition, comparisons: int) -> Iterator[str]:
    unit, units = condition.unit, count(condition.units, condition.unit)
    if unit == "dataset":
        yield f"Each of the {units} counts once, with the mean of its tasks."
    elif condition.units < condition.tasks:
        yield f"The dataset's settings are averaged within each task, which leaves {units}."
    if not condition.tested:
        yield f"Too few {unit}s to tell whether this holds on others: tests need {ENOUGH_UNITS}."
        return
    if not comparisons:
        return
    yield f"p: Wilcoxon's test over {unit}s, with Holm's correction for {comparisons}."
    if comparisons * 2.0 ** (1 - condition.units) > 0.05:
        yield f"Too few {unit}s to tell: {comparisons} comparisons on {units} cannot give p < 0.05."
    targets = {result.target for result in results.tasks if result.scores}
    if unit == "task" and len(targets) < condition.units:
        shared = count(len(targets), "target")
        yield f"These tasks share {shared}, so a p near 0.05 is weak evidence."


def messages(results: Findings) -> Iterator[str]:
    """Failures and warnings, what tuning chose most often, and how a lone model came about."""
    by_method = results.by_method()
    said: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for trial in (trial for trial in results.trials if trial.message):
        said["warning" if trial.status == "ok" else trial.status, trial.message][trial.method] += 1
    for (what, message), times in said.items():
        is_shared = len(times) == len(by_method) > 1 and len(set(times.values())) == 1
        for who, n in ({"Every method": max(times.values())} if is_shared else times).items():
            yield f"{who}: {what} in {count(n, 'trial')}: {message}"
    for method, trials in by_method.items():
        choices = (", ".join(f"{k}={spell(v)}" for k, v in t.chosen.items()) for t in trials)
        for choice, n in Counter(filter(None, choices)).most_common(1):
            yield f"{method}: {trials[0].tuning} chose {choice} in {n} of {len(trials)} trials"
        if len(trials) == 1 and trials[0].explanation:
            yield f"{method}: {trials[0].explanation}"
