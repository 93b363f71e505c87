import attrs
import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import tlkit
from support import EM_VARIANTS
from tlkit.parts import Mixture
from tlkit.testing import Problem, blobs
from tlkit.testing.problems import only
from tlkit_em.em import m_step

every_variant = pytest.mark.parametrize("method", EM_VARIANTS)


def mixed(width, seed=0, **options):
    """A problem whose target is a random affine image of the source."""
    rng = np.random.default_rng(seed)
    problem, matrix = blobs(shift=0, seed=seed, **options), rng.normal(size=(6, width))
    return attrs.evolve(problem.map_rows(lambda X: X @ matrix + 3), source=problem.source)


@pytest.mark.parametrize("n_factors", [1, 4])
def test_the_m_step_matches_a_dense_solve(n_factors):
    """Σ_k Λ_k H S_k + λΛ̄H = Σ_k Λ_k μ_k s_kᵀ + λΛ̄H0, written out with Kronecker products."""
    rng, penalty = np.random.default_rng(0), 0.3
    weights, means = rng.dirichlet(np.ones(4)), rng.normal(size=(4, 3))
    mixture = Mixture(weights, np.eye(4), means, rng.normal(size=(n_factors, 3, 3)))
    X, H0, gamma = rng.normal(size=(20, 5)), rng.normal(size=(3, 5)), rng.random((20, 4))
    precisions = np.broadcast_to(mixture.factors @ mixture.factors.mT, (4, 3, 3))
    mean_precision = np.einsum("k,kij->ij", weights, precisions)
    system, right = penalty * np.kron(mean_precision, np.eye(5)), penalty * mean_precision @ H0
    for precision, mean, column in zip(precisions, means, gamma.T, strict=True):
        system += np.kron(precision, (X.T * column) @ X)
        right += np.outer(precision @ mean, column @ X)
    expected = scipy.linalg.solve(system, right.ravel()).reshape(3, 5)
    D = m_step(mixture, X, X @ H0.T, gamma, np.full(5, penalty), tolerance=1e-12)
    np.testing.assert_allclose(H0 + D.T, expected, atol=1e-9)


def test_the_papers_setting_gives_the_papers_formula_in_one_step():
    problem = mixed(8).map_rows(lambda X: 10 * X + 5)
    (Xs, ys), (X, y) = problem.source, problem.shots
    means = np.array([Xs[ys == code].mean(axis=0) for code in range(3)])
    expected = means[y].T @ X @ np.linalg.inv(X.T @ X + 0.5 * np.eye(8))
    model = problem.fit("em-slgmm", paper=True, penalty=0.5)
    np.testing.assert_allclose(model.fitted.H, expected, atol=1e-9)
    np.testing.assert_allclose(model.transform(X), X @ expected.T, atol=1e-8)
    assert len(model.trace["objective"]) == 1
    assert model.explanation == f"The map was fitted to {len(y)} shots."


@pytest.mark.parametrize("method", ["em-slgmm", "em-lgmm"])
def test_em_never_lowers_its_objective(method):
    trace = mixed(6, per_class=30).fit(method, paper=True, components=3).trace["objective"]
    assert len(trace) > 3
    assert (np.diff(trace) > -1e-9).all()


@every_variant
@pytest.mark.parametrize("withheld", [None, -1, 0, 1])
@pytest.mark.parametrize("paper", [True, False])
def test_the_authors_demonstration(method, withheld, paper):
    """Three classes along x, mirrored in the target; ten shots each."""
    accuracies = []
    for seed in range(5):
        rng = np.random.default_rng(seed)

        def draw(count, sign, rng=rng):
            y = np.repeat([-1, 0, 1], count)
            return np.outer(y, [sign, 0]) + 0.2 * rng.normal(size=(len(y), 2)), y

        source, (X, y), (rows, truth) = draw(100, -1), draw(10, 1), draw(300, 1)
        assert np.mean(tlkit.fit("source-only", source).predict(rows) == truth) < 0.36
        model = tlkit.fit(method, source, shots=(X[y != withheld], y[y != withheld]), paper=paper)
        accuracies.append(np.mean(model.predict(rows) == truth))
    assert min(accuracies) > 0.93
    assert np.mean(accuracies) > 0.96


@every_variant
@pytest.mark.parametrize("width", [4, 6, 12])
def test_transform_lets_the_old_classifier_work_again(method, width):
    problem = mixed(width, seed=1, per_class=10).map_rows(lambda X: 1000 * X - 50)
    model, old = problem.fit(method), tlkit.fit("source-only", problem.source)
    X, y = problem.test
    assert problem.accuracy(model) > 0.9
    assert np.mean(old.predict(model.transform(X)) == y) > 0.9
    np.testing.assert_allclose(model.transform(X), X @ model.fitted.H.T + model.fitted.intercept)


def moved_apart(seed):
    """Each of eight classes in the plane moves its own way, which no linear map undoes."""
    rng = np.random.default_rng(seed)
    problem, moves = blobs(width=2, classes=8, rows=400, seed=seed), 5 * rng.normal(size=(8, 2))
    shots, test = ((X + moves[y], y) for X, y in (problem.shots, problem.test))
    return Problem(problem.source, None, shots, test)


@every_variant
def test_each_class_is_corrected_after_the_map(method):
    problems = [moved_apart(seed) for seed in range(3)]
    corrected, alone = (
        np.mean([p.accuracy(p.fit(method, correct=correct)) for p in problems])
        for correct in (None, False)
    )
    assert corrected > alone + 0.05


def test_the_correction_tends_to_the_targets_own_lda():
    problem = mixed(6, per_class=3000)
    X = problem.test[0]
    scores = 2 * problem.fit("em-slgmm", unlabelled_weight=0).fitted.correction(X)
    expected = LinearDiscriminantAnalysis().fit(*problem.shots).predict_proba(X)
    assert np.abs(scipy.special.softmax(scores, axis=1) - expected).mean() < 0.01


@pytest.mark.parametrize("per_class", [1, 3])
@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_targets_units_do_not_matter(factor, per_class):
    problem = blobs(shift=2, per_class=per_class)
    other = attrs.evolve(problem.map_rows(lambda X: factor * X), source=problem.source, target=None)
    assert other.accuracy(other.fit("em-slgmm")) > 0.85


def test_recentred_lda_has_the_shots_means_and_the_sources_covariance():
    problem = blobs(shift=3)
    (Xs, ys), (X, y), rows = problem.source, problem.shots, problem.test[0]
    covariance = np.mean([np.cov(Xs[ys == code].T, bias=True) for code in range(3)], axis=0)
    means = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0), Xs[ys == 2].mean(axis=0)
    logs = [scipy.stats.multivariate_normal(mean, covariance).logpdf(rows) for mean in means]
    model = tlkit.fit("recentred-lda", problem.source, shots=(X[y < 2], y[y < 2]), shrinkage=0)
    expected = scipy.special.softmax(np.transpose(logs), axis=1)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-7)


@every_variant
def test_unlabelled_rows_find_a_class_without_shots(method):
    problem = mixed(6, classes=4, rows=400)
    X, y = problem.shots
    problem = attrs.evolve(problem, shots=(X[y != 0], y[y != 0]))
    without = problem.accuracy(problem.fit(method, unlabelled_weight=0))
    assert problem.accuracy(problem.fit(method)) > max(0.95, without + 0.03)


@every_variant
def test_a_class_that_the_target_lacks_is_not_invented(method):
    problem = mixed(6, classes=4)
    shots, test = ((X[y != 0], y[y != 0]) for X, y in (problem.shots, problem.test))
    problem = Problem(problem.source, test[0], shots, test)
    assert problem.accuracy(problem.fit(method)) > 0.95


@every_variant
def test_shots_of_one_class_move_the_others_along(method):
    problem = blobs(shift=6, per_class=20)
    X, y = problem.shots
    model = tlkit.fit(method, problem.source, shots=(X[y == 0], y[y == 0]))
    assert problem.accuracy(model) > 0.9


def test_all_variants_run_on_every_emg_subject_and_beat_the_baselines(benchmark_data):
    methods = [*EM_VARIANTS, "source-only", "target-only"]
    results = tlkit.compare(methods, dataset=benchmark_data("emg-shift"), repeats=1)
    assert {trial.status for trial in results.trials} == {"ok"}
    assert [summary.method for summary in results.summary][-2:] == ["target-only", "source-only"]


@pytest.mark.parametrize("method", EM_VARIANTS)
def test_the_search_space_is_small_and_each_candidate_is_another_working_model(method):
    problem = blobs(shift=3)
    models = [problem.fit(s) for s in tlkit.Registry.discover().resolve(method).candidates()]
    assert 2 <= len({model.fitted.H.tobytes() for model in models}) == len(models) <= 6
    assert min(map(problem.accuracy, models)) > 0.9


@every_variant
@pytest.mark.parametrize("shift", [0.5, 8])
def test_rows_that_are_mostly_copies_give_finite_answers(method, shift):
    problem = blobs(shift=shift, seed=1).map_rows(np.sign)
    for count in 2, 7, 11:
        model = tlkit.fit(method, problem.source, problem.target, only(problem.shots, slice(count)))
        again = tlkit.fit(method, model, shots=only(problem.shots, slice(count, None)))
        updated = tlkit.fit(method, again, problem.target[:1])
        assert np.isfinite(updated.predict_proba(problem.target)).all()
