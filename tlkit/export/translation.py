"""Each of the shared parts, as ONNX operators."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from tlkit import parts
from tlkit.core.arrays import Array, dense
from tlkit.export.graph import Tensor
from tlkit.parts.conversion import converted
from tlkit.parts.estimators import ByColumn, Converted, Duels, Fill, Link
from tlkit.preprocessing import Preprocessed, UnitRows

_Map = Callable[[Any, Tensor], Tensor]
_Head = Callable[[Any, Tensor], "Answers"]
_MAPS: dict[type, _Map] = {}
_HEADS: dict[type, _Head] = {}
_METHODS = {"__call__", "scores", "predict", "predict_proba"}


class Untranslatable(Exception):
    """With the name of what is no shared part."""


@attrs.frozen
class Answers:
    """Values or class probabilities, if it has any. The class of the greatest `ranks` wins."""

    numbers: Tensor | None
    ranks: Tensor | None = None


def mapped(part: Any, X: Tensor) -> Tensor:
    translate, part = _find(_MAPS, part)
    return translate(part, X)  # type: ignore[no-any-return]


def answers(part: Any, X: Tensor) -> Answers:
    translate, part = _find(_HEADS, part)
    return translate(part, X)  # type: ignore[no-any-return]


def _find(table: dict[type, Any], part: Any) -> tuple[Any, Any]:
    """A subclass of a part counts only if it answers as the part does."""
    for cls in type(part).__mro__:
        if cls in table:
            return table[cls], part
        if _METHODS & vars(cls).keys():
            break
    if hasattr(part, "parts"):
        return _find(table, part.parts)
    raise Untranslatable(getattr(part, "library", None) or type(part).__name__)


def _as_parts(estimator: Any) -> Converted:
    found = estimator if isinstance(estimator, Converted) else converted(estimator)
    if found is None or found.transformers:
        raise Untranslatable(type(found.transformers[0] if found else estimator).__name__)
    return found


def _map(cls: type) -> Callable[[_Map], _Map]:
    return lambda translate: _MAPS.setdefault(cls, translate)


def _head(cls: type) -> Callable[[_Head], _Head]:
    return lambda translate: _HEADS.setdefault(cls, translate)


_MAPS |= {
    parts.Affine: lambda part, X: X @ part.matrix + part.offset,
    parts.Chain: lambda part, X: functools.reduce(lambda x, s: mapped(s, x), part.steps, X),
    parts.Clip: lambda part, X: X.clip(part.low, part.limit),
    Fill: lambda part, X: X.columns(part.columns).filled(np.array(part.values, float)),
    parts.LowRank: lambda part, X: (X @ part.axes * part.gains) @ part.axes.T + X * part.rest,
    parts.Scaler: lambda part, X: (X - part.centre) / part.scale,
    parts.Sum: lambda part, X: _total([mapped(term, X) for term in part.terms]),
    UnitRows: lambda part, X: _unit_rows(X, part.order),
}
_HEADS |= {
    parts.Adapted: lambda part, X: answers(part.head, mapped(parts.Chain(part.steps), X)),
    parts.FittedRegressor: lambda part, X: Answers(mapped(part, X)),
    parts.Mixture: lambda part, X: answers(parts.Softmax(part), X),
    parts.Regression: lambda part, X: Answers(mapped(part.function, X)),
    parts.Trees: lambda part, X: Answers(_unit_rows(mapped(part, X), 1)),
    Preprocessed: lambda part, X: answers(part.fitted, mapped(part.on_target, X)),
}


@_head(parts.Softmax)
def _softmax(part: parts.Softmax, X: Tensor) -> Answers:
    scores = mapped(part.function, X)
    return Answers(scores.apply("Softmax", axis=1), scores)


@_head(parts.FittedClassifier)
def _fitted_classifier(part: parts.FittedClassifier, X: Tensor) -> Answers:
    found = _as_parts(part.estimator)
    numbers = mapped(parts.Chain(found.maps), X)
    places = np.eye(part.n_classes)[part.codes]
    ranks = numbers @ places + np.where(places.any(axis=0), 0, -np.inf)
    if found.gives == "scores":
        return Answers(ranks.apply("Softmax", axis=1), ranks)
    return Answers(numbers @ places if found.gives == "probabilities" else None, ranks)


@_map(parts.FittedRegressor)
def _fitted_regressor(part: parts.FittedRegressor, X: Tensor) -> Tensor:
    outputs = [mapped(parts.Chain(_as_parts(e).maps), X) for e in part.estimators]
    return X.graph.apply("Concat", *outputs, axis=1)


@_map(ByColumn)
def _by_column(part: ByColumn, X: Tensor) -> Tensor:
    pairs = zip(part.columns, part.branches, strict=True)
    branches = (mapped(parts.Chain(maps), X.columns(columns)) for columns, maps in pairs)
    return X.graph.apply("Concat", *branches, axis=1)


@_map(Duels)
def _duels(part: Duels, X: Tensor) -> Tensor:
    count = len(part.sides)
    (first, second), classes = np.triu_indices(count, 1), np.eye(count)
    sides = X.graph.apply("Concat", *(mapped(side, X) for side in part.sides), axis=1)
    margins = sides.columns(first * (count - 1) + second - 1) + part.offsets
    wins = (margins + sides.columns(second * (count - 1) + first)).apply("Greater", 0.0).cast()
    return wins @ (classes[first] - classes[second]) + np.arange(count)


@_map(Link)
def _link(part: Link, X: Tensor) -> Tensor:
    if part.name == "exp":
        return X.apply("Exp")
    return X.apply("Min", 0.0) - ((X.apply("Abs") * -1).apply("Exp") + 1).apply("Log")


@_head(parts.NearestNeighbour)
def _nearest_neighbour(part: parts.NearestNeighbour, X: Tensor) -> Answers:
    nearest = _rankings(X, dense(part.X)).apply("ArgMin", axis=1)
    return Answers(nearest.among(part.y).one_hot(part.n_classes))


@_head(parts.Vote)
def _vote(part: parts.Vote, X: Tensor) -> Answers:
    votes: list[Any] = [answers(model, X).numbers for model in part.members.values()]
    votes = [vote * part.weights[name] for name, vote in zip(part.members, votes, strict=True)]
    probabilities = _unit_rows(_total(votes) * part.factors, 1)
    return Answers(probabilities, probabilities * part.preferences)


@_map(parts.Banded)
def _banded(part: parts.Banded, X: Tensor) -> Tensor:
    windows = X.columns(part.starts[:, None] + np.arange(part.weights.shape[1]))
    return (windows * part.weights).sum(2) + part.offset


@_map(parts.KernelExpansion)
def _kernel_expansion(part: parts.KernelExpansion, X: Tensor) -> Tensor:
    return (_squared_distances(X, part.points) * -part.gamma).apply("Exp") @ part.weights


@_map(parts.LeastDistance)
def _least_distance(part: parts.LeastDistance, X: Tensor) -> Tensor:
    return _squared_distances(X, part.points).apply("ReduceMin", axes=[1])


@_map(parts.Mixture)
def _mixture(part: parts.Mixture, X: Tensor) -> Tensor:
    (count, width), factors = part.means.shape, part.factors
    if len(factors) == 1:
        distances = _squared_distances(X @ factors[0], part.means @ factors[0])
    else:
        whitened = X @ part.side_by_side[0] - part.side_by_side[1]
        distances = (whitened * whitened).apply("Reshape", [0, count, width]).sum(2)
    densities = distances * (-0.5 / (1 if part.widths is None else part.widths)) + part.log_scales
    # Classes × the most components that one has. The places left over get probability zero.
    table = part.label_table.T
    components = np.argsort(table == 0, axis=1, kind="stable")[:, : (table > 0).sum(axis=1).max()]
    with np.errstate(divide="ignore"):
        terms = densities.columns(components) + np.log(np.take_along_axis(table, components, 1))
    top = terms.apply("ReduceMax", axes=[2])
    sums = (terms - top).apply("Exp").sum(2, keep=True).apply("Log") + top
    return sums.apply("Squeeze", [2]) / part.temperature


@_map(parts.SignedRoots)
def _signed_roots(part: parts.SignedRoots, X: Tensor) -> Tensor:
    if not len(part.columns):
        return X
    distances = X.columns(part.columns) - part.ends
    roots = distances.apply("Sign") * distances.apply("Abs").apply("Sqrt")
    places = X.graph.apply("Expand", part.columns, roots.apply("Shape"))
    return X.apply("ScatterElements", places, roots, axis=1)


@_map(parts.SparseScaler)
def _sparse_scaler(part: parts.SparseScaler, X: Tensor) -> Tensor:
    steps = parts.Chain((part.scaler, parts.Clip(part.limit)))
    return mapped(steps, X.columns(part.columns)) - steps(np.zeros((1, len(part.columns))))


@_map(parts.Sphere)
def _sphere(part: parts.Sphere, X: Tensor) -> Tensor:
    return _unit_rows(X.apply("Pad", [0, 0, 0, 1], float(part.lift)) if part.lift else X, 2)


@_map(parts.Trees)
def _trees(part: parts.Trees, X: Tensor) -> Tensor:
    """All trees descend together, for as many levels as the deepest has."""
    features, thresholds, ways, roots = part.as_table
    graph, first_leaf = X.graph, 2 * len(part.features)
    rows = X.columns(part.columns)
    rows = rows.cast(np.float32).cast() if part.single else rows
    shape = X.apply("Shape", end=1).apply("Concat", [len(roots)], axis=0)
    places, level = graph.apply("Expand", roots, shape), roots
    columns, limits, onwards = map(graph.constant, (features, thresholds, ways))
    while len(level := level[level < first_leaf]):
        cells = rows.apply("GatherElements", places.among(columns), axis=1)
        above = cells.apply("Greater", places.among(limits)).cast(np.int64)
        places = places.apply("Add", above).among(onwards)
        level = np.unique(ways[[level, level + 1]])
    found = places.apply("Sub", first_leaf).apply("Div", 2).among(part.leaves)
    rounds = len(roots) // part.outputs
    return found.apply("Reshape", [0, rounds, part.outputs * part.leaves.shape[1]]).sum(1) / rounds


def _total(terms: list[Tensor]) -> Tensor:
    return functools.reduce(Tensor.__add__, terms)


def _unit_rows(X: Tensor, order: int) -> Tensor:
    norms = X.apply("Abs").sum(1, True) if order == 1 else (X * X).sum(1, True).apply("Sqrt")
    return X / (norms + norms.apply("Equal", 0.0).cast())


def _rankings(X: Tensor, points: Array) -> Tensor:
    """Squared distances from the points, less that from their centre."""
    centre: Array = points.mean(axis=0)
    squares: Array = ((points - centre) ** 2).sum(axis=1)
    return (X - centre) @ (-2 * (points - centre).T) + squares


def _squared_distances(X: Tensor, points: Array) -> Tensor:
    centred: Tensor = X - points.mean(axis=0)
    return (_rankings(X, points) + (centred * centred).sum(1, keep=True)).apply("Max", 0.0)
