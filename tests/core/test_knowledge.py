"""Known shares, classes that only the shots have, and what is no evidence: weights and repeats."""

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tlkit
from support import shell
from tlkit.sklearn import TransferClassifier

X = np.random.default_rng(0).normal(size=(100, 3))
y = np.repeat(["ill", "other", "well"], [10, 30, 60])
WEIGHTED = tlkit.Needs(weights=True, shots="optional", sparse=True)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("source", [0.1, 0.3, 0.6]),
        ("equal", [1 / 3] * 3),
        ({"well": 0.33, "ill": 0.33, "other": 0.33}, [1 / 3] * 3),
        ({"ill": 0.4}, [0.4, 0.2, 0.4]),
        ("Well=75%, ill=0.25", [0.25, 0, 0.75]),
        (pd.Series(y).value_counts(normalize=True), [0.1, 0.3, 0.6]),
    ],
)
def test_shares_reach_the_task_by_code(given, expected):
    assert tlkit.make_task((X, y), X, shares=given).shares == pytest.approx(expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"il": 0.5}, "Did you mean 'ill'"),
        ({"ill": 10}, "from 0 to 1"),
        ({"ill": np.nan}, "from 0 to 1"),
        ("ill=0,1", "expected"),
        ("ill=0.6,well=0.6", "sum to 1, not to 1.2"),
        ("ill=0.2,well=0.2,other=0.2", "sum to 1"),
        ("ill=0.2,ill=0.3", "twice"),
        ([0.1, 0.3, 0.6], "a share by label"),
        ("balanced", '"equal"'),
    ],
)
def test_wrong_shares_are_refused(given, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.make_task((X, y), X, shares=given)


def test_shares_are_never_silently_ignored():
    with pytest.raises(tlkit.InputError, match=r"does not use the target's class shares.*coral"):
        tlkit.fit("source-only", (X, y), X, shares="equal")
    with pytest.raises(tlkit.InputError, match="for classes"):
        tlkit.make_task((X, X[:, 0]), X, shares="equal")


def test_shares_pass_through_the_shell_and_the_wrapper(tmp_path):
    codes = (y == "well").astype(int)
    pd.DataFrame(X, columns=list("abc")).assign(label=codes).to_csv(tmp_path / "s.csv", index=False)
    files = "--source", tmp_path / "s.csv", "--target", tmp_path / "s.csv"
    shell("fit", "prior-em", *files, "--shares", "1=0.1,0=0.9", "--out", tmp_path / "m")
    wrapper = TransferClassifier("prior-em", shares={1: 0.1}).fit(X, codes, X + 1e-9)
    for model in tlkit.load(tmp_path / "m"), wrapper:
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.03)


def test_a_class_that_only_the_shots_have_is_learnt_or_refused():
    shots = np.r_[X[:5], X[5:10] + 9], ["well"] * 5 + ["new"] * 5
    assert tlkit.make_task((X, y), X, shots).new_classes.tolist() == [1]
    for method in "pooled", "target-only":
        assert set(tlkit.fit(method, (X, y), shots=shots).predict(X + 9)) == {"new"}
    with pytest.raises(tlkit.InputError, match=r"cannot learn 'new'.*pooled"):
        tlkit.fit("tradaboost", (X, y), shots=shots)


@pytest.mark.parametrize("labels", [["Ill", "Ill"], ["wel", "ill"], ["yes", "no"], [0, 0]])
def test_a_slip_in_the_shots_is_no_new_class(labels):
    with pytest.raises(tlkit.InputError, match="the source has no label"):
        tlkit.make_task((X, y), X, (X[:2], labels))


@pytest.mark.parametrize("needs", [WEIGHTED, tlkit.Needs(shots="optional")])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_equal_weights_and_rows_given_twice_change_nothing(needs, form):
    twice = form(np.r_[X, X]), np.r_[y, y]
    for source, weights in (twice, None), ((form(X), y), np.full(100, 2.5)):
        task = needs.visible(tlkit.make_task(source, X, twice, weights=weights))
        for rows in task.source, task.shots:
            assert (rows.weights, rows.groups) == (None, None)
            assert np.array_equal(tlkit.dense(rows.X), X)


def test_repeats_are_weights_and_copies_share_a_group():
    counts = 1 + np.arange(100) % 3
    repeated = tlkit.make_task((X.repeat(counts, axis=0), y.repeat(counts)), X)
    for task in repeated, tlkit.make_task((X, y), X, weights=50 * counts):
        assert WEIGHTED.visible(task).source.weights == pytest.approx(counts / counts.mean())
        rows = attrs.evolve(WEIGHTED, weights=False).visible(task).source
        assert np.unique_counts(rows.groups).counts.tolist() == counts.tolist()


def test_rows_that_are_equal_by_chance_all_count():
    answers = np.random.default_rng(0).integers(0, 3, (2000, 4))
    assert len(WEIGHTED.visible(tlkit.make_task((answers[:, 1:], answers[:, 0]))).source) == 2000
