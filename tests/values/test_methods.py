import numpy as np
import pandas as pd
import pytest
import scipy
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tlkit
from tlkit_values.correction import Draws, weigh_draws
from tlkit_values.di_pls import invariant_coefficients
from tlkit_values.with_shots import WeightedMedians

CORRECTING = ["slope-bias", "gp-correction", "auto-values"]


def table(rows, seed=0, slopes=(2, -1, 0, 0), offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, X @ slopes + offset + rng.normal(0, 0.1, rows)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_slope_and_bias_are_least_squares_on_the_models_values():
    old, (X, y) = LinearRegression().fit(*table(100)), table(12, 1, (3, -1, 0, 0), 5)
    model, values = tlkit.fit("slope-bias", old, shots=(X, y)), old.predict(X)[:, None]
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(values, y).predict(values))
    held_out = y - cross_val_predict(LinearRegression(), values, y, cv=LeaveOneOut())
    low, high = model.predict_interval(X, 0.9)
    margin = np.sqrt(np.mean(held_out**2)) * scipy.stats.t(12).ppf(0.95)
    np.testing.assert_allclose(high - low, 2 * margin)


@pytest.mark.parametrize("settings", [{"count": 2}, {"count": 9, "slope": False}])
def test_only_the_bias_is_corrected_when_the_slope_is_not(settings):
    settings = dict(settings)
    old, (X, y) = LinearRegression().fit(*table(100)), table(settings.pop("count"), 1, offset=5)
    moves = tlkit.fit("slope-bias", old, shots=(X, y), **settings).predict(X) - old.predict(X)
    np.testing.assert_allclose(moves, np.mean(y - old.predict(X)))


def test_the_draws_are_gaussian_processes_weighed_by_their_evidence():
    (X, y), sizes, noises = table(9), np.array([[0.5], [4.0]]), np.array([[0.1], [0.3]])

    def reference(rows):
        processes = [
            GaussianProcessRegressor(size * RBF(2), alpha=noise, optimizer=None).fit(
                X[rows], y[rows]
            )
            for size, noise in zip(sizes.flat, noises.flat, strict=True)
        ]
        weights = scipy.special.softmax([p.log_marginal_likelihood() for p in processes])
        return weights, weights @ [p.predict(X) for p in processes]

    K, draws = RBF(2)(X), Draws(np.zeros((2, 1)), sizes, noises)
    weights, duals, errors, _ = weigh_draws(draws, K[None], y, np.zeros((9, 1)))
    np.testing.assert_allclose(weights, reference(slice(None))[0], rtol=1e-5)
    np.testing.assert_allclose(
        K @ (weights @ (sizes * duals)), reference(slice(None))[1], atol=1e-6
    )
    assert errors[0] == pytest.approx(y[0] - reference(slice(1, None))[1][0])


@pytest.mark.parametrize("method", CORRECTING)
def test_a_saved_model_is_corrected_without_its_rows(method, tmp_path):
    tlkit.fit("source-only", table(100)).save(tmp_path / "old.tlkit")
    shots, (X, y) = (table(n, n, (3, -1.5, 0, 0), 4) for n in (10, 200))
    tlkit.fit(method, tlkit.load(tmp_path / "old.tlkit"), shots=shots).save(tmp_path / "new.tlkit")
    assert error(tlkit.load(tmp_path / "new.tlkit"), X, y) < 0.2


def test_a_pipeline_that_picks_columns_by_name_is_adopted_and_saved(tmp_path):
    (Xs, ys), (X, y) = table(100), table(60, 1, offset=3)
    Xs, X = (pd.DataFrame(rows, columns=list("abcd")) for rows in (Xs, X))
    old = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), Ridge())
    model = tlkit.fit("gp-correction", old.fit(Xs, ys), shots=(X[list("dcba")][:8], y[:8]))
    old.fit(Xs, -ys)
    model.save(tmp_path / "model.tlkit")
    assert error(tlkit.load(tmp_path / "model.tlkit"), X, y) < 0.2


def test_more_shots_change_a_trained_models_shape():
    old = LinearRegression().fit(*table(100))
    shots, (X, y) = (table(n, n, (2, -1, 1.5, 0)) for n in (30, 200))
    assert error(tlkit.fit("gp-correction", old, shots=shots), X, y) < 0.25
    assert error(tlkit.fit("slope-bias", old, shots=shots), X, y) > 1


@pytest.mark.parametrize(
    ("old", "message"),
    [
        (Ridge(), "Fit it first"),
        (LogisticRegression().fit(np.eye(4), [0, 1, 0, 1]), "or a fitted regressor"),
        (tlkit.fit("source-only", (np.eye(4), [0, 1, 0, 1])), "predicts classes"),
    ],
)
def test_what_is_no_trained_regressor_is_refused(old, message):
    with pytest.raises(tlkit.InputError, match=message):
        tlkit.fit("gp-correction", old, shots=table(5))


def test_a_weighted_median_follows_the_weights():
    members = tuple((lambda X, value=value: 0 * X + value) for value in (5, 1, 3))
    weights = np.array([1.0, 1, 1]), np.array([3.0, 1, 1]), np.array([1.0, 2.5, 1])
    assert WeightedMedians((members,) * 3, weights)(np.zeros((1, 1))).tolist() == [[3, 5, 1]]


@pytest.mark.parametrize("regressor", ["ridge", DecisionTreeRegressor(max_depth=5)])
def test_boosting_lets_go_of_source_rows_that_mislead(regressor):
    source = tuple(map(np.concatenate, zip(table(150), table(100, 1, (-2, 1, 0, 0)), strict=True)))
    given, (X, y) = {"shots": table(15, 2), "regressor": regressor}, table(200, 3)
    boosted = error(tlkit.fit("tradaboost-r2", source, rounds=20, **given), X, y)
    assert boosted < 0.8 * error(tlkit.fit("source-only", source, regressor=regressor), X, y)


def test_augmentation_is_a_kernel_that_counts_double_within_a_domain():
    (Xs, ys), (Xl, yl), (X, _) = table(40), table(10, 1, (2, 1, 0, 0), 2), table(5, 2)
    ridge = Ridge(3.0, fit_intercept=False)
    model = tlkit.fit("feature-augmentation", (Xs, ys), shots=(Xl, yl), regressor=ridge)
    Z = StandardScaler().fit(Xs).transform(np.r_[Xs, Xl, X])
    in_target = np.arange(55) >= 40
    K = Z @ Z.T * (1 + (in_target[:, None] == in_target)) + 4 * np.outer(in_target, in_target)
    expected = K[50:, :50] @ np.linalg.solve(K[:50, :50] + 3 * np.eye(50), np.r_[ys, yl])
    np.testing.assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize("method", ["tradaboost-r2", "feature-augmentation"])
def test_replicates_in_the_source_are_held_out_together(method):
    rows, ratios = np.arange(160) % 40, []
    for rng in map(np.random.default_rng, range(10)):  # One draw gives from 0.5 to over 1.
        X = rng.normal(size=(240, 42))
        y = X[:, 0] + rng.normal(0, 2, 240)
        source, shots = (rng.normal(X[rows], 0.01), y[rows]), (X[40:43], y[40:43])
        grouped, plain = (
            error(tlkit.fit(method, given, shots=shots), X[43:], y[43:])
            for given in (tlkit.Domain(*source, groups=rows), source)
        )
        ratios.append(grouped / plain)
    assert np.mean(ratios) < 0.8


@pytest.mark.parametrize("method", ["auto-values", "di-pls"])
def test_intervals_without_labels_widen_with_the_shift_and_only_then(method):
    rng = np.random.default_rng(0)

    def sample(mean):
        X = rng.normal(mean, 1, (300, 3))
        return X, X[:, 0] + mean / 2 + rng.normal(0, 0.5, 300)

    source = sample(0)
    for mean, most in (0, 0.95), (0.8, 1):
        X, y = sample(mean)
        low, high = tlkit.fit(method, source, X).predict_interval(X)
        assert 0.85 < np.mean((low < y) & (y < high)) <= most


def test_di_pls_without_invariance_is_pls_on_centred_domains(lab):
    (Xs, ys), _, X, _ = lab.problem()
    model = tlkit.fit("di-pls", (Xs, ys[:, 0]), X, components=4, invariance=0)
    pls = PLSRegression(4, scale=False).fit(Xs, ys[:, 0])
    np.testing.assert_allclose(model.predict(X), pls.predict(X - X.mean(axis=0) + Xs.mean(axis=0)))


@pytest.mark.parametrize("rows", [10, 60])
def test_di_pls_is_the_papers_iteration_on_deflated_rows(rows):
    rng = np.random.default_rng(0)
    X, T, y = (A - A.mean(axis=0) for A in (*rng.normal(size=(2, rows, 30)), rng.normal(size=rows)))
    found, W, P, slopes = invariant_coefficients(X, T, y[:, None], [3], 50.0)[:, 0], [], [], []
    for _ in range(3):
        gaps, axes = np.linalg.eigh((X.T @ X - T.T @ T) / rows)
        w = np.linalg.solve(y @ y * np.eye(30) + 50 * axes * np.abs(gaps) @ axes.T, X.T @ y)
        t, u = X @ w, T @ w
        W, P, slopes = [*W, w], [*P, X.T @ t / (t @ t)], [*slopes, y @ t / (t @ t)]
        X, T, y = X - np.outer(t, P[-1]), T - np.outer(u, u @ T) / (u @ u), y - slopes[-1] * t
    W = np.transpose(W)
    np.testing.assert_allclose(found, W @ np.linalg.solve(P @ W, slopes), atol=1e-7)


@pytest.mark.parametrize("method", ["di-pls", "auto-values"])
def test_the_units_of_the_values_change_nothing(lab, method):
    (Xs, ys), _, X, _ = lab.problem()
    plain, scaled = (tlkit.fit(method, (Xs, ys * unit), X).predict(X) for unit in (1, 1e-6))
    np.testing.assert_allclose(scaled * 1e6, plain, rtol=1e-4)


@pytest.mark.parametrize("method", ["auto", "slope-bias"])
@pytest.mark.parametrize(("codes", "count"), [([-999], 1), ([99.9], 20), ([-9999, -777], 6)])
def test_a_code_for_missing_among_the_values_is_left_out(method, codes, count):
    (Xs, ys), (X, y) = table(100), table(60, 1)
    ys[:count], labels = np.resize(codes, count), np.r_[codes[0], y[1:8]]
    with pytest.warns(UserWarning, match="taken to mean missing") as said:
        assert error(tlkit.fit(method, (Xs, ys), shots=(X[:8], labels)), X, y) < 0.2
    assert f"{count} of 100 rows" in str(said[0].message)


def test_a_long_tail_of_whole_values_is_no_code():
    X, y = table(300)
    tlkit.fit("source-only", (X, np.exp(y).round()), response="values")  # A warning would fail.
