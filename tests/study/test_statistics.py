"""Summaries, intervals and tests, against SciPy and against known answers."""

import types

import attrs
import numpy as np
import pytest
import scipy.stats

import tlkit
from tlkit.study.statistics import significance

SOURCE = np.array([[0, 0, 0.0], [1, 1, 1.0]]), np.array([0, 1])


@attrs.frozen(kw_only=True)
class Reader(tlkit.Solver):
    """Answers what one column says, so that a test decides each row's fate."""

    name = "reader"
    column: int = tlkit.param(0, "")

    def fit(self, task, rng):
        return types.SimpleNamespace(predict=lambda X: X[:, self.column].round().astype(int))


@attrs.frozen(kw_only=True)
class Base(Reader):
    name = "base"
    is_baseline = True


METHODS = [Base, {"name": Reader, "column": [1, 2]}]


def target(rng, accuracies, rows=400, group=1):
    y = np.arange(rows) // group % 2
    right = np.repeat(rng.random((rows // group, 3)) < accuracies, group, axis=0)
    X = np.where(right, y[:, None], 1 - y[:, None]) + rng.random((rows, 3)) / 4
    return tlkit.Domain(X, y, groups=np.arange(rows) // group if group > 1 else None), right


def margin(interval):
    return (interval[1] - interval[0]) / 2


def compare(domain, **options):
    return tlkit.compare(METHODS, source=SOURCE, target=domain, baselines=False, **options)


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("evaluator", ["accuracy", "balanced-accuracy"])
def test_a_task_s_intervals_match_the_paired_standard_error(rows, evaluator):
    domain, right = target(np.random.default_rng(0), [0.6, 0.8, 0.6], rows)
    base, better, _ = compare(domain, evaluators=evaluator).tasks
    gains = right[:, 1].astype(int) - right[:, 0]
    assert better.gain == pytest.approx(gains.mean())
    assert margin(better.gain_interval) == pytest.approx(1.96 * scipy.stats.sem(gains), rel=0.15)
    assert margin(base.interval) == pytest.approx(1.96 * scipy.stats.sem(right[:, 0]), rel=0.15)


def test_groups_are_resampled_whole():
    domain, right = target(np.random.default_rng(1), [0.6, 0.8, 0.6], group=20)
    expected = scipy.stats.t.ppf(0.975, 19) * scipy.stats.sem(right[::20, 0])
    assert margin(compare(domain).tasks[0].interval) == pytest.approx(expected, rel=0.15)


def test_one_scored_group_gives_no_interval():
    domain, _ = target(np.random.default_rng(1), [0.6, 0.8, 0.6], group=200)
    assert {task.interval for task in compare(domain, protocol="inductive").tasks} == {None}


@attrs.frozen(kw_only=True)
class Altering(tlkit.Protocol):
    name = "altering"

    def splits(self, source, target, rng):
        rows = attrs.evolve(target, X=target.X + 0.01).take(rng.permutation(len(target)))
        yield tlkit.Split(tlkit.Task(source, rows.unlabelled()), rows)


@pytest.mark.parametrize("protocol", ["transductive", Altering])
def test_identical_repeats_narrow_nothing(protocol):
    domain, _ = target(np.random.default_rng(0), [0.6, 0.8, 0.6])
    once = compare(domain, protocol=protocol).summary[0]
    often = compare(domain, protocol=protocol, repeats=5, seed=[0, 1]).summary[0]
    assert often.interval + often.gain_interval == pytest.approx(once.interval + once.gain_interval)


def test_repeats_that_differ_widen_the_interval():
    class Fickle(tlkit.Solver):
        name = "fickle"

        def fit(self, task, rng):
            return Reader(column=int(rng.integers(2))).fit(task, rng)

    domain, _ = target(np.random.default_rng(0), [0.5, 1.0, 0.6])
    results = tlkit.compare(Fickle, source=SOURCE, target=domain, repeats=6, baselines=False)
    scores = [trial.scores["accuracy"] for trial in results.trials]
    assert margin(results.summary[0].interval) > 1.96 * scipy.stats.sem(scores) > 0.1


def many_tasks(count, **options):
    rng = np.random.default_rng(2)
    made = [target(rng, [0.7, 0.76, 0.69]) for _ in range(count)]
    domains = {"s": tlkit.Domain(*SOURCE)} | {str(n): d for n, (d, _) in enumerate(made)}
    suite = tlkit.Suite(domains, [("s", str(n)) for n in range(count)])
    dataset = type("Many", (tlkit.Dataset,), {"name": "many", "load": lambda _: suite})
    results = tlkit.compare(
        options.pop("methods", METHODS), dataset=dataset, baselines=False, **options
    )
    return results, np.array([right.mean(axis=0) for _, right in made]).T


def test_tests_take_the_task_as_the_unit():
    results, accuracies = many_tasks(10, repeats=3)
    found = {summary.method: summary for summary in results.summary}
    better, same = found["reader[column=1]"], found["reader[column=2]"]
    gains = (accuracies[1:] - accuracies[0]).round(12)
    raw = [scipy.stats.wilcoxon(gain).pvalue for gain in gains]
    assert (better.p, same.p) == pytest.approx((2 * raw[0], raw[1]))
    assert better.gain_interval == pytest.approx(
        scipy.stats.ttest_1samp(gains[0], 0).confidence_interval(), abs=1e-6
    )
    assert (better.baseline, same.harmed) == ("base", (gains[1] < 0).sum())
    assert better.rank == pytest.approx(scipy.stats.rankdata(-accuracies, axis=0)[1].mean())
    expected = scipy.stats.friedmanchisquare(*accuracies).pvalue
    assert results.conditions[0].friedman_p == pytest.approx(expected)


def test_few_tasks_are_said_to_be_too_few_however_many_repeats():
    results, _ = many_tasks(5, repeats=10)
    assert {summary.p for summary in results.summary} == {None}
    assert "Too few tasks" in str(results)


def test_the_critical_difference_is_demsar_s():
    assert significance.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)


def test_a_method_that_skipped_a_task_is_not_ranked_and_changes_no_rank():
    calls = []

    class Picky(tlkit.Solver):
        name = "picky"

        def fit(self, task, rng):
            calls.append(1)
            if len(calls) == 1:
                raise tlkit.UnsuitableTask("not this one")
            return Reader(column=1).fit(task, rng)

    *others, picky = many_tasks(7, methods=[Picky, *METHODS])[0].summary
    assert (picky.method, picky.complete) == ("picky", False)
    assert {picky.rank, picky.gain, picky.p, picky.interval} == {None}
    assert [s.rank for s in others] == [s.rank for s in many_tasks(7)[0].summary]


def test_gains_are_over_the_best_baseline_that_had_no_more_labels():
    results = tlkit.compare(["coral", "em-slgmm", "pooled"], tasks="optical:mfeat", repeats=1)
    found = {summary.method: summary for summary in results.summary}
    best = max(["pooled", "target-only"], key=lambda name: found[name].scores["accuracy"])
    assert (found["coral"].baseline, found["em-slgmm"].baseline) == ("source-only", best)
    assert found[best].gain is None


def test_a_gain_is_positive_when_a_lower_score_is_better():
    best, *_ = tlkit.compare("rtl", tasks="optical:mfeat", evaluators="brier").summary
    assert (best.method, best.rank) == ("rtl", 1)
    assert best.gain_interval[0] > 0
