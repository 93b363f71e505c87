"""Each method against its paper's equations, written out with dense n×n matrices."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from scipy.spatial.distance import cdist, pdist
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA

import tlkit
from tlkit.adapt import ratios
from tlkit.adapt.kernels import nystrom
from tlkit.adapt.scaling import Domains
from tlkit.numerics import unit_rows
from tlkit.parts import Chain
from tlkit_classic import discrepancy, linear_maps, spl, weighting
from tlkit_classic.discrepancy import mean_gaps


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def domains(n, m, width, classes=3):
    """Overlapping classes with a falling spectrum, and a target that is distorted and moved."""
    rng = np.random.default_rng(1)
    means, spectrum = rng.normal(size=(classes, width)) / 2, np.arange(1, width + 1) ** -0.4
    y = np.arange(n + m) % classes
    X = (means[y] + rng.normal(size=(n + m, width))) * spectrum
    distortion = np.eye(width) + rng.normal(size=(width, width)) / (2 * width**0.5)
    return X[:n], y[:n], X[n:] @ distortion + 0.2 * spectrum


def dense_mmd(y, m, guesses, balance):
    n, classes = len(y), y.max() + 1
    e = np.r_[np.ones(n) / n, -np.ones(m) / m]
    M = np.outer(e, e)
    if guesses is not None:
        M *= (1 - balance) * classes
        for c in set(guesses):
            e = np.r_[(y == c) / np.sum(y == c), (guesses == c) / -np.sum(guesses == c)]
            M += balance * np.outer(e, e)
    return M / np.linalg.norm(M)


def nearest_label(source, y, target):
    return y[cdist(target, source).argmin(axis=1)]


# Narrow, wider than both domains together, and large enough for single precision.
@pytest.mark.parametrize(
    ("rows", "width", "atol"), [(60, 5, 1e-7), (12, 50, 1e-7), (500, 60, 1e-4), (100, 300, 1e-4)]
)
@pytest.mark.parametrize("how", [linear_maps.coral, linear_maps.monge])
def test_coral_and_linear_ot_follow_their_formulas(how, rows, width, atol):
    Xs, _, Xt = domains(rows, rows + 7, width)
    Cs, Ct = (shrunk_covariance(np.cov(X.T, bias=True), 0.3) for X in (Xs, Xt))
    root, inverse = scipy.linalg.sqrtm(Cs), np.linalg.inv(scipy.linalg.sqrtm(Cs))
    if how is linear_maps.coral:
        A = inverse @ scipy.linalg.sqrtm(Ct)
    else:
        A = inverse @ scipy.linalg.sqrtm(root @ Ct @ root) @ inverse
    found = linear_maps.match_moments(Domains(Xs, Xt), 0.3, how)
    np.testing.assert_allclose(found.source, (Xs - Xs.mean(0)) @ A + Xt.mean(0), atol=atol)
    new = Chain(found.source_steps)(Xt)
    np.testing.assert_allclose(new, (Xt - Xs.mean(0)) @ A + Xt.mean(0), atol=5 * atol)


@pytest.mark.parametrize("how", [linear_maps.coral, linear_maps.monge])
def test_without_shrinkage_the_covariances_become_equal(how):
    Xs, _, Xt = domains(80, 90, 6)
    moved = linear_maps.match_moments(Domains(Xs, Xt), 0, how).source
    np.testing.assert_allclose(np.cov(moved.T, bias=True), np.cov(Xt.T, bias=True), atol=1e-7)


def test_subspace_alignment_has_the_papers_distances(rng):
    Xs, _, Xt = domains(70, 60, 12)
    ours, theirs = PCA(4).fit(Xs), PCA(4).fit(Xt)
    aligned = ours.transform(Xs) @ ours.components_ @ theirs.components_.T
    found = linear_maps.align_subspaces(Domains(Xs, Xt), 4, rng)
    expected = cdist(aligned, theirs.transform(Xt))
    np.testing.assert_allclose(cdist(found.source, found.target), expected)


@pytest.mark.parametrize("count", [3, 7])  # Subspaces of 7 in 10 dimensions share 4.
def test_the_geodesic_kernel_is_the_integral_over_the_path(rng, count):
    Ps, Pt = (np.linalg.qr(rng.normal(size=(10, count)))[0] for _ in range(2))
    # The Grassmann logarithm gives the direction, and the exponential follows it.
    U, tangents, Vt = np.linalg.svd(Pt @ np.linalg.inv(Ps.T @ Pt) - Ps, full_matrices=False)
    angles = np.outer((np.arange(2000) + 0.5) / 2000, np.arctan(tangents))
    path = [Ps @ Vt.T * np.cos(turned) + U * np.sin(turned) for turned in angles]
    root = linear_maps.evenly_mixed(linear_maps.geodesic_root(Ps, Pt))
    np.testing.assert_allclose(root @ root.T, np.mean([P @ P.T for P in path], axis=0), atol=1e-6)


@pytest.mark.parametrize("guesses", [None, [0, 1, 2, 2, 1], [2, 2, 0, 0, 0]])
def test_the_discrepancy_is_the_dense_matrix_even_when_a_class_is_never_guessed(guesses):
    y, guesses = np.array([0, 0, 1, 2, 2, 2]), guesses and np.array(guesses)
    E = mean_gaps(np.eye(11), y, guesses, 0.8)
    np.testing.assert_allclose(E @ E.T, dense_mmd(y, 5, guesses, 0.8), atol=1e-12)


@pytest.mark.parametrize("kernel", ["none", "linear", "rbf"])
@pytest.mark.parametrize(("method", "more"), [("tca", {}), ("jda", {"rounds": 3, "balance": 0.7})])
def test_tca_and_jda_solve_the_dense_eigenproblem(kernel, method, more):
    Xs, y, Xt = domains(90, 80, 120)
    X = unit_rows(np.vstack([Xs, Xt]))
    gaussian = np.exp(-cdist(X, X, "sqeuclidean") / (2 * X.var(axis=0).sum()))
    K, guesses = {"none": X, "linear": X @ X.T, "rbf": gaussian}[kernel], None
    for _ in range(more.get("rounds", 1)):
        M, centred = dense_mmd(y, 80, guesses, more.get("balance")), K - K.mean(axis=0)
        A = scipy.linalg.eigh(centred.T @ centred, K.T @ M @ K + 0.1 * np.eye(K.shape[1]))[1]
        Z = unit_rows(K @ unit_rows(A.T[-5:]).T)
        guesses = nearest_label(Z[:90], y, Z[90:])
    settings = {"scale": "none", "classifier": "1nn", "components": 5, "ridge": 0.1, **more}
    model = tlkit.fit(method, (Xs, y), Xt, kernel=kernel, **settings)
    np.testing.assert_allclose(pdist(model.transform(Xt)), pdist(Z[90:]), atol=1e-3)
    assert np.array_equal(model.predict(Xt), guesses)


def test_meda_solves_the_dense_system(rng):
    Xs, y, Xt = domains(60, 50, 16)
    embedded = linear_maps.follow_geodesic(Domains(Xs, Xt), 4, rng)
    X = unit_rows(embedded.rows)
    K, cosines = np.exp(-cdist(X, X, "sqeuclidean") / 2), X @ X.T - 9 * np.eye(110)
    W = np.where(cosines >= np.sort(cosines)[:, [-10]], cosines, 0)
    W = np.maximum(W, W.T)
    L = np.eye(110) - W / np.sqrt(np.outer(W.sum(axis=0), W.sum(axis=0)))
    E, Y = np.diag(1.0 * (np.arange(110) < 60)), np.vstack([np.eye(3)[y], np.zeros((50, 3))])
    guesses = nearest_label(X[:60], y, X[60:])
    for _ in range(3):
        system = (E + 10 * dense_mmd(y, 50, guesses, 0.6) + L) @ K + 0.1 * np.eye(110)
        scores = (K @ np.linalg.solve(system, Y))[60:]
        guesses = scores.argmax(axis=1)
    model = tlkit.fit("meda", (Xs, y), Xt, scale="none", components=4, balance=0.6, rounds=3)
    found = model.fitted.head.scores(model.transform(Xt))
    np.testing.assert_allclose(found * scores.std() / found.std(), scores, atol=1e-5)


def test_medas_balance_follows_where_the_domains_differ(rng):
    y = np.arange(600) % 2
    X = rng.normal(size=(2, 600, 2)) + np.outer(2 * y - 1, [3, 0])
    assert discrepancy.estimate_balance(X[0], y, X[1], 1 - y) > 0.9  # Only the classes differ.
    assert discrepancy.estimate_balance(X[0], y, X[1] + [0, 20], y) == pytest.approx(2 / 3)


def test_spls_projection_solves_the_dense_eigenproblem():
    X, y, _ = domains(41, 1, 6)
    W = 1.0 * (y[:, None] == y)
    spread = X.T @ np.diag(W.sum(axis=1)) @ X
    within = spread - X.T @ W @ X + 0.3 * np.trace(spread) / 6 * np.eye(6)
    P = spl.locality_preserving_axes(X, y, 0.3)
    values = np.sort(scipy.linalg.eigvals(spread, within).real)[::-1]
    np.testing.assert_allclose(spread @ P, within @ P * values, atol=1e-9)


def test_few_landmarks_approximate_the_kernel(rng):
    X = rng.normal(size=(600, 3))
    F = nystrom(X, 0.2, 100, rng)(X)
    assert np.abs(F @ F.T - np.exp(-0.2 * cdist(X, X, "sqeuclidean"))).mean() < 1e-4


def test_the_discriminator_recovers_a_known_density_ratio(rng):
    source, target = rng.normal(size=(20_000, 3)), rng.normal(size=(9000, 3)) + np.r_[0.5, 0, 0]
    found = ratios.by_discriminator(source, target, bound=100)
    np.testing.assert_allclose(found, np.exp(0.5 * source[:, 0] - 0.125), rtol=0.15)


def test_kernel_mean_matching_reaches_the_quadratic_programmes_optimum(rng):
    source, target = rng.normal(size=(60, 4)), rng.normal(size=(50, 4)) + 0.5
    X = np.vstack([source, target])
    K = np.exp(-cdist(X, X, "sqeuclidean") / (2 * X.var(axis=0).sum())) + 1

    def discrepancy(beta):
        signed = np.r_[beta / 60, np.full(50, -1 / 50)]
        return signed @ K @ signed

    best = scipy.optimize.minimize(
        discrepancy, np.ones(60), method="SLSQP", bounds=[(0, 4)] * 60, tol=1e-12
    ).fun
    found = weighting.by_mean_matching(source, target, 4, 1.0, 110, rng)
    assert 0 <= found.min() <= found.max() <= 4
    assert discrepancy(found) < 1.02 * best < discrepancy(np.ones(60)) / 4


@pytest.mark.parametrize("share", [0.2, 0.5, 1.0])
def test_flattened_weights_are_worth_the_share_asked_for(rng, share):
    found = weighting.flattened(np.exp(3 * rng.normal(size=500)), share)
    assert found.min() > 0
    assert found.sum() ** 2 / np.sum(found**2) == pytest.approx(500 * share)
