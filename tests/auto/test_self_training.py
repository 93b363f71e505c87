import numpy as np
import scipy.spatial.transform
from sklearn.kernel_ridge import KernelRidge

from tlkit.adapt.pseudo_labels import held_to_shares, most_confident
from tlkit.adapt.scaling import Domains, harmoniser
from tlkit.numerics import folds_by_class, one_hot, ranks_in_class
from tlkit.parts import Chain
from tlkit.testing import blobs
from tlkit_auto.alignments import alignments, rooted, rotation_onto, standardised
from tlkit_auto.self_training import _RIDGE, LeftOut


def test_left_out_scores_are_those_of_refitting_without_the_row():
    rng, y = np.random.default_rng(0), np.arange(30) % 3
    domains, beliefs = Domains(*rng.normal(size=(2, 30, 3))), rng.random((30, 3))
    wanted = np.vstack([one_hot(y, 3), beliefs]) - 1 / 3
    for row, found in enumerate(LeftOut(domains, y).left_out(beliefs), start=30):
        others = np.arange(60) != row
        model = KernelRidge(alpha=_RIDGE, kernel="rbf", gamma=1)
        model.fit(domains.rows[others], wanted[others])
        np.testing.assert_allclose(found, model.predict(domains.rows[[row]])[0], atol=1e-4)


def test_scores_given_some_labels_are_those_of_fitting_on_those_rows_too():
    rng, y, known = np.random.default_rng(0), np.arange(30) % 3, np.array([1, 4, 9])
    domains, labels = Domains(*rng.normal(size=(2, 30, 3))), np.eye(3)
    model = KernelRidge(alpha=_RIDGE, kernel="rbf", gamma=1)
    model.fit(domains.rows[np.r_[:30, 30 + known]], np.vstack([one_hot(y, 3), labels]) - 1 / 3)
    errors = LeftOut(domains, y).given(known, labels) - model.predict(domains.target)
    np.testing.assert_allclose(np.delete(errors, known, axis=0), 0, atol=1e-4)


def test_each_alignment_maps_raw_rows_to_the_points_that_it_trained_on():
    problem, rng = blobs(shift=2).map_rows(lambda X: np.exp(X / 3)), np.random.default_rng(0)
    domains = rooted(Domains(problem.source[0], problem.target))
    assert len(domains.steps[0].columns)
    for aligned in alignments(*standardised(domains), problem.source[1], rng).values():
        np.testing.assert_allclose(Chain(aligned.steps)(problem.target), aligned.target, atol=1e-5)


def test_a_rotation_is_found_without_knowing_which_rows_match():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(6, 3)), 50, axis=0) + 0.05 * rng.normal(size=(300, 3))
    turn = scipy.spatial.transform.Rotation.from_rotvec([0.3, -0.2, 0.3]).as_matrix()
    found = rotation_onto(rows, rng.permutation(rows) @ turn, rng)
    np.testing.assert_allclose(found, turn.T, atol=0.08)
    np.testing.assert_allclose(found @ found.T, np.eye(3), atol=1e-3)


def test_roots_of_counts_survive_centring_each_domain():
    rng = np.random.default_rng(0)
    counts = [rng.poisson(rate, size=(400, 3)).astype(float) for rate in (0.2, 0.5)]
    found = rooted(Domains(*(X - X.mean(axis=0) for X in counts)))
    np.testing.assert_allclose([found.source, found.target], np.sqrt(counts), atol=1e-7)


def test_harmonising_moves_measurements_and_leaves_indicators():
    rng = np.random.default_rng(0)
    source = np.column_stack([rng.normal(size=500), rng.random(500) < 0.2, np.ones(500)])
    target = np.column_stack([source[:, 0] + 7, rng.random(500) < 0.7, np.ones(500)])
    step = harmoniser(source, target)
    np.testing.assert_allclose(step(target), np.column_stack([source[:, 0], target[:, 1:]]))


def test_firm_beliefs_have_the_shares_that_were_asked_for():
    beliefs = np.random.default_rng(0).dirichlet([3, 3, 3], 500)
    held = held_to_shares(beliefs, np.array([0.7, 0.2, 0.1]))[0]
    np.testing.assert_allclose(held.mean(axis=0), [0.7, 0.2, 0.1], atol=0.01)


def test_each_pseudo_class_gives_its_surest_rows():
    sure = np.array([0.99, 0.98, 0.97, 0.96, 0.4, 0.3])
    assert most_confident(np.column_stack([sure, 1 - sure]), 0.5).tolist() == [0, 1, 5]


def test_ranks_and_folds_follow_the_classes():
    y = np.array([1, 0, 1, 1, 0, 2])
    assert ranks_in_class(y, -np.arange(6.0)).tolist() == [2, 1, 1, 0, 0, 0]
    folds = folds_by_class(y, 3, np.random.default_rng(0))
    assert sorted(np.concatenate(folds)) == list(range(6))
    assert all(len(set(y[fold])) == 2 for fold in folds)
