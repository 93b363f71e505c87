import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from sklearn.neighbors import kneighbors_graph

from tlkit.numerics.graph import Graph, neighbour_graph, spread_beliefs, walk_agreement, walk_over

POINTS = np.random.default_rng(0).normal(size=(60, 3))
LABELS = (POINTS[:, 0] > 0).astype(int)
WALK = walk_over(POINTS, 5)


def test_the_neighbours_are_scikit_learn_s():
    expected = kneighbors_graph(POINTS, 4, mode="distance").toarray() ** 2
    np.testing.assert_allclose(neighbour_graph(POINTS, 4).toarray(), expected)


def test_spreading_reaches_its_fixed_point():
    votes = np.eye(2)[LABELS]
    expected = np.linalg.solve(np.eye(60) - 0.6 * WALK.toarray(), 0.4 * votes)
    found = spread_beliefs(WALK, votes, 0.6, LABELS[:0], votes[:0])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_agreement_is_cohen_s_kappa_over_the_walk():
    starts, ends = WALK.nonzero()
    expected = cohen_kappa_score(LABELS[starts], LABELS[ends], sample_weight=WALK[starts, ends])
    assert walk_agreement(WALK, LABELS) == pytest.approx(expected, abs=0.01)


def test_a_label_without_weight_does_not_count():
    weights = 1.0 * (np.arange(60) >= 15)
    spoilt = np.where(weights, LABELS, 1 - LABELS)
    assert walk_agreement(WALK, spoilt, weights=weights) == pytest.approx(
        walk_agreement(WALK, LABELS, weights=weights)
    )


def test_a_column_without_weight_chooses_no_neighbours():
    rng = np.random.default_rng(0)
    graph = Graph.fit(POINTS, 5, rng, weights=np.array([1.0, 1, 0]))[0]
    np.testing.assert_allclose(graph.remoteness(POINTS * [1, 1, 9]), graph.remoteness(POINTS))
