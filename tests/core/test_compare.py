"""The rules of a fair comparison."""

import gc
import types
import warnings

import attrs
import numpy as np
import pytest

import tlkit
from support import Centroids, MeanShift, recording
from tlkit.testing import blobs

PROBLEM = blobs(shift=2)
DATA = {"source": PROBLEM.source, "target": PROBLEM.test}


def arrays_within(root):
    stack = [root]
    while stack:
        item = stack.pop()
        if isinstance(item, np.ndarray):
            yield item
        elif not isinstance(item, type):
            stack.extend(gc.get_referents(item))


@pytest.mark.parametrize("protocol", ["transductive", "inductive", "few-shot"])
def test_a_task_holds_no_trace_of_target_labels(protocol):
    X, y = PROBLEM.test
    table = np.column_stack([X, y])[np.argsort(y)]  # Sorted, and sharing memory with the labels.
    target = tlkit.Domain(table[:, :-1], table[:, -1], groups=np.arange(len(y)) // 10)
    seen = []
    tlkit.compare([recording(seen)], source=PROBLEM.source, target=target, protocol=protocol)
    task, rows = seen[0]
    arrays = list(arrays_within(task))
    allowed = task.source.X, task.source.y, task.target.X, task.response.labels
    assert set(map(id, arrays)) == set(map(id, allowed))
    assert all(a.base is None and not a.flags.writeable for a in [*arrays, rows])
    label_of = {row[0]: row[-1] for row in table}
    for visible in task.target.X, rows:
        assert (np.diff([label_of[value] for value in visible[:, 0]]) < 0).any()


def test_methods_share_splits_and_only_some_get_shots():
    plain, supervised = [], []
    results = tlkit.compare(
        [recording(plain, "a"), recording(supervised, "b", shots="required")], **DATA
    )
    assert results.protocol == "few-shot"
    assert len(plain) == 3
    for (task_a, rows_a), (task_b, rows_b) in zip(plain, supervised, strict=True):
        assert np.array_equal(rows_a, rows_b)
        assert np.array_equal(task_a.target.X, task_b.target.X)
        assert task_a.shots is None
        assert len(task_b.shots) == 24
    used = {s.method: s.used_target_labels for s in results.summary}
    assert used == {"a": False, "b": True, "source-only": False, "target-only": True}


def test_scores_depend_on_the_seed_but_not_on_the_company():
    def scores(methods, **options):
        settings = {"em-lgmm.components": 3}
        results = tlkit.compare(methods, **DATA, settings=settings, **options)
        return [trial.scores for trial in results.trials if trial.method == "em-lgmm"]

    alone = scores(["em-lgmm"])
    assert scores(["rtl", "em-lvq", "em-lgmm"]) == alone
    assert scores(["em-lgmm"], repeats=2) == alone[:2]
    assert scores(["em-lgmm"], seed=1) != alone


def test_preprocessing_is_fitted_on_visible_rows_only():
    class Centre:
        description = "centred"

        def fit(self, X):
            return lambda rows: rows - X.mean(axis=0)

    @attrs.frozen(kw_only=True)
    class Pair(tlkit.Dataset):
        name = "pair"

        def load(self):
            domains = {name: tlkit.Domain(*rows) for name, rows in DATA.items()}
            return tlkit.Suite(domains, preprocessing=[Centre()])

    seen = []
    results = tlkit.compare([recording(seen)], dataset=Pair, protocol="inductive")
    assert "Preprocessing: centred" in str(results)
    for task, rows in seen:
        assert np.abs(task.target.X.mean(axis=0)).max() < 1e-12
        assert 1e-3 < np.abs(rows.mean(axis=0)).max() < 1.5


@pytest.mark.parametrize(
    ("fit", "status", "message"),
    [
        (lambda: 1 / 0, "error", "ZeroDivisionError"),
        (lambda: types.SimpleNamespace(predict=lambda X: [7] * len(X)), "error", "label codes"),
        (lambda: types.SimpleNamespace(predict=lambda X: [0]), "error", "shape"),
        (lambda: warnings.warn("hm", stacklevel=1) or Centroids(np.eye(3, 6)), "ok", "hm"),
    ],
)
def test_trouble_costs_only_its_own_trial(fit, status, message):
    odd = type("Odd", (tlkit.Solver,), {"name": "odd", "fit": lambda *_: fit()})
    first, second = tlkit.compare([odd, MeanShift], **DATA, baselines=False).trials
    assert (first.status, second.status) == (status, "ok")
    assert message in first.message


def test_a_method_that_missed_trials_ranks_last():
    calls = []

    @attrs.frozen(kw_only=True)
    class Flaky(MeanShift):
        name = "flaky"

        def fit(self, task, rng):
            calls.append(1)
            if len(calls) == 1:
                raise tlkit.UnsuitableTask("not this one")
            return MeanShift().fit(task, rng)

    results = tlkit.compare([Flaky, recording([])], **DATA, protocol="inductive", baselines=False)
    complete, flaky = results.summary
    assert (flaky.method, flaky.ok, flaky.trials) == ("flaky", 2, 3)
    assert flaky.scores["accuracy"] > complete.scores["accuracy"]
    assert "only 2 of 3 trials" in str(results)


def test_a_class_that_only_the_target_has_counts_as_errors():
    X, y = blobs(shift=0).test
    target = X, np.where(np.arange(len(y)) < 150, 99, y)
    results = tlkit.compare("source-only", source=PROBLEM.source, target=target)
    assert results.summary[0].scores["accuracy"] == pytest.approx(0.5, abs=0.02)
    assert results.conditions[0].commonest_class["accuracy"] == 0.5
    assert results.summary[0].scores["brier"] > 0.8


def test_labels_that_never_meet_are_refused():
    with pytest.raises(tlkit.InputError, match="No label of target"):
        tlkit.compare("rtl", source=PROBLEM.source, target=(PROBLEM.test[0], PROBLEM.test[1] + 5))
