"""A source classifier: a mixture, and the coordinates that it lives in."""

from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from tlkit import Array, Codes, Rng, stored
from tlkit.numerics import Affine, Scaler, ScoringModel, class_means, leading_axes, principal_axes
from tlkit.parts import Chain, Mixture, Softmax
from tlkit_em.em import e_step
from tlkit_em.limits import require_room
from tlkit_em.prototypes import Prototypes

_EXACT_UP_TO = 2000  # Rows or columns. Beyond, exact principal axes take seconds to minutes.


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


@stored("em-source")
@attrs.frozen(eq=False)
class SourceModel(ScoringModel):
    """All that transfer needs to know of the source.

    `prototypes` is the LVQ model that the mixture was converted from, if any. `covariance` is
    that of source rows about their components, unless the model does not show it.
    """

    coordinates: Coordinates
    mixture: Mixture
    prototypes: Prototypes | None = None
    trace: Mapping[str, Array] = attrs.field(factory=dict)
    covariance: Array | None = None

    @property
    def parts(self) -> Softmax:
        return Softmax(Chain((self.coordinates.embed, self.mixture)))

    def by_label(self, Z: Array, y: Codes) -> Array:
        """Memberships of rows that may lie far off, among only their labels' likely components."""
        table = self.mixture.label_table
        likely = table * (table >= table.max(axis=0) / 4)
        firm = self.mixture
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
