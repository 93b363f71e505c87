"""The fitted model of EM transfer, and what it keeps of the target for its next recalibration."""

import functools
from collections.abc import Mapping
from typing import ClassVar, Self

import attrs
import numpy as np

from tlkit import Array, Codes, require_memory, stored
from tlkit.numerics import ScoringModel, class_means, one_hot, principal_axes, ranks_in_class
from tlkit.parts import FEWEST_ROWS, Affine, Chain, Scaler, Softmax, Sum, require_shapes
from tlkit_em.source import SourceModel, few_rows

_MOST_SHOTS = 200  # Of each class. New ones push out the oldest.
_HORIZON = 200  # Rows of a component. Older ones fade, so that a model follows a slow drift.
_IMAGINED_ROWS = 10  # Of each component: what the source counts as, before a first update.
_PAIRS = 100  # Of sigma points, so that each of a few components gets much of the covariance.


@stored("em-summary")
@attrs.frozen(eq=False)
class Moments:
    """Rows, as the `sizes` and `means` of the classes or components that they fell into.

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
        mixture, restore = source.mixture, source.coordinates.restore
        values, vectors = np.linalg.eigh(source.within)
        root = (vectors * np.sqrt(values.clip(0))).T @ restore.matrix
        rows = float(_IMAGINED_ROWS * len(mixture.weights))
        return cls(rows * mixture.weights, restore(mixture.means), root, rows)

    @classmethod
    def of_shots(cls, X: Array, y: Codes, n_classes: int, rank: int) -> Self:
        """Of the latest shots of each class."""
        if not len(y):
            return cls.empty(n_classes, X.shape[1])
        latest = ranks_in_class(y, -np.arange(len(y), dtype=float)) < _MOST_SHOTS
        X, y, labels = X[latest], y[latest], one_hot(y[latest], n_classes)
        sizes, means = labels.sum(axis=0), class_means(X, labels)
        root = _shortened(X - means[y], rank)[: len(y) - np.count_nonzero(sizes)]
        return cls(sizes, means, root / np.sqrt(len(y)), float(len(y)))

    def stand_ins(self) -> tuple[Array, Codes]:
        """As many labelled rows as the shots were, with exactly their means and covariance."""
        y = np.repeat(np.arange(len(self.sizes)), self.sizes.astype(int))
        draws = np.random.default_rng(0).normal(size=(len(y), len(self.root)))
        draws -= class_means(draws, one_hot(y, len(self.sizes)))[y]
        return self.means[y] + np.sqrt(len(y)) * np.linalg.qr(draws)[0] @ self.root, y

    def absorbing(self, X: Array, memberships: Array, shares: Array, rank: int) -> Self:
        """With more rows. A component forgets only as far as it gets new rows."""
        kept = np.minimum(self.sizes, _HORIZON)
        sizes = kept + memberships.sum(axis=0)
        # The mean of a few stray rows would give them away, and mislead the map.
        memberships = memberships * (sizes >= min(FEWEST_ROWS, sizes.max()) / 2)
        if not (added := memberships.sum(axis=0)).any():
            return self
        totals = kept[:, None] * self.means + memberships.T @ X
        means = totals / np.maximum(kept + added, 1e-300)[:, None]
        weights = memberships @ _balance(added, shares)
        beliefs = memberships / memberships.sum(axis=1, keepdims=True).clip(1e-300)
        residuals = (X - beliefs @ class_means(X, memberships)) * np.sqrt(weights)[:, None]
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


@stored("em-memory", version=2)
@attrs.frozen(eq=False)
class Memory:
    """The shots by class, the unlabelled rows by component, and how the map was fitted to them."""

    shots: Moments
    unlabelled: Moments
    plan: MapPlan
    columns: tuple[str, ...] | None

    @property
    def reveals(self) -> str:
        return few_rows(self.shots.sizes, "shots") or few_rows(self.unlabelled.sizes, "target rows")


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

    Rows first pass any `front`, which turns a ring back or reduces sparse rows. `mapping` leads on
    into the source model's coordinates. `prior` and `penalty` are the H0 and λ that were used; λ is
    infinite where the shots showed no shift. A class's score is `share` times the source model's,
    plus the `correction`, plus a `bias` for known shares. `memory` serves the next recalibration.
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
    front: Affine | None = None
    bias: Array | None = None

    def check_stored(self) -> None:
        means, matrix = self.source.mixture.means, self.mapping.matrix
        n_classes = self.source.mixture.label_table.shape[1]
        require_shapes("kr r", means, self.mapping.offset)
        if self.bias is not None:
            require_shapes("kc c", self.source.mixture.label_table, self.bias)
        if self.memory is None:
            return
        shots, rows, plan = self.memory.shots, self.memory.unlabelled, self.memory.plan
        require_shapes("kr wr k kw aw", means, matrix, rows.sizes, rows.means, rows.root)
        require_shapes("wr s sw aw", matrix, shots.sizes, shots.means, shots.root)
        require_shapes("wr wb wr r", matrix, plan.basis, plan.prior.matrix, plan.prior.offset)
        are_counts = np.isin(shots.sizes, range(_MOST_SHOTS + 1)).all() and (rows.sizes >= 0).all()
        if not are_counts or len(shots.sizes) > n_classes or len(shots.root) > shots.sizes.sum():
            raise ValueError("the counts in the memory of EM transfer are impossible")

    @property
    def H(self) -> Array:
        """Source features × target features, in the user's units."""
        cells = self.width * len(self.source.coordinates.spread)
        require_memory(cells, "The matrix H", "Call `transform`, which never forms it.")
        mapping = self.front.then(self.mapping) if self.front else self.mapping
        return mapping.then(self.source.coordinates.restore).matrix.T

    @property
    def intercept(self) -> Array:
        return self.transform(np.zeros(self.width))

    @property
    def width(self) -> int:
        return len((self.front or self.mapping).matrix)

    @property
    def parts(self) -> Softmax:
        return Softmax(Chain((self.front, self._scores)) if self.front else self._scores)

    @functools.cached_property
    def _scores(self) -> Chain | Sum:
        mixture = self.source.mixture
        softened = attrs.evolve(mixture, temperature=mixture.temperature / self.share)
        mapped = Chain((self.mapping, softened))
        scores = mapped if self.correction is None else Sum((mapped, self.correction))
        if self.bias is None:
            return scores
        return Chain((scores, Scaler(-self.bias, np.ones(len(self.bias)))))

    def transform(self, X: Array) -> Array:
        return self.source.coordinates.restore(self.mapping(self.front(X) if self.front else X))

    def scores(self, X: Array) -> Array:
        return self._scores(self.front(X) if self.front else X)

    def log_densities(self, X: Array) -> Array:
        """Rows × K: the components' scores for rows behind the front. It needs a memory."""
        mixture = self.source.mixture
        logs = mixture.log_densities(self.mapping(X)) * (self.share / mixture.temperature)
        if self.correction is not None:
            project, own = self.correction.steps
            logs += own.log_densities(project(X)) / own.temperature
        return logs
