"""A source classifier: a mixture, its coordinates, and any LVQ model that it was made from."""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from tlkit import Array, Codes, Rng, dense, require_memory, stored
from tlkit.numerics import (
    Affine,
    Scaler,
    ScoringModel,
    class_means,
    leading_axes,
    one_hot,
    principal_axes,
    sketched_axes,
    stays_sparse,
)
from tlkit.parts import FEWEST_ROWS, Chain, Mixture, Softmax, require_indices, require_shapes
from tlkit_em.em import e_step

_EXACT_UP_TO = 2000  # Rows or columns. Beyond, exact principal axes take seconds to minutes.
# A mixture decides as the nearest prototype does only when its components are narrow. Their
# variance is this share of the squared distance between prototypes.
_NARROW = 1e-8
_SPECTRUM_FLOOR = 1e-6  # Of the largest eigenvalue, as Ω may have low rank.


@stored("em-coordinates")
@attrs.frozen(eq=False)
class Coordinates:
    """`embed` takes source rows to a model's coordinates, and `restore` takes those back.

    `spread` is the standard deviation of each source feature.
    """

    embed: Affine
    restore: Affine
    spread: Array

    @classmethod
    def fit(cls, X: Array, dimensions: int | None, rng: Rng) -> Self:
        """Standardisation, then PCA if X is wider than `dimensions`."""
        scaler = Scaler.fit(X)
        if dimensions is not None and X.shape[1] > dimensions and stays_sparse(X):
            # Standardised, every rare column would be an axis of its own.
            spread = Scaler.spread(X)
            scaler = Scaler(scaler.centre, np.sqrt(spread**2 + (np.mean(spread**2) or 1)))
            return cls.along(scaler, sketched_axes(X * (1 / scaler.scale), dimensions, rng)[0])
        X = dense(X)
        if dimensions is None or X.shape[1] <= dimensions:
            require_room(X.shape[1], 8)
            return cls.along(scaler, np.eye(X.shape[1]))
        if min(X.shape) <= _EXACT_UP_TO:
            return cls.along(scaler, principal_axes(scaler(X), dimensions)[0])
        return cls.along(scaler, leading_axes(scaler(X), dimensions, rng))

    @classmethod
    def along(cls, scaler: Scaler, axes: Array) -> Self:
        embed = Affine.linear(axes / scaler.scale[:, None], scaler.centre)
        return cls(embed, Affine(axes.T * scaler.scale, scaler.centre), scaler.scale)


@stored("em-prototypes")
@attrs.frozen(eq=False)
class Prototypes:
    """K labelled points. A row takes the label of the one with the least ‖Ω_k (z − w_k)‖².

    `omegas` holds one matrix for each point, or one that all share; it may have few rows.
    """

    points: Array
    labels: Codes
    omegas: Array

    def by_class(self) -> Codes:
        """Classes × the most points that one has: its points, the last repeated to fill the row."""
        counts = np.bincount(self.labels)[:, None]
        places = counts.cumsum(axis=0) - counts + np.minimum(np.arange(counts.max()), counts - 1)
        return np.asarray(self.labels.argsort(kind="stable")[places])

    def as_mixture(self) -> Mixture:
        """One narrow component for each prototype, with Λ_k = Ω_kᵀΩ_k / σ² and equal weights.

        It decides as the nearest prototype does. Its temperature softens only its probabilities.
        """
        values, vectors = np.linalg.eigh(self.omegas.mT @ self.omegas)
        values = np.maximum(values, _SPECTRUM_FLOOR * values[:, -1:])
        weights = np.full(len(self.points), 1 / len(self.points))
        label_table = one_hot(self.labels, self.labels.max() + 1)
        wide = Mixture(weights, label_table, self.points, vectors * np.sqrt(values)[:, None])
        rivals = np.where(self.labels[:, None] == self.labels, np.inf, wide.distances(self.points))
        spacing = np.median(rivals.min(axis=1)) or 1.0
        # Until source rows calibrate them, probabilities put rivals four deviations apart.
        factors = wide.factors / np.sqrt(_NARROW * spacing)
        return attrs.evolve(wide, factors=factors, temperature=1 / (16 * _NARROW))


@stored("em-source")
@attrs.frozen(eq=False)
class SourceModel(ScoringModel):
    """All that transfer needs to know of the source.

    `prototypes` is the LVQ model that the mixture was converted from, if any. `covariance` is
    that of source rows about their components, unless the model does not show it.
    `reveals` is set if some component rests on a few rows.
    """

    coordinates: Coordinates
    mixture: Mixture
    prototypes: Prototypes | None = None
    trace: Mapping[str, Array] = attrs.field(factory=dict)
    covariance: Array | None = None
    reveals: str = ""

    def check_stored(self) -> None:
        embed, restore, means = self.coordinates.embed, self.coordinates.restore, self.mixture.means
        require_shapes("kr wr rw r", means, embed.matrix, restore.matrix, embed.offset)
        require_shapes("wr w w", embed.matrix, restore.offset, self.coordinates.spread)
        if self.covariance is not None:
            require_shapes("kr rr", means, self.covariance)
        if lvq := self.prototypes:
            require_shapes("kr kr nmr", means, lvq.points, lvq.omegas)
            require_indices(lvq.labels, self.mixture.label_table.shape[1], (len(means),))

    @property
    def parts(self) -> Softmax:
        return Softmax(Chain((self.coordinates.embed, self.mixture)))

    @property
    def within(self) -> Array:
        """The `covariance`, or what the mixture suggests for it."""
        if self.covariance is None:
            return pooled_covariance(self.mixture) * self.mixture.temperature
        return self.covariance

    def by_label(self, Z: Array, y: Codes) -> Array:
        """Memberships of rows that may lie far off, among only their labels' likely components."""
        table = self.mixture.label_table
        likely = table * (table >= table.max(axis=0) / 4)
        firm = self.mixture  # Which has its determinants at hand.
        if (likely != table).any():
            firm = attrs.evolve(firm, label_table=likely)
        return e_step(firm, Z, y)[0]

    def recentred(self, X: Array, y: Codes) -> Self:
        """With each component at the mean of its labelled rows, if it has any."""
        rows = self.coordinates.embed(X)
        memberships = self.by_label(rows, y)
        seen = memberships.sum(axis=0)[:, None] >= 0.5
        means = np.where(seen, class_means(rows, memberships), self.mixture.means)
        return attrs.evolve(self, mixture=attrs.evolve(self.mixture, means=means), prototypes=None)

    def scores(self, X: Array) -> Array:
        return self.mixture.scores(self.coordinates.embed(X))


def pooled_covariance(mixture: Mixture) -> Array:
    """Σ_k π_k Λ_k⁻¹."""
    covariances = np.linalg.inv(mixture.precisions)
    return covariances[0] if mixture.shared else np.tensordot(mixture.weights, covariances, 1)


def few_rows(sizes: Array, whose: str) -> str:
    """What means of so many rows reveal, as `save` tells it."""
    are_few = ((sizes > 0) & (sizes < FEWEST_ROWS)).any()
    return f"means of under {FEWEST_ROWS} {whose}" if are_few else ""


def require_room(width: int, matrices: int) -> None:
    """For work that holds so many square matrices at once."""
    remedy = "Use fewer `dimensions` or components, and not paper=true."
    require_memory(matrices * width**2, f"EM transfer in {width:,} dimensions", remedy)
