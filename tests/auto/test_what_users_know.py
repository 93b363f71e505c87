"""Known shares, shots that were picked, new classes, prototypes and trained models."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import tlkit
from recovery import recovered
from tlkit.testing import blobs


def patients(seed, share, offset=0.0, rows=600, gap=1.0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(int)
    return rng.normal(size=(rows, 8)) + np.outer(y, [gap] * 3 + [0] * 5) + offset, y


def right(model, X, y):
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize("method", ["auto", "rtl"])
def test_known_shares_tell_an_offset_from_a_prevalence(method):
    source, (X, y) = patients(0, 0.5), patients(1, 0.1, offset=0.8)
    model = tlkit.fit(method, source, X, shares={0: 0.88, 1: 0.12})
    plain = tlkit.fit("source-only", source)
    assert right(plain, X, y) < 0.6
    assert right(model, X, y) > 0.88
    # Shares are approximate, so the mean probability goes most of the way to them, not all.
    before, after = (m.predict_proba(X)[:, 1].mean() for m in (plain, model))
    assert abs(after - 0.12) < abs(before - 0.12) / 5


def test_without_shares_or_shots_the_explanation_asks_for_them():
    explanation = tlkit.fit("auto", patients(0, 0.5), patients(1, 0.1, offset=0.8)[0]).explanation
    assert "Give `shares`" in explanation


def test_shares_that_the_rows_contradict_are_remarked_on():
    source, (X, _) = patients(0, 0.5, gap=3), patients(1, 0.9, gap=3)
    with pytest.warns(UserWarning, match="contradict the given shares"):
        tlkit.fit("auto", source, X, shares={0: 0.9, 1: 0.1})
    tlkit.fit("auto", source, X, shares={0: 0.15, 1: 0.85})


PICKS = {
    "confirmed cases": lambda X, y: np.flatnonzero(y)[:10],
    "ten of each": lambda X, y: np.r_[np.flatnonzero(y)[:10], np.flatnonzero(1 - y)[:10]],
    "mostly cases": lambda X, y: np.r_[np.flatnonzero(y)[:14], np.flatnonzero(1 - y)[:5]],
    "reviewed alarms": lambda X, y: np.argsort(-X[:, :3].sum(axis=1))[:20],
}


@pytest.mark.parametrize("with_target", [True, False])
@pytest.mark.parametrize("pick", PICKS)
def test_picked_shots_do_not_move_the_prevalence(pick, with_target):
    offset = np.r_[0, 0, 0, 1.5, 1.5, 0, 0, 0]
    source, (X, y) = patients(0, 0.08), patients(1, 0.08, offset)
    at = PICKS[pick](X, y)
    model = tlkit.fit("auto", source, X if with_target else None, (X[at], y[at]))
    assert model.predict_proba(X)[:, 1].mean() < 0.16
    assert right(model, X, y) > right(tlkit.fit("auto", source, X), X, y) - 0.03


def test_random_shots_inform_the_shares():
    source, targets = patients(0, 0.5, gap=0.6), [patients(n, 0.1, 0.5, gap=0.6) for n in (1, 2, 3)]
    found = [right(tlkit.fit("auto", source, X[20:], (X[:20], y[:20])), X, y) for X, y in targets]
    assert np.median(found) > 0.85
    assert right(tlkit.fit("auto", source, targets[0][0]), *targets[0]) < 0.7


def test_a_class_that_only_the_shots_have_is_learnt():
    problem = blobs(shift=0, classes=4)
    X, y = problem.source
    model = tlkit.fit("auto", (X[y != 1], y[y != 1]), problem.target, problem.shots)
    assert problem.accuracy(model) > 0.95


def test_one_prototype_for_each_class_is_a_source():
    rng = np.random.default_rng(1)
    prototypes, y = rng.normal(size=(5, 150)), rng.integers(0, 5, 500)
    prototypes /= np.linalg.norm(prototypes, axis=1, keepdims=True)
    X = 0.2 * prototypes[y] + rng.normal(size=(500, 150)) / 12
    nearest = np.mean((X @ prototypes.T).argmax(axis=1) == y)
    assert right(tlkit.fit("auto", (prototypes, np.arange(5)), X), X, y) > nearest - 0.02


def test_a_column_that_is_constant_in_the_source_changes_nothing():
    (A, b), (X, _) = patients(0, 0.5), patients(1, 0.1)
    years = np.random.default_rng(0).integers(2016, 2019, len(X))
    model = tlkit.fit("auto", (np.c_[A, np.full(len(A), 2015)], b), np.c_[X, years])
    assert np.mean(model.predict(np.c_[X, years]) == tlkit.fit("auto", (A, b), X).predict(X)) > 0.97


def test_the_users_classifier_keeps_its_rare_class():
    source, (X, _) = patients(0, 0.1), patients(1, 0.1, offset=1.5)
    own = GradientBoostingClassifier(n_estimators=30, random_state=0)
    assert tlkit.fit("auto", source, X, classifier=own).predict_proba(X)[:, 1].mean() > 0.07


def test_a_trained_model_is_adapted_without_its_rows():
    problem = blobs(shift=8, seed=1)
    own = LogisticRegression().fit(*problem.source)
    assert own.score(*problem.test) < 0.8
    assert (
        problem.accuracy(tlkit.fit("auto", tlkit.adopt(own, problem.source), problem.target)) > 0.95
    )
    assert problem.accuracy(tlkit.fit("auto", own, problem.target, problem.shots)) > 0.95


@pytest.mark.parametrize(("method", "count"), [("auto", 2), ("auto", 3), ("rtl", 2)])
def test_no_row_can_be_read_from_the_model(method, count):
    problem = blobs(width=12, shift=8, seed=1, per_class=8)
    given = problem.source, problem.target, problem.shots
    model = tlkit.fit(method, *given[:count])
    for rows in problem.source[0], problem.target, problem.shots[0]:
        assert recovered(model, rows) == 0


@pytest.mark.parametrize("seed", range(3))
def test_suggested_shots_overrule_a_model_that_they_refute(seed):
    """The target's classes have changed places, and five shots of each are what `suggest` finds."""
    source, (X, y) = patients(seed, 0.15, gap=3), patients(seed + 5, 0.5, gap=-3, rows=300)
    at = tlkit.suggest(source, X, 10)
    model = tlkit.fit("auto", source, np.delete(X, at, axis=0), (X[at], y[at]))
    assert "fair sample" in model.explanation
    assert right(model, X, y) > 0.9
