"""A domain's own neighbourhoods, over which pseudo-labels are smoothed."""

from typing import Self

import attrs
import numpy as np
import scipy.sparse

from tlkit.core.arrays import Array, Codes, Rng, dense
from tlkit.core.stored import stored
from tlkit.numerics.blocks import row_blocks, working_precision
from tlkit.numerics.neighbours import nearest
from tlkit.numerics.probabilities import one_hot
from tlkit.numerics.projections import sketched_axes
from tlkit.numerics.scaling import Scaler, on_sphere, typical_length, unit_rows, winsorised

Sparse = scipy.sparse.csr_array

_MOST_ANCHORS = 3000  # Further rows only look up anchors, which keeps the cost linear.
_AXES = 48  # Principal axes that distances are measured on.
_SHARPNESS = 5.0  # The furthest neighbour weighs about exp(−this) of the nearest.
_LIFT = 0.3  # Of the rows' typical length.
_SPREADING_STEPS, _SETTLED = 20, 1e-3
_ONE_WAY = 0.1  # The weight of a link that only one of its ends chose, against a mutual one.


@stored("geometry")
@attrs.frozen(eq=False)
class Geometry:
    """Where a domain's rows lie relative to each other.

    Features count in units of their range: by standard deviation, a rare one would decide which
    rows are neighbours. Wide rows count `by_direction` alone.
    """

    scaler: Scaler
    by_direction: bool
    axes: Array
    lift: float

    @classmethod
    def fit(cls, X: Array, rng: Rng, weights: Array | float = 1.0) -> Self:
        X = winsorised(dense(X))
        ranges = np.where(Scaler.spread(X) > 0, np.ptp(X, axis=0), np.inf)
        scaler = Scaler(X.mean(axis=0), (ranges / np.maximum(weights, 1e-9)).astype(X.dtype))
        by_direction = X.shape[1] > _AXES
        rows = unit_rows(scaler(X)) if by_direction else scaler(X)
        axes = sketched_axes(rows, _AXES, rng)[0].astype(X.dtype)
        return cls(scaler, by_direction, axes, _LIFT * typical_length(rows @ axes))

    def __call__(self, X: Array) -> Array:
        rows = unit_rows(self.scaler(X)) if self.by_direction else self.scaler(X)
        return on_sphere(rows @ self.axes, self.lift)


@stored("graph")
@attrs.frozen(eq=False)
class Graph:
    """Anchor rows of one domain, and how any row attaches to them."""

    geometry: Geometry
    anchors: Array
    neighbours: int
    sharpness: float = _SHARPNESS
    reveals: str = "rows as the anchors of a graph"

    @classmethod
    def fit(
        cls, X: Array, neighbours: int, rng: Rng, first: int = 0, weights: Array | float = 1.0
    ) -> tuple[Self, Codes]:
        """The graph, and which rows are its anchors.

        The `first` rows are preferred, and `weights` say how much each column counts.
        """
        rows = np.r_[np.arange(first), first + rng.permutation(len(X) - first)][:_MOST_ANCHORS]
        geometry = Geometry.fit(X[rows], rng, weights)
        return cls(geometry, geometry(X[rows]), neighbours), rows

    def attach(self, X: Array) -> Sparse:
        """Rows × anchors: weights that sum to 1. An anchor leans mostly on itself."""
        found, distances = _nearest(self.geometry(X), self.anchors, self.neighbours)
        closeness = _closeness(distances, distances.min(axis=1), self.sharpness)
        return _normalised(_links(found, closeness, len(self.anchors)))

    def walk(self) -> Sparse:
        return walk_over(self.anchors, self.neighbours)

    def remoteness(self, X: Array) -> Array:
        """Each row's root mean square distance to its neighbours among the anchors."""
        squares = _nearest(self.geometry(X), self.anchors, self.neighbours)[1]
        distances: Array = np.sqrt(squares.mean(axis=1))
        return distances


def neighbour_graph(points: Array, neighbours: int) -> Sparse:
    """Points × points: the squared distance from each to its nearest others, and to itself."""
    return _links(*_nearest(points, points, neighbours), len(points))


def walk_over(points: Array, neighbours: int) -> Sparse:
    """Points × points: the transition matrix of a walk that prefers mutual neighbours."""
    found, distances = _nearest(points, points, neighbours)
    others = found != np.arange(len(found))[:, None]
    nearest_other = np.min(distances, axis=1, where=others, initial=distances.max())
    # A trace of a link to itself keeps a lone point's row from being empty.
    weights = np.where(others, _closeness(distances, nearest_other), 1e-12)
    links = _links(found, weights, len(points))
    return _normalised(_ONE_WAY * (links + links.T) + (1 - _ONE_WAY) * links.minimum(links.T))


def homophily(X: Array, y: Codes, neighbours: int, rng: Rng, weights: Array | float = 1.0) -> float:
    """How often neighbours share a label: 0 for no more than by chance, and 1 for always."""
    graph, rows = Graph.fit(X, neighbours, rng, weights=weights)
    return walk_agreement(graph.walk(), y[rows])


def walk_agreement(walk: Sparse, y: Codes, steps: int = 1, weights: Array | None = None) -> float:
    """Cohen's κ between the labels where a walk starts and where it ends, cut off at 0.

    A walk counts as the product of the `weights` of its two ends.
    """
    reached = labels = one_hot(y, y.max() + 1) * (1 if weights is None else weights[:, None])
    for _ in range(steps):
        reached = walk @ reached
    chance = np.sum((labels.sum(axis=0) / labels.sum()) ** 2)
    agreement = np.sum(labels * reached) / (labels.sum(axis=1) @ reached.sum(axis=1))
    return float(np.clip((agreement - chance) / max(1 - chance, 1e-9), 0, 1))


def spread_beliefs(walk: Sparse, votes: Array, trust: float, known: Codes, labels: Array) -> Array:
    """Each row's votes, mixed with its neighbours' beliefs as far as `trust`, from 0 to 1.

    The rows `known` pass on their one-hot `labels` instead.
    """
    precision = working_precision(votes.size)
    beliefs, followed = votes.astype(precision, order="C"), (trust * walk).astype(precision)
    own = beliefs * float(1 - trust)
    for step in range(1, _SPREADING_STEPS + 1):
        beliefs[known] = labels
        beliefs = followed @ beliefs
        beliefs += own
        if trust**step < _SETTLED:
            break
    return beliefs.astype(votes.dtype, copy=False)


def _nearest(points: Array, anchors: Array, neighbours: int) -> tuple[Codes, Array]:
    found = nearest(points, anchors, neighbours + 1)
    distances = np.empty(found.shape)
    for block in row_blocks(len(points), found.shape[1] * points.shape[1]):
        gaps = points[block, None] - anchors[found[block]]
        distances[block] = np.einsum("nki,nki->nk", gaps, gaps)
    return found, distances


def _links(found: Codes, weights: Array, n_anchors: int) -> Sparse:
    starts = np.arange(len(found) + 1) * found.shape[1]
    return Sparse((weights.ravel(), found.ravel(), starts), (len(found), n_anchors))


def _closeness(distances: Array, least: Array, sharpness: float = _SHARPNESS) -> Array:
    """1 for the nearest neighbour, falling with squared distance on each row's own scale."""
    excess = np.maximum(distances - least[:, None], 0)
    closeness: Array = np.exp(-sharpness * excess / (distances.max(axis=1)[:, None] + 1e-12))
    return closeness


def _normalised(links: Sparse) -> Sparse:
    return Sparse(scipy.sparse.diags_array(1 / links.sum(axis=1)) @ links)
