import attrs
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import tlkit
from tlkit.testing import blobs


def test_source_only_is_logistic_regression_on_standardised_features():
    for classes in 2, 3:
        problem = blobs(classes=classes)
        clip = FunctionTransformer(lambda Z: Z.clip(-3, 3))
        reference = make_pipeline(StandardScaler(), clip, LogisticRegression(C=0.5))
        expected = reference.fit(*problem.source).predict_proba(problem.target)
        found = problem.fit("source-only", penalty=2).predict_proba(problem.target)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_1nn_uses_the_data_as_given():
    problem = blobs().map_rows(lambda X: X * [100, 1, 1, 1, 1, 0.01])
    expected = KNeighborsClassifier(1).fit(*problem.source).predict(problem.target)
    found = problem.fit("source-only", classifier="1nn").predict(problem.target)
    assert np.array_equal(found, expected)


def test_lda_approaches_the_bayes_rule_when_features_are_correlated():
    mixing = np.eye(6) + 2
    problem = blobs(rows=3000, shift=0).map_rows(lambda X: X @ mixing)
    assert problem.accuracy(problem.fit("source-only", classifier="lda")) > 0.98


def test_a_feature_that_barely_varies_in_the_source_cannot_take_over():
    problem = blobs(shift=0).map_rows(lambda X: np.column_stack([X, np.full(len(X), 50.0)]))
    X, y = problem.source
    X[:, -1] = np.arange(len(X)) == 0
    assert problem.accuracy(attrs.evolve(problem, source=(X, y)).fit("source-only")) > 0.95


def test_pooled_weighs_the_domains_equally():
    """Two shots that contradict 1,000 source rows cancel them exactly."""
    X, y = np.tile([[-1.0], [1.0]], (500, 1)), np.tile([0, 1], 500)
    model = tlkit.fit("pooled", (X, y), shots=(X[:2], [1, 0]))
    np.testing.assert_allclose(model.predict_proba(X[:2]), 0.5, atol=1e-6)


def test_target_only_keeps_a_column_for_a_class_without_shots():
    problem = blobs(shift=5)
    X, y = problem.shots
    model = tlkit.fit("target-only", problem.source, shots=(X[y != 1], y[y != 1]))
    assert (model.predict_proba(X)[:, 1] == 0).all()
    assert np.array_equal(model.predict(X[y != 1]), y[y != 1])


def test_whole_weights_count_as_repeated_rows():
    (X, y), counts = blobs().source, np.arange(150) % 3 + 1
    weighted = tlkit.fit("source-only", tlkit.Domain(X, y, weights=counts))
    repeated = tlkit.fit("source-only", (X.repeat(counts, axis=0), y.repeat(counts)))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-4)


def test_source_only_does_not_depend_on_the_units_of_a_wide_table():
    problem, units = blobs(width=200), np.logspace(-4, 4, 200)
    expected = problem.fit("source-only").predict_proba(problem.target)
    found = problem.map_rows(lambda X: X * units).fit("source-only")
    np.testing.assert_allclose(found.predict_proba(problem.target * units), expected, atol=1e-6)


@pytest.mark.parametrize("suite", ["usps-mnist", "digits"])
def test_source_only_is_near_the_better_of_scikit_learns_logistic_regressions(
    suite, benchmark_data
):
    if suite != "digits":
        benchmark_data(suite)
    plain = LogisticRegression(max_iter=1000)
    results = tlkit.compare(
        ["source-only", plain, make_pipeline(StandardScaler(), plain)], dataset=suite, jobs=0
    )
    scores = {summary.method: summary.scores["accuracy"] for summary in results.summary}
    assert len(scores) == 3
    assert scores["source-only"] > max(scores.values()) - 0.03


def overlapping(shares, rows, seed):
    """Two unit Gaussians, two apart."""
    rng = np.random.default_rng(seed)
    y = rng.choice(2, rows, p=shares)
    return rng.normal(size=(rows, 1)) + 2 * y[:, None], y


def test_prior_em_reaches_the_bayes_rule_even_from_a_badly_calibrated_classifier():
    source, (X, _) = overlapping([0.5, 0.5], 3000, 0), overlapping([0.9, 0.1], 3000, 1)
    model = tlkit.fit("prior-em", source, X, classifier=LogisticRegression(C=1e-3))
    bayes = 1 / (1 + 9 * np.exp(2 - 2 * X[:, 0]))
    assert np.abs(model.predict_proba(X)[:, 1] - bayes).mean() < 0.02


def test_prior_em_holds_to_given_shares():
    source, (X, _) = overlapping([0.5, 0.5], 300, 0), overlapping([0.5, 0.5], 300, 1)
    task = attrs.evolve(tlkit.make_task(source, X), shares=[0.2, 0.8])
    solver = tlkit.Registry.discover().resolve("prior-em").configured({"classifier": "lda"})
    found = solver.fit(task, np.random.default_rng(0)).predict_proba(X)
    np.testing.assert_allclose(found.mean(axis=0), [0.2, 0.8], atol=1e-3)


def test_standardise_undoes_an_offset_and_a_gain():
    problem = blobs(shift=0)
    X, y = problem.test
    moved = 3 * X + 20
    assert np.mean(tlkit.fit("reference", problem.source).predict(moved) == y) < 0.7
    assert np.mean(tlkit.fit("standardise", problem.source, moved).predict(moved) == y) > 0.95
