"""Training a labelled Gaussian mixture by EM, from a start by k-means."""

from typing import Self

import attrs
import numpy as np

from tlkit import Array, Codes, Rng
from tlkit.numerics import class_means, nearest, one_hot, shrinkage_intensity
from tlkit.parts import Mixture
from tlkit_em.em import e_step
from tlkit_em.settings import MixtureSettings
from tlkit_em.source import Coordinates, SourceModel, few_rows, pooled_covariance, require_room

# The automatic choices have floors, because the model must also suit rows from another domain.
_LEAST_SHRINKAGE = 0.02
_LEAST_LOCAL_SHRINKAGE = 0.5
_TINY = 1e-10
_MOST_STEPS, _CONVERGED = 100, 1e-4  # The latter is a gain in the trace.
_MOST_ROWS = 5000  # More would not give a better start.


@attrs.frozen(eq=False)
class CovariancePrior:
    """Shrinkage, as `strength` imagined rows with the given covariance Ψ.

    It stays fixed while EM runs, so the penalised likelihood never falls.
    """

    covariance: Array
    strength: float
    shared: bool

    @classmethod
    def choose(cls, Z: Array, memberships: Array, shared: bool, shrinkage: float | None) -> Self:
        """A shared covariance shrinks towards a sphere, and local ones towards the shared one."""
        n_rows, (n_components, width) = memberships.sum(), (memberships.shape[1], Z.shape[1])
        pooled = _scatters(Z, memberships, class_means(Z, memberships), shared=True)[0] / n_rows
        variance = np.trace(pooled) / width
        sphere = np.eye(width) * (variance if variance > _TINY else 1)
        automatic = shrinkage_intensity(np.linalg.eigvalsh(pooled), width, n_rows - n_components)
        automatic = max(automatic, _LEAST_SHRINKAGE)
        if shared:
            towards, share = sphere, automatic
        else:
            n_rows /= n_components
            towards = (1 - automatic) * pooled + automatic * sphere
            share = max(width / (width + n_rows), _LEAST_LOCAL_SHRINKAGE)
        share = float(np.clip(share if shrinkage is None else shrinkage, _TINY, 1 - _TINY))
        return cls(towards, n_rows * share / (1 - share), shared)

    def log_density(self, mixture: Mixture) -> float:
        """(ν/2) Σ_k (log det Λ_k − tr ΨΛ_k), less its value at Λ_k = Ψ⁻¹."""
        products = self.covariance @ mixture.precisions
        terms = np.linalg.slogdet(products)[1] - np.trace(products, axis1=1, axis2=2)
        return float(self.strength / 2 * (terms + len(self.covariance)).sum())


def maximise(Z: Array, memberships: Array, label_table: Array, prior: CovariancePrior) -> Mixture:
    """The M-step, from each row's weight in each component."""
    sizes, means = memberships.sum(axis=0), class_means(Z, memberships)
    counts = sizes.sum(keepdims=True) if prior.shared else sizes
    scatters = _scatters(Z, memberships, means, prior.shared) + prior.strength * prior.covariance
    roots = np.linalg.cholesky(scatters / (counts + prior.strength)[:, None, None])
    weights = np.maximum(sizes / sizes.sum(), np.finfo(float).tiny)
    return Mixture(weights, label_table, means, np.linalg.inv(roots).mT)


def train_mixture(
    settings: MixtureSettings, coordinates: Coordinates, Z: Array, y: Codes, rng: Rng
) -> SourceModel:
    """Its trace is the penalised log likelihood per row after each iteration."""
    components, per_class = settings.components, settings.per_class
    labels = one_hot(y, y.max() + 1)
    start = cluster_each_class(Z, y, components, rng) if per_class else cluster(Z, components, rng)
    memberships = one_hot(start, start.max() + 1)
    require_room(Z.shape[1], 4 * memberships.shape[1])
    label_table = class_means(labels, memberships)
    if not per_class:  # EM could never move a probability away from zero.
        label_table = 0.99 * label_table + 0.01 * labels.mean(axis=0)
    prior = CovariancePrior.choose(Z, memberships, settings.shared, settings.shrinkage)
    trace: list[float] = []
    for _ in range(_MOST_STEPS):
        mixture = maximise(Z, memberships, label_table, prior)
        previous = memberships
        memberships, likelihoods = e_step(mixture, Z, y)
        trace.append((likelihoods.sum() + prior.log_density(mixture)) / len(Z))
        if np.array_equal(memberships, previous) or np.diff([-np.inf, *trace])[-1] < _CONVERGED:
            break
        if not per_class:
            label_table = class_means(labels, memberships + np.finfo(float).tiny)
    traces = {"objective": np.array(trace)}
    reveals = few_rows(memberships.sum(axis=0), "source rows")
    return SourceModel(coordinates, mixture, None, traces, pooled_covariance(mixture), reveals)


def covariance_about(mixture: Mixture, Z: Array, y: Codes) -> Array:
    """The shrunk covariance of labelled rows within the components that they fall into."""
    rows = slice(None, None, -(-len(Z) // 20_000))
    memberships = e_step(mixture, Z[rows], y[rows])[0]
    prior = CovariancePrior.choose(Z[rows], memberships, shared=True, shrinkage=None)
    shared = maximise(Z[rows], memberships, mixture.label_table, prior)
    return np.linalg.inv(shared.precisions[0])


def _scatters(Z: Array, memberships: Array, means: Array, shared: bool) -> Array:
    """Σ_j γ_jk (z_j − μ_k)(z_j − μ_k)ᵀ for each component, or summed over them if `shared`."""
    if shared:  # The total scatter, less that between the components: one product for them all.
        sizes, weights = memberships.sum(axis=0), memberships.sum(axis=1)
        centre = sizes @ means / sizes.sum()
        total, between = Z - centre, (means - centre) * np.sqrt(sizes)[:, None]
        total *= np.sqrt(weights)[:, None]
        return np.asarray(total.T @ total - between.T @ between)[None]
    scatters = np.empty((len(means), Z.shape[1], Z.shape[1]))
    for k, (weights, mean) in enumerate(zip(memberships.T, means, strict=True)):
        rows = np.flatnonzero(weights > 1e-16 * weights.max())
        residuals = (Z[rows] - mean) * np.sqrt(weights[rows])[:, None]
        scatters[k] = residuals.T @ residuals
    return scatters


def cluster(Z: Array, count: int, rng: Rng) -> Codes:
    """A cluster number for each row. No cluster is empty, so there may be fewer than `count`."""
    from sklearn.cluster import KMeans

    sample = np.unique(Z[rng.permutation(len(Z))[:_MOST_ROWS]], axis=0)
    means = KMeans(min(count, len(sample)), n_init=3, random_state=rng.integers(2**31)).fit(sample)
    return np.unique(nearest(Z, means.cluster_centers_)[:, 0], return_inverse=True)[1]


def cluster_each_class(Z: Array, y: Codes, count: int, rng: Rng) -> Codes:
    """Up to `count` clusters within each class, numbered class by class."""
    if count == 1:
        return y
    seed = rng.integers(2**31)  # The same for each class, so that their order does not matter.
    numbers = y * count
    for code in range(y.max() + 1):
        numbers[y == code] += cluster(Z[y == code], count, np.random.default_rng(seed))
    return np.unique(numbers, return_inverse=True)[1]
