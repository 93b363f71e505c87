"""What a model keeps of a domain: statistics of a bounded size, from which no row can be read.

The standardised rows z are described as a mixture of Gaussians of one shape,

    z ~ N(centre, axes · diag(variances − floor) · axesᵀ + floor · I),

which tells whether a new row lies among them. A source also keeps its classes and each column's
quantiles, so that rows can be drawn to stand in for it. Every stored number is shared by, or is a
mean of, at least `FEWEST_ROWS` rows.

A row outside the region of each of the model's domains is unfamiliar. Probabilities cannot tell, as
most models grow surer far from their data.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from tlkit.core.arrays import Array, Codes, Rng, dense, is_sparse, stacked
from tlkit.core.stored import stored
from tlkit.core.task import Labelled, Task
from tlkit.numerics import (
    class_means,
    folds_by_group,
    nearest,
    one_hot,
    ranks_in_class,
    row_blocks,
    shrinkage_intensity,
    sketched_axes,
    squared_distances,
    stays_sparse,
)
from tlkit.parts import FEWEST_ROWS

_MOST_CENTRES, _ROWS_PER_CENTRE = 16, 25
_MOST_AXES = 64
_SIGNS = np.array([-1, 1], np.float32)
_SPARSE_SIGNS = 4099  # A prime, so that the signs do not repeat in step with the fold.
_HELD = 0.98  # A region holds this share of its own rows, when they are held out.
# A column is wild beyond its usual range by this part of that range, which counts as at least that
# of a normal column. For a normal column this is about 9 standard deviations.
_WILD, _LEAST_RANGE = 0.5, 6.0
_FEW_ROWS = 20
_FEWEST_QUANTILES, _MOST_QUANTILES, _QUANTILE_CELLS = 16, 200, 2**14
_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_CELLS = 400, 2000, 2**20  # Of each domain.
_MOST_SHOTS = 1000
_MOST_REGIONS = 3  # The source's and the two latest, so that updates do not make a model grow.
_GOLDEN = 0x9E3779B97F4A7C15  # 2⁶⁴ / φ, which spreads products over all 64 bits.
_MARGIN = 0.8  # Later rows vary more than those of one sitting, so a target's region is widened.


@stored("familiar-sketch")
@attrs.frozen(eq=False)
class Sketch:
    """Standardises rows, and draws in long tails beyond `knee`.

    Sparse rows are first multiplied by `weights`, which repeat, and folded: a count sketch.
    """

    weights: NDArray[np.float32] | None
    centre: Array
    scale: Array
    knee: float = 3.0

    @classmethod
    def fit(cls, X: Array, rng: Rng) -> Self:
        weights = rng.choice(_SIGNS, _SPARSE_SIGNS) if stays_sparse(X) else None
        ordered, tail = np.sort(_folded(X, weights, _MOST_AXES), axis=0), -(-X.shape[0] // 50)
        # The standard deviation if the column were normal, which no wild value can inflate.
        inner, whole = (ordered[-1 - tail] - ordered[tail]) / 4, (ordered[-1] - ordered[0]) / 4
        constant = np.where(ordered[0] == 0, 1, np.abs(ordered[0]))
        scale = np.where(inner > 0, inner, np.where(whole > 0, whole, constant))
        return cls(weights, ordered[tail - 1 : len(ordered) + 1 - tail].mean(axis=0), scale)

    def __call__(self, X: Array) -> Array:
        standard = (_folded(X, self.weights, len(self.centre)) - self.centre) / self.scale
        return self.knee * np.arcsinh(standard / self.knee)


@stored("familiar-region", version=2)
@attrs.frozen(eq=False)
class Region:
    """The points whose squared Mahalanobis distance from one of the `centres` is within `limit`.

    Among many columns one wild value hardly adds to that distance, so each also has its `bounds`.
    """

    centres: Array
    axes: NDArray[np.float32]
    variances: Array
    floor: float
    limit: float = np.inf
    bounds: Array | None = None

    @classmethod
    def fit(cls, Z: Array, member: Codes, groups: Any, margin: float, rng: Rng) -> Self:
        """Around the clusters of which the rows are a `member`.

        The limit is set on rows that were held out, and then moved out by `margin` times its
        distance from their median, and by more where they are too few to show the edge.
        """
        distances = np.empty(len(Z))
        for held in folds_by_group(len(Z), groups, 3, rng):
            rest = np.delete(Z, held, axis=0), np.delete(member, held)
            distances[held] = cls._around(*rest, rng)._distances(Z[held])
        median, edge = np.quantile(distances, [0.5, _HELD], method="lower")
        limit = max(edge + (margin + _FEW_ROWS / len(Z)) * (edge - median), 1)
        return attrs.evolve(cls._around(Z, member, rng), limit=float(limit), bounds=_bounds(Z))

    @classmethod
    def _around(cls, Z: Array, member: Codes, rng: Rng) -> Self:
        (n, width), member = Z.shape, np.unique(member, return_inverse=True)[1]
        centres = class_means(Z, one_hot(member, member.max() + 1))
        freedom = max(n - len(centres), 1)
        residuals = (Z - centres[member]) / np.sqrt(freedom)
        axes, singular = sketched_axes(residuals, min(max(n // 3, 1), _MOST_AXES), rng)
        total, variances = np.vdot(residuals, residuals), singular**2
        others = max(width - len(variances), 1)
        rest = np.full(others, (total - variances.sum()) / others)
        shrinkage = shrinkage_intensity(np.r_[variances, rest], width, freedom)
        spectrum = (1 - shrinkage) * np.r_[variances, rest[0]] + shrinkage * total / width + 1e-4
        return cls(centres, axes.astype(np.float32), spectrum[:-1], float(spectrum[-1]))

    def holds(self, Z: Array) -> NDArray[np.bool_]:
        low, high = (-np.inf, np.inf) if self.bounds is None else self.bounds
        is_wild = ((low > Z) | (high < Z)).any(axis=1)
        return np.asarray(~is_wild & (self._distances(Z) <= self.limit))

    def _distances(self, Z: Array) -> Array:
        """Squared, from the nearest centre."""
        axes, excess = self.axes.astype(float), self.floor / self.variances - 1
        along = [A @ axes * np.sqrt(np.abs(excess)) for A in (Z, self.centres)]
        squares = squared_distances(Z, self.centres) - squared_distances(*along)
        return np.asarray(squares.min(axis=1) / self.floor)


@stored("source-summary")
@attrs.frozen(eq=False)
class SourceSummary:
    """A source of `n_rows` rows in `n_groups` independent groups, without the rows.

    Each component lies at one of the `region`'s centres, its `place`. It has a share of the rows in
    `weights`, and a class or mean values in `labels`. Values also rise by `slopes` along the axes.
    `quantiles` has a row for each of some equal steps, and is `tied` where rows share the value.
    """

    n_rows: int
    n_groups: int
    region: Region
    places: Codes
    weights: Array
    labels: NDArray[Any]
    slopes: Array | None
    noise: Array | None
    quantiles: Array
    tied: NDArray[np.bool_]

    @classmethod
    def of(
        cls, rows: Labelled, sizes: tuple[int, int], Z: Array, member: Codes, region: Region
    ) -> Self:
        """From weighted `rows` that represent the source, and what their region was made from."""
        assert rows.weights is not None
        shares, y = rows.weights / rows.weights.sum(), rows.y
        kinds = np.c_[member, y if y.ndim == 1 else member]
        components, own = np.unique(kinds, axis=0, return_inverse=True)
        memberships = one_hot(own.ravel(), len(components)) * shares[:, None]
        (places, labels), columns, slopes, noise = components.T, dense(rows.X), None, None
        if y.ndim == 2:
            labels, columns = class_means(y, memberships), np.c_[columns, y]
            scores = (Z - region.centres[member]) @ region.axes / np.sqrt(region.variances)
            slopes = np.linalg.lstsq(scores, y - labels[member], rcond=1e-3)[0]
            noise = np.std(y - labels[member] - scores @ slopes, axis=0)
        evenly = shares.cumsum().searchsorted((np.arange(len(y)) + 0.5) / len(y))
        quantiles, tied = _quantiles(columns[evenly])
        mixture = region, places, memberships.sum(axis=0), labels, slopes, noise
        return cls(sizes[0], sizes[1], *mixture, quantiles, tied)

    @property
    def shares(self) -> Array:
        """Of the classes."""
        return np.bincount(self.labels, self.weights).astype(float)

    def draw(self, n: int, rng: Rng) -> Labelled:
        """About `n` rows, with some of every class.

        The mixture decides only the order of each column's values, and the quantiles their sizes.
        """
        region, counts = self.region, np.ceil(n * self.weights).astype(int)
        member = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        scores = rng.standard_normal((len(member), len(region.variances)))
        noise = rng.standard_normal((len(member), len(region.axes))) * np.sqrt(region.floor)
        along = scores * np.sqrt(region.variances) - noise @ region.axes
        Z = region.centres[self.places[member]] + along @ region.axes.T + noise
        y = self.labels[member]
        if self.slopes is not None:
            Z = np.c_[Z, y + scores @ self.slopes + self.noise * rng.standard_normal(y.shape)]
        X = np.empty(Z.shape)
        np.put_along_axis(X, Z.argsort(axis=0), self._sorted_columns(len(Z)), axis=0)
        width = len(region.axes)
        return Labelled(X[:, :width], y if self.slopes is None else X[:, width:])

    def _sorted_columns(self, n: int) -> Array:
        """Between two quantiles a value is interpolated, unless one of them is tied."""
        last = len(self.quantiles) - 1
        places = ((np.arange(n) + 0.5) / n * (last + 1) - 0.5).clip(0, last)
        below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
        parts = (places - below)[:, None]
        parts = np.where(self.tied[below] | self.tied[above], parts.round(), parts)
        return np.asarray(self.quantiles[below] * (1 - parts) + self.quantiles[above] * parts)


def clusters(Z: Array, classes: Codes, rng: Rng) -> Codes:
    """Each row's cluster within its class, after a few rounds of k-means that drop tiny ones."""
    is_tiny = np.bincount(classes)[classes] < FEWEST_ROWS  # Their centres would give them away.
    classes = np.where(is_tiny, np.bincount(classes).argmax(), classes)
    member = np.empty(len(Z), np.intp)
    size, first = max(_ROWS_PER_CENTRE, len(Z) // _MOST_CENTRES), 0
    for rows in (np.flatnonzero(classes == code) for code in np.unique(classes)):
        points, own = Z[rows], np.zeros(len(rows), np.intp)
        centres = points[rng.permutation(len(rows))[: len(rows) // size]]
        for _ in range(5 if len(centres) > 1 else 0):
            sizes = np.bincount(nearest(points, centres)[:, 0], minlength=len(centres))
            own = nearest(points, centres[sizes >= FEWEST_ROWS])[:, 0]
            centres = class_means(points, one_hot(own, own.max() + 1))
        member[rows], first = first + own, first + own.max() + 1
    return member


def _bounds(Z: Array) -> Array:
    """Each column's lowest and highest value that is not wild. Hardly a row of Z has a wild one."""
    tail = -(-len(Z) // 200)
    low, high = np.sort(Z, axis=0)[[tail, -1 - tail]]
    ranges = np.maximum(high - low, _LEAST_RANGE)
    beyond = (np.maximum(low - Z, Z - high) / ranges).max(axis=1)
    reach = max(_WILD, np.sort(beyond)[-1 - tail]) * ranges
    return np.array([low - reach, high + reach])


def _quantiles(X: Array) -> tuple[Array, NDArray[np.bool_]]:
    """For equal runs of each sorted column, the middle value if rows share it, or else the mean."""
    most = np.clip(_QUANTILE_CELLS // X.shape[1], _FEWEST_QUANTILES, _MOST_QUANTILES)
    ordered, count = np.sort(X, axis=0), min(most, len(X) // FEWEST_ROWS)
    edges = np.arange(count + 1) * len(X) // count
    middles = (edges[:-1] + edges[1:]) // 2
    values = ordered[middles]
    tied = ordered[middles - FEWEST_ROWS // 2] == ordered[middles + FEWEST_ROWS // 2]
    means = np.add.reduceat(ordered, edges[:-1]) / np.diff(edges)[:, None]
    is_whole = (ordered % 1 == 0).all(axis=0)
    return np.where(tied, values, np.where(is_whole, means.round(), means)), tied | is_whole


def _folded(X: Any, weights: NDArray[np.float32] | None, width: int) -> Array:
    """Column j, times its weight, is added to column j mod `width`."""
    if weights is None:
        return dense(X)
    n = X.shape[0]
    if is_sparse(X):
        cells = np.repeat(np.arange(n) * width, np.diff(X.indptr)) + X.indices % width
        values = X.data * weights[X.indices % len(weights)]
        return np.bincount(cells, values, n * width).reshape(n, width).astype(float)
    weighted = dense(X) * np.resize(weights, X.shape[1])
    padded = np.pad(weighted, ((0, 0), (0, -X.shape[1] % width)))
    return np.asarray(padded.reshape(n, -1, width).sum(axis=1))


@attrs.frozen(eq=False)
class _Sample:
    """Weighted rows that represent a domain of these `sizes`: its rows and its groups."""

    rows: Labelled
    sizes: tuple[int, int]
    is_source: bool

    @classmethod
    def of_source(cls, source: Labelled) -> Self:
        """Each class keeps its share by weight, and a rare one is sampled more densely."""
        classes = source.y if source.y.ndim == 1 else np.zeros(len(source), np.intp)
        counts, size = np.bincount(classes), _sample_size(source.X)
        quotas = np.maximum(counts * size // len(source), max(size // 20 // len(counts), 10))
        chosen = np.flatnonzero(ranks_in_class(classes, _keys(len(source))) < quotas[classes])
        rows, weights = source.take(chosen), np.maximum(counts / quotas, 1)[classes[chosen]]
        weights *= 1 if rows.weights is None else rows.weights
        units = len(source if source.groups is None else np.unique(source.groups))
        return cls(attrs.evolve(rows, weights=weights), (len(source), units), True)

    @classmethod
    def of_tables(cls, tables: list[Array]) -> Self:
        X = stacked([*map(_sampled, tables)])
        n, total = X.shape[0], sum(table.shape[0] for table in tables)
        return cls(Labelled(X, np.zeros(n, np.intp), weights=np.ones(n)), (total, total), False)


@stored("familiarity")
class Familiarity:
    """The regions of a model's domains, and checksums of the target rows whose labels it had.

    Some fits take less time than making regions does. So samples of the rows stand in for them
    until the first question, or until the model is saved or pickled. If `is_update`, the last
    region is of unlabelled rows that updated an earlier model, and the next fit replaces it.
    """

    def __init__(
        self,
        sketch: Sketch | None,
        regions: Sequence[Region | _Sample],
        shots: NDArray[np.uint16],
        is_update: bool = False,
        summaries: Mapping[str, SourceSummary] | None = None,
    ) -> None:
        self._state = sketch, tuple(regions), dict(summaries or {})
        self._shots, self._is_update = shots, is_update

    @classmethod
    def of(cls, task: Task, earlier: "Familiarity | None" = None) -> Self | None:
        """Of all of a task's rows that have the target's features, or None if they are too few.

        `earlier` belongs to the model that the task recalibrates, whose source it keeps.
        """
        sketch, summaries, shots = None, None, np.empty(0, np.uint16)
        regions: list[Region | _Sample] = []
        if earlier and not task.feature_mismatch():
            (sketch, old, summaries), shots = earlier._state, earlier._shots
            regions += old[:-1] if earlier._is_update else old
        elif len(task.source) >= FEWEST_ROWS and not task.feature_mismatch():
            regions.append(_Sample.of_source(task.source))
        target = [task.target.X, *([] if task.pairs is None else [task.pairs.target])]
        if task.shots is not None:
            target.append(task.shots.X)
            shots = np.concatenate([shots[-_MOST_SHOTS:], _checksums(task.shots.X)])
        if is_new := sum(X.shape[0] for X in target) >= FEWEST_ROWS:
            regions.append(_Sample.of_tables([X for X in target if X.shape[0]]))
        del regions[1 : 1 - _MOST_REGIONS]
        is_update = bool(earlier and is_new) and task.shots is None
        return cls(sketch, regions, shots, is_update, summaries) if regions else None

    @property
    def source(self) -> SourceSummary | None:
        """None if the source was large and sparse, had other features, or is of an old file."""
        return self._fitted()[2].get("source")

    @property
    def target(self) -> SourceSummary | None:
        """Of the latest target's rows, as one class."""
        return self._fitted()[2].get("target")

    def unfamiliar(self, X: Array) -> NDArray[np.bool_]:
        sketch, regions, _ = self._fitted()
        mask = np.empty(X.shape[0], dtype=bool)
        for block in row_blocks(X.shape[0], len(sketch.centre) if is_sparse(X) else X.shape[1]):
            Z = sketch(X[block])
            mask[block] = ~np.any([region.holds(Z) for region in regions], axis=0)
        return mask

    def were_shots(self, X: Array) -> NDArray[np.bool_]:
        """The rows whose labels the model was fitted on, and so are no test of it."""
        return np.isin(_checksums(X), self._shots)

    def to_stored(self) -> dict[str, Any]:
        sketch, regions, summaries = self._fitted()
        rest = {"shots": self._shots, "is_update": self._is_update, "summaries": summaries}
        return {"sketch": sketch, "regions": regions, **rest}

    @classmethod
    def from_stored(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.to_stored().values())

    def _fitted(self) -> tuple[Sketch, list[Region], dict[str, SourceSummary]]:
        sketch, parts, summaries = self._state
        regions: list[Region] = []
        for part in parts:
            if isinstance(part, Region):
                regions.append(part)
                continue
            rows, rng = part.rows, np.random.default_rng(0)
            sketch = sketch or Sketch.fit(rows.X, rng)
            Z, classes = sketch(rows.X), rows.y if rows.y.ndim == 1 else np.zeros(len(rows), int)
            member = clusters(Z, classes, rng)
            side, margin = ("source", 0.0) if part.is_source else ("target", _MARGIN)
            regions.append(Region.fit(Z, member, rows.groups, margin, rng))
            if sketch.weights is None:
                summary = SourceSummary.of(rows, part.sizes, Z, member, regions[-1])
                summaries = summaries | {side: summary}
        assert sketch
        self._state = sketch, tuple(regions), summaries
        return sketch, regions, summaries


def _sample_size(X: Array) -> int:
    width = X.size // X.shape[0] + 1  # Of a sparse table, only what is not zero counts.
    return int(min(max(_SAMPLED_CELLS // width, _FEWEST_SAMPLED), _MOST_SAMPLED))


def _sampled(X: Array) -> Array:
    n, size = X.shape[0], _sample_size(X)
    return X if n <= size else X[np.sort(_keys(n).argpartition(size)[:size])]


def _keys(n_rows: int) -> Array:
    """To sample by, alike in every fit."""
    return np.random.default_rng(0).random(n_rows)


def _checksums(X: Any) -> NDArray[np.uint16]:
    """16 bits for each row, which is too few to rebuild it from."""
    values = np.add(X.data if is_sparse(X) else X, 0, dtype=np.float64)  # No negative zeros.
    bits = values.view(np.uint64)
    bits ^= bits >> 32  # Round numbers differ only in their top bits, which a product would drop.
    if is_sparse(X):
        bits = type(X)((bits, X.indices, X.indptr), X.shape)
    factors = np.arange(1, 2 * X.shape[1], 2, dtype=np.uint64) ** 3 * np.uint64(_GOLDEN)
    return np.asarray((bits @ factors) >> 48, np.uint16)
