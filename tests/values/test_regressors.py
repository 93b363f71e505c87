import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from sklearn import kernel_ridge
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

from tlkit.numerics import KernelRidge, LinearRidge
from tlkit.numerics.regressors import fit_pls, fit_regressor, fit_ridge, is_spectral
from tlkit.parts import Regression

KINDS = ["ridge", "pls", "linear"]


def table(rows=60, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + 3
    return X, X[:, :2] @ [[1, -2], [0.5, 3]] + rng.normal(size=(rows, 2)) * [0.3, 3]


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
def test_ridge_is_scikit_learns_with_a_penalty_for_each_output(shape):
    X, Y = table(*shape)
    penalties = np.logspace(-10, 2, 37) * X.var(axis=0).sum() * len(X)
    theirs = RidgeCV(penalties, alpha_per_target=True).fit(X, Y)
    ours = fit_ridge(X, Y)
    np.testing.assert_allclose(ours.function(X), theirs.predict(X), atol=0.02)
    np.testing.assert_allclose(np.mean(ours.errors**2, axis=0), -theirs.best_score_, rtol=2e-3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(30, 4), (20, 50)])
def test_left_out_errors_are_those_of_refitting_without_each_row(shape, intercept):
    (X, Y), weights = table(*shape), 1.0 + np.arange(shape[0]) % 4
    ridge = LinearRidge.of(X, weights, intercept=intercept)
    given = {"cv": LeaveOneOut(), "params": {"sample_weight": weights}}
    expected = Y - cross_val_predict(Ridge(2.0, fit_intercept=intercept), X, Y, **given)
    np.testing.assert_allclose(ridge.left_out(Y, np.array([2 / weights.sum()]))[:, 0], expected)


def test_a_kernels_left_out_errors_are_those_of_refitting_without_each_row():
    X, Y = table(20)
    ridge = KernelRidge.of(np.linalg.cholesky(rbf_kernel(X) + 0.3 * np.eye(20)))
    theirs = kernel_ridge.KernelRidge(0.3, kernel="rbf")
    expected = Y - cross_val_predict(theirs, X, Y, cv=LeaveOneOut())
    np.testing.assert_allclose(ridge.left_out(Y), expected)
    np.testing.assert_allclose(ridge.weights(Y), theirs.fit(X, Y).dual_coef_)


def test_ridge_holds_groups_out_together():
    X, Y = table()
    groups = np.arange(60) // 15
    penalties = np.logspace(-10, 2, 37) * X.var(axis=0).sum() * 45
    folds = list(LeaveOneGroupOut().split(X, groups=groups))
    least = min(
        np.mean((cross_val_predict(Ridge(penalty), X, Y[:, 0], cv=folds) - Y[:, 0]) ** 2)
        for penalty in penalties[15:30]
    )
    errors = fit_ridge(X, Y, groups=groups).errors[:, 0]
    assert np.mean(errors**2) == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("as_given", [np.asarray, csr_array])
def test_pls_and_its_held_out_errors_are_scikit_learns(as_given):
    X, Y = table(30, 50)
    groups, theirs = np.arange(30) % 5, PLSRegression(4, scale=False)
    ours = fit_pls(as_given(X), Y, groups=groups, components=4)
    np.testing.assert_allclose(ours.function(X)[:, 1], theirs.fit(X, Y[:, 1]).predict(X))
    held_out = cross_val_predict(theirs, X, Y[:, 1], groups=groups, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(ours.errors[:, 1], Y[:, 1] - held_out)


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_weight_is_a_repeated_row(kind):
    X, Y = table()
    groups, weights = np.arange(60) % 4, 1 + np.arange(60) % 3
    rows = np.repeat(np.arange(60), weights)
    weighted = fit_regressor(kind, X, Y, weights.astype(float), groups)
    repeated = fit_regressor(kind, X[rows], Y[rows], None, groups[rows])
    np.testing.assert_allclose(weighted.function(X), repeated.function(X))


@pytest.mark.parametrize("kind", KINDS)
def test_units_and_order_change_nothing(kind):
    X, Y = table()
    units, order = np.logspace(-6, 6, 8), np.random.default_rng(0).permutation(60)
    other = fit_regressor(kind, X[order] * units, Y[order] * 1e9).function(X * units)
    np.testing.assert_allclose(other / 1e9, fit_regressor(kind, X, Y).function(X), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [1, 2, 3, 20])
def test_degenerate_tables_give_finite_models(kind, rows):
    X, Y = table(rows)
    for features, values in (X, Y), (np.ones_like(X), Y), (X, np.ones_like(Y)):
        fit = fit_regressor(kind, features, values)
        assert np.isfinite(fit.errors).all()
        np.testing.assert_allclose(fit.function(features).mean(axis=0), values.mean(axis=0))


def test_spectra_are_told_from_tables():
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(50, 160)).cumsum(axis=1)[:, 100:]
    assert is_spectral(curves)
    assert not is_spectral(rng.normal(size=(50, 60)))
    assert not is_spectral(curves * 10 ** rng.uniform(-3, 3, 60))


def test_intervals_cover_their_level():
    (X, Y), (new, truth) = table(400), table(4000, seed=1)
    low, high = Regression.fit("linear", X, Y).predict_interval(new, 0.8)
    np.testing.assert_allclose(np.mean((low < truth) & (truth < high), axis=0), 0.8, atol=0.04)


def test_a_shift_of_one_standard_deviation_triples_the_intervals():
    X, Y = table(4000)
    model = Regression.fit("ridge", X, Y)
    shifted = model.widened_for_shift(X, X + X.std(axis=0))
    np.testing.assert_allclose(shifted.spread, 3 * model.spread, rtol=1e-3)


def test_rare_columns_of_one_domain_are_no_shift():
    X = random_array((600, 5000), density=0.002, rng=0, format="csr")
    model = Regression(np.sum, np.ones(1), 10.0)
    assert model.widened_for_shift(X[:500], X[500:]).spread == 1
