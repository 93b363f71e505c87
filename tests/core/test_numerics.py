import numpy as np
import pytest
import scipy.spatial
from sklearn.covariance import oas

from tlkit import Labelled, numerics

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 4])
def test_nearest_matches_a_tree_even_far_from_the_origin(count):
    rows, points = RNG.normal(size=(900, 5)) + 1e8, RNG.normal(size=(1000, 5)) + 1e8
    expected = scipy.spatial.KDTree(points).query(rows, k=list(range(1, count + 1)))[1]
    assert np.array_equal(np.sort(numerics.nearest(rows, points, count)), np.sort(expected))


@pytest.mark.parametrize("shape", [(60, 8), (8, 60), (200, 40)])
def test_principal_axes_match_the_svd(shape):
    X = RNG.normal(size=shape)
    axes, singular = numerics.principal_axes(X, 5)
    _, values, rows = np.linalg.svd(X)
    np.testing.assert_allclose(singular, values[:5])
    np.testing.assert_allclose(np.abs(rows[:5] @ axes), np.eye(5), atol=1e-8)


def test_shrinkage_matches_scikit_learn():
    X = RNG.normal(size=(30, 12)) * np.arange(1, 13)
    found = numerics.shrinkage_intensity(np.linalg.eigvalsh(X.T @ X / 30), 12, 30)
    assert found == pytest.approx(oas(X, assume_centered=True)[1])


def test_a_column_that_is_constant_up_to_rounding_is_not_blown_up():
    assert numerics.Scaler.fit(np.full((1000, 1), 0.1), weights=RNG.random(1000)).scale == 1


def test_temperature_is_recovered():
    logits = RNG.normal(size=(20000, 4))
    codes = (logits + RNG.gumbel(size=logits.shape)).argmax(axis=1)
    assert numerics.fit_temperature(50 * logits, codes) == pytest.approx(50, rel=0.05)


def test_folds_keep_groups_whole_and_hold_each_row_once():
    groups = RNG.integers(7, size=50)
    folds = numerics.folds_by_group(50, groups, 5, RNG)
    assert sorted(np.concatenate(folds)) == list(range(50))
    assert sum(len(set(groups[fold])) for fold in folds) == 7
    assert len(numerics.folds_by_group(3, np.zeros(3, int), 5)) == 3


def test_holding_out_takes_whole_groups_unless_a_class_would_go():
    X, y = RNG.normal(size=(60, 2)), np.arange(60) % 2
    held = numerics.rows_to_hold_out(Labelled(X, y, groups=np.arange(60) // 10), 1 / 3, RNG)
    assert sorted(held.reshape(6, 10).sum(axis=1)) == [0, 0, 0, 0, 10, 10]
    held = numerics.rows_to_hold_out(Labelled(X, y, groups=y), 1 / 3, RNG)
    assert np.bincount(y[held]).tolist() == [10, 10]


def test_equal_rows_are_found_whatever_their_layout():
    import scipy.sparse

    rng = np.random.default_rng(0)
    among, rows = rng.integers(-1, 2, (2, 300, 6)).astype(float)
    same = (rows[:, None] == among).all(axis=2)
    expected = np.where(same.any(axis=1), same.argmax(axis=1), -1)
    assert 0 < (expected < 0).mean() < 1
    for layout in np.float32, np.asfortranarray, scipy.sparse.csr_array, lambda X: -(0 - X):
        assert np.array_equal(numerics.equal_rows(layout(rows), among), expected)
    assert (numerics.equal_rows(rows, among[:0]) == -1).all()
    assert numerics.row_hashes(np.array([[1.5, 0, -2]])).tolist() == [9163768477951388069]
