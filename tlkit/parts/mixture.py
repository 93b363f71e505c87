"""Labelled Gaussian mixtures: p(x, y) = Σ_k π_k P(y|k) N(x | μ_k, Λ_k⁻¹)."""

import functools

import attrs
import numpy as np

from tlkit.core.arrays import Array, Codes
from tlkit.core.stored import require_shapes, require_vectors, stored
from tlkit.numerics.blocks import row_blocks
from tlkit.numerics.neighbours import squared_distances
from tlkit.numerics.probabilities import ScoringModel


@stored("mixture")
@attrs.frozen(eq=False)
class Mixture(ScoringModel):
    """K components in r dimensions, for c classes. As a map, it gives each class's score.

    `weights` is π (K), `label_table` is P(y|k) (K × c) and `means` is K × r. Each of `factors`
    is an r × r matrix F; there is one for each component, or one that all share. Λ_k is FFᵀ
    divided by `widths`[k]. `temperature` softens the class probabilities and changes no decision.
    """

    weights: Array
    label_table: Array
    means: Array
    factors: Array
    temperature: float = 1.0
    widths: Array | None = None

    def check_stored(self) -> None:
        require_shapes("k kc kr frs", self.weights, self.label_table, self.means, self.factors)
        require_vectors(self.temperature, self.widths)

    @property
    def shared(self) -> bool:
        return len(self.factors) == 1 and self.widths is None

    @functools.cached_property
    def precisions(self) -> Array:
        products = self.factors @ self.factors.mT
        return products if self.widths is None else products / self.widths[:, None, None]

    @functools.cached_property
    def mean_precision(self) -> Array:
        """Λ̄ = Σ_k π_k Λ_k."""
        return self.precisions[0] if self.shared else np.tensordot(self.weights, self.precisions, 1)

    @functools.cached_property
    def log_scales(self) -> Array:
        """Each component's log π_k N(μ_k | μ_k, Λ_k⁻¹)."""
        normaliser = self.means.shape[1] / 2 * np.log(2 * np.pi * self._widths)
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights)
        return np.asarray(logs + np.linalg.slogdet(self.factors)[1] - normaliser)

    @functools.cached_property
    def _widths(self) -> Array:
        return np.ones(len(self.means)) if self.widths is None else self.widths

    def log_densities(self, Z: Array) -> Array:
        """Rows × K: log π_k N(z | μ_k, Λ_k⁻¹)."""
        return self.log_scales - self.distances(Z) / 2

    def distances(self, Z: Array) -> Array:
        """Rows × K: (z − μ_k)ᵀ Λ_k (z − μ_k)."""
        if len(self.factors) == 1:
            factor = self.factors[0]
            return squared_distances(Z @ factor, self.means @ factor) / self._widths
        distances = np.empty((len(Z), len(self.means)))
        factors, centres = self.side_by_side
        for block in row_blocks(len(Z), len(centres) // 4):
            whitened = Z[block] @ factors
            whitened -= centres
            whitened = whitened.reshape(len(whitened), len(self.means), -1)
            distances[block] = np.einsum("nki,nki->nk", whitened, whitened)
        return distances / self._widths

    @functools.cached_property
    def side_by_side(self) -> tuple[Array, Array]:
        """All the factors F_k as one matrix, and all μ_k F_k as one row."""
        factors = np.ascontiguousarray(self.factors)  # Rounding is then the same after loading.
        return np.hstack(list(factors)), (self.means[:, None] @ factors).ravel()

    def scores(self, X: Array) -> Array:
        # Summed in logs class by class: a converted LVQ model's densities underflow.
        order, log_labels, starts, owners = self._by_class
        terms = self.log_densities(X)[:, order] + log_labels
        if len(order) > len(starts):
            top = np.maximum.reduceat(terms, starts, axis=1)
            terms = top + np.log(np.add.reduceat(np.exp(terms - top[:, owners]), starts, axis=1))
        return terms / self.temperature

    __call__ = scores

    @functools.cached_property
    def _by_class(self) -> tuple[Codes, Array, Codes, Codes]:
        """The pairs (k, y) with P(y|k) > 0, by class: k, log P(y|k), where each y starts, and y."""
        classes, components = np.nonzero(self.label_table.T)
        starts = np.searchsorted(classes, np.arange(self.label_table.shape[1]))
        return components, np.log(self.label_table[components, classes]), starts, classes


@stored("least-distance")
@attrs.frozen(eq=False)
class LeastDistance:
    """The map from a row to one column: its squared distance from the nearest of `points`."""

    points: Array

    def __call__(self, X: Array) -> Array:
        return np.asarray(squared_distances(X, self.points).min(axis=1, keepdims=True))
