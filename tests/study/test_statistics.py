"""Summaries, intervals and tests, against SciPy and against known answers."""

import itertools

import attrs
import numpy as np
import pytest
import scipy.stats

import tlkit
from study import helpers
from study.helpers import METHODS, SOURCE, Reader, from_one_source, target
from tlkit.study import inference


def margin(interval):
    return (interval[1] - interval[0]) / 2


def compare(domain, **options):
    return helpers.compare(source=SOURCE, target=domain, **options)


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


def by_every_sign(gains):
    ranks = scipy.stats.rankdata(abs(gains[gains != 0]))
    sums = abs(np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks)
    return np.mean(sums >= abs(np.sign(gains[gains != 0]) @ ranks))


def many_tasks(count, **options):
    rng = np.random.default_rng(2)
    made = [target(rng, [0.7, 0.76, 0.69]) for _ in range(count)]
    results = helpers.compare(dataset=from_one_source([domain for domain, _ in made]), **options)
    return results, np.array([right.mean(axis=0) for _, right in made]).T


def test_tests_take_the_task_as_the_unit():
    results, accuracies = many_tasks(10, repeats=3)
    found = {summary.method: summary for summary in results.summary}
    better, same = found["reader[column=1]"], found["reader[column=2]"]
    gains = (accuracies[1:] - accuracies[0]).round(12)
    raw = list(map(by_every_sign, gains))
    assert (better.p, same.p) == pytest.approx((2 * raw[0], raw[1]))
    assert better.gain_interval == pytest.approx(
        scipy.stats.ttest_1samp(gains[0], 0).confidence_interval(), abs=1e-6
    )
    assert (better.baseline, same.harmed) == ("base", (gains[1] < 0).sum())
    assert better.rank == pytest.approx(scipy.stats.rankdata(-accuracies, axis=0)[1].mean())
    assert results.conditions[0].friedman_p < 0.01


def test_few_tasks_are_said_to_be_too_few_however_many_repeats():
    results, _ = many_tasks(5, repeats=10)
    assert {summary.p for summary in results.summary} == {None}
    assert "Too few tasks" in str(results)


def test_the_critical_difference_is_demsar_s():
    assert inference.critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)
    for count in 2, 8, 300:
        expected = scipy.stats.studentized_range.ppf(0.95, count, np.inf)
        found = inference.critical_difference(count, count * (count + 1) / 12)
        assert found == pytest.approx(expected)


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


@pytest.mark.parametrize("zeros", [0, 10, 60])
def test_wilcoxon_s_test_is_exact_with_zeros_and_ties(zeros):
    rng = np.random.default_rng(zeros)
    for gains in np.ones(4), *rng.integers(-2, 4, size=(5, 14)).astype(float):
        assert inference.wilcoxon(np.pad(gains, (0, zeros))) == pytest.approx(by_every_sign(gains))
    many = rng.integers(-5, 7, size=300).astype(float)
    assert inference.wilcoxon(many) == pytest.approx(scipy.stats.wilcoxon(many).pvalue)


def test_friedman_s_test_is_scipy_s_unless_few_tasks_have_ties():
    rng = np.random.default_rng(0)
    for scores in rng.random((4, 8)), rng.integers(5, size=(3, 50)).astype(float):
        expected = scipy.stats.friedmanchisquare(*scores).pvalue
        assert inference.friedman(scores) == pytest.approx(expected)
    scores = np.zeros((3, 14))
    scores[0, :3] = 1  # One method wins three times, as happens by chance once in nine.
    assert inference.friedman(scores) == pytest.approx(1 / 9, abs=0.01)


def test_ten_right_rows_are_no_certainty():
    results = compare(target(np.random.default_rng(0), [1, 1, 1], rows=10)[0])
    exact = scipy.stats.binomtest(10, 10).proportion_ci()
    assert results.summary[0].interval == pytest.approx(exact)
    assert margin(results.summary[1].gain_interval) > 0.25
    assert "[69.2, 100.0]" in str(results)


@attrs.frozen(kw_only=True)
class Nudged(tlkit.Dataset):
    name = "nudged"
    nudge: int = tlkit.param(0, "Changes next to nothing.")

    def load(self):
        domain = target(np.random.default_rng(0), [0.6, 0.7, 0.6])[0]
        rows = tlkit.Domain(domain.X + self.nudge / 1000, domain.y)
        return tlkit.Suite({"s": tlkit.Domain(*SOURCE), "t": rows}, [("s", "t")])


@pytest.mark.parametrize(
    "dataset",
    [
        {"name": Nudged, "nudge": range(6)},
        [{"name": Nudged(nudge=n), "label": n} for n in range(6)],
    ],
)
def test_the_settings_of_a_dataset_are_one_task(dataset):
    swept, once = (helpers.compare(dataset=d) for d in (dataset, Nudged))
    assert (swept.conditions[0].tasks, swept.conditions[0].units) == (6, 1)
    assert {summary.p for summary in swept.summary} == {None}
    if isinstance(dataset, dict):
        curve = swept.figures()["dataset-sweep"].axes[0].lines[0].get_ydata()
        assert list(curve) == pytest.approx([100 * once.summary[0].scores["accuracy"]] * 6)
    assert swept.summary[0].gain_interval == pytest.approx(once.summary[0].gain_interval)


def test_of_several_datasets_each_counts_once():
    rng, sizes = np.random.default_rng(0), [9, 1, 1, 1, 2, 1, 1]
    made = [[target(rng, [0.7, 0.9 - n / 30, 0.7], 100) for _ in range(n)] for n in sizes]
    datasets = [from_one_source([d for d, _ in m], name=f"d{n}") for n, m in enumerate(made)]
    means = np.array([np.mean([right for _, right in tasks], axis=(0, 1)) for tasks in made]).T
    results = helpers.compare([helpers.Base, Reader(column=1)], dataset=datasets)
    best, [condition] = results.summary[0], results.conditions
    assert (condition.unit, condition.units, condition.tasks) == ("dataset", 7, 16)
    assert best.scores["accuracy"] == pytest.approx(means[1].mean())
    assert best.p == pytest.approx(by_every_sign((means[1] - means[0]).round(12)))
    frame = results.to_frame("datasets").query("method == 'reader'")
    assert list(frame.accuracy) == pytest.approx(means[1])
    text = results.render("markdown")
    assert text.count("accuracy % on ") == 1 + 7
    assert f"| Average | {100 * means[0].mean():.2f} | **{100 * means[1].mean():.2f}** |" in text


def test_the_headline_interval_leaves_out_how_hard_each_task_is():
    rng = np.random.default_rng(0)
    made = [target(rng, [a, a + 0.1, a], 2000)[0] for a in np.linspace(0.2, 0.9, 8)]
    results = helpers.compare(dataset=from_one_source(made))
    best, second, _ = results.summary
    assert best.interval[0] < second.interval[1]
    assert best.paired_interval[0] > second.paired_interval[1]
    assert f"± {100 * margin(best.paired_interval):.1f} " in str(results)


def test_gains_can_be_over_any_method_then_or_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(tlkit.Results, "write_report", lambda *_: None)
    rival = "reader[column=2]"
    results, accuracies = many_tasks(7, against=rival)
    assert [s.baseline for s in results.summary if s.method != rival] == [rival] * 2
    assert results.summary[0].gain == pytest.approx((accuracies[1] - accuracies[2]).mean())
    many_tasks(7, out=tmp_path)
    later = tlkit.load_results(tmp_path).over(rival)
    assert later.tasks == results.tasks
    assert [s.p for s in later.summary] == [s.p for s in results.summary]
    with pytest.raises(tlkit.InputError, match="Did you mean 'base'"):
        many_tasks(1, against="bass")


def test_all_pairs_are_corrected_together():
    results, accuracies = many_tasks(10, against="all")
    row = {"base": 0, "reader[column=1]": 1, "reader[column=2]": 2}
    gains = [accuracies[row[c.method]] - accuracies[row[c.other]] for c in results.contrasts]
    raw = np.sort([by_every_sign(gain.round(12)) for gain in gains])
    expected = np.maximum.accumulate(raw * [3, 2, 1])
    assert sorted(pair.p for pair in results.contrasts) == pytest.approx(expected)
    assert [pair.gain for pair in results.contrasts] == pytest.approx(np.mean(gains, axis=1))
    assert all("All pairs" in results.render(name) for name in ("table", "markdown", "latex"))
