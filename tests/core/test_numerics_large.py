"""The fast paths in the shared numerics, at sizes where they are taken."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

from tlkit import numerics
from tlkit.testing import blobs


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-8), (np.float32, 1e-3)])
def test_logistic_regression_is_scikit_learns(classes, dtype, atol):
    Z, y = blobs(width=40, classes=classes, rows=400).source
    weights = np.random.default_rng(0).uniform(0.1, 2, len(y))
    expected = LogisticRegression(C=1 / 3).fit(Z, y, weights).predict_proba(Z)
    scores = numerics.fit_logistic(Z.astype(dtype), y, weights, penalty=3)(Z)
    np.testing.assert_allclose(numerics.normalise_logs(scores)[0], expected, atol=atol)


def test_logistic_regression_of_many_classes_is_scikit_learns():
    rng, y = np.random.default_rng(0), np.arange(3000) % 60
    Z = (rng.normal(size=(60, 8))[y] + rng.normal(size=(3000, 8))) @ rng.normal(size=(8, 8)) / 4
    expected = LogisticRegression(C=1 / 3, solver="newton-cg", tol=1e-7).fit(Z, y).predict_proba(Z)
    scores = numerics.fit_logistic(Z, y, np.ones(len(y)), penalty=3)(Z)
    np.testing.assert_allclose(numerics.normalise_logs(scores)[0], expected, atol=0.01)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("units", [1, 1e-60, 1e60, np.logspace(-6, 6, 8)])
def test_the_nearest_points_are_exact_in_any_unit(units, count):
    rng = np.random.default_rng(0)
    points = np.repeat(rng.normal(size=(150, 8)), 2, axis=0) + 1e-7 * rng.normal(size=(300, 8))
    rows, points = rng.normal(size=(400, 8)) * units, points * units
    expected = cdist(rows, points).argsort(axis=1)[:, :count]
    assert np.array_equal(np.sort(numerics.nearest(rows, points, count)), np.sort(expected))


def test_threads_find_the_same_nearest_points():
    rows, points = np.random.default_rng(0).normal(size=(2, 3000, 4))
    with threadpool_limits(2, user_api="blas"):
        found = numerics.nearest(rows, points)[:, 0]
    assert np.array_equal(found, cdist(rows, points).argmin(axis=1))


def test_leading_axes_capture_nearly_all_that_exact_ones_do_on_a_flat_spectrum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 300)) * np.arange(1, 301) ** -0.2 + 100
    axes, centred = numerics.leading_axes(X, 10, rng), X - X.mean(axis=0)
    np.testing.assert_allclose(axes.T @ axes, np.eye(10), atol=1e-5)
    best = np.sum(np.linalg.svd(centred, compute_uv=False)[:10] ** 2)
    assert np.sum((centred @ axes) ** 2) > 0.98 * best


def test_moments_are_accurate_far_from_the_origin_and_beside_a_weightless_outlier():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(30_000, 3)) + 1e9, rng.random(30_000)
    X[0], weights[0] = -1e12, 0
    mean, spread = numerics.Scaler.moments(X, weights)
    np.testing.assert_allclose(mean - 1e9, np.average(X - 1e9, axis=0, weights=weights), atol=1e-6)
    np.testing.assert_allclose(spread**2, np.diag(np.cov(X.T - 1e9, aweights=weights, ddof=0)))


@pytest.mark.parametrize("wild", [-999.0, 1e40])
def test_robust_moments_ignore_wild_values_and_keep_long_tails(wild):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=400), rng.lognormal(size=400), np.arange(400) == 7])
    np.testing.assert_allclose(numerics.robust_moments(X), (X.mean(axis=0), X.std(axis=0)))
    X[:4, 0] = wild
    assert np.array(numerics.robust_moments(X))[:, 0] == pytest.approx([0, 1], abs=0.1)


def test_overlapping_fits_leave_blas_as_they_found_it():
    def threads():
        return {
            library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
        }

    first, second = numerics.single_threaded(), numerics.single_threaded()
    with threadpool_limits(2, user_api="blas"):
        before = threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before
