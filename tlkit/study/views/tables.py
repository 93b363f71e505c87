"""The tables that rank methods and show their gains."""

import statistics
from collections.abc import Iterator

from tlkit.study.plan.defaults import ALL, EVALUATORS
from tlkit.study.records import Condition, Contrast, Findings, Summary, TaskResult
from tlkit.study.views import notes, paper, wording
from tlkit.study.views.table import Table
from tlkit.study.views.wording import ends, margin, method_title, metric_title, number


def for_terminal(results: Findings) -> Iterator[Table]:
    yield from _rankings(results)
    if len(results.conditions) == 1 and (condition := results.conditions[0]).tasks > 1:
        has_several = condition.unit == "dataset"
        yield paper.by_dataset(results, condition) if has_several else by_task(results, condition)


def for_paper(results: Findings) -> Iterator[Table]:
    for condition in results.conditions:
        yield from paper.tables(results, condition)
    yield from _rankings(results)


def _rankings(results: Findings) -> Iterator[Table]:
    if len(results.conditions) > 1:
        yield learning_curves(results)
    for condition in results.conditions:
        yield ranking(results, condition)
        if results.against == ALL:
            yield from all_pairs(results, condition)
    if len(results.agreement) > 1:
        yield agreement(results)


def ranking(results: Findings, condition: Condition) -> Table:
    titles = {
        wording.mean_metric(metric, condition): metric_title(results, metric, condition)
        for metric in results.metrics
    }
    if tuple(metric.name for metric in results.metrics) == EVALUATORS["classes"]:
        titles = dict(list(titles.items())[:2])
    first, *others = titles
    summaries, several = wording.summaries_of(results, condition.name), condition.units > 1
    is_even = condition.tested and not wording.in_ratios(results.metrics[0], condition)
    is_tuned = any(summary.tuning for summary in summaries)

    def cells(s: Summary) -> dict[str, str]:
        shares = [v for m, v in results.agreement.get(s.method, {}).items() if m != s.method]
        unranked = f"only {s.ok} of {s.trials} trials" if s.ok < s.trials else "not scored in all"
        interval, score = s.paired_interval or s.interval, s.scores.get(first.name)
        return {
            "method": method_title(s),
            titles[first]: number(first, score, margin(interval) if is_even else None),
            "interval": "-" if is_even else ends(first, interval),
            **{titles[metric]: number(metric, s.scores.get(metric.name)) for metric in others},
            "agreement %": f"{100 * statistics.fmean(shares):.1f}" if shares else "-",
            **_gain_cells(results, condition, s),
            "harm": str(s.harmed) if several and s.harmed is not None else "-",
            "rank": f"{s.rank:.1f}" if several and s.rank else "-",
            "p": wording.p_value(s.p),
            "tried": str(s.candidates) if is_tuned and s.candidates else "-",
            "fit s": "-" if s.fit_seconds is None else f"{s.fit_seconds:.3f}",
            "MiB": f"{s.peak_mib:.0f}" if s.peak_mib else "-",
            "": "-" if s.complete else unranked,
        }

    rows = list(map(cells, summaries))
    if trivial := condition.commonest_class:
        name = "(commonest class)" if results.response == "classes" else "(the mean)"
        rows.append(
            {"method": name, **{t: number(m, trivial.get(m.name)) for m, t in titles.items()}}
        )
    remarks = list(notes.ranking_notes(results, condition, summaries))
    return Table.of_cells(f"ranking {condition.name}", condition.name, rows, notes=remarks)


def all_pairs(results: Findings, condition: Condition) -> Iterator[Table]:
    """Nothing, unless two methods finished."""
    if not (pairs := [pair for pair in results.contrasts if pair.condition == condition.name]):
        return
    titles = {s.method: method_title(s) for s in wording.summaries_of(results, condition.name)}
    rows = [
        {
            "method": titles[pair.method],
            "over": titles[pair.other],
            **_gain_cells(results, condition, pair),
            "wins": str(pair.wins) if condition.units > 1 else "-",
            "losses": str(pair.losses) if condition.units > 1 else "-",
            "p": wording.p_value(pair.p),
        }
        for pair in pairs
    ]
    remarks = ["Each interval is 95% by itself, without a correction."]
    remarks += notes.test_notes(results, condition, len(pairs))
    title = "All pairs" + f" at {condition.name}" * bool(condition.name)
    yield Table.of_cells(f"pairs {condition.name}", title, rows, notes=remarks)


def _gain_cells(results: Findings, condition: Condition, of: Summary | Contrast) -> dict[str, str]:
    metric = wording.gain_metric(results.metrics[0], condition)
    if not wording.in_ratios(results.metrics[0], condition):
        return {"gain": number(metric, of.gain, margin(of.gain_interval), "+")}
    interval = ends(metric, of.gain_interval, "+")
    return {"gain %": number(metric, of.gain, sign="+"), "interval\nof the gain": interval}


def by_task(results: Findings, condition: Condition, gains: bool = False) -> Table:
    metric, titles = results.metrics[0], wording.task_titles(results)
    found = {(r.method, r.task): r for r in results.tasks if r.condition == condition.name}

    def cell(result: TaskResult) -> str:
        if gains:
            return number(metric, result.gain, margin(result.gain_interval), "+")
        low, high = result.gain_interval or (0, 0)
        mark = "?" if not result.complete else "+" if low > 0 else "-" if high < 0 else " "
        value = result.scores.get(metric.name)
        return "- " if value is None else number(metric, value) + mark

    grid = [["gain" if gains else metric_title(results, metric), *titles.values()]]
    for summary in wording.summaries_of(results, condition.name):
        if summary.baseline or not gains:
            grid.append([method_title(summary), *(cell(found[summary.method, t]) for t in titles)])
    marks = {text[-1] for row in grid[1:] for text in row[1:] if not gains}
    remarks = ["+ and - mark a gain or a loss whose 95% interval excludes zero."] * bool(
        marks & {*"+-"}
    )
    remarks += ["? marks a mean of only some of the repeats."] * ("?" in marks)
    # Task names are long, so more than a few go down the side.
    return Table("gains", "", list(zip(*grid, strict=True)) if len(titles) > 3 else grid, remarks)


def learning_curves(results: Findings) -> Table:
    last = results.conditions[-1]
    metric, title = (
        wording.mean_metric(results.metrics[0], last),
        metric_title(results, results.metrics[0], last),
    )
    rows: dict[str, dict[str, str]] = {}
    for s in sorted(results.summary, key=lambda s: s.condition != last.name):
        cells = rows.setdefault(s.method, {"": method_title(s)})
        cells[s.condition] = number(metric, s.scores.get(metric.name) if s.complete else None)
    names = [condition.name for condition in results.conditions]
    grid = [[cells[name] for name in ("", *names)] for cells in rows.values()]
    return Table("curves", "", [[title, *names], *grid])


def agreement(results: Findings) -> Table:
    methods = [summary.method for summary in results.summary if summary.method in results.agreement]
    shares = ([results.agreement[a].get(b) for b in methods] for a in methods)
    cells = (["-" if share is None else f"{100 * share:.1f}" for share in row] for row in shares)
    grid = [[method, *row] for method, row in zip(methods, cells, strict=True)]
    return Table("agreement", "", [["same label %", *methods], *grid])
