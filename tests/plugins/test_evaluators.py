import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import tlkit
from tlkit_evaluators import (
    R2,
    Accuracy,
    BalancedAccuracy,
    Bias,
    Brier,
    HScore,
    MacroF1,
    Mae,
    Rmse,
    RocAuc,
)


@given(st.integers(2, 5), st.integers(0, 999))
def test_scores_match_scikit_learn(n_classes, seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(n_classes), rng.integers(n_classes, size=30)]
    votes = rng.integers(1, 4, size=(len(truth), n_classes))  # Many ties.
    shares = votes / votes.sum(axis=1, keepdims=True)
    codes, given_to_sklearn = shares.argmax(axis=1), shares[:, 1] if n_classes == 2 else shares
    pairs = [
        (Accuracy().score(truth, codes), metrics.accuracy_score(truth, codes)),
        (BalancedAccuracy().score(truth, codes), metrics.balanced_accuracy_score(truth, codes)),
        (MacroF1().score(truth, codes), metrics.f1_score(truth, codes, average="macro")),
        (
            RocAuc().score(truth, shares),
            metrics.roc_auc_score(truth, given_to_sklearn, multi_class="ovr"),
        ),
        (Brier().score(truth, shares), metrics.brier_score_loss(truth, given_to_sklearn)),
    ]
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs)


def test_classes_without_scored_rows():
    truth, shares = np.array([0, 0, 2]), np.array([[0.6, 0.3, 0.1], [0.3, 0.6, 0.1], [0, 0, 1]])
    assert BalancedAccuracy().score(truth, shares.argmax(axis=1)) == 0.75
    assert RocAuc().score(truth, shares) == 1
    assert np.isnan(RocAuc().score(truth[:2], shares[:2]))


def test_a_row_of_an_unseen_class_leaves_the_other_rows_brier_scores_alone():
    shares = np.array([[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]])
    found = Brier().row_scores(np.array([0, 1, 2]), shares)
    np.testing.assert_allclose(found, [0.04, 0.16, 0.75])


@given(st.integers(1, 3), st.integers(0, 999))
def test_scores_of_values_match_scikit_learn(outputs, seed):
    truth, prediction = np.random.default_rng(seed).normal(size=(2, 20, outputs))
    for ours, theirs in (
        (Rmse(), metrics.root_mean_squared_error),
        (Mae(), metrics.mean_absolute_error),
        (R2(), metrics.r2_score),
    ):
        assert ours.score(truth, prediction) == pytest.approx(theirs(truth, prediction))
    assert Bias().score(truth, truth - 2) == pytest.approx(2)
    assert np.isnan(R2().score(np.full_like(truth, 0.1), prediction))


def test_the_h_score_needs_both_the_known_and_the_unknown_rows_right():
    truth = np.ma.masked_greater([0, 0, 1, 1, 2, 3], 1)
    labels = np.array([0, 0, 1, 1, 0, 0])

    def score(marked):
        return HScore().score(truth, np.ma.array(labels, mask=marked))

    assert [score(False), score(True), score(truth.mask)] == [0, 0, 1]
    assert score([1, 0, 0, 0, 1, 0]) == pytest.approx(2 * 0.75 * 0.5 / 1.25)
    assert np.isnan(HScore().score(truth[:4], np.ma.array(labels[:4])))


@pytest.mark.parametrize(("named", "positive"), [(None, 7), (3, 3), ("7", 7)])
def test_sensitivity_and_specificity_are_about_the_source_s_rarer_class(named, positive):

    rng = np.random.default_rng(0)
    ys, yt = (np.where(rng.random(200) < share, 7, 3) for share in (0.2, 0.7))
    source, (Xt, _) = (((y + 3 * rng.normal(size=200))[:, None], y) for y in (ys, yt))
    evaluators = [{"name": name, "positive": named} for name in ("sensitivity", "specificity")]
    results = tlkit.compare("source-only", source=source, target=(Xt, yt), evaluators=evaluators)
    answers = results.model(results.trials[0]).predict(Xt)
    expected = [
        metrics.recall_score(yt, answers, pos_label=label) for label in (positive, 10 - positive)
    ]
    assert list(results.trials[0].scores.values()) == pytest.approx(expected)
    low, high = results.summary[0].interval
    assert low < expected[0] < high
    with pytest.raises(tlkit.InputError, match="labels are"):
        tlkit.compare(source=source, target=(Xt, yt), evaluators=evaluators[0] | {"positive": "x"})
