import numpy as np
import pytest
import scipy.stats

import tlkit
from tlkit.parts import Mixture
from tlkit.testing import blobs
from tlkit_em.em import e_step


def xor(rng, count=400):
    corners = rng.choice([-3, 3], size=(count, 2))
    return corners + rng.normal(size=(count, 2)), (corners.prod(axis=1) > 0).astype(int)


@pytest.mark.parametrize("n_factors", [1, 4])
@pytest.mark.parametrize("labels", ["soft", "crisp", "one each"])
def test_posteriors_match_scipy(n_factors, labels):
    rng = np.random.default_rng(0)
    weights, table = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(3), size=4)
    table = {"soft": table, "crisp": np.eye(3)[[1, 0, 2, 1]], "one each": np.eye(4)[::-1]}[labels]
    means, factors = rng.normal(size=(4, 5)), np.eye(5) + 0.3 * rng.normal(size=(n_factors, 5, 5))
    mixture, Z, y = (
        Mixture(weights, table, means, factors),
        rng.normal(size=(9, 5)),
        np.arange(9) % 3,
    )
    covariances = np.broadcast_to(np.linalg.inv(factors @ factors.mT), (4, 5, 5))
    normals = map(scipy.stats.multivariate_normal, means, covariances)
    joint = weights * np.column_stack([normal.pdf(Z) for normal in normals])

    by_class, labelled = joint @ table, joint * table[:, y].T
    np.testing.assert_allclose(mixture.predict_proba(Z), by_class / by_class.sum(axis=1)[:, None])
    gamma, likelihoods = e_step(mixture, Z, y)
    np.testing.assert_allclose(gamma, labelled / labelled.sum(axis=1)[:, None])
    np.testing.assert_allclose(likelihoods, np.log(labelled.sum(axis=1)))


@pytest.mark.parametrize("shared", [True, False])
def test_one_component_per_class_without_shrinkage_is_maximum_likelihood(shared):
    X, y = blobs().source
    model = tlkit.fit("source-mixture", (X, y), shared=shared, shrinkage=0).fitted
    mixture, X = model.mixture, model.coordinates.embed(X)
    covariances = np.array([np.cov(X[y == code].T, bias=True) for code in range(3)])
    expected = covariances.mean(axis=0, keepdims=True) if shared else covariances
    np.testing.assert_allclose(np.linalg.inv(mixture.precisions), expected, atol=1e-8)
    np.testing.assert_allclose(mixture.means, [X[y == code].mean(axis=0) for code in range(3)])


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("components", "per_class"), [(3, True), (6, False)])
def test_the_penalised_likelihood_never_falls(shared, components, per_class):
    rng = np.random.default_rng(1)
    options = {"components": components, "per_class": per_class, "shared": shared}
    model = tlkit.fit("source-mixture", xor(rng), **options)
    trace, (X, y) = model.trace["objective"], xor(rng)
    assert len(trace) > 3
    assert (np.diff(trace) > -1e-12).all()
    assert np.mean(model.predict(X) == y) > 0.97
