import numpy as np
import pytest

import tlkit
from tlkit.testing import blobs
from tlkit_em.lvq import Objective, glvq_cost
from tlkit_em.source import Prototypes

METRICS = ["euclidean", "diagonal", "matrix", "local"]
X, y = blobs(width=4, rows=40).source


def random_model(metric, rank=4):
    rng = np.random.default_rng(0)
    omegas = {
        "euclidean": np.eye(4)[None],
        "diagonal": np.diag(rng.uniform(0.5, 2, 4))[None],
        "matrix": rng.normal(size=(1, rank, 4)),
        "local": rng.normal(size=(6, rank, 4)),
    }[metric]
    return Prototypes(2 * rng.normal(size=(6, 4)), np.arange(6) // 2, omegas)


def distances(model, rows):
    omegas = np.broadcast_to(model.omegas, (len(model.points), *model.omegas.shape[1:]))
    pairs = list(zip(model.points, omegas, strict=True))
    return np.array([[np.sum((omega @ (x - w)) ** 2) for w, omega in pairs] for x in rows])


@pytest.mark.parametrize("metric", METRICS)
def test_the_cost_is_the_glvq_cost(metric):
    model = random_model(metric)
    margins = []
    for row, label in zip(distances(model, X), y, strict=True):
        near, far = row[model.labels == label].min(), row[model.labels != label].min()
        margins.append((near - far) / (near + far))
    expected = np.mean(1 / (1 + np.exp(-4 * np.array(margins))))
    assert glvq_cost(model, X, y)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "rank"), [*((metric, 4) for metric in METRICS), ("matrix", 2), ("local", 2)]
)
def test_gradients_match_finite_differences(metric, rank):
    model = random_model(metric, rank)
    objective = Objective(X, y, model, metric, regularisation=0.05)
    vector = objective.pack(model.points, model.omegas)
    steps = 1e-6 * np.eye(len(vector))
    slopes = np.array([objective(vector + h)[0] - objective(vector - h)[0] for h in steps]) / 2e-6
    learned = (model.omegas != 0) & (metric != "euclidean")
    free = objective.pack(np.ones_like(model.points), learned) != 0
    np.testing.assert_allclose(objective(vector)[1], slopes * free, rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize(("metric", "rank"), [*((m, None) for m in METRICS), ("local", 2)])
def test_the_mixture_decides_as_the_nearest_prototype(metric, rank):
    model = tlkit.fit("source-lvq", (X, y), metric=metric, rank=rank, prototypes=2)
    rows = np.random.default_rng(1).normal(scale=3, size=(500, 4))
    lvq = model.fitted.prototypes
    nearest = distances(lvq, model.fitted.coordinates.embed(rows)).argmin(axis=1)
    assert np.array_equal(model.predict(rows), lvq.labels[nearest])
    assert 0.5 < model.predict_proba(rows).max(axis=1).mean() < 0.99


def test_training_learns_what_class_means_cannot():
    """Long parallel classes need a metric, and a class within another needs local ones."""
    rng = np.random.default_rng(0)
    labels, noise = np.arange(600) % 2, rng.normal(size=(600, 2))
    parallel = noise @ [[3, 3], [0.1, -0.1]] + np.outer(labels, [1.5, 0])
    nested = np.column_stack([noise[:, 0], noise[:, 1] * np.where(labels, 5, 0.3)])

    def accuracy(rows, metric):
        model = tlkit.fit("source-lvq", (rows[:300], labels[:300]), metric=metric)
        assert (np.diff(model.trace["cost"]) <= 0).all()
        return np.mean(model.predict(rows[300:]) == labels[300:])

    means = np.array([parallel[labels == code].mean(axis=0) for code in (0, 1)])
    assert np.mean(np.linalg.norm(parallel[:, None] - means, axis=2).argmin(axis=1) == labels) < 0.7
    assert accuracy(parallel, "matrix") > 0.98
    assert accuracy(nested, "local") > accuracy(nested, "matrix") + 0.1
