"""Comparing on values, several sources, folders, frames, sparse rows and open sets."""

import gc
import json
import types
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tlkit
from study.helpers import Base, Reader, compare, from_one_source
from support import recording, shell
from tlkit.testing import blobs, slope

PROBLEM = blobs(shift=2)
DATA = {"source": PROBLEM.source, "target": PROBLEM.test}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tlkit.Results, "write_report", lambda *_: None)


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(label=y)


def trials_of(*arguments):
    result = shell("compare", *arguments, "--format=json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["trials"]


def test_several_sources_stay_apart_and_each_is_preprocessed_by_itself():
    seen, (X, y) = [], PROBLEM.source
    sources = {"leeds": (X + 9, y), "boston": (X[:90], y[:90])}
    results = compare(recording(seen), source=sources, target=PROBLEM.test, preprocessing="z-score")
    found = seen[0][0].sources
    assert results.trials[0].source == "leeds+boston"
    assert {name: len(rows) for name, rows in found.items()} == {"leeds": len(y), "boston": 90}
    assert all(np.allclose(rows.X.mean(axis=0), 0) for rows in found.values())


def test_files_a_folder_a_study_file_and_frames_give_the_same_scores(tmp_path):
    frames = {name: frame(*blobs(seed=seed).test) for seed, name in enumerate("abc")}
    (tmp_path / "sites").mkdir()
    for name, table in frames.items():
        table.to_csv(f"sites/{name}.csv", index=False)
    files = "--source=sites/a.csv", "--source=sites/b.csv", "--target=sites/c.csv"
    found = [trials_of("coral", *files, "--out=one"), trials_of("--config=one")]
    found += [trials_of("coral", "--dataset=sites", "--task=a+b:c", "--out=two")]
    found += [trials_of("--config=two")]
    direct = tlkit.compare("coral", source={n: frames[n] for n in "ab"}, target=frames["c"])
    for trials in found:
        assert trials[0]["source"] == "a+b"
        assert trials[0]["scores"] == pytest.approx(direct.trials[0].scores, abs=1e-4)
    assert shell("compare", "coral", "--dataset=sites", "--out=sites").exit_code == 2


def test_values_get_their_own_methods_and_scores():
    problem = slope()
    results = tlkit.compare(source=problem.source, target=problem.test, repeats=1, out="out")
    assert [metric.name for metric in results.metrics] == ["rmse", "mae", "r2", "bias"]
    assert {trial.status for trial in results.trials} == {"ok"}
    for trial in results.trials:
        found = results.predictions(trial)
        assert np.array_equal(found["truth"], problem.test[1][found["rows"]])
        errors = found["prediction"] - found["truth"]
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(trial.scores["rmse"])
    assert {"predicted-against-true", "residuals"} <= set(results.figures())
    with pytest.raises(tlkit.InputError, match="accuracy does not take values"):
        tlkit.compare(source=problem.source, target=problem.test, evaluators="accuracy")


def test_the_shell_takes_several_outputs_and_pairs():
    X, y = slope().source
    for name, rows in {"s": X, "t": X + 1}.items():
        table = frame(rows, (9 * y).round()).assign(other=-y, tag=[f"n{n}" for n in range(len(y))])
        table.to_csv(f"{name}.csv", index=False)
    options = "--source=s.csv --target=t.csv --label=label --label=other --response=values"
    options += " --pair-by=tag --protocol=paired --repeats=1 --out=out"
    first = trials_of("source-only", *options.split())
    assert trials_of("--config=out")[0]["scores"] == first[0]["scores"]
    results = tlkit.load_results("out")
    assert list(results.predictions(results.trials[0])["outputs"]) == ["label", "other"]


def test_means_over_tasks_in_different_units_are_ratios_to_the_baseline():
    def target(unit, errors):
        y = unit * np.linspace(0.1, 1, 20)
        return tlkit.Domain(y[:, None] + unit * np.array(errors), y)

    targets = [target(1, [1, 0.25, 1]), target(1000, [1, 1.44, 1])]
    dataset = from_one_source(targets, source=(np.eye(3), [0.5, 1, 2]))
    results = compare([Base, Reader(column=1)], dataset=dataset)
    best, base = results.summary
    assert (best.method, results.conditions[0].relative_to) == ("reader", "base")
    assert [best.scores["rmse"], best.gain, base.scores["rmse"]] == pytest.approx([0.6, 0.4, 1])
    assert [task.scores["rmse"] for task in results.tasks] == pytest.approx([1, 0.25, 1000, 1440])
    assert "rmse ratio" in str(results)
    assert [t.get_text() for t in results.figures()["gain-by-task"].axes[0].texts] == [
        "+75.0",
        "-44.0",
    ]


def test_the_data_is_freed_with_the_results():
    target = tlkit.Domain(*PROBLEM.test)
    rows = weakref.ref(target.X)
    compare(recording([]), source=PROBLEM.source, target=target)
    del target
    gc.collect()
    assert rows() is None


def test_an_estimator_is_a_baseline():
    from sklearn.svm import SVC

    results = tlkit.compare(["coral", SVC(), SVC(gamma=1e3)], **DATA, baselines=False)
    found = {summary.method: summary for summary in results.summary}
    assert (found["coral"].baseline, found["svc-2"].baseline) == ("svc", "svc")
    expected = SVC().fit(*PROBLEM.source).score(*PROBLEM.test)
    assert found["svc"].scores["accuracy"] == pytest.approx(expected)


def test_a_skada_pipeline_is_a_method():
    skada = pytest.importorskip("skada")
    from sklearn.linear_model import LogisticRegression

    pipeline = skada.make_da_pipeline(skada.CORALAdapter(), LogisticRegression())
    best, _ = tlkit.compare(
        pipeline, source=(p := blobs(shift=8, seed=1)).source, target=p.test
    ).summary
    assert (best.method, best.baseline) == ("coral-adapter+logistic-regression", "source-only")


def test_sparse_rows_stay_sparse_for_the_methods_that_take_them():
    kept, widened = [], []
    data = {key: (scipy.sparse.csr_array(X * (X > 0)), y) for key, (X, y) in DATA.items()}
    methods = [recording(kept, "kept", sparse=True), recording(widened, "widened"), "source-only"]
    results = tlkit.compare(methods, **data, preprocessing="unit-length", out="out")
    assert {trial.status for trial in results.trials} == {"ok"}
    assert all(map(scipy.sparse.issparse, (kept[0][0].source.X, kept[0][1])))
    np.testing.assert_allclose(kept[0][1].toarray(), widened[0][1])
    assert set(np.linalg.norm(widened[0][1], axis=1).round(9)) <= {0, 1}


def test_without_a_mask_of_its_own_a_method_marks_the_rows_that_it_is_least_sure_of():
    y, rng = np.arange(150) % 3, np.random.default_rng(0)
    source, target = ((8 * np.eye(3)[y] + rng.normal(size=(150, 3)), y) for _ in "st")
    results = compare(["source-only"], source=source, target=target, protocol="open-set", out="out")
    for trial in results.trials:
        assert trial.scores["h-score"] > 0.9
        assert results.predictions(trial)["unfamiliar"].sum() == 50
        assert "least sure third" in trial.message


def test_an_open_set_evaluator_gets_the_mask_of_unfamiliar_rows():
    y = np.arange(90) % 3
    data = {"source": (y[:, None] + 0.0, y + 10), "target": (y[:, None] + 0.1, y + 10)}

    class Knows(tlkit.Solver):
        name = "knows"

        def fit(self, task, rng):
            known = np.unique(task.source.X)
            return types.SimpleNamespace(
                predict=lambda X: abs(X - known).argmin(axis=1),
                unfamiliar=lambda X: abs(X - known).min(axis=1) > 0.5,
            )

    results = compare([Knows, recording([])], **data, protocol="open-set", out="out")
    knows, blind = results.by_method().values()
    assert [trial.scores["h-score"] for trial in knows + blind] == [1, 1, 1, 0, 0, 0]
    for found in map(results.predictions, knows):
        assert np.array_equal(found["truth"], y[found["rows"]] + 10)
        assert np.array_equal(found["truth"] != found["prediction"], found["unfamiliar"])
