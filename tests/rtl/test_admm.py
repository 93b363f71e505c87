"""The factored solver against the dense steps, and each step against its own sub-problem."""

import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm

import dense_rtl
from tlkit.testing import blobs
from tlkit_rtl.admm import Admm, RobustAdmm, keep_margin

MU = 0.7


def start(width=8, classes=4, d=4, weights=(0.1, 0.3, 0.05), solver=Admm):
    problem = blobs(width=width, classes=classes, rows=40)
    (Xs, ys), (Xt, yt) = problem.source, problem.test
    X, labels = np.vstack([Xs, Xt[:30]]).T / 4, np.r_[ys, yt[:30]]
    return solver(X, len(ys), labels, classes, d, weights)


def dense(layer):
    """Z, J and M2 in full."""
    J, M2 = ((layer.U * values) @ layer.V.T for values in (layer.J_values, layer.M2_values))
    parts = layer.Z[0] @ layer.Z[1].T, J, M2
    return [layer.source.expand(layer.target.expand(part).T).T for part in parts]


@pytest.mark.parametrize(
    ("width", "classes", "d", "weights"),
    [
        (8, 4, 4, (0.1, 0.3, 1.0)),
        (8, 4, 2, (0.1, 0.3, 1.0)),
        (8, 4, 4, (1e-3, 0.3, 1.0)),
        (8, 4, 4, (2.0, 0.1, 0.02)),  # E is in use from the start.
        (8, 4, 4, (2.0, 0.1, 0.2)),  # And here only after some iterations.
        (100, 3, 3, (0.1, 0.3, 1.0)),
        (2, 3, 2, (0.1, 0.3, 1.0)),
    ],
)
def test_forty_iterations_agree_with_the_dense_transcription(width, classes, d, weights):
    admm = start(width, classes, d, weights)
    X_S, X_T = np.split(admm.X, [40], axis=1)
    reference = dense_rtl.iterates(X_S, X_T, admm.labels, classes, d, *weights)
    for step in itertools.islice(reference, 40):
        residuals = admm.iterate(step["mu"])
        (Z, J, M2), (factors, E) = dense(admm.layer), admm.layer.solution()
        found = {"A": admm.A, "T": admm.T, "Z": Z, "J": factors[0] @ factors[1].T, "M2": M2}
        for name, matrix in found.items():
            np.testing.assert_allclose(matrix, step[name], rtol=0, atol=1e-8, err_msg=name)
        for ours, theirs in (admm.W.T, step["W"].T), (E, step["E"]):
            np.testing.assert_allclose(admm.P @ ours, step["P"] @ theirs, rtol=0, atol=1e-8)
        assert residuals["copy"] == pytest.approx(norm(Z - J) / max(norm(J), 1), abs=1e-6)
    assert E.any() or weights[2] == 1


def part_way(solver):
    """With every variable in use."""
    state = start(d=3, weights=(0.3, 0.3, 0.01), solver=solver)
    for _ in range(4):
        state.iterate(MU)
    assert all(part.any() for part in (state.layer.E, state.layer.J_values, state.M3))
    return state


@pytest.fixture
def admm():
    return part_way(Admm)


def assert_minimises(cost, point, project=lambda point: point):
    rng = np.random.default_rng(0)
    for size in np.repeat([1e-1, 1e-3, 1e-5], 20):
        step = size * rng.normal(size=point.shape)
        for direction in step, -step, size * point, -size * point:
            assert cost(project(point + direction)) >= cost(point) - 1e-12


def reconstruction(admm, W, Z, E, M1):
    X_S, X_T = np.split(admm.X, [40], axis=1)
    return MU / 2 * norm(W.T @ (X_T - X_S @ Z) - E + M1 / MU) ** 2


def projection(admm, W, P, A):
    return MU / 2 * norm(P @ W.T - A + admm.M3 / MU) ** 2


def test_step_1_minimises_its_quadratic_bound_and_so_lowers_its_sub_problem(admm):
    before, layer = admm.W, admm.layer
    Z = dense(layer)[0]

    def smooth(W):
        return reconstruction(admm, W, Z, layer.E, layer.M1) + projection(admm, W, admm.P, admm.A)

    def exact(W):
        return smooth(W) + 0.3 * norm(W, axis=1).sum()

    admm.update_W(MU)
    lengths = norm(before, axis=1)
    assert_minimises(
        lambda W: smooth(W) + 0.3 * np.sum(norm(W, axis=1) ** 2 / (2 * lengths)), admm.W
    )
    assert exact(admm.W) < exact(before)


def test_step_2_is_the_best_orthonormal_P(admm):
    admm.update_P(MU)
    np.testing.assert_allclose(admm.P.T @ admm.P, np.eye(3), atol=1e-12)
    assert_minimises(
        lambda P: projection(admm, admm.W, P, admm.A), admm.P, lambda P: scipy.linalg.polar(P)[0]
    )


def test_step_3_minimises_over_A(admm):
    admm.update_A(MU)
    assert_minimises(
        lambda A: norm(admm.T - A @ admm.X) ** 2 / 2 + projection(admm, admm.W, admm.P, A), admm.A
    )


def test_steps_4_to_6_minimise_over_Z_then_E_then_J(admm):
    layer, W = admm.layer, admm.W
    (_, old_J, M2), old_E, M1 = dense(layer), layer.E, layer.M1
    layer.iterate(MU, W)
    Z, J, _ = dense(layer)

    def copy(Z, J):
        return MU / 2 * norm(Z - J + M2 / MU) ** 2

    assert_minimises(lambda Z: reconstruction(admm, W, Z, old_E, M1) + copy(Z, old_J), Z)
    assert_minimises(
        lambda E: 0.01 * norm(E, axis=0).sum() + reconstruction(admm, W, Z, E, M1), layer.E
    )
    assert_minimises(lambda J: 0.3 * norm(J, "nuc") + copy(Z, J), J)


def leads(n_classes, label):
    return np.delete(np.eye(n_classes)[label] - np.eye(n_classes), label, axis=0)


@given(st.lists(st.floats(-3, 3).map(lambda x: round(x, 1)), min_size=2, max_size=6), st.data())
def test_step_7_is_the_nearest_column_with_the_margin(scores, data):
    r, label = np.array(scores), data.draw(st.integers(0, len(scores) - 1))
    L = leads(len(r), label)
    # The dual of min ½‖t − r‖² subject to L @ t ≥ 1 is non-negative least squares.
    expected = r + L.T @ scipy.optimize.nnls(L.T, np.linalg.lstsq(L, 1 - L @ r)[0])[0]
    found = keep_margin(np.c_[r, r], np.array([label, label]), np.array([1]))
    np.testing.assert_allclose(found, np.c_[r, expected], atol=1e-9)


@pytest.mark.parametrize("solver", [Admm, RobustAdmm])
def test_step_8_drives_the_constraints_to_hold(solver):
    admm = part_way(solver)
    for mu in MU * 1.3 ** np.arange(70):
        residuals = admm.iterate(mu)
    Z, J, _ = dense(admm.layer)
    rebuilt = reconstruction(admm, admm.W, Z, admm.layer.E, 0) ** 0.5
    gaps = Z - J, admm.P @ admm.W.T - admm.A
    assert max(rebuilt, *map(norm, gaps), *residuals.values()) < 1e-4


def test_the_l21_steps_minimise_over_A_and_then_over_T_and_R_together():
    admm, mu = part_way(RobustAdmm), 9.0

    def regression(T, A, R):
        return 3 / 2 * norm(T - A @ admm.X - R + admm.M4 / 3) ** 2

    admm.update_A(mu)
    assert_minimises(
        lambda A: (
            regression(admm.T, A, admm.R) + mu / 2 * norm(admm.P @ admm.W.T - A + admm.M3 / mu) ** 2
        ),
        admm.A,
    )
    admm.scores = admm.A @ admm.X
    admm.update_T(mu)
    assert 0 < np.count_nonzero(norm(admm.R, axis=0)) < len(admm.labels)
    assert_minimises(
        lambda both: norm(both[1], axis=0).sum() + regression(both[0], admm.A, both[1]),
        np.array([admm.T, admm.R]),
        lambda both: np.array([admm.targets_near(both[0]), both[1]]),
    )


def test_the_l21_solver_reaches_the_linear_programme_of_two_classes():
    """With two classes and no penalties, the loss is the hinge loss over √2."""
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = np.c_[rng.normal(size=(60, 2)) + y[:, None], np.ones(60)]
    signed = X * (2 * y - 1)[:, None]
    bounds = [(None, None)] * 3 + [(0, None)] * 60
    costs, below = np.r_[np.zeros(3), np.ones(60)], -np.c_[signed, np.eye(60)]
    best = scipy.optimize.linprog(costs, below, -np.ones(60), bounds=bounds).fun
    admm = RobustAdmm(X.T, 40, y, 2, 2, (1e-6, 0, 1))
    for _ in range(500):
        admm.iterate(2.0)
    assert admm.loss() == pytest.approx(best / np.sqrt(2), rel=1e-3)


def test_no_source_by_target_matrix_exists():
    rng, rows = np.random.default_rng(0), 8000
    X, labels = rng.normal(size=(5, 2 * rows)), rng.integers(3, size=2 * rows)
    tracemalloc.start()
    admm = Admm(X, rows, labels, 3, 3, (0.1, 0.3, 1e-9))
    for _ in range(10):
        admm.iterate(MU)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert admm.layer.E.any()
    assert peak < rows * rows  # An eighth of one such matrix.


@pytest.mark.parametrize("solver", [Admm, RobustAdmm])
@pytest.mark.parametrize("classes", [4, 35])
def test_single_precision_follows_double(solver, classes, monkeypatch):
    double = start(classes=classes, solver=solver)
    monkeypatch.setattr("tlkit_rtl.admm.working_precision", lambda cells: np.float32)
    single = start(classes=classes, solver=solver)
    for mu, admm in itertools.product(MU * 1.3 ** np.arange(20), (double, single)):
        admm.iterate(float(mu))
    assert single.T.dtype == np.float32
    np.testing.assert_allclose(single.A, double.A, atol=1e-4)
