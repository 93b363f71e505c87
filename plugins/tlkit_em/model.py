"""The fitted model of EM transfer, and what it keeps of the target for its next recalibration."""

import functools
from collections.abc import Mapping
from typing import ClassVar, Self

import attrs
import numpy as np

from tlkit import Array, Codes, stored
from tlkit.numerics import (
    Affine,
    ScoringModel,
    class_means,
    one_hot,
    principal_axes,
    ranks_in_class,
)
from tlkit.parts import Chain, Softmax, Sum
from tlkit_em.source import SourceModel, pooled_covariance

_MOST_SHOTS = 200  # Of each class. New ones push out the oldest.
_HORIZON = 200  # Rows of a component. Older ones fade, so that a model follows a slow drift.
_IMAGINED_ROWS = 10  # Of each component: what the source counts as, before a first update.
_PAIRS = 100  # Of sigma points, so that each of a few components gets much of the covariance.


@stored("em-summary")
@attrs.frozen(eq=False)
class Moments:
    """Unlabelled rows, as the `sizes` and `means` of the components that they fell into.

    Their covariance about those means is `root`ᵀ `root`, and rests on `support` rows.
    """

    sizes: Array
    means: Array
    root: Array
    support: float = 0.0

    @classmethod
    def empty(cls, components: int, width: int) -> Self:
        return cls(np.zeros(components), np.zeros((components, width)), np.empty((0, width)))

    @classmethod
    def of_source(cls, source: SourceModel) -> Self:
        """A few imagined rows that are just like the source's."""
        mixture, restore, covariance = source.mixture, source.coordinates.restore, source.covariance
        if covariance is None:
            covariance = pooled_covariance(mixture) * mixture.temperature
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(values.clip(0))).T @ restore.matrix
        rows = float(_IMAGINED_ROWS * len(mixture.weights))
        return cls(rows * mixture.weights, restore(mixture.means), root, rows)

    def absorbing(self, X: Array, memberships: Array, shares: Array, rank: int) -> Self:
        """With more rows. A component forgets only as far as it gets new rows."""
        added = memberships.sum(axis=0)
        kept = np.minimum(self.sizes, _HORIZON)
        totals = kept[:, None] * self.means + memberships.T @ X
        means = totals / np.maximum(kept + added, 1e-300)[:, None]
        weights = memberships @ _balance(added, shares)
        residuals = (X - memberships @ class_means(X, memberships)) * np.sqrt(weights)[:, None]
        old = min(self.support, _HORIZON * len(shares))
        support = old + weights.sum()
        root = _shortened(np.vstack([np.sqrt(old) * self.root, residuals]), rank)
        return type(self)(kept + added, means, root / np.sqrt(support), float(support))

    def sigma_points(self, shares: Array, weight: float) -> tuple[Array, Array]:
        """A few rows with these means and this covariance, and their weight in each component.

        Together they count as at most `weight` shots. They are pairs on both sides of a mean.
        """
        if not (self.support and weight):
            return self.means[:0], np.empty((0, len(self.sizes)))
        sizes = self.sizes * _balance(self.sizes, shares) * min(weight / self.sizes.sum(), 1)
        present, rank = np.flatnonzero(sizes > 1e-6 * sizes.sum()), len(self.root)
        each = min(rank, -(-max(rank, _PAIRS) // len(present)))
        components, axes = np.repeat(present, each), np.arange(each * len(present)) % rank
        weights = sizes[components] / each
        steps = self.root[axes] * np.sqrt(weights.sum() / np.bincount(axes, weights))[axes, None]
        memberships = one_hot(components, len(sizes)) * weights[:, None] / 2
        centres = self.means[components]
        return np.vstack([centres + steps, centres - steps]), np.vstack([memberships, memberships])


@stored("em-plan")
@attrs.frozen(eq=False)
class MapPlan:
    """The map is `prior`, which is H0, plus a ridge regression on the features X @ `basis`."""

    basis: Array
    name: str
    prior: Affine
    penalty: float
    intercept: bool


@stored("em-memory")
@attrs.frozen(eq=False)
class Memory:
    """The shots, oldest first; the unlabelled rows; and how the map was fitted to them."""

    X: Array
    y: Codes
    unlabelled: Moments
    plan: MapPlan
    columns: tuple[str, ...] | None

    def suits(self, X: Array, columns: tuple[str, ...] | None) -> bool:
        """Whether rows have the features of those in memory, as far as names and widths show."""
        differ = columns and self.columns and columns != self.columns
        return X.shape[1] == self.X.shape[1] and not differ

    def bounded(self) -> Self:
        """With only the latest shots of each class."""
        latest = ranks_in_class(self.y, -np.arange(len(self.y), dtype=float)) < _MOST_SHOTS
        return attrs.evolve(self, X=self.X[latest], y=self.y[latest])


def _balance(sizes: Array, shares: Array) -> Array:
    """Factors by which no component outweighs its share in the source, and uneven rows count less.

    Otherwise the stray rows of one common class would drag the rare classes' means along.
    """
    found = sizes / sizes.sum()
    kept = np.minimum(found, shares)
    factors: Array = kept / np.maximum(found, 1e-300) * kept.sum() ** 2
    return factors


def _shortened(rows: Array, rank: int) -> Array:
    """At most `rank` rows with the same scatter, or with its leading part."""
    lengths = np.linalg.norm(rows, axis=0)
    axes, singular = principal_axes(rows / np.where(lengths > 0, lengths, 1), rank)
    root: Array = (axes * singular).T * lengths
    return root


@stored("em-transfer")
@attrs.frozen(eq=False)
class MappedModel(ScoringModel):
    """A source model behind the map x ↦ Hx + `intercept`, with a correction for each class.

    `mapping` is that map into the source model's coordinates. `prior` and `penalty` are the H0 and
    λ that were used; λ is infinite where the shots showed no shift. A class's score is `share`
    times the source model's, plus the `correction`. `memory` serves only the next recalibration.
    """

    maps_to_source: ClassVar = True

    source: SourceModel
    mapping: Affine
    prior: str
    penalty: float
    trace: Mapping[str, Array]
    correction: Chain | None = None
    share: float = 1.0
    memory: Memory | None = None
    explanation: str = ""

    @property
    def H(self) -> Array:
        """Source features × target features, in the user's units."""
        return self.mapping.then(self.source.coordinates.restore).matrix.T

    @property
    def intercept(self) -> Array:
        return self.source.coordinates.restore(self.mapping.offset)

    @functools.cached_property
    def parts(self) -> Softmax:
        mixture = self.source.mixture
        softened = attrs.evolve(mixture, temperature=mixture.temperature / self.share)
        mapped = Chain((self.mapping, softened))
        return Softmax(mapped if self.correction is None else Sum((mapped, self.correction)))

    def transform(self, X: Array) -> Array:
        return self.source.coordinates.restore(self.mapping(X))

    def scores(self, X: Array) -> Array:
        return self.parts.scores(X)

    def log_densities(self, X: Array) -> Array:
        """Rows × K: scores for components instead of classes. It needs a model with a memory."""
        mixture = self.source.mixture
        logs = mixture.log_densities(self.mapping(X)) * (self.share / mixture.temperature)
        if self.correction is not None:
            project, own = self.correction.steps
            logs += own.log_densities(project(X)) / own.temperature
        return logs
