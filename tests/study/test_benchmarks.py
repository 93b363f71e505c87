"""Benchmarks of several collections, published scores, and merging results."""

import gzip
from pathlib import Path

import attrs
import numpy as np
import pytest

import tlkit
from study.helpers import Base, Reader, from_one_source, target
from support import shell

ACCURACIES = [0.7, 0.8, 0.68]


class Second(Reader):
    name = "second"

    def fit(self, task, rng):
        return Reader(column=2).fit(task, rng)


def collections(seed=0, nudge=0.0):
    """Seven datasets with one to three tasks, and each task's accuracy of each column."""
    rng, members, right = np.random.default_rng(seed), [], []
    for number in range(7):
        drawn = [target(rng, ACCURACIES, rows=40) for _ in range(1 + number % 3)]
        domains = [tlkit.Domain(domain.X * (1 + nudge), domain.y) for domain, _ in drawn]
        members.append(from_one_source(domains, name=f"part-{number}")())
        right.append(np.array([mask.mean(axis=0) for _, mask in drawn]))
    return members, right


class Lost(tlkit.Dataset):
    name = "lost"

    def load(self):
        raise tlkit.Unavailable("Its host is down.")


def benchmark(members, *files):
    class Benchmark(Lost):
        name, baseline = "benchmark", "base"

        def collections(self):
            return members

        def published(self):
            return files

    return Benchmark


def run(methods, dataset, **study):
    return tlkit.compare([*methods, Base], dataset=dataset, **{"jobs": 0, "repeats": 1} | study)


def by_method(results):
    return {summary.method: summary for summary in results.summary}


def test_a_benchmark_weighs_collections_alike_and_names_those_it_lacks():
    from scipy import stats

    members, right = collections()
    results = run([Second], benchmark([Lost(), *members]))
    gains = [(task[:, 2] - task[:, 0]).round(9) for task in right]
    means, found = np.array([gain.mean() for gain in gains]), by_method(results)
    assert found.keys() == {"second", "base"}
    ours = found["second"]
    assert ours.gain == pytest.approx(means.mean())
    assert ours.gain_interval == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())
    assert 0 < ours.harmed_by_10 == np.mean(np.concatenate(gains) < -0.1)
    assert ours.harmed_by_10 < ours.harmed_by_3 == np.mean(np.concatenate(gains) < -0.03)
    assert (ours.worst_dataset, ours.worst_gain) == (
        f"part-{means.argmin()}",
        pytest.approx(means.min()),
    )
    assert "Left out lost: Its host is down." in str(results)
    assert "lose >10" in str(results)
    with pytest.raises(tlkit.Unavailable, match="No collection can be had"):
        run([Second], benchmark([Lost()]))


class Fussy(Second):
    def fit(self, task, rng):
        if task.target.X.sum() % 1 < 0.5:
            raise tlkit.UnsuitableTask("not this one")
        return super().fit(task, rng)


def test_the_baseline_answers_where_a_method_does_not():
    results = run([Fussy], benchmark(collections()[0]))
    found, trials = by_method(results)["second"], results.by_method()
    gains = {}
    for ours, theirs in zip(trials["second"], trials["base"], strict=True):
        gain = ours.scores["accuracy"] - theirs.scores["accuracy"] if ours.status == "ok" else 0
        gains.setdefault(ours.dataset, []).append(gain)
    assert found.gain == pytest.approx(np.mean([np.mean(own) for own in gains.values()]))
    assert 0 < found.ok < found.trials
    assert f"{found.ok} of {found.trials}" in str(results)


def test_a_dataset_brings_its_protocol_which_arranges_its_tasks():
    class SecondOnly(type(tlkit.Registry.discover().resolve("transductive", "protocol"))):
        name = "second-only"

        def arranged(self, suite):
            return attrs.evolve(suite, tasks=suite.tasks[1:2])

    dataset = benchmark(collections()[0])
    dataset.protocols = {"transductive": SecondOnly}
    results = run([], dataset)
    assert results.protocol == "second-only"
    assert [trial.task for trial in results.trials] == [
        (f"part-{n}", "s", "1") for n in (1, 2, 4, 5)
    ]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(tlkit.Results, "write_report", lambda *_: None)


@pytest.fixture
def published(tmp_path):
    results = run([Second], benchmark(collections()[0]))
    results.publish(path := tmp_path / "scores.json.gz")
    return results, path


def test_published_scores_join_without_their_method(published):
    results, path = published
    joined = run([Reader(column=1)], benchmark(collections(nudge=1e-12)[0], path))
    found = by_method(joined)
    assert found["second"].gain_interval == by_method(results)["second"].gain_interval
    assert [method for method in found if found[method].published] == ["second"]
    assert "second (published)" in str(joined)
    assert f"numpy {np.__version__}" in " ".join(str(joined).split())
    assert by_method(tlkit.load_results(path))["second"].gain == found["second"].gain
    one = run([], benchmark(collections()[0][2:3], path), against="second")
    assert by_method(one)["base"].baseline == "second"
    with pytest.raises(tlkit.InputError, match="Did you mean 'base'"):
        run([], benchmark(collections()[0], path), against="bse", progress=pytest.fail)
    assert "second" not in by_method(run([], benchmark(collections()[0], path), published=False))


@pytest.mark.parametrize(
    ("data", "study", "reason"),
    [
        ({"seed": 1}, {}, "other rows"),
        ({"nudge": 0.01}, {}, "other rows"),
        ({}, {"preprocessing": "unit-sum"}, "other rows, labels or preprocessing"),
        ({}, {"seed": 3}, "seed 3"),
        ({}, {"evaluators": "h-score"}, "scored by h-score"),
    ],
)
def test_published_scores_stay_out_of_other_splits(published, data, study, reason):
    results = run([], benchmark(collections(**data)[0], published[1]), **study)
    assert "second" not in by_method(results)
    assert reason in results.left_out["the published second"]


def test_a_published_method_s_failures_are_counted_but_not_listed(tmp_path):
    run([Fussy], benchmark(collections()[0])).publish(path := tmp_path / "scores.json.gz")
    text = str(run([], benchmark(collections()[0], path)))
    assert ("answered" in text, "not this one" in text) == (True, False)


def test_published_scores_with_shots_need_the_same_shots(tmp_path):
    def joined(data=None, **settings):
        dataset = benchmark(collections(**data or {})[0][:2], path)
        return "second" in by_method(run([], dataset, protocol="few-shot", settings=settings))

    results = run([Second], benchmark(collections()[0][:2]), protocol="few-shot")
    results.publish(path := tmp_path / "scores.json.gz")
    assert len({trial.split for trial in results.trials}) == 3
    assert [joined(), joined({"seed": 1}), joined(**{"few-shot.shots": 2})] == [True, False, False]


def test_the_shell_merges_and_publishes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = collections()[0][2]
    run([Reader(column=1)], dataset, out="a"), run([Second], dataset, out="b")
    before = Path("a/results.json").read_bytes()
    table = shell("report", "a", "b", "--out", "both", "--publish", "scores.json.gz").stdout
    assert {"reader", "second", "base"} <= set(table.split())
    assert tlkit.load_results("both").by_method().keys() > {"reader", "second", "base"}
    assert "second (published)" in shell("report", "a", "scores.json.gz").stdout
    assert shell("report", "a", "b", "--out", "a").exit_code == 2
    assert Path("a/results.json").read_bytes() == before


def test_published_scores_may_unpack_only_as_far_as_any_file(tmp_path):
    (path := tmp_path / "scores.json.gz").write_bytes(gzip.compress(b" " * 2**24) * 5)
    with pytest.raises(tlkit.InputError, match="300 times its size"):
        tlkit.load_results(path)


def test_publishing_replaces_no_other_file(published, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(tlkit.InputError, match="nor published scores"):
        published[0].publish(notes)
    assert notes.read_text() == "mine"


def test_merged_folders_equal_one_comparison(tmp_path):
    dataset, a, b = collections()[0][2], tmp_path / "a", tmp_path / "b"
    run([Reader(column=1)], dataset, out=a), run([Second], dataset, out=b)
    merged, whole = tlkit.load_results(a, b), run([Reader(column=1), Second], dataset)
    for method, summary in by_method(whole).items():
        assert by_method(merged)[method] == attrs.evolve(
            summary, fit_seconds=by_method(merged)[method].fit_seconds
        )
    assert by_method(merged)["second"].gain_interval
    assert tlkit.load_results(merged.save(tmp_path / "both").folder).summary == merged.summary
    with pytest.raises(tlkit.InputError, match="holds a study of its own"):
        merged.save(a)


def test_a_merge_keeps_unlike_namesakes_and_only_the_collections_that_both_had(tmp_path):
    members, a, b = collections()[0], tmp_path / "a", tmp_path / "b"
    lost = type("Lost", (Lost,), {"name": "part-0"})()
    run([Reader(column=1)], benchmark(members), out=a)
    run([Reader(column=2)], benchmark([lost, *members[1:]]), out=b)
    for first, second in (a, b), (b, a):
        merged = tlkit.load_results(first, second)
        assert by_method(merged).keys() == {"reader", f"reader ({second.as_posix()})", "base"}
        assert (merged.conditions[0].units, list(merged.left_out)) == (6, ["part-0"])


@pytest.mark.parametrize(
    ("study", "reason"),
    [
        ({"seed": 1}, "seeds are 0 and 1"),
        ({"protocol": "inductive"}, "protocols are transductive and inductive"),
        ({"repeats": 2}, "repeat 1"),
        ({"tasks": "s:0"}, "the split of part-1 s:1"),
        ({"preprocessing": "unit-sum"}, "preprocessing is none and"),
        ({"dataset": collections(nudge=1e-9)[0][1]}, "data of part-1/0 differs"),
    ],
)
def test_a_merge_says_why_splits_disagree(tmp_path, study, reason):
    plain = {"dataset": collections()[0][1]}
    run([], **plain, out=tmp_path / "a"), run([], **plain | study, out=tmp_path / "b")
    with pytest.raises(tlkit.InputError, match=f"Cannot merge .*{reason}"):
        tlkit.load_results(tmp_path / "a", tmp_path / "b")
